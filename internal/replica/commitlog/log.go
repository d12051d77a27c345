// Package commitlog keeps a Raft group's entries in checksummed segment files,
// and reads their payloads back by position. The layout is drawn in format.go.
package commitlog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/task"
)

// An Entry is a Raft entry.
type Entry struct {
	Term, Index uint64
	Kind        Kind
	Position    command.Position // of the payload; set by the log
	Payload     []byte
}

// An EntryID identifies an entry permanently: no other entry has both its index and its term.
type EntryID struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
}

// Before reports whether a log that ends with id is less up to date, by Raft's rule, than one that ends
// with other.
func (id EntryID) Before(other EntryID) bool {
	return id.Term < other.Term || id.Term == other.Term && id.Index < other.Index
}

// A Point is an entry and the position at which it ends.
type Point struct {
	EntryID
	End command.Position `json:"end"`
}

// ErrTrimmed is returned for a read from a part of the log that was deleted.
var ErrTrimmed = errors.New("that part of the log has been deleted")

var errClosed = errors.New("the log is closed")

// A CorruptionError reports stored bytes that are not what was written.
type CorruptionError struct {
	Path     string
	Offset   int64 // in the file
	Position command.Position
	Reason   string
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("damage in %s at byte %d (log position %d): %s", e.Path, e.Offset, e.Position, e.Reason)
}

// Options says where a log is and what its owner knows about it.
type Options struct {
	FS           disk.FS
	Dir          string
	SegmentBytes int64 // a segment is sealed once it has this many; under 2 GiB
	// Applied is the last entry that the owner has durably applied, and AppliedEnd is where that ends.
	// The log must reach it, and a new log starts after it.
	Applied    uint64
	AppliedEnd command.Position
	Logger     *slog.Logger
}

// A Log is safe for concurrent use, but only one goroutine at a time may call Append, TruncateFrom,
// RecordSync, Acknowledge and Close.
type Log struct {
	opts       Options
	scratch    []byte        // used only by the goroutine that appends
	retainFrom atomic.Uint64 // see Retain
	sealAt     atomic.Int64  // unless 0, it replaces opts.SegmentBytes
	faults     []Fault       // that Open found
	ack        acknowledgement
	closing    chan struct{} // closed when Close begins

	rewriting task.Mutex   // held across a rewrite or a mend, and taken first
	replacing task.Mutex   // held across a trim or the end of either, and taken next
	appending task.Mutex   // held across a change to the last segment, and taken next
	renaming  sync.RWMutex // read-held while a segment is opened by its path; taken before mu

	syncing task.Mutex // held across a sync, and taken before mu
	mu      sync.Mutex // guards the fields below; never held across I/O that can be slow
	// segments are contiguous and never empty. All but the last are sealed and synced.
	segments   []*segment
	firstIndex uint64 // of the entries after the last rewritten segment
	closed     bool
	cuts       uint64 // counts truncations, so that a long read can tell that there was one
	reads      uint64 // counts reads, to find the least recently used file
	// Offsets in the last segment: recordedSync <= synced <= its bytes.
	entriesEnd   int64 // the end of its last entry
	synced       int64
	recordedSync int64 // the highest synced offset that a frame records
	failure      error // once set, nothing more is written
}

func (l *Log) last() *segment { return l.segments[len(l.segments)-1] }

// SegmentBytes returns the size at which a segment is sealed.
func (l *Log) SegmentBytes() int64 { return cmp.Or(l.sealAt.Load(), l.opts.SegmentBytes) }

// SetSegmentBytes changes the size at which a segment is sealed, from the next append on.
func (l *Log) SetSegmentBytes(bytes int64) { l.sealAt.Store(bytes) }

// Bounds describes the range that a log holds.
type Bounds struct {
	FirstIndex, NextIndex uint64 // of the entries that can be read by index; rewritten ones cannot
	Start, End            command.Position
	UnsyncedBytes         int64 // of entries
}

// Bounds returns the range that the log holds now.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, last := l.segments[0], l.last()
	return Bounds{
		FirstIndex: l.firstIndex, NextIndex: last.nextIndex,
		Start: first.base, End: last.end,
		UnsyncedBytes: max(0, l.entriesEnd-l.synced),
	}
}

