package clients

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/gantrymq/gantry/e2e/internal/goclient"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestMetricsCountWhatClientsOfBothProtocolsSendAndRead(t *testing.T) {
	t.Parallel()
	const oddName = `a "团队" \ {x="y"}`
	s := StartNode(t)
	s.PutTopic("orders", 1)
	s.WantMetric(0, MessagesIn, "topic", "orders")
	body := strings.Repeat("x", 1000)
	goclient.Send(s.Server, "orders", 0, body, body, body)
	s.ProduceRaw("orders", BatchOf([]string{body, body}))
	goclient.Consume(s.Server, "billing", "orders").Expect(body, body, body, body, body)
	s.FetchAll("orders", 0, 5)
	Must(t, s.CommitRaw(CommitRequest(7, oddName, 0, 2, "")))
	s.Advance(time.Minute)

	all := s.Scrape()
	Want(t, "messages in", all.Sum(MessagesIn, "topic", "orders", "cluster", "DefaultCluster", "node_id", "broker-a", "is_system", "false"), 5)
	stored := all.Sum("rocketmq_throughput_in_total")
	Want(t, fmt.Sprint(stored, " bytes are the bodies and a little"), 5000 < stored && stored < 6500, true)
	for _, group := range []string{"billing", ""} {
		s.WantMetric(5, MessagesOut, "topic", "orders", "consumer_group", group)
		s.WantMetric(stored, "rocketmq_throughput_out_total", "consumer_group", group)
	}
	s.WantMetric(3, LagMessages, "topic", "orders", "consumer_group", oddName)
	Eventually(t, "the lag is a minute old", func() bool {
		return s.Scrape().Sum("rocketmq_consumer_lag_latency_milliseconds", "consumer_group", oddName) >= 60_000
	})
	s.WantMetric(1, "rocketmq_consumer_connections", "consumer_group", "billing")
	s.WantMetric(0, "rocketmq_consumer_connections", "consumer_group", oddName)
	Want(t, "groups", all.Sum("rocketmq_consumer_group_number"), 2)
	Want(t, "there are connections of each kind", min(all.Sum("gantry_connections", "protocol", "kafka"), all.Sum("gantry_connections", "protocol", "rocketmq")) > 0, true)
	Want(t, "the batches were timed", all.Sum("gantry_commit_duration_seconds") >= 4, true)

	s.DeleteTopic("orders")
	s.WantMetric(NoSeries, MessagesIn, "topic", "orders")
	s.WantMetric(NoSeries, MessagesOut, "topic", "orders")
}

func TestGoProducerIsListedWhileItIsConnected(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	list := Request(remoting.GetProducerConnections, Fields{"producerGroup": "shop"})
	WantCode(t, s.Call(list), remoting.SystemError, "shop is not online")

	p := goclient.NewProducer(s.Server, producer.WithGroupName("shop"))
	_, err := p.SendSync(t.Context(), primitive.NewMessage("orders", []byte("a")))
	Must(t, err)
	Eventually(t, "its heartbeat comes", func() bool { return s.Call(list).Code == remoting.Success })
	type connection struct{ Language string }
	Want(t, "the group", Decode[struct{ ConnectionSet []connection }](t, s.Call(list)).ConnectionSet, []connection{{"GO"}})
	all := Decode[struct{ Data map[string][]connection }](t, s.Call(Request(remoting.GetAllProducers)))
	Want(t, "all groups", all.Data, map[string][]connection{"shop": {{"GO"}}})

	Must(t, p.Shutdown())
	Eventually(t, "it is gone", func() bool { return s.Call(list).Code == remoting.SystemError })
}

func TestGoConsumerAnswersAToolsRequests(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	goclient.Send(s.Server, "orders", 0, "a", "b")
	goclient.Consume(s.Server, "billing", "orders").Expect("a", "b")
	id := s.Members("billing")[0]

	info := Request(remoting.GetConsumerRunningInfo, Fields{"consumerGroup": "billing", "clientId": id})
	WantText(t, string(WantOK(t, s.Call(info)).Body), "PROP_CONSUME_TYPE", `"topic":"orders"`)

	offsets := Fields{"group": "billing", "topic": "orders"}
	Eventually(t, "the consumer is past both", func() bool {
		return string(WantOK(t, s.Call(Request(remoting.GetConsumerOffsets, offsets))).Body) ==
			`{"consumerTable":{"`+id+`":{{"topic":"orders","brokerName":"broker-a","queueId":0}:2}}}`
	})
	WantCode(t, s.Call(Request(remoting.GetConsumerOffsets, offsets, Fields{"clientAddr": "other"})), remoting.ConsumerNotOnline, "other")
}

func TestGoConsumerIsHandedAMessageAgain(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	sent := goclient.Send(s.Server, "orders", 0, "a")
	in := goclient.Consume(s.Server, "billing", "orders")
	in.Expect("a")
	resend := func(id string) *remoting.Command {
		return s.Call(Request(remoting.ConsumeMessageDirectly, Fields{"consumerGroup": "billing", "clientId": s.Members("billing")[0], "msgId": id}))
	}
	WantOK(t, resend(sent.OffsetMsgID))
	in.Expect("a", "a")

	delayed, err := goclient.TrySend(s.Server, NewMessage("orders", 0, "in two hours").WithDelayTimeLevel(18))
	Must(t, err)
	WantCode(t, resend(delayed.OffsetMsgID), remoting.InvalidParameter, "cannot be consumed yet")
	WantCode(t, resend("order-1"), remoting.InvalidParameter, "not an offset id")
	WantText(t, resend(sent.OffsetMsgID[:16]+"00000000FFFFFFFF").Remark, "no such message")
	in.Expect("a", "a")
}
