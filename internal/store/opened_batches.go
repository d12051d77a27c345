package store

import (
	"container/list"
	"fmt"
	"sync"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
)

// An openedBatch is a stored batch whose messages can be read one at a time. It never changes.
type openedBatch struct {
	position command.Position
	shared   message.Record // what its messages have in common
	records  *kafkabatch.Records
}

// read fills in r from the i-th message, whose bytes r then points into. It returns the message's size.
func (b *openedBatch) read(i int, r *message.Record) (size int, _ error) {
	headers := r.Headers
	*r = b.shared
	r.Headers = headers
	return b.records.At(i, &r.Message)
}

// openedBatchBytes bounds what [openedBatches] holds. It has room for the largest batch.
const openedBatchBytes = 32 << 20

// openedBatches keeps the batches that were last opened. A RocketMQ consumer takes a batch in many pulls, and
// each would otherwise read, check and decompress all of it.
type openedBatches struct {
	// inflaters holds *kafkabatch.Inflater. It is not process-wide, because a zstd decoder has a
	// channel, and one made in a synctest bubble must not be used outside it.
	inflaters sync.Pool

	mu         sync.Mutex
	byPosition map[command.Position]*list.Element
	byUse      list.List // of *openedBatch, the last used first
	bytes      int
	idleCalls  int32 // of shedIfIdle, since the last use
}

// get returns the batch at a position if it is kept, or else nil.
func (c *openedBatches) get(at command.Position) *openedBatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byPosition[at]
	if e == nil {
		return nil
	}
	c.byUse.MoveToFront(e)
	c.idleCalls = 0
	return e.Value.(*openedBatch)
}

// open opens the batch of a command that has been checked. The result shares nothing with the command.
func (c *openedBatches) open(at command.Position, r *recordCommand) (*openedBatch, error) {
	inflater, _ := c.inflaters.Get().(*kafkabatch.Inflater)
	if inflater == nil {
		inflater = new(kafkabatch.Inflater)
	}
	defer c.inflaters.Put(inflater)
	records, err := inflater.Open(r.batch.encoded)
	if err != nil {
		return nil, err
	}
	if records.Count() != int(r.batch.summary.Count) {
		return nil, fmt.Errorf("the batch has %d records, and its summary says %d", records.Count(), r.batch.summary.Count)
	}
	b := &openedBatch{position: at, shared: r.Record, records: records}
	b.shared.Headers = nil
	c.keep(b)
	return b, nil
}

func (c *openedBatches) keep(b *openedBatch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPosition[b.position] != nil {
		return
	}
	c.byPosition = put(c.byPosition, b.position, c.byUse.PushFront(b))
	c.idleCalls = 0
	for c.bytes += b.records.MemoryBytes(); c.bytes > openedBatchBytes; {
		oldest := c.byUse.Remove(c.byUse.Back()).(*openedBatch)
		delete(c.byPosition, oldest.position)
		c.bytes -= oldest.records.MemoryBytes()
	}
}

// shedIfIdle lets go of all batches if none has been used during a number of calls.
func (c *openedBatches) shedIfIdle(calls int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idleCalls < calls {
		c.idleCalls++
		return
	}
	c.byPosition, c.bytes = nil, 0
	c.byUse.Init()
}
