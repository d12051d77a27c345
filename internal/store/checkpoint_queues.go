package store

import (
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

type savedQueue struct {
	queueRef
	state queueRow
	// The entries are the live ones from an offset on. They are shared with the queue's tail, which
	// is only ever appended to.
	from    int64
	entries []queueindex.Entry
}

func (c *checkpoint) captureQueues(changed []queueRef) {
	c.queues = make([]savedQueue, 0, len(changed))
	for _, ref := range changed {
		if q := ref.queue; c.store.topics[ref.id.Topic] != nil {
			from := max(q.savedTo, q.Min)
			c.queues = append(c.queues, savedQueue{queueRef: ref, state: q.queueRow, from: from, entries: q.tailFrom(from)})
			q.savedTo, q.unsaved = q.Next, false
		}
	}
}

func (c *checkpoint) writeQueues(b statedb.Batch) error {
	var row []byte
	for _, q := range c.queues {
		row = q.state.append(row[:0])
		b.Set(queueKey(queueTable, q.id), row)
		for from, left := q.from, q.entries; len(left) > 0; {
			start, end := q.state.run(from, q.state.Next) // a chunk has no gap
			count := min(end-start, queueindex.ChunkEntries)
			row = queueindex.AppendChunk(row[:0], left[:count])
			from, left = start+count, left[count:]
			b.Set(chunkKey(q.id, from-1), row)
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

// tailFrom returns the live entries from an offset on, all of which must be in the tail.
func (q *queue) tailFrom(offset int64) []queueindex.Entry {
	return q.tail[len(q.tail)-int(q.CountFrom(offset)):]
}
