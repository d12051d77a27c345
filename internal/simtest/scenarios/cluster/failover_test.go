package cluster

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/refusal"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// tryCall is call for a request that may get no answer.
func tryCall(s *Server, req *remoting.Command) (code int32, body string, err error) {
	ctx, cancel := context.WithTimeout(s.T.Context(), Timeout)
	defer cancel()
	c, err := s.Dialer().Dial(ctx, s.BrokerAddr)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = c.Close() }()
	resp, err := c.Call(ctx, req)
	if err != nil {
		return 0, "", err
	}
	return resp.Code, resp.Remark + string(resp.Body), nil
}

func TestMessagesOffsetsDelayedMessagesAndTransactionsFailOver(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		old := c.Leader()
		old.Send("orders", 0, "a", "b")
		old.Commit("billing", "orders", 0, 1)
		old.Store("timers", "fired", Delayed(time.Millisecond))
		old.Store("timers", "pending", Delayed(time.Hour))
		old.AwaitQueue("timers", "fired")
		committed, rolledBack := old.Store("payments", "committed", HalfMessage()), old.Store("payments", "rolled back", HalfMessage())
		open := old.Store("payments", "open", HalfMessage())
		WantOK(t, old.Call(EndTransaction(committed, CommitOutcome)))
		WantOK(t, old.Call(EndTransaction(rolledBack, RollbackOutcome)))
		l := old.StartLoad("dying", 200)
		old.Crash()
		l.Stop()

		successor := c.Leader()
		follower := c.Running(successor)[0]
		follower.WantAll(l.Acked())
		Eventually(t, "routes give the new leader", func() bool { return follower.Route("orders").BrokerDatas[0].BrokerAddrs[0] == successor.BrokerAddr })
		Want(t, "offset", follower.Send("orders", 0, "c").QueueOffset, 2)
		follower.Consume("billing", "orders").Expect("b", "c")
		successor.WantQueue("timers", 0, "fired")
		c.Advance(time.Hour)
		successor.AwaitQueue("timers", "fired", "pending")
		p := follower.TxProducer()
		c.Advance(time.Minute)
		p.Heartbeat()
		Want(t, "checked", BodiesOf(primitive.DecodeMessage(p.AwaitRequest(remoting.CheckTransactionState).Body)), []string{"open"})
		WantOK(t, p.Call(EndTransaction(open, CommitOutcome)))

		old.Restart()
		c.AwaitStable()
		c.MakeLeader(old)
		old.WantAll(l.Acked())
		old.WantQueue("timers", 0, "fired", "pending")
		old.WantQueue("payments", 0, "committed", "open")
	})
}

func TestLockHasOneHolderAcrossAFailoverAndACut(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		first := c.Leader()
		first.PutTopic("orders", 1)
		Want(t, "a locks", TakesLock(first.Server, "billing", "a"), true)
		time.Sleep(50 * time.Second)
		Want(t, "a renews", TakesLock(first.Server, "billing", "a"), true)
		first.Crash()
		second := c.Leader()
		second.MaxOffset("orders", 0) // it serves, so its locks' time has begun
		time.Sleep(25 * time.Second)
		Want(t, "b locks, while a trusts its renewal", TakesLock(second.Server, "billing", "b"), false)
		Want(t, "a renews with the new leader", TakesLock(second.Server, "billing", "a"), true)
		first.Restart()
		second = c.AwaitStable()

		// The leader does not know yet that it is cut off.
		heal := second.Isolate()
		if code, body, err := tryCall(second.Server, LockRequest(remoting.LockBatch, "billing", "a")); err == nil && strings.Contains(body, "orders") {
			t.Fatalf("a leader that is cut off renewed a lock: %d %s", code, body)
		}
		third := c.Leader(second)
		Want(t, "b locks at once", TakesLock(third.Server, "billing", "b"), false)
		time.Sleep(time.Minute)
		Want(t, "b locks after the lock has expired", TakesLock(third.Server, "billing", "b"), true)
		heal()
		c.AwaitStable()
		c.MakeLeader(second)
		Want(t, "a renews with its old leader", TakesLock(second.Server, "billing", "a"), false)
		Want(t, "b renews", TakesLock(second.Server, "billing", "b"), true)
	})
}

