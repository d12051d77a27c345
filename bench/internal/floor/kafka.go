package floor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafkaVersions has what a producer asks, in the last versions that know a topic by its name.
var kafkaVersions = []kmsg.ApiVersionsResponseApiKey{
	{ApiKey: kmsg.Produce.Int16(), MinVersion: 3, MaxVersion: 11},
	{ApiKey: kmsg.ListOffsets.Int16(), MinVersion: 1, MaxVersion: 7},
	{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 9},
	{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 3},
	{ApiKey: kmsg.CreateTopics.Int16(), MaxVersion: 6},
	{ApiKey: kmsg.InitProducerID.Int16(), MaxVersion: 4},
}

// A batch's header ends with the count of its records.
const batchCountAt, batchHeaderBytes = 57, 61

// Kafka returns the protocol of a floor at addr that takes Kafka's batches. It decodes a request as far
// as each batch's count of records, since a real producer wants offsets. It opens no batch, checks no
// sequence number and serves no fetch.
func Kafka(addr netip.AddrPort) Protocol {
	return (&kafka{addr: addr, ends: map[string][]int64{}}).answerAll
}

type kafka struct {
	addr netip.AddrPort

	mu        sync.Mutex
	ends      map[string][]int64 // of each topic's partitions
	producers int64
}

func (k *kafka) answerAll(replies, frames []byte) ([]byte, error) {
	for rest := (kbin.Reader{Src: frames}); len(rest.Src) > 0; {
		frame := kbin.Reader{Src: rest.Bytes()}
		key, version, correlation := frame.Int16(), frame.Int16(), frame.Span(4)
		frame.UnsafeNullableString() // the client's id
		request := kmsg.RequestForKey(key)
		if request == nil || !frame.Ok() {
			return nil, fmt.Errorf("a request with the key %d has no valid header", key)
		}
		request.SetVersion(version)
		if request.IsFlexible() {
			kmsg.SkipTags(&frame)
		}
		if err := request.ReadFrom(frame.Src); err != nil {
			return nil, err
		}
		response, err := k.answer(request)
		if err != nil {
			return nil, err
		}

		start := len(replies)
		replies = append(append(replies, 0, 0, 0, 0), correlation...)
		if response.IsFlexible() && key != kmsg.ApiVersions.Int16() {
			replies = append(replies, 0) // no tags
		}
		replies = response.AppendTo(replies)
		binary.BigEndian.PutUint32(replies[start:], uint32(len(replies)-start-4))
	}
	return replies, nil
}

func (k *kafka) answer(request kmsg.Request) (response kmsg.Response, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	response = request.ResponseKind()
	switch r := response.(type) {
	case *kmsg.ProduceResponse:
		err = k.produce(request.(*kmsg.ProduceRequest), r)
	case *kmsg.ListOffsetsResponse:
		k.listEnds(request.(*kmsg.ListOffsetsRequest), r)
	case *kmsg.MetadataResponse:
		k.describe(request.(*kmsg.MetadataRequest), r)
	case *kmsg.ApiVersionsResponse:
		r.ApiKeys = kafkaVersions
	case *kmsg.CreateTopicsResponse:
		for _, topic := range request.(*kmsg.CreateTopicsRequest).Topics {
			k.ends[topic.Topic] = make([]int64, max(topic.NumPartitions, 1))
			r.Topics = append(r.Topics, kmsg.CreateTopicsResponseTopic{Topic: topic.Topic})
		}
	case *kmsg.InitProducerIDResponse:
		k.producers++
		r.ProducerID = k.producers
	default:
		err = fmt.Errorf("the floor does not serve %s", kmsg.NameForKey(request.Key()))
	}
	return response, err
}

// produce gives out offsets. A request has one batch for each of its partitions.
func (k *kafka) produce(request *kmsg.ProduceRequest, response *kmsg.ProduceResponse) error {
	for _, topic := range request.Topics {
		ends, answer := k.ends[topic.Topic], kmsg.ProduceResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			if p.Partition < 0 || int(p.Partition) >= len(ends) || len(p.Records) < batchHeaderBytes {
				return fmt.Errorf("%s has no partition %d, or its batch is cut short", topic.Topic, p.Partition)
			}
			stored := kmsg.NewProduceResponseTopicPartition()
			stored.Partition, stored.BaseOffset = p.Partition, ends[p.Partition]
			answer.Partitions = append(answer.Partitions, stored)
			ends[p.Partition] += int64(binary.BigEndian.Uint32(p.Records[batchCountAt:]))
		}
		response.Topics = append(response.Topics, answer)
	}
	return nil
}

// listEnds gives the end of every partition of the topics, whatever time was asked for.
func (k *kafka) listEnds(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) {
	for _, topic := range request.Topics {
		answer := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for p, end := range k.ends[topic.Topic] {
			answer.Partitions = append(answer.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: int32(p), Offset: end})
		}
		response.Topics = append(response.Topics, answer)
	}
}

// describe lists the topics that are asked for by name. Node 0 is the controller, and leads all partitions.
func (k *kafka) describe(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	response.ControllerID = 0
	response.Brokers = []kmsg.MetadataResponseBroker{{Host: k.addr.Addr().String(), Port: int32(k.addr.Port())}}
	for _, asked := range request.Topics {
		topic, ends := kmsg.MetadataResponseTopic{Topic: asked.Topic}, k.ends[*cmp.Or(asked.Topic, new(""))]
		if ends == nil {
			topic.ErrorCode = kerr.UnknownTopicOrPartition.Code
		}
		for p := range ends {
			topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{Partition: int32(p)})
		}
		response.Topics = append(response.Topics, topic)
	}
}
