package store

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
)

// A pass of expiry commits what it has gathered once that is this many bytes, or this many misses.
const maxExpireBytes, maxMisses = 256 << 10, 1024

// A Cutoff says which messages of a topic have expired: those stored before the
// time, in Unix milliseconds, and those that lie before the position.
type Cutoff struct {
	Time     int64
	Position command.Position
}

func (c Cutoff) keeps(at command.Position, storedAt int64) bool {
	return at >= c.Position && storedAt >= c.Time
}

func (c Cutoff) keepsMessage(m *MessageInfo) bool { return c.keeps(m.position, m.StoredAt) }

// Expire raises each queue's minimum offset past its topic's cutoff, and deletes
// the segments that come before every live message. A counter, if there is one, counts what
// groups miss by that. A follower passes nil for both, and only deletes. The command's body:
//
//	(uvarint topic | uvarint queue | varint min | uvarint head position | varint head time)*
func (s *Store) Expire(cutoffOf func(*Topic) Cutoff, counter *MissCounter) error {
	// Whatever is applied during the walk lies after the end.
	marks := &lowWatermarks{end: s.appliedPosition(), byTopic: map[message.TopicID]command.Position{}}
	pass := expiryPass{store: s, counter: counter, lowWatermarks: marks}
	oldest := marks.end
	topics := s.Topics()
	onFollower := cutoffOf == nil
	if onFollower {
		cutoffOf = func(*Topic) Cutoff { return Cutoff{Time: math.MinInt64} }
	}
	for _, t := range topics {
		if t.Light() {
			continue
		}
		low, err := pass.expire(t, cutoffOf(t))
		if err != nil {
			return err
		}
		if low < marks.end {
			marks.byTopic[t.ID] = low
			oldest = min(oldest, low)
		}
	}
	for _, t := range topics {
		if !t.Light() || onFollower {
			continue
		}
		cutoff := Cutoff{Time: math.MinInt64, Position: marks.end}
		for _, parent := range t.Parents {
			cutoff.Position = min(cutoff.Position, marks.of(parent))
		}
		if _, err := pass.expire(t, cutoff); err != nil {
			return err
		}
	}
	scheduled, err := s.oldestScheduled()
	err = cmp.Or(err, pass.flush())
	if err != nil {
		return err
	}
	defer s.lowWatermarks.Store(marks) // last, or PlanRewrites would rewrite what is being trimmed
	return s.replica.Trim(min(oldest, scheduled))
}

// An expiryPass is one pass over all topics.
type expiryPass struct {
	store         *Store
	lowWatermarks *lowWatermarks
	counter       *MissCounter
	body          []byte // of the next command
	misses        []Miss // by that command
}

// expire returns a position that none of the messages left in the topic lies before.
func (x *expiryPass) expire(t *Topic, cutoff Cutoff) (low command.Position, err error) {
	low = x.lowWatermarks.end
	var missed map[string]int64
	for id, q := range x.store.liveQueues(t) {
		if !cutoff.keeps(q.HeadPosition, q.HeadTime) {
			q, err = x.store.afterExpiry(id, cutoff)
			if errors.Is(err, ErrTopicGone) {
				break
			} else if err != nil {
				return 0, err
			}
			x.body = appendExpiry(x.body, id, q)
			if x.counter != nil {
				for group, messages := range x.counter.Count(t, id, q.Min) {
					missed = put(missed, group, missed[group]+messages)
				}
			}
		}
		low = min(low, q.HeadPosition)
	}
	for group, messages := range missed {
		x.misses = append(x.misses, Miss{Group: group, Topic: t.ID, Messages: messages})
	}
	if len(x.body) < maxExpireBytes && len(x.misses) < maxMisses {
		return low, nil
	}
	return low, x.flush()
}

func (x *expiryPass) flush() error {
	if len(x.body) == 0 {
		return nil
	}
	commands, misses := command.Append(nil, expireType, x.body), x.misses
	x.body, x.misses = x.body[:0], nil
	if len(misses) > 0 && x.counter.Record {
		encoded, err := json.Marshal(missedChange{Add: misses, At: x.counter.At})
		if err != nil {
			return err
		}
		commands = command.Append(commands, missedType, encoded)
	}
	if err := x.store.replica.Commit(commands); err != nil {
		return err
	}
	if len(misses) > 0 {
		x.counter.Misses = append(x.counter.Misses, misses...)
	}
	return nil
}

