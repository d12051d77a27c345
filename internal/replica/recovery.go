package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// A recovery keeps a replica out of its Raft group, because it may have lost something that it promised:
// a vote, or an entry that it acknowledged. If it voted without that entry, it could elect a leader that
// lacks it too. So it first asks the other replicas, and copies from them whatever it may have had.
type recovery struct {
	cause error
	// floor is at least as up to date as any entry that the replica has acknowledged.
	floor        commitlog.EntryID
	acknowledged commitlog.EntryID // an entry that it has acknowledged, if its log cannot be opened
	commit       uint64            // an index that is known to be committed
	members      members
	// maybeTorn says that an interrupted write would explain everything.
	maybeTorn   bool
	voteLost    bool
	stateBroken bool // applying or a checkpoint has failed on it, so only a refill helps
}

// unknownIndex stands for the end of a log that may have gone on for any length.
const unknownIndex = math.MaxUint64

// checkPromises begins a recovery if the files that were just opened fall short of what the replica may
// have promised. voteErr is why the vote could not be read.
func (r *Replica) checkPromises(voteErr error) {
	s := r.storage
	last := s.lastKnown(s.lastIndex)
	acknowledged, afterLoss := s.log.Acknowledged()
	rec := &recovery{floor: last, commit: s.vote.Commit, maybeTorn: true}
	if last.Before(acknowledged) {
		rec.floor, rec.maybeTorn = acknowledged, !afterLoss
		rec.cause = fmt.Errorf("the log ends at entry %d, short of what this replica has acknowledged", last.Index)
	}
	if s.vote.Commit > s.lastIndex {
		rec.cause = fmt.Errorf("the log ends before entry %d, which was committed", s.vote.Commit)
	}
	if voteErr == nil && s.vote.Term < last.Term {
		voteErr = fmt.Errorf("the %s file is missing or stale: it has term %d and the log has term %d", voteFile, s.vote.Term, last.Term)
	}
	if voteErr != nil {
		rec.cause, rec.voteLost, rec.maybeTorn = voteErr, true, false
	}
	for _, f := range s.log.Faults() {
		if f.Tail || f.Fatal && last.Index < s.lastIndex {
			rec.floor = r.anyEntry(rec.voteLost)
		}
		if f.Tail || f.Fatal {
			rec.cause, rec.maybeTorn = &f.CorruptionError, rec.maybeTorn && !f.Synced
		}
		if !f.Fatal {
			r.ReportCorruption(&f.CorruptionError)
		}
	}
	r.recovering = nil
	r.setWaiting("")
	if rec.cause != nil {
		r.beginRecovery(rec)
	}
}

// anyEntry returns an id that is as up to date as any entry that this replica can have had.
func (r *Replica) anyEntry(voteLost bool) commitlog.EntryID {
	if voteLost {
		return commitlog.EntryID{Term: math.MaxUint64, Index: unknownIndex}
	}
	return commitlog.EntryID{Term: r.storage.vote.Term, Index: unknownIndex}
}

// leaveGroup begins a recovery of a replica that is running, and returns it.
func (r *Replica) leaveGroup(cause error) *recovery {
	if r.recovering == nil {
		r.stopRaft(cause)
		last := r.storage.lastKnown(r.storage.lastIndex)
		if last.Index < r.storage.lastIndex {
			last = r.anyEntry(false)
		}
		r.beginRecovery(&recovery{cause: cause, floor: last, commit: r.storage.vote.Commit})
	}
	return r.recovering
}

func (r *Replica) stateBroken() bool { return r.recovering != nil && r.recovering.stateBroken }

func (r *Replica) beginRecovery(rec *recovery) {
	rec.members = r.latestMembers()
	r.recovering = rec
	r.setWaiting(rec.cause.Error())
	signal(r.repairNow)
}

// latestMembers returns the applied members, with those that the rest of the log adds, and without those
// that it is known to remove.
func (r *Replica) latestMembers() members {
	s := r.storage
	if r.cfg.Restored {
		return members{slices.Clone(s.applied.Voters), slices.Clone(s.applied.Learners)}
	}
	return membersAfter(r.cfg.FS, filepath.Join(r.cfg.Dir, logDir), s.applied, s.vote.Commit)
}

