package commitlog

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// An Inspection is a log that has been checked from end to end, and not recovered.
type Inspection struct {
	Faults    []Fault
	TornBytes int64 // that recovery would trim
	Log       *Log  // reads what can be read; nil if there is no segment, or the segments do not fit together
}

// Inspect finds all of a log's damage, and changes nothing.
func Inspect(ctx context.Context, opts Options) (*Inspection, error) {
	rec, err := loadReadOnly(opts)
	if corruption, ok := errors.AsType[*CorruptionError](err); ok {
		return &Inspection{Faults: []Fault{{CorruptionError: *corruption, End: corruption.Position, Fatal: true}}}, nil
	} else if err != nil || len(rec.segments) == 0 {
		return &Inspection{}, err
	}
	in := &Inspection{Log: rec.Log, TornBytes: rec.tornBytes()}
	for _, s := range rec.segments {
		checked, err := rec.Check(ctx, s.base, nil)
		if err != nil {
			in.Close()
			return nil, err
		}
		for _, f := range checked.Faults {
			// Recovery knows more about the faults that it has seen.
			if i := slices.IndexFunc(rec.faults, func(seen Fault) bool { return !f.Whole && !seen.Whole && seen.End == f.End }); i >= 0 {
				f = rec.faults[i]
			} else {
				f.Synced = true
			}
			in.Faults = append(in.Faults, f)
		}
	}
	return in, nil
}

func loadReadOnly(opts Options) (*recovery, error) {
	rec, err := load(opts)
	rec.failure = errClosed
	if err != nil || len(rec.segments) == 0 || rec.fileBytes < 0 {
		return rec, err
	}
	file, _, err := rec.openFile(rec.last().path)
	if err == nil {
		rec.last().open = &handle{File: file, users: 1}
	}
	return rec, err
}

// GapAfterState returns a fault if the log does not reach back to what was applied.
func (in *Inspection) GapAfterState() *CorruptionError { return in.Log.gapAfterState() }

// Close closes the log's files.
func (in *Inspection) Close() {
	if in.Log != nil {
		in.Log.closeFiles()
	}
}

// Skim visits the sound entries after an index in a log that is not open, and changes nothing. A segment
// of a newer format is an error.
func Skim(fsys disk.FS, dir string, after uint64, visit func(Entry) error) error {
	l := &Log{opts: Options{FS: fsys}}
	names, _ := segmentNames(fsys, dir)
	var wanted []*segment
	for _, name := range names {
		s := &segment{path: filepath.Join(dir, name)}
		last, err := l.readEnds(s)
		switch {
		case errors.Is(err, command.ErrNewer):
			return fmt.Errorf("%s: %w", s.path, err)
		case err != nil:
			continue
		case s.firstIndex-1 <= after:
			wanted = nil
		}
		// After a clean stop the log ends with a sync record, and there is nothing to read.
		if last.kind != kindSyncRecord || last.index-1 > after {
			wanted = append(wanted, s)
		}
	}
	for _, s := range wanted {
		if err := l.skimSegment(s, after, visit); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) skimSegment(s *segment, after uint64, visit func(Entry) error) error {
	w, err := l.openWalker(s)
	if err != nil {
		return err
	}
	defer w.close()
	for st, more := w.next(); more; st, more = w.next() {
		if st.State == Sound && st.isEntry() && st.Index > after {
			if err := visit(st.Entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// readEnds reads the header of s, and returns its last frame if that has no payload.
func (l *Log) readEnds(s *segment) (last frame, err error) {
	file, fileBytes, err := l.openFile(s.path)
	if err != nil {
		return last, err
	}
	defer func() { _ = file.Close() }()
	b := make([]byte, frameHeaderBytes)
	n, _ := file.ReadAt(b[:segmentHeaderBytes], 0)
	s.segmentHeader, err = decodeSegmentHeader(b[:n])
	if err != nil {
		return last, err
	}
	offset := max(0, fileBytes-frameHeaderBytes)
	n, _ = file.ReadAt(b, offset)
	last, _ = decodeFrame(b[:n], s.salt, offset)
	return last, nil
}
