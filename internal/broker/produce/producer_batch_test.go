package produce_test

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/brokertest"
	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/testkit"
)

// storeProducerBatch returns the first receipt of a batch, with any refusal in it.
func storeProducerBatch(b *brokertest.Broker, p *topics.Partition, sequence message.Sequence, texts ...string) broker.Receipt {
	var batch produce.Batch
	records := batchtest.Received(batchtest.Encode(batchtest.Plain, batchtest.WithBodies(texts...)))
	records.Sequence = sequence
	if err := b.Leader.Produce.PrepareProducerBatch(p, &batch, nil, netip.AddrPort{}, records); err != nil {
		return broker.Receipt{Err: err}
	}
	return b.Leader.Produce.Store(&batch)[0]
}

func TestAnIdempotentProducersBatchesAreStoredOnceAndInOrder(t *testing.T) {
	steps := []struct {
		name          string
		failover      bool
		epoch, number int32
		texts         []string
		wantOffset    int64
		wantErr       error
	}{
		{name: "the second batch before the first", number: 2, texts: []string{"c"}, wantErr: topics.ErrOutOfOrder},
		{name: "the first batch", texts: []string{"a", "b"}},
		{name: "the second batch", number: 2, texts: []string{"c"}, wantOffset: 2},
		{name: "the first batch again", texts: []string{"a", "b"}},
		{name: "the second again, to a new leader", failover: true, number: 2, texts: []string{"c"}, wantOffset: 2},
		{name: "a gap", number: 4, texts: []string{"x"}, wantErr: topics.ErrOutOfOrder},
		{name: "a new epoch", epoch: 1, texts: []string{"d"}, wantOffset: 3},
		{name: "the old epoch", number: 3, texts: []string{"x"}, wantErr: topics.ErrStaleEpoch},
	}
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.CreateTopic("orders", 1)
		producer := b.Leader.Produce.NewProducerID()
		for _, s := range steps {
			if s.failover {
				b.ReplaceLeader()
			}
			sequence := message.Sequence{Producer: producer, Epoch: s.epoch, Number: s.number}
			got := storeProducerBatch(b, b.Partition("orders", 0), sequence, s.texts...)
			if !errors.Is(got.Err, s.wantErr) || got.Err == nil && got.Offset != s.wantOffset {
				t.Errorf("%s: got %+v, want the offset %d or the error %v", s.name, got, s.wantOffset, s.wantErr)
			}
		}
		brokertest.Want(t, "stored", b.Bodies(orders), "a b c d")
	})
}

func TestAProducerThatMayHaveBeenForgottenCanStartAnywhere(t *testing.T) {
	var clock brokertest.Clock
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.CreateTopic("orders", 1)
		clock.Skip(time.Second)
		sequence := message.Sequence{Producer: b.Leader.Produce.NewProducerID(), Number: 7}
		b.Send(orders, "a")
		if err := storeProducerBatch(b, b.Partition("orders", 0), sequence, "b").Err; !errors.Is(err, topics.ErrOutOfOrder) {
			t.Errorf("a new producer got %v", err)
		}
		clock.Skip(store.ProducerMemory)
		testkit.Must(t, storeProducerBatch(b, b.Partition("orders", 0), sequence, "b").Err)
	}, clock.Install)
}

func TestARefusedProducerBatchLeavesTheRestOfItsBatch(t *testing.T) {
	large := strings.Repeat("x", 4<<20+1)
	cutShort := func(b *kmsg.RecordBatch) { b.Records = b.Records[:len(b.Records)-1] }
	cases := []struct {
		name    string
		encoded []byte
		want    string
	}{
		{"a record that cannot be decoded", batchtest.Encode(batchtest.Plain, batchtest.WithBodies("a", "b"), cutShort), "malformed"},
		{"a large record", batchtest.Encode(batchtest.Plain, batchtest.WithBodies("a", large)), "a record's value has"},
		{"a large record that is alone", batchtest.Encode(batchtest.Plain, batchtest.WithBodies(large)), "a record's value has"},
		{"a large batch", batchtest.Encode(batchtest.Plain, batchtest.WithBodies(slices.Repeat([]string{large[1:]}, 4)...)), "once stored"},
	}
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.CreateTopic("orders", 1)
		var batch produce.Batch
		for _, c := range cases {
			testkit.Must(t, b.Leader.Produce.Prepare(&batch, meta.Origin{}, produce.Destination{Topic: "orders"}, bodies("kept")))
			err := b.Leader.Produce.PrepareProducerBatch(b.Partition("orders", 0), &batch, nil, netip.AddrPort{}, batchtest.Received(c.encoded))
			testkit.WantError(t, err, c.want)
			brokertest.Want(t, "receipts after "+c.name, len(b.Leader.Produce.Store(&batch)), 1)
		}
		brokertest.Want(t, "stored", b.Bodies(orders), "kept kept kept kept")
	})
}

func TestAProducerBatchStaysInItsPartitionDuringAResize(t *testing.T) {
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.CreateTopic("orders", 2)
		b.ResizeTopic("orders", 1)
		// The partition was found before the catalog marked the topic as used by Kafka clients.
		retiring := b.Partition("orders", 1)
		testkit.Must(t, storeProducerBatch(b, retiring, message.Sequence{}, "a").Err)
		brokertest.Want(t, "the retiring queue", b.Bodies(topics.QueueName{Topic: "orders", Index: 1}), "a")

		testkit.Must(t, b.Catalog.SealResize(b.Catalog.Topic("orders"), true))
		if err := storeProducerBatch(b, b.Partition("orders", 1), message.Sequence{}, "b").Err; !errors.Is(err, topics.ErrQueueSealed) {
			t.Errorf("a batch for a sealed queue got %v", err)
		}

		b.ChangeTopic(plan.TopicChange{Name: "orders", Perm: new(meta.PermRead)})
		err := storeProducerBatch(b, b.Partition("orders", 0), message.Sequence{}, "c").Err
		brokertest.WantRefusal(t, "a read-only topic", err, refusal.NoPermission)
	})
}
