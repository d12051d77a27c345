package replica

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A leader has several entries in flight: while one is synced or replicated, the one before it is applied
// and the next is written. These bound them, and so how far a flood can get ahead of a quiet client.
const (
	maxInFlightEntries = 8
	maxInFlightBytes   = 2 * maxEntryBytes
	// maxUnansweredBytes bounds what is on its way to one follower, which may be behind the majority.
	maxUnansweredBytes = 8 * maxEntryBytes
)

// inFlight has the batches that Raft has been given and that are not yet applied, oldest first.
type inFlight struct {
	batches []*batch
	bytes   int
}

// newest returns the batch that was proposed last, or nil.
func (f *inFlight) newest() *batch {
	if len(f.batches) == 0 {
		return nil
	}
	return f.batches[len(f.batches)-1]
}

// oldestIf returns the oldest batch if it is the given entry, or else nil.
func (f *inFlight) oldestIf(e *raftpb.Entry) *batch {
	if len(f.batches) == 0 || f.batches[0].entry != (entryID{e.GetIndex(), e.GetTerm()}) {
		return nil
	}
	return f.batches[0]
}

// nextProposal returns the channel on which the loop hears that there is an entry to propose, or nil if none
// may be now.
//
// A lone proposal waits for nothing. One that arrives during a sync cannot be synced before that ends, so it
// waits to share an entry with the others that arrive. Only a large entry is worth writing meanwhile.
func (r *Replica) nextProposal() <-chan struct{} {
	switch {
	case len(r.inFlight.batches) >= maxInFlightEntries || r.inFlight.bytes >= maxInFlightBytes:
		return nil
	case r.closeBy.IsZero() && r.checkpointOverdue():
		return nil
	case r.syncs.done != nil:
		return r.proposals.large
	}
	return r.proposals.arrived
}

// propose hands the queued proposals to Raft as one entry.
func (r *Replica) propose() error {
	b := r.proposals.take()
	if b == nil {
		return nil
	}
	// Raft copies a proposed payload, and reads it only to count the bytes in flight to other members. With
	// none, the entry is proposed empty and identifyProposed fills it in.
	payload := b.payload
	if b.lent = r.hasNoPeers(); b.lent {
		payload = nil
	}
	switch {
	case r.full != nil:
		b.complete(r.full, true)
	case !r.isLeader():
		b.complete(refusal.ErrNotLeader, true)
	default:
		// It is listed first, since a failure to read the log comes out of Raft as a panic.
		before := r.inFlight
		r.inFlight = inFlight{append(before.batches, b), before.bytes + len(b.payload)}
		if r.raft.Propose(payload) != nil {
			r.inFlight = before
			b.complete(refusal.ErrNotLeader, true)
		}
	}
	return nil
}

// identifyProposed notes which of a Ready's entries has the batch that was just proposed, if one was.
func (r *Replica) identifyProposed(entries []*raftpb.Entry) {
	b := r.inFlight.newest()
	if b == nil || b.entry != (entryID{}) || len(entries) == 0 {
		return
	}
	e := entries[len(entries)-1]
	b.entry = entryID{e.GetIndex(), e.GetTerm()}
	if b.lent {
		e.Data = b.payload
	}
}

// completeOldest reports an outcome to the proposals of the oldest entry in flight.
func (r *Replica) completeOldest(err error) {
	b := r.inFlight.batches[0]
	r.inFlight.batches = slices.Delete(r.inFlight.batches, 0, 1)
	r.inFlight.bytes -= len(b.payload)
	// Raft may still refer to a payload that it was lent: a failed entry may yet be committed, and an applied
	// one may be in a message for a member that has just been added.
	b.complete(err, !b.lent || err == nil && r.hasNoPeers())
}

// failInFlight fails the entries in flight. Their proposals get the cause itself only if no other voter can
// have the entry and a new Raft instance will not find it in the log. Otherwise their outcome is unknown.
func (r *Replica) failInFlight(cause error) {
	// Only a write that met a full disk has been taken back for certain.
	_, full := errors.AsType[*disk.FullError](cause)
	for len(r.inFlight.batches) > 0 {
		entry := r.inFlight.batches[0].entry
		if mayBeWritten := entry != (entryID{}) && (!full || entry.index <= r.storage.lastIndex); mayBeWritten || !r.soleVoter() {
			r.completeOldest(fmt.Errorf("%w: %v", refusal.ErrUnknown, cause)) //nolint:errorlint // the cause would read as a definite rejection
		} else {
			r.completeOldest(cause)
		}
	}
}

// applyWritten is for a sole voter whose disk is full. The entries that it wrote before that are committed
// once they are synced, so their proposals need not end in doubt.
func (r *Replica) applyWritten() error {
	s := r.storage
	if r.raft == nil || !r.soleVoter() {
		return nil
	}
	if err := r.abandonSyncs(); err != nil {
		return err
	}
	for len(s.recent) > 0 && s.recent[0].GetIndex() == s.applied.Index+1 && s.recent[0].GetType() == raftpb.EntryNormal {
		if err := r.apply(s.recent[0]); err != nil {
			return err
		}
	}
	return nil
}
