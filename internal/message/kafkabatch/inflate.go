package kafkabatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The codecs, by their number in a batch's attributes.
const (
	plain = iota
	gzipped
	snappied
	lz4ed
	zstded
)

// maxZstdWindowBytes is what zstd's highest ordinary level uses. A frame names its own
// window, which the decoder would otherwise allocate.
const maxZstdWindowBytes = 8 << 20

// MaxInflatedBytes bounds the records of a batch once they are decompressed.
const MaxInflatedBytes = 16 << 20

// Compressed reports whether the batch has to be inflated before its records are read.
func (b *Batch) Compressed() bool { return b.codec != plain }

// WasCompressed reports whether the producer compressed the batch.
func (b *Batch) WasCompressed() bool { return be.Uint16(b.encoded[attributesAt:])&codecBits != plain }

// An Inflater keeps its decoders and its buffer from batch to batch. The zero value is ready.
type Inflater struct {
	gzip gzip.Reader
	lz4  *lz4.Reader
	zstd *zstd.Decoder
	out  bytes.Buffer
}

// Inflate decompresses a batch, whose records are then valid until the inflater is next used.
func (f *Inflater) Inflate(b *Batch) (err error) {
	f.out.Reset()
	var r io.Reader
	in := bytes.NewReader(b.rest)
	switch b.codec {
	case gzipped:
		r, err = &f.gzip, f.gzip.Reset(in)
		f.gzip.Multistream(false)
	case snappied:
		err = f.unsnappy(b)
	case lz4ed:
		b.irregular = b.irregular || !isOneStandardLZ4Frame(b.rest)
		if f.lz4 == nil {
			f.lz4 = lz4.NewReader(nil)
		}
		f.lz4.Reset(in)
		r = f.lz4
	case zstded:
		err = f.unzstd(b.rest)
	default:
		return fmt.Errorf("%w: it is number %d", ErrCodec, b.codec)
	}
	if err == nil && r != nil {
		_, err = f.out.ReadFrom(io.LimitReader(r, MaxInflatedBytes+1))
	}
	if err == nil && b.codec == gzipped && in.Len() > 0 && f.out.Len() <= MaxInflatedBytes {
		// librdkafka stops after the first member.
		b.irregular, err = true, f.gzip.Reset(in)
		if err == nil {
			_, err = f.out.ReadFrom(io.LimitReader(r, int64(MaxInflatedBytes+1-f.out.Len())))
		}
	}
	switch {
	case errors.Is(err, ErrTooLarge) || errors.Is(err, zstd.ErrDecoderSizeExceeded) || f.out.Len() > MaxInflatedBytes:
		return fmt.Errorf("%w: it opens to more than %d bytes", ErrTooLarge, MaxInflatedBytes)
	case err != nil:
		return fmt.Errorf("%w: it cannot be decompressed: %v", ErrCorrupt, err) //nolint:errorlint // only the kind counts
	}
	b.records, b.rest, b.codec = f.out.Bytes(), f.out.Bytes(), plain
	return nil
}

// isOneStandardLZ4Frame reports whether Java's client can read some data: a single frame of the current format,
// with independent blocks.
func isOneStandardLZ4Frame(b []byte) bool {
	const magic, headerBytes, storedBit = "\x04\x22\x4D\x18", 7, 1 << 31
	const independent, blockSums, hasSize, contentSum, hasDictionary = 0x20, 0x10, 0x08, 0x04, 0x01
	if len(b) < headerBytes || string(b[:len(magic)]) != magic || b[len(magic)]&(independent|hasDictionary) != independent {
		return false
	}
	optional := func(flag byte, bytes int64) int64 {
		if b[len(magic)]&flag == 0 {
			return 0
		}
		return bytes
	}
	for at := headerBytes + optional(hasSize, 8); at+4 <= int64(len(b)); {
		block := binary.LittleEndian.Uint32(b[at:])
		if block == 0 {
			return at+4+optional(contentSum, 4) == int64(len(b))
		}
		at += 4 + int64(block&^storedBit) + optional(blockSums, 4)
	}
	return false
}

func (f *Inflater) unzstd(in []byte) (err error) {
	if f.zstd == nil {
		// With a concurrency of 1 it starts no goroutine, and needs no closing.
		f.zstd, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes), zstd.WithDecoderMaxMemory(MaxInflatedBytes))
		if err != nil {
			return err
		}
	}
	out, err := f.zstd.DecodeAll(in, f.out.AvailableBuffer())
	f.out = *bytes.NewBuffer(out)
	return err
}

// Java's clients frame snappy as this, two i32 of versions, and then (i32 length | block)*.
// The others send one block.
var xerialMagic = []byte("\x82SNAPPY\x00")

func (f *Inflater) unsnappy(b *Batch) error {
	const xerialBytes, xerialVersions = 16, "\x00\x00\x00\x01\x00\x00\x00\x01"
	in := b.rest
	if !bytes.HasPrefix(in, xerialMagic) || len(in) < xerialBytes {
		return f.addBlock(in)
	}
	b.irregular = b.irregular || string(in[len(xerialMagic):xerialBytes]) != xerialVersions
	for in = in[xerialBytes:]; len(in) > 0; {
		if len(in) < 4 || int64(be.Uint32(in)) > int64(len(in)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(be.Uint32(in))
		if err := f.addBlock(in[4:end]); err != nil {
			return err
		}
		in = in[end:]
	}
	return nil
}

func (f *Inflater) addBlock(block []byte) error {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	} else if size > MaxInflatedBytes-f.out.Len() {
		return ErrTooLarge
	}
	f.out.Grow(size)
	// Decode would also take an extension of the format, which consumers cannot read.
	opened, err := snappy.DecodeStrict(slices.Grow(f.out.AvailableBuffer(), size)[:size], block)
	f.out.Write(opened)
	return err
}
