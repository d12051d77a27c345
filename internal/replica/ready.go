package replica

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// handleReady persists, sends and applies what a Ready asks for, in an order that is safe if the node
// crashes at any point.
func (r *Replica) handleReady(ready raft.Ready) error {
	if n := len(ready.Entries); r.proposed && r.proposedAt == (entryID{}) && n > 0 {
		e := ready.Entries[n-1]
		e.Data = r.batch.payload // see propose
		r.proposedAt = entryID{e.GetIndex(), e.GetTerm()}
	}
	if err := r.saveVote(ready.GetTerm(), ready.GetVote()); err != nil {
		return err
	}
	// A leader sends before it writes, so that its followers write in parallel. That is safe because it
	// counts its own copy only once that is written.
	changesMembers := hasConfChange(ready.Entries)
	sendFirst := r.raft.BasicStatus().RaftState == raft.StateLeader && !changesMembers
	var reports []func()
	if sendFirst {
		reports = r.send(ready.Messages)
	}
	if !raft.IsEmptySnap(ready.Snapshot) {
		if err := r.install(ready.Snapshot.GetMetadata().GetIndex()); err != nil {
			return fmt.Errorf("installing a snapshot: %w", err)
		}
	}
	if err := r.persist(ready.Entries, changesMembers); err != nil {
		return err
	}
	if !sendFirst {
		reports = r.send(ready.Messages)
	}
	for _, e := range ready.CommittedEntries {
		if err := r.apply(e); err != nil {
			return fmt.Errorf("applying entry %d of %s: %w", e.GetIndex(), r.cfg.Dir, err)
		}
	}
	r.completeReads(ready.ReadStates)
	r.raft.Advance(ready)
	for _, report := range reports {
		report()
	}
	return nil
}

// saveVote stores the term and vote if they changed. Raft gives a term of 0 for no change.
func (r *Replica) saveVote(term, votedFor uint64) error {
	if v := r.storage.vote; term != 0 && (term != v.Term || votedFor != v.For) {
		return r.writeVote(vote{Term: term, For: votedFor, Commit: v.Commit})
	}
	return nil
}

// saveCommit stores a commit index, so that every later start applies the log at least that far.
func (r *Replica) saveCommit(index uint64) error {
	v := r.storage.vote
	if index <= v.Commit {
		return nil
	}
	if err := r.Log().Sync(); err != nil {
		return err
	}
	return r.writeVote(vote{Term: v.Term, For: v.For, Commit: index})
}

func (r *Replica) writeVote(v vote) error {
	err := writeVote(r.cfg.FS, r.cfg.Dir, v)
	if disk.IsNoSpace(err) {
		return &disk.FullError{FreeBytes: r.Usage().FreeBytes}
	}
	if err == nil {
		r.storage.vote = v
	}
	return err
}

func (r *Replica) persist(entries []*raftpb.Entry, changesMembers bool) error {
	if len(entries) == 0 {
		return nil
	}
	for _, e := range entries {
		if err := r.write(e, r.raft.BasicStatus().GetCommit()); err != nil {
			// Raft will restart from what is written, and assume that it is synced.
			return errors.Join(err, r.Log().Sync())
		}
	}
	// Async applies only to a group of one: an entry that is sent or acknowledged to another replica must
	// never be lost here.
	if !r.cfg.Async || !r.soleVoter() || len(r.storage.applied.Learners) > 0 || changesMembers {
		if err := r.Log().Sync(); err != nil {
			return err
		}
	} else if r.Log().Bounds().UnsyncedBytes >= asyncSyncBytes {
		signal(r.syncNow)
	}
	r.Log().Acknowledge(entries[len(entries)-1].GetTerm())
	return nil
}

// write appends an entry. Raft is safe only while no replica is more than one membership change behind its
// own log. So before a change is written, the commit index is saved, which makes a restart apply the
// previous change.
func (r *Replica) write(e *raftpb.Entry, commit uint64) error {
	if e.GetType() != raftpb.EntryNormal {
		if err := r.saveCommit(min(commit, e.GetIndex()-1)); err != nil {
			return err
		}
	}
	// A crash while entries are replaced must not look like their loss. A recovery has made a promise of its own.
	if e.GetIndex() <= r.storage.lastIndex && r.recovering == nil {
		_ = r.Log().Promise(r.storage.lastKnown(e.GetIndex()-1), false) // or else the next start asks the others
	}
	return r.storage.append(e)
}

func unknownEntry(t raftpb.EntryType) error {
	return fmt.Errorf("unknown entry type %v: %w", t, command.ErrNewer)
}

// An entryID identifies an entry permanently: no other entry has both its index and its term.
type entryID struct{ index, term uint64 }

func (r *Replica) apply(e *raftpb.Entry) error {
	at := r.storage.applied.Position
	inFlight := r.proposedAt == entryID{e.GetIndex(), e.GetTerm()}
	var err error
	switch {
	case e.GetType() == raftpb.EntryConfChange && r.cfg.Restored: // skipped; see [Peers.Restored]
	case e.GetType() == raftpb.EntryConfChange:
		err = r.applyConfChange(e)
	case e.GetType() != raftpb.EntryNormal:
		err = unknownEntry(e.GetType())
	case inFlight:
		err = r.batch.apply(r.machine, at)
	default:
		err = r.machine.Apply(at, e.Data, nil)
	}
	if err != nil {
		return err
	}
	r.storage.markApplied(e)
	if inFlight {
		r.completeBatch(nil)
	}
	return nil
}
