package statedb

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// The parts of Pebble's table format 6 that have checksums. A block ends with its checksum, and the footer
// has one in its middle.
const (
	checksumBytes    = 4
	footerBytes      = 57
	footerChecksumAt = 41
	// checksumDelta is what Pebble adds to a CRC-32C, after rotating it.
	checksumDelta = 0xa282ead8
)

// maxCorrectedBytes bounds the chance that worse damage is taken for one wrong byte, which grows with the size of
// the block. It is 1 in 4,000 for the usual 4 KiB. The queue index is checked against the log afterwards.
const maxCorrectedBytes = 32 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A correctingFile is a table that corrects one wrong byte in each block that is read. Pebble reads either
// exactly one block or the end of the file.
type correctingFile struct {
	disk.File
	bytes int64
}

func (f *correctingFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if n < len(p) || n <= checksumBytes || n > maxCorrectedBytes {
		return n, err
	}
	checked, sumAt := p, n-checksumBytes
	if offset+int64(n) == f.bytes && n >= footerBytes {
		checked, sumAt = p[n-footerBytes:], footerChecksumAt
	}
	correct(checked, sumAt)
	return n, err
}

// correct changes one byte of b if that is the only way to make the checksum at an index match the other bytes.
func correct(b []byte, sumAt int) {
	sum, rest := b[sumAt:][:checksumBytes], b[sumAt+checksumBytes:]
	stored := binary.LittleEndian.Uint32(sum)
	computed := bits.RotateLeft32(crc32.Update(crc32.Checksum(b[:sumAt], castagnoli), castagnoli, rest), 17) + checksumDelta
	if stored == computed {
		return
	}
	if wrong := stored ^ computed; wrong>>(bits.TrailingZeros32(wrong)&^7) <= 0xFF {
		binary.LittleEndian.PutUint32(sum, computed)
		return
	}
	// A command is a length, a CRC-32C and the bytes that this covers.
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(b)+checksumBytes))
	header = binary.LittleEndian.AppendUint32(header, bits.RotateLeft32(stored-checksumDelta, -17))
	original := command.GuessOriginal(slices.Concat(header, b[:sumAt], rest))
	if original == nil || !slices.Equal(original[:len(header)], header) {
		return
	}
	copy(b[:sumAt], original[len(header):])
	copy(rest, original[len(header)+sumAt:])
}
