package store

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
)

// An openedBatch is a stored batch whose messages can be read one at a time.
type openedBatch struct {
	position command.Position
	shared   message.Record // what its messages have in common
	records  *kafkabatch.Records
	finished atomic.Bool // the message that was last read is its last
}

// read fills in r from the i-th message, whose bytes r then points into. It returns the message's size.
func (b *openedBatch) read(i int, r *message.Record) (size int, _ error) {
	if last := i == b.records.Count()-1; last != b.finished.Load() {
		b.finished.Store(last)
	}
	headers := r.Headers
	*r = b.shared
	r.Headers = headers
	return b.records.At(i, &r.Message)
}

const (
	// openedBatchBytes bounds what [openedBatches] holds. It has room for the largest batch.
	openedBatchBytes = 32 << 20
	// maxOpening is how many batches are opened at once. Each takes up to three times its inflated size meanwhile.
	maxOpening = 4
	// evictionSample is how many batches are looked at for one that has been read to its end.
	evictionSample = 32
)

// openedBatches keeps some batches that were opened. A RocketMQ consumer takes a batch in many pulls, and
// each would otherwise read, check and decompress all of it.
type openedBatches struct {
	opening chan struct{} // a token for each batch that is being opened
	// inflaters holds *kafkabatch.Inflater. It is not process-wide, because a zstd decoder has a
	// channel, and one made in a synctest bubble must not be used outside it.
	inflaters sync.Pool

	mu         sync.Mutex
	byPosition map[command.Position]*openedBatch
	bytes      int
	idleCalls  int32 // of shedIfIdle, since the last use
}

func newOpenedBatches() *openedBatches {
	c := &openedBatches{opening: make(chan struct{}, maxOpening)}
	c.inflaters.New = func() any { return new(kafkabatch.Inflater) }
	return c
}

// get returns the batch at a position if it is kept, or else nil.
func (c *openedBatches) get(at command.Position) *openedBatch {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.byPosition[at]
	if b != nil {
		c.idleCalls = 0
	}
	return b
}

// open opens the batch of a command that has been checked. The result shares nothing with the command.
func (c *openedBatches) open(at command.Position, r *recordCommand) (*openedBatch, error) {
	c.opening <- struct{}{}
	defer func() { <-c.opening }()
	if b := c.get(at); b != nil { // another reader was first
		return b, nil
	}
	inflater := c.inflaters.Get().(*kafkabatch.Inflater)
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
	for c.bytes += b.records.MemoryBytes(); c.bytes > openedBatchBytes && len(c.byPosition) > 0; {
		c.evict()
	}
	c.byPosition, c.idleCalls = put(c.byPosition, b.position, b), 0
}

// evict drops a batch that has been read to its end, or else any. Consumers go round their queues, so the
// batch that was used longest ago is the one that is needed next.
func (c *openedBatches) evict() {
	var victim *openedBatch
	seen := 0
	for _, victim = range c.byPosition {
		seen++
		if victim.finished.Load() || seen == evictionSample {
			break
		}
	}
	delete(c.byPosition, victim.position)
	c.bytes -= victim.records.MemoryBytes()
}

// shedIfIdle lets go of all batches if none has been used during a number of calls.
func (c *openedBatches) shedIfIdle(calls int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idleCalls < calls {
		c.idleCalls++
	} else {
		c.byPosition, c.bytes = nil, 0
	}
}
