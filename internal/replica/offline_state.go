package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// foundDir is where a staged repair keeps the rows from which it builds a state.
const foundDir = "found"

// replaceState gives the copy a state in place of the damaged one in a directory. The log has entries from
// firstIndex on, and some faults.
//
// A replay is exact, so it is the first choice: of the whole log, or from the backup's checkpoint. The second is
// what can be read of the damaged state.
func (s *StagedRepair) replaceState(ctx context.Context, damaged string, firstIndex uint64, faults []commitlog.Fault) error {
	base, err := s.backupCheckpoint()
	if err != nil {
		return err
	}
	if firstIndex == initialIndex+1 && !s.blocksReplay(faults, initialIndex) || base.Index < firstIndex-1 {
		base = appliedState{Index: initialIndex}
	}
	reaches := base.Index >= firstIndex-1 && base.Index > s.reindexed
	if reaches && !s.blocksReplay(faults, base.Index) {
		return s.startFrom(base)
	}

	found, err := s.openState(foundDir)
	if err != nil {
		return err
	}
	exact, err := s.salvageState(ctx, damaged, found)
	if err := errors.Join(err, found.Close()); err != nil {
		return err
	}
	switch {
	case s.opts.Reindex != nil:
		return s.own.FS.RemoveAll(s.join(foundDir))
	case exact:
		return s.own.FS.Rename(s.join(foundDir), s.join(stateDir))
	case reaches: // the replay may be able to restore the damaged entries
		return s.startFrom(base)
	}
	return fmt.Errorf("some rows of %s are lost, and the log no longer has the changes that made them; "+
		"give a recent backup with --backup, or restore one", damaged)
}

// backupCheckpoint returns the zero value if there is no backup.
func (s *StagedRepair) backupCheckpoint() (appliedState, error) {
	if s.opts.Backup == "" {
		return appliedState{}, nil
	}
	state, err := statedb.OpenReadOnly(s.own.FS, filepath.Join(s.opts.Backup, stateDir))
	if err != nil {
		return appliedState{}, err
	}
	applied, err := readAppliedState(state, nil)
	return applied, errors.Join(err, state.Close())
}

// blocksReplay reports whether a replay after an index would lack entries that the damaged state may have had.
func (s *StagedRepair) blocksReplay(faults []commitlog.Fault, after uint64) bool {
	return slices.ContainsFunc(faults, func(f commitlog.Fault) bool {
		return !f.Whole && f.Synced && f.NextIndex-1 > after && (!s.known || f.FirstIndex <= s.applied.Index)
	})
}

// startFrom prepares a replay from the backup's checkpoint, or from no state.
func (s *StagedRepair) startFrom(base appliedState) error {
	if base.Index == initialIndex {
		s.Note(false, "rebuilt the state from the whole log")
		return nil
	}
	s.Note(false, "rebuilt the state from the backup's, and the log after it")
	return copyState(s.own.FS, filepath.Join(s.opts.Backup, stateDir), s.join(stateDir))
}

// salvageState copies the rows that can be read, and reports whether they are all. It has a state that refers to the
// log reindexed, which also checks the rows against the log.
func (s *StagedRepair) salvageState(ctx context.Context, damaged string, found *statedb.DB) (exact bool, _ error) {
	salvaged, err := statedb.Salvage(ctx, s.own.FS, damaged, found)
	if err != nil {
		return false, err
	}
	applied, err := readAppliedState(found, nil)
	if err != nil {
		return false, err
	}
	checkpointed := applied.Index >= s.applied.Index && applied.Index > 0 && !salvaged.Key(appliedStateKey)
	if checkpointed {
		s.applied, s.known = applied, true
	} else if !salvaged.Key(appliedStateKey) {
		salvaged.AddAll() // the missing part of the log may have changed any row
		s.Note(true, "the state ends at log position %d, and the log starts later: what was written between is lost", applied.Position)
	}
	exact = !salvaged.Any()
	if exact {
		s.Note(false, "read every row of the damaged state, and wrote them again")
	} else if s.opts.Reindex != nil {
		s.Note(false, "rebuilt the state from its sound rows and the log")
	}
	if s.opts.Reindex == nil {
		return exact, nil
	}
	return exact, s.reindex(ctx, &Reindexing{Found: found, Doubts: salvaged, Checkpointed: checkpointed})
}

func (s *StagedRepair) openState(name string) (*statedb.DB, error) {
	state, err := statedb.Open(s.own.FS, s.join(name), s.own.CacheBytes, s.own.Logger)
	if err == nil {
		state.StopWaiting() // for disk space, which nothing would free
	}
	return state, err
}

// makeAlone makes this node the only member in the copy's checkpoint. A backup's may be of a larger group, or of
// another node.
func (s *StagedRepair) makeAlone() error {
	state, err := s.openState(stateDir)
	if err != nil {
		return err
	}
	self := []uint64{s.own.NodeID}
	applied, err := readAppliedState(state, self)
	if err == nil {
		applied.Voters, applied.Learners = self, nil
		err = state.Save(func(b statedb.Batch) error {
			row, err := json.Marshal(applied)
			b.Set(appliedStateKey, row)
			return err
		})
	}
	return errors.Join(err, state.Close())
}

// reindexOwn reindexes the copy's own state, which is sound.
func (s *StagedRepair) reindexOwn(ctx context.Context) error {
	if err := s.own.FS.Rename(s.join(stateDir), s.join(foundDir)); err != nil {
		return err
	}
	found, err := statedb.OpenReadOnly(s.own.FS, s.join(foundDir))
	if err != nil {
		return err
	}
	return errors.Join(s.reindex(ctx, &Reindexing{Found: found, Doubts: new(statedb.Doubts), Checkpointed: true}), found.Close())
}

func (s *StagedRepair) reindex(ctx context.Context, x *Reindexing) error {
	state, err := s.openState(stateDir)
	if err != nil {
		return err
	}
	err = s.withLog(func(log *commitlog.Log) error {
		if !x.Checkpointed {
			whole := &storage{log: log, applied: s.applied}
			whole.reload()
			s.applied = appliedState{Index: whole.lastIndex, Term: max(initialTerm, whole.lastKnown(whole.lastIndex).Term), Position: log.Bounds().End}
		}
		if x.Doubts.Any() {
			s.reindexed = s.applied.Index
		}
		x.applied, x.End = s.applied, s.applied.Position
		x.Replica = new(Replica)
		x.Replica.files.Store(&files{log: log, state: state})
		return s.opts.Reindex(ctx, x)
	})
	return errors.Join(err, state.Close())
}
