package store

import (
	"sync"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
)

// A Receipt says where a record was stored, or why it was not.
type Receipt struct {
	Ref      message.Ref
	Offset   int64 // [NoOffset] if it was scheduled
	Queue    int32
	More     int32 // how many messages follow the first, if it is for a stored batch
	Repeated bool  // it was stored before; see [ProducerBatch]
	Err      error
}

// NoOffset is the offset of a record that is in no queue.
const NoOffset = -1

// A Batch is records, and changes to scheduled records, that are appended together and in order.
// The zero value is empty, and a batch is empty again when its callback runs.
type Batch struct {
	commands *[]byte // from commandBuffers, until the batch is appended
	count    int
	receipts []Receipt
	done     func([]Receipt)
}

// maxPooledBytes has room for the 1 MiB batches of Kafka's producers. Growing a buffer for each
// batch was a quarter of its cost.
const maxPooledBytes = 2 << 20

var commandBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Add copies a record into the batch.
func (b *Batch) Add(r *message.Record, options *DeliveryOptions) {
	b.add(func(buffer []byte) []byte { return appendRecordCommand(buffer, r, options) })
}

// add completes the command that begin appends.
func (b *Batch) add(begin func([]byte) []byte) {
	if b.commands == nil {
		b.commands = commandBuffers.Get().(*[]byte)
	}
	start := len(*b.commands)
	*b.commands = begin(*b.commands)
	command.End((*b.commands)[start:])
	b.count++
}

// A Savepoint is how much a batch had at one moment.
type Savepoint struct{ Bytes, count int }

// Savepoint notes how much the batch has now.
func (b *Batch) Savepoint() Savepoint { return Savepoint{b.Bytes(), b.count} }

// RollBack drops what was added after a savepoint.
func (b *Batch) RollBack(to Savepoint) {
	b.count = to.count
	if to.Bytes == 0 {
		b.commands = nil
	} else {
		*b.commands = (*b.commands)[:to.Bytes]
	}
}

// Len returns how many receipts the batch will get.
func (b *Batch) Len() int { return b.count }

// Bytes returns how much the batch's records take.
func (b *Batch) Bytes() int {
	if b.commands == nil {
		return 0
	}
	return len(*b.commands)
}

// Append stores a batch that is not empty, after the batches of earlier calls. It blocks only while
// the disk is behind. Done must not block. It gets a receipt for each record or change that was added,
// valid until the batch is next used.
func (s *Store) Append(b *Batch, done func([]Receipt)) {
	commands := b.commands
	b.commands = nil
	b.receipts = b.receipts[:0]
	b.done = done
	s.replica.Propose(*commands, b)
	*commands = (*commands)[:0]
	if cap(*commands) <= maxPooledBytes {
		commandBuffers.Put(commands)
	}
}

// Done implements [replica.Proposal].
func (b *Batch) Done(err error) {
	if err != nil {
		b.receipts = b.receipts[:0]
		for range b.count {
			b.receipts = append(b.receipts, Receipt{Offset: NoOffset, Err: err})
		}
	}
	b.count = 0
	b.done(b.receipts)
}

// give hands a receipt to the batch, which is nil on a follower and in a replay.
func (b *Batch) give(r Receipt) {
	if b != nil {
		b.receipts = append(b.receipts, r)
	}
}
