package commitlog

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// Open recovers the log in a directory, or starts one if the directory is empty.
//
// A write that was cut short before it was acknowledged is trimmed. Any other damage stays as it is, fails
// only the reads that reach it, and is listed by [Log.Faults]. Open fails with a [CorruptionError], and
// changes nothing, if the segments contradict each other or start after what was applied.
func Open(opts Options) (*Log, error) {
	rec, err := load(opts)
	if err == nil {
		err = rec.prepare()
	}
	if err != nil {
		rec.closeFiles()
		return nil, err
	}
	return rec.Log, nil
}

// Faults returns the damage that Open found. It read all of the last segment, and only the ends of the others.
func (l *Log) Faults() []Fault { return l.faults }

// A recovery is a log that has been read from its files, and not yet changed.
type recovery struct {
	*Log
	leftovers []string // of a rewrite that a crash interrupted
	// These are offsets in the last segment.
	fileBytes  int64
	syncedTo   int64 // as far as its frames say
	entriesEnd int64
}

func load(opts Options) (*recovery, error) {
	rec := &recovery{Log: &Log{opts: opts, firstIndex: opts.Applied + 1, closing: make(chan struct{})}}
	rec.Retain(math.MaxUint64)
	rec.ack.found, rec.ack.known = ReadAcknowledged(opts.FS, opts.Dir)
	names, err := segmentNames(opts.FS, opts.Dir)
	if err != nil {
		return rec, err
	}
	for i, name := range names {
		if err := rec.loadSegment(filepath.Join(opts.Dir, name), i == len(names)-1); err != nil {
			return rec, err
		}
	}
	if len(names) > 0 {
		rec.findFirstIndex()
	}
	return rec, nil
}

