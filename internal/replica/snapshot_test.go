package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/testkit"
)

// A tap is a replica whose snapshots wait for a function before each read.
type tap struct {
	*testReplica
	beforeRead func()
}

type tappedConn struct {
	net.Conn
	beforeRead func()
}

func (t tap) ReceiveSnapshot(conn net.Conn) error {
	return t.testReplica.ReceiveSnapshot(tappedConn{conn, t.beforeRead})
}

func (c tappedConn) Read(p []byte) (int, error) {
	c.beforeRead()
	return c.Conn.Read(p)
}

// leaveFollowerBehind leaves a follower with "a", cut off, and the others with the rest and no log of it.
func (g *testGroup) leaveFollowerBehind() (leader, follower *testReplica) {
	leader = g.leader()
	follower = g.others(leader)[0]
	leader.add(g.t, "a")
	g.want("a")
	must(g.t, follower.Checkpoint())
	g.Isolate(follower.id())
	leader.add(g.t, strings.TrimPrefix(laterWords, "a"))
	time.Sleep(retainTimeout + time.Second)
	for _, rep := range g.others(follower) {
		must(g.t, rep.Trim(rep.Log().Bounds().End-50))
	}
	if start := leader.Log().Bounds().Start; start <= follower.Log().Bounds().End {
		g.t.Fatalf("the leader's log still starts at %d", start)
	}
	return leader, follower
}

const laterWords = "a b c d e f g h i rep k l"

func TestLearnerGetsASnapshotUnderWritesAndTrimsAndIsPromoted(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		leader.add(t, laterWords)
		learner := g.create(4)
		g.Attach(4, tap{learner, func() { time.Sleep(tickInterval) }})
		g.setDesiredMembers(DesiredMembers{Members: []uint64{4}, MaxVoters: 5})
		for i := 0; len(leader.Status().Voters) < 4; i++ {
			leader.add(t, fmt.Sprint(i))
			if i == 200 {
				t.Fatalf("the learner is still %+v", leader.Peers())
			}
			must(t, leader.Trim(leader.Log().Bounds().End-100))
			time.Sleep(2 * tickInterval)
		}
		words := strings.Join(leader.words(), " ")
		g.want(words)
		synctest.Wait()
		if learner.SavedPosition() == 0 || learner.Log().Bounds().End != leader.Log().Bounds().End {
			t.Errorf("the learner has %+v from a snapshot at %d", learner.Log().Bounds(), learner.SavedPosition())
		}
		must(t, leader.TransferLeadership(t.Context(), 4))
		g.leader(leader).add(t, "last")
		g.want(words + " last")
	})
}

func TestPowerLossAtAnyStepOfASnapshotLeavesTheOldReplicaOrTheNew(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		_, follower := g.leaveFollowerBehind()
		crashes := crashesDuring(follower.fs, func() {
			g.Filter(nil)
			g.want(laterWords)
		})
		seen := map[string]bool{}
		for i, fs := range crashes {
			rep, err := g.open(follower.id(), fs, follower.cfg.Transport)
			if err != nil {
				t.Errorf("crash %d: %v", i, err)
				continue
			}
			must(t, rep.Close())
			words := strings.Join(rep.words(), " ")
			seen[words] = true
			if words != "a" && words != laterWords || rep.Log().Bounds().End != rep.saved.End {
				t.Errorf("crash %d left %q and the log %+v", i, words, rep.Log().Bounds())
			}
		}
		if len(seen) != 2 {
			t.Errorf("the crashes left only %v", seen)
		}
	})
}

func TestSnapshotHasAllOfTheLogThatItsRowsReferTo(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader, follower := g.leaveFollowerBehind()
		trimmed := make(chan struct{})
		g.Attach(follower.id(), tap{follower, func() { <-trimmed }})
		g.Filter(nil)
		g.await("the rows are on their way", func() bool { return leader.Peers()[0].Refilling })
		synctest.Wait()

		// A leader that is short of room keeps nothing back.
		leader.add(t, "m n o p")
		must(t, leader.Checkpoint())
		leader.fs.SetFree(minFreeSegments*leader.cfg.SegmentBytes - 1)
		time.Sleep(2 * tickInterval)
		start := leader.Log().Bounds().Start
		must(t, leader.Log().Trim(start+50, leader.Log().Bounds().NextIndex))
		leader.fs.SetFree(1 << 30)
		close(trimmed)
		if leader.Log().Bounds().Start == start {
			t.Fatal("nothing was trimmed")
		}
		g.want(laterWords + " m n o p")
		if got, want := follower.SavedPosition(), leader.Log().Bounds().End; got != want {
			t.Errorf("the follower took the rows of position %d with the log of position %d", got, want)
		}
	})
}

