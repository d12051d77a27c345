package store

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// MessageInfo is what the store knows of a queue's message without reading its record.
type MessageInfo struct {
	Offset int64
	Ref    message.Ref
	// StoredAt is in Unix milliseconds, and never falls along a queue.
	StoredAt int64
	Queue    int32
	// Bytes is the record's size, uncompressed if it is in a batch. Until such a record is read, it may be less.
	Bytes   uint32
	TagHash uint32 // see [message.HashTag]

	// These are of the command that holds the record.
	size     uint32
	position command.Position
	batch    *queueindex.Batch // nil if the record is alone in it
	whole    bool              // the batch is selected as one; see [QueueReader.TakeBatch]
}

// number returns the message's place in its command, from 0.
func (m *MessageInfo) number() uint32 { return uint32(positionOf(m.Ref) - m.position) }

// Hit returns what [Store.Load] needs to read the message, which is of a topic.
func (m *MessageInfo) Hit(topic message.TopicID) Hit {
	return Hit{QueueID{topic, m.Queue}, m.Offset, m.Ref, m.number()}
}

// ReadBytes returns how much has to be in memory to read the message. That is all of its batch, if it is in one.
func (m *MessageInfo) ReadBytes() int {
	if m.batch == nil || m.whole {
		return int(m.size)
	}
	return int(m.size) + int(max(m.batch.InflatedBytes, m.batch.EncodedBytes))
}

// CostAfter returns how many bytes it takes to read the message just after another, which may be the zero value.
func (m *MessageInfo) CostAfter(before *MessageInfo) int {
	if m.batch != nil && m.position == before.position {
		return int(m.Bytes)
	}
	return m.ReadBytes()
}

// WholeBatch returns how many messages a batch has if it was selected whole, or else 0.
func (m *MessageInfo) WholeBatch() (messages int64) {
	if !m.whole {
		return 0
	}
	return int64(m.batch.Count)
}

// DiskBytes returns the message's share of its command. The shares add up to the command's size.
func (m *MessageInfo) DiskBytes() int64 {
	if m.batch == nil || m.whole {
		return int64(m.size)
	}
	return (int64(m.size) + int64(m.number())) / int64(m.batch.Count)
}

// An indexSource lists the messages of queues. It is all that a [QueueReader] knows of the index's
// format: offsets may have gaps, and one position may hold several messages.
type indexSource interface {
	state(id QueueID) (QueueState, error)
	// list appends to into, as far as its capacity goes, the messages from one offset up to another
	// whose tag may match, and returns the offset up to which it has looked. If from is in
	// [Min, Next) that is past from, though the list may be empty. Otherwise it lists nothing.
	list(id QueueID, from, to int64, tags *filter.Filter, into []MessageInfo) (_ []MessageInfo, next int64, _ QueueState, _ error)
	// listBefore appends to into, as far as its capacity goes, the last live messages before an
	// offset that is not past Next, newest first. It lists none only if there is none.
	listBefore(id QueueID, before int64, into []MessageInfo) ([]MessageInfo, error)
}

// chunkIndex is the index of a store. A queue's newest entries are in its tail, in memory, and the others in
// chunks. Its gaps are in the queue's state.
type chunkIndex struct {
	store *Store
	// recent has the chunks last read, each in a slot chosen by its queue. A reader of a backlog needs
	// one chunk for eight pulls in a row, and asking Pebble each time was a seventh of a pull's cost.
	recent [256]atomic.Pointer[queueChunk]
}

// A queueChunk has entries that are stored. What they say never changes, so they can be cached.
type queueChunk struct {
	id      QueueID
	entries []queueindex.Entry // never empty
}

func (c *queueChunk) covers(offset int64) bool {
	return c.entries[0].Offset <= offset && offset < c.entries[len(c.entries)-1].End()
}

// The ref of a command's first message is the command's position, and any others have the refs that follow.
func refOf(at command.Position) message.Ref       { return message.Ref(at) }
func positionOf(ref message.Ref) command.Position { return command.Position(ref) }

func (x *chunkIndex) state(id QueueID) (QueueState, error) { return x.store.Queue(id) }

