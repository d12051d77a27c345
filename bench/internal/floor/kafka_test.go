package floor

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/bench/internal/load"
)

// The producer checks each record's offset itself.
func TestTheKafkaFloorStoresARealProducersBatches(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	log, err := CreateLog(path, false)
	if err != nil {
		t.Fatal(err)
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- Serve(ctx, ln, log, Kafka(ln.Addr().(*net.TCPAddr).AddrPort())) }()
	defer func() {
		stop()
		if err, closeErr := <-served, log.Close(); err != nil || closeErr != nil {
			t.Error(err, closeErr)
		}
	}()

	const records = 300
	var sentBytes int64
	for name, test := range map[string]struct {
		payload  load.Payload
		min, max int64 // bytes sent for a record
	}{
		"plain": {load.Payload{}, 1024, 1100},
		"large": {load.Payload{RandomBytes: 16 << 10}, 16 << 10, 17 << 10},
		"lz4":   {load.Payload{JSON: load.LZ4}, 40, 250},
		"zstd":  {load.Payload{JSON: load.Zstd, Keyless: true}, 20, 150},
	} {
		topic := load.KafkaTopic{Broker: ln.Addr().String(), Name: name, Partitions: 3, Clients: 2, Payload: test.payload}
		if err := topic.Create(ctx); err != nil {
			t.Fatal(err)
		}
		producer, err := topic.NewProducer()
		if err != nil {
			t.Fatal(err)
		}
		defer producer.Close()
		for range 2 {
			if _, err := producer.Send(ctx, load.Limit{Messages: records / 2}); err != nil {
				t.Fatal(err)
			}
		}
		if err := topic.CheckEnds(ctx, []int64{76, 150, 74}); err != nil {
			t.Error(err)
		}
		if each := producer.SentBytes() / records; each < test.min || each > test.max {
			t.Errorf("%s: %d bytes were sent for a record, want %d to %d", name, each, test.min, test.max)
		}
		sentBytes += producer.SentBytes()
	}
	if stored, err := os.ReadFile(path); err != nil || int64(len(stored)) < sentBytes {
		t.Errorf("the log has %d of the %d bytes sent: %v", len(stored), sentBytes, err)
	}
}

func TestTheKafkaFloorAcknowledgesNothingThatItDidNotDo(t *testing.T) {
	frame := func(request kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1) }
	toNoTopic := &kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "unknown", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, batchHeaderBytes)}}},
	}}
	for name, frames := range map[string][]byte{
		"a fetch":          frame(kmsg.NewPtrFetchRequest()),
		"an unknown topic": frame(toNoTopic),
		"no header":        {0, 0, 0, 1, 0},
	} {
		if replies, err := Kafka(netip.AddrPort{})(nil, frames); err == nil {
			t.Errorf("%s was answered with % x", name, replies)
		}
	}
}
