package simulator

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

func init() { workloads = append(workloads, workload{"kafka", 50, setUpKafka}) }

// setUpKafka runs an idempotent producer, a plain one and a consumer on one partition. Their batches are stored
// whole, and the last check reads each message of them through RocketMQ's protocol.
func setUpKafka(r *round, draw *rand.Rand) error {
	broker := pick(draw, r.shape.brokers()...)
	queues, err := r.createLedger(broker, "events", 1)
	if err != nil {
		return err
	}
	plain, idempotent := r.newKafkaProducer("kafka", queues[0]), r.newKafkaProducer("idempotent", queues[0])
	if err := r.await("the producer has an id", idempotent.askForID); err != nil {
		return err
	}
	r.repeat(plain.name, 2*time.Second, plain.sendOnce)
	r.repeat(idempotent.name, 600*time.Millisecond, idempotent.sendUntilStored)
	r.finishWith("the idempotent producer's batches are stored", idempotent.flush)
	r.followWithKafka(queues[0])
	return nil
}

func (r *round) newKafka(name, broker string) *rawclient.Kafka {
	return &rawclient.Kafka{Link: r.newLink(name, broker, kafkaPort)}
}

type kafkaProducer struct {
	*rawclient.Kafka
	name    string
	seen    *history.History
	queue   history.Queue
	id      int64
	sent    int
	pending []kafkaBatch // oldest first
}

func (r *round) newKafkaProducer(name string, q history.Queue) *kafkaProducer {
	return &kafkaProducer{Kafka: r.newKafka(name, q.Broker), name: name, seen: r.seen, queue: q, id: rawclient.NoProducer}
}

type kafkaBatch struct {
	ids     []string
	first   int // the sequence number of its first record
	began   time.Duration
	request *kmsg.ProduceRequest
}

func (p *kafkaProducer) askForID() error {
	response := rawclient.CallKafka[*kmsg.InitProducerIDResponse](p.Kafka, &kmsg.InitProducerIDRequest{Version: 1})
	if response == nil {
		return errNoAnswer
	}
	p.id = response.ProducerID
	return kerr.ErrorForCode(response.ErrorCode)
}

var errNoAnswer = errors.New("there was no answer")

func (p *kafkaProducer) newBatch(draw *rand.Rand) kafkaBatch {
	b := kafkaBatch{first: p.sent, began: p.seen.Now()}
	for range 1 + draw.IntN(12) {
		b.ids = append(b.ids, fmt.Sprint(p.name, "-", p.sent))
		p.sent++
	}
	b.request = rawclient.Produce(p.queue.Topic, p.queue.Index, pick(draw, batchtest.Plain, batchtest.Snappy), p.id, int32(b.first), b.ids)
	return b
}

func (p *kafkaProducer) record(b kafkaBatch, stream string, outcome history.Outcome, offset int64) {
	span := p.seen.Since(b.began)
	for i, id := range b.ids {
		history.Add(p.seen, &p.seen.Sends,
			history.Send{Span: span, ID: id, Outcome: outcome, Place: p.queue.At(offset + int64(i)), Stream: stream, Sequence: b.first + i})
	}
}

func (p *kafkaProducer) sendOnce(draw *rand.Rand) {
	b, outcome, offset := p.newBatch(draw), history.Unknown, int64(0)
	if response := rawclient.CallKafka[*kmsg.ProduceResponse](p.Kafka, b.request); response != nil {
		outcome = history.Refused
		if result := response.Topics[0].Partitions[0]; result.ErrorCode == 0 {
			outcome, offset = history.Acknowledged, result.BaseOffset
		}
	}
	p.record(b, fmt.Sprint(p.name, "/", p.Connections), outcome, offset)
}

// maxInFlight is as many batches as Kafka's producers send without an answer.
const maxInFlight = 5

func (p *kafkaProducer) sendUntilStored(draw *rand.Rand) {
	if len(p.pending) < maxInFlight {
		p.pending = append(p.pending, p.newBatch(draw))
	}
	_ = p.flush() // the next step tries again
}

// flush sends every batch that has not been acknowledged. All the tries of a batch are one send in the history,
// so a batch that is stored twice is a violation.
func (p *kafkaProducer) flush() error {
	var requests []kmsg.Request
	for _, b := range p.pending {
		requests = append(requests, b.request)
	}
	for _, response := range p.Pipeline(requests...) {
		result := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if result.ErrorCode != 0 {
			p.Close()
			return kerr.ErrorForCode(result.ErrorCode)
		}
		p.record(p.pending[0], p.name, history.Acknowledged, result.BaseOffset)
		p.pending = p.pending[1:]
	}
	if len(p.pending) > 0 {
		return errNoAnswer
	}
	return nil
}
