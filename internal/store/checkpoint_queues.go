package store

import (
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

type savedQueue struct {
	queueRef
	state queueRow
	// The entries are shared with the queue's tail, which is only ever appended to.
	entries []queueindex.Entry
}

func (c *checkpoint) captureQueues(changed []queueRef) {
	c.queues = make([]savedQueue, 0, len(changed))
	for _, ref := range changed {
		if q := ref.queue; c.store.topics[ref.id.Topic] != nil {
			c.queues = append(c.queues, savedQueue{queueRef: ref, state: q.queueRow, entries: q.tailFrom(q.savedTo)})
			q.savedTo, q.unsaved = q.Next, false
		}
	}
}

func (c *checkpoint) writeQueues(b statedb.Batch) error {
	var row []byte
	for _, q := range c.queues {
		row = q.state.append(row[:0])
		b.Set(queueKey(queueTable, q.id), row)
		for left := q.entries; len(left) > 0; {
			var count int
			row, count = queueindex.AppendChunk(row[:0], left)
			b.Set(chunkKey(q.id, left[count-1].End()-1), row)
			left = left[count:]
		}
		if _, expired := c.expired[q.id]; !expired {
			continue
		}
		// Row by row: a range tombstone for each queue at each checkpoint would
		// slow every read of the index.
		err := c.store.replica.State().Scan(chunkKey(q.id, 0), chunkKey(q.id, q.state.Min), func(key, _ []byte) error {
			b.Delete(key)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// releaseTails drops from memory the index entries that are saved.
func (c *checkpoint) releaseTails() {
	for _, saved := range c.queues {
		q := saved.queue
		q.tail = append([]queueindex.Entry(nil), q.tailFrom(saved.state.Next)...)
	}
}

// tailFrom returns the tail's live entries from an offset on.
func (q *queue) tailFrom(offset int64) []queueindex.Entry {
	return queueindex.From(q.tail, max(offset, q.Min))
}
