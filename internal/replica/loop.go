package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/task"
)

const (
	// A follower starts an election after 1 to 2 s without a message from a leader.
	tickInterval   = 50 * time.Millisecond
	electionTicks  = 20
	heartbeatTicks = 2
	// With [Config.Async], the log is synced after this long or this many bytes, whichever is first.
	asyncSyncInterval = 500 * time.Millisecond
	asyncSyncBytes    = 8 << 20
	// replayBytes is how much of the log is in memory at a time during a replay.
	replayBytes = 4 << 20
	// After a full disk, writing is tried again once this much is free.
	resumeBytes = 1 << 20
	// closeTimeout is how long a closing replica waits for the others to acknowledge its last proposals.
	closeTimeout = 2 * time.Second
)

var closedChan = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// run is the replica's loop. No other goroutine touches Raft, appends or applies.
func (r *Replica) run(ctx context.Context) {
	defer close(r.loopDone)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var err error
	for stop := ctx.Done(); err == nil && (stop != nil || r.hasPendingProposals()); {
		arrived, trims := r.proposals.arrived, r.trims
		if r.checkpoints.done != nil {
			trims = nil
		}
		// One entry is in flight at a time. The next batch collects whatever is proposed meanwhile.
		if r.proposed || stop != nil && r.checkpointOverdue() {
			arrived = nil
		}
		var busy <-chan struct{}
		if r.raft != nil && r.raft.HasReady() {
			busy = closedChan
		}
		var event func() error
		select {
		case <-arrived:
			event = r.propose
		case m := <-r.inbox:
			event = func() error { return r.receive(m) }
		case <-ticker.C:
			event = r.tick
		case event = <-r.calls:
		case t := <-trims:
			r.beginCheckpoint(&t)
		case result := <-r.checkpoints.done:
			event = func() error { return r.checkpoints.end(result) }
		case <-busy:
		case <-stop:
			stop = nil
			r.closeBy = time.Now().Add(closeTimeout)
		}
		err = r.process(event)
		if err == nil && stop != nil && r.checkpointDue() {
			r.beginCheckpoint(nil)
		}
	}
	if err != nil {
		r.cfg.Logger.Error("writes have stopped: put the cause right, and restart the node", "error", err)
		r.proposals.stop(err)
	}
	r.stopRaft(r.proposals.err())
	r.batch = r.proposals.swap(r.batch)
	r.completeBatch(r.proposals.err())
	r.publishStatus()
}

// hasPendingProposals reports whether a closing replica should keep running for proposals that it
// accepted.
func (r *Replica) hasPendingProposals() bool {
	return (r.proposed || len(r.proposals.arrived) > 0) && (r.soleVoter() || time.Now().Before(r.closeBy))
}

// process handles an event, if there is one, and then Raft's next Ready.
func (r *Replica) process(event func() error) error {
	err := r.handle(event)
	if errors.As(err, new(*commitlog.CorruptionError)) {
		r.leaveGroup(err)
		err = nil
	} else if errors.As(err, new(*statedb.CorruptionError)) && !r.soleVoter() {
		r.ReportCorruption(err)
		r.leaveGroup(err).stateBroken = true
		err = nil
	}
	if full, isFull := errors.AsType[*disk.FullError](err); isFull {
		// Raft cannot take back an entry once a Ready has asked for it to be written. But Raft is designed
		// to survive a crash at any point, so the instance is discarded, and a new one starts from what is
		// on disk when there is room.
		if r.full == nil {
			r.cfg.Logger.Error("writes are paused", "error", err)
		}
		r.full = full
		err = nil
		r.proposals.pause(full) // before any proposal fails, so that Err agrees with the failure
		r.stopRaft(full)
	}
	if err == nil {
		r.publishStatus()
	}
	return err
}

func (r *Replica) handle(event func() error) (err error) {
	defer recoverReadFailure(&err)
	if event != nil {
		err = event()
	}
	if err == nil && r.raft != nil && r.raft.HasReady() {
		err = r.handleReady(r.raft.Ready())
	}
	return err
}

// stopRaft discards the Raft instance and fails the entry in flight. Its proposals get the cause itself
// only if no other voter can have the entry and a new instance will not find it in the log. Otherwise
// their outcome is unknown.
func (r *Replica) stopRaft(cause error) {
	// Only a write that met a full disk has been taken back for certain.
	_, full := errors.AsType[*disk.FullError](cause)
	mayBeWritten := r.proposedAt != entryID{} && (!full || r.proposedAt.index <= r.storage.lastIndex)
	r.raft = nil
	if !r.soleVoter() || mayBeWritten {
		cause = fmt.Errorf("%w: %v", refusal.ErrUnknown, cause) //nolint:errorlint // the cause would read as a definite rejection
	}
	r.completeBatch(cause)
}

