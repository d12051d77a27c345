package clients

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/e2e/internal/goclient"
	"github.com/gantrymq/gantry/internal/node"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func quickRetries(cfg *node.Config) { cfg.DelayLevels = []time.Duration{10 * time.Millisecond} }

func failsOnPoison(body string) bool { return body != "poison" }

func TestGoConsumersFailureIsRetriedUpToTheMaximumAndThenDead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		group, own, retries int
		polls               bool
	}{
		"by default":            {group: 16, retries: 16},
		"the group's":           {group: 2, retries: 2},
		"its own, if lower":     {group: 16, own: 1, retries: 1},
		"its own, if higher":    {group: 2, own: 4, retries: 4},
		"the group's, over 16":  {group: 18, own: 16, retries: 18},
		"of a polling consumer": {group: 16, own: 2, retries: 2, polls: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := StartNode(t, quickRetries)
			s.SetBilling("retryMaxTimes", c.group)
			s.PutTopic("orders", 1)
			sent := goclient.Send(s.Server, "orders", 0, "poison")
			in := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", MaxRetries: int32(c.own), Polls: c.polls, Listener: failsOnPoison})
			s.AwaitQueue(BillingDLQ, "poison")
			Want(t, "deliveries", len(in.Deliveries()), 1+c.retries)
			for i, d := range in.Deliveries() {
				Want(t, "failures before", d.Attempts, int32(i))
				if !c.polls { // whose client leaves a retry its own topic
					Want(t, "topic", d.Topic, "orders")
				}
			}
			dead := Only(t, s.Messages(BillingDLQ, 0))
			Want(t, "the dead letter", []any{dead.MsgId, dead.GetProperty("RETRY_TOPIC"), dead.GetProperty("ORIGIN_MESSAGE_ID"), dead.ReconsumeTimes},
				[]any{sent.MsgID, "orders", sent.OffsetMsgID, int32(c.retries + 1)})
			s.WantQueue("orders", 0, "poison")
		})
	}
}

func TestRetryGoesToItsGroupAloneAndEndsWithSuccess(t *testing.T) {
	t.Parallel()
	s := StartNode(t, quickRetries)
	s.PutTopic("orders", 1)
	failures := 0
	failing := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Tags: "paid", Listener: func(string) bool { failures++; return failures > 2 }})
	other := goclient.Consume(s.Server, "shipping", "orders")
	SendTags(s.Server, "paid")
	failing.Expect("paid", "paid", "paid")
	other.Expect("paid")
	s.WantQueue(BillingRetryTopic, 0, "paid", "paid")
	s.WantNoTopic(BillingDLQ)
}

func TestOrderlyGoConsumerRetriesInPlaceThenGivesUpAndGoesOn(t *testing.T) {
	t.Parallel()
	s := StartNode(t, quickRetries)
	s.PutTopic("orders", 1)
	goclient.Send(s.Server, "orders", 0, "poison", "next")
	in := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", Orderly: true, MaxRetries: 1, Listener: failsOnPoison})
	in.Expect("poison", "poison", "poison", "next")
	Want(t, "last", in.Bodies()[3], "next")
	s.WantQueue(BillingDLQ, 0, "poison")
	s.WantQueue(BillingRetryTopic, 0)
}

// A refusal would have the consumer try the message every 5 s for good.
func TestMessageWithNoRoomForARetrysPropertiesStillEndsAsADeadLetter(t *testing.T) {
	t.Parallel()
	const limit, forTopic, forOrigin = 32767, len("RETRY_TOPIC orders "), len("ORIGIN_MESSAGE_ID ") + 33
	for _, room := range []int{forTopic + forOrigin, forTopic + forOrigin - 1, forTopic, forTopic - 1, 0} {
		t.Run(fmt.Sprint(room, " bytes to spare"), func(t *testing.T) {
			t.Parallel()
			s := StartNode(t, quickRetries)
			s.PutTopic("orders", 1)
			padding := strings.Repeat("p", limit-room-len("UNIQ_KEY A padding  "))
			s.Store("orders", "poison", Props("UNIQ_KEY", "A", "padding", padding))
			in := goclient.Subscribe(s.Server, Subscription{Group: "billing", Topic: "orders", MaxRetries: 2, Listener: failsOnPoison})
			s.AwaitQueue(BillingDLQ, "poison")
			Want(t, "padding", Only(t, s.Messages(BillingDLQ, 0)).GetProperty("padding"), padding)
			if room >= forTopic {
				in.Expect("poison", "poison", "poison")
			} else { // no consumer would know a retry's topic
				in.Expect("poison")
			}
		})
	}
}
