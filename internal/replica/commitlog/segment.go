package commitlog

import (
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

const segmentSuffix = ".log"

func segmentName(base command.Position) string { return fmt.Sprintf("%020d%s", base, segmentSuffix) }

// IsSegment reports whether a file in a log's directory is part of the log.
func IsSegment(name string) bool { return strings.HasSuffix(name, segmentSuffix) }

func segmentNames(fsys disk.FS, dir string) ([]string, error) {
	names, err := fsys.List(dir)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !IsSegment(name) }), err
}

func baseOf(path string) (command.Position, bool) {
	base, err := strconv.ParseUint(strings.TrimSuffix(filepath.Base(path), segmentSuffix), 10, 64)
	return command.Position(base), err == nil
}

// A segment is one file of the log, or stands for files that are missing. Log.mu guards the fields that change.
type segment struct {
	path string
	segmentHeader
	extent
	open     *handle     // nil while the file is closed
	lastRead uint64      // by Log.reads
	unsealed bool        // recovery found no valid seal in it
	missing  bool        // it has no file; one that appears later is not read until the next start
	removed  atomic.Bool // it is no longer part of the log, and its path may belong to another segment
}

// An extent says how far a segment's frames reach, not counting its seal.
type extent struct {
	bytes     int64            // the next frame's offset
	end       command.Position // the next entry's position
	nextIndex uint64
	rewritten bool   // it has kept frames in place of entries
	dropped   int64  // payload bytes that rewrites have left out
	marks     []mark // of a sealed segment, only while it is open
}

// A handle is an open segment file, closed when the last user releases it.
type handle struct {
	disk.File
	users   int
	mapping atomic.Pointer[fileMapping] // nil until it is read from
}

func (s *segment) emptyExtent() extent {
	return extent{bytes: segmentHeaderBytes, end: s.base, nextIndex: s.firstIndex}
}

// extend adds a frame to e, an extent of this segment.
func (s *segment) extend(e *extent, f *frame) {
	if f.kind == kindKept {
		e.dropped += int64(f.position - e.end)
		e.end, e.nextIndex, e.rewritten = f.position, f.index, true
	}
	if len(e.marks) == 0 || e.bytes-int64(e.marks[len(e.marks)-1].offset) >= markSpacing {
		s.addMark(e)
	}
	e.bytes += frameHeaderBytes + f.payloadBytes
	e.end += command.Position(f.payloadBytes)
	if f.isEntry() {
		e.nextIndex++
	}
}

// extendOverHole takes e past bytes that hold no sound frame. With a mark on either side, a read fails
// only if it is for something in the hole.
func (s *segment) extendOverHole(e *extent, bytes int64, end command.Position, nextIndex uint64) {
	s.addMark(e)
	e.bytes, e.end, e.nextIndex = bytes, end, nextIndex
	s.addMark(e)
}

func (s *segment) addMark(e *extent) {
	e.marks = append(e.marks, mark{position: uint32(e.end - s.base), index: uint32(e.nextIndex - s.firstIndex), offset: uint32(e.bytes)})
}

func (s *segment) corruption(offset int64, position command.Position, reason string) *CorruptionError {
	return &CorruptionError{Path: s.path, Offset: offset, Position: position, Reason: reason}
}

// readSeal returns the extent that the seal at the end of the file records, and
// false if there is no valid seal.
func (s *segment) readSeal(file io.ReaderAt, fileBytes int64, withMarks bool) (extent, bool) {
	b := make([]byte, frameHeaderBytes)
	if _, err := file.ReadAt(b[:4], fileBytes-4); err != nil {
		return extent{}, false
	}
	offset := int64(binary.LittleEndian.Uint32(b))
	if _, err := file.ReadAt(b, offset); err != nil {
		return extent{}, false
	}
	f, ok := decodeFrame(b, s.salt, offset)
	if !ok || f.kind != kindSeal || offset+frameHeaderBytes+f.payloadBytes != fileBytes {
		return extent{}, false
	}
	e := extent{bytes: offset, end: f.position, nextIndex: f.index, rewritten: f.term > 0, dropped: int64(f.term)}
	if withMarks {
		b = make([]byte, f.payloadBytes)
		if _, err := file.ReadAt(b, offset+frameHeaderBytes); err != nil || checksum(b) != f.payloadSum {
			return extent{}, false
		}
		e.marks = decodeSeal(b)
	}
	return e, true
}
