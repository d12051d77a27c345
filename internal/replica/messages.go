package replica

import (
	"context"
	"fmt"
	"net"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// A Transport reaches a group's other replicas, by node id.
type Transport interface {
	// Send takes ownership of a message for the other replica's [Replica.Receive]. It returns false if the
	// message cannot arrive, and never blocks.
	Send(to uint64, message []byte) bool
	// Stream connects to the other's [Replica.ReceiveSnapshot].
	Stream(ctx context.Context, to uint64) (net.Conn, error)
	// Repair connects to the other's [Replica.ServeRepair]. It fails with [errors.ErrUnsupported] if the
	// other runs a release without that.
	Repair(ctx context.Context, to uint64) (net.Conn, error)
	// Nodes lists the other nodes that can be tried, whatever their groups.
	Nodes() []uint64
}

// Receive takes a message from another replica, and does not retain the slice. It blocks while the loop is
// behind.
func (r *Replica) Receive(from uint64, message []byte) error {
	m := new(raftpb.Message)
	if err := proto.Unmarshal(message, m); err != nil {
		return fmt.Errorf("a message from node %016x is malformed: %w", from, err)
	}
	if m.GetFrom() != from || m.GetTo() != r.cfg.NodeID {
		return nil // forwarded by a follower that was wrong about the leader
	}
	if !wellFormed(m) {
		return fmt.Errorf("a message from node %016x is malformed: no replica sends such a %v", from, m.GetType())
	}
	select {
	case r.inbox <- m:
		return nil
	case <-r.loopDone:
		return r.Err()
	}
}

// wellFormed rejects the messages that Raft would panic on, or mistake for its own local messages.
func wellFormed(m *raftpb.Message) bool {
	switch m.GetType() {
	case raftpb.MsgProp:
		return len(m.Entries) > 0 && !hasConfChange(m.Entries) && m.GetTerm() == 0
	case raftpb.MsgReadIndex, raftpb.MsgReadIndexResp:
		return len(m.Entries) == 1 && (m.GetTerm() == 0) == (m.GetType() == raftpb.MsgReadIndex)
	case raftpb.MsgApp:
		for i, e := range m.Entries {
			if e.GetIndex() != m.GetIndex()+1+uint64(i) || e.GetTerm() > m.GetTerm() {
				return false
			}
		}
	case raftpb.MsgHeartbeat, raftpb.MsgHeartbeatResp:
		if n := len(m.Context); n != 0 && n != 8 {
			return false
		}
	case raftpb.MsgAppResp, raftpb.MsgPreVote, raftpb.MsgPreVoteResp, raftpb.MsgVote, raftpb.MsgVoteResp, raftpb.MsgTimeoutNow:
	default:
		return false
	}
	return m.GetTerm() != 0
}

// receive gives Raft a message and any that wait behind it, so that one sync serves them all.
func (r *Replica) receive(m *raftpb.Message) error {
	for waiting := len(r.inbox); ; waiting-- {
		if err := r.step(m); err != nil || waiting == 0 {
			return err
		}
		m = <-r.inbox
	}
}

func (r *Replica) step(m *raftpb.Message) error {
	switch kind := m.GetType(); {
	case r.raft == nil:
		return nil
	case kind == raftpb.MsgHeartbeat && m.GetCommit() > r.storage.lastIndex:
		rec := r.leaveGroup(fmt.Errorf("the log in %s ends at entry %d, but this node has told the leader that it has entry %d: "+
			"the folder is damaged or an old copy", r.cfg.Dir, r.storage.lastIndex, m.GetCommit()))
		rec.floor, rec.commit = commitlog.EntryID{Term: m.GetTerm(), Index: unknownIndex}, m.GetCommit()
		return nil
	case kind == raftpb.MsgApp && m.GetTerm() >= r.storage.vote.Term && r.contradictsApplied(m):
		return fmt.Errorf("entry %d in %s is not the leader's, though it is applied: the folder belongs to another history; %s",
			m.GetIndex(), r.cfg.Dir, rejoinAdvice)
	case kind == raftpb.MsgApp && r.checkpointOverdue(), // the leader will send it again
		kind == raftpb.MsgTimeoutNow && r.unfit():
		return nil
	}
	if r.isMember(m.GetFrom()) {
		r.lastHeard[m.GetFrom()] = time.Now()
	}
	_ = r.raft.Step(m) // an error only means that Raft dropped the message, as it should
	return nil
}

func (r *Replica) contradictsApplied(m *raftpb.Message) bool {
	applied := &r.storage.applied
	return applied.Index > 0 && m.GetIndex() == applied.Index && m.GetLogTerm() != applied.Term
}

// send passes messages to the transport, or back to Raft if they are for this replica.
func (r *Replica) send(messages []*raftpb.Message) {
	for _, m := range messages {
		switch kind := m.GetType(); {
		case m.GetTo() == r.cfg.NodeID:
			_ = r.raft.Step(m) // it fails only if this replica has been removed
		case r.cfg.Transport == nil:
		case kind == raftpb.MsgSnap:
			r.beginSnapshot(m)
		case kind == raftpb.MsgPreVote && r.unfit() && time.Since(r.leaderSeenAt) < corruptReplicaDelay:
			// A corrupt replica gives the others time to win the election.
		default:
			encoded, err := proto.Marshal(m)
			if err != nil || !r.cfg.Transport.Send(m.GetTo(), encoded) {
				r.raft.ReportUnreachable(m.GetTo())
			}
		}
	}
}

// ForwardProposal passes commands to the leader, which may be this replica, to become an entry of their
// own. The only sign of success is that they are applied, so they must be safe to propose again.
func (r *Replica) ForwardProposal(commands []byte) {
	_ = r.call(func() {
		if r.raft != nil && r.raft.BasicStatus().Lead != raft.None {
			_ = r.raft.Propose(commands)
		}
	})
}
