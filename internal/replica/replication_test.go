package replica

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestAcknowledgementWaitsForAMajorityToSync(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		followers := g.others(leader)
		wantIs(t, followers[0].Commit(word("refused")), refusal.ErrNotLeader)

		g.loseAppends(followers...)
		outcome := NewWaiter()
		leader.Propose(word("a"), outcome)
		time.Sleep(10 * time.Second)
		if len(outcome) > 0 {
			t.Fatalf("the leader alone decided on %v", <-outcome)
		}
		leader.want(t, "")

		g.loseAppends(followers[1])
		must(t, <-outcome)

		// The follower's synced copy is all that is left of it.
		after := followers[0].fs.PowerLoss(0, 0)
		g.stop(leader.id())
		g.start(followers[0].id(), after)
		g.Filter(nil)
		g.want("a")
	})
}

func TestDeposedLeadersEntryIsReplacedAndEndsAsUnknown(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		old := g.leader()
		old.add(t, "a")
		g.Isolate(old.id())
		var written []Waiter
		for range maxInFlightEntries {
			written = append(written, proposeAndSettle(old, strings.Repeat("lost", 10)))
		}
		gathered := proposeAndSettle(old, "unwritten")
		for _, outcome := range written {
			wantIs(t, <-outcome, refusal.ErrUnknown)
		}
		wantIs(t, <-gathered, refusal.ErrNotLeader)

		g.leader(old).add(t, "b c")
		crashes := crashesDuring(old.fs, func() {
			g.Filter(nil)
			g.want("a b c")
		})
		for _, fs := range crashes {
			// The others start afresh too, or they would take this for an old copy.
			g.stop(old.id())
			for _, rep := range g.others() {
				g.start(rep.id(), rep.fs)
			}
			g.start(old.id(), fs)
			g.want("a b c")
			// The next round takes the old leader's disk back, and with it what that replica has
			// acknowledged since. Raft is safe only if both of the others have those entries by then.
			leader := g.leader()
			time.Sleep(time.Second)
			synctest.Wait()
			for _, rep := range g.others(leader) {
				if has, want := rep.storage.lastIndex, leader.storage.lastIndex; has != want {
					t.Fatalf("replica %d has entries up to %d, and the leader up to %d", rep.id(), has, want)
				}
			}
		}
	})
}

func TestEntryThatEndedAsUnknownMayStillBeCommitted(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		followers := g.others(leader)
		leader.add(t, "a b")
		g.Isolate(leader.id())
		g.stop(followers[1].id())
		wantIs(t, leader.Commit(word("c")), refusal.ErrUnknown)
		g.Filter(nil)
		g.leader().add(t, "d e") // which only the longer log can be
		g.start(followers[1].id(), followers[1].fs)
		g.want("a b c d e")
	})
}

func TestLeaderThatIsCutOffCannotConfirmItsLeadership(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		epoch := leader.Status().LeaderEpoch
		must(t, leader.VerifyLeader(epoch))
		wantIs(t, leader.VerifyLeader(epoch+1), refusal.ErrNotLeader)
		wantIs(t, g.others(leader)[0].VerifyLeader(epoch), refusal.ErrNotLeader)
		g.Isolate(leader.id())
		wantIs(t, leader.VerifyLeader(epoch), refusal.ErrNotLeader)
		if next := g.leader(leader).Status().LeaderEpoch; next <= epoch {
			t.Errorf("epoch %d followed epoch %d", next, epoch)
		}
	})
}

func TestReadBarrierWaitsForWhatWasCommitted(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		follower := g.others(leader)[0]
		g.loseAppends(follower)
		leader.add(t, "a b")
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		wantIs(t, follower.ReadBarrier(ctx), refusal.ErrNoQuorum)

		// The first request is lost too.
		g.Isolate(follower.id())
		time.AfterFunc(3*tickInterval, func() { g.Filter(nil) })
		must(t, follower.ReadBarrier(t.Context()))
		follower.want(t, "a b")
	})
}

func TestForwardedProposalReachesTheLeaderFromAnyReplica(t *testing.T) {
	withGroup(t, 3, func(_ *testing.T, g *testGroup) {
		leader := g.leader()
		g.others(leader)[0].ForwardProposal(word("a"))
		g.want("a")
		leader.ForwardProposal(word("b"))
		g.want("a b")
	})
}

func TestFullDiskTakesOneReplicaOutUntilThereIsRoom(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		follower := g.others(leader)[0]
		follower.fs.SetFree(20)
		leader.add(t, "a b")
		synctest.Wait()
		testkit.WantError(t, follower.Err(), "disk is full")
		follower.fs.SetFree(1 << 30)
		g.want("a b")

		// The followers were sent what the leader could not write.
		leader.fs.SetFree(20)
		wantIs(t, leader.Commit(word("c")), refusal.ErrUnknown)
		g.leader(leader).add(t, "d")
		leader.fs.SetFree(1 << 30)
		g.want("a b c d")
	})
}

