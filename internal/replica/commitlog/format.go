package commitlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/gantrymq/gantry/internal/command"
)

// A segment file, version 1. Integers are little-endian and checksums CRC-32C.
//
//	segment header | frame* | seal frame (every segment but the last)
//
// The segment header, whose magic, version and checksum stay where they are in every version:
//
//	 0  "GNTRYLOG"
//	 8  u32 format version
//	12  u32 salt, random
//	16  u64 position of the first payload byte, which also names the file
//	24  u64 Raft index of the first entry
//	32  u32 checksum of the bytes before
//
// A frame:
//
//	 0  u32 checksum of bytes 4 to 44, seeded with the salt xor the frame's offset
//	 4  u32 checksum of the payload
//	 8  u32 payload length
//	12  u32 kind
//	16  u64 Raft term;  in a seal, the payload bytes that rewrites have dropped, and at least 1 if rewritten
//	24  u64 Raft index; in a sync record or a seal, of the next entry
//	32  u64 position;   in a sync record or a seal, of the next entry
//	40  u32 how much of this file had been synced when the frame was written
//	44  payload
//
// The seed means that a frame is valid only where it was written. Recovery searches corrupt ranges for
// frames, and must not mistake a message body that holds a copy of a log for one.
//
// A rewritten segment replaces one or more others, and has kept frames (kindKept) in place of their
// entries. Every frame states its own position, so the bytes that are kept keep their positions.
const (
	formatVersion      = 1
	segmentMagic       = "GNTRYLOG"
	segmentHeaderBytes = 36
	frameHeaderBytes   = 44
)

// Kind says what a frame holds. Kinds up to maxEntryKind are Raft's entry types.
type Kind uint32

