package commitlog

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

// These tests keep or drop a payload's bytes a piece at a time.
const pieceBytes = 20

// droppedPieces has the pieces that were dropped, by position.
type droppedPieces map[command.Position]bool

// and returns g with the chosen pieces between two positions as well.
func (g droppedPieces) and(from, to command.Position, drops func(piece int) bool) droppedPieces {
	more := droppedPieces{}
	maps.Copy(more, g)
	for at := from; at < to; at += pieceBytes {
		if drops(int(at / pieceBytes)) {
			more[at] = true
		}
	}
	return more
}

func oddPieces(piece int) bool { return piece%2 == 1 }

func (g droppedPieces) keepFunc(at command.Position, payload []byte, keep func(start, end int)) error {
	for start := 0; start < len(payload); start += pieceBytes {
		if !g[at+command.Position(start)] {
			keep(start, start+pieceBytes)
		}
	}
	return nil
}

// readPieces reads every piece from a position on, and returns the first error but
// the [ErrTrimmed] of a dropped piece. No piece may read as what it never was.
func (f *fixture) readPieces(g droppedPieces, from command.Position) error {
	r := f.NewReader()
	defer r.Close()
	for _, e := range f.entries {
		for start := 0; start < len(e.Payload); start += pieceBytes {
			at := e.Position + command.Position(start)
			switch got, err := r.Read(at, pieceBytes, 0); {
			case g[at] || at < from:
				if !errors.Is(err, ErrTrimmed) {
					return errors.Join(fmt.Errorf("position %d is not gone", at), err)
				}
			case err != nil:
				return err
			case !bytes.Equal(got, e.Payload[start:start+pieceBytes]):
				return fmt.Errorf("position %d: %w", at, errOtherBytes)
			}
		}
	}
	return nil
}

var errOtherBytes = errors.New("other bytes were read")

// verifyPieces also wants the spans to add up, and no file but the segments.
func (f *fixture) verifyPieces(g droppedPieces) {
	f.t.Helper()
	f.verify()
	must(f.t, f.readPieces(g, f.Bounds().Start))
	for _, span := range f.Sealed() {
		var held int64
		for at := span.Start; at < span.End; at += pieceBytes {
			if !g[at] {
				held += pieceBytes
			}
		}
		if span.HeldBytes != held {
			f.t.Fatalf("%+v should hold %d bytes", span, held)
		}
	}
	names, err := f.fs.List(testDir)
	must(f.t, err)
	if len(names) != len(f.segments) {
		f.t.Fatalf("the folder has %v for the segments %v", names, f.paths())
	}
}

func TestRewrittenLogAgreesWithItsModel(t *testing.T) {
	pieces := rapid.SampledFrom([]int{0, 1, 2, 7, markSpacing / pieceBytes, markSpacing/pieceBytes + 1})
	testkit.CheckFew(t, 25, func(t *rapid.T) {
		f, g := newFixture(t, rapid.SampledFrom([]int64{1, 500, 10_000}).Draw(t, "segmentBytes")), droppedPieces{}
		add := func(t *rapid.T) {
			for _, n := range rapid.SliceOfN(pieces, 1, 3).Draw(t, "pieces") {
				f.add(n * pieceBytes)
			}
			must(t, errors.Join(f.Sync(), f.RecordSync()))
			f.applied = uint64(len(f.entries))
		}
		anyRun := func(t *rapid.T) (from, to command.Position) {
			for len(f.Sealed()) == 0 {
				add(t)
			}
			spans := f.Sealed()
			first := rapid.IntRange(0, len(spans)-1).Draw(t, "first")
			return spans[first].Start, spans[rapid.IntRange(first, len(spans)-1).Draw(t, "last")].End
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": add,
			"rewrite": func(t *rapid.T) {
				from, to := anyRun(t)
				percent := rapid.SampledFrom([]int{0, 5, 50, 100}).Draw(t, "dropPercent")
				random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
				g = g.and(from, to, func(int) bool { return random.IntN(100) < percent })
				before := f.Sealed()
				must(t, f.Rewrite(from, to, g.keepFunc))
				if !slices.ContainsFunc(slices.Collect(maps.Keys(g)), func(at command.Position) bool { return from <= at && at < to }) {
					if !slices.Equal(f.Sealed(), before) {
						t.Fatalf("keeping everything turned %v into %v", before, f.Sealed())
					}
				} else if f.SegmentStart(to-1) != from || f.SegmentStart(to) != to {
					t.Fatalf("positions %d to %d are not one segment of %v", from, to, f.Sealed())
				}
				f.verifyPieces(g)
			},
			"trim": func(t *rapid.T) {
				before, _ := anyRun(t)
				must(t, f.Trim(before, f.applied))
				if f.Bounds().Start != before {
					t.Fatalf("trimming to %d left %+v", before, f.Bounds())
				}
			},
			"reopen": func(t *rapid.T) {
				must(t, f.Close())
				f.recoverAtLeast(len(f.entries))
			},
			"lose power": func(t *rapid.T) {
				f = f.on(f.fs.PowerLoss(rapid.Uint64().Draw(t, "seed"), 50))
				f.recoverAtLeast(len(f.entries))
			},
		})
		f.verifyPieces(g)
	})
}

