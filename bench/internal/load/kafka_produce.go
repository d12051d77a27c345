package load

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// KafkaProducer is the clients that write to a topic, which starts empty. They stay connected
// between sends. After an error, it can only be closed.
type KafkaProducer struct {
	topic   KafkaTopic
	clients []*kgo.Client
	// For each partition; acknowledged <= sent, and they are equal between sends.
	sent, acknowledged []int64
	written            produceBytes
}

// produceBytes is a client's hook that counts the bytes of its produce requests.
type produceBytes struct{ atomic.Int64 }

// OnBrokerWrite implements [kgo.HookBrokerWrite].
func (b *produceBytes) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, written int, _, _ time.Duration, _ error) {
	if key == kmsg.Produce.Int16() {
		b.Add(int64(written))
	}
}

// bufferedRecords is franz-go's default. A client buffers fewer large records, to as many bytes.
const bufferedRecords = 50_000

// NewProducer starts the clients. They keep franz-go's defaults, idempotence and acks=all
// among them, but for the settings here.
func (t KafkaTopic) NewProducer() (*KafkaProducer, error) {
	p := &KafkaProducer{topic: t, sent: make([]int64, t.Partitions), acknowledged: make([]int64, t.Partitions)}
	t.Payload.value(0, 0) // makes the values, off any clock
	for range t.Clients {
		client, err := kgo.NewClient(
			kgo.SeedBrokers(t.Broker),
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(t.Payload.compression()),
			kgo.MaxBufferedRecords(min(bufferedRecords, bufferedRecords*BodyBytes/t.Payload.ValueBytes())),
			kgo.WithHooks(&p.written),
			// The Java client's max.request.size. By default a request to many partitions
			// takes a client's whole buffer, and a few of those would fill Kafka's stock heap.
			kgo.BrokerMaxWriteBytes(1<<20),
			kgo.ProduceRequestTimeout(kafkaStallTimeout), // wait out a stall, rather than send again
			kgo.StopProducerOnDataLossDetected(),
		)
		if err != nil {
			p.Close()
			return nil, err
		}
		p.clients = append(p.clients, client)
	}
	return p, nil
}

// Close disconnects the clients.
func (p *KafkaProducer) Close() {
	for _, client := range p.clients {
		client.Close()
	}
}

// Ends returns how many records each partition has acknowledged.
func (p *KafkaProducer) Ends() []int64 { return slices.Clone(p.acknowledged) }

// SentBytes returns the size of all the produce requests so far, as they went over the wire.
func (p *KafkaProducer) SentBytes() int64 { return p.written.Load() }

// Send keeps the clients' buffers full until limit is reached, then waits for the acknowledgements
// that are due. A record that fails, or is given any offset but its own, is an error.
func (p *KafkaProducer) Send(ctx context.Context, limit Limit) (Sent, error) {
	return p.send(ctx, limit, 256, false)
}

// Trickle is like Send, but waits for every few records, and so makes many small requests.
func (p *KafkaProducer) Trickle(ctx context.Context, limit Limit) (Sent, error) {
	return p.send(ctx, limit, 16, true)
}

func (p *KafkaProducer) send(ctx context.Context, limit Limit, burst int64, flushEach bool) (Sent, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	// A client calls this for one record at a time, in each partition's order.
	acknowledge := func(r *kgo.Record, err error) {
		if err == nil {
			err = p.topic.Payload.checkPlace(r, p.acknowledged[r.Partition])
		}
		if err != nil {
			abort(fmt.Errorf("produce to %s: %w", r.Topic, err))
			return
		}
		p.acknowledged[r.Partition]++
	}

	before, start := sum(p.acknowledged), time.Now()
	elapsed := runConcurrently(len(p.clients), abort, func(i int) error {
		stall := watchProgress(abort)
		defer stall.Stop()
		client, own := p.clients[i], p.topic.partitionsOf(i)
		share := (limit.Messages + int64(len(p.clients)-1-i)) / int64(len(p.clients))
		for n := int64(0); n < share && ctx.Err() == nil && (limit.Duration == 0 || time.Since(start) < limit.Duration); {
			records := make([]keyedRecord, min(burst, share-n))
			for j := range records {
				client.Produce(ctx, p.fill(&records[j], own[n%int64(len(own))]), acknowledge)
				n++
			}
			if flushEach && client.Flush(ctx) != nil {
				break
			}
			stall.Reset(kafkaStallTimeout)
		}
		return client.Flush(ctx)
	})
	if err := context.Cause(ctx); err != nil {
		return Sent{}, err
	}
	return Sent{Acknowledged: sum(p.acknowledged) - before, Elapsed: elapsed}, nil
}

// keyedRecord lets a burst's records and keys be one allocation.
type keyedRecord struct {
	record kgo.Record
	key    [kafkaKeyBytes]byte
}

// fill makes r a partition's next record.
func (p *KafkaProducer) fill(r *keyedRecord, partition int32) *kgo.Record {
	offset := p.sent[partition]
	p.sent[partition]++
	r.record = kgo.Record{Topic: p.topic.Name, Partition: partition, Value: p.topic.Payload.value(partition, offset)}
	if !p.topic.Payload.Keyless {
		r.key = kafkaKey(partition, offset)
		r.record.Key = r.key[:]
	}
	return &r.record
}

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}
