package store

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
)

// groupOffsets is one group's offsets and queue locks in one topic. Its JSON is part of the disk format.
type groupOffsets struct {
	Since   command.Position `json:"since"` // where the log was when the group began to read
	Offsets map[int32]int64  `json:"offsets,omitempty"`
	Holders map[int32]string `json:"holders,omitempty"` // of queue locks, by client id
	Orderly bool             `json:"orderly,omitempty"` // the group has taken a lock
	// Metadata came with the offsets of these queues. A value is replaced, never changed.
	Metadata map[int32][]byte `json:"metadata,omitempty"`
	Missed   Missed           `json:"missed,omitzero"`
	// Verbatim has the offsets that were committed as negative or past their queue's end, to be
	// given back as they came. Everything else goes by Offsets; see [groupOffsets.setVerbatim].
	Verbatim map[int32]int64 `json:"verbatim,omitempty"`
}

// changeOffsets returns a group's offsets in a topic, and marks them as unsaved. A group that is new
// to the topic is noted as reading it since the given position.
func (s *Store) changeOffsets(group string, t *topic, at command.Position) *groupOffsets {
	c := t.groups[group]
	if c == nil {
		c = &groupOffsets{Since: at}
		s.addGroup(group, t, c)
	}
	s.unsaved.addGroup(t.ID, group)
	return c
}

func (s *Store) addGroup(group string, t *topic, c *groupOffsets) {
	t.groups = put(t.groups, group, c)
	s.groups[group] = put(s.groups[group], t.ID, c)
}

func (s *Store) dropGroup(group string, t *topic) {
	delete(t.groups, group)
	delete(s.groups[group], t.ID)
	if len(s.groups[group]) == 0 {
		delete(s.groups, group)
	}
	s.unsaved.addGroup(t.ID, group)
}

// put sets a key of a map that may be nil.
func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// Offset returns the offset that a group has committed in a queue.
func (s *Store) Offset(group string, id QueueID) (offset int64, committed bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.groups[group][id.Topic]; c != nil {
		offset, committed = c.Offsets[id.Index]
	}
	return offset, committed
}

// ReadsSince returns where the log was when a group began to read a topic.
func (s *Store) ReadsSince(group string, topic message.TopicID) (since command.Position, reads bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.groups[group][topic]; c != nil {
		return c.Since, true
	}
	return 0, false
}

// TopicsOf returns the topics that a group reads, in no order.
func (s *Store) TopicsOf(group string) (topics []*Topic) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for id := range s.groups[group] {
		topics = append(topics, s.topics[id].Topic)
	}
	return topics
}

// GroupsOf returns the groups that read a topic, in no order.
func (s *Store) GroupsOf(id message.TopicID) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.topics[id]; t != nil {
		return slices.Collect(maps.Keys(t.groups))
	}
	return nil
}

// A GroupQueue is a queue as one group reads it.
type GroupQueue struct {
	Group string
	QueueID
}

// Commit stores offsets, each clamped to its queue. The command's body:
//
//	(bytes group | uvarint topic | uvarint queue | varint offset)*
func (s *Store) Commit(offsets map[GroupQueue]int64) error {
	var body []byte
	for q, offset := range offsets {
		body = binary.AppendVarint(q.append(command.AppendString(body, q.Group)), offset)
	}
	return s.commit(commitType, body)
}

func (s *Store) applyCommits(cmd logCommand) error {
	d := command.NewDecoder(cmd.body)
	for d.More() {
		group, id, offset := d.Text(), decodeQueueID(&d), d.Int()
		if t := s.topicOf(id); t != nil && !s.mayFollowLostRetry(cmd.at, t.groups[group], id.Index, offset) {
			c := s.changeOffsets(group, t, cmd.at)
			c.Offsets = put(c.Offsets, id.Index, t.state(id.Index).Clamp(offset))
			delete(c.Metadata, id.Index)
			delete(c.Verbatim, id.Index)
		}
	}
	return d.Finish()
}

// ForgetGroup drops a group's offsets. Its locks stay, since their holders may
// still trust them. The command's body is the group's name in JSON.
func (s *Store) ForgetGroup(group string) error { return s.commitJSON(forgetGroupType, group) }

func (s *Store) applyForgetGroup(group string) {
	for id, c := range s.groups[group] {
		c.Offsets, c.Metadata, c.Verbatim = nil, nil, nil
		if len(c.Holders) == 0 {
			s.dropGroup(group, s.topics[id])
		}
		s.unsaved.addGroup(id, group)
	}
}

// CommittedQueues returns the queues of a topic in which a group has an offset, in no order.
func (s *Store) CommittedQueues(group string, topic message.TopicID) []int32 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.groups[group][topic]; c != nil {
		return slices.Collect(maps.Keys(c.Offsets))
	}
	return nil
}