// appliedLog has five sealed segments of segmentSpan positions, each ending in a sync record.
func appliedLog(t testkit.T) *fixture {
	f := newFixture(t, 250)
	for range 6 {
		f.add(2*pieceBytes, 3*pieceBytes)
		must(t, errors.Join(f.Sync(), f.RecordSync()))
	}
	f.applied = uint64(len(f.entries))
	return f
}

const segmentSpan = 5 * pieceBytes

// rewrittenLog is an appliedLog whose second and third segments have become one.
func rewrittenLog(t testkit.T) (*fixture, droppedPieces) {
	f, g := appliedLog(t), droppedPieces{}.and(segmentSpan, 3*segmentSpan, oddPieces)
	must(t, f.Rewrite(segmentSpan, 3*segmentSpan, g.keepFunc))
	return f, g
}

// killed returns what the death of the process would leave: every file as it is. That
// is more than a power loss keeps, which can bring back a file that was removed.
func (f *fixture) killed() *disktest.FS {
	fs := disktest.New()
	must(f.t, disk.MakeDir(fs, testDir))
	names, err := f.fs.List(testDir)
	must(f.t, err)
	for _, name := range names {
		path := filepath.Join(testDir, name)
		must(f.t, disk.WriteFile(fs, path, f.content(path)))
	}
	return fs
}

func TestCrashAtAnyStepLeavesARewriteDoneOrUndone(t *testing.T) {
	f, before := rewrittenLog(t)
	after := before.and(0, 4*segmentSpan, func(piece int) bool { return piece%3 == 0 })
	outcomes, seed := map[int]int{}, uint64(0)
	var recoverOn func(fs *disktest.FS, again bool)
	recoverOn = func(fs *disktest.FS, again bool) {
		c := f.on(fs)
		if again { // recovery has steps of its own
			fs.BeforeEachStep(func() { recoverOn(fs.PowerLoss(seed, 50), false) })
		}
		c.recoverAtLeast(len(f.entries))
		fs.BeforeEachStep(nil)
		outcomes[len(c.segments)]++
		c.verifyPieces(map[int]droppedPieces{5: before, 3: after}[len(c.segments)])
		must(t, c.Rewrite(0, 4*segmentSpan, after.keepFunc))
		c.verifyPieces(after)
	}
	f.fs.BeforeEachStep(func() {
		recoverOn(f.killed(), true)
		for _, keepPercent := range []int{0, 30, 50, 70, 100} {
			seed++
			recoverOn(f.fs.PowerLoss(seed, keepPercent), true)
		}
	})
	must(t, f.Rewrite(0, 4*segmentSpan, after.keepFunc))
	if len(outcomes) != 2 {
		t.Errorf("the crashes left these numbers of segments: %v", outcomes)
	}
	done := f.on(f.fs.PowerLoss(0, 0))
	done.recoverAtLeast(len(f.entries))
	done.verifyPieces(after)
}

