package queueindex

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
)

// A Batch is what the index knows of the messages of a stored batch. It lets a reader choose among them, and
// reserve memory for them, without opening the batch. Its encoding:
//
//	uvarint count | uvarint encoded bytes | uvarint inflated bytes | bytes tags | bytes sizes
type Batch struct {
	Count         uint32
	EncodedBytes  uint32 // as the producer sent it
	InflatedBytes uint32 // of its records, or 0 if they are not compressed
	Tags          Column // their hashes
	Sizes         Column // no record is larger than its size here
}

// A Column has a little-endian u32 for each message of a batch, or just one that holds for them all.
type Column []byte

const valueBytes = 4

// Uniform reports whether one value holds for all messages.
func (c Column) Uniform() bool { return len(c) == valueBytes }

// At returns the value of the i-th message.
func (c Column) At(i int64) uint32 {
	if c.Uniform() {
		i = 0
	}
	return binary.LittleEndian.Uint32(c[i*valueBytes:])
}

// Add appends the value of the next message.
func (c Column) Add(value uint32) Column { return binary.LittleEndian.AppendUint32(c, value) }

// Compact returns a column that is not empty with one value, if all of its values are the same.
func (c Column) Compact() Column {
	if bytes.Equal(c[valueBytes:], c[:len(c)-valueBytes]) {
		return c[:valueBytes]
	}
	return c
}

// Append appends the encoding.
func (batch *Batch) Append(b []byte) []byte {
	for _, n := range [...]uint32{batch.Count, batch.EncodedBytes, batch.InflatedBytes} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return command.AppendBytes(command.AppendBytes(b, batch.Tags), batch.Sizes)
}

// DecodeBatch returns a batch that points into its encoding.
func DecodeBatch(encoded []byte) (Batch, error) {
	d := command.NewDecoder(encoded)
	batch := Batch{uint32(d.Uint()), uint32(d.Uint()), uint32(d.Uint()), d.Bytes(), d.Bytes()}
	for _, c := range [...]Column{batch.Tags, batch.Sizes} {
		if batch.Count == 0 || !c.Uniform() && int64(len(c)) != int64(batch.Count)*valueBytes {
			d.Fail()
		}
	}
	return batch, d.Finish()
}

// Clone returns a copy that shares nothing with the batch.
func (batch *Batch) Clone() *Batch {
	clone := *batch
	columns := slices.Concat(batch.Tags, batch.Sizes)
	clone.Tags, clone.Sizes = columns[:len(batch.Tags):len(batch.Tags)], columns[len(batch.Tags):]
	return &clone
}