func appendExpiry(b []byte, id QueueID, q QueueState) []byte {
	b = binary.AppendVarint(id.append(b), q.Min)
	return binary.AppendVarint(binary.AppendUvarint(b, uint64(q.HeadPosition)), q.HeadTime)
}

func (s *Store) appliedPosition() command.Position {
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
					state = t.state(id.Index)
					if !state.Empty() {
						break
					}
				}
			}
			s.mu.RUnlock()
			if state.Empty() || !yield(id, state) {
				return
			}
		}
	}
}

// afterExpiry returns the minimum and the head that a queue has past a cutoff.
func (s *Store) afterExpiry(id QueueID, cutoff Cutoff) (QueueState, error) {
	applied := s.appliedPosition()
	offset, err := s.seekOffset(id, func(r *QueueReader) error {
		err := r.seek(cutoff.keepsMessage)
		// A gap stays with the message after it. A consumer at its start has missed nothing, and must not be reset.
		if gap, found := r.state.gapUpTo(r.offset); found && gap.From >= r.state.Min {
			r.SeekOffset(gap.From)
		}
		return err
	})
	if err != nil {
		return QueueState{}, err
	}
	return s.startingAt(id, offset, applied)
}

// startingAt returns the minimum and the head of a queue that is to start at an offset. If no message
// is left, the head is one still to come, at or after where the log had been applied before the call.
func (s *Store) startingAt(id QueueID, offset int64, applied command.Position) (QueueState, error) {
	head, found, err := s.FirstFrom(id, offset)
	if !found {
		head.position = applied
	}
	return QueueState{Min: offset, HeadPosition: head.position, HeadTime: head.StoredAt}, err
}

func (s *Store) applyExpiries(c logCommand) error {
	d := command.NewDecoder(c.body)
	for d.More() {
		id, offset, position, storedAt := decodeQueueID(&d), d.Int(), command.Position(d.Uint()), d.Int()
		t := s.topicOf(id)
		if t == nil {
			continue
		}
		q := t.queue(id.Index)
		if !s.stateOf(t, id.Index).InRange(offset) {
			continue
		}
		q.Min = min(offset, q.Next)
		// If salvage made the gap after the command was written, messages that it meant to expire may follow.
		if gap, found := q.gapUpTo(q.Min); !found || gap.To == q.Min {
			q.HeadPosition, q.HeadTime = position, storedAt
		}
		q.setGaps(q.gapsAfter(q.Min))
		s.unsaved.addQueue(id, q)
		s.unsaved.expired[id] = struct{}{}
	}
	return d.Finish()
}

// StartWithin returns the position before which messages must go if the log is to
// take at most limitBytes.
func (s *Store) StartWithin(limitBytes int64) command.Position {
	return s.replica.Log().StartWithin(limitBytes)
}

// OldestTime returns when the oldest live message was stored, in Unix
// milliseconds, and false if there is none.
func (s *Store) OldestTime() (oldest int64, found bool) {
	for _, t := range s.Topics() {
		if t.Light() { // its entries may outlast their messages
			continue
		}
		for _, q := range s.liveQueues(t) {
			// A head time of 0 is a queue that was refilled while it was being emptied.
			if q.HeadTime > 0 && (!found || q.HeadTime < oldest) {
				oldest, found = q.HeadTime, true
			}
		}
	}
	return oldest, found
}

// Times returns when the oldest and the newest of a topic's live messages were stored, in
// Unix milliseconds, and false if it has none.
func (s *Store) Times(t *Topic) (oldest, newest int64, found bool) {
	for _, q := range s.liveQueues(t) {
		head := q.HeadTime
		if head == 0 { // the queue was refilled while it was being emptied
			head = q.LastTime
		}
		if !found || head < oldest {
			oldest = head
		}
		newest, found = max(newest, q.LastTime), true
	}
	return oldest, newest, found
}

// Expiring counts a queue's messages that a cutoff would expire, and returns the offset after them.
func (s *Store) Expiring(id QueueID, cutoff Cutoff) (messages, before int64, err error) {
	r, err := s.ReadQueue(id, 0)
	if err != nil {
		return 0, 0, err
	}
	defer r.Close()
	err = r.seek(cutoff.keepsMessage)
	return r.state.Count(r.state.Min, r.offset), r.offset, err
}
