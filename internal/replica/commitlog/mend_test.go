package commitlog

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/testkit"
)

// These tests have entries of commands, each of which is one piece for a rewrite.
const commandsPerEntry = 5

// commandLog returns a log of entries that are the same in every call, in segments of a size.
func commandLog(t testkit.T, segmentBytes int64, entries int) *fixture {
	f := newFixture(t, segmentBytes)
	f.addCommands(entries)
	return f
}

func (f *fixture) addCommands(entries int) {
	for range entries {
		var payload []byte
		for i := range commandsPerEntry {
			body := noise(len(f.entries)*commandsPerEntry+i, pieceBytes-command.HeaderBytes)
			payload = command.Append(payload, command.Type{Kind: 1}, body)
		}
		must(f.t, errors.Join(f.tryAppend(payload), f.Sync()))
	}
}

// commandAt returns the model's command at a position.
func (f *fixture) commandAt(at command.Position) []byte {
	e := f.entries[at/(commandsPerEntry*pieceBytes)]
	return e.Payload[at-e.Position:][:pieceBytes]
}

// flipCommand damages the command at a position.
func (f *fixture) flipCommand(at command.Position) {
	path := f.snapshotAt(at).path
	must(f.t, f.fs.Flip(path, int64(bytes.Index(f.content(path), f.commandAt(at))+pieceBytes-1)))
}

// A liveSource is an open log that is committed up to a point.
type liveSource struct {
	*Log
	committed Point
}

func (s liveSource) Pieces(ctx context.Context, want Range, visit func(*Piece) error) error {
	return s.Log.Pieces(ctx, want, s.committed, visit)
}

func sourcesOf(copies ...*fixture) (sources []Source) {
	for _, f := range copies {
		sources = append(sources, liveSource{f.Log, Everything})
	}
	return sources
}

func (f *fixture) mendAll(repair Repair) (total Mended) {
	f.t.Helper()
	for _, at := range f.SegmentStarts(0) {
		mended, err := f.Mend(context.Background(), at, repair)
		must(f.t, err)
		total = Mended{total.Repaired + mended.Repaired, total.Left + mended.Left, total.Shared || mended.Shared, append(total.Lost, mended.Lost...)}
	}
	return total
}

// wantSound wants the whole model, now and after an append and a power loss.
func (f *fixture) wantSound() {
	f.t.Helper()
	if faults := f.faults(); len(faults) > 0 {
		f.t.Fatalf("found %+v", faults)
	}
	f.verify()
	f.add(5)
	must(f.t, f.Sync())
	f.on(f.fs.PowerLoss(0, 0)).recoverAtLeast(len(f.entries))
}

func TestCopiesThatAreAllDamagedInOneEntryMendEachOther(t *testing.T) {
	copies := []*fixture{commandLog(t, 300, 9), commandLog(t, 500, 9), commandLog(t, 5000, 9)}
	for i, f := range copies {
		f.flipCommand(command.Position(400 + i*pieceBytes))
		f.flipCommand(command.Position(400 + (i+1)%3*pieceBytes))
	}
	for i, f := range copies {
		got := f.mendAll(Repair{Committed: Everything, Sources: sourcesOf(slices.Delete(slices.Clone(copies), i, i+1)...)})
		if got.Repaired != 1 || got.Left != 0 {
			t.Fatalf("copy %d: %+v", i, got)
		}
		f.wantSound()
	}
}

func TestDamageThatEveryCopyHasIsLeftOrDropped(t *testing.T) {
	f, other := commandLog(t, 5000, 9), commandLog(t, 300, 9)
	f.flipCommand(220)
	f.flipCommand(420)
	other.flipCommand(420)
	repair := Repair{Committed: Everything, Sources: sourcesOf(other), Checkpointed: 9}
	if got := f.mendAll(repair); got.Repaired != 1 || got.Left != 1 || !got.Shared || len(f.faults()) != 1 {
		t.Fatalf("got %+v, and %+v", got, f.faults())
	}
	repair.DropLost = true
	if got := f.mendAll(repair); !slices.Equal(got.Lost, []Lost{{420, 440}}) || got.Left != 0 || len(f.faults()) > 0 {
		t.Fatalf("got %+v, and %+v", got, f.faults())
	}
	f.applied = 9
	f.verifyPieces(droppedPieces{420: true})
}

func TestUncommittedEntryIsMendedOnlyFromTheSameHistory(t *testing.T) {
	same, diverged := commandLog(t, 5000, 9), commandLog(t, 5000, 3)
	for index := uint64(4); index <= 9; index++ {
		_, err := diverged.Append(Entry{Term: 9, Index: index, Payload: same.entries[0].Payload})
		must(t, err)
	}
	f := commandLog(t, 5000, 9)
	data := f.content(f.path(0))
	clear(data[600:900])
	must(t, errors.Join(f.Close(), disk.WriteFile(f.fs, f.path(0), data), f.open()))

	if got := f.mendAll(Repair{Committed: f.point(3), Sources: sourcesOf(diverged)}); got.Left == 0 || got.Shared {
		t.Fatalf("another history gave %+v", got)
	}
	f.mendAll(Repair{Committed: f.point(3), Sources: []Source{liveSource{same.Log, Point{}}}})
	f.wantSound()
}

