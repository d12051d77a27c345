package commitlog

import (
	"fmt"
	"sort"

	"github.com/gantrymq/gantry/internal/command"
)

// A Reader reads payloads by position. It keeps a file open and remembers its
// last read until [Reader.Close], so it is for one short run of reads by one
// goroutine. It can be used again after that.
type Reader struct {
	log  *Log
	view view

	window   []byte // the file's bytes from windowAt on
	windowAt int64
	// The payload that was last located lies at payloadAt and spans [from, to).
	from, to  command.Position
	payloadAt int64
}

// keptWindowBytes has room for the 1 MiB batches of Kafka's producers.
const keptWindowBytes = 3 << 19

// NewReader returns a reader of the log.
func (l *Log) NewReader() *Reader { return &Reader{log: l} }

// Reads reports whether r reads the log l.
func (r *Reader) Reads(l *Log) bool { return r.log == l }

// Close releases the reader's file.
func (r *Reader) Close() {
	if r.view.file != nil {
		r.log.closeView(r.view)
	}
	window := r.window[:0]
	if cap(window) > keptWindowBytes {
		window = nil
	}
	*r = Reader{log: r.log, window: window}
}

// Read returns n payload bytes of one entry, valid until the next call. Checking
// them is up to the caller. If the caller will next read on as far as the
// position ahead, those bytes are fetched in the same system call.
func (r *Reader) Read(at command.Position, n int, ahead command.Position) ([]byte, error) {
	end := at + command.Position(n)
	aheadBytes := int64(max(ahead, end) - end)
	if at < r.from || at >= r.to {
		if err := r.locate(at, aheadBytes); err != nil {
			return nil, err
		}
	}
	if end > r.to {
		return nil, r.Corruption(at, fmt.Sprintf("%d bytes from here run past the entry", n))
	}
	return r.fetch(r.payloadAt+int64(at-r.from), int64(n), aheadBytes)
}

// EntryStart returns where the entry that holds a position starts, or the part of it that a rewrite has kept.
func (r *Reader) EntryStart(at command.Position) (command.Position, error) {
	err := r.locate(at, 0)
	return r.from, err
}

// Prefetch asks for the bytes at a position to be brought into memory, without waiting.
// Any error is left for the read to report.
func (r *Reader) Prefetch(at command.Position, n int) {
	m, next, err := r.marksAround(at)
	r.from, r.to = 0, 0
	if err != nil {
		return
	}
	// The frame headers between the two marks lie within markSpacing of the first, and the last frame may
	// be long.
	offset := int64(m.offset) + frameHeaderBytes + int64(at-r.view.base) - int64(m.position)
	if r.view.rewritten || !next.follows(m) {
		offset, n = min(offset, int64(next.offset))-markSpacing, n+2*markSpacing
		_ = r.view.file.Prefetch(int64(m.offset), markSpacing)
	}
	_ = r.view.file.Prefetch(max(offset, 0), int64(n))
}

// Corruption returns an error for corruption that the caller found in the bytes that Read last returned.
func (r *Reader) Corruption(at command.Position, reason string) error {
	return r.view.corruption(r.payloadAt+int64(at-r.from), at, reason)
}

// marksAround opens the segment that holds a position, and returns the marks on either side of that.
func (r *Reader) marksAround(at command.Position) (m, next mark, err error) {
	v := &r.view
	if v.file == nil || at < v.base || at >= v.end {
		if err := r.open(func(s *segment) bool { return s.base > at }); err != nil {
			return m, next, err
		}
		if at >= v.end {
			return m, next, fmt.Errorf("position %d is past the end of the log, %d", at, v.end)
		}
	}
	i := sort.Search(len(v.marks), func(i int) bool { return v.base+command.Position(v.marks[i].position) > at })
	if i == 0 {
		return m, next, ErrTrimmed
	}
	m, next = v.marks[i-1], mark{position: uint32(v.end - v.base), offset: uint32(v.bytes)}
	if i < len(v.marks) {
		next = v.marks[i]
	}
	return m, next, nil
}

// follows reports whether exactly one frame lies between an earlier mark and m. It is valid only in a
// segment that was never rewritten.
func (m mark) follows(before mark) bool {
	return m.offset-before.offset == frameHeaderBytes+m.position-before.position
}

// locate finds the entry that holds a position.
func (r *Reader) locate(at command.Position, aheadBytes int64) error {
	v := &r.view
	m, next, err := r.marksAround(at)
	if err != nil {
		return err
	}
	// Under load entries are large, each has its own mark, and no header need be read.
	if !v.rewritten && next.follows(m) {
		r.from, r.to = v.base+command.Position(m.position), v.base+command.Position(next.position)
		r.payloadAt = int64(m.offset) + frameHeaderBytes
		return nil
	}
	for offset := int64(m.offset); ; {
		f, err := r.frameAt(offset, at, markSpacing+aheadBytes)
		if err != nil {
			return err
		}
		if at < f.position {
			return ErrTrimmed
		}
		offset += frameHeaderBytes
		if end := f.position + command.Position(f.payloadBytes); at < end {
			r.from, r.to, r.payloadAt = f.position, end, offset
			return nil
		}
		offset += f.payloadBytes
	}
}

func (r *Reader) open(startsAfter func(*segment) bool) (err error) {
	r.Close()
	r.view, err = r.log.view(startsAfter)
	return err
}

// frameAt reads a frame header on the way to a position.
func (r *Reader) frameAt(offset int64, toward command.Position, aheadBytes int64) (frame, error) {
	b, err := r.fetch(offset, frameHeaderBytes, aheadBytes)
	if err != nil {
		return frame{}, err
	}
	f, ok := decodeFrame(b, r.view.salt, offset)
	if !ok {
		return f, r.view.corruption(offset, toward, badHeader)
	}
	return f, nil
}

// fetch returns n bytes of the file, from the window if they are there.
func (r *Reader) fetch(offset, n, aheadBytes int64) ([]byte, error) {
	if offset < r.windowAt || offset+n > r.windowAt+int64(len(r.window)) {
		size := min(n+aheadBytes, r.view.bytes-offset)
		if size < n {
			return nil, r.view.corruption(offset, r.view.base, "a frame runs past the end of the segment")
		}
		if int64(cap(r.window)) < size {
			r.window = make([]byte, size, size+size/4)
		}
		r.window, r.windowAt = r.window[:n], offset
		// The mapping is oversized, since the last segment is still growing and its last entry may overshoot.
		if r.view.file.mapped(max(r.view.bytes, 2*r.log.SegmentBytes())).copy(r.window, offset, r.view.bytes) {
			return r.window[:n:n], nil
		}
		r.window = r.window[:size]
		got, err := r.view.file.ReadAt(r.window, offset)
		if int64(got) < size && size > n { // the fault may lie in what was only read ahead
			r.window = r.window[:n]
			got, err = r.view.file.ReadAt(r.window, offset)
		}
		if got < len(r.window) {
			r.window = r.window[:0]
			if isUnreadable(err) {
				return nil, r.view.corruption(offset, r.view.base, "the disk cannot read it: "+err.Error())
			}
			return nil, fmt.Errorf("reading %s at byte %d: %w", r.view.path, offset, err)
		}
	}
	return r.window[offset-r.windowAt:][:n:n], nil
}
