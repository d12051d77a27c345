package kafkabatch_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	"github.com/gantrymq/gantry/internal/testkit"
)

var messages = batchtest.WithBodies("a", strings.Repeat("b", 300), "")

func forConsumers(t *testing.T, encoded []byte) (stored []byte, compressed bool) {
	b := batchtest.Received(encoded)
	for range b.Count {
		testkit.Must(t, b.Next(new(message.Message)))
	}
	return b.ForConsumers()
}

// inTwoParts compresses the halves of a batch's records apart.
func inTwoParts(codec int) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) {
		compressor, _ := kgo.DefaultCompressor(batchtest.Codecs[codec])
		first, _ := compressor.Compress(new(bytes.Buffer), b.Records[:100])
		second, _ := compressor.Compress(new(bytes.Buffer), b.Records[100:])
		b.Attributes, b.Records = int16(codec), slices.Concat(first, second)
	}
}

func TestABatchOfEachCodecIsStoredAsItCameAndReadInAnyOrder(t *testing.T) {
	for codec := range batchtest.Codecs {
		sent := batchtest.Encode(codec, messages)
		stored, compressed := forConsumers(t, sent)
		if !bytes.Equal(stored, sent) || compressed != (codec != batchtest.Plain) {
			t.Errorf("codec %d: stored %x (compressed: %v) for %x", codec, stored, compressed, sent)
		}
		records, err := new(kafkabatch.Inflater).Open(stored)
		testkit.Must(t, err)
		for _, i := range []int{2, 0, 1} {
			var m message.Message
			if _, err := records.At(i, &m); err != nil || !bytes.Equal(m.Body, messages[i].Body) {
				t.Errorf("codec %d: record %d is %q (%v)", codec, i, m.Body, err)
			}
		}
	}
}

func TestABatchThatConsumersWouldMisreadIsStoredPlain(t *testing.T) {
	const logAppendTime, magicAt = 0x08, 16
	for name, edit := range map[string]func(*kmsg.RecordBatch){
		"the broker's kind of timestamp": func(b *kmsg.RecordBatch) { b.Attributes = logAppendTime },
		"a padded length":                func(b *kmsg.RecordBatch) { b.Records = slices.Concat([]byte{b.Records[0] | 0x80, 0}, b.Records[1:]) },
		"two gzip members":               inTwoParts(batchtest.Gzip),
		"two lz4 frames":                 inTwoParts(batchtest.LZ4),
		"lz4's legacy frame": func(b *kmsg.RecordBatch) {
			var frame bytes.Buffer
			w := lz4.NewWriter(&frame)
			testkit.Must(t, w.Apply(lz4.LegacyOption(true)))
			_, err := w.Write(b.Records)
			testkit.Must(t, errors.Join(err, w.Close()))
			b.Attributes, b.Records = batchtest.LZ4, frame.Bytes()
		},
	} {
		stored, compressed := forConsumers(t, batchtest.Encode(batchtest.Plain, messages, edit))
		if want := batchtest.Encode(batchtest.Plain, messages); compressed || !bytes.Equal(stored[magicAt:], want[magicAt:]) {
			t.Errorf("%s: stored %x, want %x", name, stored, want)
		}
	}
}

func TestAnExtensionOfSnappyIsRefused(t *testing.T) {
	b, err := kafkabatch.Read(batchtest.Encode(batchtest.Plain, batchtest.WithBodies(strings.Repeat("ab", 5000)), func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = batchtest.Snappy, s2.Encode(nil, b.Records)
	}))
	testkit.Must(t, err)
	testkit.WantError(t, new(kafkabatch.Inflater).Inflate(&b), "cannot be decompressed")
}
