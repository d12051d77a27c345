package kafkabatch

import (
	"bytes"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/testkit"
)

var samples = []message.Message{
	{Key: []byte("key"), Body: bytes.Repeat([]byte("value"), 40), ProducedAt: 1 << 40, Headers: []message.Header{{Name: []byte{}}, {Name: []byte("n"), Value: []byte{}}}},
	{ProducedAt: -1},
}

func encode(t testing.TB, messages []message.Message) []byte {
	var w Writer
	w.Begin()
	for i := range messages {
		size := w.SizeWith(int64(i), &messages[i])
		w.Add(int64(i), &messages[i])
		if len(w.B) != size {
			t.Fatalf("the batch has %d bytes, and %d were foreseen", len(w.B), size)
		}
	}
	w.End()
	return w.B
}

func decode(b []byte) (messages []message.Message, _ error) {
	batch, err := Read(b)
	if err == nil && batch.Compressed() {
		err = new(Inflater).Inflate(&batch)
	}
	for i := 0; err == nil && i < batch.Count; i++ {
		var m message.Message
		err = batch.Next(&m)
		m.Unbounded = false
		messages = append(messages, m)
	}
	return messages, err
}

// sealed gives a batch the length and the checksum that let a reader get to the rest.
func sealed(b []byte) []byte {
	b = slices.Clone(b)
	if len(b) >= HeaderBytes {
		be.PutUint32(b[lengthAt:], uint32(len(b)-epochAt))
		be.PutUint32(b[crcAt:], crc32.Checksum(b[attributesAt:], castagnoli))
	}
	return b
}

func xerial(plainBatch []byte) []byte {
	b := slices.Concat(plainBatch[:HeaderBytes], xerialMagic, make([]byte, 8))
	b[attributesAt+1] = snappied
	for chunk := range slices.Chunk(plainBatch[HeaderBytes:], 100) {
		block := snappy.Encode(nil, chunk)
		b = append(be.AppendUint32(b, uint32(len(block))), block...)
	}
	return sealed(b)
}

func TestJavasFramingOfSnappyIsOpened(t *testing.T) {
	got, err := decode(xerial(encode(t, samples)))
	testkit.Must(t, err)
	if !reflect.DeepEqual(got, samples) {
		t.Fatalf("got %+v, want %+v", got, samples)
	}
}

// Whatever is read can be written, and reads the same again.
func FuzzBatch(f *testing.F) {
	plainBatch := encode(f, samples)
	f.Add(plainBatch)
	f.Add(xerial(plainBatch))
	for codec := range byte(codecBits + 1) {
		f.Add(slices.Concat(plainBatch[:attributesAt+1], []byte{codec}, plainBatch[attributesAt+2:]))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		messages, err := decode(sealed(b))
		if err != nil {
			return
		}
		again, err := decode(encode(t, messages))
		testkit.Must(t, err)
		if !reflect.DeepEqual(again, messages) {
			t.Fatalf("got %+v, want %+v", again, messages)
		}
	})
}

func TestABatchKeepsTheGapsInItsOffsets(t *testing.T) {
	var w Writer
	w.Begin()
	for _, offset := range []int64{5, 6, 1_000_005} {
		size := w.SizeWith(offset, &samples[1])
		w.Add(offset, &samples[1])
		if len(w.B) != size {
			t.Errorf("at offset %d the batch has %d bytes, and %d were foreseen", offset, len(w.B), size)
		}
	}
	if !w.Reaches(1<<31) || w.Reaches(5+1<<31) {
		t.Error("the batch does not reach as far as 31 bits from its first offset")
	}
	w.End()
	if delta := be.Uint32(w.B[lastDeltaAt:]); delta != 1_000_000 {
		t.Errorf("the last offset is %d past the first", delta)
	}
}
