package command

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// DamagedBytes returns how much of b lies before the next sound command, given that b does not start
// with one. The search starts at the end that the first header gives, if b has that, so that a message whose
// body holds commands is passed over whole.
func DamagedBytes(b []byte) int {
	if len(b) < HeaderBytes {
		return len(b)
	}
	if size := repairedSize(b); size > 0 {
		return size
	}
	from := HeaderBytes
	if size := Size(b); size <= len(b) {
		from = max(from, size)
	}
	for at := from; at < len(b); at++ {
		if startsSound(b[at:]) {
			return at
		}
	}
	return len(b)
}

// repairedSize returns the length of b's first command if one byte of that length is all that is damaged, or else 0.
func repairedSize(b []byte) int {
	claimed, sum := binary.LittleEndian.Uint32(b), binary.LittleEndian.Uint32(b[4:])
	for shift := 0; shift < 32; shift += 8 {
		for change := uint32(1); change <= 0xFF; change++ {
			size := int64(claimed ^ change<<shift)
			if size < HeaderBytes || size > int64(len(b)) || size < int64(len(b)) && !startsSound(b[size:]) {
				continue
			}
			if crc32.Checksum(b[8:size], castagnoli) == sum {
				return int(size)
			}
		}
	}
	return 0
}

func startsSound(b []byte) bool {
	if len(b) < HeaderBytes {
		return false
	}
	size := Size(b)
	return size >= HeaderBytes && size <= len(b) && size == int(binary.LittleEndian.Uint32(b)) &&
		crc32.Checksum(b[8:size], castagnoli) == binary.LittleEndian.Uint32(b[4:])
}

// GuessOriginal returns the only command that differs from b in one byte, or nil if there is not
// exactly one. If b has worse damage, the guess is wrong about once in 16 million for each byte of b,
// so it must never reach a client as a message.
func GuessOriginal(b []byte) (original []byte) {
	if len(b) < HeaderBytes {
		return nil
	}
	original = bytes.Clone(b)
	syndrome := crc32.Checksum(b[8:], castagnoli) ^ binary.LittleEndian.Uint32(b[4:])
	if int(binary.LittleEndian.Uint32(b)) != len(b) {
		if syndrome != 0 {
			return nil
		}
		End(original)
		return original
	}
	guesses := 0
	for shift := 0; shift < 32; shift += 8 {
		if syndrome&^(0xFF<<shift) == 0 { // the checksum itself has the damage
			guesses++
		}
	}
	for at := len(b) - 1; at >= 8; at-- {
		syndrome = unstep(syndrome)
		if syndrome <= 0xFF {
			original[at] ^= byte(syndrome)
			guesses++
		}
	}
	if guesses != 1 {
		return nil
	}
	End(original)
	return original
}

// ChecksumSeed returns the seed with which the CRC-32C of data comes to sum.
func ChecksumSeed(sum uint32, data []byte) uint32 {
	state := ^sum
	for at := len(data) - 1; at >= 0; at-- {
		state = unstep(state) ^ uint32(data[at])
	}
	return ^state
}

// unstep takes the CRC's register back by one byte of zeros.
func unstep(state uint32) uint32 {
	for range 8 {
		if state&(1<<31) != 0 {
			state = (state^crc32.Castagnoli)<<1 | 1
		} else {
			state <<= 1
		}
	}
	return state
}
