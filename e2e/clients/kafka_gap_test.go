package clients

import (
	"testing"
	"time"

	"github.com/IBM/sarama"

	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestSaramaReadsAcrossTheOffsetsOfLostMessages(t *testing.T) {
	t.Parallel()
	s := StartNode(t)
	s.PutTopic("orders", 1)
	s.Send("orders", 0, "first", "lost in the middle", "third", "lost at the end")
	left := s.Disk.Kill()
	s.Stop()
	s.Disk = left
	Must(t, s.Disk.Flip(s.Locate("in the middle")))
	Must(t, s.Disk.Flip(s.Locate("at the end")))
	s.Restart()

	consumer, err := sarama.NewConsumer([]string{s.KafkaAddr}, nil)
	Must(t, err)
	defer func() { Must(t, consumer.Close()) }()
	partition, err := consumer.ConsumePartition("orders", 0, sarama.OffsetOldest)
	Must(t, err)
	defer partition.AsyncClose()
	wantNext := func(offset int64, value string) {
		select {
		case m := <-partition.Messages():
			Want(t, "the next message", []any{m.Offset, string(m.Value)}, []any{offset, value})
		case <-time.After(Timeout):
			t.Fatalf("%s did not arrive", value)
		}
	}
	wantNext(0, "first")
	wantNext(2, "third")
	Want(t, "the end", partition.HighWaterMarkOffset(), 3)
	s.Send("orders", 0, "fifth")
	wantNext(4, "fifth")
}
