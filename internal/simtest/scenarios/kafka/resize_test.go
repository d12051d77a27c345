package kafka

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/api"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// produceTo sends one value to a partition of orders, and returns the answer.
func produceTo(s *Server, partition int32, value string, edits ...func(*kmsg.RecordBatch)) kmsg.ProduceResponseTopicPartition {
	s.T.Helper()
	req := ProduceRequest(9, "orders", BatchOf([]string{value}, edits...))
	req.Topics[0].Partitions[0].Partition = partition
	return KafkaCall[*kmsg.ProduceResponse](s, req).Topics[0].Partitions[0]
}

// wantStoredAt sends a value to a partition of orders, and checks the offset that is acknowledged.
func wantStoredAt(s *Server, partition int32, offset int64, value string, edits ...func(*kmsg.RecordBatch)) {
	s.T.Helper()
	answer := produceTo(s, partition, value, edits...)
	Must(s.T, kerr.ErrorForCode(answer.ErrorCode))
	Want(s.T, "the offset of "+value, answer.BaseOffset, offset)
}

// listedPartitions returns what metadata says of the partitions of orders.
func listedPartitions(s *Server) []kmsg.MetadataResponseTopicPartition {
	s.T.Helper()
	req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}}
	return KafkaCall[*kmsg.MetadataResponse](s, req).Topics[0].Partitions
}

func withSequence(number int32) func(*kmsg.RecordBatch) {
	return func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 7, 0, number }
}

func TestRetiringPartitionTakesWritesUntilMetadataDropsIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.CreatePartitioned("orders", 4)
		wantStoredAt(s.Server, 3, 0, "before")
		s.Commit("billing", "orders", 3, 0)
		s.Resize(Fields{"queues": 2, "dropPartitions": true})
		Want(t, "partitions listed", len(listedPartitions(s.Server)), 4)
		wantStoredAt(s.Server, 3, 1, "during")
		wantStoredAt(s.Server, 3, 2, "idempotent", withSequence(0))

		Interruptions["power loss"](s)
		wantStoredAt(s.Server, 3, 2, "idempotent", withSequence(0))
		s.WantQueue("orders", 3, "before", "during", "idempotent")
		s.Commit("billing", "orders", 3, 1)
		s.Advance(SettleTime)
		WantText(t, s.DescribeTopic("orders").ResizeStatus.Waiting, "group billing to read 2 messages", "Kafka producers")

		s.Commit("billing", "orders", 3, 3)
		s.AwaitResized(2)
		Want(t, "partitions listed", len(listedPartitions(s.Server)), 2)
		Want(t, "the error afterwards", produceTo(s.Server, 3, "after", withSequence(1)).ErrorCode, kerr.UnknownTopicOrPartition.Code)
		s.WantQueue("orders", 1)
	})
}

func TestForcedShrinkCountsEveryKafkaWriteThatItAcknowledged(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.CreatePartitioned("orders", 2)
		wantStoredAt(s.Server, 1, 0, "first")
		s.Resize(Fields{"queues": 1, "dropPartitions": true})

		req := ProduceRequest(9, "orders", BatchOf([]string{"racing"}))
		req.Topics[0].Partitions[0].Partition = 1
		conn, acknowledged := Dial(t, s.KafkaAddr), make(chan int64)
		defer func() { _ = conn.Close() }()
		go func() {
			for count := int64(1); ; count++ {
				resp := req.ResponseKind().(*kmsg.ProduceResponse)
				if ExchangeKafka(conn, req, resp) != nil || resp.Topics[0].Partitions[0].ErrorCode != 0 {
					acknowledged <- count
					return
				}
			}
		}()
		givenUp := s.Resize(Fields{"queues": 1, "force": true}).Dropped
		Want(t, "given up", givenUp, <-acknowledged)
		s.WantQueue("orders", 0)
	})
}

func TestPartitionBeyondTheWriteCountTakesWritesAtItsOwnOffsets(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.PutTopic("orders", 4, Fields{"readQueueNums": 8})
		Want(t, "partitions listed", len(listedPartitions(s.Server)), 8)
		wantStoredAt(s.Server, 7, 0, "from Kafka")
		s.WantQueue("orders", 7, "from Kafka")
		Want(t, "the queue of a RocketMQ send", s.Put("orders", 7, "from RocketMQ"), 3)
	})
}

