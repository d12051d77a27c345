package message

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/gantrymq/gantry/internal/testkit"
)

func TestEachCodecOpensWithinTheLimitOrLeavesTheMessageAlone(t *testing.T) {
	plain := bytes.Repeat([]byte("order "), 1000)
	var packed bytes.Buffer
	zstdWriter, err := zstd.NewWriter(&packed)
	testkit.Must(t, err)
	for codec, w := range map[Codec]io.WriteCloser{Zlib: zlib.NewWriter(&packed), LZ4: lz4.NewWriter(&packed), Zstd: zstdWriter} {
		packed.Reset()
		_, err := w.Write(plain)
		testkit.Must(t, errors.Join(err, w.Close()))

		cut := Message{Codec: codec, Body: packed.Bytes()[:packed.Len()/2]}
		testkit.WantError(t, cut.Decompress(len(plain)), "not valid "+codec.String())
		m := Message{Codec: codec, Body: packed.Bytes()}
		testkit.WantError(t, m.Decompress(len(plain)-1), "more than 5999 bytes")
		testkit.Must(t, m.Decompress(len(plain)))
		if m.Codec != Uncompressed || !bytes.Equal(m.Body, plain) {
			t.Errorf("%v: got %d bytes of %v", codec, len(m.Body), m.Codec)
		}
	}
}
