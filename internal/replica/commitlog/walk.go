package commitlog

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// A PieceState says what a copy of a log has of a [Piece].
type PieceState uint8

// The states.
const (
	Sound   PieceState = iota
	Damaged            // the frame's header is sound, and its payload is not
	Missing            // no header is sound; the payload has whatever bytes could be placed, and may be short
	Dropped            // a trim or a rewrite has left it out, so nothing refers to it
)

// A Piece is a stretch of a log: an entry, a part of one that a rewrite kept, or a hole. Its indexes
// mean nothing in a rewritten segment.
type Piece struct {
	Entry
	State     PieceState
	End       command.Position
	NextIndex uint64
	Sum       uint32 // the checksum that the payload was written with
}

func (p *Piece) isEntry() bool { return p.State <= Damaged && p.Kind <= maxEntryKind }

func (p *Piece) isEmpty() bool { return p.Position == p.End && p.Index == p.NextIndex }

func (p *Piece) hasCommands() bool { return p.Kind == kindCommands || p.Kind == kindKept }

// A stretch is a piece and its place in a segment's file.
type stretch struct {
	Piece
	offset int64
	flaw   string // what is wrong with its bytes, even if the piece could be made sound
}

const (
	walkAheadBytes = 256 << 10
	blockBytes     = 4 << 10

	badHeader  = "the frame header is not valid"
	badPayload = "the entry's checksum does not match"
	cutShort   = "the file ends inside an entry"
	fileIsGone = "the segment's file is missing"
)

// A walker goes through the frames of a segment's file, checks them, and finds its way past damage.
type walker struct {
	segment *segment
	file    *patchyFile // nil if it is missing
	limit   int64
	extent        // of what has been passed
	synced  int64 // the highest synced offset that a frame has recorded
	sealed  bool  // it has stopped at a seal

	window   []byte
	windowAt int64
}

func newWalker(s *segment, file disk.File, fileBytes int64) *walker {
	w := &walker{segment: s, extent: s.emptyExtent(), synced: segmentHeaderBytes, limit: fileBytes}
	if file != nil {
		w.file = &patchyFile{File: file}
	}
	return w
}

