// Package kafkabatch reads and writes Kafka's record batches, of magic 2. Big-endian:
//
//	i64 base offset | i32 length of the rest | i32 leader epoch | i8 magic | u32 CRC-32C of the rest |
//	i16 attributes | i32 last offset delta | i64 base timestamp | i64 max timestamp |
//	i64 producer | i16 epoch | i32 base sequence | i32 count | records, perhaps compressed
//
// A record, where v is a signed varint and b is a v of length, or -1 for null, and then the bytes:
//
//	v length of the rest | i8 0 | v timestamp delta | v offset delta | b key | b value | v count | (b name | b value)*
package kafkabatch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
)

// Where the header's fields are.
const (
	lengthAt     = 8
	epochAt      = 12
	magicAt      = 16
	crcAt        = 17
	attributesAt = 21
	lastDeltaAt  = 23
	baseTimeAt   = 27
	maxTimeAt    = 35
	producerAt   = 43
	producerEpAt = 51
	sequenceAt   = 53
	countAt      = 57
	// HeaderBytes is what a batch takes before its records.
	HeaderBytes = 61
)

const (
	magic = 2

	codecBits        = 0x07
	transactionalBit = 0x10
	controlBit       = 0x20

	// maxHeaders bounds a record's headers, each of which takes 24 times its encoded size once read.
	maxHeaders = 1 << 16
)

// The kinds of invalid batch, each of which has its own error code in Kafka's protocol.
var (
	ErrCorrupt       = errors.New("the batch is corrupt")
	ErrInvalid       = errors.New("the batch is invalid")
	ErrTooLarge      = refusal.TooLarge.Errorf("the batch is too large")
	ErrCodec         = errors.New("the batch's compression is unknown")
	ErrTransactional = errors.New("transactions are not supported")
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	be         = binary.BigEndian
)

// A Batch is a record batch from a producer, which is read one record at a time.
type Batch struct {
	Count    int
	Sequence message.Sequence

	codec    int
	baseTime int64
	encoded  []byte // all of it, as it came
	records  []byte
	rest     []byte // the records that have not been read
	read     int
	// irregular says that it is encoded in a way that Gantry reads, and some consumers do not.
	irregular bool
}

// Read checks one partition's data in a produce request, which must be a single batch. The result points
// into b.
func Read(b []byte) (batch Batch, _ error) {
	switch {
	case len(b) > magicAt && b[magicAt] != magic:
		return batch, fmt.Errorf("%w: its magic is %d, and only 2 is supported", ErrInvalid, b[magicAt])
	case len(b) == 0:
		return batch, fmt.Errorf("%w: there is none", ErrInvalid)
	case len(b) < HeaderBytes:
		return batch, fmt.Errorf("%w: it has only %d bytes", ErrCorrupt, len(b))
	}
	attributes := int(be.Uint16(b[attributesAt:]))
	batch = Batch{
		Count: int(int32(be.Uint32(b[countAt:]))), codec: attributes & codecBits, baseTime: int64(be.Uint64(b[baseTimeAt:])),
		encoded: b, records: b[HeaderBytes:], rest: b[HeaderBytes:], irregular: attributes&^codecBits != 0,
	}
	if producer := int64(be.Uint64(b[producerAt:])); producer >= 0 {
		// The broker uses 0 to mean no producer, and never gives out that id.
		batch.Sequence = message.Sequence{
			Producer: max(1, uint64(producer)), Epoch: int32(int16(be.Uint16(b[producerEpAt:]))), Number: int32(be.Uint32(b[sequenceAt:])),
		}
	}
	switch size := int64(int32(be.Uint32(b[lengthAt:]))) + epochAt; {
	case size > int64(len(b)) || size < HeaderBytes:
		return batch, fmt.Errorf("%w: it claims %d bytes of the %d there are", ErrCorrupt, size, len(b))
	case size < int64(len(b)):
		return batch, fmt.Errorf("%w: a request can have only one for each partition", ErrInvalid)
	case crc32.Checksum(b[attributesAt:], castagnoli) != be.Uint32(b[crcAt:]):
		return batch, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	case attributes&(transactionalBit|controlBit) != 0:
		return batch, ErrTransactional
	case batch.Count < 1 || batch.Count-1 != int(int32(be.Uint32(b[lastDeltaAt:]))):
		return batch, fmt.Errorf("%w: its count of %d records does not fit its offsets", ErrInvalid, batch.Count)
	case batch.Sequence.Epoch < 0 || batch.Sequence.Number < 0:
		return batch, fmt.Errorf("%w: it has a producer, and no epoch or sequence", ErrInvalid)
	}
	return batch, nil
}

// UnreadBytes returns the size of the records that [Batch.Next] has yet to read.
func (b *Batch) UnreadBytes() int { return len(b.rest) }

// Next fills in m from the next record, whose bytes m then points into. It reuses the space of m.Headers.
func (b *Batch) Next(m *message.Message) error {
	outer := cursor{b: b.rest}
	c := cursor{b: outer.bytes()}
	if len(c.b) > 0 {
		c.b = c.b[1:]
	}
	m.ProducedAt = b.baseTime + c.varint()
	delta := c.varint()
	m.Key, m.Body, m.Headers, m.Unbounded = c.bytes(), c.bytes(), m.Headers[:0], true
	headers := c.varint()
	if headers > maxHeaders {
		return fmt.Errorf("%w: a record has %d headers, and the limit is %d", ErrInvalid, headers, maxHeaders)
	}
	for ; headers > 0 && !c.failed; headers-- {
		h := message.Header{Name: c.bytes(), Value: c.bytes()}
		m.Headers, c.failed = append(m.Headers, h), c.failed || h.Name == nil
	}
	b.rest, b.read, b.irregular = outer.b, b.read+1, b.irregular || outer.padded || c.padded
	switch {
	case c.failed || len(c.b) > 0 || headers < 0:
		return fmt.Errorf("%w: record %d of %d is malformed", ErrInvalid, b.read, b.Count)
	case delta != int64(b.read-1):
		return fmt.Errorf("%w: record %d has the offset delta %d", ErrInvalid, b.read, delta)
	case b.read == b.Count && len(b.rest) > 0:
		return fmt.Errorf("%w: it has more than the %d records that it claims", ErrInvalid, b.Count)
	}
	return nil
}

// A cursor remembers a failure, and from then on yields zeros.
type cursor struct {
	b      []byte
	failed bool
	padded bool // a varint was longer than it need be
}

func (c *cursor) varint() int64 {
	v, n := binary.Varint(c.b)
	if n <= 0 {
		c.b, c.failed = nil, true
		return 0
	}
	c.b, c.padded = c.b[n:], c.padded || n > 1 && c.b[n-1] == 0
	return v
}

func (c *cursor) bytes() (b []byte) {
	switch n := c.varint(); {
	case n == -1:
	case n < 0 || n > int64(len(c.b)):
		c.b, c.failed = nil, true
	default:
		b, c.b = c.b[:n:n], c.b[n:]
	}
	return b
}