func TestOrderedResizeUnderKafkaClientsIsRefusedAndThenKeepsTheirPartitions(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.PutTopic("orders", 2, WithOrder)
		wantStoredAt(s.Server, 1, 0, "before")
		_, err := s.TryResize(Fields{"queues": 4})
		WantError(t, err, "Kafka clients", "--accept-reorder")

		s.Resize(Fields{"queues": 4, "acceptReorder": true})
		s.WantWaiting("funnelling")
		wantStoredAt(s.Server, 1, 1, "during")
		wantStoredAt(s.Server, 3, 0, "new partition", withSequence(0))
		s.WantQueue("orders", 0)
	})
}

func TestDrainMovesAPartitionThatWouldBeLeftVacant(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		a.CreatePartitioned("orders", 2)
		a.Produce("orders", 1, "a", "b")
		a.Commit("billing", "orders", 1, 2)
		b := c.Join("broker-b")
		b.Drain("broker-a", api.DrainRequest{DropPartitions: true})
		c.Advance(BrokerSettle)
		c.AwaitState("broker-a", "drained")

		wantStoredAt(b.Server, 1, 2, "c")
		Want(t, "the numbering", partitionLeaders(b.Server), map[int32]string{0: "broker-b/2", 1: "broker-b/3", 2: "broker-b/0", 3: "broker-b/1"})
		Want(t, "the RocketMQ route", b.RouteSummary("orders"), "broker-b:2")
		Want(t, "the group's offset", b.Committed("billing", "orders", 3), 2)
		Want(t, "the partition", ValuesOf(b.FetchAll("orders", 1, 1)), []string{"c"})
	})
}

func TestAMovedPartitionGivesNoLostMessagesOffsetToAnother(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		a.CreatePartitioned("orders", 1)
		a.Produce("orders", 0, "kept")
		a.Commit("billing", "orders", 0, 1)
		a.Produce("orders", 0, "damaged")
		left := a.Disk.Kill()
		_ = a.TryStop() // it writes to a disk that is thrown away
		a.Disk = left
		Must(t, a.Disk.Flip(a.Locate("damaged")))
		a.Restart()
		b := c.Join("broker-b")
		b.Drain("broker-a", api.DrainRequest{DropPartitions: true})
		c.Advance(BrokerSettle)
		c.AwaitState("broker-a", "drained")

		wantStoredAt(b.Server, 0, 2, "moved")
		p, count := b.FetchRaw(FetchRequest(11, 1))
		Want(t, "the error and the records for a consumer that had read what was kept", []int32{int32(p.ErrorCode), count}, []int32{0, 1})
	})
}

func TestPartitionTakesWritesWhileADrainWaitsForADelayedMessage(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		a.CreatePartitioned("orders", 1)
		a.Commit("billing", "orders", 0, 0)
		a.Put("orders", 0, "timer", Delayed(time.Hour))
		b := c.Join("broker-b")
		// A broker without partitions shows when routes have settled.
		c.Join("broker-c")
		b.Drain("broker-a", api.DrainRequest{DropPartitions: true})
		b.Drain("broker-c", api.DrainRequest{})
		c.Advance(BrokerSettle)
		c.AwaitState("broker-c", "drained")
		Want(t, "the wait", b.Drain("broker-a", api.DrainRequest{}).Broker.Waiting, "waiting for 1 delayed and half messages of orders")
		wantStoredAt(a.Server, 0, 0, "taken")

		c.Advance(time.Hour)
		a.AwaitQueue("orders", "taken", "timer")
		a.Commit("billing", "orders", 0, 2)
		c.AwaitState("broker-a", "drained")
		wantStoredAt(b.Server, 0, 2, "moved")
	})
}

func TestShrinkThatLeavesAVacancyIsRefusedAndAVacancyHasNoLeader(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		a.CreatePartitioned("orders", 2)
		c.Join("broker-b")
		a.Resize(Fields{"brokers": []string{"broker-b"}, "queues": 1})
		shrink := Fields{"brokers": []string{"broker-a"}, "queues": 1, "dropPartitions": true}
		_, err := a.TryResize(shrink)
		WantError(t, err, "partition 1", "--allow-vacancies")

		shrink["allowVacancies"] = true
		a.Resize(shrink)
		vacancy := listedPartitions(a.Server)[1]
		Want(t, "its leader and error", []any{vacancy.Leader, vacancy.ErrorCode}, []any{int32(-1), kerr.LeaderNotAvailable.Code})
		Want(t, "the error of a send", produceTo(a.Server, 1, "refused").ErrorCode, kerr.UnknownTopicOrPartition.Code)
		Want(t, "messages", a.DescribeTopic("orders").Messages, 0)

		a.Resize(Fields{"brokers": []string{"broker-b"}, "queues": 2})
		Want(t, "the numbering", partitionLeaders(a.Server), map[int32]string{0: "broker-a/0", 1: "broker-b/1", 2: "broker-b/0"})
	})
}