func (x *chunkIndex) list(id QueueID, from, to int64, tags *filter.Filter, into []MessageInfo) ([]MessageInfo, int64, QueueState, error) {
	entries, state, err := x.tail(id)
	if err != nil || from < state.Min || from >= state.Next {
		return into, from, state, err
	}
	from, to = state.run(from, min(to, state.Next))
	if from == to {
		return into, to, state, nil
	}
	if len(entries) > 0 && from < entries[0].Offset {
		to, entries = min(to, entries[0].Offset), nil
	}
	if c := x.slotOf(id).Load(); len(entries) == 0 && c != nil && c.id == id && c.covers(from) {
		entries = c.entries
	}
	var next int64
	if len(entries) > 0 {
		into, next = listEntries(id, entries, from, to, tags, into)
	} else {
		into, next, err = x.listStored(id, from, to, tags, into)
	}
	if next > from {
		return into, next, state, nil // the next call meets any error again
	}
	if err != nil {
		return into, from, state, err
	}
	// The chunk is rightly gone if the messages expired a moment ago.
	state, err = x.state(id)
	if err == nil && from >= state.Min {
		err = fmt.Errorf("the index of queue %d of topic %d has no entry for offset %d", id.Index, id.Topic, from)
	}
	return into, from, state, err
}

// listEntries is [indexSource.list] for as long as some entries have the next offset.
func listEntries(id QueueID, entries []queueindex.Entry, from, to int64, tags *filter.Filter, into []MessageInfo) (_ []MessageInfo, next int64) {
	entries = queueindex.From(entries, from)
	for i := 0; i < len(entries) && entries[i].Offset <= from && from < to && len(into) < cap(into); i++ {
		e := &entries[i]
		switch b, end := e.Batch, min(to, e.End()); {
		case b == nil:
			if tags.MayMatch(e.TagHash) {
				into = append(into, infoOf(id, e, from, e.TagHash, e.Size))
			}
			from++
		case b.Tags.Uniform() && !tags.MayMatch(b.Tags.At(0)):
			from = end
		default:
			for ; from < end && len(into) < cap(into); from++ {
				if tag := b.Tags.At(from - e.Offset); tags.MayMatch(tag) {
					into = append(into, infoOf(id, e, from, tag, b.Sizes.At(from-e.Offset)))
				}
			}
		}
	}
	return into, from
}

func infoOf(id QueueID, e *queueindex.Entry, offset int64, tag, bytes uint32) MessageInfo {
	return MessageInfo{
		Offset: offset, Ref: refOf(e.Position) + message.Ref(offset-e.Offset), StoredAt: e.StoredAt, Queue: id.Index, Bytes: bytes, TagHash: tag,
		size: e.Size, position: e.Position, batch: e.Batch,
	}
}

// everyTag is the filter that selects all messages.
var everyTag filter.Filter

func (x *chunkIndex) listBefore(id QueueID, before int64, into []MessageInfo) ([]MessageInfo, error) {
	state, err := x.state(id)
	if err != nil {
		return nil, err
	}
	for from := state.Before(before, int64(cap(into))); from < before; {
		listed, next, state, err := x.list(id, from, before, &everyTag, into)
		if err != nil {
			return nil, err
		}
		into, from, before = listed, next, min(before, state.Next)
		if from < state.Min {
			into, from = into[:0], state.Min
		}
	}
	slices.Reverse(into)
	return into, nil
}

// tail returns the entries that end at the queue's Next and are in memory. A tail is only ever
// appended to, so they can be read without the lock.
func (x *chunkIndex) tail(id QueueID) (tail []queueindex.Entry, _ QueueState, _ error) {
	s := x.store
	s.mu.RLock()
	defer s.mu.RUnlock()
	t := s.topicOf(id)
	if t == nil {
		return nil, QueueState{}, ErrTopicGone
	}
	if q := t.used(id.Index); q != nil {
		tail = q.tail
	}
	return tail, s.stateOf(t, id.Index), nil
}

func (x *chunkIndex) slotOf(id QueueID) *atomic.Pointer[queueChunk] {
	return &x.recent[(uint64(id.Topic)*37+uint64(id.Index))%uint64(len(x.recent))]
}

// listStored is [listEntries] for a queue's chunks in Pebble. A rare tag takes a listing through several, and only
// the last is worth keeping.
func (x *chunkIndex) listStored(id QueueID, from, to int64, tags *filter.Filter, into []MessageInfo) (_ []MessageInfo, next int64, err error) {
	decoded := decodedChunks.Get().(*[queueindex.ChunkEntries]queueindex.Entry)
	defer decodedChunks.Put(decoded)
	err = x.store.replica.State().Scan(chunkKey(id, from), chunkKey(id, math.MaxInt64), func(key, row []byte) error {
		entries, err := queueindex.DecodeChunk(decoded[:0], chunkOffset(key), row)
		if err != nil || len(entries) == 0 {
			return err
		}
		into, from = listEntries(id, entries, from, to, tags, into)
		if from < to && len(into) < cap(into) && from >= entries[len(entries)-1].End() {
			return nil
		}
		x.slotOf(id).Store(&queueChunk{id, slices.Clone(entries)})
		return statedb.ErrStop
	})
	return into, from, err
}

var decodedChunks = sync.Pool{New: func() any { return new([queueindex.ChunkEntries]queueindex.Entry) }}
