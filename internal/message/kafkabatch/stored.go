package kafkabatch

import (
	"bytes"
	"math"

	"github.com/gantrymq/gantry/internal/message"
)

// ForConsumers returns a batch, all of whose records have been read, as it is to be stored. It also reports whether
// that is compressed. It is the batch as it came, unless some consumer would misread that or be stuck at it.
func (b *Batch) ForConsumers() (encoded []byte, compressed bool) {
	if !b.irregular {
		return b.encoded, b.WasCompressed()
	}
	again := Batch{Count: b.Count, baseTime: b.baseTime, rest: b.records}
	var w Writer
	var m message.Message
	for i := range b.Count {
		_ = again.Next(&m) // it has read them before
		w.Add(int64(i), &m)
	}
	w.End()
	return w.B, false
}

// AppendStored appends a stored batch whose first record has an offset. The checksum leaves out the fields
// that this sets.
func (w *Writer) AppendStored(offset int64, encoded []byte) {
	w.End()
	start := len(w.B)
	w.B = append(w.B, encoded...)
	be.PutUint64(w.B[start:], uint64(offset))
	be.PutUint32(w.B[start+epochAt:], math.MaxUint32)
	w.Begin()
}

// Records are those of a batch, to be read in any order. They never change.
type Records struct {
	baseTime int64
	bytes    []byte
	starts   []uint32 // of each record, and then the end
}

// Open returns the records of a stored batch. They share nothing with it or with the inflater.
func (f *Inflater) Open(encoded []byte) (*Records, error) {
	b, err := Read(encoded)
	if err == nil && b.Compressed() {
		err = f.Inflate(&b)
	}
	if err != nil {
		return nil, err
	}
	r := &Records{baseTime: b.baseTime, bytes: bytes.Clone(b.records), starts: make([]uint32, 1, min(b.Count, len(b.records))+1)}
	for c := (cursor{b: r.bytes}); len(c.b) > 0; {
		c.bytes()
		r.starts = append(r.starts, uint32(len(r.bytes)-len(c.b)))
	}
	return r, nil
}

// Count counts the records.
func (r *Records) Count() int { return len(r.starts) - 1 }

// MemoryBytes returns about what the records take in memory.
func (r *Records) MemoryBytes() int {
	const overheadBytes = 512
	return overheadBytes + len(r.bytes) + 4*len(r.starts)
}

// At is [Batch.Next] for the i-th record, and also returns its size.
func (r *Records) At(i int, m *message.Message) (size int, _ error) {
	b := Batch{Count: r.Count(), baseTime: r.baseTime, rest: r.bytes[r.starts[i]:r.starts[i+1]], read: i}
	size = len(b.rest)
	return size, b.Next(m)
}