func TestFormerLeaderGivesUpItsSnapshot(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader, follower := g.leaveFollowerBehind()
		ctx, release := context.WithCancel(t.Context())
		defer release()
		g.Attach(follower.id(), tap{follower, func() { <-ctx.Done() }})
		g.Filter(nil)
		g.await("a snapshot is on its way", func() bool { return leader.Peers()[0].Refilling })
		must(t, leader.TransferLeadership(t.Context(), 0))
		time.Sleep(2 * snapshotRetryDelay)
		if !leader.Log().CanTrim(leader.Log().Bounds().End) {
			t.Error("the former leader still keeps its log for the snapshot")
		}
		release()
		g.want(laterWords)
	})
}

func TestSnapshotWaitsForRoomOnTheReceiver(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		_, follower := g.leaveFollowerBehind()
		follower.fs.SetFree(300)
		g.Filter(nil)
		time.Sleep(5 * snapshotRetryDelay)
		follower.want(t, "a")
		follower.fs.SetFree(1 << 30)
		g.want(laterWords)
	})
}

func TestEitherEndCanCloseDuringASnapshot(t *testing.T) {
	for _, senderCloses := range []bool{true, false} {
		withGroup(t, 3, func(t *testing.T, g *testGroup) {
			leader, follower := g.leaveFollowerBehind()
			g.Attach(follower.id(), tap{follower, func() { time.Sleep(tickInterval) }})
			g.Filter(nil)
			g.await("a snapshot is on its way", func() bool { return leader.Peers()[0].Refilling })
			closing := follower
			if senderCloses {
				closing = leader
			} else {
				// The tap must not sleep while Close waits for its lock, or the clock stands still.
				follower.tasks.Cancel()
				time.Sleep(2 * tickInterval)
			}
			must(t, closing.Close())
			delete(g.members, closing.id())
			g.start(closing.id(), closing.fs)
			g.want(laterWords)
		})
	}
}

func TestInvalidSnapshotsAreRefusedAndChangeNothing(t *testing.T) {
	type part struct {
		command.Type
		body []byte
	}
	saved := appliedState{Index: 50, Term: 40, Voters: []uint64{1, 2, 3}}
	rows := part{rowsPart, command.AppendString(command.AppendBytes(nil, appliedStateKey), `{"index":50,"term":40,"voters":[1,2,3]}`)}
	end := func(kind raftpb.MessageType, term uint64) part {
		body, err := proto.Marshal(&raftpb.Message{Type: kind.Enum(), Term: &term, Snapshot: saved.snapshot()})
		must(t, err)
		return part{endPart, body}
	}
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		follower := g.others(leader)[0]
		for _, c := range []struct {
			parts []part
			want  string
		}{
			{[]part{{filePart, []byte("../vote.log")}}, "cannot have a part"},
			{[]part{{bytesPart, []byte("of no file")}}, "cannot have a part"},
			{[]part{{rowsPart, []byte{9}}}, "does not match its format"},
			{[]part{end(raftpb.MsgSnap, 40)}, "does not name its checkpoint"},
			{[]part{rows, end(raftpb.MsgProp, 40)}, "does not name its checkpoint"},
			{[]part{rows, end(raftpb.MsgSnap, 39)}, "deposed"},
		} {
			near, far := net.Pipe()
			go func() { _ = follower.ReceiveSnapshot(far) }()
			out := &stream{conn: near, timeout: partTimeout}
			for _, p := range c.parts {
				must(t, out.write(p.Type, p.body))
			}
			_, answer, err := out.read()
			left, existsErr := disk.Exists(follower.fs, testDir+"/"+incomingDir)
			must(t, errors.Join(err, existsErr, near.Close()))
			testkit.WantError(t, errors.New(string(answer)), c.want)
			if left {
				t.Errorf("the staged files are left after %q", answer)
			}
			synctest.Wait()
		}
		leader.add(t, "a")
		g.want("a")
	})
}
