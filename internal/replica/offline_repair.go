package replica

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// A Repairer is a state machine's part in the repair of a replica that is not open.
type Repairer struct {
	// Machine returns a state machine for a replica, and is called once.
	Machine func(*Replica) StateMachine
	// Salvage is [Config.Salvage]. GiveUp, if set, replaces it for the entries after the last checkpoint, and
	// accepts a loss at which Salvage stops.
	Salvage, GiveUp func(DamagedEntry) (Salvaged, error)
	// These two are for a state that refers to the log. NeedsFrom returns the first position that the machine
	// refers to, and Reindex builds a state that refers only to what the log has.
	NeedsFrom func() (command.Position, error)
	Reindex   func(context.Context, *Reindexing) error
}

// RepairOptions say what a repair may use, and what it may give up.
type RepairOptions struct {
	Repairer
	// Backup, if set, is the directory of the same replica, unpacked from a backup.
	Backup string
	// Alone says that the group has no other member. Otherwise the repair only takes what the log lacks from the
	// backup, since the other members rely on the rest.
	Alone bool
}

// A StagedRepair is a repaired copy of a replica. The replica's own files are as they were until
// [StagedRepair.Commit]. The copy is in the incoming directory, which a start removes.
type StagedRepair struct {
	// Events says what was repaired and what was lost, and the caller may add to it.
	Events []Event

	opts   RepairOptions
	own    Config
	staged Config
	// applied is the last checkpoint, if known is set.
	applied   appliedState
	known     bool
	reindexed uint64 // see [Health.Reindexed]
}

// StageRepair repairs a copy of an inspected replica. Sealed segments and tables are linked and not copied, where the
// file system can do that.
func StageRepair(ctx context.Context, cfg Config, in *Inspection, opts RepairOptions) (*StagedRepair, error) {
	s := &StagedRepair{opts: opts, own: cfg, staged: cfg, applied: in.applied, known: in.appliedKnown, reindexed: in.Health.Reindexed}
	s.staged.Dir = filepath.Join(cfg.Dir, incomingDir)
	if in.Log == nil {
		return nil, fmt.Errorf("the log in %s is missing, or its segments do not fit together; restore a backup", cfg.Dir)
	}
	if err := s.stage(ctx, in); err != nil {
		return nil, errors.Join(err, s.Discard())
	}
	return s, nil
}

// Dir returns the directory of the repaired copy.
func (s *StagedRepair) Dir() string { return s.staged.Dir }

func (s *StagedRepair) join(name string) string { return filepath.Join(s.staged.Dir, name) }

// Note adds an event.
func (s *StagedRepair) Note(lost bool, format string, args ...any) {
	s.Events = append(s.Events, Event{At: time.Now().UTC(), Lost: lost, Text: fmt.Sprintf(format, args...)})
}

func (s *StagedRepair) stage(ctx context.Context, in *Inspection) error {
	if err := s.Discard(); err != nil {
		return err
	}
	if err := copyLog(s.own.FS, activeDir(s.own.FS, s.own.Dir, logDir), s.join(logDir)); err != nil {
		return err
	}
	if v, err := readVote(s.own.FS, s.own.Dir); err == nil && v.Term > initialTerm {
		if err := writeVote(s.own.FS, s.staged.Dir, v); err != nil {
			return err
		}
	}
	bounds, faults := in.Log.Bounds(), in.log.Faults
	if s.opts.Backup != "" && s.known && s.applied.Index < bounds.FirstIndex-1 {
		var err error
		if bounds, faults, err = s.takeFirstSegments(ctx, bounds.Start); err != nil {
			return err
		}
	}
	behind := s.applied.Index < bounds.FirstIndex-1
	if behind {
		s.applied, s.known = appliedState{Index: bounds.FirstIndex - 1}, false
	}
	faults, err := s.mendFirst(ctx, faults)
	if err != nil {
		return err
	}
	if in.Has(StatePart) || behind {
		err = s.replaceState(ctx, in.StateDir, bounds.FirstIndex, faults)
	} else {
		err = copyState(s.own.FS, in.StateDir, s.join(stateDir))
	}
	if err != nil || !s.opts.Alone {
		return err
	}
	needsFrom, err := s.replay()
	if err != nil {
		return err
	}
	return s.dropLost(ctx, faults, needsFrom)
}

