package commitlog

import (
	"errors"
	"io/fs"
	"sort"

	"github.com/gantrymq/gantry/internal/disk"
)

// These bound the sealed segments whose file is kept open and whose marks are kept in memory. A message
// query visits many segments, and segments written under load have few marks.
const (
	maxOpenSegments = 128
	maxOpenMarks    = 1 << 20
)

// A view is a segment held open, as far as it reached when the view was taken.
type view struct {
	*segment
	extent // shadows the segment's own extent, which may grow
	file   *handle
}

// view opens the last segment for which startsAfter is false.
func (l *Log) view(startsAfter func(*segment) bool) (view, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.closed {
		i := sort.Search(len(l.segments), func(i int) bool { return startsAfter(l.segments[i]) })
		if i == 0 {
			return view{}, ErrTrimmed
		}
		s := l.segments[i-1]
		l.touch(s)
		if s.open == nil {
			l.mu.Unlock()
			file, marks, err := l.load(s)
			l.mu.Lock()
			switch {
			case s.removed.Load() || l.closed:
				l.release(file)
				continue
			case err != nil:
				return view{}, err
			case s.open != nil: // another reader was quicker
				l.release(file)
			default:
				s.open, s.marks = file, marks
				l.touch(s)
				l.closeColdSegments()
			}
		}
		s.open.users++
		return view{segment: s, extent: s.extent, file: s.open}, nil
	}
	return view{}, errClosed
}

func (l *Log) load(s *segment) (*handle, []mark, error) {
	l.renaming.RLock()
	defer l.renaming.RUnlock()
	if s.removed.Load() {
		return nil, nil, ErrTrimmed
	}
	file, fileBytes, err := l.openSegment(s)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, s.corruption(0, s.base, fileIsGone)
	} else if err != nil {
		return nil, nil, err
	}
	e, sealed := s.readSeal(file, fileBytes, true)
	if !sealed || e.end != s.end {
		// The seal only repeats what the frames say.
		w := newWalker(s, file, fileBytes)
		if err := w.each(s.extent, func(*stretch) error { return nil }); err != nil {
			return nil, nil, errors.Join(err, file.Close())
		}
		e = w.extent
	}
	return &handle{File: file, users: 1}, e.marks, nil
}

func (l *Log) closeView(v view) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release(v.file)
}

func (l *Log) openSegment(s *segment) (disk.File, int64, error) {
	if s.missing {
		return nil, 0, fs.ErrNotExist
	}
	return l.openFile(s.path)
}

func (l *Log) openFile(path string) (disk.File, int64, error) {
	file, err := l.opts.FS.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// The rest of this file runs under l.mu.

func (l *Log) touch(s *segment) {
	l.reads++
	s.lastRead = l.reads
}

func (l *Log) release(h *handle) {
	if h == nil {
		return
	}
	h.users--
	if h.users == 0 {
		if m := h.mapping.Load(); m != nil {
			m.memory.Close()
		}
		_ = h.Close() // whatever was written through it is synced, or has failed already
	}
}

func (l *Log) closeSegment(s *segment) {
	l.release(s.open)
	s.open, s.marks = nil, nil
}

func (l *Log) markRemoved(s *segment) {
	s.removed.Store(true)
	l.closeSegment(s)
}

// closeColdSegments closes the least recently read files until the bounds hold. It runs after each file is
// opened, so it has few to close.
func (l *Log) closeColdSegments() {
	for {
		var coldest *segment
		open, marks := 0, 0
		for _, s := range l.segments[:len(l.segments)-1] {
			if s.open != nil {
				open, marks = open+1, marks+len(s.marks)
				if coldest == nil || s.lastRead < coldest.lastRead {
					coldest = s
				}
			}
		}
		if open <= 1 || open <= maxOpenSegments && marks <= maxOpenMarks {
			return
		}
		l.closeSegment(coldest)
	}
}
