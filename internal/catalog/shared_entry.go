package catalog

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/meta"
)

// Requests that create topics or groups at the same time share a log entry, and so a sync. Each waits in a queue, and
// whichever gets the admission lock decides them in turn and proposes them as one series.
//
// The changes of a series are not applied while it is decided. Only creations of different rows share one, since all
// that one of those can need to know of the others is in [earlierChanges]. Whatever else is in the queue, and
// whatever would write nothing, waits to be the first of a series, and is then decided on applied rows alone.

// A rowName names the topic or the group that a change is about.
type rowName struct {
	table byte
	name  string
}

// earlierChanges is what the creations of a series have added so far.
type earlierChanges struct {
	sums  DryRunTotals
	rows  map[rowName]bool
	names plan.NameIndex
}

func (e *earlierChanges) add(row rowName, writes []write) {
	e.rows[row] = true
	for _, w := range writes {
		switch created := w.row.(type) {
		case *meta.Topic:
			e.sums.added.replace(nil, created)
			e.names.Set(w.name, created)
		case *meta.Group:
			e.sums.groups++
		}
	}
}

// A queuedChange is a request that waits for admission.
type queuedChange struct {
	req    Request // its Caller is set
	row    rowName
	decide func(req Request, revision uint64) ([]write, error)

	taken bool // it has been decided at least once; guarded by [changeQueue.mu]

	// Guarded by the admission lock.
	answered bool
	err      error
}

func (q *queuedChange) answer(err error) { q.answered, q.err = true, err }

func (q *queuedChange) abandoned() bool { return q.req.Caller.Err() != nil }

// A changeQueue has the changes that are not answered yet, oldest first.
type changeQueue struct {
	mu      sync.Mutex
	changes []*queuedChange
}

func (cq *changeQueue) add(q *queuedChange) {
	cq.mu.Lock()
	defer cq.mu.Unlock()
	cq.changes = append(cq.changes, q)
}

// oldest drops the changes that are answered, and returns the next ones. It runs under the admission lock.
func (cq *changeQueue) oldest() []*queuedChange {
	cq.mu.Lock()
	defer cq.mu.Unlock()
	cq.changes = slices.DeleteFunc(cq.changes, func(q *queuedChange) bool { return q.answered })
	return slices.Clone(cq.changes[:min(len(cq.changes), MaxCreations)])
}

// take reports whether a change may be decided. If so, it can no longer be withdrawn.
func (cq *changeQueue) take(q *queuedChange) bool {
	cq.mu.Lock()
	defer cq.mu.Unlock()
	if q.abandoned() {
		return false
	}
	q.taken = true
	return true
}

// withdraw removes a change whose caller has left, unless it may have been proposed.
func (cq *changeQueue) withdraw(q *queuedChange) bool {
	cq.mu.Lock()
	defer cq.mu.Unlock()
	if !q.taken {
		cq.changes = slices.DeleteFunc(cq.changes, func(other *queuedChange) bool { return other == q })
	}
	return !q.taken
}

// changeRow is [Catalog.changeFor] for a change to one topic or group. decide may run on another request's
// goroutine. It must pass on the request that it is given, which knows the earlier changes of its series.
func (c *Catalog) changeRow(req Request, row rowName, decide func(req Request, revision uint64) ([]write, error)) error {
	if req.DryRun != nil {
		return c.changeFor(req, func(revision uint64) ([]write, error) { return decide(req, revision) })
	}
	if err := c.catchUp(); err != nil {
		return err
	}
	req.Caller = cmp.Or(req.Caller, context.Background())
	q := &queuedChange{req: req, row: row, decide: decide}
	c.queue.add(q)
	if c.admission.LockContext(req.Caller) != nil {
		if c.queue.withdraw(q) {
			return ErrCallerGone
		}
		c.admission.Lock()
	}
	defer c.admission.Unlock()
	for most, discards := math.MaxInt, 0; !q.answered; {
		discarded := c.admitQueued(most)
		if discarded > 0 {
			discards++
		}
		// Where callers keep timing out, a long series would never be proposed.
		if discarded > 0 && discards > 1 {
			most = max(1, discarded/2)
		}
	}
	return q.err
}

// admitQueued proposes one series of at most so many queued changes, and answers them unless it was overtaken. If
// a caller has left meanwhile, it discards the series and returns its length.
func (c *Catalog) admitQueued(most int) (discarded int) {
	p := c.newProposal()
	series := c.decideQueued(p, most)
	if len(series) == 0 || slices.ContainsFunc(series, (*queuedChange).abandoned) {
		return len(series)
	}
	if err := c.propose(p); !errors.Is(err, errOvertaken) {
		for _, q := range series {
			q.answer(err)
		}
	}
	return 0
}

// maxSeriesBytes is the size at which a series takes no more changes.
const maxSeriesBytes = 1 << 20

// decideQueued adds queued changes to a proposal, and returns them. It answers those that need no proposal.
func (c *Catalog) decideQueued(p *proposal, most int) (series []*queuedChange) {
	earlier, began := &earlierChanges{rows: map[rowName]bool{}}, time.Now()
	for i, q := range c.queue.oldest() {
		if len(series) >= most || len(p.commands) >= maxSeriesBytes || i > 0 && time.Since(began) > maxBatchTime {
			break
		}
		creates := !earlier.rows[q.row] && !c.state.has(q.row)
		if !creates && len(series) > 0 {
			continue
		}
		if !c.queue.take(q) {
			q.answer(ErrCallerGone)
			continue
		}
		req := q.req
		req.earlier = earlier
		writes, err := q.decide(req, p.next())
		if err == nil && len(writes) > 0 {
			err = p.add(writes)
		}
		switch {
		case err == nil && len(writes) > 0 && !creates:
			return []*queuedChange{q}
		case err == nil && len(writes) > 0:
			series = append(series, q)
			earlier.add(q.row, writes)
		case len(series) == 0:
			q.answer(err)
		}
	}
	return series
}

func (s *state) has(row rowName) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tables[row.table].has(row.name)
}
