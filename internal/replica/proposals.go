package replica

import (
	"sync"

	"github.com/gantrymq/gantry/internal/command"
)

const (
	// Propose blocks once the next entry has this many bytes, so one proposal may take it past the limit.
	maxEntryBytes = 2 << 20
	// Small proposals may use spare room beyond maxEntryBytes. A flooding client's proposals grow large
	// while they wait, so a quiet client need not compete with them for each entry.
	smallProposalBytes, spareEntryBytes = 16 << 10, 256 << 10
	// An entry of this size takes long enough to write that doing so during a sync gains more than it costs.
	largeEntryBytes = 256 << 10
)

// A Proposal receives the outcome of the commands that were proposed with it.
type Proposal interface {
	// Done is called once, and must not block. With nil, the commands are applied
	// and, unless [Config.Async] is set, synced. With [ErrClosed], a
	// [disk.FullError] or [refusal.ErrNotLeader] they never will be; with any other
	// error they may have been.
	Done(error)
}

// Propose copies whole commands into the next entry. Proposals are applied in
// the order of these calls. It blocks while that entry is full.
func (r *Replica) Propose(commands []byte, p Proposal) {
	if err := r.proposals.add(commands, p); err != nil {
		p.Done(err)
	}
}

// A Waiter is a [Proposal] to wait for.
type Waiter chan error

// NewWaiter returns a waiter for one proposal.
func NewWaiter() Waiter { return make(Waiter, 1) }

// Done implements [Proposal].
func (w Waiter) Done(err error) { w <- err }

// Commit proposes commands and waits for the outcome.
func (r *Replica) Commit(commands []byte) error {
	w := NewWaiter()
	r.Propose(commands, w)
	return <-w
}

// A batch is the proposals that become one entry.
type batch struct {
	payload   []byte
	proposals []batchedProposal
	spareUsed int

	lent  bool    // Raft has the payload itself, and not a copy
	entry entryID // known once Raft returns the entry in a Ready
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) full(proposalBytes int) bool {
	return len(b.payload) >= maxEntryBytes && (proposalBytes > smallProposalBytes || b.spareUsed >= spareEntryBytes)
}

// A batchedProposal is one proposal in a batch. Its commands end at end in the payload, and start where
// the previous proposal's end.
type batchedProposal struct {
	end    int
	origin Proposal
}

func (b *batch) apply(machine StateMachine, at command.Position) error {
	start := 0
	for _, p := range b.proposals {
		if err := machine.Apply(at+command.Position(start), b.payload[start:p.end], p.origin); err != nil {
			return err
		}
		start = p.end
	}
	return nil
}

// complete reports an outcome to every proposal, and ends the use of the batch. Reuse says that nothing refers
// to its payload any more.
func (b *batch) complete(err error, reuse bool) {
	for _, p := range b.proposals {
		p.origin.Done(err)
	}
	if reuse {
		clear(b.proposals)
		*b = batch{payload: b.payload[:0], proposals: b.proposals[:0]}
		batches.Put(b)
	}
}

// A proposalQueue collects what is proposed while the loop is busy with the previous entry, so that one
// write and one sync serve every connection.
type proposalQueue struct {
	arrived chan struct{} // holds a token when next has something
	large   chan struct{} // holds one when next has largeEntryBytes

	mu      sync.Mutex
	room    sync.Cond
	next    *batch
	paused  error // rejects proposals for now
	stopped error // rejects proposals permanently
}

func newProposalQueue() *proposalQueue {
	q := &proposalQueue{arrived: make(chan struct{}, 1), large: make(chan struct{}, 1), next: new(batch)}
	q.room.L = &q.mu
	return q
}

func (q *proposalQueue) add(commands []byte, p Proposal) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.next.full(len(commands)) && q.errLocked() == nil {
		q.room.Wait()
	}
	if err := q.errLocked(); err != nil {
		return err
	}
	b := q.next
	if len(b.payload) >= maxEntryBytes {
		b.spareUsed += len(commands)
	}
	b.payload = append(b.payload, commands...)
	b.proposals = append(b.proposals, batchedProposal{len(b.payload), p})
	if len(b.proposals) == 1 {
		signal(q.arrived)
	}
	if len(b.payload) >= largeEntryBytes {
		signal(q.large)
	}
	return nil
}

// take returns the queued proposals, or nil if there are none.
func (q *proposalQueue) take() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.next
	if len(taken.proposals) == 0 {
		return nil
	}
	q.next = batches.Get().(*batch)
	for _, token := range [...]chan struct{}{q.arrived, q.large} {
		select {
		case <-token:
		default:
		}
	}
	q.room.Broadcast()
	return taken
}

// pause rejects proposals with err until it is called with nil.
func (q *proposalQueue) pause(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.paused = err
	if err != nil {
		q.room.Broadcast()
	}
}

// stop rejects proposals permanently. The first error stays, except that a failure replaces [ErrClosed].
func (q *proposalQueue) stop(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped == nil || q.stopped == ErrClosed { //nolint:errorlint // only Close passes it, unwrapped
		q.stopped = err
	}
	q.room.Broadcast()
}

func (q *proposalQueue) err() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.errLocked()
}

func (q *proposalQueue) errLocked() error {
	if q.stopped != nil {
		return q.stopped
	}
	return q.paused
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
