package store

import (
	"encoding/binary"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// A QueueID names a queue.
type QueueID struct {
	Topic message.TopicID `json:"topic"`
	Index int32           `json:"index"`
}

// QueueState is a queue at one instant:
//
//	First <= Min <= Next
type QueueState struct {
	First int64 `json:"First"` // the offset of the first message that it ever had, or will have
	Min   int64 `json:"Min"`   // no message before it is live, and all others are
	Next  int64 `json:"Next"`  // the one after the last message's

	FirstPosition command.Position `json:"FirstPosition"` // of the first message, once there was one
	// While Min < Next, the oldest live message lies and was stored at or after these.
	// They are exact until something expires.
	HeadPosition command.Position `json:"HeadPosition"`
	HeadTime     int64            `json:"HeadTime"`
	LastTime     int64            `json:"LastTime"`  // when the last message was stored; Unix milliseconds
	MostAhead    int64            `json:"MostAhead"` // the most that a producer's time has been past the broker's; milliseconds

	Gaps *Gaps `json:"Gaps,omitempty"` // nil in nearly every queue
	// Reserved counts the offsets from Next on that lost messages may have had. The next message comes
	// after them, and only then do they become a gap. Until then they add to nobody's lag.
	Reserved int64 `json:"Reserved,omitempty"`
}

// Clamp returns the offset in [Min, Next] that is nearest to the given one.
func (q QueueState) Clamp(offset int64) int64 { return min(max(offset, q.Min), q.Next) }

// Count returns how many live messages lie from one offset up to another. Subtracting offsets
// would count the gaps too.
func (q QueueState) Count(from, to int64) int64 {
	from, to = q.Clamp(from), q.Clamp(to)
	if q.Gaps == nil || from >= to {
		return max(0, to-from)
	}
	return to - from - q.skippedBetween(from, to)
}

// CountFrom returns how many live messages lie at or after an offset, which is the lag of a group there.
func (q QueueState) CountFrom(offset int64) int64 { return q.Count(offset, q.Next) }

// Messages returns how many live messages the queue has.
func (q QueueState) Messages() int64 { return q.Count(q.Min, q.Next) }

// Empty reports whether the queue has no live message.
func (q QueueState) Empty() bool { return q.Min == q.Next }

// A queueRow is what a checkpoint keeps of a queue. Its Reserved is 0; see [Store.stateOf].
type queueRow struct {
	QueueState
	// skipped is how much of [meta.Skip] the queue has skipped, less the offsets that it alone has yet to skip.
	skipped int64
}

type queue struct {
	queueRow
	// tail indexes the last messages, which no finished checkpoint holds.
	tail    []queueindex.Entry
	savedTo int64 // the offset up to which checkpoints have been begun
	unsaved bool  // it is in Store.unsaved
}

// ErrTopicGone is returned for a topic that was deleted after it was looked up.
var ErrTopicGone = refusal.NoTopic.Errorf("the topic has just been deleted")

// state returns the state of a queue, which need not have been used.
func (t *topic) state(index int32) QueueState {
	if q := t.used(index); q != nil {
		return q.QueueState
	}
	var start int64
	if int(index) < len(t.Starts) {
		start = t.Starts[index]
	}
	return QueueState{First: start, Min: start, Next: start}
}

// stateOf is [topic.state] with the offsets that are reserved.
func (s *Store) stateOf(t *topic, index int32) QueueState {
	state := t.state(index)
	state.Reserved = s.meta.Skip - t.skippedOf(index)
	return state
}

func (t *topic) used(index int32) *queue {
	if int(index) < len(t.queues) {
		return t.queues[index]
	}
	return nil
}

// queue returns a queue, setting it up on first use.
func (t *topic) queue(index int32) *queue {
	if q := t.used(index); q != nil {
		return q
	}
	q := &queue{queueRow: queueRow{t.state(index), t.Skipped}}
	q.savedTo = q.Next
	if missing := int(index) + 1 - len(t.queues); missing > 0 {
		t.queues = append(t.queues, make([]*queue, missing)...)
	}
	t.queues[index] = q
	return q
}

// topicOf returns the topic that has the queue, or nil.
func (s *Store) topicOf(id QueueID) *topic {
	if t := s.topics[id.Topic]; t != nil && 0 <= id.Index && id.Index < t.MaxQueuesEver {
		return t
	}
	return nil
}

// Queue returns the state of a queue.
func (s *Store) Queue(id QueueID) (QueueState, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t := s.topicOf(id)
	if t == nil {
		return QueueState{}, ErrTopicGone
	}
	return s.stateOf(t, id.Index), nil
}

// Messages counts a topic's live messages. A deleted topic has none.
func (s *Store) Messages(id message.TopicID) (messages int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.topics[id]; t != nil {
		for _, q := range t.queues {
			if q != nil {
				messages += q.Messages()
			}
		}
	}
	return messages
}

func (id QueueID) append(b []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, uint64(id.Topic)), uint64(id.Index))
}

func decodeQueueID(d *command.Decoder) QueueID {
	return QueueID{message.TopicID(d.Uint()), int32(d.Uint())}
}
