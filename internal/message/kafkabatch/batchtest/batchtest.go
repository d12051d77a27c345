// Package batchtest makes Kafka's record batches for tests, with a client's code and none of Gantry's.
package batchtest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
)

// Codecs has each of Kafka's codecs at its number.
var Codecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

// The numbers of the codecs.
const (
	Plain = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// Encode returns a batch from no producer, as a client sends it. Any edits come before its length and checksum are set.
func Encode(codec int, messages []message.Message, edits ...func(*kmsg.RecordBatch)) []byte {
	const lengthEnd, checksumEnd = 12, 21
	b := kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec), NumRecords: int32(len(messages)), LastOffsetDelta: int32(len(messages) - 1),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, m := range messages {
		r := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: m.ProducedAt, Key: m.Key, Value: m.Body}
		for _, h := range m.Headers {
			r.Headers = append(r.Headers, kmsg.Header{Key: string(h.Name), Value: h.Value})
		}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	if codec != Plain {
		compressor, _ := kgo.DefaultCompressor(Codecs[codec]) // it knows these codecs
		b.Records, _ = compressor.Compress(new(bytes.Buffer), b.Records)
	}
	for _, edit := range edits {
		edit(&b)
	}
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthEnd-4:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[checksumEnd-4:], crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// Received returns a batch that is sound as a handler passes it on: checked and inflated.
func Received(encoded []byte) *kafkabatch.Batch {
	b, err := kafkabatch.Read(encoded)
	if err == nil && b.Compressed() {
		err = new(kafkabatch.Inflater).Inflate(&b)
	}
	if err != nil {
		panic(err)
	}
	return &b
}

// WithBodies returns a message for each body.
func WithBodies(bodies ...string) (messages []message.Message) {
	for _, body := range bodies {
		messages = append(messages, message.Message{Body: []byte(body)})
	}
	return messages
}

// A Decompressor is franz-go's own, made fit for a synctest bubble. That one closes its zstd decoders in a
// finalizer, which runs outside the bubble and so ends the process.
type Decompressor struct{}

// Decompress implements [kgo.Decompressor].
func (Decompressor) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec != kgo.CodecZstd {
		return kgo.DefaultDecompressor().Decompress(compressed, codec)
	}
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.DecodeAll(compressed, nil)
}
