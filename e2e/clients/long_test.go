//go:build long

package clients

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/gantrymq/gantry/e2e/internal/goclient"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/node"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// startGoFlow starts a flow from a Go producer.
func startGoFlow(s *Server) *Flow {
	s.T.Helper()
	// The Go client does not notice that a connection has ended under a request.
	p := goclient.NewProducer(s, producer.WithQueueSelector(producer.NewManualQueueSelector()), producer.WithSendMsgTimeout(time.Second))
	return s.StartFlowWith(func(ctx context.Context, body string) (int64, bool) {
		sent, err := p.SendSync(ctx, NewMessage("orders", 0, body))
		if err != nil || sent.Status != primitive.SendOK {
			return 0, false
		}
		return sent.QueueOffset, true
	})
}

func TestGoClientsBehindOneAddressCarryOnThroughTheLeadersDeath(t *testing.T) {
	t.Parallel()
	c, balancer := StartClusterBehindBalancer(t)
	in, fl := goclient.Consume(balancer, "billing", "orders"), startGoFlow(balancer)
	fl.Await()
	Eventually(t, "the consumer is under way", func() bool { return len(in.Bodies()) > 0 })
	c.Leader().Crash()
	fl.Await()
	fl.WantAllIn(balancer)
	Eventually(t, "the consumer has every message", func() bool {
		missing := map[string]bool{}
		for body := range maps.Values(fl.Acked) {
			missing[body] = true
		}
		for _, body := range in.Bodies() {
			delete(missing, body)
		}
		return len(missing) == 0
	})
}

// awaitRounds waits until a consumer has every key's first rounds.
func awaitRounds(h *History, in *goclient.Consumer, rounds int) {
	h.Node.T.Helper()
	Eventually(h.Node.T, fmt.Sprintf("%d events of each key arrive", rounds), func() bool {
		next := h.CheckOrder(in.Bodies())
		for _, key := range h.Keys {
			if next[key] < rounds {
				time.Sleep(time.Second / 2) // checking is not cheap
				return false
			}
		}
		return true
	})
}

// A firstRoute keeps a producer on the route that it fetched first, as failed polls
// would. Otherwise a slow machine would outlast the 30 s for which the client keeps it.
type firstRoute struct {
	producer.QueueSelector
	queues []*primitive.MessageQueue
}

func (r *firstRoute) Select(m *primitive.Message, queues []*primitive.MessageQueue, lastBroker string) *primitive.MessageQueue {
	if r.queues == nil {
		r.queues = queues
	}
	return r.QueueSelector.Select(m, r.queues, lastBroker)
}

func TestThousandKeysKeepTheirOrderThrough8And16And4QueuesWithTheGoClient(t *testing.T) {
	t.Parallel()
	s := StartStillNode(t)
	s.PutTopic("orders", 8)
	live := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Orderly: true})
	Eventually(t, "the consumer has begun", func() bool { return s.Committed("billing", "orders", 7) == 0 })
	s.Commit("archive", "orders", 0, 0)

	var widths []int // of the route behind each send
	var producers []rocketmq.Producer
	disconnect := func() {
		for _, p := range producers {
			Must(t, p.Shutdown())
		}
		producers = nil
	}
	h := &History{Node: s, Keys: Numbered("key", 1000), Disconnect: disconnect, NewSender: func() Sender {
		route := &firstRoute{QueueSelector: producer.NewHashQueueSelector()}
		p := goclient.NewProducer(s.Server, producer.WithQueueSelector(route))
		producers = append(producers, p)
		return func(key, body string) {
			_, err := p.SendSync(t.Context(), primitive.NewMessage("orders", []byte(body)).WithShardingKey(key))
			Must(t, err)
			widths = append(widths, len(route.queues))
		}
	}}
	h.Resize(16, "")
	h.Resize(4, "draining")
	Want(t, "the routes that producers took turns with", slices.Compact(widths), []int{8, 16, 8, 16, 4, 16, 4})
	s.WantWaiting("draining", "group archive", "offline")

	late := goclient.Subscribe(s.Server, Subscription{Group: "archive", Topic: "orders", Orderly: true})
	for _, in := range []*goclient.Consumer{late, live} {
		for round := range h.Rounds {
			awaitRounds(h, in, round+1)
		}
		h.WantInOrder(in.Bodies())
	}
	s.AwaitResized(4)
}