func TestMendFromARewrittenCopyWaitsForACheckpoint(t *testing.T) {
	f, other := commandLog(t, 5000, 9), commandLog(t, 300, 9)
	end := other.Sealed()[2].End
	must(t, other.Rewrite(0, end, droppedPieces{}.and(0, end, oddPieces).keepFunc))
	f.flipCommand(200)
	f.flipCommand(220)
	repair := Repair{Committed: Everything, Sources: sourcesOf(other), Checkpointed: 8}
	if _, err := f.Mend(t.Context(), 0, repair); !errors.Is(err, ErrNotCheckpointed) {
		t.Fatalf("got %v", err)
	}
	repair.Checkpointed, f.applied = 9, 9
	if got := f.mendAll(repair); got.Left != 0 || len(f.faults()) > 0 {
		t.Fatalf("got %+v, and %+v", got, f.faults())
	}
	must(t, errors.Join(f.Close(), f.open()))
	f.verifyPieces(droppedPieces{220: true})
}

func TestLostOldestSegmentsAreMendedFromWhereTheyAreNeeded(t *testing.T) {
	f, other := commandLog(t, 300, 9), commandLog(t, 500, 9)
	f.applied = 9
	must(t, errors.Join(f.Close(), f.fs.Remove(f.path(0)), f.open()))
	testkit.WantError(t, f.ExpectFrom(60), "the segments before position 200 are missing")
	f.mendAll(Repair{Committed: Everything, Sources: sourcesOf(other)})
	must(t, errors.Join(f.Close(), f.open()))
	must(t, f.readPieces(droppedPieces{0: true, 20: true, 40: true}, 0))
}

// An appendingSource lets the log that it mends grow meanwhile.
type appendingSource struct {
	Source
	meanwhile func()
}

func (s appendingSource) Pieces(ctx context.Context, want Range, visit func(*Piece) error) error {
	s.meanwhile()
	return s.Source.Pieces(ctx, want, visit)
}

func TestMendKeepsWhatIsAppendedMeanwhileAndSurvivesAPowerLossAtAnyStep(t *testing.T) {
	for _, appended := range []int{1, 9} { // the second seals the segment
		f, other := commandLog(t, 1000, 3), commandLog(t, 1000, 3)
		f.flipCommand(120)
		f.applied = 3
		source := appendingSource{sourcesOf(other)[0], func() {
			f.addCommands(appended)
			f.fs.BeforeEachStep(func() {
				after := f.on(f.fs.PowerLoss(1, 50))
				must(t, after.open())
				after.mendAll(Repair{Committed: Everything, Sources: sourcesOf(other)})
				after.verify()
			})
		}}
		_, err := f.Mend(t.Context(), 0, Repair{Committed: Everything, Sources: []Source{source}})
		must(t, err)
		f.fs.BeforeEachStep(nil)
		f.wantSound()
	}
}

func TestUnreadableBlockIsMended(t *testing.T) {
	f, other := commandLog(t, 1<<20, 100), commandLog(t, 1<<20, 100)
	mended := false
	f.fs.FailReads(func(_ string, offset, length int64) bool {
		return !mended && offset < 2*blockBytes && offset+length > blockBytes
	})
	_, err := f.Entries(1, 101, 1<<30)
	testkit.WantError(t, err, "damage in", "cannot read")
	f.mendAll(Repair{Committed: Everything, Sources: sourcesOf(other)})
	mended = true
	f.wantSound()
}

func TestAnyDamageIsMendedFromACopyThatWasRewrittenDifferently(t *testing.T) {
	const entries = 20
	testkit.CheckFew(t, 150, func(t *rapid.T) {
		rewrite := func(f *fixture, name string) droppedPieces {
			end := f.Sealed()[rapid.IntRange(0, len(f.Sealed())-1).Draw(t, name+" segments")].End
			every := rapid.IntRange(0, 3).Draw(t, name+" drops")
			g := droppedPieces{}.and(0, end, func(piece int) bool { return every > 0 && piece%every == 0 })
			must(t, f.Rewrite(0, end, g.keepFunc))
			return g
		}
		f, other := commandLog(t, 600, entries), commandLog(t, 900, entries)
		own, theirs := rewrite(f, "own"), rewrite(other, "their")
		f.applied = entries
		path := rapid.SampledFrom(f.paths()).Draw(t, "file")
		must(t, f.Close())
		data := f.content(path)
		from := rapid.IntRange(segmentHeaderBytes, len(data)-1).Draw(t, "from")
		if rapid.Bool().Draw(t, "cut") {
			data = data[:from]
		} else {
			clear(data[from:rapid.IntRange(from, len(data)).Draw(t, "to")])
		}
		must(t, errors.Join(disk.WriteFile(f.fs, path, data), f.open()))

		f.mendAll(Repair{Committed: Everything, Sources: sourcesOf(other), Checkpointed: entries})
		for _, fault := range f.faults() {
			// Garbage at the very end may hide one more entry, which is for the log's owner to settle.
			if fault.FirstIndex <= entries {
				t.Fatalf("%+v is left", fault)
			}
		}
		r := f.NewReader()
		defer r.Close()
		for at := command.Position(0); at < f.end(); at += pieceBytes {
			got, err := r.Read(at, pieceBytes, 0)
			if dead := own[at] || theirs[at]; !bytes.Equal(got, f.commandAt(at)) && (!dead || !errors.Is(err, ErrTrimmed)) {
				t.Fatalf("position %d reads as %x, %v", at, got, err)
			}
		}
	})
}
