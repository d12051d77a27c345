package topics

import (
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestPendingMessageKeepsItsKeysOrderAcrossAGrowth(t *testing.T) {
	t.Parallel()
	// Each schedules a message, and returns what delivers it.
	for name, schedule := range map[string]func(*Node) func(){
		"timer": func(s *Node) func() {
			s.Put("orders", 1, "pending", Delayed(time.Minute))
			return func() { s.AdvanceDelayed(time.Minute) }
		},
		"half message": func(s *Node) func() {
			half := PositionIn(s.Call(SendRequest("orders", 1, "pending", HalfMessage())).Get("msgId"))
			return func() { WantOK(s.T, s.Call(EndTransaction(half, CommitOutcome))) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartStillNode(t)
				s.PutTopic("orders", 2, WithOrder)
				s.Commit("billing", "orders", 0, 0)
				deliver := schedule(s)
				WantText(t, strings.Join(s.Resize(Fields{"queues": 4}).Warnings, ""), "1 delayed and half messages", "queue 0")
				s.Restart()
				s.Advance(SettleTime)
				s.WantWaiting("funnelling", "delayed and half messages that were sent by the old route")

				// A delayed message that is sent by the new route does not hold the resize.
				s.Put("orders", 3, "tomorrow", Delayed(24*time.Hour))
				s.Put("orders", 3, "before")
				deliver()
				s.AwaitResized(4)
				Want(t, "the queue of a later send", s.Put("orders", 3, "after"), 3)
				Want(t, "messages", s.NewMember("a", Billing).ReadAll(), []string{"before", "pending", "after"})
			})
		})
	}
}

func TestAcceptingReorderEndsTheWaitForADelayedMessage(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.PutTopic("orders", 2, WithOrder)
		s.Put("orders", 1, "pending", Delayed(24*time.Hour))
		s.Resize(Fields{"queues": 4})
		s.Advance(SettleTime)
		s.WantWaiting("funnelling", "--accept-reorder")
		s.Resize(Fields{"queues": 4, "acceptReorder": true})
		s.AwaitResized(4)
	})
}

// fetchRoute asks a name server for the route of orders, on a connection that stays open as a client's does.
func fetchRoute(s *Server) {
	s.T.Helper()
	c, err := s.Dialer().Dial(s.Context(), s.NamesrvAddr)
	Must(s.T, err)
	s.T.Cleanup(func() { _ = c.Close() })
	resp, err := c.Call(s.Context(), Request(remoting.GetRoute, Fields{"topic": "orders"}))
	Must(s.T, err)
	WantOK(s.T, resp)
}

func TestProducerThatMayHaveTheOldRouteHoldsAnOrderedGrowth(t *testing.T) {
	t.Parallel()
	for name, release := range map[string]func(*Node, *Conn){
		"it fetches the route":    func(s *Node, _ *Conn) { fetchRoute(s.Server) },
		"it sends to a new queue": func(s *Node, l *Conn) { WantOK(s.T, l.Call(SendRequest("orders", 3, "fresh"))) },
		"it disconnects":          func(_ *Node, l *Conn) { l.Close() },
		"reorder is accepted":     func(s *Node, _ *Conn) { s.Resize(Fields{"queues": 4, "acceptReorder": true}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartStillNode(t)
				s.PutTopic("orders", 2, WithOrder)
				stale := s.Connect()
				WantOK(t, stale.Call(SendRequest("orders", 1, "before")))
				s.Resize(Fields{"queues": 4})
				s.WantCounts("orders", 4, 4) // a tool's look at the route shows nothing about producers
				s.Advance(3 * SettleTime)
				s.WantWaiting("funnelling", stale.Socket.LocalAddr().String(), "to fetch the new route")
				Want(t, "the queue of its send", Number(t, WantOK(t, stale.Call(SendRequest("orders", 1, "stale"))), "queueId"), 0)
				release(s, stale)
				s.AwaitResized(4)
			})
		})
	}
}

func TestRouteThatAProducerFetchesFromAnotherNodeCounts(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		a.PutTopic("orders", 2, WithOrder)
		b := c.Join("broker-b")
		a.Resize(Fields{"queues": 4})
		c.Advance(BrokerSettle / 2)
		WantOK(t, a.Connect().Call(SendRequest("orders", 1, "stale")))
		c.Advance(BrokerSettle / 2)
		a.WantWaiting("funnelling", "to fetch the new route")
		fetchRoute(b.Server)
		a.AwaitResized(4)
	})
}