// openWalker starts at the beginning of a segment. It fails with [ErrTrimmed] if the segment has been
// removed. The caller closes it.
func (l *Log) openWalker(s *segment) (*walker, error) {
	l.renaming.RLock()
	defer l.renaming.RUnlock()
	file, fileBytes, err := l.openSegment(s)
	w := newWalker(s, file, fileBytes)
	switch {
	case s.removed.Load() || l.isClosed(): // either way, the path may now belong to another segment
		w.close()
		return nil, ErrTrimmed
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	return w, nil
}

func (w *walker) close() {
	if w.file != nil {
		_ = w.file.Close() // it was only read
	}
}

// err returns any error that was not a matter of damage.
func (w *walker) err() error {
	if w.file == nil {
		return nil
	}
	return w.file.err
}

// each visits what lies before the end of an extent, including a hole where the file falls short of
// it. A payload is valid during its visit.
func (w *walker) each(end extent, visit func(*stretch) error) error {
	w.limit = min(w.limit, end.bytes)
	for more := true; more; {
		var st stretch
		st, more = w.next()
		if !more {
			if w.end >= end.end && w.nextIndex >= end.nextIndex && (w.sealed || w.bytes >= w.limit) {
				break
			}
			st = w.rest(end.end, end.nextIndex)
		}
		if err := w.err(); err != nil {
			return err
		}
		if err := visit(&st); err != nil {
			return err
		}
	}
	return w.err()
}

// next returns the next frame, or the hole before the next sound one. It returns false at a seal, or
// when no sound frame is left.
func (w *walker) next() (stretch, bool) {
	if w.sealed || w.limit-w.bytes < frameHeaderBytes {
		return stretch{}, false
	}
	st := stretch{offset: w.bytes}
	header := w.read(w.bytes, frameHeaderBytes)
	f, ok := decodeFrame(header, w.segment.salt, w.bytes)
	if !ok {
		f, ok = guessFrame(header, w.segment.salt, w.bytes)
		ok = ok && w.holds(&f) && checksum(w.payload(&f)) == f.payloadSum
		st.flaw = badHeader
	}
	switch {
	case !ok || f.position < w.end || f.kind != kindKept && (f.index != w.nextIndex || f.position != w.end):
		return w.hole()
	case f.kind == kindSeal:
		w.sealed = true
		return stretch{}, false
	}
	st.Piece = Piece{Entry: f.entry(w.payload(&f)), Sum: f.payloadSum}
	switch {
	case !w.holds(&f):
		st.State, st.flaw = Damaged, cutShort
	case checksum(st.Payload) != f.payloadSum:
		st.State, st.flaw = Damaged, badPayload
	}
	w.synced = max(w.synced, f.syncedBytes)
	w.segment.extend(&w.extent, &f)
	st.End, st.NextIndex = w.end, w.nextIndex
	return st, true
}

func (w *walker) holds(f *frame) bool { return f.payloadBytes <= w.limit-w.bytes-frameHeaderBytes }

func (w *walker) payload(f *frame) []byte { return w.read(w.bytes+frameHeaderBytes, f.payloadBytes) }

// hole passes the bytes up to the next sound frame.
func (w *walker) hole() (stretch, bool) {
	f, offset := w.search(w.bytes+1, func(f frame) bool { return f.position >= w.end && f.index >= w.nextIndex })
	if offset == 0 {
		return stretch{}, false
	}
	w.rewritten = w.rewritten || f.kind == kindKept
	var payload []byte
	// Only the last frame of a hole can have kept much of its payload, which then ends where the hole does.
	if span := int64(f.position - w.end); !w.rewritten && span <= offset-w.bytes-frameHeaderBytes {
		payload = w.read(offset-span, span)
	}
	return w.pass(offset, f.position, f.index, payload, badHeader), true
}

// rest passes what is left of the file as a hole that ends at a position and an index.
func (w *walker) rest(end command.Position, nextIndex uint64) stretch {
	end, nextIndex = max(end, w.end), max(nextIndex, w.nextIndex)
	var payload []byte
	flaw := badHeader
	switch left := w.limit - w.bytes - frameHeaderBytes; {
	case w.file == nil || w.sealed:
		flaw = fileIsGone
	case left < 0:
		flaw = cutShort
	case !w.rewritten:
		payload = w.read(w.bytes+frameHeaderBytes, min(left, int64(end-w.end)))
	}
	return w.pass(max(w.limit, w.bytes+frameHeaderBytes), end, nextIndex, payload, flaw)
}

func (w *walker) pass(offset int64, end command.Position, nextIndex uint64, payload []byte, flaw string) stretch {
	st := stretch{offset: w.bytes, flaw: flaw, Piece: Piece{
		Entry: Entry{Index: w.nextIndex, Position: w.end, Payload: payload}, State: Missing, End: end, NextIndex: nextIndex,
	}}
	w.segment.extendOverHole(&w.extent, offset, end, nextIndex)
	return st
}

// search tries every offset from the given one on. It returns the first frame that is wanted and its
// offset, or an offset of 0.
func (w *walker) search(offset int64, wanted func(frame) bool) (frame, int64) {
	for ; offset+frameHeaderBytes <= w.limit; offset++ {
		if f, ok := decodeFrame(w.read(offset, frameHeaderBytes), w.segment.salt, offset); ok && wanted(f) {
			return f, offset
		}
	}
	return frame{}, 0
}

// read returns bytes of the file, with zeros for those that it lacks. They are valid until the next call.
func (w *walker) read(offset, n int64) []byte {
	if offset < w.windowAt || offset+n > w.windowAt+int64(len(w.window)) {
		present := max(0, min(max(n, walkAheadBytes), w.limit-offset))
		size := max(n, present)
		w.window, w.windowAt = slices.Grow(w.window[:0], int(size))[:size], offset
		clear(w.window[present:])
		if present > 0 {
			w.file.fill(w.window[:present], offset)
		}
	}
	return w.window[offset-w.windowAt:][:n:n]
}

// A patchyFile reads zeros for the blocks that the disk cannot read.
type patchyFile struct {
	disk.File
	unreadable bool
	err        error // the first that is not about a block
}

func (p *patchyFile) fill(b []byte, offset int64) {
	n, err := p.ReadAt(b, offset)
	switch {
	case n == len(b):
	case !isUnreadable(err):
		clear(b)
		p.err = errors.Join(p.err, err)
	case len(b) <= int(blockBytes-offset%blockBytes):
		clear(b[n:])
		p.unreadable = p.unreadable || !errors.Is(err, io.EOF)
	default:
		for len(b) > 0 {
			block := min(int64(len(b)), blockBytes-offset%blockBytes)
			p.fill(b[:block], offset)
			b, offset = b[block:], offset+block
		}
	}
}

// isUnreadable reports whether an error from a read means that the bytes are not there to be had.
func isUnreadable(err error) bool { return errors.Is(err, syscall.EIO) || errors.Is(err, io.EOF) }
