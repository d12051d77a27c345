package query_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/broker/brokertest"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestReadingAPartition(t *testing.T) {
	const plenty = 1 << 20
	cases := []struct {
		name            string
		offset          int64
		maxBytes, limit int
		hasMemory       bool
		want            string // the first letter of each body
		wantErr         error
	}{
		{name: "all", offset: 1, maxBytes: plenty, hasMemory: true, want: "bcLd"},
		{name: "one message over the size", offset: 1, maxBytes: 1, want: "b"},
		{name: "until the visitor stops", offset: 1, maxBytes: plenty, limit: 1, want: "b"},
		{name: "with no memory for a large message", offset: 1, maxBytes: plenty, want: "bc"},
		{name: "at the end", offset: 5, maxBytes: plenty},
		{name: "past the end", offset: 6, maxBytes: plenty, wantErr: topics.ErrOutOfRange},
		{name: "before the start", maxBytes: plenty, wantErr: topics.ErrOutOfRange},
	}
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.Send(orders, "a", "b", "c", strings.Repeat("L", 300<<10), "d")
		p := b.Partition("orders", 0)
		_, err := p.DropBefore(1)
		testkit.Must(t, err)
		for _, c := range cases {
			got := ""
			mayRead := func(int) bool { return c.hasMemory }
			state, err := b.Query.ReadPartition(p, c.offset, query.PartitionRead{MaxBytes: c.maxBytes, MayRead: mayRead, Record: func(offset int64, r *message.Record) bool {
				brokertest.Want(t, c.name+": offset", offset, c.offset+int64(len(got)))
				got += string(r.Body[:1])
				return len(got) != c.limit
			}})
			if got != c.want || !errors.Is(err, c.wantErr) || state.Min != 1 || state.Next != 5 {
				t.Errorf("%s: got %q, %v and %+v; want %q and %v", c.name, got, err, state, c.want, c.wantErr)
			}
		}

		b.Leader.Close()
		if _, err := b.Query.ReadPartition(p, 6, query.PartitionRead{MaxBytes: plenty}); !errors.Is(err, refusal.ErrNotLeader) {
			t.Errorf("a deposed leader answered a read past the end with %v", err)
		}
		b.ReplaceLeader()
		b.ChangeTopic(plan.TopicChange{Name: "orders", Perm: new(meta.PermWrite)})
		_, err = b.Query.ReadPartition(b.Partition("orders", 0), 1, query.PartitionRead{MaxBytes: plenty})
		brokertest.WantRefusal(t, "a write-only topic", err, refusal.NoPermission)
	})
}

func TestAFetchWaitsForItsMinimumBytes(t *testing.T) {
	const step, timeout = 10 * time.Millisecond, 50 * time.Millisecond
	cases := []struct {
		name     string
		offset   int64
		minBytes int
		want     time.Duration
	}{
		{"no minimum", 1, 0, 0},
		{"bytes that are there", 0, 1000, 0},
		{"an offset past the end", 9, 1, 0},
		{"the next message", 1, 1, step},
		{"bytes of two partitions together", 1, 2000, 2 * step},
		{"more than comes", 1, 5000, timeout},
	}
	body := strings.Repeat("x", 1000)
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.CreateTopic("orders", 2)
		b.Send(orders, body)
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		start := time.Now()
		var fetches sync.WaitGroup
		for _, c := range cases {
			from := []query.PartitionOffset{{Partition: *b.Partition("orders", 0), Offset: c.offset}, {Partition: *b.Partition("orders", 1)}}
			fetches.Go(func() {
				brokertest.WantRefusal(t, c.name, b.Query.AwaitPartitions(ctx, from, c.minBytes), 0)
				brokertest.Want(t, "the wait for "+c.name, time.Since(start), c.want)
			})
		}
		for _, queue := range []topics.QueueName{orders, secondOrders} {
			brokertest.Sleep(step)
			b.Send(queue, body)
		}
		fetches.Wait()
	})
}

func TestAnOffsetByTheProducersTimestamp(t *testing.T) {
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		now := time.Now().UnixMilli()
		for _, skew := range []int64{-500, 9000, 100} {
			b.SendWith(orders, nil, message.Message{ProducedAt: now + skew})
		}
		for _, c := range []struct{ since, wantOffset, wantTime int64 }{
			{0, 0, now - 500},
			{now - 500, 0, now - 500},
			{now + 100, 1, now + 9000},
			{now + 9000, 1, now + 9000},
			{now + 9001, -1, -1},
		} {
			offset, producedAt, err := b.Query.OffsetForTimestamp(t.Context(), b.Partition("orders", 0), c.since)
			testkit.Must(t, err)
			brokertest.Want(t, fmt.Sprint("since ", c.since-now), []int64{offset, producedAt}, []int64{c.wantOffset, c.wantTime})
		}
	})
}
