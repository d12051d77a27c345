package load

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Fetch reads each partition from its start to its end, with new clients that are assigned their
// partitions and join no group, and returns how long that took. It checks every record's offset,
// key and value. The clients keep franz-go's defaults, and so verify checksums too.
func (t KafkaTopic) Fetch(ctx context.Context, starts, ends []int64) (time.Duration, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	clients := make([]*kgo.Client, t.Clients)
	for i := range clients {
		client, err := kgo.NewClient(kgo.SeedBrokers(t.Broker), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
		if err != nil {
			return 0, err
		}
		defer client.Close()
		clients[i] = client
	}

	at := fetchPlaces{next: slices.Clone(starts), ends: ends, payload: t.Payload}
	elapsed := runConcurrently(len(clients), abort, func(i int) error {
		stall := watchProgress(abort)
		defer stall.Stop()
		var left int64
		assigned := map[int32]kgo.Offset{}
		for _, p := range t.partitionsOf(i) {
			assigned[p] = kgo.NewOffset().At(starts[p])
			left += ends[p] - starts[p]
		}
		clients[i].AddConsumePartitions(map[string]map[int32]kgo.Offset{t.Name: assigned})
		for left > 0 {
			read, err := at.advance(clients[i].PollFetches(ctx))
			if err != nil {
				return fmt.Errorf("fetch from %s: %w", t.Name, err)
			}
			left -= read
			if read > 0 {
				stall.Reset(kafkaStallTimeout)
			}
		}
		return nil
	})
	return elapsed, context.Cause(ctx)
}

// fetchPlaces says how far each partition has been read: next <= ends.
type fetchPlaces struct {
	next, ends []int64
	payload    Payload
}

// advance counts the records, which must be just the ones that come next.
func (at fetchPlaces) advance(fetches kgo.Fetches) (read int64, _ error) {
	if err := fetches.Err(); err != nil {
		return 0, err
	}
	for r := range fetches.RecordsAll() {
		if err := at.payload.checkPlace(r, at.next[r.Partition]); err != nil {
			return 0, err
		}
		if r.Offset >= at.ends[r.Partition] {
			return 0, fmt.Errorf("partition %d: offset %d was never acknowledged", r.Partition, r.Offset)
		}
		if !bytes.Equal(r.Value, at.payload.value(r.Partition, r.Offset)) {
			return 0, fmt.Errorf("partition %d: offset %d has another value than was sent", r.Partition, r.Offset)
		}
		at.next[r.Partition]++
		read++
	}
	return read, nil
}