// findFirstIndex updates firstIndex after a change to the sealed segments. It needs l.mu held.
func (l *Log) findFirstIndex() {
	i := len(l.segments) - 1
	for i > 0 && !l.segments[i-1].rewritten {
		i--
	}
	l.firstIndex = l.segments[i].firstIndex
}

// segmentAt returns the segment that holds a position, or else the nearest. It needs l.mu held.
func (l *Log) segmentAt(at command.Position) *segment {
	i := len(l.segments) - 1
	for i > 0 && l.segments[i].base > at {
		i--
	}
	return l.segments[i]
}

// SegmentStart returns where the segment that holds a position starts.
func (l *Log) SegmentStart(at command.Position) command.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segmentAt(at).base
}

// SegmentStarts returns where the segment that holds a position starts, and each one after it.
func (l *Log) SegmentStarts(from command.Position) (starts []command.Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.segmentAt(from)
	for _, s := range l.segments {
		if s.base >= first.base {
			starts = append(starts, s.base)
		}
	}
	return starts
}

// CorruptionAt returns an error for damage at a position.
func (l *Log) CorruptionAt(at command.Position, reason string) *CorruptionError {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segmentAt(at).corruption(0, at, reason)
}

// Bytes returns the size of the log's files, not counting their seals.
func (l *Log) Bytes() (total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		total += s.bytes
	}
	return total
}

// StartWithin returns the start of the oldest segment that can stay if the log is to take at most
// limitBytes. If a segment exceeds the limit by itself, because it was written before the limit was set,
// the position lies within that segment.
func (l *Log) StartWithin(limitBytes int64) command.Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := len(l.segments) - 1
	room := limitBytes
	for ; i >= 0 && l.segments[i].bytes <= room; i-- {
		room -= l.segments[i].bytes
	}
	if i < 0 {
		return l.segments[0].base
	}
	s := l.segments[i] // the newest that does not fit
	if s.bytes <= limitBytes {
		return s.end
	}
	return s.end - min(command.Position(room), s.end-s.base)
}

// CanTrim reports whether a whole sealed segment lies before the position.
func (l *Log) CanTrim(before command.Position) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.segments) > 1 && l.segments[0].end <= before && !l.retained(l.segments[0])
}

// Trim deletes the sealed segments that end at or before the position and hold no entry after the index.
// Reads that are in progress in them finish.
func (l *Log) Trim(before command.Position, throughIndex uint64) error {
	l.replacing.Lock()
	defer l.replacing.Unlock()
	for {
		l.mu.Lock()
		s := l.segments[0]
		if len(l.segments) == 1 || s.end > before || s.nextIndex > throughIndex+1 || l.retained(s) {
			l.mu.Unlock()
			return nil
		}
		l.segments = l.segments[1:]
		l.markRemoved(s)
		l.firstIndex = max(l.firstIndex, s.nextIndex)
		l.mu.Unlock()
		if err := l.remove(s.path); err != nil {
			return err
		}
	}
}

// remove deletes a file durably. Files go one at a time, so that a power loss cannot leave a hole in the
// log.
func (l *Log) remove(path string) error {
	if err := l.opts.FS.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.SyncDir(l.opts.FS, l.opts.Dir)
}

// Close syncs the log, unless it has failed, and closes its files.
func (l *Log) Close() error {
	if !l.isClosed() {
		close(l.closing)
	}
	l.rewriting.Lock()
	defer l.rewriting.Unlock()
	err := l.Sync()
	if err == nil {
		err = l.RecordSync()
	}
	if err == nil {
		err = l.Sync()
	}
	if err == nil {
		_ = l.syncAcknowledged() // it is only a hint
	}
	l.closeFiles()
	return err
}

func (l *Log) closeFiles() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		l.closeSegment(s)
	}
	l.ack.close()
	l.closed = true
	l.failure = cmp.Or(l.failure, errClosed)
}

func (l *Log) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

func (l *Log) path(base command.Position) string { return filepath.Join(l.opts.Dir, segmentName(base)) }
