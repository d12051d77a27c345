package clients

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gantrymq/gantry/e2e/internal/goclient"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestEachGroupGetsEveryMessage(t *testing.T) {
	t.Parallel()
	s := StartEmbedded(t)
	s.PutTopic("orders", 4)
	billing, shipping := goclient.Consume(s.Server, "billing", "orders"), goclient.Consume(s.Server, "shipping", "orders")
	bodies := Numbered("order", 100)
	for i, body := range bodies {
		goclient.Send(s.Server, "orders", i%4, body)
	}
	billing.Expect(bodies...)
	shipping.Expect(bodies...)
}

func TestEachBroadcastingMemberGetsEveryMessage(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("prices", 2)
	sub := Subscription{Group: "caches", Topic: "prices", Broadcast: true, From: FromFirst}
	first, second := goclient.Subscribe(s.Server, sub), goclient.Subscribe(s.Server, sub)
	goclient.Send(s.Server, "prices", 0, "a")
	goclient.Send(s.Server, "prices", 1, "b")
	first.Expect("a", "b")
	second.Expect("a", "b")
	Want(t, "the broker's offset", s.Committed("caches", "prices", 0), NoOffset)
}

func TestPullConsumerPollsAndCommits(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	bodies := Numbered("order", 10)
	goclient.Send(s.Server, "orders", 0, bodies...)
	goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Polls: true, CommitsOften: true}).Expect(bodies...)
	Eventually(t, "the offset is committed", func() bool { return s.Committed("billing", "orders", 0) == 10 })
}

func TestGroupGoesOnAtItsOffsetAfterARestart(t *testing.T) {
	t.Parallel()
	s := StartEmbedded(t)
	s.PutTopic("orders", 1)
	goclient.Send(s.Server, "orders", 0, "a", "b")
	in := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", CommitsOften: true})
	in.Expect("a", "b")
	Eventually(t, "the offset is committed", func() bool { return s.Committed("billing", "orders", 0) == 2 })

	s.Restart()
	goclient.Send(s.Server, "orders", 0, "c")
	goclient.Consume(s.Server, "billing", "orders").Expect("c")
}

func TestPushConsumerGetsItsTagsAndCommitsPastTheRest(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	SendTags(s.Server, "Aa", "BB", "已付", "other", "Aa")
	goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Tags: "Aa || 已付", CommitsOften: true}).Expect("Aa", "已付", "Aa")
	Eventually(t, "the offset is at the end", func() bool { return s.Committed("billing", "orders", 0) == 5 })
}

func TestOperatorSeesWhoReadsATopicAndHowFar(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("refunds", 1)
	goclient.Send(s.Server, "refunds", 0, "a", "b", "c")
	s.Commit("billing", "refunds", 0, 1)
	billing := Fields{"consumerGroup": "billing"}
	WantText(t, string(WantOK(t, s.Call(Request(remoting.GetConsumeStats, billing))).Body),
		`{"brokerName":"broker-a","queueId":0,"topic":"refunds"}:{"brokerOffset":3,"consumerOffset":1,`)
	WantCode(t, s.Call(Request(remoting.GetConsumerConnections, billing)), remoting.ConsumerNotOnline)

	goclient.Consume(s.Server, "billing", "refunds").Expect("b", "c")
	s.Join("auditor", "audit", "refunds")
	readers := Decode[struct{ GroupList []string }](t, s.Call(Request(remoting.QueryTopicConsumeByWho, Fields{"topic": "refunds"})))
	Want(t, "readers", readers.GroupList, []string{"audit", "billing"})
	member := s.Members("billing")[0]
	WantText(t, string(WantOK(t, s.Call(Request(remoting.GetConsumerConnections, billing))).Body), member, `"language":"GO"`)
	info := s.Call(Request(remoting.GetConsumerRunningInfo, billing, Fields{"clientId": member}))
	WantText(t, string(WantOK(t, info).Body), "refunds")
}

func TestLightQueueHasItsOwnOffsetsAndItsParentsMessages(t *testing.T) {
	t.Parallel()
	s := StartStillNode(t)
	s.PutTopic("devices", 2)
	for i, queues := range []string{DoorQueue, "", LampQueue + "," + DoorQueue + "," + LampQueue + ","} {
		m := NewMessage("devices", i%2, Numbered("command", 3)[i])
		m.WithProperty(MultiDispatch, queues)
		_, err := goclient.TrySend(s.Server, m)
		Must(t, err)
	}
	for _, interrupt := range []func(*Node){Interruptions["power loss"], Interruptions["restart"]} {
		interrupt(s)
		s.WantQueue("devices", 0, "command-0000", "command-0002")
		s.WantQueue(DoorQueue, 0, "command-0000", "command-0002")
		inLamp, inDoor := Only(t, s.Messages(LampQueue, 0)), s.Messages(DoorQueue, 0)[1]
		Want(t, "in the lamp's", []any{inLamp.Topic, inLamp.QueueOffset, inLamp.GetProperty("INNER_MULTI_QUEUE_OFFSET")}, []any{"devices", int64(0), "0,,0,"})
		Want(t, "in the door's", []any{inDoor.Topic, inDoor.QueueOffset, inDoor.GetProperty("INNER_MULTI_QUEUE_OFFSET")}, []any{"devices", int64(1), ",1,,"})
		Want(t, "position", inLamp.CommitLogOffset, s.Messages("devices", 0)[1].CommitLogOffset)
	}
	Want(t, "listed among the topics", slices.Contains(s.Topics(), LampQueue), false)
}

