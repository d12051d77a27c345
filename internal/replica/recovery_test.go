package replica

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestReplayStartsAtTheLastCheckpoint(t *testing.T) {
	rep := newTestReplica(t, false)
	rep.add(t, "a b c")
	must(t, rep.Close())
	rep, err := openSoleVoter(rep.fs, false)
	must(t, err)
	rep.add(t, "d e")

	after := recovered(t, rep.fs.PowerLoss(0, 0))
	after.want(t, "a b c d e")
	if rep.replayed != 0 || after.replayed != 2 {
		t.Errorf("replayed %d words after a clean stop and %d after a crash, want 0 and 2", rep.replayed, after.replayed)
	}
	must(t, rep.Close())
}

func TestUnsavedStateStartsACheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, false)
		rep.whenApplying(func(string) { rep.unsaved += checkpointUnsavedBytes / 2 })
		rep.add(t, "a b c")
		testkit.Eventually(t, "a crash leaves one word to replay", func() bool { return recovered(t, rep.fs.PowerLoss(0, 0)).replayed == 1 })
		must(t, rep.Close())
	})
}

func TestPowerLossAtAnyStepKeepsWhatWasAcknowledged(t *testing.T) {
	words := strings.Fields("a b c d e f g h")
	for name, async := range map[string]bool{"sync": false, "async": true} {
		t.Run(name, func(t *testing.T) {
			type crash struct {
				fs      *disktest.FS
				durable int
			}
			var (
				mu      sync.Mutex // guards the two below
				durable int
				crashes []crash
			)
			promise := func(n int) {
				mu.Lock()
				defer mu.Unlock()
				durable = n
			}
			fs := disktest.New()
			must(t, Create(fs, testDir))
			fs.BeforeEachStep(func() {
				mu.Lock()
				defer mu.Unlock()
				for _, keepPercent := range keptPercents {
					crashes = append(crashes, crash{fs.PowerLoss(uint64(len(crashes)), keepPercent), durable})
				}
			})

			rep, err := openSoleVoter(fs, async)
			must(t, err)
			for i, text := range words {
				rep.add(t, text)
				if !async {
					promise(i + 1)
				}
				if i == 5 {
					must(t, rep.Trim(rep.Log().Bounds().End))
					promise(i + 1)
				}
			}
			must(t, rep.Close())
			if rep.Log().Bounds().Start == 0 {
				t.Fatal("nothing was trimmed")
			}

			for i, c := range append(crashes, crash{fs.PowerLoss(0, 0), len(words)}) {
				got := recovered(t, c.fs).words()
				// What was acknowledged without a sync can be known to be lost.
				if lost := slices.IndexFunc(got, func(w string) bool { return strings.HasPrefix(w, "?") }); async && lost >= 0 {
					got = got[:lost]
				}
				if len(got) < c.durable || !slices.Equal(got, words[:len(got)]) {
					t.Fatalf("crash %d left %v, with %d words durable", i, got, c.durable)
				}
			}
		})
	}
}

// trimOnAFullDisk returns once the checkpoint of a trim has met the full disk.
func trimOnAFullDisk(rep *testReplica) (outcome <-chan error) {
	rep.fs.SetFree(0)
	steps, trimmed := make(chan struct{}, 1), make(chan error, 1)
	rep.fs.BeforeEachStep(func() { signal(steps) })
	go func() { trimmed <- rep.Trim(rep.Log().Bounds().End) }()
	for range 4 { // enough for a write to have failed
		<-steps
	}
	return trimmed
}

func TestCheckpointWaitsOutAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, false)
		rep.add(t, "a b c d e f")
		trimmed := trimOnAFullDisk(rep)
		rep.fs.SetFree(1 << 30)
		must(t, <-trimmed)
		recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "a b c d e f")
		must(t, rep.Close())
	})
}

func TestCloseGivesUpACheckpointThatWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, false)
		rep.add(t, "a b c d e f")
		trimmed := trimOnAFullDisk(rep)
		testkit.WantError(t, rep.Close(), "no space left")
		testkit.WantError(t, <-trimmed, "no space left")
		recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "a b c d e f")
	})
}

func TestCloseOnAFullDiskLosesNothing(t *testing.T) {
	rep := newTestReplica(t, false)
	rep.add(t, "a b")
	rep.fs.SetFree(0)
	must(t, rep.Close())
	recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "a b")
}

func TestLostFilesAreReported(t *testing.T) {
	emptyLog := func(fs *disktest.FS) error {
		return errors.Join(fs.RemoveAll(testDir+"/log"), fs.MkdirAll(testDir+"/log", 0o750))
	}
	for _, c := range []struct {
		name string
		harm func(*disktest.FS) error
		want string
	}{
		{"the log's folder", func(fs *disktest.FS) error { return fs.RemoveAll(testDir + "/log") }, "the log is missing"},
		{"every segment", emptyLog, "the log is missing"},
		{"every segment but a staged one", func(fs *disktest.FS) error {
			return errors.Join(emptyLog(fs), disk.Stage(fs, testDir+"/log/00000000000000000099.log", nil))
		}, "the log is missing"},
		{"the state of a trimmed log", func(fs *disktest.FS) error { return fs.RemoveAll(testDir + "/state") }, "the state beside it stops"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rep := newTestReplica(t, false)
			rep.add(t, "a b c d e f")
			must(t, errors.Join(rep.Trim(rep.Log().Bounds().End), rep.Close(), c.harm(rep.fs)))
			_, err := openSoleVoter(rep.fs, false)
			testkit.WantError(t, err, c.want)
		})
	}
}

func TestCreateRefusesADirectoryInUse(t *testing.T) {
	rep := newTestReplica(t, false)
	must(t, rep.Close())
	testkit.WantError(t, Create(rep.fs, testDir), "already holds data")
}

func TestVoteAndAppliedStateFormatsAreUnchanged(t *testing.T) {
	rep := newTestReplica(t, false)
	rep.add(t, "a")
	must(t, rep.Close())
	vote, err := disk.ReadFile(rep.fs, testDir+"/vote")
	must(t, err)
	testkit.WantBytes(t, vote, "0c000000 14712e98 56 01 02 07")

	rep, err = openSoleVoter(rep.fs, false)
	must(t, err)
	row, err := rep.State().Get(appliedStateKey)
	must(t, errors.Join(err, rep.Close()))
	if want := `{"index":3,"term":2,"position":11,"voters":[7]}`; string(row) != want {
		t.Errorf("the progress row is %s, want %s", row, want)
	}
}
