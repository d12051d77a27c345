package replica

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// The functions of this file take a replica that is not open out of its Raft group, after a restore or the loss
// of a majority.

// The former members may have gone further than this replica knows. It skips this many terms and entries to be
// ahead of them all.
const (
	skippedTerms   = 1 << 16
	skippedEntries = 1 << 32
)

// A Standing is where a replica stands in its Raft group, by its own files.
type Standing struct {
	Voters, Learners    []uint64 // none if it has yet to be filled
	LastIndex, LastTerm uint64
}

// ReadStanding changes nothing, and reads only the log after the last checkpoint.
func ReadStanding(cfg Config) (Standing, error) {
	v, err := readVote(cfg.FS, cfg.Dir)
	if err != nil && !errors.Is(err, errVoteLost) {
		return Standing{}, err
	}
	saved := appliedState{Index: initialIndex, Term: initialTerm, Voters: cfg.founders()}
	state, err := statedb.OpenReadOnly(cfg.FS, activeDir(cfg.FS, cfg.Dir, stateDir))
	if err == nil {
		saved, err = readAppliedState(state, cfg.founders())
		err = errors.Join(err, state.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Standing{}, err
	}
	s := Standing{Voters: slices.Clone(saved.Voters), Learners: saved.Learners, LastIndex: saved.Index, LastTerm: saved.Term}
	err = commitlog.Skim(cfg.FS, activeDir(cfg.FS, cfg.Dir, logDir), saved.Index, func(e commitlog.Entry) error {
		s.LastIndex, s.LastTerm = e.Index, e.Term
		if raftpb.EntryType(e.Kind) != raftpb.EntryConfChange || e.Index > v.Commit {
			return nil
		}
		return s.apply(e.Payload)
	})
	return s, err
}

func (s *Standing) apply(encoded []byte) error {
	change := new(raftpb.ConfChange)
	if err := proto.Unmarshal(encoded, change); err != nil {
		return err
	}
	changed := func(id uint64) bool { return id == change.GetNodeId() }
	s.Voters, s.Learners = slices.DeleteFunc(s.Voters, changed), slices.DeleteFunc(s.Learners, changed)
	switch change.GetType() {
	case raftpb.ConfChangeAddNode:
		s.Voters = append(s.Voters, change.GetNodeId())
	case raftpb.ConfChangeAddLearnerNode:
		s.Learners = append(s.Learners, change.GetNodeId())
	}
	return nil
}

// MakeSoleVoter makes the configured node the only member of a replica's group, and leaves the log as it is. The
// replica must next be opened with [Peers.Restored], which commits every entry, and checkpointed.
func MakeSoleVoter(cfg Config) error {
	standing, err := ReadStanding(cfg)
	if err == nil {
		err = finishInstall(cfg.FS, cfg.Dir)
	}
	if err != nil {
		return err
	}
	state, err := statedb.Open(cfg.FS, filepath.Join(cfg.Dir, stateDir), 1<<20, cfg.Logger)
	if err != nil {
		return err
	}
	state.StopWaiting()
	self := []uint64{cfg.NodeID}
	saved, err := readAppliedState(state, self)
	if err == nil {
		saved.Voters, saved.Learners = self, nil
		err = state.Save(func(b statedb.Batch) error {
			row, err := json.Marshal(saved)
			b.Set(appliedStateKey, row)
			return err
		})
	}
	if err := errors.Join(err, state.Close()); err != nil {
		return err
	}
	v, _ := readVote(cfg.FS, cfg.Dir) // a damaged one is replaced
	return writeVote(cfg.FS, cfg.Dir, vote{Term: max(v.Term, standing.LastTerm) + skippedTerms, Commit: v.Commit})
}

// RestartLog gives a sole voter an empty log, at an index that no former member has reached. A member that returns
// is therefore sent a snapshot, which replaces any entries that it has and this replica lacks. The whole log must be
// checkpointed, and the state must not refer to it.
func RestartLog(cfg Config) error {
	staged := cfg
	staged.Dir = filepath.Join(cfg.Dir, incomingDir)
	if err := cfg.FS.RemoveAll(staged.Dir); err != nil {
		return err
	}
	state, err := statedb.OpenReadOnly(cfg.FS, filepath.Join(cfg.Dir, stateDir))
	if err != nil {
		return err
	}
	rows, err := state.View()
	if err == nil {
		err = errors.Join(stageWithEmptyLog(staged, rows), rows.Close())
	}
	if err := errors.Join(err, state.Close()); err != nil {
		return err
	}
	if err := cfg.FS.Rename(staged.Dir, filepath.Join(cfg.Dir, installingDir)); err != nil {
		return err
	}
	if err := disk.SyncDir(cfg.FS, cfg.Dir); err != nil {
		return err
	}
	return finishInstall(cfg.FS, cfg.Dir)
}

func stageWithEmptyLog(staged Config, rows *statedb.View) error {
	saved, err := readAppliedState(rows, nil)
	if err != nil {
		return err
	}
	saved.Index += skippedEntries
	row, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	u, err := NewUnpacker(staged, Layout{
		Segments: []commitlog.Boundary{{Base: saved.Position, FirstIndex: saved.Index + 1}}, LastIndex: saved.Index, LastTerm: saved.Term,
	})
	if err != nil {
		return err
	}
	err = writeRows(rows, u.Add)
	if err == nil {
		err = u.Add(rowsPart, command.AppendBytes(command.AppendBytes(nil, appliedStateKey), row))
	}
	if err == nil {
		err = u.Finish()
	}
	return errors.Join(err, u.Close())
}
