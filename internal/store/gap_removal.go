package store

import (
	"fmt"

	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// RemoveOffsets makes gaps of some offsets, in the state of a store that is not open. No other message
// gets them. Their entries stay in the index until they expire, and nothing reads them.
func RemoveOffsets(state *statedb.DB, lost map[QueueID][]Gap) error {
	return state.Save(func(b statedb.Batch) error {
		for id, gaps := range lost {
			key := queueKey(queueTable, id)
			encoded, err := state.Get(key)
			if err != nil {
				return err
			}
			row, err := decodeQueueState(encoded)
			if err != nil {
				return fmt.Errorf("the row of queue %d of topic %d: %w", id.Index, id.Topic, err)
			}
			row.remove(gaps)
			b.Set(key, row.append(nil))
		}
		return nil
	})
}

// remove makes gaps, and reserves the offsets of one that would end the queue.
func (q *queueRow) remove(gaps []Gap) {
	q.addGaps(gaps...)
	if last, found := q.gapUpTo(q.Next); found {
		q.setGaps(q.gaps()[:len(q.gaps())-1])
		q.Next = last.From
		q.skipped -= last.To - last.From
	}
}
