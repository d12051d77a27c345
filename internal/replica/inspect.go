package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// activeDir returns the directory of the log or the state that a start would use. That is the snapshot's,
// if an installation was interrupted.
func activeDir(fsys disk.FS, dir, name string) string {
	staged := filepath.Join(dir, installingDir, name)
	if installing, _ := disk.Exists(fsys, staged); installing {
		return staged
	}
	return filepath.Join(dir, name)
}

// CheckFormat returns an error if a newer Gantry wrote any part of a replica, which must not be open. It
// calls known for each command that is yet to be applied. It changes nothing, and leaves corruption for
// [Open] to report.
func CheckFormat(fsys disk.FS, dir string, known func(t command.Type, body []byte) error) error {
	if _, err := readVote(fsys, dir); errors.Is(err, command.ErrNewer) {
		return err
	}
	var saved appliedState
	state, err := statedb.OpenReadOnly(fsys, activeDir(fsys, dir, stateDir))
	if err == nil {
		saved, err = readAppliedState(state, nil)
		err = errors.Join(err, state.Close())
	}
	if errors.Is(err, command.ErrNewer) {
		return err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		saved.Index = math.MaxUint64 // the state is unreadable, so no entry is known to be unapplied
	}
	return eachUnapplied(fsys, dir, saved.Index, func(commands []byte) error { return command.Each(commands, known) })
}

func eachUnapplied(fsys disk.FS, dir string, applied uint64, visit func(commands []byte) error) error {
	logs := activeDir(fsys, dir, logDir)
	return commitlog.Skim(fsys, logs, applied, func(e commitlog.Entry) (err error) {
		switch t := raftpb.EntryType(e.Kind); t {
		case raftpb.EntryNormal:
			err = visit(e.Payload)
		case raftpb.EntryConfChange:
		default:
			err = unknownEntry(t)
		}
		if err != nil {
			err = fmt.Errorf("%s, at log position %d: %w", logs, e.Position, err)
		}
		return err
	})
}

// A Part is one of the things in a replica's directory.
type Part int

// The parts.
const (
	LogPart Part = iota
	StatePart
	VotePart
	HealthPart
)

// A Fault is corruption in a part. Only a fault in the log has positions.
type Fault struct {
	commitlog.Fault
	Part Part
}

// An Inspection is the result of checking all the files of a replica that is not open.
type Inspection struct {
	Faults    []Fault
	TornBytes int64  // at the end of the log, which a start would trim
	Members   int    // 0 if the state does not say
	Sole      uint64 // the id of the only member, or 0
	StateDir  string
	Health    Health // as the replica last recorded it

	// State or Log is nil if it cannot be read at all.
	State *statedb.DB
	Log   *commitlog.Log

	cfg          Config
	applied      appliedState
	appliedKnown bool
	log          *commitlog.Inspection
}

