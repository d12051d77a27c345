package commitlog

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
)

// chunks returns the chunks and the boundaries of the log through an entry.
func (f *fixture) chunks(through, corruptThrough uint64) (chunks [][]byte, _ []Boundary, _ error) {
	extract, err := f.Extract(f.Bounds().Start, through)
	must(f.t, err)
	err = extract.Chunks(corruptThrough, func(chunk []byte) error {
		chunks = append(chunks, bytes.Clone(chunk))
		return nil
	})
	return chunks, extract.Boundaries(), err
}

// assemble returns an unopened copy of the log through an entry, which is made of some chunks.
func (f *fixture) assemble(through uint64, chunks [][]byte, boundaries []Boundary) (*fixture, error) {
	copied := f.on(disktest.New())
	copied.applied, copied.entries = through, copied.entries[:through:through]
	must(f.t, disk.MakeDir(copied.fs, testDir))
	a, err := NewAssembler(copied.fs, testDir, boundaries)
	must(f.t, err)
	defer func() { must(f.t, a.Close()) }()
	for _, chunk := range chunks {
		if err := a.Add(chunk); err != nil {
			return nil, err
		}
	}
	err = a.Finish(through)
	copied.fs = copied.fs.PowerLoss(0, 0)
	return copied, err
}

func (f *fixture) copyByChunks(through, corruptThrough uint64) *fixture {
	f.t.Helper()
	chunks, boundaries, err := f.chunks(through, corruptThrough)
	must(f.t, err)
	copied, err := f.assemble(through, chunks, boundaries)
	must(f.t, err)
	return copied
}

func TestChunksAssembleIntoTheSameLog(t *testing.T) {
	f := newFixture(t, 200)
	f.add(0, 200, 0, 0, 40, 200, 0, 20, 20, 200, 0) // with empty entries on both sides of a boundary
	for through := range uint64(len(f.entries)) {
		copied := f.copyByChunks(through+1, 0)
		copied.recoverAtLeast(int(through + 1))
		if got, want := copied.paths(), f.paths(); !slices.Equal(got, want[:len(got)]) || copied.logged.Len() > 0 {
			t.Errorf("the copy through entry %d has the segments %v of %v, and logged %s", through+1, got, want, &copied.logged)
		}
		copied.add(10, 300, 10)
		copied.verify()
	}
}

func TestChunksCarryRewrittenSegments(t *testing.T) {
	for name, drops := range map[string]func(int) bool{"half": oddPieces, "all": func(int) bool { return true }} {
		for segment := range 2 {
			f := threeSegments(t)
			span := f.Sealed()[segment]
			g := droppedPieces{}.and(span.Start, span.End, drops)
			must(t, f.Rewrite(span.Start, span.End, g.keepFunc))
			copied := f.copyByChunks(9, 0)
			if err := copied.open(); err != nil {
				t.Fatalf("with %s of segment %d dropped: %v", name, segment, err)
			}
			copied.verifyPieces(g)
		}
	}
}

func TestChunksDependOnlyOnTheEntries(t *testing.T) {
	sizes := slices.Repeat([]int{300_000}, 24)
	whole, trimmed := newFixture(t, 3<<20), newFixture(t, 1<<20)
	whole.add(sizes[:22]...)
	for _, size := range sizes {
		trimmed.add(size)
		must(t, errors.Join(trimmed.Sync(), trimmed.RecordSync()))
	}
	must(t, trimmed.Trim(trimmed.Sealed()[0].End, 24))
	first, boundaries, err := whole.chunks(22, 0)
	must(t, err)
	second, _, err := trimmed.chunks(24, 0)
	must(t, err)
	if len(first) != 4 || len(second) != 4 || !slices.EqualFunc(first[1:3], second[1:3], bytes.Equal) {
		t.Errorf("the logs have %d and %d chunks, want 4 each and the same two in the middle", len(first), len(second))
	}
	for missing := range first {
		if _, err := whole.assemble(22, slices.Delete(slices.Clone(first), missing, missing+1), boundaries); err == nil {
			t.Errorf("a log was assembled without chunk %d", missing)
		}
	}
}

func TestChunksKeepCorruptionDetectable(t *testing.T) {
	f := threeSegments(t)
	must(t, f.fs.Flip(f.paths()[1], 1000))
	if _, _, err := f.chunks(9, 0); !errors.As(err, new(*CorruptionError)) {
		t.Errorf("copying the log gave %v", err)
	}
	copied := f.copyByChunks(9, 9)
	must(t, copied.open())
	if _, err := copied.Entries(4, 8, 1<<30); !errors.As(err, new(*CorruptionError)) {
		t.Errorf("reading the copy gave %v", err)
	}
}

func TestChunksCarryAHole(t *testing.T) {
	f := threeSegments(t)
	for offset := range int64(8) { // more than can be guessed of the first frame's header
		must(t, f.fs.Flip(f.paths()[1], segmentHeaderBytes+offset))
	}
	if _, _, err := f.chunks(9, 0); !errors.As(err, new(*CorruptionError)) {
		t.Errorf("copying the log gave %v", err)
	}
	copied := f.copyByChunks(9, 9)
	must(t, copied.open())
	if _, err := copied.Entries(4, 5, 1<<30); !errors.As(err, new(*CorruptionError)) {
		t.Errorf("reading the hole gave %v", err)
	}
	if entries, err := copied.Entries(5, 10, 1<<30); err != nil || len(entries) != 5 {
		t.Errorf("reading after the hole gave %d entries, %v", len(entries), err)
	}
}