func membersAfter(fsys disk.FS, logs string, applied appliedState, commit uint64) members {
	m := members{slices.Clone(applied.Voters), slices.Clone(applied.Learners)}
	_ = commitlog.Skim(fsys, logs, applied.Index, func(e commitlog.Entry) error {
		change := new(raftpb.ConfChange)
		if raftpb.EntryType(e.Kind) != raftpb.EntryConfChange || proto.Unmarshal(e.Payload, change) != nil {
			return nil
		}
		isIt := func(id uint64) bool { return id == change.GetNodeId() }
		switch kind := change.GetType(); {
		case kind == raftpb.ConfChangeAddNode:
			m.Voters, m.Learners = append(slices.DeleteFunc(m.Voters, isIt), change.GetNodeId()), slices.DeleteFunc(m.Learners, isIt)
		case kind == raftpb.ConfChangeAddLearnerNode && !m.has(change.GetNodeId()):
			m.Learners = append(m.Learners, change.GetNodeId())
		case kind == raftpb.ConfChangeRemoveNode && e.Index <= commit:
			m.Voters, m.Learners = slices.DeleteFunc(m.Voters, isIt), slices.DeleteFunc(m.Learners, isIt)
		}
		return nil
	})
	return m
}

// recoverOnce ends a recovery, or returns why it cannot yet.
func (r *Replica) recoverOnce(ctx context.Context, own *view, peers peerStates) error {
	rec := own.recovery
	if rec.stateBroken {
		return r.refill(ctx, own, peers)
	}
	soleVoter := isSoleVoter(own.members.Voters, own.id)
	if !soleVoter {
		// What follows may remove the signs of the damage, and a crash must not end the doubt.
		var failure error
		if err := r.call(func() { failure = own.log.Promise(rec.floor, !rec.maybeTorn) }); err != nil || failure != nil {
			return errors.Join(err, failure)
		}
	}
	holes, shared, err := r.mendUnapplied(ctx, own, peers)
	if err == nil {
		own, err = r.reloadLog()
	}
	if err != nil {
		return err
	}
	source, err := peers.choose(own, len(holes) == 0)
	if err == nil {
		err = r.do(func() error { return r.raiseTerm(peers.term(own)) })
	}
	switch {
	case err != nil || len(holes) == 0:
	case soleVoter:
		err = r.closeHolesAsSoleVoter(ctx, own, source, holes)
	case rec.maybeTorn || source.Leads:
		err = r.cut(own, holes[0])
	case shared || source.Last.Before(own.last) && peers.recovering():
		err = errors.New("no other replica has a sound copy of entries that may be committed; gantry recover on one node keeps all that is sound")
	default:
		err = r.cut(own, holes[0])
	}
	if err == nil && (len(holes) > 0 || own.last.Before(rec.floor) || own.last.Index < rec.commit || rec.voteLost) {
		err = r.pull(ctx, source)
	}
	if errors.Is(err, errNeedsRefill) {
		return r.refill(ctx, own, peers)
	} else if err != nil {
		return err
	}
	return r.rejoin(source, soleVoter)
}

// closeHolesAsSoleVoter salvages the entries that no learner could supply, or cuts them off. A salvaged entry
// keeps its term and index, so no learner may have the original, and only this release can read it.
func (r *Replica) closeHolesAsSoleVoter(ctx context.Context, own *view, learner peerState, holes []commitlog.Fault) error {
	maybeTorn := own.recovery.maybeTorn && !holes[0].Unreadable
	mayGoBack := r.cfg.OldFormat && r.cfg.Transport != nil && len(r.cfg.Transport.Nodes()) > 0
	switch learnerHasIt := learner.Last.Index >= holes[0].FirstIndex; {
	case maybeTorn && (mayGoBack || !own.alone()), learnerHasIt && !learner.Last.Before(own.last):
		return r.cut(own, holes[0])
	case learnerHasIt:
		return fmt.Errorf("node %016x has only a part of what is damaged; remove its data, or %s", learner.id, repairAdvice)
	}
	err := r.salvage(ctx, own, holes)
	if maybeTorn && (disk.IsNoSpace(err) || errors.Is(err, errCannotSalvage)) {
		return r.cut(own, holes[0])
	}
	return err
}

