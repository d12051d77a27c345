package replica

import (
	"errors"
	"fmt"
	"math"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/commitlog"
	"github.com/gantrymq/gantry/internal/disk"
)

const (
	tickInterval = 100 * time.Millisecond
	// An asynchronous group syncs after this long or this much, whichever is first.
	asyncSyncInterval = 500 * time.Millisecond
	asyncSyncBytes    = 8 << 20
	// replayBytes is how much of the log is in memory at a time during a replay.
	replayBytes = 4 << 20
	// After a full disk, writing is tried again once this much is free.
	resumeBytes = 1 << 20
)

// run is the group's loop. It alone touches Raft, appends and applies.
func (g *Group) run() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	b := new(batch)
	for {
		arrived, trims := g.intake.arrived, g.trims
		if g.checkpoints.done != nil {
			trims = nil
			if g.checkpointOverdue() {
				arrived = nil
			}
		}
		var err error
		select {
		case <-arrived:
			b = g.intake.swap(b)
			err = g.commit(b)
		case <-ticker.C:
			err = g.tick()
		case t := <-trims:
			g.beginCheckpoint(&t)
		case result := <-g.checkpoints.done:
			err = g.checkpoints.end(result)
		case <-g.stop:
			if err = g.commit(g.intake.swap(b)); err != nil {
				g.intake.shut(err)
			}
			return
		}
		if err != nil {
			g.cfg.Logger.Error("writes have stopped until the node is restarted", "error", err)
			g.intake.shut(err)
			g.intake.swap(b).finish(err)
			g.refuseTrims(err)
			return
		}
		if g.checkpointDue() {
			g.beginCheckpoint(nil)
		}
	}
}

// commit takes a batch through Raft, and answers and empties it.
func (g *Group) commit(b *batch) (err error) {
	switch {
	case len(b.parts) == 0:
		return nil
	case g.raft == nil:
		b.finish(&disk.FullError{FreeBytes: g.Usage().FreeBytes})
		return nil
	}
	// With one voter the entry is applied before settle returns, and nothing else
	// refers to its payload, so the batch's memory can be used again.
	//
	// Raft copies what is proposed, which was four fifths of all that sending
	// allocated. It never looks inside, so persist puts the payload in afterwards.
	if err = g.raft.Propose(nil); err == nil {
		err = g.settle(b)
	}
	fatal := g.stallIfFull(err)
	b.finish(err)
	return fatal
}

func (g *Group) tick() error {
	if g.raft != nil {
		g.raft.Tick()
		if err := g.settle(nil); err != nil {
			return g.stallIfFull(err)
		}
		return g.log.Note()
	}
	if free := g.Usage().FreeBytes; free < resumeBytes {
		g.intake.stall(&disk.FullError{FreeBytes: free})
		return nil
	}
	if err := g.lead(); err != nil {
		return g.stallIfFull(err)
	}
	g.cfg.Logger.Info("the disk has room again")
	g.intake.stall(nil)
	return nil
}

// stallIfFull deals with a full disk, and returns any other error.
//
// Raft cannot take back an entry that it has handed out to be written. But it is
// built to be killed at any point, so the instance is thrown away, and a new one
// starts from what is on disk when there is room.
func (g *Group) stallIfFull(err error) error {
	var full *disk.FullError
	if !errors.As(err, &full) {
		return err
	}
	if g.raft = nil; g.intake.err() == nil {
		g.cfg.Logger.Error("writes are paused", "error", err)
	}
	g.intake.stall(full)
	return nil
}

// lead starts Raft from what is stored, and returns once this node is the leader
// and has applied the whole log.
func (g *Group) lead() (err error) {
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID:                       g.cfg.NodeID,
		Storage:                  g.storage,
		Applied:                  g.storage.applied.Index,
		ElectionTick:             10,
		HeartbeatTick:            1,
		PreVote:                  true,
		CheckQuorum:              true,
		MaxSizePerMsg:            maxEntryBytes,
		MaxCommittedSizePerReady: replayBytes,
		MaxInflightMsgs:          64,
		Logger:                   raftLogger{g.cfg.Logger},
	})
	if err != nil {
		return err
	}
	if err := g.raft.Campaign(); err != nil {
		return err
	}
	if err := g.settle(nil); err != nil {
		return err
	}
	if state := g.raft.BasicStatus().RaftState; state != raft.StateLeader {
		return fmt.Errorf("node %x is not the only voter of %x, and is left a %v", g.cfg.NodeID, g.storage.applied.Voters, state)
	}
	return nil
}

// settle does what Raft asks until it has nothing more. If a batch was just
// proposed, its entry is the only new one.
func (g *Group) settle(proposed *batch) (err error) {
	defer recoverReadFailure(&err)
	for g.raft.HasReady() {
		ready := g.raft.Ready()
		if err := g.persist(&ready, proposed); err != nil {
			return err
		}
		for _, e := range ready.CommittedEntries {
			if err := g.apply(e, proposed); err != nil {
				return fmt.Errorf("applying entry %d of %s: %w", e.GetIndex(), g.cfg.Dir, err)
			}
		}
		g.raft.Advance(ready)
	}
	return nil
}

func (g *Group) persist(ready *raft.Ready, proposed *batch) error {
	if v := (vote{Term: ready.GetTerm(), For: ready.GetVote()}); v.Term != 0 && v != g.storage.vote {
		if err := writeVote(g.cfg.FS, g.cfg.Dir, v); disk.IsNoSpace(err) {
			return &disk.FullError{FreeBytes: g.Usage().FreeBytes}
		} else if err != nil {
			return err
		}
		g.storage.vote = v
	}
	if len(ready.Entries) == 0 {
		return nil
	}
	for _, e := range ready.Entries {
		if proposed != nil {
			e.Data = proposed.payload
		}
		if err := g.storage.append(e); err != nil {
			return err
		}
	}
	if !g.cfg.Async {
		return g.log.Sync()
	}
	if g.log.Bounds().UnsyncedBytes >= asyncSyncBytes {
		signal(g.syncNow)
	}
	return nil
}

func (g *Group) apply(e *raftpb.Entry, proposed *batch) error {
	if e.GetType() != raftpb.EntryNormal {
		return fmt.Errorf("unknown entry type %v: a newer Gantry wrote it", e.GetType())
	}
	at := g.storage.applied.Position
	if proposed == nil {
		if err := g.machine.Apply(at, e.Data, nil); err != nil {
			return err
		}
	} else {
		start := 0
		for _, p := range proposed.parts {
			if err := g.machine.Apply(at+commitlog.Position(start), e.Data[start:p.end], p.origin); err != nil {
				return err
			}
			start = p.end
		}
	}
	g.storage.markApplied(e)
	return nil
}

func (g *Group) syncInBackground() {
	ticker := time.NewTicker(asyncSyncInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-g.syncNow:
		case <-g.stop:
			return
		}
		// The log keeps a failure, and the loop meets it at its next write or tick.
		if g.log.Bounds().UnsyncedBytes > 0 && g.log.Sync() != nil {
			return
		}
	}
}

func clampBytes(n uint64) int64 { return int64(min(n, math.MaxInt64)) }
