package rawclient

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
)

// Kafka is a client of a node's Kafka port. Its requests must have versions that are not flexible.
type Kafka struct{ Link }

// Pipeline sends requests without waiting between them. It returns the responses to as many as were answered.
func (c *Kafka) Pipeline(requests ...kmsg.Request) (responses []kmsg.Response) {
	var encoded []byte
	for i, request := range requests {
		encoded = append(encoded, kmsg.NewRequestFormatter().AppendRequest(nil, request, int32(i))...)
	}
	c.exchange(encoded, func(frame []byte) (bool, error) {
		response := requests[len(responses)].ResponseKind()
		if err := response.ReadFrom(frame[4:]); err != nil {
			return false, err
		}
		responses = append(responses, response)
		return len(responses) == len(requests), nil
	})
	return responses
}

// CallKafka makes one request. It returns nil if there was no response.
func CallKafka[Response kmsg.Response](c *Kafka, request kmsg.Request) (response Response) {
	if responses := c.Pipeline(request); len(responses) > 0 {
		return responses[0].(Response)
	}
	return response
}

// NoProducer is the id of a producer that is not idempotent.
const NoProducer = -1

// lengthEnd is where the part of a record batch starts that its length counts.
const lengthEnd = 12

// Produce builds the request that sends one batch, with one of the codecs of [batchtest].
func Produce(topic string, partition, codec int, producer int64, sequence int32, ids []string) *kmsg.ProduceRequest {
	var bodies []string
	for _, id := range ids {
		bodies = append(bodies, Body(id))
	}
	encoded := batchtest.Encode(codec, batchtest.WithBodies(bodies...), func(b *kmsg.RecordBatch) {
		if producer != NoProducer {
			b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, 0, sequence
		}
	})
	return &kmsg.ProduceRequest{Version: 8, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(partition), Records: encoded}},
	}}}
}

// Fetched returns the records of a fetch's batches. What cannot be parsed becomes a record that nobody sent.
func Fetched(batches []byte) (records []Record) {
	for len(batches) > 0 {
		var b kmsg.RecordBatch
		if b.ReadFrom(batches) != nil {
			return append(records, recordOf(-1, batches))
		}
		batches = batches[lengthEnd+b.Length:]
		rest, err := batchtest.Decompressor{}.Decompress(b.Records, kgo.CompressionCodecType(b.Attributes))
		if err != nil {
			return append(records, recordOf(-1, b.Records))
		}
		for len(rest) > 0 {
			var r kmsg.Record
			if r.ReadFrom(rest) != nil {
				return append(records, recordOf(-1, rest))
			}
			records = append(records, recordOf(b.FirstOffset+int64(r.OffsetDelta), r.Value))
			rest = rest[len(binary.AppendVarint(nil, int64(r.Length)))+int(r.Length):]
		}
	}
	return records
}
