package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/refusal"
)

const (
	// A peer that has been silent this long counts as down.
	peerTimeout = 2 * electionTicks * tickInterval
	// The log is retained for a lagging peer until that has been silent for retainTimeout, or the disk has
	// room for fewer than minFreeSegments segments. After that the peer needs a snapshot.
	retainTimeout   = 30 * time.Second
	minFreeSegments = 4
	// A corrupt replica starts an election only after this long without a leader. As leader, a corrupt or
	// removed replica tries this often to transfer the leadership.
	corruptReplicaDelay = 10 * time.Second

	rejoinAdvice = "empty this node's data folder and start it again with --join, and it is refilled from the others"
)

// DesiredMembers says who a Raft group's members should be. A node that is in neither list is left as it
// is, so an outdated value removes nobody.
type DesiredMembers struct {
	Members, Removed []uint64
	MaxVoters        int // the rest stay learners
}

// SetDesiredMembers sets the membership that this replica works towards, one change at a time, whenever it
// is the leader. A new member is a learner until it has caught up.
func (r *Replica) SetDesiredMembers(desired DesiredMembers) { r.desiredMembers.Store(&desired) }

func (r *Replica) isMember(id uint64) bool {
	return slices.Contains(r.storage.applied.Voters, id) || slices.Contains(r.storage.applied.Learners, id)
}

func hasConfChange(entries []*raftpb.Entry) bool {
	return slices.ContainsFunc(entries, func(e *raftpb.Entry) bool { return e.GetType() != raftpb.EntryNormal })
}

func (r *Replica) applyConfChange(e *raftpb.Entry) error {
	change := new(raftpb.ConfChange)
	if err := proto.Unmarshal(e.Data, change); err != nil {
		return err
	}
	// A replica that restarted with the previous members might wait for the vote of a removed node.
	if err := r.saveCommit(e.GetIndex()); err != nil {
		return err
	}
	members := r.raft.ApplyConfChange(change)
	r.storage.applied.Voters, r.storage.applied.Learners = members.Voters, members.Learners
	r.cfg.Logger.Info("the members have changed",
		"voters", fmt.Sprintf("%016x", members.Voters), "learners", fmt.Sprintf("%016x", members.Learners))
	return nil
}

// A PeerStatus is another member as the leader sees it.
type PeerStatus struct {
	ID        uint64 `json:"ID"`
	Voter     bool   `json:"Voter"`
	Live      bool   `json:"Live"`      // it was heard from within peerTimeout
	Behind    uint64 `json:"Behind"`    // how many committed entries it is not known to have
	Refilling bool   `json:"Refilling"` // it is being sent a snapshot

	match    uint64 // the last index that it is known to have
	caughtUp bool   // it has what was committed half a second ago
}

// Peers describes the other members, or returns nil if this replica is not the leader.
func (r *Replica) Peers() (peers []PeerStatus) {
	_ = r.call(func() { peers = r.peerStatuses() })
	return peers
}

func (r *Replica) peerStatuses() (peers []PeerStatus) {
	if !r.isLeader() {
		return nil
	}
	commit := r.raft.BasicStatus().GetCommit()
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if id != r.cfg.NodeID {
			live := time.Since(r.lastHeard[id]) < peerTimeout
			peers = append(peers, PeerStatus{
				ID:        id,
				Voter:     !p.IsLearner,
				Live:      live,
				Behind:    commit - min(p.Match, commit),
				Refilling: r.snapshotCancels[id] != nil,
				match:     p.Match,
				caughtUp:  live && p.State == tracker.StateReplicate && p.Match >= r.earlierCommit,
			})
		}
	})
	return peers
}

