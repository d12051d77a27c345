package replica

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// handleReady persists, sends and applies what a Ready asks for, in an order that is safe if the node
// crashes at any point.
func (r *Replica) handleReady(ready raft.Ready) error {
	r.identifyProposed(ready.Entries)
	if err := r.saveVote(ready.GetTerm(), ready.GetVote()); err != nil {
		return err
	}
	// Raft ends the list with its requests to append and to apply. Each carries the messages that must wait for it.
	messages := ready.Messages
	afterApply := cutResponses(&messages, raftpb.MsgStorageApply)
	afterAppend := cutResponses(&messages, raftpb.MsgStorageAppend)
	// A leader sends before it writes, so that its followers write in parallel. That is safe because it
	// counts its own copy only once that is synced. But it hands over only when it can apply what is committed.
	changesMembers := hasConfChange(ready.Entries)
	syncFirst := changesMembers || slices.ContainsFunc(messages, func(m *raftpb.Message) bool { return m.GetType() == raftpb.MsgTimeoutNow })
	if !syncFirst {
		r.send(messages)
	}
	if err := r.persist(ready, changesMembers); err != nil {
		return err
	}
	r.respondWhenSynced(afterAppend)
	r.beginSync()
	if syncFirst {
		if err := r.finishSyncs(); err != nil {
			return err
		}
		r.send(messages)
	}
	for _, e := range ready.CommittedEntries {
		if err := r.apply(e); err != nil {
			return fmt.Errorf("applying entry %d of %s: %w", e.GetIndex(), r.cfg.Dir, err)
		}
	}
	r.send(afterApply)
	r.completeReads(ready.ReadStates)
	return nil
}

// cutResponses removes the last message if it is of a kind, and returns its responses.
func cutResponses(messages *[]*raftpb.Message, kind raftpb.MessageType) []*raftpb.Message {
	last := len(*messages) - 1
	if last < 0 || (*messages)[last].GetType() != kind {
		return nil
	}
	m := (*messages)[last]
	*messages = (*messages)[:last]
	return m.Responses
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

// persist installs a Ready's snapshot and writes its entries, which are yet to be synced.
func (r *Replica) persist(ready raft.Ready, changesMembers bool) error {
	entries, hasSnapshot := ready.Entries, !raft.IsEmptySnap(ready.Snapshot)
	// Async applies only to a group of one: an entry that is sent or acknowledged to another replica must
	// never be lost here.
	async := r.cfg.Async && r.hasNoPeers() && !changesMembers
	// What is about to be replaced or overtaken must first have been responded to.
	if hasSnapshot || len(entries) > 0 && (async || entries[0].GetIndex() <= r.storage.lastIndex) {
		if err := r.finishSyncs(); err != nil {
			return err
		}
	}
	if hasSnapshot {
		if err := r.install(ready.Snapshot.GetMetadata().GetIndex()); err != nil {
			return fmt.Errorf("installing a snapshot: %w", err)
		}
	}
	for _, e := range entries {
		if err := r.write(e, r.raft.BasicStatus().GetCommit()); err != nil {
			return err
		}
		if async {
			r.Log().Acknowledge(r.logEnd(e))
		} else {
			r.syncs.next.last = r.logEnd(e)
		}
	}
	if async && len(entries) > 0 && r.Log().Bounds().UnsyncedBytes >= asyncSyncBytes {
		signal(r.syncNow)
	}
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
	own := r.inFlight.oldestIf(e)
	var err error
	switch {
	case e.GetType() == raftpb.EntryConfChange && r.cfg.Restored: // skipped; see [Peers.Restored]
	case e.GetType() == raftpb.EntryConfChange:
		err = r.applyConfChange(e)
	case e.GetType() != raftpb.EntryNormal:
		err = unknownEntry(e.GetType())
	case own != nil:
		err = own.apply(r.machine, at)
	default:
		err = r.machine.Apply(at, e.Data, nil)
	}
	if err != nil {
		return err
	}
	r.storage.markApplied(e)
	if own != nil {
		r.completeOldest(nil)
	}
	return nil
}
