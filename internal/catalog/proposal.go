package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

const (
	// quorumTimeout outlasts an election.
	quorumTimeout   = 3 * time.Second
	forwardInterval = 250 * time.Millisecond
)

// errUndecided does not wrap [refusal.ErrUnknown], which is reserved for requests to the broker's own leader.
var errUndecided = errors.New("the catalog lost its leader, and may or may not have made the change")

// ErrCallerGone is for a change that was given up because its caller stopped waiting. It is not a
// refusal, so it is not written to the audit log.
var ErrCallerGone = fmt.Errorf("nothing was changed, since the request was given up before its turn came: %w", context.Canceled)

// ReadBarrier returns once this node's catalog has every change that was made before the call.
func (c *Catalog) ReadBarrier(limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return c.replica.ReadBarrier(ctx)
}

// Stalled returns an error if the catalog has had no leader for longer than an election takes.
// A client's request should then fail or do without the catalog, rather than wait each time.
func (c *Catalog) Stalled() error {
	if s := c.replica.Status(); s.Leader == 0 && time.Since(s.Since) > quorumTimeout {
		return fmt.Errorf("the catalog cannot be changed now: %w", refusal.ErrNoQuorum)
	}
	return nil
}

// Refresh is [Catalog.ReadBarrier] for a client that may know of a change which has yet to arrive
// here. It is well within the 3 s that clients wait.
func (c *Catalog) Refresh() error {
	if c.Stalled() != nil {
		return refusal.ErrNoQuorum
	}
	return c.ReadBarrier(time.Second)
}

// change is admission: every write to the catalog goes through it or [Catalog.changeRow]. decide reads the catalog and
// returns the rows to write, or a refusal; it is given the revision that the rows will have. If another
// change is applied first, the rows are dropped and decide runs again. So any node can decide, with
// the same result as if the leader had.
func (c *Catalog) change(decide func(revision uint64) ([]write, error)) error {
	return c.changeFor(Request{}, decide)
}

// changeFor is change for a request whose caller may leave.
func (c *Catalog) changeFor(req Request, decide func(revision uint64) ([]write, error)) error {
	return c.changeInSeries(req, func(revision uint64) ([][]write, error) {
		writes, err := decide(revision)
		if len(writes) == 0 {
			return nil, err
		}
		return [][]write{writes}, err
	})
}

// changeInSeries is changeFor for several changes, of consecutive revisions, that are
// stored all together or not at all.
func (c *Catalog) changeInSeries(req Request, decide func(firstRevision uint64) ([][]write, error)) error {
	if err := c.catchUp(); err != nil {
		return err
	}
	caller := cmp.Or(req.Caller, context.Background())
	if c.admission.LockContext(caller) != nil {
		return ErrCallerGone
	}
	defer c.admission.Unlock()
	for {
		p := c.newProposal()
		series, err := decide(p.next())
		if err != nil || len(series) == 0 {
			return err
		}
		for _, writes := range series {
			if err := p.add(writes); err != nil {
				return err
			}
		}
		if caller.Err() != nil {
			return ErrCallerGone
		}
		if err := c.propose(p); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// catchUp comes before deciding a change. A refusal is never applied, so nothing else would show that it was
// decided on stale rows.
func (c *Catalog) catchUp() error {
	if err := c.ReadBarrier(quorumTimeout); err != nil {
		return fmt.Errorf("the catalog cannot be changed now: %w", err)
	}
	return nil
}

// A proposal is a series of changes that follows a revision. Whatever is applied after that
// revision resolves it: either the series itself, or another that has overtaken it.
type proposal struct {
	after    uint64
	version  meta.Version // the cluster's
	changes  uint64
	commands []byte
	outcome  chan error
}

func (c *Catalog) newProposal() *proposal {
	return &proposal{after: c.Revision(), version: c.Version(), outcome: make(chan error, 1)}
}

// next returns the revision that the next change to be added will have.
func (p *proposal) next() uint64 { return p.after + p.changes + 1 }

func (p *proposal) add(writes []write) error {
	change, err := encodeChange(p.version, p.after+p.changes, writes)
	if err == nil {
		p.commands = append(p.commands, change...)
		p.changes++
	}
	return err
}

var errOvertaken = errors.New("another change came first")

// propose commits a proposal and waits for its outcome. It runs under the admission lock, so
// an entry never holds more than one series.
func (c *Catalog) propose(p *proposal) error {
	c.state.await(p)
	defer c.state.await(nil)
	switch err := c.replica.Commit(p.commands); {
	case err == nil:
		return <-p.outcome
	case !errors.Is(err, refusal.ErrNotLeader) && !errors.Is(err, refusal.ErrUnknown):
		return fmt.Errorf("the catalog cannot store the change: %w", err)
	case c.replica.Err() != nil && !errors.Is(c.replica.Err(), refusal.ErrNotLeader) && len(c.replica.Status().Voters) == 1:
		return fmt.Errorf("the catalog could not store the change for certain, and may yet make it: %w", c.replica.Err())
	}
	// Forwarding again is safe: if a series is in the log twice, the second copy fails its revision check.
	for range quorumTimeout / forwardInterval {
		c.replica.ForwardProposal(p.commands)
		select {
		case err := <-p.outcome:
			return err
		case <-time.After(forwardInterval):
		}
	}
	return errUndecided
}

func (s *state) await(p *proposal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited = p
	s.resolveProposal(nil)
}

// resolveProposal tells the awaited proposal whether it was applied or overtaken, if the revision
// has moved. It runs under s.mu, and is given the commands that were just applied.
func (s *state) resolveProposal(commands []byte) {
	switch p := s.awaited; {
	case p == nil || s.revision == p.after:
		return
	case bytes.Equal(commands, p.commands):
		p.outcome <- nil
	default:
		p.outcome <- errOvertaken
	}
	s.awaited = nil
}
