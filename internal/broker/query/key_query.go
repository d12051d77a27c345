package query

import (
	"errors"
	"math"
	"time"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// A KeyQuery asks for the messages that have a key, or have it as their id.
type KeyQuery struct {
	Key     string
	OnlyIDs bool
	Topic   string // "" is every topic
	// Since and Until bound when a message was stored, inclusively, unless they are zero.
	Since, Until  time.Time
	Before        message.Ref   // unless 0: where the last page ended
	WithScheduled bool          // include delayed and half messages
	Budget        *SearchBudget // nil is no bound
}

// Find visits the messages that a query asks for, newest first, until visit returns false or
// the budget is spent. A message that is released meanwhile is visited as the scheduled message that it was.
func (rd *Reader) Find(q KeyQuery, visit func(*store.Stored) (more bool)) (err error) {
	var topic *store.Topic
	if q.Topic != "" {
		topic, err = rd.topics.Topic(q.Topic)
		if err != nil {
			return err
		}
		if topic.Light() {
			return refusal.Unsupported.Errorf("look-ups by key in a light queue are not supported; look in its parent topic")
		}
	}
	end := rd.store.AppliedRef()
	if q.Before == 0 || q.Before > end {
		q.Before = end
	}
	if q.Budget == nil {
		q.Budget = &SearchBudget{Left: math.MaxInt}
	}
	// The index is walked ahead of the reads, and has its own allowance: on a shared budget it could
	// leave nothing for them.
	entries := q.Budget.Left / entryCost
	walked := q.Before
	truncated := false
	f := finder{store: rd.store, query: q, end: end, timeRange: newTimeRange(rd.store, q.Since, q.Until), visit: visit, batch: minFindBatch}
	err = rd.store.Hits([]byte(q.Key), q.Before, func(hit store.Hit) error {
		truncated = entries < 0
		if truncated {
			return store.ErrStop
		}
		entries--
		walked = hit.Ref
		if topic != nil && hit.Topic != topic.ID || hit.Offset == store.NoOffset && !q.WithScheduled {
			return nil
		}
		return f.add(hit)
	})
	if err == nil {
		err = f.flush()
	}
	if errors.Is(err, store.ErrStop) {
		return nil
	}
	if truncated {
		q.Budget.Spent = true
		q.Budget.Reached.Ref = walked
	}
	return err
}

// These bound the hits that a finder prefetches together.
const minFindBatch, maxFindBatch = 8, 128

// A finder reads hits a batch at a time, so that the disk can fetch them together: a key's
// messages lie far apart.
type finder struct {
	store              *store.Store
	query              KeyQuery
	end                message.Ref // of the log, when the search began
	timeRange          *timeRange
	visit              func(*store.Stored) bool
	gathered, fetching []store.Hit
	batch              int // starts small, since the first few are often all that is wanted
	stopped            bool
}

func (f *finder) add(hit store.Hit) error {
	within, err := f.timeRange.mayContain(hit)
	if isGone(err) {
		return nil
	}
	if !within {
		return err
	}
	f.gathered = append(f.gathered, hit)
	if len(f.gathered) < f.batch {
		return nil
	}
	f.batch = min(4*f.batch, maxFindBatch)
	return f.advance()
}

// flush visits the batch that is being fetched, and then the hits that were gathered since.
func (f *finder) flush() error {
	if err := f.advance(); err != nil {
		return err
	}
	return f.advance()
}

// advance starts to prefetch the hits that were gathered, and meanwhile visits the previous batch.
func (f *finder) advance() error {
	if f.stopped {
		return store.ErrStop
	}
	hits := f.fetching
	budget := f.query.Budget
	f.store.Prefetch(f.gathered)
	f.gathered, f.fetching = hits[:0], f.gathered
	for _, hit := range hits {
		if budget.Left <= 0 {
			budget.Spent = true
			f.stopped = true
			return store.ErrStop
		}
		m, err := f.store.LoadAsOf(hit, f.end)
		budget.Left -= hitCost
		budget.Scanned++
		budget.Reached.Ref = hit.Ref
		if isGone(err) {
			continue
		}
		if err != nil {
			return err
		}
		budget.Left -= m.HeaderBytes() + len(m.Body) + m.OpenedBytes
		budget.Reached.StoredAt = m.StoredAt
		if f.matches(m) && !f.visit(m) {
			f.stopped = true
			return store.ErrStop
		}
	}
	return nil
}

// matches checks what the index cannot: the key itself, of which that has a hash, and the time of a
// scheduled message, which has no offset.
func (f *finder) matches(m *store.Stored) bool {
	if m.Scheduled != nil && (m.StoredAt < f.timeRange.since || m.StoredAt > f.timeRange.until) {
		return false
	}
	return string(m.ID()) == f.query.Key || !f.query.OnlyIDs && m.HasKey([]byte(f.query.Key))
}

// isGone reports whether an error says that a message or its topic does not exist, or no longer does.
func isGone(err error) bool {
	reason := refusal.ReasonOf(err)
	return reason == refusal.NoMessage || reason == refusal.NoTopic
}

// A timeRange tells by their offsets which hits lie between two times, so that a key with a long history is
// not read from end to end.
type timeRange struct {
	store        *store.Store
	since, until int64                      // Unix milliseconds
	offsets      map[store.QueueID][2]int64 // of each queue: the first offset in the period, and the first after it
}

func newTimeRange(s *store.Store, since, until time.Time) *timeRange {
	p := &timeRange{store: s, since: math.MinInt64, until: math.MaxInt64, offsets: map[store.QueueID][2]int64{}}
	if !since.IsZero() {
		p.since = since.UnixMilli()
	}
	if !until.IsZero() {
		p.until = until.UnixMilli()
	}
	return p
}

func (p *timeRange) mayContain(hit store.Hit) (bool, error) {
	if hit.Offset == store.NoOffset {
		return true, nil
	}
	offsets, known := p.offsets[hit.QueueID]
	if !known {
		q, err := p.store.Queue(hit.QueueID)
		offsets = [2]int64{q.Min, q.Next}
		if err == nil && p.since > q.HeadTime {
			offsets[0], err = p.store.OffsetAtTime(hit.QueueID, p.since)
		}
		if err == nil && p.until < q.LastTime {
			offsets[1], err = p.store.OffsetAtTime(hit.QueueID, p.until+1)
		}
		if err != nil {
			return false, err
		}
		p.offsets[hit.QueueID] = offsets
	}
	return offsets[0] <= hit.Offset && hit.Offset < offsets[1], nil
}
