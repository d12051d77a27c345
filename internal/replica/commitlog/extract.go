package commitlog

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
)

// Retain protects the entries from an index on from trims and rewrites, for a replica that has yet to be
// sent them. It replaces the previous call's index.
func (l *Log) Retain(from uint64) { l.retainFrom.Store(from) }

// retained reports whether Retain protects any entry of a sealed segment.
func (l *Log) retained(s *segment) bool { return s.nextIndex > l.retainFrom.Load() }

// An Extract is the files of a log as they were at one moment, up to an entry.
type Extract struct {
	log      *Log
	segments []*segment
	last     extent // of the last segment
}

// Extract returns the files of a log that starts at or before a position and ends with an entry. That
// entry must not be truncated while the extract is in use.
func (l *Log) Extract(start command.Position, through uint64) (Extract, error) {
	l.replacing.Lock() // waits for a trim or rewrite that began before Retain was called
	l.mu.Lock()
	segments := slices.DeleteFunc(slices.Clone(l.segments), func(s *segment) bool { return s.firstIndex > through+1 })
	l.mu.Unlock()
	l.replacing.Unlock()
	if len(segments) == 0 || segments[0].base > start {
		return Extract{}, ErrTrimmed
	}
	last, err := l.extentThrough(segments[len(segments)-1], through)
	return Extract{l, segments, last}, err
}

// Visit verifies each file from end to end, and then visits it. Unless [Log.Retain] protects the log, it
// may fail with [ErrTrimmed]. Damage is tolerated up to an index.
func (x Extract) Visit(corruptThrough uint64, visit func(name string, content io.Reader) error) error {
	return x.walk(corruptThrough, func(*Piece) error { return nil }, visit)
}

// walk visits the pieces of each segment, and then its file.
func (x Extract) walk(corruptThrough uint64, visitPiece func(*Piece) error, visitFile func(string, io.Reader) error) error {
	for i, s := range x.segments {
		end := x.last
		if i < len(x.segments)-1 {
			end = x.log.snapshotOf(s).extent
		}
		if err := x.walkSegment(s, end, corruptThrough, visitPiece, visitFile); err != nil {
			return err
		}
	}
	return nil
}

func (x Extract) walkSegment(
	s *segment, end extent, corruptThrough uint64, visitPiece func(*Piece) error, visitFile func(string, io.Reader) error,
) error {
	w, err := x.log.openWalker(s)
	if err != nil {
		return err
	}
	defer w.close()
	bytes := w.limit
	if s == x.segments[len(x.segments)-1] {
		bytes = end.bytes
	}
	err = w.each(end, func(st *stretch) error {
		if fault := w.faultOf(st); st.flaw != "" && !fault.Whole && fault.NextIndex-1 > corruptThrough {
			return &fault.CorruptionError
		}
		return visitPiece(&st.Piece)
	})
	if err != nil || w.file == nil {
		return err
	}
	return visitFile(filepath.Base(s.path), io.NewSectionReader(w.file, 0, bytes))
}

// extentThrough returns how much of a segment comes before the entry after an index.
func (l *Log) extentThrough(s *segment, index uint64) (extent, error) {
	if s.firstIndex > index {
		return s.emptyExtent(), nil
	}
	r := l.NewReader()
	defer r.Close()
	f, offset, err := r.find(index)
	return f.extentThrough(offset), err
}