func TestGoConsumerReadsALightQueueFromItsBeginningAndOffsetsInItLast(t *testing.T) {
	t.Parallel()
	s := StartStillNode(t)
	s.Store("devices", "while away", Props(MultiDispatch, LampQueue))
	s.Store("devices", "for another", Props(MultiDispatch, DoorQueue))
	s.Advance(2 * Day)
	in := goclient.Subscribe(s.Server, Subscription{Group: "lamps", Topic: LampQueue, Polls: true})
	in.Expect("while away")
	s.Store("devices", "now", Props(MultiDispatch, LampQueue))
	in.Expect("while away", "now")
	s.Commit("others", LampQueue, 0, 1)
	s.Restart()
	Want(t, "another group's offset", s.StartOffset("others", LampQueue, 0), 1)
}

func TestGoPushConsumerGetsALightQueuesMessagesAndTheirRetries(t *testing.T) {
	t.Parallel()
	s := StartNode(t, func(cfg *node.Config) { cfg.DelayLevels = []time.Duration{time.Millisecond} })
	s.Store("devices", "on", Props(MultiDispatch, LampQueue))
	var failed atomic.Bool
	goclient.Subscribe(s.Server, Subscription{Group: "lamps", Topic: LampQueue, Listener: func(string) bool { return failed.Swap(true) }}).Expect("on", "on")
}

// awaitShares sends to each queue until the members read these many queues each,
// with no queue read twice.
func awaitShares(s *Server, topic string, queues int, members []*goclient.Consumer, shares ...int) {
	s.T.Helper()
	Eventually(s.T, fmt.Sprint("the members' shares are ", shares), func() bool {
		probe := InstanceName()
		for queue := range queues {
			goclient.Send(s, topic, queue, probe)
		}
		var got []int
		Eventually(s.T, "every queue is read", func() bool {
			read := map[int]bool{}
			got = make([]int, len(members))
			for i, in := range members {
				for _, d := range in.Deliveries() {
					if string(d.Body) == probe {
						got[i]++
						read[d.Queue] = true
					}
				}
			}
			return len(read) == queues
		})
		return slices.Equal(got, shares)
	})
}

func TestFourQueuesAreDividedAmongTheMembers(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 4)
	var members []*goclient.Consumer
	for _, shares := range [][]int{{2, 2}, {1, 1, 1, 1}, {1, 1, 1, 1, 0, 0}} {
		for len(members) < len(shares) {
			members = append(members, goclient.Consume(s.Server, "billing", "orders"))
		}
		awaitShares(s.Server, "orders", 4, members, shares...)
	}
	for _, in := range members[:4] {
		in.ShutDown()
	}
	awaitShares(s.Server, "orders", 4, members[4:], 2, 2)
}

func TestResetOfAnOfflineGroupIsStored(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	goclient.Send(s.Server, "orders", 0, "a", "b", "c")
	s.Commit("billing", "orders", 0, 1)
	for _, c := range []struct {
		target Fields
		offset int64
	}{
		{Fields{"timestamp": -1, "isForce": false}, 1}, // without force, never forward
		{Fields{"timestamp": -1}, 3},
		{Fields{"timestamp": 0, "isForce": false}, 0},
		{Fields{"queueId": 0, "offset": 2}, 2},
	} {
		WantOK(t, s.Call(ResetRequest("billing", c.target)))
		Want(t, "offset", s.Committed("billing", "orders", 0), c.offset)
	}
	s.LosePower()
	s.Restart()
	goclient.Consume(s.Server, "billing", "orders").Expect("c")
}

func TestGoBroadcastingConsumerHoldsAShrinkUntilItsListenerReturns(t *testing.T) {
	t.Parallel()
	s := StartStillNode(t)
	s.PutTopic("orders", 2)
	proceed := make(chan struct{})
	in := goclient.Subscribe(s.Server, Subscription{Group: "screens", Topic: "orders", Broadcast: true, Listener: func(string) bool {
		select {
		case <-proceed:
		case <-t.Context().Done():
		}
		return true
	}})
	s.AwaitHeldPulls(2)
	s.Put("orders", 1, "slow")
	in.Expect("slow")
	s.AwaitHeldPulls(2)
	s.PutTopic("orders", 1)
	s.Advance(SettleTime)
	s.WantWaiting("draining", "group screens to read 1 messages")
	close(proceed)
	s.AwaitResized(1)
}

