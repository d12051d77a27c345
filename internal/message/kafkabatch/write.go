package kafkabatch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/gantrymq/gantry/internal/message"
)

// A Writer adds batches to a buffer. Those that it makes of single messages are uncompressed, and from no producer.
type Writer struct {
	B []byte

	start             int
	count             int
	baseOffset, last  int64 // the offsets of the first and the last record
	baseTime, maxTime int64
}

// Begin starts a batch at the end of the buffer. A batch that gets no record takes no room.
func (w *Writer) Begin() { w.start, w.count = len(w.B), 0 }

// Reaches reports whether the batch can have a message at an offset, which a record gives in 32 bits from the first.
func (w *Writer) Reaches(offset int64) bool {
	return w.count == 0 || offset-w.baseOffset < math.MaxInt32
}

// SizeWith returns what the buffer would hold with one more message.
func (w *Writer) SizeWith(offset int64, m *message.Message) int {
	size := w.recordBytes(offset, m)
	return max(len(w.B), w.start+HeaderBytes) + varintBytes(int64(size)) + size
}

// Add appends the message at an offset, which is past that of the last. There may be a gap, as in a compacted topic.
func (w *Writer) Add(offset int64, m *message.Message) {
	if w.count == 0 {
		w.B = append(be.AppendUint64(w.B, uint64(offset)), make([]byte, HeaderBytes-8)...)
		w.baseOffset, w.baseTime, w.maxTime = offset, m.ProducedAt, m.ProducedAt
	}
	b := append(binary.AppendVarint(w.B, int64(w.recordBytes(offset, m))), 0)
	b = binary.AppendVarint(binary.AppendVarint(b, m.ProducedAt-w.baseTime), offset-w.baseOffset)
	b = binary.AppendVarint(appendBytes(appendBytes(b, m.Key), m.Body), int64(len(m.Headers)))
	for _, h := range m.Headers {
		b = appendBytes(append(binary.AppendVarint(b, int64(len(h.Name))), h.Name...), h.Value)
	}
	w.B, w.count, w.last, w.maxTime = b, w.count+1, offset, max(w.maxTime, m.ProducedAt)
}

// End completes the batch.
func (w *Writer) End() {
	if w.count == 0 {
		return
	}
	b := w.B[w.start:]
	be.PutUint32(b[lengthAt:], uint32(len(b)-epochAt))
	be.PutUint32(b[epochAt:], math.MaxUint32)
	b[magicAt] = magic
	be.PutUint32(b[lastDeltaAt:], uint32(w.last-w.baseOffset))
	be.PutUint64(b[baseTimeAt:], uint64(w.baseTime))
	be.PutUint64(b[maxTimeAt:], uint64(w.maxTime))
	for i := producerAt; i < countAt; i++ {
		b[i] = 0xFF
	}
	be.PutUint32(b[countAt:], uint32(w.count))
	be.PutUint32(b[crcAt:], crc32.Checksum(b[attributesAt:], castagnoli))
}

func (w *Writer) recordBytes(offset int64, m *message.Message) int {
	size := 3 + sizedBytes(m.Key) + sizedBytes(m.Body) + varintBytes(int64(len(m.Headers)))
	if w.count > 0 {
		size += varintBytes(m.ProducedAt-w.baseTime) + varintBytes(offset-w.baseOffset) - 2
	}
	for _, h := range m.Headers {
		size += sizedBytes(h.Name) + sizedBytes(h.Value)
	}
	return size
}

func appendBytes(b, value []byte) []byte {
	if value == nil {
		return binary.AppendVarint(b, -1)
	}
	return append(binary.AppendVarint(b, int64(len(value))), value...)
}

// sizedBytes returns the encoded size of a length and its bytes. It is right for null too, whose -1 takes
// one byte as 0 does.
func sizedBytes(b []byte) int { return varintBytes(int64(len(b))) + len(b) }

func varintBytes(v int64) int { return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7 }
