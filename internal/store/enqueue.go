package store

import (
	"encoding/binary"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

var errClosedToWrites = refusal.NoPermission.Errorf("the topic has just been closed to writes")

// ErrDraining refuses a producer once a drain has closed the broker.
var ErrDraining = refusal.NoPermission.Errorf("this broker is being drained, and takes no more messages")

// ErrQueueSealed refuses a pinned batch whose queue a shrink is about to take away.
var ErrQueueSealed = refusal.Busy.Errorf("the partition takes no writes while its last messages are read")

// ErrQueueRetired refuses a pinned batch whose queue a shrink has taken away.
var ErrQueueRetired = refusal.NoTopic.Errorf("the partition has been removed from its topic")

func (s *Store) applyRecordCommand(c logCommand) (rest []byte, _ error) {
	receipt, err := s.applyRecord(c.at, c.size, c.Type, c.body, c.origin != nil, false)
	c.origin.give(receipt)
	return c.rest, err
}

// applyRecord stores one record, or one stored batch. Own says that this replica proposed it, which affects only counters
// in memory. Pinned says that it belongs to a pinned [ProducerBatch].
func (s *Store) applyRecord(at command.Position, size int, t command.Type, body []byte, own, pinned bool) (Receipt, error) {
	if t == lostType {
		return s.applyLost(at, size, body, pinned)
	}
	r := &s.record
	if err := r.decode(t, body); err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{Ref: refOf(at), Queue: r.Queue, Offset: NoOffset, More: int32(r.messages() - 1)}
	err := s.place(r, at, size, own, pinned || r.isBatch(), &receipt)
	if receipt.Err == nil {
		s.indexKeys(r, Hit{QueueID: QueueID{r.Topic, receipt.Queue}, Offset: receipt.Offset, Ref: receipt.Ref})
		if r.Options.Resends != 0 {
			s.rows.Set(refKey(resentTable, r.Options.Resends), binary.AppendVarint(nil, r.StoredAt))
		}
	}
	return receipt, err
}

// place schedules a record or gives it its offset, and completes its receipt. The topic may have
// changed since the record was proposed, so it is checked again. A record that is refused stays in the
// log, but no index points to it and it releases nothing.
func (s *Store) place(r *recordCommand, at command.Position, size int, own, pinned bool, receipt *Receipt) error {
	if s.meta.Salvage.covers(at) {
		s.assumeLostChanges(r, pinned)
	}
	t := s.topics[r.Topic]
	released := r.Options.Releases != 0
	if t != nil && !r.Options.schedules() {
		s.buffer.usage.add(t.ID, at, size)
	}
	receipt.Err = s.checkTopic(t, r.Queue, released, pinned)
	switch {
	case receipt.Err != nil:
		return nil
	case released:
		if found, err := s.release(r.Options.Releases, at); !found || err != nil {
			receipt.Err = ErrNotScheduled
			return err
		}
	case own:
		t.taken.Add(Counts{r.messages(), int64(size)})
	}
	if r.Options.schedules() {
		return s.schedule(t, receipt.Ref, size, &r.Options)
	}
	receipt.Queue = t.queueFor(r.Queue, pinned)
	e := r.indexEntry(at, size)
	q := t.queue(receipt.Queue)
	receipt.Offset = s.enqueue(t, receipt.Queue, q, e)
	if r.ProducedAt > r.StoredAt {
		q.MostAhead = max(q.MostAhead, r.ProducedAt-r.StoredAt)
	}
	if len(r.Options.LightQueues) > 0 {
		s.dispatch(r.Options.LightQueues, t.ID, e)
	}
	return nil
}

// checkTopic returns why a topic, which may be nil, refuses a record.
func (s *Store) checkTopic(t *topic, index int32, released, pinned bool) error {
	switch {
	case t == nil:
		return ErrTopicGone
	case t.MaxQueuesEver <= 0 || !released && (!t.Writable || t.LiveQueues() <= 0): // a released record was accepted earlier
		return errClosedToWrites
	case s.meta.Closed && !released && !t.Local():
		return ErrDraining
	case pinned:
		return t.checkPinned(index)
	}
	return nil
}

// queueFor returns the queue that takes a record which names another, or the same.
func (t *Topic) queueFor(index int32, pinned bool) int32 {
	switch live := t.LiveQueues(); {
	case pinned:
	case t.SingleQueue || live <= 0:
		return 0
	case uint32(index) >= uint32(live):
		return int32(uint32(index) % uint32(live))
	}
	return index
}

// enqueue adds an entry to the end of a queue, and returns the offset that it gives it.
func (s *Store) enqueue(t *topic, index int32, q *queue, e queueindex.Entry) int64 {
	e.StoredAt = max(e.StoredAt, q.LastTime)
	if q.Next == q.First {
		q.FirstPosition = e.Position
	}
	if q.Next == q.Min {
		q.HeadPosition, q.HeadTime = e.Position, e.StoredAt
	}
	q.LastTime = e.StoredAt
	reserved := s.meta.Skip - q.skipped
	e.Offset = q.Next + reserved
	q.tail = append(q.tail, e)
	q.Next = e.End()
	if reserved > 0 {
		q.addGaps(Gap{e.Offset - reserved, e.Offset})
		q.skipped = s.meta.Skip
	}
	s.unsaved.addQueue(QueueID{t.ID, index}, q)
	s.unsaved.bytes += e.MemoryBytes()
	t.watches.wake(index)
	return e.Offset
}