func TestWithoutAMajorityNothingIsAcknowledgedAndTheCauseIsGiven(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		last := c.Leader()
		last.Send("orders", 0, "before")
		followers, cause := c.Running(last), refusal.ErrNoQuorum.Error()
		followers[0].Stop()
		Eventually(t, "two of three are ready", func() bool { return last.Ready() && followers[1].Ready() })
		last.PutTopic("kept", 1)

		followers[1].Isolate()
		var sent error
		var asking sync.WaitGroup
		defer asking.Wait()
		asking.Go(func() { _, _, sent = tryCall(last.Server, SendRequest("orders", 0, "in doubt")) })
		for _, n := range c.Running() {
			Eventually(t, "the node is not ready", func() bool {
				ready, why := n.Readiness()
				return !ready && strings.Contains(why, cause)
			})
		}
		var created error
		asking.Go(func() {
			_, created = TryAPI[api.TopicResult](last.Server, http.MethodPost, "/topics", nil, Fields{"name": "fresh"})
		})
		if resp := last.CallNameServer(OrderConfRequest("orders", "broker-a:4")); resp.Code == remoting.Success || !strings.Contains(resp.Remark, cause) {
			t.Fatalf("a change without a majority got code %d (%s)", resp.Code, resp.Remark)
		}
		Want(t, "the route's queues", last.QueueConfig("kept").WriteQueueNums, 1)
		asking.Wait()
		WantError(t, sent)
		WantError(t, created, cause)

		followers[0].Restart()
		Eventually(t, "two of three are ready again", func() bool { return last.Ready() && followers[0].Ready() })
		last.WantNoTopic("fresh")
		Want(t, "first message", BodiesOf(last.Messages("orders", 0))[0], "before")
	})
}

// startFlow starts a flow of raw requests. Each has a connection of its own, and a second to be answered.
func startFlow(s *Server) *Flow {
	return s.StartFlowWith(func(ctx context.Context, body string) (int64, bool) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		c, err := s.Dialer().Dial(ctx, s.BrokerAddr)
		if err != nil {
			return 0, false
		}
		defer func() { _ = c.Close() }()
		resp, err := c.Call(ctx, SendRequest("orders", 0, body))
		if err != nil || resp.Code != remoting.Success {
			return 0, false
		}
		offset, err := strconv.ParseInt(resp.Get("queueOffset"), 10, 64)
		return offset, err == nil
	})
}

func TestRollingRestartHandsOverAndLosesNothing(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, balancer := StartClusterBehindBalancer(t)
		fl := startFlow(balancer)
		for i, n := range c.Nodes {
			fl.Await()
			c.MakeLeader(n)
			// The leader gathers commits that want no answer, and must store them before it goes.
			WantOK(t, n.Call(PullRequest("orders", 0, 0, Fields{"sysFlag": PullSubscription | PullCommits, "commitOffset": i + 1})))
			n.Stop()
			if strings.Contains(n.Log.String(), "without handing over") {
				t.Fatal("the leader stopped without handing over")
			}
			fl.Await()
			Want(t, "offset", balancer.Committed("readers", "orders", 0), int64(i+1))
			n.Restart()
			Eventually(t, "the node is ready", n.Ready)
		}
		fl.WantAllIn(balancer)
	})
}

func TestReplicaBehindTheTrimmedLogCatchesUpUnderTraffic(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t, WithSmallSegments)
		leader := c.Leader()
		leader.PutTopic("orders", 1)
		leader.Commit("billing", "orders", 0, 0)
		behind := c.Running(leader)[0]
		behind.Stop()
		first := leader.Segments()[0]
		FillTopic(leader.Server, "bulk", 3)
		FillTopic(leader.Server, "kept", 2)
		leader.Store("timers", "pending", Delayed(time.Hour))
		// The leader keeps its log for 30 s for a replica that is away, unless the disk is nearly full.
		leader.Disk.SetFree(3 << 20)
		leader.DeleteTopic("bulk")
		Eventually(t, "the log is trimmed", func() bool { return !slices.Contains(leader.Segments(), first) })
		leader.Disk.SetFree(1 << 40)

		fl := startFlow(leader.Server)
		fl.Await()
		behind.Restart()
		awaitLog(behind, "refilled from the leader")
		fl.Await()
		c.MakeLeader(behind)
		fl.Await()
		fl.WantAllIn(behind.Server)
		Want(t, "kept", len(behind.Messages("kept", 0)), 8)
		Want(t, "offset", behind.Committed("billing", "orders", 0), 0)
		c.Advance(time.Hour)
		behind.AwaitQueue("timers", "pending")
	})
}

func TestLeaderWithANearlyFullDiskHandsOverToOneWithRoom(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		old := c.AwaitStable()
		old.Put("orders", 0, "before")
		old.Disk.SetFree(100 << 20)
		next := c.Leader(old)
		Eventually(t, "the new leader is ready", func() bool { return next.Internals.Cluster.Ready() == nil })
		next.Put("orders", 0, "after")
		next.WantQueue("orders", 0, "before", "after")
	})
}

func TestLeaderWhoseCatalogHasStoppedHandsOver(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		old := c.AwaitStable()
		old.Disk.FailSyncs(func(path string) bool { return strings.Contains(path, "catalog/log/") })
		// It may or may not be answered, but it has the catalog write.
		_, _, _ = tryCall(old.Server, TopicRequest("first", 1))
		next := c.Leader(old)
		Eventually(t, "a topic can be made", func() bool {
			code, _, err := tryCall(next.Server, TopicRequest("second", 1))
			return err == nil && code == remoting.Success
		})
		WantError(t, old.Internals.Cluster.Ready(), "the catalog cannot be written")
		WantError(t, old.TryStop(), disktest.ErrSync.Error())
	})
}
