package produce

import (
	"math"
	"time"

	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// MaxDelay is the longest delay of a message. It is long enough for any use, and catches a time given in the
// wrong unit.
const MaxDelay = 366 * 24 * time.Hour

// DueAfter returns the first Unix millisecond that is at least a delay from now.
func (svc *Service) DueAfter(delay time.Duration) int64 {
	return svc.now().Add(delay + time.Millisecond - 1).UnixMilli()
}

// levelDelay returns the delay of a level. Levels count from 1, and any level past the last means the last.
func (svc *Service) levelDelay(level int) time.Duration {
	return svc.delayLevels[min(level, len(svc.delayLevels))-1]
}

// notBefore returns when a message may be delivered, in Unix milliseconds, or 0 for at once.
func (svc *Service) notBefore(h *message.Handling) (int64, error) {
	now := svc.now()
	delay := h.Delay
	switch {
	case h.DelayLevel > 0:
		return svc.DueAfter(svc.levelDelay(h.DelayLevel)), nil
	case delay == 0 && !h.DeliverAt.IsZero():
		delay = h.DeliverAt.Sub(now)
		if 0 < delay && delay <= MaxDelay {
			return h.DeliverAt.UnixMilli(), nil
		}
	}
	switch {
	case delay > MaxDelay:
		return 0, refusal.BadMessage.Errorf("the message is to be delivered in %.0f days, and the limit is %.0f",
			math.Ceil(delay.Hours()/24), MaxDelay.Hours()/24)
	case delay > 0:
		return svc.DueAfter(delay), nil
	}
	return 0, nil
}

// checkAt returns when a half message is first to be checked with its producers.
func (svc *Service) checkAt(m *message.Message, h *message.Handling) (int64, error) {
	if len(m.Header(message.ProducerGroupHeader)) == 0 {
		return 0, refusal.BadMessage.Errorf("a transaction's message needs the property %s, naming the producers to ask about it",
			message.ProducerGroupHeader)
	}
	timeout := svc.transactionTimeout
	if h.CheckAfter > 0 {
		timeout = h.CheckAfter
	}
	return svc.DueAfter(min(timeout, MaxDelay)), nil
}

// prepareCancel adds to a batch the removal of the delayed message with an id. A producer that missed an
// acknowledgement has sent the message twice. A send has only one receipt, so such duplicates are removed
// first, in a batch of their own.
func (svc *Service) prepareCancel(batch *Batch, t *store.Topic, id []byte) error {
	var matches []message.Ref
	byID := query.KeyQuery{Topic: t.Name, Key: string(id), OnlyIDs: true, WithScheduled: true}
	err := svc.reader.Find(byID, func(m *store.Stored) bool {
		if m.Scheduled != nil && m.Scheduled.Kind == store.Delayed {
			matches = append(matches, m.Ref)
		}
		return true
	})
	if err != nil {
		return err
	}
	if len(matches) == 0 {
		return refusal.BadMessage.Errorf("topic %s has no pending delayed message with the id %.80q to cancel", t.Name, id)
	}
	var duplicates Batch
	for _, at := range matches[1:] {
		duplicates.records.Drop(at)
	}
	for _, r := range svc.Store(&duplicates) {
		if r.Err != nil {
			return r.Err
		}
	}
	batch.records.Drop(matches[0])
	return nil
}

// Release adds to a batch the copy of a scheduled message that replaces it.
func (svc *Service) Release(batch *Batch, m *store.Stored, options store.DeliveryOptions) error {
	if err := svc.space.AdmitCopy(len(m.Body) + recordOverheadBytes); err != nil {
		return err
	}
	m.StoredAt = svc.now().UnixMilli()
	options.Releases = m.Ref
	batch.records.Add(&m.Record, &options)
	return nil
}
