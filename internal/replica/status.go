package replica

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/gantrymq/gantry/internal/refusal"
)

// Status is a Raft group as one replica sees it.
type Status struct {
	Leader uint64 // 0 if none is known
	// LeaderEpoch is 0 unless this replica is the leader and has applied all that earlier leaders
	// committed. It is a new number each time that happens. It is not Raft's term: a sole voter keeps its
	// epoch across terms.
	LeaderEpoch      uint64
	Voters, Learners []uint64
	Since            time.Time // when the fields above last changed
	// Changed is closed once any of the above is out of date.
	Changed <-chan struct{}

	changed chan struct{}
}

// Has reports whether a node is a member.
func (s *Status) Has(id uint64) bool {
	return slices.Contains(s.Voters, id) || slices.Contains(s.Learners, id)
}

// Status returns the group's status, which the caller must not modify.
func (r *Replica) Status() *Status { return r.status.Load() }

// soleVoter reports whether this replica is the only voter.
func (r *Replica) soleVoter() bool { return isSoleVoter(r.storage.applied.Voters, r.cfg.NodeID) }

// hasNoPeers reports whether the applied members are this replica alone.
func (r *Replica) hasNoPeers() bool { return r.soleVoter() && len(r.storage.applied.Learners) == 0 }

func isSoleVoter(voters []uint64, id uint64) bool { return len(voters) == 1 && voters[0] == id }

// isLeader reports whether Raft leads and an entry of its term is applied, and hence all earlier entries.
func (r *Replica) isLeader() bool {
	if r.raft == nil {
		return false
	}
	s := r.raft.BasicStatus()
	return s.RaftState == raft.StateLeader && r.storage.applied.Term == s.GetTerm()
}

// publishStatus updates the status, and whether proposals are accepted, from Raft's state.
func (r *Replica) publishStatus() {
	old, applied := r.status.Load(), &r.storage.applied
	s := Status{Voters: applied.Voters, Learners: applied.Learners}
	isLeader := r.isLeader()
	switch {
	// Nobody can depose a sole voter, which serves reads even if it cannot write.
	case r.soleVoter() && old.LeaderEpoch != 0:
		s.Leader, s.LeaderEpoch = r.cfg.NodeID, old.LeaderEpoch
	case isLeader && old.LeaderEpoch != 0 && r.ledTerm == applied.Term:
		s.Leader, s.LeaderEpoch = r.cfg.NodeID, old.LeaderEpoch
	case isLeader:
		s.Leader, s.LeaderEpoch = r.cfg.NodeID, applied.Term
	case r.raft != nil:
		s.Leader = r.raft.BasicStatus().Lead
	}
	if isLeader {
		r.ledTerm = applied.Term
	} else {
		// The next leader may or may not have the entries that were in flight.
		r.confChangeIndex = 0
		for len(r.inFlight.batches) > 0 {
			r.completeOldest(refusal.ErrUnknown)
		}
	}
	if s.Leader != 0 {
		r.leaderSeenAt = time.Now()
	}
	switch {
	case r.full != nil:
		r.proposals.pause(r.full)
	case !isLeader:
		r.proposals.pause(refusal.ErrNotLeader)
	default:
		r.proposals.pause(nil)
	}
	if !s.equal(old) {
		r.status.Store(newStatus(s))
		close(old.changed)
	}
}

func (s *Status) equal(other *Status) bool {
	return s.Leader == other.Leader && s.LeaderEpoch == other.LeaderEpoch &&
		slices.Equal(s.Voters, other.Voters) && slices.Equal(s.Learners, other.Learners)
}

func newStatus(s Status) *Status {
	s.Since = time.Now()
	s.changed = make(chan struct{})
	s.Changed = s.changed
	return &s
}

// A pendingRead is a ReadIndex request. It waits for the leader to confirm its commit index, and then for
// this replica to apply that index.
type pendingRead struct {
	ctx         context.Context
	requestedAt time.Time
	index       uint64 // 0 until the leader has answered
	done        chan struct{}
}

// ReadBarrier returns once this replica has applied all that was committed before the call.
// That takes a leader with a majority behind it; without, it waits until ctx ends.
func (r *Replica) ReadBarrier(ctx context.Context) error {
	if s := r.Status(); s.LeaderEpoch != 0 && isSoleVoter(s.Voters, r.cfg.NodeID) {
		return nil
	}
	read := &pendingRead{ctx: ctx, done: make(chan struct{})}
	// The id is random because the leader tells requests apart by it alone, whichever replica they are
	// from.
	id := rand.Uint64()
	if err := r.call(func() { r.reads[id] = read; r.requestReadIndex(id, read) }); err != nil {
		return err
	}
	select {
	case <-read.done:
		return nil
	case <-ctx.Done():
		return refusal.ErrNoQuorum
	case <-r.loopDone:
		return r.Err()
	}
}

// VerifyLeader returns nil if this replica was still the leader, in the given epoch, at some moment after
// the call began. A leader that was partitioned or paused may have been deposed without knowing.
func (r *Replica) VerifyLeader(epoch uint64) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*electionTicks*tickInterval)
	defer cancel()
	if epoch == 0 || r.Status().LeaderEpoch != epoch || r.ReadBarrier(ctx) != nil {
		return refusal.ErrNotLeader
	}
	if s := r.Status(); s.LeaderEpoch == epoch && isSoleVoter(s.Voters, r.cfg.NodeID) {
		return nil
	}
	// The published status may not yet show what Raft learned from the reply.
	stillLeader := false
	err := r.call(func() { stillLeader = r.isLeader() && r.Status().LeaderEpoch == epoch })
	if err != nil || !stillLeader {
		return refusal.ErrNotLeader
	}
	return nil
}

func (r *Replica) requestReadIndex(id uint64, read *pendingRead) {
	if r.raft != nil && r.raft.BasicStatus().Lead != raft.None {
		read.requestedAt = time.Now()
		r.raft.ReadIndex(binary.LittleEndian.AppendUint64(nil, id))
	}
}

// retryReads repeats unanswered ReadIndex requests, since Raft may drop them silently.
func (r *Replica) retryReads() {
	for id, read := range r.reads {
		if read.ctx.Err() != nil {
			delete(r.reads, id)
		} else if read.index == 0 && time.Since(read.requestedAt) >= 5*tickInterval {
			r.requestReadIndex(id, read)
		}
	}
}

func (r *Replica) completeReads(answers []raft.ReadState) {
	for _, a := range answers {
		if len(a.RequestCtx) == 8 {
			if read := r.reads[binary.LittleEndian.Uint64(a.RequestCtx)]; read != nil {
				read.index = a.Index
			}
		}
	}
	for id, read := range r.reads {
		if read.index != 0 && read.index <= r.storage.applied.Index {
			close(read.done)
			delete(r.reads, id)
		}
	}
}
