package load

import (
	"cmp"
	"math/rand/v2"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Codec compresses batches.
type Codec string

// The codecs.
const (
	LZ4  Codec = "lz4"
	Zstd Codec = "zstd"
)

// A Payload is what a Kafka topic's records hold. The zero value is a key of its own and
// [BodyBytes] random bytes for each, in batches that are not compressed.
type Payload struct {
	RandomBytes int   // unless 0, the size of a random value; at most [MaxBodyBytes]
	JSON        Codec // if set, the values are JSON events, in batches that this compresses
	Keyless     bool
}

// ValueBytes returns the size of a value, or a bound on it.
func (p Payload) ValueBytes() int {
	if p.JSON != "" {
		return maxEventBytes
	}
	return cmp.Or(p.RandomBytes, BodyBytes)
}

func (p Payload) compression() kgo.CompressionCodec {
	switch p.JSON {
	case LZ4:
		return kgo.Lz4Compression()
	case Zstd:
		return kgo.ZstdCompression()
	default:
		return kgo.NoCompression()
	}
}

// value returns the bytes that belong at a place. They are shared, and only to be read.
func (p Payload) value(partition int32, offset int64) []byte {
	if p.JSON != "" {
		return eventPool()[(int64(partition)*1021+offset)%pooledEvents]
	}
	start := (int64(partition) + offset*7919) % valueStarts
	return kafkaNoise()[start:][:p.ValueBytes()]
}

// valueStarts is a prime, so that a partition's values go through all of them.
const valueStarts = 262_139

var kafkaNoise = sync.OnceValue(func() []byte {
	noise := make([]byte, valueStarts+MaxBodyBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	return noise
})

// pooledEvents is several times what a batch of 1 MiB holds, so no compressor meets an event twice.
const pooledEvents = 16_384

var eventPool = sync.OnceValue(func() [][]byte { return vendingEvents(1, pooledEvents) })
