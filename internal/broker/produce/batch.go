package produce

import (
	"time"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store"
)

// BulkBatchBytes is the size at which the broker submits a batch of its own copies of messages.
const BulkBatchBytes = 1 << 20

// A Batch gathers what one client sends, to be stored together and in order. The
// zero value is empty.
type Batch struct {
	records  store.Batch
	storedAt int64          // of its sends; 0 until it has one
	record   message.Record // scratch
}

// Bytes returns how much the batch's messages take.
func (b *Batch) Bytes() int { return b.records.Bytes() }

// Len returns how many receipts the batch will get.
func (b *Batch) Len() int { return b.records.Len() }

// Drop adds to the batch the removal of a scheduled message.
func (b *Batch) Drop(at message.Ref) { b.records.Drop(at) }

// Reschedule adds to the batch a new due time, in Unix milliseconds, and count of checks for a scheduled message.
func (b *Batch) Reschedule(at message.Ref, due int64, checks int32) {
	b.records.Reschedule(at, due, checks)
}

// Submit stores a batch that is not empty, after the batches submitted before, and empties it. The function
// done is called on any goroutine with a receipt for each message, and must not block. The batch must not be
// used until then.
func (svc *Service) Submit(batch *Batch, done func([]store.Receipt)) {
	batch.storedAt = 0
	began := time.Now()
	svc.store.Append(&batch.records, func(receipts []store.Receipt) {
		stored := 0
		for i := range receipts {
			if receipts[i].Offset != store.NoOffset && !receipts[i].Repeated {
				stored += 1 + int(receipts[i].More)
			}
		}
		svc.stats.CountStored(stored)
		if receipts[0].Err == nil {
			svc.stats.ObserveCommit(time.Since(began))
		}
		done(receipts)
	})
}

// Store submits a batch, which may be empty, and waits for its receipts.
func (svc *Service) Store(batch *Batch) []store.Receipt {
	if batch.records.Len() == 0 {
		return nil
	}
	stored := make(chan []store.Receipt, 1)
	svc.Submit(batch, func(receipts []store.Receipt) { stored <- receipts })
	return <-stored
}