func TestShrinkEndsUnderSteadyKafkaWritesIfItsGroupKeepsUp(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.CreatePartitioned("orders", 2)
		s.NewMember("worker", Subscription{Group: "billing", Topic: "orders", Tags: "*"})
		wantStoredAt(s.Server, 1, 0, "old")
		s.Commit("billing", "orders", 1, 0)
		s.Resize(Fields{"queues": 1, "dropPartitions": true})
		s.Advance(2 * SettleTime)
		s.WantWaiting("draining", "Kafka producers can write")
		wantStoredAt(s.Server, 1, 1, "recent", withSequence(0))

		awaitStatus := func(phrase string) {
			t.Helper()
			Eventually(t, phrase, func() bool { return strings.Contains(s.DescribeTopic("orders").ResizeStatus.Waiting, phrase) })
		}
		awaitAnswer := func(wanted int16) {
			t.Helper()
			Eventually(t, "a batch behind a refused one has its error", func() bool { return produceTo(s.Server, 1, "later", withSequence(9)).ErrorCode == wanted })
		}
		s.Commit("billing", "orders", 1, 1)
		awaitStatus("refuse Kafka producers")
		awaitAnswer(kerr.NotLeaderForPartition.Code)
		Want(t, "the error of the next batch", produceTo(s.Server, 1, "refused", withSequence(1)).ErrorCode, kerr.NotLeaderForPartition.Code)

		s.Advance(16 * time.Second) // in which the group has stalled
		awaitAnswer(kerr.OutOfOrderSequenceNumber.Code)
		wantStoredAt(s.Server, 1, 2, "taken again", withSequence(1))
		s.Commit("billing", "orders", 1, 2)
		awaitStatus("refuse Kafka producers")
		s.Commit("billing", "orders", 1, 3)
		s.AwaitResized(1)
	})
}

func TestIdempotentProducerGoesOnInAPartitionThatMoved(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b := c.Join("broker-b")
		c.Join("broker-c")
		a.CreatePartitioned("orders", 3)
		producer := KafkaCall[*kmsg.InitProducerIDResponse](a.Server, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1}).ProducerID
		sequence := func(number int32) func(*kmsg.RecordBatch) {
			return func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, 0, number }
		}
		wantStoredAt(b.Server, 1, 0, "on b", sequence(0))
		b.Commit("billing", "orders", 0, 1)
		a.Drain("broker-b", api.DrainRequest{DropPartitions: true})
		c.Advance(BrokerSettle)
		c.AwaitState("broker-b", "drained")
		wantStoredAt(a.Server, 1, 1, "on a", sequence(1))
		a.WantQueue("orders", 1, "on a")
	})
}

func TestPartitionTakesWritesWhileADrainWaitsForARunningGroupThatIsBehind(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		a.CreatePartitioned("orders", 1)
		wantStoredAt(a.Server, 0, 0, "old")
		a.Commit("billing", "orders", 0, 0)
		b := c.Join("broker-b")
		c.Join("broker-c") // which has no partitions, and shows when routes have settled
		b.Drain("broker-a", api.DrainRequest{DropPartitions: true})
		b.Drain("broker-c", api.DrainRequest{})
		c.Advance(BrokerSettle - time.Minute)
		a.NewMember("worker", Subscription{Group: "billing", Topic: "orders", Tags: "*"})
		c.Advance(time.Minute)
		c.AwaitState("broker-c", "drained")
		wantStoredAt(a.Server, 0, 1, "taken")
		a.Commit("billing", "orders", 0, 1)
		c.AwaitState("broker-a", "closed")
	})
}

func TestAcceptingReorderForKafkaStillKeepsADelayedMessagesOrder(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.PutTopic("orders", 2, WithOrder)
		s.Put("orders", 1, "pending", Delayed(24*time.Hour))
		wantStoredAt(s.Server, 1, 0, "from Kafka")
		s.Resize(Fields{"queues": 4, "acceptReorder": true})
		s.Advance(SettleTime)
		s.WantWaiting("funnelling", "delayed and half messages")
		s.Resize(Fields{"queues": 4, "acceptReorder": true})
		s.AwaitResized(4)
	})
}
