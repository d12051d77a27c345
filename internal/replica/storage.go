package replica

import (
	"fmt"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/commitlog"
)

// storage shows the commit log to Raft. With no follower to feed, Raft needs no
// entry that has been applied, so its log starts right after those:
//
//	applied.Index < FirstIndex <= lastIndex+1
type storage struct {
	log                 *commitlog.Log
	vote                vote
	applied             progress
	lastIndex, lastTerm uint64
	// recent ends at lastIndex and holds the unapplied entries that this process
	// wrote, so that they need not be read back.
	recent []*raftpb.Entry
}

func newStorage(log *commitlog.Log, v vote, applied progress) (*storage, error) {
	s := &storage{log: log, vote: v, applied: applied, lastIndex: log.Bounds().NextIndex - 1, lastTerm: applied.Term}
	if s.lastIndex > applied.Index {
		last, err := log.Entries(s.lastIndex, s.lastIndex+1, 0)
		if err != nil {
			return nil, err
		}
		s.lastTerm = last[0].Term
	}
	if v.Term < s.lastTerm {
		return nil, fmt.Errorf("the %s file is missing or stale: it has term %d and the log has term %d", voteFile, v.Term, s.lastTerm)
	}
	return s, nil
}

func (s *storage) append(e *raftpb.Entry) error {
	_, err := s.log.Append(commitlog.Entry{Term: e.GetTerm(), Index: e.GetIndex(), Kind: commitlog.Kind(e.GetType()), Payload: e.Data})
	if err == nil {
		s.lastIndex, s.lastTerm, s.recent = e.GetIndex(), e.GetTerm(), append(s.recent, e)
	}
	return err
}

func (s *storage) markApplied(e *raftpb.Entry) {
	s.applied.Index, s.applied.Term = e.GetIndex(), e.GetTerm()
	s.applied.Position += commitlog.Position(len(e.Data))
	if len(s.recent) > 0 && s.recent[0].GetIndex() == e.GetIndex() {
		s.recent = s.recent[1:]
	}
}

// InitialState gives the applied index as the commit index, which is not stored.
func (s *storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	return &raftpb.HardState{Term: new(s.vote.Term), Vote: new(s.vote.For), Commit: new(s.applied.Index)},
		&raftpb.ConfState{Voters: s.applied.Voters}, nil
}

func (s *storage) FirstIndex() (uint64, error) { return s.applied.Index + 1, nil }

func (s *storage) LastIndex() (uint64, error) { return s.lastIndex, nil }

func (s *storage) Term(index uint64) (uint64, error) {
	switch index {
	case s.applied.Index:
		return s.applied.Term, nil
	case s.lastIndex:
		return s.lastTerm, nil
	}
	entries, err := s.Entries(index, index+1, 0)
	if err != nil {
		return 0, err
	}
	return entries[0].GetTerm(), nil
}

func (s *storage) Entries(lo, hi, limitBytes uint64) ([]*raftpb.Entry, error) {
	switch firstRecent := s.lastIndex + 1 - uint64(len(s.recent)); {
	case lo <= s.applied.Index:
		return nil, raft.ErrCompacted
	case hi > s.lastIndex+1:
		return nil, raft.ErrUnavailable
	case lo >= firstRecent:
		return s.recent[lo-firstRecent : hi-firstRecent : hi-firstRecent], nil
	}
	stored, err := s.log.Entries(lo, hi, clampBytes(limitBytes))
	if err != nil {
		panic(readFailure{err})
	}
	entries := make([]*raftpb.Entry, len(stored))
	for i, e := range stored {
		entries[i] = &raftpb.Entry{Term: new(e.Term), Index: new(e.Index), Type: raftpb.EntryType(e.Kind).Enum(), Data: e.Payload}
	}
	return entries, nil
}

func (s *storage) Snapshot() (*raftpb.Snapshot, error) {
	return nil, raft.ErrSnapshotTemporarilyUnavailable
}

// Raft panics on any storage error that it does not know. A readFailure is such
// an error on its way out through Raft, to be reported as what it is.
type readFailure struct{ err error }

func recoverReadFailure(err *error) {
	switch r := recover().(type) {
	case nil:
	case readFailure:
		*err = r.err
	default:
		panic(r)
	}
}
