// Package replica runs one Raft group over a commit log: it gathers proposals
// into entries, makes them durable, applies them to a state machine, and
// checkpoints that. The group has one voter.
//
// A group's folder holds
//
//	log/    the commit log, which is the Raft log
//	state/  the last checkpoint
//	vote    Raft's term and vote
package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"go.etcd.io/raft/v3"

	"github.com/gantrymq/gantry/internal/commitlog"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/statedb"
)

// A StateMachine is what a group's log builds. Its methods are called from one
// goroutine.
type StateMachine interface {
	// Apply applies whole commands, found at a position of the log. They are valid
	// until it returns. Origin is who proposed them, or nil in a replay; it may be
	// told of their outcome and must not influence it. An error stops the group.
	Apply(at commitlog.Position, commands []byte, origin Proposal) error
	// UnsavedBytes estimates the memory that a checkpoint would free.
	UnsavedBytes() int64
	// Capture returns what has changed since the last capture.
	Capture() Checkpoint
}

// A Checkpoint is saved in the background while applying goes on. One is
// finished before the next is captured.
type Checkpoint interface {
	Write(statedb.Batch) error
	// Saved is called once what was written is on disk.
	Saved()
}

// Config describes a group.
type Config struct {
	FS           disk.FS
	Dir          string
	NodeID       uint64
	SegmentBytes int64
	CacheBytes   int64 // for reading the state
	// Async applies and acknowledges entries once written, and syncs them shortly after.
	Async  bool
	Logger *slog.Logger
}

// ErrClosed refuses a proposal to a group that is closing.
var ErrClosed = errors.New("the node is shutting down")

// A Group is one replica of a Raft group.
type Group struct {
	cfg     Config
	log     *commitlog.Log
	state   *statedb.DB
	intake  *intake
	trims   chan trim
	syncNow chan struct{}
	stop    chan struct{}
	running sync.WaitGroup

	// The loop's own.
	machine     StateMachine
	storage     *storage
	raft        *raft.RawNode // nil while the disk is full
	checkpoints checkpoints
}

// Create prepares the folder of a new group.
func Create(fsys disk.FS, dir string) error {
	if voted, err := disk.Exists(fsys, filepath.Join(dir, voteFile)); err != nil {
		return err
	} else if voted {
		return fmt.Errorf("%s already holds data", dir)
	}
	return disk.MakeDir(fsys, filepath.Join(dir, "log"))
}

// Open recovers a group's files. The caller loads its state machine from
// [Group.State], and then calls [Group.Start].
func Open(cfg Config) (_ *Group, err error) {
	g := &Group{
		cfg:     cfg,
		intake:  newIntake(),
		trims:   make(chan trim),
		syncNow: make(chan struct{}, 1),
		stop:    make(chan struct{}),
	}
	logDir := filepath.Join(cfg.Dir, "log")
	names, err := cfg.FS.List(logDir)
	if err != nil {
		return nil, fmt.Errorf("the log is missing: %w", err)
	}
	vote, err := readVote(cfg.FS, cfg.Dir)
	if err != nil {
		return nil, err
	}
	if vote.Term > foundingTerm && !slices.ContainsFunc(names, commitlog.IsSegment) {
		return nil, fmt.Errorf("the log is missing: %s has no segment", logDir)
	}

	if g.state, err = statedb.Open(cfg.FS, filepath.Join(cfg.Dir, "state"), cfg.CacheBytes, cfg.Logger); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.state.Close())
		}
	}()
	applied, err := readProgress(g.state, cfg.NodeID)
	if err != nil {
		return nil, err
	}
	g.log, err = commitlog.Open(commitlog.Options{
		FS: cfg.FS, Dir: logDir, SegmentBytes: cfg.SegmentBytes, Applied: applied.Index, Logger: cfg.Logger,
	})
	if err != nil {
		return nil, err
	}
	if g.storage, err = newStorage(g.log, vote, applied); err != nil {
		return nil, errors.Join(err, g.log.Close())
	}
	g.checkpoints.saved = applied
	return g, nil
}

// State returns the database of checkpoints, for reading.
func (g *Group) State() *statedb.DB { return g.state }

// Log returns the commit log, for reading what has been applied.
func (g *Group) Log() *commitlog.Log { return g.log }

// Usage measures the volume that the group is on.
func (g *Group) Usage() disk.Usage { return disk.UsageOf(g.cfg.FS, g.cfg.Dir) }

// Start replays the log from the last checkpoint, takes the lead, and begins to
// accept proposals.
func (g *Group) Start(machine StateMachine) error {
	g.machine = machine
	if err := g.lead(); err != nil {
		g.intake.shut(err)
		return err
	}
	g.running.Go(g.run)
	if g.cfg.Async {
		g.running.Go(g.syncInBackground)
	}
	return nil
}

// Err returns why a proposal would be refused now, or nil.
func (g *Group) Err() error { return g.intake.err() }

// Close finishes the proposals that were accepted, checkpoints, and closes the
// files. It returns the error that stopped the group, if one did.
func (g *Group) Close() error {
	g.intake.shut(ErrClosed)
	g.state.StopWaiting()
	close(g.stop)
	g.running.Wait()

	err := g.checkpoints.wait()
	if stopped := g.intake.err(); !errors.Is(stopped, ErrClosed) {
		err = stopped
	}
	// On a full disk the checkpoint is left out, which only makes the next start longer.
	if err == nil && g.machine != nil && g.Usage().FreeBytes > g.machine.UnsavedBytes()+checkpointSlackBytes {
		g.beginCheckpoint(nil)
		err = g.checkpoints.wait()
	}
	if closeErr := g.log.Close(); err == nil {
		err = closeErr
	}
	return errors.Join(err, g.state.Close())
}
