package commitlog

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// MaxSpan is the most positions that one segment can cover, since marks count from
// its first in 32 bits.
const MaxSpan = math.MaxUint32

// A Span describes a sealed segment.
type Span struct {
	Start, End command.Position
	HeldBytes  int64 // of payload: End - Start, minus what rewrites have dropped
}

// Sealed returns the segments that are no longer written to, in order, except those that [Log.Retain]
// protects.
func (l *Log) Sealed() []Span {
	l.mu.Lock()
	defer l.mu.Unlock()
	spans := make([]Span, 0, len(l.segments))
	for _, s := range l.segments[:len(l.segments)-1] {
		if !l.retained(s) {
			spans = append(spans, Span{Start: s.base, End: s.end, HeldBytes: int64(s.end-s.base) - s.dropped})
		}
	}
	return spans
}

// A KeepFunc is called with each payload of a rewrite, and calls keep for the byte ranges that stay, in
// order.
type KeepFunc func(at command.Position, payload []byte, keep func(start, end int)) error

// Rewrite replaces the sealed segments from one position to another with a single segment, which has only
// the bytes that keepFunc keeps, at the same positions. Raft must never need their entries again. Reads
// that are in progress in them finish.
//
// After an error the log is unchanged, or has failed; [ErrTrimmed] means that a trim or a Retain got there
// first. If keepFunc keeps everything, the segments stay as they are.
func (l *Log) Rewrite(from, to command.Position, keepFunc KeepFunc) error {
	l.rewriting.Lock()
	defer l.rewriting.Unlock()
	if err := l.err(); err != nil {
		return err
	}
	l.mu.Lock()
	first := slices.IndexFunc(l.segments, func(s *segment) bool { return s.base == from })
	next := slices.IndexFunc(l.segments, func(s *segment) bool { return s.base == to })
	if from < l.segments[0].base {
		l.mu.Unlock()
		return ErrTrimmed
	}
	if first < 0 || next <= first || to-from > MaxSpan {
		l.mu.Unlock()
		return fmt.Errorf("positions %d to %d are not sealed segments that one can replace", from, to)
	}
	old := slices.Clone(l.segments[first:next])
	l.mu.Unlock()

	s, err := l.writeRewritten(old, keepFunc)
	// The lock is taken only now, since it makes a trim wait, and with it the next checkpoint.
	l.replacing.Lock()
	defer l.replacing.Unlock()
	if old[0].removed.Load() || l.retained(old[len(old)-1]) {
		err = ErrTrimmed
	}
	err = cmp.Or(err, l.err())
	if err != nil || s.dropped == 0 {
		l.discardStaged()
		return err
	}
	if err := l.swap(old, s); err != nil {
		return l.fail(err)
	}
	return nil
}

// writeRewritten writes and syncs the segment that is to replace the old ones.
func (l *Log) writeRewritten(old []*segment, keepFunc KeepFunc) (_ *segment, err error) {
	last := old[len(old)-1]
	b, err := l.newBuilder(old[0])
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.file.Close()) }()
	for _, source := range old {
		err := l.eachPayload(source, func(at command.Position, payload []byte) error {
			var from, to int // adjacent ranges share a frame
			flush := func() { b.keep(at+command.Position(from), payload[from:to], last.nextIndex) }
			err := keepFunc(at, payload, func(start, end int) {
				if start != to {
					flush()
					from = start
				}
				to = end
			})
			flush()
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	b.dropTo(last.end, last.nextIndex)
	b.seal()
	return b.segment, b.sync()
}

// eachPayload checks the payloads of a sealed segment, and visits those that are not
// Raft's own. Each is valid during its visit.
func (l *Log) eachPayload(s *segment, visit func(command.Position, []byte) error) error {
	w, err := l.openWalker(s)
	if err != nil {
		return err
	}
	defer w.close()
	return w.each(l.snapshotOf(s).extent, func(st *stretch) error {
		if fault := w.faultOf(st); st.flaw != "" && !fault.Whole {
			return &fault.CorruptionError
		}
		if st.State != Sound || !st.hasCommands() {
			return nil
		}
		return visit(st.Position, st.Payload)
	})
}

// swap replaces the old segments with a staged one. The rename is the commit point: recovery removes any
// old segments that a crash leaves after it.
func (l *Log) swap(old []*segment, s *segment) error {
	l.renaming.Lock()
	err := l.opts.FS.Rename(l.stagedPath(), s.path)
	if err == nil {
		l.mu.Lock()
		for _, replaced := range old {
			l.markRemoved(replaced)
		}
		index := slices.Index(l.segments, old[0])
		l.segments = slices.Replace(l.segments, index, index+len(old), s)
		l.findFirstIndex()
		l.mu.Unlock()
	}
	l.renaming.Unlock()
	if err != nil {
		return err
	}
	if err := disk.SyncDir(l.opts.FS, l.opts.Dir); err != nil {
		return err
	}
	for _, replaced := range old[1:] {
		if err := l.remove(replaced.path); err != nil {
			return err
		}
	}
	return nil
}
