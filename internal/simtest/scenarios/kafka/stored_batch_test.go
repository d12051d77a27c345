package kafka

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestAKafkaConsumerGetsABatchAsItWasSent(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.CreatePartitioned("orders", 1)
		s.Put("orders", 0, "from RocketMQ")
		sent := batchtest.Encode(batchtest.Zstd, batchtest.WithBodies("a", strings.Repeat("b", 5000), "c"))
		s.WantProduced([]any{1}, sent)
		s.WantProduced([]any{4}, sent)
		// fetch returns "first offset+count/codec" for each batch.
		fetch := func(version int16, offset int64, maxBytes int) (batches []string) {
			p, _ := s.FetchRaw(FetchRequest(version, offset, func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].PartitionMaxBytes = int32(maxBytes) }))
			for rest := p.RecordBatches; len(rest) > 0; {
				var b kmsg.RecordBatch
				Must(t, b.ReadFrom(rest))
				if b.Attributes != 0 && !bytes.HasPrefix(rest[16:], sent[16:]) {
					t.Errorf("got %x, want %x", rest, sent)
				}
				batches, rest = append(batches, fmt.Sprintf("%d+%d/%d", b.FirstOffset, b.NumRecords, b.Attributes)), rest[12+b.Length:]
			}
			return batches
		}
		Want(t, "all", fetch(12, 0, 1<<20), []string{"0+1/0", "1+3/4", "4+3/4"})
		Want(t, "from inside a batch", fetch(12, 2, 1<<20), []string{"2+2/0", "4+3/4"})
		Want(t, "with room for both exactly", fetch(12, 1, 2*len(sent)), []string{"1+3/4", "4+3/4"})
		Want(t, "with room for less", fetch(12, 1, 2*len(sent)-1), []string{"1+3/4"})
		Want(t, "with room for none", fetch(12, 1, 1), []string{"1+3/4"})
		Want(t, "in a version from before zstd", fetch(9, 0, 1<<20), []string{"0+7/0"})
	})
}

func TestRocketMQsClientsSeeEachMessageOfAKafkaBatch(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.CreatePartitioned("orders", 1)
		messages := batchtest.WithBodies("a", "b", "c")
		messages[1].Key = []byte("the-key")
		messages[1].SetHeader(message.TagHeader, []byte("paid"))
		s.WantProduced([]any{0}, batchtest.Encode(batchtest.LZ4, messages))
		s.Restart()

		s.WantQueue("orders", 0, "a", "b", "c")
		Want(t, "by its tag", s.NewMember("worker", Subscription{Group: "paying", Topic: "orders", Tags: "paid"}).Read(0), []string{"b"})
		Want(t, "by its key", s.ByKey("orders", "the-key"), []string{"b"})
		last := s.Messages("orders", 0)[2].CommitLogOffset
		Want(t, "by its offset id", string(s.View(last).Body), "c")
		WantOK(t, s.Call(SendBack(last, Fields{"delayLevel": 1})))
		s.AwaitQueue(BillingRetryTopic, "c")
	})
}