func (rec *recovery) loadSegment(path string, isLast bool) error {
	file, fileBytes, err := rec.openFile(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	s := &segment{path: path}
	w := newWalker(s, file, fileBytes)
	if err := rec.readHeader(w); err != nil {
		return err
	}
	if n := len(rec.segments); n > 0 && rec.last().rewritten && s.base < rec.last().end && !isLast {
		rec.leftovers = append(rec.leftovers, path)
		return nil
	}
	if err := rec.bridgeTo(s); err != nil {
		return err
	}
	rec.segments = append(rec.segments, s)
	if isLast {
		return rec.loadLast(w)
	}
	var sealed bool
	s.extent, sealed = s.readSeal(file, fileBytes, false)
	if !sealed {
		for more := true; more; {
			_, more = w.next()
		}
		s.extent, s.unsealed = w.extent, true
		s.marks = nil
		rec.addFault(Fault{CorruptionError: *s.corruption(s.bytes, s.base, badSeal), End: s.base, Whole: true})
	}
	return w.err()
}

// readHeader gives the walker's segment its header. A damaged one is made up from the file's name, the
// segment before it and its frames.
func (rec *recovery) readHeader(w *walker) (err error) {
	s := w.segment
	s.segmentHeader, err = decodeSegmentHeader(w.read(0, segmentHeaderBytes))
	if err == nil {
		w.extent = s.emptyExtent()
		return nil
	}
	base, named := baseOf(s.path)
	if errors.Is(err, command.ErrNewer) {
		return fmt.Errorf("%s: %w", s.path, err)
	} else if !named {
		return s.corruption(0, 0, err.Error())
	}
	s.base = base
	first, offset := w.findSalt()
	applied := rec.opts.Applied
	switch {
	case len(rec.segments) > 0 && rec.last().end == base && !rec.last().unsealed:
		s.firstIndex = rec.last().nextIndex
	case offset > segmentHeaderBytes && first.index > applied+1 && base <= rec.opts.AppliedEnd:
		// The damage has taken frames too, among them the first that is not applied.
		s.firstIndex = applied + 1
		if base < rec.opts.AppliedEnd {
			s.firstIndex = applied
		}
	case offset > 0:
		s.firstIndex = first.index
	case base == rec.opts.AppliedEnd:
		s.firstIndex = applied + 1
	default:
		return errors.Join(s.corruption(0, base, err.Error()), w.err())
	}
	w.extent = s.emptyExtent()
	rec.addFault(Fault{CorruptionError: *s.corruption(0, base, err.Error()), End: base, Whole: true})
	return w.err()
}

// findSalt gives the walker's segment the salt of the first thing that looks like a frame of it, and
// returns that frame and its offset, or an offset of 0.
func (w *walker) findSalt() (frame, int64) {
	s := w.segment
	for offset := int64(segmentHeaderBytes); offset+frameHeaderBytes <= w.limit; offset++ {
		header := w.read(offset, frameHeaderBytes)
		if !mayBeFrame(header, offset) {
			continue
		}
		salt := saltOf(header, offset)
		f, _ := decodeFrame(header, salt, offset)
		reach := command.Position(offset - segmentHeaderBytes)
		if f.kind == kindKept {
			reach = MaxSpan
		}
		if f.position < s.base || f.position-s.base > reach || f.index == 0 || f.payloadBytes > w.limit-offset-frameHeaderBytes {
			continue
		}
		if checksum(w.read(offset+frameHeaderBytes, f.payloadBytes)) == f.payloadSum {
			s.salt = salt
			return f, offset
		}
	}
	return frame{}, 0
}

// bridgeTo accounts for whatever is missing between the segments so far and the next.
func (rec *recovery) bridgeTo(next *segment) error {
	if len(rec.segments) == 0 {
		return nil
	}
	s := rec.last()
	switch {
	case s.end == next.base && s.nextIndex == next.firstIndex:
		return nil
	case s.end > next.base || s.nextIndex > next.firstIndex || s.end == next.base && !s.unsealed:
		return s.corruption(s.bytes, s.end, "the segment does not fit "+filepath.Base(next.path))
	case !s.unsealed:
		s = rec.missingSegment(s.end, s.nextIndex)
		rec.segments = append(rec.segments, s)
	}
	fault := Fault{
		CorruptionError: *s.corruption(s.bytes, s.end, "the log is missing from here to "+filepath.Base(next.path)),
		End:             next.base, FirstIndex: s.nextIndex, NextIndex: next.firstIndex, Synced: true, FileMissing: !s.unsealed,
	}
	rec.addFault(fault)
	s.extent = extent{bytes: s.bytes + frameHeaderBytes, end: next.base, nextIndex: next.firstIndex, rewritten: s.rewritten, dropped: s.dropped}
	if info, err := rec.opts.FS.Stat(s.path); err == nil {
		s.bytes = max(s.bytes, info.Size())
	}
	return nil
}

func (l *Log) missingSegment(base command.Position, firstIndex uint64) *segment {
	s := &segment{path: l.path(base), segmentHeader: segmentHeader{base: base, firstIndex: firstIndex}, missing: true}
	s.extent = s.emptyExtent()
	return s
}

// ExpectFrom tells the log that its owner needs it from a position on. To the log alone, the loss of its
// oldest segments looks like a trim. It returns the fault if they are lost.
func (l *Log) ExpectFrom(at command.Position) *CorruptionError {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.segments[0]
	if at >= first.base {
		return nil
	}
	s := l.missingSegment(at, first.firstIndex)
	s.end, s.rewritten = first.base, true
	l.segments = append([]*segment{s}, l.segments...)
	return s.corruption(0, at, fmt.Sprintf("the segments before position %d are missing", first.base))
}

func (rec *recovery) addFault(f Fault) {
	f.Fatal = !f.Whole && f.NextIndex-1 > rec.opts.Applied
	rec.faults = append(rec.faults, f)
}

func (l *Log) gapAfterState() *CorruptionError {
	if l.firstIndex <= l.opts.Applied+1 {
		return nil
	}
	first := l.segments[0]
	reason := fmt.Sprintf("the log starts at entry %d, but the state beside it stops at entry %d", l.firstIndex, l.opts.Applied)
	return first.corruption(0, first.base, reason)
}

// prepare makes the files ready for appends.
func (rec *recovery) prepare() error {
	if len(rec.segments) == 0 {
		s, err := rec.stageSegment(0, rec.opts.Applied+1)
		if err != nil {
			return err
		}
		return rec.publishSegment(s)
	}
	if gap := rec.gapAfterState(); gap != nil {
		return gap
	}
	if err := rec.prepareLast(); err != nil {
		return err
	}
	// A killed process may have left the name of a new segment unsynced.
	if err := disk.SyncDir(rec.opts.FS, rec.opts.Dir); err != nil {
		return err
	}
	rec.discardStaged()
	for _, path := range rec.leftovers {
		if err := rec.remove(path); err != nil {
			return err
		}
	}
	return nil
}
