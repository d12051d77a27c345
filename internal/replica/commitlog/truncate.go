package commitlog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/disk"
)

// TruncateFrom durably removes the entries from an index on, none of which may be applied. They may be
// damaged. If the entry before them is too, it returns a [CorruptionError] and changes nothing. Any
// other failure is final.
func (l *Log) TruncateFrom(from uint64) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if err := l.err(); err != nil {
		return err
	}
	r := l.NewReader()
	defer r.Close()
	kept, err := r.extentBefore(from)
	if errors.As(err, new(*CorruptionError)) {
		return err
	}
	if err == nil {
		err = l.truncateTo(r.view.segment, kept)
	}
	if err != nil {
		return l.fail(fmt.Errorf("cutting off entry %d: %v", from, err)) //nolint:errorlint // a final failure must not pass for damage that can be mended
	}
	return nil
}

// extentBefore opens the segment that has an entry, and returns its extent up to the entry before.
func (r *Reader) extentBefore(index uint64) (extent, error) {
	if err := r.open(func(s *segment) bool { return s.firstIndex > index }); err != nil {
		return extent{}, err
	}
	v := &r.view
	switch {
	case v.rewritten:
		return extent{}, ErrTrimmed
	case index >= v.nextIndex:
		return extent{}, fmt.Errorf("entry %d is past the end of the log, %d", index, v.nextIndex-1)
	case index == v.firstIndex:
		return v.emptyExtent(), nil
	}
	f, offset, err := r.find(index - 1)
	e := f.extentThrough(offset)
	// The marks are cloned, because readers still hold the old slice.
	e.marks = slices.DeleteFunc(slices.Clone(v.marks), func(m mark) bool { return int64(m.offset) >= e.bytes })
	return e, err
}

func (l *Log) truncateTo(s *segment, kept extent) error {
	l.mu.Lock()
	l.cuts++
	l.mu.Unlock()
	for l.lastSegment() != s {
		if err := l.undoRoll(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	s.extent = kept
	l.entriesEnd = kept.bytes
	l.recordedSync = 0
	l.mu.Unlock()
	return l.reopenForAppend(s)
}

func (l *Log) lastSegment() *segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last()
}

// undoRoll removes the last segment and unseals the previous one. It passes only through states that an
// interrupted roll can leave, which recovery handles.
func (l *Log) undoRoll() error {
	last := l.lastSegment()
	before, err := l.view(func(s *segment) bool { return s.base >= last.base })
	if err != nil {
		return err
	}
	defer l.closeView(before)
	l.mu.Lock()
	l.markRemoved(last)
	l.segments = l.segments[:len(l.segments)-1]
	before.segment.marks = before.marks
	l.mu.Unlock()

	staged := last.path + disk.StagedSuffix
	if err := l.opts.FS.Rename(last.path, staged); err != nil {
		return err
	}
	if err := disk.SyncDir(l.opts.FS, l.opts.Dir); err != nil {
		return err
	}
	if err := l.reopenForAppend(before.segment); err != nil {
		return err
	}
	return l.remove(staged)
}
