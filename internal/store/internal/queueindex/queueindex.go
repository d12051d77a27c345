// Package queueindex is the byte format of a queue's index: one entry for each command that holds
// messages, stored in rows that are called chunks.
package queueindex

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/gantrymq/gantry/internal/command"
)

// An Entry locates one message of a queue, or a batch of messages with consecutive offsets.
type Entry struct {
	Offset   int64 // of its first message
	Position command.Position
	// StoredAt is the record's time, raised where need be so that it never falls
	// along a queue, which can then be searched by time.
	StoredAt int64
	Size     uint32 // of the command
	TagHash  uint32 // of a single message
	Batch    *Batch // nil for a single message
}

// Messages counts the entry's messages.
func (e *Entry) Messages() int64 {
	if e.Batch == nil {
		return 1
	}
	return int64(e.Batch.Count)
}

// End returns the offset after the entry's last message.
func (e *Entry) End() int64 { return e.Offset + e.Messages() }

// MemoryBytes returns about what the entry takes in memory.
func (e *Entry) MemoryBytes() int64 {
	const entryBytes, batchBytes = 40, 80
	if e.Batch == nil {
		return entryBytes
	}
	return entryBytes + batchBytes + int64(len(e.Batch.Tags)+len(e.Batch.Sizes))
}

// From returns the entries, which are in order, that end after an offset.
func From(entries []Entry, offset int64) []Entry {
	// Among single messages no search is needed, and a search of a long list misses the processor's cache.
	if len(entries) > 0 {
		if i := offset - entries[0].Offset; 0 <= i && i < int64(len(entries)) && entries[i].Offset == offset {
			return entries[i:]
		}
	}
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].End() > offset }):]
}

// A chunk's key has the offset of its last message. Its row has one of two forms. Format 1 has only the
// first, which is for single messages with consecutive offsets. It is little-endian:
//
//	(u64 position | i64 stored at | u32 size | u32 tag hash)*
//
// The second starts with a number that is no position. Each varint is the difference from the entry before,
// and an offset's is from that entry's end:
//
//	u64 all ones | (varint offset | varint position | varint stored at | uvarint size | uvarint tag hash | bytes batch or null)*
const (
	// EntryBytes is what an entry takes in a row of the first form.
	EntryBytes = 24
	secondForm = math.MaxUint64

	// ChunkEntries is the most entries that a chunk holds. A row for each message cost Pebble
	// 1.4 µs a message; chunks cost 0.06.
	ChunkEntries = 256
	// chunkBytes ends a chunk early, since a batch's tags can be long.
	chunkBytes = 64 << 10
)

// AppendChunk appends the row of a chunk that has the first of some entries, and returns how many it has.
func AppendChunk(b []byte, entries []Entry) (_ []byte, count int) {
	entries = entries[:min(len(entries), ChunkEntries)]
	if !dense(entries) {
		return appendSecondForm(b, entries)
	}
	for i := range entries {
		e := &entries[i]
		b = binary.LittleEndian.AppendUint64(b, uint64(e.Position))
		b = binary.LittleEndian.AppendUint64(b, uint64(e.StoredAt))
		b = binary.LittleEndian.AppendUint32(b, e.Size)
		b = binary.LittleEndian.AppendUint32(b, e.TagHash)
	}
	return b, len(entries)
}

func dense(entries []Entry) bool {
	for i := range entries {
		if entries[i].Batch != nil || entries[i].Offset != entries[0].Offset+int64(i) {
			return false
		}
	}
	return true
}

func appendSecondForm(b []byte, entries []Entry) (_ []byte, count int) {
	start := len(b)
	b = binary.LittleEndian.AppendUint64(b, secondForm)
	var before Entry
	var end int64
	var batch []byte
	for ; count < len(entries) && len(b)-start < chunkBytes; count++ {
		e := entries[count]
		b = binary.AppendVarint(b, e.Offset-end)
		b = binary.AppendVarint(b, int64(e.Position-before.Position))
		b = binary.AppendVarint(b, e.StoredAt-before.StoredAt)
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(e.Size)), uint64(e.TagHash))
		if e.Batch == nil {
			b = command.AppendBytes(b, nil)
		} else {
			batch = e.Batch.Append(batch[:0])
			b = command.AppendBytes(b, batch)
		}
		before, end = e, e.End()
	}
	return b, count
}

// DecodeChunk appends the entries of a row, given the offset in its key. They share nothing with the row.
func DecodeChunk(entries []Entry, lastOffset int64, row []byte) ([]Entry, error) {
	if len(row) >= 8 && binary.LittleEndian.Uint64(row) == secondForm {
		return decodeSecondForm(entries, row[8:])
	}
	count := len(row) / EntryBytes
	entries = slices.Grow(entries, count)[:len(entries)+count]
	for i, added := 0, entries[len(entries)-count:]; i < len(added); i++ {
		e, b := &added[i], (*[EntryBytes]byte)(row[i*EntryBytes:])
		e.Offset = lastOffset + 1 - int64(count-i)
		e.Position = command.Position(binary.LittleEndian.Uint64(b[:]))
		e.StoredAt = int64(binary.LittleEndian.Uint64(b[8:]))
		e.Size, e.TagHash = binary.LittleEndian.Uint32(b[16:]), binary.LittleEndian.Uint32(b[20:])
		e.Batch = nil
	}
	return entries, nil
}

func decodeSecondForm(entries []Entry, row []byte) ([]Entry, error) {
	d := command.NewDecoder(row)
	var e Entry
	for end := int64(0); d.More(); end = e.End() {
		e = Entry{
			Offset: end + d.Int(), Position: e.Position + command.Position(d.Int()), StoredAt: e.StoredAt + d.Int(),
			Size: uint32(d.Uint()), TagHash: uint32(d.Uint()),
		}
		if encoded := d.Bytes(); encoded != nil {
			batch, err := DecodeBatch(encoded)
			if err != nil {
				return nil, err
			}
			e.Batch = batch.Clone()
		}
		entries = append(entries, e)
	}
	return entries, d.Finish()
}