const (
	kindCommands Kind = 0
	maxEntryKind Kind = 15
	// A sync record has no payload. It records how much was synced, when no later entry has done so.
	kindSyncRecord Kind = 16
	// A seal ends a segment. Its payload is the segment's marks, and last the u32
	// offset of the seal itself, so that it can be found from the end of the file.
	kindSeal Kind = 17
	// A kept frame is a part of an entry's payload that a rewrite kept. Its index is that of the first
	// entry after its segment. The last kept frame of a segment is empty, and lies at the segment's end.
	kindKept Kind = 18
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

type segmentHeader struct {
	salt       uint32
	base       command.Position
	firstIndex uint64
}

func (h segmentHeader) encode() []byte {
	b := binary.LittleEndian.AppendUint32([]byte(segmentMagic), formatVersion)
	b = binary.LittleEndian.AppendUint32(b, h.salt)
	b = binary.LittleEndian.AppendUint64(b, uint64(h.base))
	b = binary.LittleEndian.AppendUint64(b, h.firstIndex)
	return binary.LittleEndian.AppendUint32(b, checksum(b))
}

func decodeSegmentHeader(b []byte) (segmentHeader, error) {
	if len(b) < segmentHeaderBytes || string(b[:8]) != segmentMagic || checksum(b[:32]) != binary.LittleEndian.Uint32(b[32:]) {
		return segmentHeader{}, errors.New("the segment header is not valid")
	}
	if version := binary.LittleEndian.Uint32(b[8:]); version != formatVersion {
		return segmentHeader{}, fmt.Errorf("the segment has format %d and this Gantry reads format %d: %w", version, formatVersion, command.ErrNewer)
	}
	return segmentHeader{
		salt:       binary.LittleEndian.Uint32(b[12:]),
		base:       command.Position(binary.LittleEndian.Uint64(b[16:])),
		firstIndex: binary.LittleEndian.Uint64(b[24:]),
	}, nil
}

// A frame is a frame's header.
type frame struct {
	payloadSum   uint32
	payloadBytes int64
	kind         Kind
	term, index  uint64
	position     command.Position
	syncedBytes  int64
}

func (f *frame) isEntry() bool { return f.kind <= maxEntryKind }

func (f *frame) entry(payload []byte) Entry {
	return Entry{Term: f.term, Index: f.index, Kind: f.kind, Position: f.position, Payload: payload}
}

// extentThrough returns the extent, without marks, that ends with this entry.
func (f *frame) extentThrough(offset int64) extent {
	return extent{bytes: offset + frameHeaderBytes + f.payloadBytes, end: f.position + command.Position(f.payloadBytes), nextIndex: f.index + 1}
}

func (f *frame) append(b []byte, salt uint32, offset int64) []byte {
	start := len(b)
	b = binary.LittleEndian.AppendUint32(b, 0)
	b = binary.LittleEndian.AppendUint32(b, f.payloadSum)
	b = binary.LittleEndian.AppendUint32(b, uint32(f.payloadBytes))
	b = binary.LittleEndian.AppendUint32(b, uint32(f.kind))
	b = binary.LittleEndian.AppendUint64(b, f.term)
	b = binary.LittleEndian.AppendUint64(b, f.index)
	b = binary.LittleEndian.AppendUint64(b, uint64(f.position))
	b = binary.LittleEndian.AppendUint32(b, uint32(f.syncedBytes))
	binary.LittleEndian.PutUint32(b[start:], crc32.Update(salt^uint32(offset), castagnoli, b[start+4:]))
	return b
}

// decodeFrame reads the frame header that b, found at offset, starts with.
func decodeFrame(b []byte, salt uint32, offset int64) (f frame, ok bool) {
	if !mayBeFrame(b, offset) || binary.LittleEndian.Uint32(b) != crc32.Update(salt^uint32(offset), castagnoli, b[4:frameHeaderBytes]) {
		return f, false
	}
	f.kind = Kind(binary.LittleEndian.Uint32(b[12:]))
	f.syncedBytes = int64(binary.LittleEndian.Uint32(b[40:]))
	f.payloadSum = binary.LittleEndian.Uint32(b[4:])
	f.payloadBytes = int64(binary.LittleEndian.Uint32(b[8:]))
	f.term = binary.LittleEndian.Uint64(b[16:])
	f.index = binary.LittleEndian.Uint64(b[24:])
	f.position = command.Position(binary.LittleEndian.Uint64(b[32:]))
	return f, true
}

// guessFrame returns the frame whose header differs from b in one byte. The caller must confirm it
// by the payload's checksum and by its place in the log.
func guessFrame(b []byte, salt uint32, offset int64) (frame, bool) {
	guess := bytes.Clone(b)
	for i, stored := range b {
		for value := range 256 {
			guess[i] = byte(value)
			if f, ok := decodeFrame(guess, salt, offset); ok {
				return f, true
			}
		}
		guess[i] = stored
	}
	return frame{}, false
}

// saltOf returns the one salt with which b, found at offset, would be a valid frame header.
func saltOf(b []byte, offset int64) uint32 {
	return command.ChecksumSeed(binary.LittleEndian.Uint32(b), b[4:frameHeaderBytes]) ^ uint32(offset)
}

// mayBeFrame makes the cheap tests of a frame header, for the searches that try every offset.
func mayBeFrame(b []byte, offset int64) bool {
	if len(b) < frameHeaderBytes {
		return false
	}
	syncedBytes := int64(binary.LittleEndian.Uint32(b[40:]))
	return Kind(binary.LittleEndian.Uint32(b[12:])) <= kindKept && segmentHeaderBytes <= syncedBytes && syncedBytes <= offset
}

// A mark is an entry of a segment's sparse index. It maps a frame's position and index, both relative to
// the segment's first, to its offset in the file. A frame is marked if it is the first or starts
// markSpacing or more after the last mark, so every frame header lies within markSpacing of a mark.
type mark struct {
	position, index, offset uint32
}

const (
	markSpacing = 4 << 10
	markBytes   = 12
)

func encodeSeal(marks []mark, offset int64) []byte {
	b := make([]byte, 0, len(marks)*markBytes+4)
	for _, m := range marks {
		b = binary.LittleEndian.AppendUint32(b, m.position)
		b = binary.LittleEndian.AppendUint32(b, m.index)
		b = binary.LittleEndian.AppendUint32(b, m.offset)
	}
	return binary.LittleEndian.AppendUint32(b, uint32(offset))
}

func decodeSeal(b []byte) []mark {
	marks := make([]mark, 0, len(b)/markBytes)
	for ; len(b) >= markBytes; b = b[markBytes:] {
		marks = append(marks, mark{
			position: binary.LittleEndian.Uint32(b),
			index:    binary.LittleEndian.Uint32(b[4:]),
			offset:   binary.LittleEndian.Uint32(b[8:]),
		})
	}
	return marks
}