func (s *StagedRepair) logOptions() commitlog.Options {
	return commitlog.Options{
		FS: s.own.FS, Dir: s.join(logDir), SegmentBytes: s.own.SegmentBytes, Applied: s.applied.Index, AppliedEnd: s.applied.Position,
		Logger: s.own.Logger,
	}
}

func (s *StagedRepair) withLog(use func(*commitlog.Log) error) error {
	log, err := commitlog.Open(s.logOptions())
	if err != nil {
		return err
	}
	return errors.Join(use(log), log.Close())
}

// mendFirst mends what can be mended with no loss, and returns the faults that are left.
func (s *StagedRepair) mendFirst(ctx context.Context, faults []commitlog.Fault) ([]commitlog.Fault, error) {
	if s.opts.Backup == "" || len(faults) == 0 {
		return faults, nil
	}
	err := s.withLog(func(log *commitlog.Log) error {
		_, err := s.mend(ctx, log, faults, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	_, faults, err = s.inspectLog(ctx)
	return faults, err
}

// takeFirstSegments copies from the backup the segments that a replay needs, and that lie before the log's start.
func (s *StagedRepair) takeFirstSegments(ctx context.Context, start command.Position) (commitlog.Bounds, []commitlog.Fault, error) {
	paths, err := s.backupLog().SegmentsBetween(s.applied.Position, start)
	for i := 0; i < len(paths) && err == nil; i++ {
		err = copyFile(s.own.FS, paths[i], filepath.Join(s.join(logDir), filepath.Base(paths[i])))
		s.Note(false, "took the segment %s from the backup", filepath.Base(paths[i]))
	}
	if err != nil {
		return commitlog.Bounds{}, nil, err
	}
	return s.inspectLog(ctx)
}

func (s *StagedRepair) backupLog() commitlog.Files {
	return commitlog.Files{FS: s.own.FS, Dir: filepath.Join(s.opts.Backup, logDir)}
}

func (s *StagedRepair) inspectLog(ctx context.Context) (commitlog.Bounds, []commitlog.Fault, error) {
	in, err := commitlog.Inspect(ctx, s.logOptions())
	if err != nil {
		return commitlog.Bounds{}, nil, err
	}
	defer in.Close()
	if in.Log == nil {
		return commitlog.Bounds{}, nil, fmt.Errorf("the backup's segments do not fit the log in %s", s.own.Dir)
	}
	return in.Log.Bounds(), in.Faults, nil
}

// mend mends each segment that has a fault, and reports whether it dropped commands that have no sound copy.
func (s *StagedRepair) mend(ctx context.Context, log *commitlog.Log, faults []commitlog.Fault, dropLost bool) (dropped bool, _ error) {
	repair := commitlog.Repair{Committed: s.applied.point(), DropLost: dropLost}
	if s.opts.Alone {
		repair.Committed = commitlog.Everything
	}
	if dropLost {
		repair.Checkpointed = s.applied.Index
	}
	if s.opts.Backup != "" {
		repair.Sources = []commitlog.Source{s.backupLog()}
	}
	done := map[command.Position]bool{}
	for _, f := range faults {
		start := log.SegmentStart(f.Position)
		if done[start] {
			continue
		}
		done[start] = true
		mended, err := log.Mend(ctx, start, repair)
		if err != nil && (dropLost || !errors.Is(err, commitlog.ErrNotCheckpointed)) {
			return false, fmt.Errorf("mending the log at position %d: %w", start, err)
		}
		switch {
		case len(mended.Lost) > 0:
			dropped = true
			s.Note(false, "wrote the segment at log position %d again, without what has no sound copy", start)
		case mended.Repaired > 0 && mended.Left == 0:
			s.Note(false, "mended the segment at log position %d", start)
		}
	}
	return dropped, nil
}

// replay starts the copy as a node would, except that it accepts any loss, and checkpoints it.
func (s *StagedRepair) replay() (needsFrom command.Position, err error) {
	cfg := s.staged
	cfg.Peers = Peers{Restored: true, AcceptLoss: true}
	cfg.Salvage = s.opts.Salvage
	if s.opts.GiveUp != nil {
		cfg.Salvage = func(e DamagedEntry) (Salvaged, error) {
			if s.known && e.Position >= s.applied.Position {
				return s.opts.GiveUp(e)
			}
			return s.opts.Salvage(e)
		}
	}
	if err := s.makeAlone(); err != nil {
		return 0, err
	}
	r, err := Open(cfg)
	if err != nil {
		return 0, err
	}
	r.State().StopWaiting() // for disk space, which nothing would free
	machine := s.opts.Machine(r)
	err = r.Load(machine.Reload)
	if err == nil {
		err = r.Start(machine)
	}
	if err == nil {
		err = r.Checkpoint()
	}
	needsFrom = r.Log().Bounds().End
	if err == nil && s.opts.NeedsFrom != nil {
		needsFrom, err = s.opts.NeedsFrom()
	}
	if closeErr := r.Close(); err == nil {
		err = closeErr
	}
	s.applied, s.known = r.storage.applied, true
	for _, e := range r.Health().Events {
		e.Text = strings.ReplaceAll(e.Text, s.staged.Dir, s.own.Dir)
		s.Events = append(s.Events, e)
	}
	return needsFrom, err
}

// dropLost takes out of the log what has no sound copy, and out of the state what refers to that.
func (s *StagedRepair) dropLost(ctx context.Context, faults []commitlog.Fault, needsFrom command.Position) error {
	var dropped bool
	err := s.withLog(func(log *commitlog.Log) (err error) {
		// To the log alone, the loss of its oldest segments looks like a trim.
		lacksStart := needsFrom < log.Bounds().Start
		if lacksStart && s.opts.Backup != "" {
			faults = append(slices.Clip(faults), commitlog.Fault{CorruptionError: *log.ExpectFrom(needsFrom)})
		}
		dropped, err = s.mend(ctx, log, faults, true)
		dropped = dropped || lacksStart
		return err
	})
	if err != nil || !dropped || s.opts.Reindex == nil {
		return err
	}
	return s.reindexOwn(ctx)
}

// Commit puts the repaired copy in the replica's place, and records the events. No inspection may be open. A crash
// leaves the replica as damaged as it was, or repaired.
func (s *StagedRepair) Commit() error {
	fsys, dir := s.own.FS, s.own.Dir
	if err := finishInstall(fsys, dir); err != nil {
		return err
	}
	// These go first, since the old files can do with them and the new ones cannot do without.
	if s.opts.Alone {
		v, err := readVote(fsys, s.staged.Dir)
		if err != nil {
			return err
		}
		if err := writeVote(fsys, dir, v); err != nil {
			return err
		}
	}
	if err := copyFiles(fsys, s.join(damagedDir), filepath.Join(dir, damagedDir), func(string) bool { return false }); err != nil {
		return err
	}
	h := ReadHealth(fsys, dir)
	if s.opts.Alone {
		h.Damage, h.Reindexed = nil, s.reindexed
	}
	// The losses come last, so that they are remembered longest.
	for _, lost := range []bool{false, true} {
		for _, e := range s.Events {
			if e.Lost == lost {
				h.AddEvent(e)
			}
		}
	}
	if err := WriteHealth(fsys, dir, h); err != nil {
		return err
	}
	if err := fsys.Rename(s.staged.Dir, filepath.Join(dir, installingDir)); err != nil {
		return err
	}
	return finishInstall(fsys, dir)
}

// Discard removes the repaired copy.
func (s *StagedRepair) Discard() error { return s.own.FS.RemoveAll(s.staged.Dir) }
