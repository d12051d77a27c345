// Package keyindex is the byte format of the index that finds messages by key.
//
// A key's hit goes in the bucket that the low bits of the key's xxHash64 choose. A row has the hits
// of one bucket for a part of the log, oldest first:
//
//	(u32 high bits of the hash | uvarint topic | uvarint queue | varint offset | uvarint ref)*
//
// For a message that is not the first of its command, the offset is written as -2 minus the offset, and
// its number in the command follows the ref as a uvarint.
//
// So indexing is an append and nothing is sorted, where a row for each key cost Pebble
// 4.8 µs a message. A query seeks once for each segment and reads a thousandth of its hits.
package keyindex

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
)

const (
	// Buckets is how many buckets there are.
	Buckets = 1024
	// MaxEntryBytes is the most that one hit takes in a row.
	MaxEntryBytes = hashBytes + 5*binary.MaxVarintLen64

	hashBytes = 4
)

// A Hit says where a message is.
type Hit struct {
	Topic  message.TopicID
	Queue  int32
	Offset int64
	Ref    message.Ref
	Number uint32 // of the message in its command, from 0
}

// Hash returns a key's bucket, and the part of its hash that a row keeps.
func Hash(key []byte) (bucket uint16, hash uint32) {
	sum := xxhash.Sum64(key)
	return uint16(sum % Buckets), uint32(sum >> 32)
}

// Encode returns the hit as an entry for [Rows.Add], which fills in the hash.
func (h Hit) Encode(space *[MaxEntryBytes]byte) (entry []byte) {
	entry = binary.AppendUvarint(space[:hashBytes], uint64(h.Topic))
	entry = binary.AppendUvarint(entry, uint64(h.Queue))
	if h.Number == 0 {
		return binary.AppendUvarint(binary.AppendVarint(entry, h.Offset), uint64(h.Ref))
	}
	entry = binary.AppendUvarint(binary.AppendVarint(entry, -2-h.Offset), uint64(h.Ref))
	return binary.AppendUvarint(entry, uint64(h.Number))
}

// Rows has a row for each bucket. The rows are only ever appended to.
type Rows [Buckets][]byte

// Add indexes an encoded hit under the [Hash] of a key.
func (r *Rows) Add(bucket uint16, hash uint32, entry []byte) {
	binary.LittleEndian.PutUint32(entry, hash)
	r[bucket] = append(r[bucket], entry...)
}

// BatchKeys has the keys of a batch's messages, already hashed. It is little-endian:
//
//	(u16 bucket | u32 high bits of the hash | uvarint number of the message)*
type BatchKeys []byte

// Add appends a key of the message with a number.
func (k BatchKeys) Add(number uint32, key []byte) BatchKeys {
	bucket, hash := Hash(key)
	return binary.AppendUvarint(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16(k, bucket), hash), uint64(number))
}

// Each visits the keys.
func (k BatchKeys) Each(visit func(number uint32, bucket uint16, hash uint32)) {
	const fixedBytes = 2 + hashBytes
	for len(k) > fixedBytes {
		number, size := binary.Uvarint(k[fixedBytes:])
		if size <= 0 {
			return
		}
		visit(uint32(number), binary.LittleEndian.Uint16(k)%Buckets, binary.LittleEndian.Uint32(k[2:]))
		k = k[fixedBytes+size:]
	}
}

// Each visits a row's hits, and the bytes of each.
func Each(row []byte, visit func(hash uint32, hit Hit, entry []byte)) error {
	for len(row) > hashBytes {
		d := command.NewDecoder(row[hashBytes:])
		hit := Hit{Topic: message.TopicID(d.Uint()), Queue: int32(d.Uint()), Offset: d.Int(), Ref: message.Ref(d.Uint())}
		if hit.Offset <= -2 {
			hit.Offset, hit.Number = -2-hit.Offset, uint32(d.Uint())
		}
		rest := d.Rest()
		if err := d.Finish(); err != nil {
			return err
		}
		visit(binary.LittleEndian.Uint32(row), hit, row[:len(row)-len(rest)])
		row = rest
	}
	d := command.NewDecoder(row)
	return d.Finish()
}