func TestRollingDeployOfGoConsumersLosesNothing(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 2)
	old := goclient.Subscribe(s.Server, BeforeDeploy)
	upgraded := goclient.Subscribe(s.Server, AfterDeploy)
	Eventually(t, "both have joined", func() bool { return len(s.Members("billing")) == 2 })
	for _, body := range []string{"a1", "b2", "c3", "a4"} {
		s.Put("orders", 0, body, Tagged(body[:1]))
	}
	Eventually(t, "the old member is held", func() bool {
		return slices.ContainsFunc(s.DescribeGroup("billing").Offsets, func(p api.Progress) bool { return p.Held != "" })
	})
	old.Expect("a1")
	Eventually(t, "it has committed", func() bool { return s.Committed("billing", "orders", 0) == 1 })
	old.ShutDown()
	upgraded.Expect("b2", "a4")
}

func TestOrderlyConsumerHandsItsQueueOverInOrder(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	bodies := Numbered("step", 60)
	goclient.Send(s.Server, "orders", 0, bodies[:30]...)
	first := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Orderly: true})
	first.Expect(bodies[:30]...)
	Want(t, "an outsider gets the lock", TakesLock(s.Server, "billing", "outsider"), false)
	Eventually(t, "the offset is committed", func() bool { return s.Committed("billing", "orders", 0) == 30 })

	second := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Orderly: true})
	first.ShutDown()
	goclient.Send(s.Server, "orders", 0, bodies[30:]...)
	second.Expect(bodies[30:]...)
	Want(t, "order", slices.Concat(first.Bodies(), second.Bodies()), bodies)
}

func TestSkipInALightQueueGoesByItsOffsetsAndCanBeResent(t *testing.T) {
	t.Parallel()
	s := StartNode(t).Server
	s.PutTopic("devices", 1)
	s.Store("devices", "for another", Props(MultiDispatch, DoorQueue))
	for _, body := range []string{"first", "poison", "last"} {
		s.Store("devices", body, Props(MultiDispatch, LampQueue+","+DoorQueue))
	}
	var mended atomic.Bool
	in := goclient.Subscribe(s, Subscription{Group: "lamps", Topic: LampQueue, Orderly: true, Listener: func(body string) bool { return body != "poison" || mended.Load() }})
	Eventually(t, "the group is stuck", func() bool {
		blocker, err := TryAPI[api.MessageDetail](s, http.MethodGet, "/groups/lamps/blocker", url.Values{"topic": {LampQueue}, "queue": {"0"}}, nil)
		return err == nil && blocker.Offset == 1 && *blocker.Body == "poison"
	})

	_, err := TryAPI[api.SkipResult](s, http.MethodPost, "/groups/lamps/skip", nil, api.SkipRequest{Topic: LampQueue, Offset: 2})
	WantError(t, err, "is at offset 1") // 2 is its offset in the parent
	CallAPI[api.SkipResult](s, http.MethodPost, "/groups/lamps/skip", api.SkipRequest{Topic: LampQueue, Offset: 1})
	Eventually(t, "the rest is consumed", func() bool { return slices.Contains(in.Bodies(), "last") })
	s.WantQueue(DoorQueue, 0, "for another", "first", "poison", "last")

	mended.Store(true)
	CallAPI[api.ResendResult](s, http.MethodPost, api.DeadLettersPath("lamps")+"/resend", api.ResendRequest{All: true})
	Eventually(t, "the dead letter is consumed", func() bool { return len(slices.Compact(in.Bodies())) == 4 })
	Want(t, "order", slices.Compact(in.Bodies()), []string{"first", "poison", "last", "poison"})
	letters := ListAPI[api.DeadLetter](s, api.DeadLettersPath("lamps"), url.Values{})
	Want(t, "dead letters", len(letters), 1)
	Want(t, "the dead letter's topic", letters[0].OriginalTopic, LampQueue)
}

