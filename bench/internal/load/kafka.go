package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaStallTimeout is how long a server may go without progress. The client itself retries for ever.
const kafkaStallTimeout = 2 * time.Minute

// KafkaTopic is a topic that franz-go writes and reads. Each client has partitions of its
// own, so a record's offset is known before it is sent, and its place decides its key and value.
type KafkaTopic struct {
	Broker     string // host:port
	Name       string
	Partitions int
	Clients    int // at most Partitions
	Payload    Payload
	Syncing    bool // it is created with flush.messages=1
}

// partitionsOf returns the partitions that are one client's.
func (t KafkaTopic) partitionsOf(client int) []int32 {
	var own []int32
	for p := client; p < t.Partitions; p += t.Clients {
		own = append(own, int32(p))
	}
	return own
}

// Create creates the topic, and waits until every partition has a leader that answers for it.
func (t KafkaTopic) Create(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Broker))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, kafkaStallTimeout)
	defer cancel()
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(int32(kafkaStallTimeout.Milliseconds()))
	configs := map[string]*string{}
	if t.Syncing {
		configs["flush.messages"] = new("1")
	}
	if _, err := admin.CreateTopic(ctx, int32(t.Partitions), 1, configs, t.Name); err != nil {
		return fmt.Errorf("create %s: %w", t.Name, err)
	}
	for {
		err := t.CheckEnds(ctx, make([]int64, t.Partitions))
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w", t.Name, err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// CheckEnds returns an error unless the partitions end at just these offsets.
func (t KafkaTopic) CheckEnds(ctx context.Context, ends []int64) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Broker))
	if err != nil {
		return err
	}
	defer client.Close()
	listed, err := kadm.NewClient(client).ListEndOffsets(ctx, t.Name)
	if err := errors.Join(err, listed.Error()); err != nil {
		return fmt.Errorf("list the offsets of %s: %w", t.Name, err)
	}
	for p, want := range ends {
		if got, found := listed.Lookup(t.Name, int32(p)); !found {
			return fmt.Errorf("%s has no partition %d", t.Name, p)
		} else if got.Offset != want {
			return fmt.Errorf("partition %d of %s ends at %d, but %d records were acknowledged", p, t.Name, got.Offset, want)
		}
	}
	return nil
}

// watchProgress aborts unless the timer that it returns is reset or stopped in time.
func watchProgress(abort context.CancelCauseFunc) *time.Timer {
	return time.AfterFunc(kafkaStallTimeout, func() { abort(fmt.Errorf("no progress for %v", kafkaStallTimeout)) })
}

const kafkaKeyBytes = 24

// kafkaKey spells out a record's place.
func kafkaKey(partition int32, offset int64) (key [kafkaKeyBytes]byte) {
	var place [kafkaKeyBytes / 2]byte
	binary.BigEndian.PutUint32(place[:], uint32(partition))
	binary.BigEndian.PutUint64(place[4:], uint64(offset))
	hex.Encode(key[:], place[:])
	return key
}

// checkPlace returns an error unless r is at offset, under the key that was made for it.
func (p Payload) checkPlace(r *kgo.Record, offset int64) error {
	place := kafkaKey(r.Partition, offset)
	key := place[:]
	if p.Keyless {
		key = nil
	}
	if r.Offset != offset || !bytes.Equal(r.Key, key) {
		return fmt.Errorf("partition %d: got offset %d with the key %q, want %d with %q", r.Partition, r.Offset, r.Key, offset, string(key))
	}
	return nil
}
