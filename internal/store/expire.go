package store

import (
	"encoding/binary"
	"errors"

	"github.com/gantrymq/gantry/internal/command"
)

// maxExpireBytes bounds one expire command.
const maxExpireBytes = 256 << 10

// A Cutoff says which messages of a topic have expired: those stored before the
// time, in Unix milliseconds, and those that lie before the position.
type Cutoff struct {
	Time     int64
	Position Position
}

func (c Cutoff) keeps(at Position, storedAt int64) bool {
	return at >= c.Position && storedAt >= c.Time
}

// Expire raises each queue's minimum offset past its topic's cutoff, and deletes
// the segments that come before every live message. The command's body:
//
//	(uvarint topic | uvarint queue | varint min | uvarint head position | varint head time)*
func (s *Store) Expire(cutoffOf func(*Topic) Cutoff) error {
	var body []byte
	flush := func() error {
		defer func() { body = body[:0] }()
		if len(body) == 0 {
			return nil
		}
		return s.commit(expireType, body)
	}
	// Whatever is applied during the walk lies after oldest.
	oldest := s.appliedPosition()
	for _, t := range s.Topics() {
		cutoff := cutoffOf(t)
		for id, q := range s.liveQueues(t) {
			if !cutoff.keeps(q.HeadPosition, q.HeadTime) {
				var err error
				if q, err = s.afterExpiry(id, cutoff); errors.Is(err, ErrTopicGone) {
					break
				} else if err != nil {
					return err
				}
				body = appendExpiry(body, id, q)
			}
			oldest = min(oldest, q.HeadPosition)
		}
		if len(body) >= maxExpireBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if err := flush(); err != nil {
		return err
	}
	return s.replica.Trim(oldest)
}

func appendExpiry(b []byte, id QueueID, q QueueState) []byte {
	b = binary.AppendVarint(id.append(b), q.Min)
	return binary.AppendVarint(binary.AppendUvarint(b, uint64(q.HeadPosition)), q.HeadTime)
}

// Purge expires every message in a topic's queues from an index up, and returns
// how many there were.
func (s *Store) Purge(t *Topic, fromQueue int32) (messages int64, err error) {
	var body []byte
	// What the walk does not see, and so leaves, lies after here.
	head := s.appliedPosition()
	for id, q := range s.liveQueues(t) {
		if id.Index >= fromQueue {
			messages += q.Next - q.Min
			body = appendExpiry(body, id, QueueState{Min: q.Next, HeadPosition: head})
		}
	}
	if messages == 0 {
		return 0, nil
	}
	return messages, s.commit(expireType, body)
}

func (s *Store) appliedPosition() Position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.applied
}

// liveQueues yields a topic's queues that hold messages. It takes the lock for
// one at a time, so that a walk over all topics never holds up sends.
func (s *Store) liveQueues(t *Topic) func(yield func(QueueID, QueueState) bool) {
	return func(yield func(QueueID, QueueState) bool) {
		for id := (QueueID{Topic: t.ID}); ; id.Index++ {
			var state QueueState
			s.mu.RLock()
			if t := s.topics[id.Topic]; t != nil {
				for ; int(id.Index) < len(t.queues); id.Index++ {
					if state = t.state(id.Index); state.Min < state.Next {
						break
					}
				}
			}
			s.mu.RUnlock()
			if state.Min == state.Next || !yield(id, state) {
				return
			}
		}
	}
}

// afterExpiry returns the minimum and the head that a queue has past a cutoff.
func (s *Store) afterExpiry(id QueueID, cutoff Cutoff) (QueueState, error) {
	// If nothing is left, the head is a message still to come, at or after here.
	head := Entry{Position: s.appliedPosition()}
	offset, err := s.Search(id, func(e Entry) bool { return cutoff.keeps(e.Position, e.StoredAt) })
	if err != nil {
		return QueueState{}, err
	}
	e, found, err := s.Entry(id, offset)
	if found {
		head = e
	}
	return QueueState{Min: offset, HeadPosition: head.Position, HeadTime: head.StoredAt}, err
}

func (s *Store) applyExpiries(body []byte) error {
	d := command.NewDecoder(body)
	for d.More() {
		id, offset, position, storedAt := decodeQueueID(&d), d.Int(), Position(d.Uint()), d.Int()
		t := s.topicOf(id)
		if t == nil {
			continue
		}
		if q := t.queue(id.Index); q.Min <= offset && offset <= q.Next {
			q.Min, q.HeadPosition, q.HeadTime = offset, position, storedAt
			s.unsaved.addQueue(id, q)
			s.unsaved.expired[id] = struct{}{}
		}
	}
	return d.Finish()
}

// StartWithin returns the position before which messages must go if the log is to
// take at most limitBytes.
func (s *Store) StartWithin(limitBytes int64) Position {
	return s.replica.Log().StartWithin(limitBytes)
}

// OldestTime returns when the oldest live message was stored, in Unix
// milliseconds, and false if there is none.
func (s *Store) OldestTime() (oldest int64, found bool) {
	for _, t := range s.Topics() {
		for _, q := range s.liveQueues(t) {
			// A head time of 0 is a queue that was refilled while it was being emptied.
			if q.HeadTime > 0 && (!found || q.HeadTime < oldest) {
				oldest, found = q.HeadTime, true
			}
		}
	}
	return oldest, found
}