func TestGoBroadcastingConsumerThatWasOfflineReadsANewQueueFromItsStart(t *testing.T) {
	t.Parallel()
	s := StartStillNode(t)
	s.PutTopic("orders", 1)
	screen := Subscription{Group: "screens", Topic: "orders", Broadcast: true, Instance: InstanceName()}
	goclient.Subscribe(s.Server, screen)
	s.AwaitHeldPulls(1)
	s.Restart()

	s.PutTopic("orders", 2)
	s.Put("orders", 1, "first")
	s.Put("orders", 1, "second")
	in := goclient.Subscribe(s.Server, screen)
	in.Expect("first", "second")
	s.Put("orders", 1, "third")
	in.Expect("first", "second", "third")
}

func TestGoConsumersSelectByProperties(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	send := func(price, region string) {
		m := NewMessage("orders", 0, price+" "+region)
		m.WithProperty("price", price)
		m.WithProperty("region", region)
		_, err := goclient.TrySend(s.Server, m)
		Must(t, err)
	}
	send("50", "eu")
	send("5", "eu")
	send("50", "asia")
	send("dear", "eu")
	send("70", "")
	const sql = "price BETWEEN 10 AND 100 AND (region IN ('eu', 'us') OR region IS NULL)"
	inboxes := []*goclient.Consumer{
		goclient.Subscribe(s.Server, Subscription{Group: "pushed", Topic: "orders", SQL: sql}),
		goclient.Subscribe(s.Server, Subscription{Group: "polling", Topic: "orders", SQL: sql, Polls: true}),
	}
	for _, in := range inboxes {
		in.Expect("50 eu", "70 ")
	}
	send("500", "us")
	send("10", "us")
	send("9", "us")
	for _, in := range inboxes {
		in.Expect("50 eu", "70 ", "10 us")
	}
}

func TestConditionSeesTheTagTheKeysAndTheCluster(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	_, err := goclient.TrySend(s.Server, NewMessage("orders", 0, "marked").WithTag("paid").WithKeys([]string{"k1"}))
	Must(t, err)
	goclient.Send(s.Server, "orders", 0, "plain")
	for sql, bodies := range map[string][]string{
		"TAGS = 'paid'":              {"marked"},
		"KEYS CONTAINS 'k1'":         {"marked"},
		"KEYS IS NULL":               {"plain"},
		"CLUSTER = 'DefaultCluster'": {"marked", "plain"},
	} {
		Want(t, sql, Pulled(t, s.Call(PullRequest("orders", 0, 0, BySQL(sql)))), bodies)
	}
}

func TestFromLastReadsAQueueUnderAnHourOldFromItsStart(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	goclient.Send(s.Server, "orders", 0, "a", "b")
	s.Advance(55 * time.Minute)
	goclient.Consume(s.Server, "billing", "orders").Expect("a", "b")
}

func TestFromLastPassesOverAnOlderQueue(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	goclient.Send(s.Server, "orders", 0, "old")
	s.Advance(time.Hour)
	goclient.Send(s.Server, "orders", 0, "recent, but behind an old one")
	in := goclient.Consume(s.Server, "billing", "orders")
	s.AwaitHeldPulls(2) // the queue and the retry queue
	goclient.Send(s.Server, "orders", 0, "new")
	in.Expect("new")
}

func TestGroupThatReadsATopicStartsANewQueueAtItsBeginning(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	s.Commit("billing", "orders", 0, 0)
	s.PutTopic("orders", 2)
	goclient.Send(s.Server, "orders", 1, "a", "b")
	s.Advance(2 * time.Hour)
	s.Restart()
	Want(t, "a new group's start", s.StartOffset("newcomers", "orders", 1), NoOffset)
	goclient.Consume(s.Server, "billing", "orders").Expect("a", "b")
}

func TestFromFirstReadsAnOldQueueFromItsStart(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	goclient.Send(s.Server, "orders", 0, "a", "b")
	s.Advance(48 * time.Hour)
	goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", From: FromFirst}).Expect("a", "b")
}

func TestFromTimeStartsAtThatTimeEvenInAYoungQueue(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	goclient.Send(s.Server, "orders", 0, "before")
	s.Advance(20 * time.Minute)
	goclient.Send(s.Server, "orders", 0, "after")
	at := s.Now().Add(-10 * time.Minute).UTC().Format("20060102150405")
	goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", From: FromTimestamp, FromTime: at}).Expect("after")
}
