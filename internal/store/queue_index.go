package store

import (
	"bytes"
	"fmt"
	"math"
	"slices"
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
	Bytes    uint32 // in the log
	TagHash  uint32 // see [message.HashTag]

	position command.Position // of the command that holds the record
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

// denseIndex is the index of format 1, which has one entry for each message. The newest entries
// are in the queue's tail, in memory, and the others in chunks. Its gaps are in the queue's state.
type denseIndex struct {
	store *Store
	// recent has the chunks last read, each in a slot chosen by its queue. A reader of a backlog needs
	// one chunk for eight pulls in a row, and asking Pebble each time was a seventh of a pull's cost.
	recent [256]atomic.Pointer[queueChunk]
}

type queueChunk struct {
	id QueueID
	queueindex.Chunk
}

func infoOf(id QueueID, offset int64, e queueindex.Entry) MessageInfo {
	return MessageInfo{
		Offset: offset, Ref: refOf(e.Position), StoredAt: e.StoredAt, Queue: id.Index, Bytes: e.Size, TagHash: e.TagHash,
		position: e.Position,
	}
}

// refOf and positionOf convert for format 1, where a command holds one record and the message's
// ref is the command's position.
func refOf(at command.Position) message.Ref       { return message.Ref(at) }
func positionOf(ref message.Ref) command.Position { return command.Position(ref) }

func (x *denseIndex) state(id QueueID) (QueueState, error) { return x.store.Queue(id) }

func (x *denseIndex) list(id QueueID, from, to int64, tags *filter.Filter, into []MessageInfo) ([]MessageInfo, int64, QueueState, error) {
	tail, state, err := x.tail(id)
	if err != nil || from < state.Min || from >= state.Next {
		return into, from, state, err
	}
	end := state.Next
	if state.Gaps != nil {
		from, to = state.run(from, to)
		if from == to {
			return into, to, state, nil
		}
		end = from + state.CountFrom(from) // where the queue would end without the later gaps
	}
	tailStart := end - int64(len(tail))
	if from >= tailStart {
		for to = min(to, end); from < to && len(into) < cap(into); from++ {
			if e := &tail[from-tailStart]; tags.MayMatch(e.TagHash) {
				into = append(into, infoOf(id, from, *e))
			}
		}
		return into, from, state, nil
	}
	c, err := x.chunkAt(id, from)
	if err != nil {
		return into, from, state, err
	}
	if c == nil {
		// The chunk is rightly gone if the messages expired a moment ago.
		state, err = x.state(id)
		if err == nil && from >= state.Min {
			err = fmt.Errorf("the index of queue %d of topic %d has no entry for offset %d", id.Index, id.Topic, from)
		}
		return into, from, state, err
	}
	for to = min(to, c.End, tailStart); from < to && len(into) < cap(into); from++ {
		if e := c.At(from); tags.MayMatch(e.TagHash) {
			into = append(into, infoOf(id, from, e))
		}
	}
	return into, from, state, nil
}

// everyTag is the filter that selects all messages.
var everyTag filter.Filter

func (x *denseIndex) listBefore(id QueueID, before int64, into []MessageInfo) ([]MessageInfo, error) {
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
func (x *denseIndex) tail(id QueueID) (tail []queueindex.Entry, _ QueueState, _ error) {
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

// chunkAt returns the stored chunk that has an offset, or nil.
func (x *denseIndex) chunkAt(id QueueID, offset int64) (found *queueChunk, err error) {
	slot := &x.recent[(uint64(id.Topic)*37+uint64(id.Index))%uint64(len(x.recent))]
	if c := slot.Load(); c != nil && c.id == id && c.Has(offset) {
		return c, nil
	}
	err = x.store.replica.State().Scan(chunkKey(id, offset), chunkKey(id, math.MaxInt64), func(key, row []byte) error {
		if c := queueindex.NewChunk(chunkOffset(key), bytes.Clone(row)); c.Has(offset) {
			found = &queueChunk{id, c}
			slot.Store(found)
		}
		return statedb.ErrStop
	})
	return found, err
}