// reconcileMembers runs at each tick. A leader that is corrupt or removed tries to transfer the
// leadership. Otherwise it proposes the next step towards the desired members, if the last is applied.
func (r *Replica) reconcileMembers() {
	if !r.isLeader() {
		return
	}
	peers := r.peerStatuses()
	r.ticks++
	if r.ticks%(electionTicks/2) == 0 {
		r.earlierCommit = r.raft.BasicStatus().GetCommit()
	}
	desired := r.desiredMembers.Load()
	removed := slices.Contains(desired.Removed, r.cfg.NodeID)
	if (removed || r.unfit()) && time.Since(r.stepDownAt) >= corruptReplicaDelay {
		candidates := slices.DeleteFunc(slices.Clone(peers), func(p PeerStatus) bool { return !removed && slices.Contains(r.damagedPeers, p.ID) })
		if target := transferTarget(candidates, desired); target != 0 {
			r.stepDownAt = time.Now()
			r.raft.TransferLeader(target)
			return
		}
	}
	kind, id := r.nextChange(desired, peers)
	if id == 0 || r.storage.applied.Index < r.confChangeIndex || r.raft.HasReady() {
		return
	}
	if err := r.raft.ProposeConfChange(&raftpb.ConfChange{Type: kind.Enum(), NodeId: new(id)}); err == nil {
		r.confChangeIndex = r.storage.lastIndex + 1
	}
}

// nextChange returns the next membership change and the node that it concerns, or an id of 0 if there is
// nothing to change now.
func (r *Replica) nextChange(desired *DesiredMembers, peers []PeerStatus) (raftpb.ConfChangeType, uint64) {
	for _, p := range peers {
		if slices.Contains(desired.Removed, p.ID) {
			return raftpb.ConfChangeRemoveNode, p.ID
		}
	}
	for _, id := range desired.Members {
		if !r.isMember(id) {
			return raftpb.ConfChangeAddLearnerNode, id
		}
	}
	voters := len(r.storage.applied.Voters)
	for _, p := range peers {
		if !p.Voter && p.caughtUp && voters < desired.MaxVoters {
			return raftpb.ConfChangeAddNode, p.ID
		}
	}
	return 0, 0
}

// retainLog keeps the log from trimming the entries that a peer lacks, or any entry during a snapshot or a
// backup. It retains nothing if the disk is nearly full.
func (r *Replica) retainLog() {
	keep := uint64(math.MaxUint64)
	for _, p := range r.peerStatuses() {
		if time.Since(r.lastHeard[p.ID]) < retainTimeout {
			keep = min(keep, p.match)
		}
	}
	if len(r.snapshotCancels) > 0 || r.backups.Load() > 0 {
		keep = 0
	}
	if keep != math.MaxUint64 && r.Usage().FreeBytes < minFreeSegments*r.Log().SegmentBytes() {
		keep = math.MaxUint64
	}
	r.Log().Retain(keep)
}

// transferTarget returns the live voter with the longest log that is not being removed, or 0.
func transferTarget(peers []PeerStatus, desired *DesiredMembers) uint64 {
	var target PeerStatus
	for _, p := range peers {
		if p.Voter && p.Live && p.match > target.match && !slices.Contains(desired.Removed, p.ID) {
			target = p
		}
	}
	return target.ID
}

// TransferLeadership makes a voter the leader, or with 0 the voter with the longest log, and returns
// once another replica is the leader. Until then proposals are rejected.
func (r *Replica) TransferLeadership(ctx context.Context, to uint64) error {
	var err error
	if stopped := r.call(func() { to, err = r.beginTransfer(to) }); stopped != nil {
		return stopped
	}
	if err != nil {
		return err
	}
	// Raft gives a transfer one election timeout.
	ctx, cancel := context.WithTimeout(ctx, (electionTicks+5)*tickInterval)
	defer cancel()
	for s := r.Status(); s.Leader == 0 || s.Leader == r.cfg.NodeID; s = r.Status() {
		select {
		case <-s.Changed:
		case <-ctx.Done():
			return fmt.Errorf("node %016x did not take the lead", to)
		}
	}
	return nil
}

func (r *Replica) beginTransfer(to uint64) (target uint64, err error) {
	if !r.isLeader() {
		return 0, refusal.ErrNotLeader
	}
	if to == 0 {
		to = transferTarget(r.peerStatuses(), r.desiredMembers.Load())
	}
	if to == 0 {
		return 0, errors.New("no other voter is live")
	}
	r.raft.TransferLeader(to)
	return to, nil
}
