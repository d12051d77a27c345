package replica

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/gantrymq/gantry/internal/disk"
)

// holdSyncs makes each sync of a replica's log wait for a token, until release is called.
func holdSyncs(rep *testReplica) (tokens chan<- struct{}, release func()) {
	gate := make(chan struct{})
	rep.fs.FailSyncs(func(path string) bool {
		if isSegment(path) {
			<-gate
		}
		return false
	})
	return gate, func() { close(gate) }
}

func proposeAndSettle(rep *testReplica, text string) Waiter {
	outcome := NewWaiter()
	rep.Propose(word(text), outcome)
	synctest.Wait()
	return outcome
}

func TestALargeEntryIsWrittenDuringASyncAndAnsweredOnlyAfterItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, false)
		tokens, release := holdSyncs(rep)
		before := rep.Log().Bounds().NextIndex
		want := func(written uint64, outcomes []Waiter, answered int) {
			t.Helper()
			synctest.Wait()
			got := 0
			for _, outcome := range outcomes {
				got += len(outcome)
			}
			if entries := rep.Log().Bounds().NextIndex - before; entries != written || got != answered {
				t.Fatalf("%d entries are written and %d proposals answered, want %d and %d", entries, got, written, answered)
			}
		}
		outcomes := []Waiter{proposeAndSettle(rep, "a"), proposeAndSettle(rep, "b")}
		want(1, outcomes, 0)
		outcomes = append(outcomes, proposeAndSettle(rep, strings.Repeat("x", largeEntryBytes)))
		want(2, outcomes, 0)
		tokens <- struct{}{}
		want(2, outcomes, 1)
		release()
		want(2, outcomes, 3)
		must(t, errors.Join(<-outcomes[0], <-outcomes[1], <-outcomes[2], rep.Close()))
	})
}

func TestAFullDiskLeavesNoEarlierEntryInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rep := newTestReplica(t, false)
		_, release := holdSyncs(rep)
		written := proposeAndSettle(rep, "a")
		rep.fs.SetFree(20)
		refused := proposeAndSettle(rep, strings.Repeat("x", largeEntryBytes))
		release()
		must(t, <-written)
		if err := <-refused; !errors.As(err, new(*disk.FullError)) {
			t.Errorf("got %v, want a full disk", err)
		}
		rep.want(t, "a")
		recovered(t, rep.fs.PowerLoss(0, 0)).want(t, "a")
		rep.fs.SetFree(1 << 30)
		must(t, rep.Close())
	})
}

func TestALeaderHasSeveralEntriesInFlightButNotTooMany(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		g.loseAppends(g.others(leader)...)
		before := leader.Log().Bounds().NextIndex
		var outcomes []Waiter
		for range 2 * maxInFlightEntries {
			outcomes = append(outcomes, proposeAndSettle(leader, "a"))
		}
		if entries := leader.Log().Bounds().NextIndex - before; entries != maxInFlightEntries {
			t.Errorf("%d entries are in flight", entries)
		}
		g.Filter(nil)
		for _, outcome := range outcomes {
			must(t, <-outcome)
		}
	})
}

func TestTheBytesInFlightToASilentFollowerAreBounded(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		silent := g.others(leader)[0]
		leader.add(t, "a")
		synctest.Wait()
		g.Filter(func(from, _ uint64, _ []byte) bool { return from != silent.id() })
		const entries = 10
		for range entries {
			must(t, leader.Commit(word(strings.Repeat("x", maxEntryBytes))))
		}
		var sent atomic.Int64
		must(t, leader.call(func() {
			leader.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
				if id == silent.id() {
					sent.Store(int64(p.Next - p.Match - 1))
				}
			})
		}))
		if sent.Load() != maxUnansweredBytes/maxEntryBytes {
			t.Errorf("%d of the %d entries were sent to it", sent.Load(), entries)
		}
	})
}

func TestALeaderWhoseSyncHangsIsReplaced(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		_, release := holdSyncs(leader)
		defer release()
		proposeAndSettle(leader, "a")
		time.Sleep(10 * time.Second)
		for _, other := range g.others(leader) {
			if id := other.Status().Leader; id == 0 || id == leader.id() {
				t.Errorf("node %x takes %x for the leader", other.id(), id)
			}
		}
	})
}