func TestRewriteThatFailsLeavesTheLogAsItWas(t *testing.T) {
	errSieve := errors.New("the sieve gave up")
	g := droppedPieces{}.and(0, 2*segmentSpan, oddPieces)
	for _, c := range []struct {
		name     string
		harm     func(*disktest.FS)
		keepFunc KeepFunc
		want     string
	}{
		{"a full disk", func(fs *disktest.FS) { fs.SetFree(100) }, g.keepFunc, "no space"},
		{"a failed sync", func(fs *disktest.FS) { fs.FailSyncs(func(string) bool { return true }) }, g.keepFunc, disktest.ErrSync.Error()},
		{"a failed sieve", func(*disktest.FS) {}, func(command.Position, []byte, func(int, int)) error { return errSieve }, errSieve.Error()},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := appliedLog(t)
			c.harm(f.fs)
			testkit.WantError(t, f.Rewrite(0, 2*segmentSpan, c.keepFunc), c.want)
			f.verifyPieces(nil)

			f.fs.SetFree(1 << 30)
			f.fs.FailSyncs(nil)
			f.add(pieceBytes)
			must(t, f.Rewrite(0, 2*segmentSpan, g.keepFunc))
			f.verifyPieces(g)
		})
	}
}

func TestFailedLogIsNotRewritten(t *testing.T) {
	f := appliedLog(t)
	f.add(pieceBytes)
	f.fs.FailSyncs(func(string) bool { return true })
	testkit.WantError(t, f.Sync(), disktest.ErrSync.Error())
	f.fs.FailSyncs(nil)
	testkit.WantError(t, f.Rewrite(0, segmentSpan, droppedPieces{0: true}.keepFunc), disktest.ErrSync.Error())
	f.verifyPieces(nil)
}

func TestTrimDoesNotWaitForARewrite(t *testing.T) {
	for before, want := range map[command.Position]error{segmentSpan: nil, 2 * segmentSpan: ErrTrimmed, 3 * segmentSpan: ErrTrimmed} {
		f, g := appliedLog(t), droppedPieces{}.and(segmentSpan, 3*segmentSpan, oddPieces)
		err := f.Rewrite(segmentSpan, 3*segmentSpan, func(at command.Position, payload []byte, keep func(start, end int)) error {
			return errors.Join(f.Trim(before, f.applied), g.keepFunc(at, payload, keep))
		})
		if !errors.Is(err, want) || f.Bounds().Start != before {
			t.Fatalf("with a trim to %d, the rewrite gave %v and left %+v", before, err, f.Bounds())
		}
		if err != nil {
			g = nil
		}
		f.verifyPieces(g)
	}
}

func TestOnlyWholeSealedSegmentsAreRewritten(t *testing.T) {
	f := appliedLog(t)
	must(t, f.Trim(segmentSpan, f.applied))
	testkit.WantError(t, f.Rewrite(0, 2*segmentSpan, nil), ErrTrimmed.Error())
	for _, run := range [][2]command.Position{{segmentSpan + 1, 2 * segmentSpan}, {segmentSpan, segmentSpan + 1}, {segmentSpan, segmentSpan}, {segmentSpan, f.end()}} {
		testkit.WantError(t, f.Rewrite(run[0], run[1], nil), "not sealed segments")
	}
}

// The position of the corruption is how the caller learns which segment to leave alone.
func TestRewriteRefusesCorruptionAndNamesItsSegment(t *testing.T) {
	clean, g := rewrittenLog(t)
	more := g.and(0, 3*segmentSpan, oddPieces)
	for _, s := range clean.segments[:2] {
		for offset := int64(segmentHeaderBytes); offset < s.bytes; offset++ {
			f := clean.on(clean.fs.PowerLoss(0, 0))
			must(t, errors.Join(f.fs.Flip(s.path, offset), f.open()))
			before := f.fs.String()
			err := f.Rewrite(0, 3*segmentSpan, more.keepFunc)
			if err == nil { // the flip was in a frame's header, which can be guessed
				f.verifyPieces(more)
				continue
			}
			if d, _ := errors.AsType[*CorruptionError](err); d == nil || d.Path != s.path || f.SegmentStart(d.Position) != s.base {
				t.Fatalf("with byte %d of %s flipped: %v", offset, s.path, err)
			}
			if after := f.fs.String(); after != before {
				t.Fatalf("the files changed from\n%s to\n%s", before, after)
			}
		}
	}
}

