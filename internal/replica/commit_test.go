package replica

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/testkit"
)

// holdLoop keeps the loop inside the apply of the word "hold" until release is called.
func holdLoop(rep *testReplica) (release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	rep.whenApplying(func(word string) {
		if word == "hold" {
			close(held)
			<-released
		}
	})
	rep.Propose(word("hold"), NewWaiter())
	<-held
	return func() { close(released) }
}

func TestProposalsThatArriveTogetherShareAnEntryInOrder(t *testing.T) {
	rep := newTestReplica(t, false)
	release := holdLoop(rep)
	before := rep.Log().Bounds().NextIndex
	outcomes := make(Waiter, 3)
	for _, text := range []string{"a", "b", "c"} {
		rep.Propose(word(text), outcomes)
	}
	release()
	must(t, errors.Join(<-outcomes, <-outcomes, <-outcomes))

	if entries := rep.Log().Bounds().NextIndex - before; entries != 1 {
		t.Errorf("three proposals took %d entries", entries)
	}
	rep.want(t, "hold a b c")
	recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "hold a b c")
	must(t, rep.Close())
}

func TestEntriesAreBoundedUnderAFlood(t *testing.T) {
	rep := newTestReplica(t, false)
	first, large := rep.Log().Bounds().NextIndex, word(strings.Repeat("x", maxEntryBytes/2))
	outcomes := make(Waiter, 8)
	for range cap(outcomes) {
		rep.Propose(large, outcomes)
	}
	for range cap(outcomes) {
		must(t, <-outcomes)
	}
	if entries := rep.Log().Bounds().NextIndex - first; entries < 4 {
		t.Errorf("four entries' worth of proposals went into %d", entries)
	}
	must(t, rep.Close())
}

func TestProposalsRacingCloseAreStoredOrRefused(t *testing.T) {
	for range 10 {
		rep := newTestReplica(t, false)
		stored := make([][]string, 4)
		flowing := make(chan struct{})
		applied := 0
		rep.whenApplying(func(string) {
			applied++
			if applied == 11 {
				close(flowing)
			}
		})
		var proposers sync.WaitGroup
		for p := range stored {
			proposers.Go(func() {
				for n := range 10_000 {
					text := fmt.Sprintf("%d/%d", p, n)
					if err := rep.Commit(word(text)); err != nil {
						if !errors.Is(err, ErrClosed) {
							t.Errorf("proposing: %v", err)
						}
						return
					}
					stored[p] = append(stored[p], text)
				}
			})
		}
		<-flowing
		must(t, rep.Close())
		proposers.Wait()

		got := slices.Sorted(slices.Values(recovered(t, rep.fs.PowerLoss(0, 0)).words()))
		if want := slices.Sorted(slices.Values(slices.Concat(stored...))); !slices.Equal(got, want) {
			t.Fatalf("stored %v\nacknowledged %v", got, want)
		}
	}
}

func TestFullDiskPausesWritesUntilThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, false)
		rep.add(t, "a")
		rep.fs.SetFree(20)
		for range 2 {
			if full, _ := errors.AsType[*disk.FullError](rep.Commit(word("refused"))); full == nil || full.FreeBytes != 20 {
				t.Fatalf("got %v, want a full disk with 20 bytes free", full)
			}
		}
		testkit.WantError(t, rep.Err(), "disk is full")
		recovered(t, rep.fs.PowerLoss(0, 100)).want(t, "a")

		rep.fs.SetFree(1 << 30)
		testkit.Eventually(t, "writes resume", func() bool { return rep.Err() == nil })
		rep.add(t, "b")
		rep.want(t, "a b")
		recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "a b")
		must(t, rep.Close())
	})
}

// errWhenAnswered is a proposal that reports the replica's Err at the moment of its answer.
type errWhenAnswered struct {
	replica *testReplica
	err     chan error
}

func (p errWhenAnswered) Done(error) { p.err <- p.replica.Err() }

func TestFullDiskIsReportedBeforeAProposalIsRefusedForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, false)
		rep.fs.SetFree(20)
		p := errWhenAnswered{rep, make(chan error, 1)}
		rep.Propose(word("refused"), p)
		testkit.WantError(t, <-p.err, "disk is full")
		rep.fs.SetFree(1 << 30)
		must(t, rep.Close())
	})
}

func TestFailedSyncStopsTheReplicaWithoutApplying(t *testing.T) {
	rep := newTestReplica(t, false)
	rep.add(t, "a")
	rep.fs.FailSyncs(isSegment)
	first := rep.Commit(word("b"))
	rep.fs.FailSyncs(nil)
	testkit.WantError(t, first, refusal.ErrUnknown.Error(), disktest.ErrSync.Error())
	for i, err := range []error{rep.Commit(word("c")), rep.Close()} {
		if !errors.Is(err, disktest.ErrSync) {
			t.Errorf("call %d returned %v, want the failed sync", i, err)
		}
	}
	rep.want(t, "a")
}

func TestUnknownCommandStopsApplyingForGood(t *testing.T) {
	rep := newTestReplica(t, false)
	rep.add(t, "a")
	const want = "unknown command (kind 9, version 2)"
	testkit.WantError(t, rep.Commit(command.Append(nil, command.Type{Kind: 9, Version: 2}, nil)), want)
	testkit.WantError(t, rep.Commit(word("b")), want)
	testkit.WantError(t, rep.Close(), want)
	rep.want(t, "a")

	_, err := openSoleVoter(rep.fs, false)
	testkit.WantError(t, err, want, testDir)
}

func TestAsyncReplicaAcknowledgesFirstAndSyncsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, true)
		acknowledged := make(chan struct{})
		rep.fs.FailSyncs(func(string) bool {
			<-acknowledged
			return false
		})
		rep.add(t, "a")
		recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "")
		close(acknowledged)

		testkit.Eventually(t, "the log is synced", func() bool { return rep.Log().Bounds().UnsyncedBytes == 0 })
		recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "a")
		must(t, rep.Close())
	})
}

func TestAsyncReplicaStopsAfterAFailedSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, true)
		rep.add(t, "a")
		rep.fs.FailSyncs(isSegment)
		_ = rep.Commit(word("b")) // either outcome is right: the failure may come before or after
		testkit.Eventually(t, "the group stops", func() bool { return rep.Err() != nil })
		if err := rep.Close(); !errors.Is(err, disktest.ErrSync) {
			t.Errorf("Close returned %v, want the failed sync", err)
		}
	})
}