// completeBatch reports an outcome to the proposals of the entry in flight, if there is one.
func (r *Replica) completeBatch(err error) {
	// The payload's buffer is reused only if nothing can still refer to it. A failed entry may yet be
	// committed, and Raft may hold an applied entry in a message for another member.
	members := &r.storage.applied
	if r.proposed && (err != nil || len(members.Voters)+len(members.Learners) > 1) {
		r.batch.payload = make([]byte, 0, min(len(r.batch.payload), maxEntryBytes)*5/4)
	}
	r.batch.complete(err)
	r.proposed = false
	r.proposedAt = entryID{}
}

// propose hands the queued proposals to Raft as one entry.
func (r *Replica) propose() error {
	r.batch = r.proposals.swap(r.batch)
	switch {
	case len(r.batch.proposals) == 0:
	case r.full != nil:
		r.completeBatch(r.full)
	// Raft copies a proposed payload, which was four fifths of the send path's allocation. It never reads
	// the payload, so the entry is proposed empty and handleReady fills it in.
	case !r.isLeader() || r.raft.Propose(nil) != nil:
		r.completeBatch(refusal.ErrNotLeader)
	default:
		r.proposed = true
	}
	return nil
}

func (r *Replica) tick() error {
	r.endStaleSnapshots()
	r.retainLog()
	r.retryReads()
	if r.recovering != nil {
		return r.Log().RecordSync()
	}
	if r.raft == nil {
		r.full = &disk.FullError{FreeBytes: r.Usage().FreeBytes}
		if r.full.FreeBytes < resumeBytes {
			return nil
		}
		if err := r.startRaft(); err != nil {
			return err
		}
		r.cfg.Logger.Info("the disk has room again")
		r.full = nil
	}
	// A learner never starts an election, so by itself it would believe in a dead leader forever.
	leader := r.raft.BasicStatus().Lead
	if r.isMember(leader) && slices.Contains(r.storage.applied.Learners, r.cfg.NodeID) && time.Since(r.lastHeard[leader]) > peerTimeout {
		_ = r.raft.ForgetLeader() // it cannot fail on a learner
	}
	r.raft.Tick()
	r.reconcileMembers()
	return r.Log().RecordSync()
}

// startRaft starts Raft from what is stored. With no other voter, it returns once this
// node is the leader and has applied the whole log.
func (r *Replica) startRaft() (err error) {
	defer recoverReadFailure(&err)
	r.raft, err = raft.NewRawNode(&raft.Config{
		ID:                       r.cfg.NodeID,
		Storage:                  r.storage,
		Applied:                  r.storage.applied.Index,
		ElectionTick:             electionTicks,
		HeartbeatTick:            heartbeatTicks,
		PreVote:                  true,
		CheckQuorum:              true,
		StepDownOnRemoval:        true,
		MaxSizePerMsg:            maxEntryBytes,
		MaxCommittedSizePerReady: replayBytes,
		MaxInflightMsgs:          64,
		MaxInflightBytes:         8 * maxEntryBytes,
		Logger:                   raftLogger{r.cfg.Logger},
	})
	// Raft starts no election until it has applied the membership changes that it knows of.
	for campaigned := false; err == nil && r.soleVoter(); {
		switch {
		case r.raft.HasReady():
			err = r.handleReady(r.raft.Ready())
		case campaigned:
			return nil
		default:
			campaigned = true
			err = r.raft.Campaign()
		}
	}
	return err
}

// backgroundSync syncs what [Config.Async] left unsynced.
func (r *Replica) backgroundSync() task.Periodic {
	return task.Periodic{
		Name:      "syncing the log",
		Interval:  asyncSyncInterval,
		FixedRate: true,
		Wake:      func() <-chan struct{} { return r.syncNow },
		Do: func(context.Context) error {
			if log := r.Log(); log.Bounds().UnsyncedBytes > 0 {
				_ = log.Sync() // the log remembers a failure, and the loop reports it at its next write or tick
			}
			return nil
		},
	}
}

// call runs a function in the loop, and waits for it.
func (r *Replica) call(f func()) error {
	return r.do(func() error {
		f()
		return nil
	})
}

// do is call for a function whose error the loop treats as one of its own. Before the loop runs, the
// function runs on the caller's goroutine.
func (r *Replica) do(f func() error) (err error) {
	if !r.started.Load() {
		return f()
	}
	done := make(chan struct{})
	event := func() error {
		defer close(done)
		err = f()
		return err
	}
	select {
	case r.calls <- event:
		<-done
		return err
	case <-r.loopDone:
		return r.Err()
	}
}
