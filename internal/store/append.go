package store

import (
	"sync"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A Receipt says where a record was stored, or why it was not.
type Receipt struct {
	Position Position
	Offset   int64
	Queue    int32
	Err      error
}

var errClosedToWrites = refusal.NoPermission.Errorf("the topic has just been closed to writes")

// A Batch is records that are appended together and in order. The zero value is
// empty, and a batch is empty again when its callback runs.
type Batch struct {
	commands *[]byte // from commandBuffers, until the batch is appended
	records  int
	receipts []Receipt
	done     func([]Receipt)
}

var commandBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Add copies a record into the batch.
func (b *Batch) Add(r *message.Record) {
	if b.commands == nil {
		b.commands = commandBuffers.Get().(*[]byte)
	}
	start := len(*b.commands)
	commands := r.Append(command.Begin(*b.commands, recordType))
	command.End(commands[start:])
	*b.commands = commands
	b.records++
}

// Bytes returns how much the batch's records take.
func (b *Batch) Bytes() int {
	if b.commands == nil {
		return 0
	}
	return len(*b.commands)
}

// Append stores a batch that is not empty, after those of earlier calls. Done gets
// a receipt for each record, valid until the batch is next used, and must not block.
// Append itself blocks only while the disk is behind.
func (s *Store) Append(b *Batch, done func([]Receipt)) {
	commands := b.commands
	b.commands, b.receipts, b.done = nil, b.receipts[:0], done
	s.replica.Propose(*commands, b)
	if *commands = (*commands)[:0]; cap(*commands) <= 1<<20 {
		commandBuffers.Put(commands)
	}
}

// Done implements [replica.Proposal].
func (b *Batch) Done(err error) {
	if err != nil {
		b.receipts = b.receipts[:0]
		for range b.records {
			b.receipts = append(b.receipts, Receipt{Err: err})
		}
	}
	b.records = 0
	b.done(b.receipts)
}

// applyRecord gives a [message.Record] its offset. The topic may have changed
// since the record was proposed, so it is checked again; a record that is refused
// stays in the log, and no index points to it.
func (s *Store) applyRecord(at Position, size int, body []byte, origin *Batch) error {
	r := &s.record
	if err := r.Decode(body); err != nil {
		return err
	}
	receipt := Receipt{Position: at, Queue: r.Queue}
	switch t := s.topics[r.Topic]; {
	case t == nil:
		receipt.Err = ErrTopicGone
	case !t.Writable || t.LiveQueues() <= 0:
		receipt.Err = errClosedToWrites
	default:
		if live := t.LiveQueues(); t.Funnel {
			receipt.Queue = 0
		} else if uint32(receipt.Queue) >= uint32(live) {
			receipt.Queue = int32(uint32(receipt.Queue) % uint32(live))
		}
		receipt.Offset = s.index(QueueID{r.Topic, receipt.Queue}, t.queue(receipt.Queue), Entry{
			Position: at, StoredAt: r.StoredAt, Size: uint32(size), TagHash: message.HashTag(r.Tag()),
		})
	}
	if origin != nil {
		origin.receipts = append(origin.receipts, receipt)
	}
	return nil
}

// index adds an entry to the end of a queue, and returns its offset.
func (s *Store) index(id QueueID, q *queue, e Entry) int64 {
	e.StoredAt = max(e.StoredAt, q.LastTime)
	if q.Next == q.First {
		q.FirstPosition = e.Position
	}
	if q.Next == q.Min {
		q.HeadPosition, q.HeadTime = e.Position, e.StoredAt
	}
	q.LastTime = e.StoredAt
	q.tail = append(q.tail, e)
	q.Next++
	s.unsaved.addQueue(id, q)
	s.unsaved.bytes += entryBytes
	q.wake()
	return q.Next - 1
}
