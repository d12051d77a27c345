package kafkabatch_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	"github.com/gantrymq/gantry/internal/testkit"
)

var messages = batchtest.WithBodies("a", strings.Repeat("b", 300), "")

func TestABatchOfEachCodecIsStoredAsItCameAndReadInAnyOrder(t *testing.T) {
	for codec := range batchtest.Codecs {
		sent := batchtest.Encode(codec, messages)
		stored, compressed := batchtest.Received(sent).ForConsumers()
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
	const logAppendTime = 0x08
	for name, edit := range map[string]func(*kmsg.RecordBatch){
		"the broker's kind of timestamp": func(b *kmsg.RecordBatch) { b.Attributes = logAppendTime },
		"lz4's legacy frame": func(b *kmsg.RecordBatch) {
			var frame bytes.Buffer
			w := lz4.NewWriter(&frame)
			testkit.Must(t, w.Apply(lz4.LegacyOption(true)))
			_, err := w.Write(b.Records)
			testkit.Must(t, errors.Join(err, w.Close()))
			b.Attributes, b.Records = batchtest.LZ4, frame.Bytes()
		},
	} {
		stored, compressed := batchtest.Received(batchtest.Encode(batchtest.Plain, messages, edit)).ForConsumers()
		if want := batchtest.Encode(batchtest.Plain, messages); compressed || !bytes.Equal(stored, want) {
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
