package commitlog

import (
	"fmt"
	"math/rand/v2"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// A payload up to this size is copied behind its header, to save a system call.
const copiedPayloadBytes = 32 << 10

// Append writes the next entry, without syncing it, and returns its position.
//
// If the disk is full it returns a [disk.FullError], the log is as it was, and a
// later call may succeed. Any other error is final.
func (l *Log) Append(e Entry) (command.Position, error) {
	l.appending.Lock()
	defer l.appending.Unlock()
	s := l.lastSegment()
	if e.Index != s.nextIndex || e.Kind > maxEntryKind {
		return 0, l.fail(fmt.Errorf("entry %d of kind %d cannot follow entry %d", e.Index, e.Kind, s.nextIndex-1))
	}
	// A file is named for its first position, so a segment with no payload yet cannot be followed by
	// another.
	if s.bytes >= l.SegmentBytes() && s.end > s.base {
		var err error
		s, err = l.roll(s)
		if err != nil {
			return 0, err
		}
	}
	position := s.end
	return position, l.write(s, frame{kind: e.Kind, term: e.Term}, e.Payload)
}

// RecordSync writes a frame that records that the last entry has been synced, if it has been and no frame says
// so yet. Without that, corruption of the last entry would look like a torn write. A full disk is not an
// error: a later call writes the frame.
func (l *Log) RecordSync() error {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.mu.Lock()
	s := l.last()
	due := l.recordedSync < l.entriesEnd && l.entriesEnd <= l.synced
	l.mu.Unlock()
	if due && disk.UsageOf(l.opts.FS, l.opts.Dir).FreeBytes > markSpacing {
		_ = l.write(s, frame{kind: kindSyncRecord}, nil) // a final error is kept in l.failure
	}
	return l.err()
}

// write adds a frame to s, the last segment.
func (l *Log) write(s *segment, f frame, payload []byte) error {
	l.mu.Lock()
	f.syncedBytes = l.synced
	err := l.failure
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if s.open == nil {
		return s.corruption(0, s.base, fileIsGone)
	}
	f.index, f.position = s.nextIndex, s.end
	f.payloadBytes, f.payloadSum = int64(len(payload)), checksum(payload)

	l.scratch = f.append(l.scratch[:0], s.salt, s.bytes)
	if len(payload) <= copiedPayloadBytes {
		l.scratch = append(l.scratch, payload...)
		payload = nil
	}
	_, err = s.open.WriteAt(l.scratch, s.bytes)
	if err == nil && payload != nil {
		_, err = s.open.WriteAt(payload, s.bytes+frameHeaderBytes)
	}
	if err != nil {
		return l.undoWrite(s, err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.recordedSync = f.syncedBytes
	if f.kind != kindSeal {
		s.extend(&s.extent, &f)
	}
	if f.isEntry() {
		l.entriesEnd = s.bytes
	}
	return nil
}

// undoWrite removes a write that failed because the disk is full. After any other failure the file's
// content is unknown, and the log stops.
func (l *Log) undoWrite(s *segment, cause error) error {
	if !disk.IsNoSpace(cause) {
		return l.fail(cause)
	}
	// Free space is measured first, so that it does not include what removing the partial write frees.
	full := &disk.FullError{FreeBytes: disk.UsageOf(l.opts.FS, l.opts.Dir).FreeBytes}
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if err := l.err(); err != nil {
		return err
	}
	// The old handle is synced first: a writeback error is reported only
	// to handles that were open when it happened.
	if err := s.open.SyncData(); err != nil {
		return l.fail(err)
	}
	if err := l.reopenForAppend(s); err != nil {
		return l.fail(err)
	}
	return full
}

// reopenForAppend truncates s, which is or is about to be the last segment, to its
// extent and syncs it.
func (l *Log) reopenForAppend(s *segment) error {
	if err := l.opts.FS.Truncate(s.path, s.bytes); err != nil {
		return err
	}
	return l.openForAppend(s)
}

func (l *Log) openForAppend(s *segment) error {
	file, err := disk.OpenForWriting(l.opts.FS, s.path)
	if err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		_ = file.Close()
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release(s.open)
	s.open = &handle{File: file, users: 1}
	l.synced = s.bytes
	return nil
}

// roll seals s and starts the next segment. The new file gets its name only once s is synced, so only the
// last segment can ever be torn. But it is staged before s is sealed, so a seal with no file after it
// means that a file was lost.
func (l *Log) roll(s *segment) (*segment, error) {
	next, err := l.stageSegment(s.end, s.nextIndex)
	if err == nil {
		err = disk.SyncDir(l.opts.FS, l.opts.Dir)
	}
	if err != nil {
		return nil, l.undoWrite(s, err)
	}
	if err := l.write(s, frame{kind: kindSeal}, encodeSeal(s.marks, s.bytes)); err != nil {
		return nil, err
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if err := l.err(); err != nil {
		return nil, err
	}
	if err := s.open.SyncData(); err != nil {
		return nil, l.fail(err)
	}
	if err := l.publishSegment(next); err != nil {
		return nil, l.fail(err)
	}
	return next, nil
}

func (l *Log) stageSegment(base command.Position, firstIndex uint64) (*segment, error) {
	s := &segment{path: l.path(base), segmentHeader: segmentHeader{salt: rand.Uint32(), base: base, firstIndex: firstIndex}}
	s.extent = s.emptyExtent()
	return s, disk.Stage(l.opts.FS, s.path, s.encode())
}

func (l *Log) publishSegment(s *segment) error {
	if err := disk.Publish(l.opts.FS, s.path); err != nil {
		return err
	}
	file, err := disk.OpenForWriting(l.opts.FS, s.path)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) > 0 {
		l.touch(l.last())
	}
	s.open = &handle{File: file, users: 1}
	l.segments = append(l.segments, s)
	l.entriesEnd, l.synced, l.recordedSync = s.bytes, s.bytes, s.bytes
	l.closeColdSegments()
	return nil
}

// Sync returns once every entry appended before the call is on disk.
//
// A failure is final. The kernel may have dropped the pages that it could not
// write, and a second sync would then succeed without them.
func (l *Log) Sync() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	s := l.last()
	bytes := s.bytes
	clean := l.synced == s.bytes
	err := l.failure
	l.mu.Unlock()
	if clean || err != nil {
		return err
	}
	if err := s.open.SyncData(); err != nil {
		return l.fail(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced = bytes
	return nil
}

func (l *Log) fail(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = fmt.Errorf("writing %s failed: %w", l.last().path, cause)
	}
	return l.failure
}

func (l *Log) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}
