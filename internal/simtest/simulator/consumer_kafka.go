package simulator

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

// A kafkaConsumer follows a partition that it has assigned to itself, and commits what it has read.
type kafkaConsumer struct {
	*round
	fetcher *rawclient.Kafka
	// coordinators has a client for each broker. The first is the one that is taken for the group's coordinator.
	coordinators []*rawclient.Kafka
	next         history.Place
}

// followWithKafka is follow through Kafka's protocol, for the only queue of a topic.
func (r *round) followWithKafka(q history.Queue) {
	name := "Kafka consumer of " + q.Topic
	c := &kafkaConsumer{round: r, fetcher: r.newKafka(name, q.Broker), next: q.At(0)}
	for _, broker := range r.shape.brokers() {
		c.coordinators = append(c.coordinators, r.newKafka(name+" on "+broker, broker))
	}
	r.repeat(name, time.Second, func(draw *rand.Rand) {
		if c.fetch() == nil {
			pick(draw, c.commit, c.commit, c.askResume)()
		}
	})
	r.finishWith("the "+name+" has read all", func() error {
		from := c.next
		if err := c.fetch(); err != nil || c.next == from {
			return err
		}
		return fmt.Errorf("there were messages at %v", from)
	})
	r.consumed = append(r.consumed, q.Topic)
}

func (c *kafkaConsumer) fetch() error {
	q, request, partition := c.next.Queue, kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = c.next.Offset, 1<<20
	request.Version, request.Topics = 11, []kmsg.FetchRequestTopic{{Topic: q.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response := rawclient.CallKafka[*kmsg.FetchResponse](c.fetcher, request)
	if response == nil || len(response.Topics) == 0 {
		return errNoAnswer
	}
	result := response.Topics[0].Partitions[0]
	if records := rawclient.Fetched(result.RecordBatches); len(records) > 0 {
		rawclient.NoteDeliveries(c.seen, q, records, c.clock())
		c.next.Offset = records[len(records)-1].Offset + 1
	}
	return kerr.ErrorForCode(result.ErrorCode)
}

func (c *kafkaConsumer) commit() {
	topic, began := c.next.Queue.Topic, c.seen.Now()
	response := rawclient.CallKafka[*kmsg.OffsetCommitResponse](c.coordinators[0], &kmsg.OffsetCommitRequest{
		Version: 7, Group: rawclient.GroupOf(topic), Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: c.next.Offset}}}},
	})
	stored := response != nil && c.succeeded(response.Topics[0].Partitions[0].ErrorCode)
	history.Add(c.seen, &c.seen.Commits, history.Commit{Span: c.seen.Since(began), Place: c.next, Acknowledged: stored})
}

func (c *kafkaConsumer) askResume() {
	q, began := c.next.Queue, c.seen.Now()
	response := rawclient.CallKafka[*kmsg.OffsetFetchResponse](c.coordinators[0], &kmsg.OffsetFetchRequest{
		Version: 5, Group: rawclient.GroupOf(q.Topic), Topics: []kmsg.OffsetFetchRequestTopic{{Topic: q.Topic, Partitions: []int32{0}}},
	})
	if response == nil || !c.succeeded(response.ErrorCode) {
		return
	}
	if result := response.Topics[0].Partitions[0]; result.ErrorCode == 0 {
		history.Add(c.seen, &c.seen.Resumes, history.OffsetReply{Span: c.seen.Since(began), Place: q.At(max(result.Offset, 0))})
	}
}

// succeeded reports whether a coordinator's code is no error, and moves on to the next broker if the code says so.
func (c *kafkaConsumer) succeeded(code int16) bool {
	if code == kerr.NotCoordinator.Code {
		c.coordinators = append(c.coordinators[1:], c.coordinators[0])
	}
	return code == 0
}
