package replica

import (
	"encoding/json"
	"fmt"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A checkpoint starts when any of the first three has built up since the last. The first bounds replay and
// the second memory: at overdueFactor times either, no more entries are written until the running
// checkpoint is done.
const (
	checkpointLogBytes     = 256 << 20
	checkpointUnsavedBytes = 16 << 20
	checkpointInterval     = 30 * time.Second
	overdueFactor          = 3
	// checkpointSlackBytes is the disk space that a checkpoint needs beyond its rows.
	checkpointSlackBytes = 4 << 20
)

// A Raft group starts as a checkpoint of an empty state at this index and term, with its founders as the
// voters. So no log starts at 1, and a replica that joins later always learns the members from a snapshot.
const (
	initialIndex = 1
	initialTerm  = 1
)

var appliedStateKey = []byte("\x00progress")

// appliedState says how much of the log a state reflects, and who the members were at that point. Each
// checkpoint stores it as JSON.
type appliedState struct {
	Index    uint64           `json:"index"`
	Term     uint64           `json:"term"`
	Position command.Position `json:"position"` // of the next entry
	Voters   []uint64         `json:"voters"`
	Learners []uint64         `json:"learners,omitempty"`
}

func (p appliedState) snapshot() *raftpb.Snapshot {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(p.Index), Term: new(p.Term), ConfState: &raftpb.ConfState{Voters: p.Voters, Learners: p.Learners},
	}}
}

// readAppliedState reads a checkpoint's applied state. If there is none, it returns the initial state of a
// group with these founders, or the zero value for a replica that joined and so has nil founders.
func readAppliedState(db interface{ Get([]byte) ([]byte, error) }, founders []uint64) (appliedState, error) {
	row, err := db.Get(appliedStateKey)
	switch {
	case err != nil || row == nil && founders == nil:
		return appliedState{}, err
	case row == nil:
		return appliedState{Index: initialIndex, Term: initialTerm, Voters: founders}, nil
	}
	var p appliedState
	if err := json.Unmarshal(row, &p); err != nil {
		return p, fmt.Errorf("reading the checkpoint's progress: %w", err)
	}
	return p, nil
}

type checkpoints struct {
	saved    appliedState // of the last checkpoint that was begun
	finished uint64       // the applied index of the last checkpoint that is on disk
	begunAt  time.Time    // when that checkpoint was begun
	done     chan error   // the result of the running checkpoint; nil if none is running
}

func (c *checkpoints) end(result error) error {
	c.done = nil
	if result != nil {
		return fmt.Errorf("checkpoint: %w", result)
	}
	c.finished = c.saved.Index
	return nil
}

func (c *checkpoints) wait() error {
	if c.done == nil {
		return nil
	}
	return c.end(<-c.done)
}

func (r *Replica) unsavedExceeds(factor int64) bool {
	return int64(r.storage.applied.Position-r.checkpoints.saved.Position) >= factor*checkpointLogBytes ||
		r.machine.UnsavedBytes() >= factor*checkpointUnsavedBytes
}

func (r *Replica) checkpointOverdue() bool {
	return r.raft != nil && r.checkpoints.done != nil && r.unsavedExceeds(overdueFactor)
}

func (r *Replica) checkpointDue() bool {
	c := &r.checkpoints
	if c.done != nil || r.stateBroken() || r.storage.applied.Position == c.saved.Position {
		return false
	}
	if c.begunAt.IsZero() {
		c.begunAt = time.Now()
	}
	return r.unsavedExceeds(1) || time.Since(c.begunAt) >= checkpointInterval
}

// beginCheckpoint captures the state, and saves it in the background.
func (r *Replica) beginCheckpoint(then *trimRequest) {
	if r.stateBroken() {
		then.done <- r.recovering.cause
		return
	}
	applied := r.storage.applied
	captured := r.machine.Capture()
	done := make(chan error, 1)
	r.checkpoints = checkpoints{saved: applied, finished: r.checkpoints.finished, begunAt: time.Now(), done: done}
	f := r.files.Load()
	go func() {
		err := f.save(applied, captured)
		if then != nil {
			if err == nil {
				err = f.log.Trim(then.before, applied.Index)
			}
			then.done <- err
		}
		done <- err
	}()
}

func (f *files) save(applied appliedState, captured Checkpoint) error {
	// The log first: the state must never point at bytes that a crash can lose.
	if err := f.log.Sync(); err != nil {
		return err
	}
	err := f.state.Save(func(b statedb.Batch) error {
		row, err := json.Marshal(applied)
		if err != nil {
			return err
		}
		b.Set(appliedStateKey, row)
		return captured.Write(b)
	})
	if err == nil {
		captured.Saved()
	}
	return err
}

type trimRequest struct {
	before command.Position
	done   chan error
}

// Trim deletes the log segments that end at or before a position. The applied state must refer to nothing
// before it. Trim checkpoints first, so that the state on disk does not either.
func (r *Replica) Trim(before command.Position) error {
	if !r.Log().CanTrim(before) {
		return nil
	}
	return r.checkpointAndTrim(before)
}

// Checkpoint returns once all that was applied before the call is in the state on
// disk, so that no replay will need it.
func (r *Replica) Checkpoint() error { return r.checkpointAndTrim(0) }

func (r *Replica) checkpointAndTrim(before command.Position) error {
	t := trimRequest{before, make(chan error, 1)}
	select {
	case r.trims <- t:
		return <-t.done
	case <-r.loopDone:
		return r.Err()
	}
}
