package commitlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestPowerLossAtAnyStepKeepsWhatWasSynced(t *testing.T) {
	f := newFixture(t, 12_000)
	synced, seed := 0, uint64(0)
	losePower := func() {
		for _, keepPercent := range []int{0, 30, 50, 70, 100} {
			seed++
			after := f.on(f.fs.PowerLoss(seed, keepPercent))
			after.recoverAtLeast(synced)
			// What was trimmed must not come back behind new entries.
			after.add(3)
			after.on(after.fs.PowerLoss(seed, 50)).recoverAtLeast(len(after.entries) - 1)
		}
	}
	f.fs.BeforeEachStep(losePower)
	for _, sizes := range [][]int{{10}, {0, 5000, 20}, {9000, 1, 1}, {copiedPayloadBytes + 1}, {0}, {4000, 4000, 4000, 4000}} {
		f.add(sizes...)
		must(t, f.Sync())
		synced = len(f.entries)
		must(t, f.RecordSync())
	}
	f.applied = uint64(synced)
	must(t, errors.Join(f.Trim(f.end(), f.applied), f.Close()))
	losePower()
}

// closedLog has three segments, and a sync record in the middle of the first and last.
func closedLog(t testkit.T) *fixture {
	f := newFixture(t, 250)
	for range 3 {
		f.add(30)
		must(t, errors.Join(f.Sync(), f.RecordSync()))
		f.add(0, 40)
	}
	f.Acknowledge(f.point(9))
	must(t, f.Close())
	return f
}

// faults checks every segment.
func (f *fixture) faults() (faults []Fault) {
	for _, at := range f.SegmentStarts(0) {
		checked, err := f.Check(context.Background(), at, nil)
		must(f.t, err)
		faults = append(faults, checked.Faults...)
	}
	return faults
}

func TestEveryFlippedByteIsFoundAndCanBeMended(t *testing.T) {
	for _, applied := range []uint64{0, 9} {
		clean := closedLog(t)
		clean.applied = applied
		for _, path := range clean.paths() {
			for offset := range int64(len(clean.content(path))) {
				f := clean.on(clean.fs.PowerLoss(0, 0))
				must(t, errors.Join(f.fs.Flip(path, offset), f.open()))
				faults := f.faults()
				if len(faults) == 0 || faults[0].Path != path || faults[0].Offset > offset {
					t.Fatalf("with %d applied and byte %d of %s flipped, found %+v", applied, offset, path, faults)
				}
				repair := Repair{Committed: Everything}
				if !faults[0].Whole {
					repair.Sources = []Source{Files{clean.fs, testDir}}
				}
				f.mendAll(repair)
				f.wantSound()
			}
		}
	}
}

func TestCorruptPayloadThatWasAppliedSparesTheRest(t *testing.T) {
	f := newFixture(t, 1000)
	f.add(30, 30)
	must(t, f.Close())
	must(t, f.fs.Flip(f.path(0), segmentHeaderBytes+frameHeaderBytes))
	f.applied = 2
	must(t, f.open())
	_, err := f.Entries(1, 2, 0)
	testkit.WantError(t, err, f.path(0), "byte 36", "position 0", "checksum")
	if got, err := f.Entries(2, 3, 0); err != nil || !sameEntry(got[0], f.entries[1]) {
		t.Errorf("the entry after the damage reads as %v, %v", got, err)
	}
}

func TestPayloadThatHoldsALogDoesNotPassForFrames(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.add(10)
	must(t, f.Sync())
	torn := f.last().bytes

	// The copy has the same salt, and says that the torn entry was synced.
	twin := f.on(f.fs.PowerLoss(0, 0))
	must(t, twin.open())
	twin.add(10, 10)
	must(t, twin.Close())
	must(t, f.tryAppend(twin.content(twin.path(0))))

	after := f.on(f.fs.PowerLoss(0, 100))
	must(t, errors.Join(after.fs.Flip(f.path(0), torn), after.fs.Flip(f.path(0), torn+20))) // one byte could be guessed
	after.recoverAtLeast(1)
	if len(after.entries) != 1 {
		t.Errorf("recovered %d entries, want 1", len(after.entries))
	}
}

