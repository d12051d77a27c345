package commitlog

import (
	"bytes"
	"cmp"
	"context"

	"github.com/gantrymq/gantry/internal/command"
)

const badSeal = "the segment's seal is not valid"

// A Fault is damage that covers the positions from its Position up to End, and the entries from
// FirstIndex up to NextIndex.
type Fault struct {
	CorruptionError
	End                   command.Position
	FirstIndex, NextIndex uint64
	Whole                 bool // no entry has lost anything, so [Log.Mend] needs no source
	Fatal                 bool // it is in the way of a replay from what was applied when the log was opened
	FileMissing           bool
	Unreadable            bool // the disk could not read some of the file, which may pass
	// Only [Open] and [Inspect] set these two.
	Synced bool // it is known to have been synced, and so is no torn write
	Tail   bool // it ends the log, and the log may have gone on past it
}

// Reaches reports whether the fault can make a read at a position fail. A read walks the frames from the
// previous mark, so the effect extends a little past End.
func (f *Fault) Reaches(at command.Position) bool {
	return at >= f.Position && (at < f.End || at-f.End < markSpacing)
}

// faultOf describes a stretch that has a flaw.
func (w *walker) faultOf(st *stretch) Fault {
	s := w.segment
	at := st.Position
	if at == st.End && at > s.base {
		at-- // an empty frame can lie at the end, which is the next segment's position
	}
	return Fault{
		CorruptionError: CorruptionError{Path: s.path, Offset: st.offset, Position: at, Reason: st.flaw},
		End:             st.End, FirstIndex: st.Index, NextIndex: st.NextIndex, Whole: st.State == Sound || st.isEmpty(),
		FileMissing: w.file == nil, Unreadable: w.file != nil && w.file.unreadable,
	}
}

// A segmentSnapshot is a segment as far as it reached at one moment.
type segmentSnapshot struct {
	*segment
	extent // shadows the segment's own extent, which may grow
	isLast bool
	cuts   uint64
}

func (l *Log) snapshotOf(s *segment) segmentSnapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	return segmentSnapshot{segment: s, extent: s.extent, isLast: s == l.last(), cuts: l.cuts}
}

func (l *Log) snapshotAt(at command.Position) segmentSnapshot {
	l.mu.Lock()
	s := l.segmentAt(at)
	l.mu.Unlock()
	return l.snapshotOf(s)
}

// changed reports whether what a snapshot covers may have been removed or replaced.
func (l *Log) changed(s segmentSnapshot) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.removed.Load() || l.cuts != s.cuts || l.closed
}

// Checked is the result of checking one segment.
type Checked struct {
	Start, End command.Position
	Last       bool // it is the log's last segment
	Faults     []Fault
}

// Check reads all of the segment that holds a position, or of the first segment if the position is trimmed.
// It calls pace, if that is set, with the bytes that it has read. It fails with [ErrTrimmed] if the
// segment changes meanwhile other than by appends.
func (l *Log) Check(ctx context.Context, at command.Position, pace func(bytes int64) error) (Checked, error) {
	s := l.snapshotAt(at)
	c := Checked{Start: s.base, End: s.end, Last: s.isLast}
	w, err := l.openWalker(s.segment)
	if err != nil {
		return c, err
	}
	defer w.close()
	c.Faults = w.checkEnds(s)
	err = w.each(s.extent, func(st *stretch) error {
		if st.flaw != "" {
			fault := w.faultOf(st)
			fault.Fatal = !fault.Whole && fault.NextIndex-1 > l.opts.Applied
			c.Faults = append(c.Faults, fault)
		}
		if pace == nil {
			return ctx.Err()
		}
		return cmp.Or(ctx.Err(), pace(w.bytes-st.offset))
	})
	if l.changed(s) {
		return c, ErrTrimmed
	}
	return c, err
}

// checkEnds checks a segment's header and seal.
func (w *walker) checkEnds(s segmentSnapshot) (faults []Fault) {
	add := func(offset int64, reason string) {
		faults = append(faults, Fault{CorruptionError: *s.corruption(offset, s.base, reason), End: s.base, Whole: true})
	}
	if w.file == nil {
		if s.end == s.base && s.nextIndex == s.firstIndex {
			add(0, fileIsGone)
		}
		return faults
	}
	if !bytes.Equal(w.read(0, segmentHeaderBytes), s.encode()) {
		add(0, "the segment header is not valid")
	}
	if s.isLast {
		return faults
	}
	if _, sealed := s.readSeal(w.file, w.limit, true); !sealed {
		add(s.bytes, badSeal)
	}
	return faults
}
