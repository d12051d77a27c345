package query

import (
	"context"
	"errors"
	"math"

	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// partitionReadMessages is how many messages of a partition are selected before any is read.
const partitionReadMessages = 512

// ReadPartition visits messages from an offset on, each valid during its call, until visit returns false or
// they add up to about maxBytes in the log. It returns the partition's range of offsets.
//
// Before it reads a large record it passes mayRead the memory that this takes, and stops there if the answer
// is false.
func (rd *Reader) ReadPartition(
	p *topics.Partition, offset int64, maxBytes int, mayRead func(bytes int) bool, visit func(offset int64, r *message.Record) bool,
) (store.QueueState, error) {
	var fetched store.Counts
	_, q, err := rd.readPartition(p, offset, maxBytes, &fetched, mayRead, visit)
	rd.stats.CountFetched("", p.Topic.Name, p.ID.Topic, fetched)
	return q, err
}

// readPartition adds what it visits to fetched, and also returns the offset to continue from.
func (rd *Reader) readPartition(
	p *topics.Partition, offset int64, maxBytes int, fetched *store.Counts, mayRead func(int) bool, visit func(int64, *message.Record) bool,
) (next int64, q store.QueueState, _ error) {
	rd.catalog.MarkUsedByKafka(*p.Origin, p.Row)
	if !p.Topic.Readable {
		return offset, q, topics.NotReadable(p.Topic)
	}
	if p.Unassigned {
		return offset, store.QueueState{Next: offset}, nil
	}
	reader, err := rd.store.ReadQueue(p.ID, offset)
	if err != nil {
		return offset, q, err
	}
	defer reader.Close()
	for more := true; more && err == nil && maxBytes > 0; {
		var ahead []store.MessageInfo
		ahead, err = reader.Peek(partitionReadMessages)
		more = len(ahead) > 0
		for i := 0; i < len(ahead) && maxBytes > 0; i++ {
			if bytes := readingBytes(ahead[i].Bytes); bytes > 0 && !mayRead(bytes) {
				maxBytes = 0
				break
			}
			maxBytes -= int(ahead[i].Bytes)
			reader.Take()
		}
		if more {
			err = rd.ReadForClient(reader, func(m *store.MessageInfo, r *message.Record) bool {
				more = visit(m.Offset, r)
				if more {
					fetched.Add(store.Counts{Messages: 1, Bytes: int64(m.Bytes)})
				}
				return more
			})
		}
	}
	next, q = reader.Offset(), reader.State()
	switch {
	case fetched.Messages > 0: // an error will come up again in the next read
		return next, q, nil
	case !q.InRange(offset) || errors.Is(err, store.ErrExpired):
		// The consumer will reset its offset, which a deposed leader must not cause.
		if err := rd.verifyLeader(); err != nil {
			return next, q, err
		}
		return next, q, topics.ErrOutOfRange
	case err != nil && refusal.ReasonOf(err) == 0:
		rd.log.Error("cannot read a message", "topic", p.Topic.Name, "queue", p.ID.Index, "offset", offset, "error", err)
		rd.store.ReportCorruption(err)
	}
	return next, q, err
}

// A PartitionOffset is an offset in a partition.
type PartitionOffset struct {
	topics.Partition
	Offset int64
}

// AwaitPartitions returns when the partitions have about minBytes past their offsets, when a read of one
// would fail or its topic has changed, or when ctx ends.
func (rd *Reader) AwaitPartitions(ctx context.Context, offsets []PartitionOffset, minBytes int) error {
	watched := make([]queueEnd, 0, len(offsets))
	for _, r := range offsets {
		if !r.Topic.Readable {
			return nil
		}
		if !r.Unassigned {
			watched = append(watched, queueEnd{id: r.ID, next: r.Offset})
		}
	}
	changed := func() bool {
		for i := range offsets {
			if t := offsets[i].Topic; (i == 0 || t != offsets[i-1].Topic) && rd.store.Topic(t.Name) != t {
				return true
			}
		}
		return false
	}
	for minBytes > 0 && ctx.Err() == nil && !changed() {
		for i := range watched {
			bytes, readable := rd.countBytes(&watched[i], minBytes)
			minBytes -= bytes
			if !readable || minBytes <= 0 {
				return nil
			}
		}
		if err := rd.awaitAppend(ctx, watched, changed); err != nil {
			return err
		}
	}
	return nil
}

// countBytes advances q to the queue's end, or until it has passed enough bytes, and returns how many it
// passed. It reports false if a read from where it began would fail.
func (rd *Reader) countBytes(q *queueEnd, enough int) (bytes int, readable bool) {
	reader, err := rd.store.ReadQueue(q.id, q.next)
	if err != nil {
		return 0, false
	}
	defer reader.Close()
	err = reader.Each(func(m *store.MessageInfo) bool {
		bytes += int(m.Bytes)
		return bytes < enough
	})
	q.next = reader.Offset()
	return bytes, err == nil && reader.State().InRange(q.next)
}

// OffsetForTimestamp finds the first message whose producer's timestamp is at or after a time, in Unix milliseconds.
// If there is none, both results are -1.
//
// The index has only the broker's timestamps. But the queue records how far any producer's has been ahead of
// those, which says where to start reading.
func (rd *Reader) OffsetForTimestamp(ctx context.Context, p *topics.Partition, millis int64) (offset, producedAt int64, err error) {
	q, err := p.Bounds()
	if err != nil || p.Unassigned {
		return -1, -1, err
	}
	next, err := rd.store.OffsetAtTime(p.ID, millis-q.MostAhead)
	anySize := func(int) bool { return true }
	for offset = -1; err == nil && offset < 0 && next < q.Next; {
		next, q, err = rd.readPartition(p, next, math.MaxInt, new(store.Counts), anySize, func(at int64, r *message.Record) bool {
			if r.ProducedAt >= millis {
				offset, producedAt = at, r.ProducedAt
			}
			return offset < 0 && ctx.Err() == nil
		})
		if errors.Is(err, topics.ErrOutOfRange) { // the offset has just expired
			q, err = p.Bounds()
			next = q.Min
		}
		if err == nil && offset < 0 {
			err = ctx.Err()
		}
	}
	if offset < 0 {
		producedAt = -1
	}
	return offset, producedAt, err
}