func TestFullLeaderKeepsNoLogForOthers(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		g.loseAppends(g.others(leader)[0])
		leader.add(t, "a b c d e f g h")
		canTrim := func() bool { return leader.Log().CanTrim(leader.Log().Bounds().End) }
		time.Sleep(time.Second)
		if canTrim() {
			t.Fatal("the log is not kept for a follower that is behind")
		}
		leader.fs.SetFree(20)
		wantIs(t, leader.Commit(word("i")), refusal.ErrUnknown)
		g.await("the log can be trimmed", canTrim)
		leader.fs.SetFree(1 << 30)
	})
}

func TestWrittenEntryIsNotRefusedForAnothersFullDisk(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, g *testGroup) {
		rep, outcome := g.leader(), NewWaiter()
		must(t, rep.call(func() {
			rep.Propose(word("a"), outcome)
			err := rep.process(rep.propose)
			rep.fs.SetFree(20)
			err = errors.Join(err, rep.raft.Propose(word("offered")))
			if err != nil {
				t.Error(err)
			}
		}))
		must(t, <-outcome)
		rep.fs.SetFree(1 << 30)
		g.want("a")
	})
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		from, term := g.others(leader)[0].id(), new(leader.Status().LeaderEpoch)
		testkit.WantError(t, leader.Receive(from, []byte{0xff}), "malformed")
		for _, m := range []*raftpb.Message{
			{Type: raftpb.MsgProp.Enum()},
			{Type: raftpb.MsgProp.Enum(), Entries: []*raftpb.Entry{{Type: raftpb.EntryConfChange.Enum(), Data: []byte{0xff}}}},
			{Type: raftpb.MsgReadIndex.Enum()},
			{Type: raftpb.MsgHeartbeatResp.Enum(), Term: term, Context: []byte{1}},
			{Type: raftpb.MsgApp.Enum(), Term: term, Entries: []*raftpb.Entry{{Index: new(uint64(9))}}},
			{Type: raftpb.MsgVote.Enum()},
			{Type: raftpb.MsgSnap.Enum(), Term: term},
			{Type: raftpb.MsgTransferLeader.Enum(), Term: term},
			{Type: raftpb.MsgHup.Enum()},
		} {
			m.From, m.To = &from, new(leader.id())
			encoded, err := proto.Marshal(m)
			must(t, err)
			testkit.WantError(t, leader.Receive(from, encoded), "malformed", m.GetType().String())
		}
		leader.add(t, "a")
	})
}

// The seed picks the faults. Raft's timeouts and the goroutines' order vary from run to run.
func TestFaultsAtRandomLoseNothingThatWasAcknowledged(t *testing.T) {
	for seed := range testkit.Rounds[uint64](3, 6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withGroup(t, 3, func(t *testing.T, g *testGroup) {
				random := rand.New(rand.NewPCG(seed, 0))
				var outcomes []Waiter
				for range 60 {
					for _, rep := range g.others() {
						for range 3 {
							outcomes = append(outcomes, NewWaiter())
							rep.Propose(word(fmt.Sprint(len(outcomes)-1)), outcomes[len(outcomes)-1])
						}
					}
					switch rep := g.others()[random.IntN(3)]; random.IntN(7) {
					case 0:
						g.Isolate(rep.id())
					case 1:
						g.loseAppends(rep)
					case 2:
						g.start(rep.id(), g.losePower(rep, random.Uint64()))
					case 3:
						must(t, rep.Trim(rep.Log().Bounds().End))
					case 4:
						_ = rep.TransferLeadership(t.Context(), 0)
					default:
						g.Filter(nil)
					}
					time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
				}
				g.Filter(nil)
				time.Sleep(10 * time.Second)
				leader := g.leader()
				leader.add(t, "last")
				words := leader.words()
				g.want(strings.Join(words, " "))
				for i, outcome := range outcomes {
					err, at := <-outcome, slices.Index(words, fmt.Sprint(i))
					if stored := at >= 0; stored != (err == nil) && !errors.Is(err, refusal.ErrUnknown) || stored && slices.Contains(words[at+1:], words[at]) {
						t.Errorf("proposal %d ended with %v, and is word %d of %v", i, err, at, words)
					}
				}
			})
		})
	}
}

// losePower returns what is left of a replica, which nobody hears from again.
func (g *testGroup) losePower(rep *testReplica, seed uint64) *disktest.FS {
	g.Isolate(rep.id())
	defer g.Filter(nil)
	defer g.stop(rep.id())
	return rep.fs.PowerLoss(seed, 50)
}
