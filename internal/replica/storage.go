package replica

import (
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// storage implements [raft.Storage] over the commit log. It maintains
//
//	FirstIndex-1 <= applied.Index <= lastIndex
type storage struct {
	log       *commitlog.Log
	vote      vote
	applied   appliedState
	lastIndex uint64
	// terms has the first index of each term, from some entry on to the last.
	terms []termStart
	// recent ends at lastIndex and holds the unapplied entries that this process
	// wrote, so that they need not be read back.
	recent []*raftpb.Entry
	// owner is told of the damage that Raft meets.
	owner interface {
		ReportCorruption(error)
		maySnapshot() (may, damaged bool)
	}
}

const (
	maxTerms  = 64
	maxRecent = 16
)

type termStart struct{ index, term uint64 }

// reload forgets what it knew of the log, and reads its end again.
func (s *storage) reload() {
	s.lastIndex, s.terms, s.recent = s.log.Bounds().NextIndex-1, nil, nil
	if last := s.lastKnown(s.lastIndex); last.Index == s.lastIndex {
		s.terms = []termStart{{last.Index, last.Term}}
	}
}

// append writes an entry, replacing any entries at its index or later.
func (s *storage) append(e *raftpb.Entry) error {
	if index := e.GetIndex(); index <= s.lastIndex {
		if index <= s.applied.Index {
			return fmt.Errorf("entry %d cannot be replaced: entry %d is applied", index, s.applied.Index)
		}
		if err := s.log.TruncateFrom(index); err != nil {
			return err
		}
		s.recent = s.recent[:max(0, len(s.recent)-int(s.lastIndex+1-index))]
		s.recent = slices.Clip(s.recent)
		s.lastIndex = index - 1
		s.terms = slices.DeleteFunc(s.terms, func(t termStart) bool { return t.index >= index })
	}
	_, err := s.log.Append(commitlog.Entry{Term: e.GetTerm(), Index: e.GetIndex(), Kind: commitlog.Kind(e.GetType()), Payload: e.Data})
	if err != nil {
		return err
	}
	if n := len(s.terms); n == 0 || s.terms[n-1].term != e.GetTerm() {
		s.terms = append(s.terms[max(0, n-maxTerms):], termStart{e.GetIndex(), e.GetTerm()})
	}
	s.lastIndex = e.GetIndex()
	s.recent = append(s.recent, e)
	// A replica that replays or catches up may write many entries before it applies any.
	if len(s.recent) > maxRecent {
		s.recent = slices.Clone(s.recent[1:])
	}
	return nil
}

func (s *storage) markApplied(e *raftpb.Entry) {
	s.applied.Index, s.applied.Term = e.GetIndex(), e.GetTerm()
	s.applied.Position += command.Position(len(e.Data))
	if len(s.recent) > 0 && s.recent[0].GetIndex() == e.GetIndex() {
		s.recent = s.recent[1:]
	}
}

// InitialState returns the highest commit index that is stored, which may be behind the group's.
func (s *storage) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	return &raftpb.HardState{Term: new(s.vote.Term), Vote: new(s.vote.For), Commit: new(max(s.applied.Index, s.vote.Commit))},
		s.applied.snapshot().Metadata.ConfState, nil
}

// FirstIndex leaves out the log's first entry unless the term before it is known.
func (s *storage) FirstIndex() (uint64, error) {
	first := s.log.Bounds().FirstIndex
	if before := first - 1; before == initialIndex || before == s.applied.Index || len(s.terms) > 0 && before >= s.terms[0].index {
		return first, nil
	}
	return first + 1, nil
}

func (s *storage) LastIndex() (uint64, error) { return s.lastIndex, nil }

func (s *storage) Term(index uint64) (uint64, error) {
	if index > s.lastIndex {
		return 0, raft.ErrUnavailable
	}
	term, err := s.term(index)
	return term, s.readError(index, err)
}

func (s *storage) term(index uint64) (uint64, error) {
	switch {
	case index > s.lastIndex:
		return 0, raft.ErrUnavailable
	case index == s.applied.Index:
		return s.applied.Term, nil
	case index == initialIndex:
		return initialTerm, nil
	}
	for _, t := range slices.Backward(s.terms) {
		if index >= t.index {
			return t.term, nil
		}
	}
	return s.log.Term(index)
}

// lastKnown returns the last entry up to an index whose term can be read.
func (s *storage) lastKnown(index uint64) commitlog.EntryID {
	for ; index > s.applied.Index; index-- {
		if term, err := s.term(index); err == nil {
			return commitlog.EntryID{Index: index, Term: term}
		}
	}
	return s.applied.point().EntryID
}

func (s *storage) Entries(lo, hi, limitBytes uint64) ([]*raftpb.Entry, error) {
	switch firstRecent := s.lastIndex + 1 - uint64(len(s.recent)); {
	case hi > s.lastIndex+1:
		return nil, raft.ErrUnavailable
	case lo >= firstRecent:
		entries, size := s.recent[lo-firstRecent:hi-firstRecent], uint64(0)
		for i, e := range entries {
			size += uint64(len(e.Data))
			if size >= limitBytes {
				entries = entries[:i+1]
				break
			}
		}
		return slices.Clip(entries), nil
	}
	entries, err := s.read(lo, hi, limitBytes)
	return entries, s.readError(lo, err)
}

func (s *storage) read(lo, hi, limitBytes uint64) ([]*raftpb.Entry, error) {
	stored, err := s.log.Entries(lo, hi, int64(min(limitBytes, math.MaxInt64)))
	if err != nil {
		return nil, err
	}
	entries := make([]*raftpb.Entry, len(stored))
	for i, e := range stored {
		entries[i] = &raftpb.Entry{Term: new(e.Term), Index: new(e.Index), Type: raftpb.EntryType(e.Kind).Enum(), Data: e.Payload}
	}
	return entries, nil
}

// readError reports an unreadable entry to Raft as compacted if it is applied, since only another replica
// can need it. An unreadable entry that is not yet applied takes this replica out of its group.
func (s *storage) readError(index uint64, err error) error {
	switch {
	case err == nil:
		return nil
	case index > s.applied.Index:
		panic(readFailure{err})
	}
	s.owner.ReportCorruption(err)
	return raft.ErrCompacted
}

// Snapshot returns only metadata. The content is streamed separately, and may be newer.
func (s *storage) Snapshot() (*raftpb.Snapshot, error) {
	if may, _ := s.owner.maySnapshot(); !may {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return s.applied.snapshot(), nil
}

// A readFailure carries a storage error out through Raft in a panic, to be recovered and reported as an
// error. Raft itself would panic on any storage error that it does not know.
type readFailure struct{ err error }

func recoverReadFailure(err *error) {
	switch recovered := recover().(type) {
	case nil:
	case readFailure:
		*err = recovered.err
	default:
		panic(recovered)
	}
}
