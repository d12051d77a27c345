package rawclient

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"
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

// A record batch has its length before lengthEnd, and then its checksum before checksumEnd.
const lengthEnd, checksumEnd = 12, 21

// Produce builds the request that sends one batch.
func Produce(topic string, partition int, producer int64, sequence int32, ids []string) *kmsg.ProduceRequest {
	b := kmsg.RecordBatch{Magic: 2, NumRecords: int32(len(ids)), LastOffsetDelta: int32(len(ids) - 1), ProducerID: producer, FirstSequence: sequence}
	if producer == NoProducer {
		b.ProducerEpoch, b.FirstSequence = -1, -1
	}
	for i, id := range ids {
		r := kmsg.Record{OffsetDelta: int32(i), Value: []byte(Body(id))}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthEnd-4:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[checksumEnd-4:], crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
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
		for rest := b.Records; len(rest) > 0; {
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
