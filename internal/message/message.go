// Package message is a message as Gantry stores it, free of any protocol.
package message

import "net/netip"

// TagHeader names the header that holds a message's tag.
const TagHeader = "TAGS"

// Codec says how a body is compressed. The body is stored as it was sent.
type Codec uint8

// The codecs. Their numbers are part of the disk format.
const (
	Uncompressed Codec = iota
	Zlib
	LZ4
	Zstd
)

// A Header is a name and a value. Headers keep their order and may repeat.
type Header struct {
	Name  []byte
	Value []byte // nil is null, which is not the same as empty
}

// A Sequence places a message among those of an idempotent producer.
type Sequence struct {
	Producer uint64 // 0 if the producer is not idempotent
	Epoch    int32
	Number   int32
}

// A Message is what a producer sends. It does not own its slices: whoever hands
// one over says how long they last.
type Message struct {
	Key        []byte // nil is null
	Body       []byte // nil is null
	Headers    []Header
	Codec      Codec
	ProducedAt int64          // Unix milliseconds, by the producer's clock
	Origin     netip.AddrPort // where the producer connected from; may be zero
	Flag       int32          // the application's own
	Attempts   int32          // deliveries that have failed
	Sequence   Sequence
}

// Header returns the last value of the named header, or nil.
func (m *Message) Header(name string) []byte {
	for i := len(m.Headers) - 1; i >= 0; i-- {
		if string(m.Headers[i].Name) == name {
			return m.Headers[i].Value
		}
	}
	return nil
}

// Tag returns the message's tag, or nil.
func (m *Message) Tag() []byte { return m.Header(TagHeader) }

// HashTag returns the 32-bit FNV-1a hash of a tag. Queue indexes store it, so it
// is part of the disk format.
func HashTag(tag []byte) uint32 {
	h := uint32(2166136261)
	for _, c := range tag {
		h = (h ^ uint32(c)) * 16777619
	}
	return h
}