// Inspect checks a replica's files and changes nothing. The inspection must be closed.
func Inspect(ctx context.Context, cfg Config) (*Inspection, error) {
	cfg.FS, cfg.Logger = disk.ReadOnly(cfg.FS), slog.New(slog.DiscardHandler)
	in := &Inspection{cfg: cfg, StateDir: activeDir(cfg.FS, cfg.Dir, stateDir)}
	v, err := readVote(cfg.FS, cfg.Dir)
	if err != nil {
		in.Add(VotePart, filepath.Join(cfg.Dir, voteFile), err)
	}
	if in.Health, err = readHealth(cfg.FS, cfg.Dir); err != nil {
		in.Add(HealthPart, filepath.Join(cfg.Dir, healthFile), err)
	}
	started := v.Term != initialTerm
	err = in.inspectState(ctx, started)
	if err == nil {
		err = in.inspectLog(ctx, started)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	if in.appliedKnown {
		m := membersAfter(cfg.FS, activeDir(cfg.FS, cfg.Dir, logDir), in.applied, v.Commit)
		in.Members = len(m.Voters) + len(m.Learners)
		if len(m.Voters) == 1 && len(m.Learners) == 0 {
			in.Sole = m.Voters[0]
		}
	}
	if in.Log == nil || in.Has(VotePart) || slices.ContainsFunc(in.Faults, func(f Fault) bool { return f.Fatal }) {
		return in, nil
	}
	s := &storage{log: in.Log, applied: in.applied}
	s.reload()
	if last := s.lastKnown(s.lastIndex); v.Commit > s.lastIndex {
		in.addFatal(fmt.Errorf("the log ends before entry %d, which was committed", v.Commit))
	} else if acknowledged, _ := in.Log.Acknowledged(); last.Before(acknowledged) && !in.Has(LogPart) {
		in.addFatal(fmt.Errorf("the log ends at entry %d, short of what this replica has acknowledged", last.Index))
	} else if v.Term < last.Term {
		in.Add(VotePart, filepath.Join(cfg.Dir, voteFile), fmt.Errorf("it is missing or stale: it has term %d and the log has term %d", v.Term, last.Term))
	}
	return in, nil
}

// Add notes a fault that has no position.
func (in *Inspection) Add(part Part, path string, cause error) {
	corruption := commitlog.CorruptionError{Path: path, Offset: -1, Reason: cause.Error()}
	in.Faults = append(in.Faults, Fault{Fault: commitlog.Fault{CorruptionError: corruption}, Part: part})
}

func (in *Inspection) addFatal(cause error) {
	in.Add(LogPart, activeDir(in.cfg.FS, in.cfg.Dir, logDir), cause)
	in.Faults[len(in.Faults)-1].Fatal = true
}

// MissesStart notes that the state refers to a position before the log, and returns the fault's index in Faults.
func (in *Inspection) MissesStart() int {
	in.addFatal(fmt.Errorf("the segments before position %d are missing", in.Log.Bounds().Start))
	return len(in.Faults) - 1
}

// Has reports whether there is a fault in a part.
func (in *Inspection) Has(part Part) bool {
	return slices.ContainsFunc(in.Faults, func(f Fault) bool { return f.Part == part })
}

func (in *Inspection) inspectState(ctx context.Context, started bool) (err error) {
	if in.cfg.founders() != nil {
		in.applied = appliedState{Index: initialIndex, Term: initialTerm, Voters: in.cfg.founders()}
	}
	in.State, err = statedb.OpenReadOnly(in.cfg.FS, in.StateDir)
	if err != nil {
		switch {
		case !errors.Is(err, fs.ErrNotExist):
			in.Add(StatePart, in.StateDir, err)
		case started:
			in.Add(StatePart, in.StateDir, errors.New("the state is missing"))
		default:
			in.appliedKnown = true
		}
		return nil
	}
	if err := in.State.CheckTables(ctx, func(path string, cause error) { in.Add(StatePart, path, cause) }); err != nil {
		return err
	}
	if saved, err := readAppliedState(in.State, in.cfg.founders()); err == nil {
		in.applied, in.appliedKnown = saved, true
	} else if !in.Has(StatePart) {
		in.Add(StatePart, in.StateDir, err)
	}
	return nil
}

func (in *Inspection) inspectLog(ctx context.Context, started bool) (err error) {
	in.log, err = commitlog.Inspect(ctx, commitlog.Options{
		FS: in.cfg.FS, Dir: activeDir(in.cfg.FS, in.cfg.Dir, logDir), Applied: in.applied.Index, AppliedEnd: in.applied.Position, Logger: in.cfg.Logger,
	})
	if errors.Is(err, fs.ErrNotExist) || err == nil && started && in.log.Log == nil && len(in.log.Faults) == 0 {
		in.addFatal(errors.New("the log is missing"))
		return nil
	} else if err != nil {
		return err
	}
	in.Log, in.TornBytes = in.log.Log, in.log.TornBytes
	for _, f := range in.log.Faults {
		in.Faults = append(in.Faults, Fault{f, LogPart})
	}
	if in.Log != nil && !in.Has(StatePart) {
		if gap := in.log.GapAfterState(); gap != nil {
			in.addFatal(errors.New(gap.Reason))
		}
	}
	return nil
}

// MayMendAsMember reports whether there are faults in the log, and all lie in what the replica has applied. Mending them
// then removes no sign that it has lost a promise to the other members.
func (in *Inspection) MayMendAsMember() bool {
	return len(in.Faults) > 0 && !slices.ContainsFunc(in.Faults, func(f Fault) bool { return f.Part != LogPart || f.Fatal || f.Tail })
}

// CompareHistory is [commitlog.Files.Compare] with the log of the replica in another directory.
func (in *Inspection) CompareHistory(dir string) (same, known bool, _ error) {
	if in.Log == nil {
		return false, false, nil
	}
	return commitlog.Files{FS: in.cfg.FS, Dir: filepath.Join(dir, logDir)}.Compare(in.Log)
}

// EachUnapplied visits the commands that a start would replay, as far as they are intact.
func (in *Inspection) EachUnapplied(visit func(commands []byte) error) error {
	return eachUnapplied(in.cfg.FS, in.cfg.Dir, in.applied.Index, visit)
}

// Close closes the files.
func (in *Inspection) Close() {
	if in.State != nil {
		_ = in.State.Close() // it was only read
	}
	if in.log != nil {
		in.log.Close()
	}
}
