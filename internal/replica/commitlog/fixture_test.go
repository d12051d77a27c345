package commitlog

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"math"
	"math/rand/v2"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

const testDir = "/log"

var must = testkit.Must

// A fixture is a log beside its model, the list of all that was appended to it.
type fixture struct {
	*Log
	t            testkit.T
	fs           *disktest.FS
	segmentBytes int64
	applied      uint64
	logged       bytes.Buffer
	kind         Kind    // of the entries that are appended
	entries      []Entry // entries[i].Index == i+1
}

func newFixture(t testkit.T, segmentBytes int64) *fixture {
	f := &fixture{t: t, fs: disktest.New(), segmentBytes: segmentBytes}
	must(t, disk.MakeDir(f.fs, testDir))
	must(t, f.open())
	return f
}

// on returns an unopened copy of the fixture on another disk.
func (f *fixture) on(fs *disktest.FS) *fixture {
	return &fixture{t: f.t, fs: fs, segmentBytes: f.segmentBytes, applied: f.applied, entries: f.entries[:len(f.entries):len(f.entries)]}
}

func (f *fixture) open() (err error) {
	f.Log, err = Open(Options{
		FS: f.fs, Dir: testDir, SegmentBytes: f.segmentBytes, Applied: f.applied, AppliedEnd: f.point(f.applied).End,
		Logger: slog.New(slog.NewTextHandler(&f.logged, nil)),
	})
	return err
}

// recoverAtLeast opens the log, and wants it to hold a prefix of the model that has
// the first synced entries. It cuts off what may be a torn write.
func (f *fixture) recoverAtLeast(synced int) {
	f.t.Helper()
	must(f.t, f.open())
	for _, fault := range f.Faults() {
		if fault.Synced && !fault.Whole {
			f.t.Fatalf("found %v", &fault.CorruptionError)
		}
		if fault.Fatal {
			must(f.t, f.TruncateFrom(fault.FirstIndex))
			break
		}
	}
	kept := int(f.Bounds().NextIndex - 1)
	if kept < synced || kept > len(f.entries) {
		f.t.Fatalf("recovered %d entries, of %d synced and %d written", kept, synced, len(f.entries))
	}
	f.entries = f.entries[:kept:kept]
	f.verify()
}

// point returns an entry of the model and its end.
func (f *fixture) point(index uint64) Point {
	if index == 0 || index > uint64(len(f.entries)) {
		return Point{}
	}
	e := f.entries[index-1]
	return Point{EntryID{Index: index, Term: e.Term}, e.Position + command.Position(len(e.Payload))}
}

func (f *fixture) end() command.Position {
	if len(f.entries) == 0 {
		return 0
	}
	last := f.entries[len(f.entries)-1]
	return last.Position + command.Position(len(last.Payload))
}

func noise(seed, size int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(b)
	return b
}

// tryAppend has the entry in the model while it is being written.
func (f *fixture) tryAppend(payload []byte) error {
	n := uint64(len(f.entries))
	e := Entry{Term: 1 + n/3, Index: n + 1, Kind: f.kind, Position: f.end(), Payload: payload}
	f.entries = append(f.entries, e)
	at, err := f.Append(e)
	if err != nil {
		f.entries = f.entries[:n:n]
	} else if at != e.Position {
		f.t.Fatalf("entry %d went to position %d, want %d", e.Index, at, e.Position)
	}
	return err
}

func (f *fixture) add(sizes ...int) {
	f.t.Helper()
	for _, size := range sizes {
		must(f.t, f.tryAppend(noise(len(f.entries), size)))
	}
}

// truncateFrom has the entries in the model while they are being cut off.
func (f *fixture) truncateFrom(from uint64) {
	f.t.Helper()
	must(f.t, f.TruncateFrom(from))
	f.entries = f.entries[: from-1 : from-1]
}

func sameEntry(a, b Entry) bool {
	return a.Term == b.Term && a.Index == b.Index && a.Kind == b.Kind && a.Position == b.Position && bytes.Equal(a.Payload, b.Payload)
}

// verify reads all that the log holds, by index and by position.
func (f *fixture) verify() {
	f.t.Helper()
	bounds := f.Bounds()
	if bounds.NextIndex != uint64(len(f.entries))+1 || bounds.End != f.end() {
		f.t.Fatalf("bounds are %+v, want %d entries that end at %d", bounds, len(f.entries), f.end())
	}
	got, err := f.Entries(bounds.FirstIndex, bounds.NextIndex, math.MaxInt64)
	must(f.t, err)
	r := f.NewReader()
	defer r.Close()
	for i, want := range f.entries[bounds.FirstIndex-1:] {
		if !sameEntry(got[i], want) {
			f.t.Fatalf("entry %d differs when read by index", want.Index)
		}
		if len(want.Payload) == 0 {
			continue
		}
		payload, err := r.Read(want.Position, len(want.Payload), bounds.End)
		must(f.t, err)
		if !bytes.Equal(payload, want.Payload) {
			f.t.Fatalf("entry %d differs when read by position", want.Index)
		}
	}
}

func (f *fixture) paths() (paths []string) {
	for _, s := range f.segments {
		paths = append(paths, s.path)
	}
	return paths
}

func (f *fixture) content(path string) []byte {
	data, err := disk.ReadFile(f.fs, path)
	must(f.t, err)
	return data
}