// mendUnapplied mends what it can of the segments that a replay needs, and returns the faults that are still in its way.
func (r *Replica) mendUnapplied(ctx context.Context, own *view, peers peerStates) (holes []commitlog.Fault, shared bool, _ error) {
	// Entries with no payload may end the segment before the applied position.
	for _, at := range own.log.SegmentStarts(own.applied.End - min(own.applied.End, 1)) {
		left, sharedHere, err := r.mend(ctx, own, peers, at)
		if errors.Is(err, commitlog.ErrNotCheckpointed) || errors.Is(err, commitlog.ErrTooLarge) {
			var checked commitlog.Checked
			checked, err = own.log.Check(ctx, at, nil)
			left = checked.Faults
		}
		if err != nil {
			return nil, false, err
		}
		for _, f := range left {
			if !f.Whole && (f.NextIndex-1 > own.applied.Index || f.FileMissing && f.NextIndex == own.log.Bounds().NextIndex) {
				holes, shared = append(holes, f), shared || sharedHere
			} else {
				r.ReportCorruption(&f.CorruptionError)
			}
		}
	}
	return holes, shared, nil
}

// reloadLog brings Raft's storage up to date with a log that was changed behind it.
func (r *Replica) reloadLog() (*view, error) {
	if err := r.call(func() { r.storage.reload() }); err != nil {
		return nil, err
	}
	return r.view()
}

// raiseTerm makes sure that the vote's term is at least the given one. A replica that has lost its vote
// takes it as given in that term, to itself.
func (r *Replica) raiseTerm(term uint64) error {
	v, rec := r.storage.vote, r.recovering
	switch {
	case rec != nil && rec.voteLost:
		if err := r.writeVote(vote{Term: term, For: r.cfg.NodeID}); err != nil {
			return err
		}
		r.recordRepair("rebuilt the %s file", voteFile)
		rec.voteLost = false
		rec.floor.Term = min(rec.floor.Term, term)
	case term > v.Term:
		return r.writeVote(vote{Term: term, Commit: v.Commit})
	}
	return nil
}

// cut removes the log from a hole on.
func (r *Replica) cut(own *view, hole commitlog.Fault) error {
	from := max(hole.FirstIndex, own.applied.Index+1)
	if own.log.SegmentStart(hole.Position) != own.log.SegmentStart(math.MaxUint64) || hole.FileMissing {
		return errNeedsRefill
	}
	var damagedBefore bool
	err := r.do(func() error {
		err := own.log.TruncateFrom(from)
		r.storage.reload()
		damagedBefore = IsCorruption(err)
		if damagedBefore {
			return nil
		}
		return err
	})
	if damagedBefore {
		return errNeedsRefill
	}
	if err == nil {
		r.recordRepair("cut off the log from entry %d, which a crash may have torn or another replica has: %s", from, hole.Reason)
	}
	return err
}

// rejoin ends the recovery, now that the log is at least as up to date as a source that covers it.
func (r *Replica) rejoin(source peerState, soleVoter bool) error {
	var short error
	err := r.do(func() error {
		s, rec := r.storage, r.recovering
		s.reload()
		if rec.commit > s.lastIndex && !soleVoter {
			short = fmt.Errorf("no replica that answers has entry %d, which was committed; %s", rec.commit, rejoinAdvice)
			return nil
		}
		v, last := s.vote, s.lastKnown(s.lastIndex)
		if term, err := s.term(source.Last.Index); err == nil && term == source.Last.Term {
			v.Commit = max(v.Commit, source.Commit) // a lost vote may have had the last change of members
		}
		v.Commit = min(v.Commit, s.lastIndex)
		if err := s.log.Sync(); err != nil {
			return err
		}
		if err := r.writeVote(v); err != nil {
			return err
		}
		_ = s.log.Promise(last, false) // or else the next start asks again
		r.recovering = nil
		r.setWaiting("")
		r.cfg.Logger.Info("this replica has recovered", "entry", s.lastIndex)
		if r.full != nil {
			return nil // a tick starts Raft once there is room
		}
		if err := r.startRaft(); err != nil || !soleVoter {
			return err
		}
		// What was salvaged is applied only once, since a second salvage in front of it could give out its offsets again.
		if err := r.checkpoints.wait(); err != nil {
			return err
		}
		r.beginCheckpoint(nil)
		return r.checkpoints.wait()
	})
	return errors.Join(err, short)
}

func (p appliedState) point() commitlog.Point {
	return commitlog.Point{EntryID: commitlog.EntryID{Index: p.Index, Term: p.Term}, End: p.Position}
}
