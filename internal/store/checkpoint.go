package store

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// rowBytes is a guess at what one changed row costs until it is saved.
const rowBytes = 128

// unsaved lists what has changed since the last checkpoint was begun.
type unsaved struct {
	bytes         int64
	topics        map[message.TopicID]struct{}
	topicRows     topicRows // it carries over from one checkpoint to the next
	deletedTopics map[string]struct{}
	groups        map[groupKey]struct{}
	queues        []queueRef
	expired       map[QueueID]struct{}
}

type queueRef struct {
	id    QueueID
	queue *queue
}

type groupKey struct {
	topic message.TopicID
	group string
}

func newUnsaved() unsaved {
	return unsaved{
		topics: map[message.TopicID]struct{}{}, deletedTopics: map[string]struct{}{},
		groups: map[groupKey]struct{}{}, expired: map[QueueID]struct{}{},
	}
}

func markUnsaved[K comparable](u *unsaved, set map[K]struct{}, key K) {
	if _, marked := set[key]; !marked {
		set[key] = struct{}{}
		u.bytes += rowBytes
	}
}

// addTopic counts a topic as several rows, since a checkpoint holds a copy of it as well.
func (u *unsaved) addTopic(id message.TopicID) {
	if _, marked := u.topics[id]; !marked {
		u.topics[id] = struct{}{}
		u.bytes += 4 * rowBytes
	}
}

func (u *unsaved) addDeletedTopic(name string) { markUnsaved(u, u.deletedTopics, name) }

func (u *unsaved) addGroup(id message.TopicID, group string) {
	markUnsaved(u, u.groups, groupKey{id, group})
}

func (u *unsaved) addQueue(id QueueID, q *queue) {
	if !q.unsaved {
		q.unsaved = true
		u.queues = append(u.queues, queueRef{id, q})
		u.bytes += queueindex.EntryBytes
	}
}

// UnsavedBytes implements [replica.StateMachine]. Only its caller's goroutine
// changes the count, so it takes no lock.
func (m *machine) UnsavedBytes() int64 { return m.unsaved.bytes + m.rows.UnsavedBytes() }

// A checkpoint is copies of the changed rows. Encoding them is left to Write, off
// the goroutine that applies.
type checkpoint struct {
	store        *Store
	rows         map[string]any // by key; nil deletes
	topics       []*topic
	binaryTopics bool
	dropped      []message.TopicID
	queues       []savedQueue
	expired      map[QueueID]struct{}
	buffers      []*indexBuffer
	writeOverlay func(statedb.Batch)
	// The log has been trimmed from one of these to the other.
	pruneFrom, pruneTo command.Position
	sweepTo            int64 // unless 0, the producers of the periods before this one are to go
}

// Capture implements [replica.StateMachine].
func (m *machine) Capture() replica.Checkpoint {
	s := (*Store)(m)
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := s.unsaved
	s.unsaved = newUnsaved()
	c := &checkpoint{store: s, rows: map[string]any{string(metaTable): s.meta}, expired: changed.expired}
	s.closeBuffer()
	c.buffers = slices.Clone(s.buffers)
	c.writeOverlay = s.rows.Capture()
	c.pruneFrom, c.pruneTo = s.prunedTo, s.replica.Log().Bounds().Start
	s.prunedTo = c.pruneTo
	if kept := s.meta.ProducerPeriod - 1; kept > s.sweptTo {
		c.sweepTo, s.sweptTo = kept, kept
	}

	c.captureTopics(&changed)
	for name := range changed.deletedTopics {
		key := string(deletedTopicTable) + name
		c.rows[key] = nil
		if s.deletedTopics[name] != nil {
			c.rows[key] = s.deletedTopics[name]
		}
	}
	for k := range changed.groups {
		key := string(topicKey(offsetsTable, k.topic)) + k.group
		c.rows[key] = nil
		if s.groups[k.group][k.topic] != nil {
			copied := *s.groups[k.group][k.topic]
			copied.Offsets, copied.Holders = maps.Clone(copied.Offsets), maps.Clone(copied.Holders)
			copied.Metadata, copied.Verbatim = maps.Clone(copied.Metadata), maps.Clone(copied.Verbatim)
			c.rows[key] = copied
		}
	}
	c.captureQueues(changed.queues)
	return c
}

// Write implements [replica.Checkpoint].
func (c *checkpoint) Write(b statedb.Batch) error {
	for key, row := range c.rows {
		if row == nil {
			b.Delete([]byte(key))
			continue
		}
		encoded, err := json.Marshal(row)
		if err != nil {
			return err
		}
		b.Set([]byte(key), encoded)
	}
	if err := c.writeTopics(b); err != nil {
		return err
	}
	for _, id := range c.dropped {
		b.Delete(topicKey(topicTable, id))
		b.DeleteRange(topicKey(queueTable, id), topicKey(queueTable, id+1))
		b.DeleteRange(topicKey(chunkTable, id), topicKey(chunkTable, id+1))
	}
	c.writeOverlay(b)
	for _, buffer := range c.buffers {
		buffer.writeKeys(b)
	}
	if c.pruneFrom < c.pruneTo {
		for _, table := range []byte{keyTable, usageTable, resentTable, skipTable} {
			b.DeleteRange(positionKey(table, c.pruneFrom), positionKey(table, c.pruneTo))
		}
	}
	if c.sweepTo != 0 {
		b.DeleteRange(periodKey(0), periodKey(c.sweepTo))
	}
	return c.writeQueues(b)
}

// Saved implements [replica.Checkpoint]: memory lets go of what Pebble now has.
func (c *checkpoint) Saved() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.store.rows.Saved()
	c.store.buffers = slices.Delete(c.store.buffers, 0, len(c.buffers))
	c.releaseTails()
}