func TestEveryFlippedByteOfARewrittenSegmentIsReported(t *testing.T) {
	clean, g := rewrittenLog(t)
	s := clean.segments[1]
	altered := 0 // in a payload, which is for the reader to check
	for offset := range int64(len(clean.content(s.path))) {
		f := clean.on(clean.fs.PowerLoss(0, 0))
		must(t, errors.Join(f.fs.Flip(s.path, offset), f.open()))
		if faults := f.faults(); len(faults) == 0 || faults[0].Path != s.path {
			t.Fatalf("with byte %d flipped, found %+v", offset, faults)
		}
		err := f.readPieces(g, 0)
		switch d, _ := errors.AsType[*CorruptionError](err); {
		case offset < segmentHeaderBytes || offset >= s.bytes: // the header and the seal only repeat what the frames say
			f.verifyPieces(g)
		case errors.Is(err, errOtherBytes):
			altered++
		case err == nil && offset >= s.bytes-frameHeaderBytes: // no read needed the empty frame
		case d == nil || d.Path != s.path:
			t.Fatalf("with byte %d flipped: %v", offset, err)
		}
	}
	if held := clean.Sealed()[1].HeldBytes; int64(altered) != held {
		t.Errorf("%d flips changed what was read, of %d payload bytes", altered, held)
	}
}

func TestCorruptSealAndPayloadSpareTheRestOfARewrittenSegment(t *testing.T) {
	f, g := rewrittenLog(t)
	s := f.segments[1]
	f.applied = s.nextIndex - 1
	must(t, errors.Join(f.Close(), f.fs.Flip(s.path, segmentHeaderBytes+frameHeaderBytes), f.fs.Flip(s.path, s.bytes), f.open()))
	f.entries = f.entries[3:] // from the second entry of the segment
	must(t, f.readPieces(g, 0))
}

func TestMissingFileBesideARewrittenSegmentIsReported(t *testing.T) {
	for _, c := range []struct {
		name    string
		missing []command.Position
		want    string
	}{
		{"the rewritten one", []command.Position{1}, "the log is missing from here"},
		{"the next", []command.Position{3}, "the log is missing from here"},
		{"all that follow", []command.Position{3, 4, 5}, "the segment that follows is missing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, _ := rewrittenLog(t)
			must(t, f.Close())
			for _, n := range c.missing {
				must(t, f.fs.Remove(f.path(n*segmentSpan)))
			}
			must(t, f.open())
			if len(f.Faults()) == 0 {
				t.Fatal("found no fault")
			}
			testkit.WantError(t, &f.Faults()[0].CorruptionError, "damage in "+testDir, c.want)
		})
	}
}

func TestRewrittenEntriesAreNeverReplayed(t *testing.T) {
	f, _ := rewrittenLog(t)
	if _, err := f.Entries(3, 4, 0); !errors.Is(err, ErrTrimmed) {
		t.Errorf("reading a rewritten entry gave %v", err)
	}
	must(t, f.Close())
	f.applied = 5
	testkit.WantError(t, f.open(), "the log starts at entry 7", "stops at entry 5")
}

func TestReadersRaceRewrites(t *testing.T) {
	const segments = 2 * maxOpenSegments
	f := newFixture(t, 1)
	for range segments + 1 {
		f.add(segmentSpan)
	}
	entries, g, done := f.entries, droppedPieces{}, make(chan struct{})
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random, r := rand.New(rand.NewPCG(seed, 0)), f.NewReader()
			defer r.Close()
			for {
				e, start := entries[random.IntN(len(entries))], random.IntN(segmentSpan/pieceBytes)*pieceBytes
				at := e.Position + command.Position(start)
				got, err := r.Read(at, pieceBytes, 0)
				if !bytes.Equal(got, e.Payload[start:start+pieceBytes]) && (!errors.Is(err, ErrTrimmed) || !oddPieces(int(at/pieceBytes))) {
					t.Errorf("position %d: got %x and %v", at, got, err)
					return
				}
				select {
				case <-done:
					return
				default:
					runtime.Gosched() // or the readers would take most of the rewriter's CPU
				}
			}
		})
	}
	defer readers.Wait()
	defer close(done)
	for width := command.Position(segmentSpan); width <= segments*segmentSpan; width *= 2 {
		for from := command.Position(0); from < segments*segmentSpan; from += width {
			g = g.and(from, from+width, oddPieces)
			must(t, f.Rewrite(from, from+width, g.keepFunc))
			f.add(pieceBytes)
		}
	}
	f.verifyPieces(g)
}