func TestOperatorFollowsAMessageToTheDeadLettersAndBack(t *testing.T) {
	t.Parallel()
	s := StartNode(t, func(c *node.Config) { c.DelayLevels = []time.Duration{time.Millisecond} })
	s.PutTopic("orders", 1)
	CallAPI[api.GroupResult](s.Server, http.MethodPost, "/groups", api.NewGroup{
		Name: "billing", GroupSettings: api.GroupSettings{MaxRetries: new(int32(1))},
	})
	var mended atomic.Bool
	billing := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Listener: func(string) bool { return mended.Load() }})
	shipping := goclient.Consume(s.Server, "shipping", "orders")
	goclient.Subscribe(s.Server, Subscription{Group: "refunds", Topic: "orders", Tags: "refund"})
	sent := goclient.Send(s.Server, "orders", 0, "order")
	await := func(id, billingState string) {
		Eventually(t, "billing's state is "+billingState, func() bool {
			states := map[string]string{}
			for _, g := range CallAPI[api.MessageDetail](s.Server, http.MethodGet, api.MessagePath(id), nil).Groups {
				states[g.Group] = g.State
			}
			return states["billing"] == billingState && states["shipping"] == "consumed" && states["refunds"] == "filtered"
		})
	}
	await(sent.MsgID, "dead")
	letters := ListAPI[api.DeadLetter](s.Server, api.DeadLettersPath("billing"), url.Values{})
	Want(t, "dead letters", len(letters), 1)
	Want(t, "dead letter", []any{letters[0].ID, letters[0].OriginalTopic, letters[0].Failures}, []any{sent.MsgID, "orders", int32(2)})

	mended.Store(true)
	result := CallAPI[api.ResendResult](s.Server, http.MethodPost, api.DeadLettersPath("billing")+"/resend", api.ResendRequest{All: true})
	Want(t, "result", result, api.ResendResult{Result: api.Result{Changed: true}, Sent: 1})
	await(sent.OffsetMsgID, "consumed")
	billing.Expect("order", "order", "order")
	shipping.Expect("order")
}

func TestResetRewindsARunningConsumer(t *testing.T) {
	t.Parallel()
	for name, broadcast := range map[string]bool{"clustering": false, "broadcasting": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := StartNode(t)
			s.PutTopic("orders", 1)
			goclient.Send(s.Server, "orders", 0, "a")
			s.Advance(time.Second)
			between := s.Now()
			goclient.Send(s.Server, "orders", 0, "b", "c")
			in := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Broadcast: broadcast, From: FromFirst})
			in.Expect("a", "b", "c")
			WantOK(t, s.Call(ResetRequest("billing", Fields{"timestamp": between.UnixMilli()})))
			in.Expect("a", "b", "c", "b", "c") // at the client's next rebalance, 20 s after it started
		})
	}
}

func TestSkipFreesAnOrderlyConsumerWithoutARestart(t *testing.T) {
	t.Parallel()
	// With nothing behind, its pull already waits where it is moved to. With very much, it has stopped pulling.
	for _, behind := range []int{0, 3, 1200} {
		t.Run(fmt.Sprint(behind, " behind"), func(t *testing.T) {
			t.Parallel()
			s := StartNode(t)
			s.PutTopic("orders", 1)
			goclient.Send(s.Server, "orders", 0, "first", "poison")
			later := append(Numbered("later", behind), "last")
			for bodies := range slices.Chunk(later[:behind], 200) {
				goclient.SendBatch(s.Server, "orders", 0, bodies)
			}
			in := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Orderly: true, Listener: func(body string) bool { return body != "poison" }})
			Eventually(t, "the group is stuck, and has read ahead", func() bool {
				blocker, err := s.TryBlocker("")
				return err == nil && blocker.Offset == 1 && len(in.Bodies()) >= 3
			})
			group := s.DescribeGroup("billing")
			queue := group.Offsets[slices.IndexFunc(group.Offsets, func(q api.Progress) bool { return q.Topic == "orders" })]
			Want(t, "the queue's holder", []any{queue.Holder, queue.Locked}, []any{group.Members[0].ClientID, true})

			Must(t, s.TrySkip(api.SkipRequest{Offset: 1}))
			WantError(t, s.TrySkip(api.SkipRequest{Offset: 1}), "nothing was skipped")
			goclient.Send(s.Server, "orders", 0, "last")
			Eventually(t, "the rest is consumed", func() bool { return slices.Contains(in.Bodies(), "last") })
			Want(t, "order", slices.Compact(in.Bodies()), append([]string{"first", "poison"}, later...))
			Want(t, "dead letters", s.DeadLetterBodies(), []string{"poison"})
		})
	}
}
