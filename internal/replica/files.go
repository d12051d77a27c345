package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A replica's directory holds
//
//	log/         the commit log, which is the Raft log
//	state/       the last checkpoint
//	vote         Raft's term and vote
//	damage.json  the damage that was found, and the latest repairs and losses
//	damaged/     what was set aside of entries that had no sound copy
//	incoming/    a log and a state that a leader is streaming
//	installing/  the same, complete, while they replace log/ and state/
const (
	logDir        = "log"
	stateDir      = "state"
	incomingDir   = "incoming"
	installingDir = "installing"
)

// files are a log and the state that goes with it. A snapshot replaces both.
type files struct {
	log   *commitlog.Log
	state *statedb.DB
	saved command.Position
	close func() error // may be called more than once
}

// Create prepares the directory of a new replica.
func Create(fsys disk.FS, dir string) error {
	voted, err := disk.Exists(fsys, filepath.Join(dir, voteFile))
	if err != nil {
		return err
	}
	if voted {
		return fmt.Errorf("%s already holds data", dir)
	}
	return disk.MakeDir(fsys, filepath.Join(dir, logDir))
}

// openDir reads the vote and opens the files, or has them replaced if they are too damaged.
func (r *Replica) openDir() error {
	cfg := &r.cfg
	v, voteErr := readVote(cfg.FS, cfg.Dir)
	if errors.Is(voteErr, errVoteLost) {
		r.recovering = &recovery{cause: voteErr, voteLost: true}
	} else if voteErr != nil {
		return voteErr
	}
	r.storage.vote = v
	if err := cfg.FS.RemoveAll(filepath.Join(cfg.Dir, incomingDir)); err != nil {
		return err
	}
	// A process that was killed may have left its last vote unsynced.
	if v.Term > initialTerm {
		if err := disk.SyncDir(cfg.FS, cfg.Dir); err != nil {
			return err
		}
	}
	err := r.openFiles(voteErr)
	if IsCorruption(err) {
		return r.refillBeforeStart(err)
	}
	return err
}

// openFiles recovers the log and the state, and points Raft's storage at them. voteErr is why the vote could not be read.
func (r *Replica) openFiles(voteErr error) (err error) {
	cfg, logs := &r.cfg, filepath.Join(r.cfg.Dir, logDir)
	if err := finishInstall(cfg.FS, cfg.Dir); err != nil {
		return err
	}
	names, err := cfg.FS.List(logs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || (r.storage.vote.Term > initialTerm || voteErr != nil) && !slices.ContainsFunc(names, commitlog.IsSegment) {
		return &commitlog.CorruptionError{Path: logs, Reason: "the log is missing"}
	}
	state, err := statedb.Open(cfg.FS, filepath.Join(cfg.Dir, stateDir), cfg.CacheBytes, cfg.Logger)
	if err != nil {
		return err
	}
	applied, err := readAppliedState(state, cfg.founders())
	var log *commitlog.Log
	if err == nil {
		log, err = commitlog.Open(commitlog.Options{
			FS: cfg.FS, Dir: logs, SegmentBytes: cfg.SegmentBytes, Applied: applied.Index, AppliedEnd: applied.Position, Logger: cfg.Logger,
		})
	}
	if err != nil {
		return errors.Join(err, state.Close())
	}
	state.OnCorruption(func(c *statedb.CorruptionError) { r.ReportCorruption(c) })
	f := &files{log: log, state: state, saved: applied.Position}
	f.close = sync.OnceValue(func() error { return errors.Join(log.Close(), state.Close()) })
	// The storage is changed in place, because Raft keeps the pointer.
	r.storage.log, r.storage.applied = log, applied
	r.storage.reload()
	r.checkpoints = checkpoints{saved: applied, finished: applied.Index}
	r.files.Store(f)
	r.checkPromises(voteErr)
	return nil
}

// State returns the database of checkpoints, for reading. Installing a snapshot closes it.
func (r *Replica) State() *statedb.DB { return r.files.Load().state }

// Log returns the commit log, for reading what has been applied. Installing a snapshot closes it.
func (r *Replica) Log() *commitlog.Log { return r.files.Load().log }

// Files returns a log and the state that goes with it.
func (r *Replica) Files() (*commitlog.Log, *statedb.DB) {
	f := r.files.Load()
	return f.log, f.state
}

// SavedPosition returns how much of the log the state had applied when it was opened.
func (r *Replica) SavedPosition() command.Position { return r.files.Load().saved }

// Usage measures the volume that the replica is on.
func (r *Replica) Usage() disk.Usage { return disk.UsageOf(r.cfg.FS, r.cfg.Dir) }
