package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/gantrymq/gantry/internal/disk"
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

// run is the replica's loop. No other goroutine touches Raft, appends or applies. Syncs run beside it.
func (r *Replica) run(ctx context.Context) {
	defer close(r.loopDone)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var err error
	for stop := ctx.Done(); err == nil && (stop != nil || r.hasPendingProposals()); {
		trims := r.trims
		if r.checkpoints.done != nil {
			trims = nil
		}
		var busy <-chan struct{}
		if r.raft != nil && r.raft.HasReady() {
			busy = closedChan
		}
		var event func() error
		select {
		case <-r.nextProposal():
			event = r.propose
		case result := <-r.syncs.done:
			event = func() error { return r.synced(result) }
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
	if b := r.proposals.take(); b != nil {
		b.complete(r.proposals.err(), true)
	}
	r.publishStatus()
}

// synced ends a sync, and proposes what has arrived during it. The next sync then runs while the entries of
// this one are applied.
func (r *Replica) synced(result error) error {
	if err := r.endSync(result); err != nil || r.nextProposal() == nil {
		return err
	}
	return r.propose()
}

// hasPendingProposals reports whether a closing replica should keep running for proposals that it
// accepted.
func (r *Replica) hasPendingProposals() bool {
	return (len(r.inFlight.batches) > 0 || len(r.proposals.arrived) > 0) && (r.soleVoter() || time.Now().Before(r.closeBy))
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
		r.proposals.pause(full) // before any proposal fails, so that Err agrees with the failure
		err = r.applyWritten()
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
	if err == nil {
		r.beginSync()
	}
	return err
}

// stopRaft discards the Raft instance, and fails the entries in flight.
func (r *Replica) stopRaft(cause error) {
	r.raft = nil
	_ = r.abandonSyncs() // the log remembers a failure, and the loop reports it at its next write or tick
	r.failInFlight(cause)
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
	if r.syncs.done != nil && time.Since(r.syncs.begunAt) >= stalledSync {
		if err := r.endSync(<-r.syncs.done); err != nil {
			return err
		}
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
		AsyncStorageWrites:       true,
		PreVote:                  true,
		CheckQuorum:              true,
		StepDownOnRemoval:        true,
		MaxSizePerMsg:            maxEntryBytes,
		MaxCommittedSizePerReady: replayBytes,
		MaxInflightMsgs:          64,
		MaxInflightBytes:         maxUnansweredBytes,
		Logger:                   raftLogger{r.cfg.Logger},
	})
	// Raft starts no election until it has applied the membership changes that it knows of.
	for campaigned := false; err == nil && r.soleVoter(); {
		switch {
		case r.raft.HasReady():
			err = r.handleReady(r.raft.Ready())
		case r.syncs.pending():
			err = r.finishSyncs()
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
	event := func() (result error) {
		defer func() {
			err = result
			close(done)
		}()
		defer recoverReadFailure(&result)
		return f()
	}
	select {
	case r.calls <- event:
		<-done
		return err
	case <-r.loopDone:
		return r.Err()
	}
}
