package harness

import (
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	"github.com/gantrymq/gantry/internal/transport"
)

// Kafka returns a franz-go client that lasts until the node stops. It sends each record to the partition that it names.
func (s *Server) Kafka(options ...kgo.Opt) *kgo.Client {
	s.T.Helper()
	if s.Network != transport.OS { // there franz-go keeps its own dialler, which options may configure for TLS
		options = append([]kgo.Opt{kgo.Dialer(s.dialContext)}, options...)
	}
	c, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.KafkaAddr), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.DisableClientMetrics(), kgo.WithDecompressor(batchtest.Decompressor{}),
	}, options...)...)
	Must(s.T, err)
	s.Closers = append(s.Closers, c.Close)
	return c
}

// KafkaAdmin returns franz-go's admin client.
func (s *Server) KafkaAdmin() *kadm.Client { return kadm.NewClient(s.Kafka()) }

// CreatePartitioned creates a topic through Kafka's protocol.
func (s *Server) CreatePartitioned(topic string, partitions int32) {
	s.T.Helper()
	_, err := s.KafkaAdmin().CreateTopic(s.Context(), partitions, -1, nil, topic)
	Must(s.T, err)
}

// Produce stores values in a partition.
func (s *Server) Produce(topic string, partition int32, values ...string) {
	s.T.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	Must(s.T, s.Kafka().ProduceSync(s.Context(), records...).FirstErr())
}

// Poll waits until a client has been given at least this many records.
func (s *Server) Poll(c *kgo.Client, count int) (records []*kgo.Record) {
	s.T.Helper()
	for ctx := s.Context(); len(records) < count; {
		fetches := c.PollFetches(ctx)
		Must(s.T, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// FetchAll reads a partition from its start, until it has at least this many records.
func (s *Server) FetchAll(topic string, partition int32, count int) []*kgo.Record {
	s.T.Helper()
	return s.Poll(s.Kafka(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}})), count)
}

// ValuesOf returns the records' values.
func ValuesOf(records []*kgo.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// KafkaCall makes one request, at the version that it has, on a connection of its own.
func KafkaCall[Response kmsg.Response](s *Server, req kmsg.Request) Response {
	s.T.Helper()
	resp, err := s.TryKafka(req)
	Must(s.T, err)
	return resp.(Response)
}

// TryKafka returns an error if the connection is closed on the request.
func (s *Server) TryKafka(req kmsg.Request) (kmsg.Response, error) {
	s.T.Helper()
	conn, err := s.Network.Dial(s.Context(), s.KafkaAddr)
	Must(s.T, err)
	defer func() { _ = conn.Close() }()
	Must(s.T, conn.SetDeadline(time.Now().Add(Timeout)))
	if s.Login.User != "" {
		for _, step := range []kmsg.Request{
			&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"},
			&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + s.Login.User + "\x00" + s.Login.Password)},
		} {
			Must(s.T, ExchangeKafka(conn, step, step.ResponseKind()))
		}
	}
	resp := req.ResponseKind()
	return resp, ExchangeKafka(conn, req, resp)
}

// ExchangeKafka writes one request and reads its response.
func ExchangeKafka(conn net.Conn, req kmsg.Request, resp kmsg.Response) error {
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 7)); err != nil {
		return err
	}
	var size int32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(conn, body); err != nil {
		return err
	}
	body = body[4:]
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	return resp.ReadFrom(body)
}

// BatchOf encodes values as a batch from no producer, after any edits.
func BatchOf(values []string, edits ...func(*kmsg.RecordBatch)) []byte {
	return batchtest.Encode(batchtest.Plain, batchtest.WithBodies(values...), edits...)
}

// ProduceRequest builds a request that sends batches to partition 0, with acks=all.
func ProduceRequest(version int16, topic string, batches ...[]byte) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Version: version, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
	for _, batch := range batches {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Records: batch})
	}
	return req
}

// ProduceRaw sends batches to partition 0 in one request, and returns the answer for each.
func (s *Server) ProduceRaw(topic string, batches ...[]byte) []kmsg.ProduceResponseTopicPartition {
	s.T.Helper()
	return KafkaCall[*kmsg.ProduceResponse](s, ProduceRequest(9, topic, batches...)).Topics[0].Partitions
}

// NewTopicRequest builds one topic's part of a CreateTopics request.
func NewTopicRequest(name string, partitions int32, factor int16, configs ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
	for i := 0; i < len(configs); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: configs[i], Value: &configs[i+1]})
	}
	return topic
}

// WantCreated checks the error of a creation, which may be nil, and returns its message.
func (s *Server) WantCreated(topic kmsg.CreateTopicsRequestTopic, wanted *kerr.Error) (message string) {
	s.T.Helper()
	got := KafkaCall[*kmsg.CreateTopicsResponse](s, &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{topic}}).Topics[0]
	if got.ErrorMessage != nil {
		message = *got.ErrorMessage
	}
	Want(s.T, "the error for "+topic.Topic+" "+message, kerr.TypedErrorForCode(got.ErrorCode), wanted)
	return message
}

// WantProduced checks the offset, or the error, that each batch of a request to orders gets.
func (s *Server) WantProduced(outcomes []any, batches ...[]byte) {
	s.T.Helper()
	var got []any
	for _, p := range s.ProduceRaw("orders", batches...) {
		if p.ErrorCode != 0 {
			got = append(got, kerr.TypedErrorForCode(p.ErrorCode))
		} else {
			got = append(got, int(p.BaseOffset))
		}
	}
	Want(s.T, "the outcomes", got, outcomes)
}

// FetchRequest builds a request for partition 0 of orders, and applies any edits.
func FetchRequest(version int16, offset int64, edits ...func(*kmsg.FetchRequest)) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 1<<20
	req.Version, req.Topics = version, []kmsg.FetchRequestTopic{{Topic: "orders", Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	for _, edit := range edits {
		edit(req)
	}
	return req
}

// FetchRaw returns the answer for partition 0 of orders, and the count of its records.
func (s *Server) FetchRaw(req *kmsg.FetchRequest) (kmsg.FetchResponseTopicPartition, int32) {
	s.T.Helper()
	p := KafkaCall[*kmsg.FetchResponse](s, req).Topics[0].Partitions[0]
	var batch kmsg.RecordBatch
	if len(p.RecordBatches) > 0 {
		Must(s.T, batch.ReadFrom(p.RecordBatches))
	}
	return p, batch.NumRecords
}
