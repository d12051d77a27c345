package command

import (
	"bytes"
	"hash/crc32"
	"slices"
	"testing"
)

func TestAnyOneChangedByteIsFoundAndUndone(t *testing.T) {
	// With a length of 64, a flipped bit can make the first command end where a later one does. The body holds commands.
	original := Append(nil, Type{Kind: 1, Version: 1}, slices.Concat(make([]byte, 26), sample, sample))
	for at := range original {
		for change := 1; change <= 0xFF; change++ {
			log := bytes.Repeat(original, 4)
			log[at] ^= byte(change)
			if size := DamagedBytes(log); size != len(original) {
				t.Fatalf("byte %d xor %#x: %d bytes are taken for damaged, want %d", at, change, size, len(original))
			}
			if guess := GuessOriginal(log[:len(original)]); !bytes.Equal(guess, original) {
				t.Fatalf("byte %d xor %#x: the guess is %x", at, change, guess)
			}
		}
	}
}

func TestZeroedBytesReachToTheNextSoundCommand(t *testing.T) {
	size := len(sample)
	for _, c := range []struct{ from, to, want int }{
		{11, 13, size}, {0, size, size}, {5, size + 3, 2 * size}, {0, 2*size + 1, 3 * size}, {12, 4 * size, 4 * size},
	} {
		log := bytes.Repeat(sample, 4)
		clear(log[c.from:c.to])
		if got := DamagedBytes(log); got != c.want || GuessOriginal(log[:got]) != nil {
			t.Errorf("zeros from %d to %d: %d bytes are damaged, want %d; the guess is %x", c.from, c.to, got, c.want, GuessOriginal(log[:got]))
		}
	}
}

func TestChecksumSeedUndoesTheChecksum(t *testing.T) {
	const seed = 0xC0FFEE
	if got := ChecksumSeed(crc32.Update(seed, castagnoli, sample), sample); got != seed {
		t.Errorf("the seed is %#x", got)
	}
}