func TestMissingOrShortSegmentIsAFaultThatCanBeMended(t *testing.T) {
	remove := func(f *fixture, path string) error { return f.fs.Remove(path) }
	cutTo := func(size int64) func(*fixture, string) error {
		return func(f *fixture, path string) error { return f.fs.Truncate(path, size) }
	}
	for _, c := range []struct {
		name    string
		segment int
		harm    func(*fixture, string) error
	}{
		{"middle missing", 1, remove},
		{"last missing", 2, remove},
		{"middle empty", 1, cutTo(0)},
		{"middle cut", 1, cutTo(120)},
		{"last empty", 2, cutTo(0)},
		{"last cut between entries", 2, cutTo(segmentHeaderBytes)},
		{"last cut inside an entry", 2, cutTo(100)},
	} {
		for _, applied := range []uint64{0, 9} {
			t.Run(fmt.Sprint(c.name, " with ", applied, " applied"), func(t *testing.T) {
				clean := closedLog(t)
				f := clean.on(clean.fs.PowerLoss(0, 0))
				f.applied = applied
				must(t, errors.Join(c.harm(f, clean.paths()[c.segment]), f.open()))
				i := slices.IndexFunc(f.Faults(), func(f Fault) bool { return !f.Whole })
				if i < 0 || f.Faults()[i].Fatal != (applied == 0) || f.Bounds().NextIndex != 10 {
					t.Fatalf("found %+v in %+v", f.Faults(), f.Bounds())
				}
				_, err := f.Entries(1, 10, 1<<30)
				testkit.WantError(t, err, "damage in "+testDir)
				f.mendAll(Repair{Committed: Everything, Sources: []Source{Files{clean.fs, testDir}}})
				f.wantSound()
			})
		}
	}
}

func TestLogThatStartsAfterWhatWasAppliedIsRefused(t *testing.T) {
	f := closedLog(t)
	must(t, f.fs.Remove(f.paths()[0]))
	before := f.fs.String()
	testkit.WantError(t, f.open(), "damage in "+testDir, "the log starts at entry 4")
	if after := f.fs.String(); after != before {
		t.Errorf("the files changed from\n%s to\n%s", before, after)
	}
}

func TestWriteThatStopsShortIsTrimmedOnlyIfNeverAcknowledged(t *testing.T) {
	for acknowledged, wantFaults := range map[bool]int{false: 0, true: 1} {
		f := newFixture(t, 1<<20)
		f.add(100)
		f.Acknowledge(f.point(1))
		f.add(100)
		if acknowledged {
			f.Acknowledge(f.point(2))
		}
		after := f.on(f.fs.Kill())
		must(t, errors.Join(after.fs.Truncate(f.path(0), f.last().bytes-1), after.open()))
		if faults := after.Faults(); len(faults) != wantFaults || acknowledged && !faults[0].Synced || after.Bounds().NextIndex != 2+uint64(wantFaults) {
			t.Errorf("acknowledged %v: found %+v in %+v", acknowledged, faults, after.Bounds())
		}
	}
}

func TestRestartAfterAFailedSyncStoresWhatItReads(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.add(10_000)
	f.fs.FailSyncs(func(string) bool { return true })
	testkit.WantError(t, f.Sync(), "sync")
	restarted := f.on(f.fs.Kill())
	restarted.recoverAtLeast(1)
	f.on(restarted.fs.PowerLoss(0, 0)).recoverAtLeast(1)
}

// FuzzRecover overwrites and shortens a segment. Whatever then opens must hold only what was written,
// and a sound copy must mend it.
func FuzzRecover(f *testing.F) {
	f.Add(uint8(2), uint16(0), []byte{}, uint16(10), uint8(0))
	f.Add(uint8(0), uint16(300), []byte{0xFF, 0xFF}, uint16(0), uint8(9))
	f.Add(uint8(2), uint16(36), bytes.Repeat([]byte{0}, 100), uint16(0), uint8(4))
	f.Fuzz(func(t *testing.T, segment uint8, offset uint16, patch []byte, cutBytes uint16, applied uint8) {
		clean := closedLog(t)
		l := clean.on(clean.fs.PowerLoss(0, 0))
		path := clean.paths()[int(segment)%len(clean.segments)]
		data := l.content(path)
		copy(data[int(offset)%len(data):], patch)
		must(t, disk.WriteFile(l.fs, path, data[:len(data)-int(cutBytes)%len(data)]))
		l.applied = uint64(applied) % 10

		if err := l.open(); err != nil {
			testkit.WantError(t, err, "damage in "+testDir)
			return
		}
		l.mendAll(Repair{Committed: Everything, Sources: []Source{Files{clean.fs, testDir}}})
		for _, want := range l.entries[l.Bounds().FirstIndex-1:] {
			if got, err := l.Entries(want.Index, want.Index+1, 0); err == nil && !sameEntry(got[0], want) {
				t.Fatalf("entry %d is not what was written", want.Index)
			}
		}
	})
}
