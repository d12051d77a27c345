package query

import (
	"cmp"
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

// A PartitionRead says how much of a partition to read, and takes what is read. Whatever it is given is valid
// during the call, and an answer of false ends the read.
type PartitionRead struct {
	// MaxBytes is about how much to read. No batch that exceeds it is read, unless it comes first and AtLeastOne is set.
	MaxBytes   int
	AtLeastOne bool
	// MayRead is asked, before a large record or batch is read, for the memory that this takes.
	MayRead func(bytes int) bool
	Record  func(offset int64, r *message.Record) bool
	// Batch, unless nil, gets each stored batch that can be read whole, as its Kafka producer sent it.
	Batch func(offset int64, encoded []byte) bool
}

// ReadPartition reads messages from an offset on, and returns the partition's range of offsets.
func (rd *Reader) ReadPartition(p *topics.Partition, offset int64, read PartitionRead) (store.QueueState, error) {
	var fetched store.Counts
	_, q, err := rd.readPartition(p, offset, read, &fetched)
	rd.stats.CountFetched("", p.Topic.Name, p.ID.Topic, fetched)
	return q, err
}

// selectFrom selects the next messages and batches, and reports whether there may be room for more.
func (read *PartitionRead) selectFrom(reader *store.QueueReader) (more bool, _ error) {
	for range partitionReadMessages {
		if read.MaxBytes <= 0 {
			return false, nil
		}
		ahead, err := reader.Peek(1)
		if len(ahead) == 0 {
			return false, err
		}
		bytes, toRead, take := int(ahead[0].Bytes), ahead[0].ReadBytes(), func() { reader.Take() }
		if batchBytes := reader.BatchAhead(); batchBytes > 0 && read.Batch != nil {
			if batchBytes > read.MaxBytes && !read.AtLeastOne {
				return false, nil
			}
			bytes, toRead, take = batchBytes, batchBytes, reader.TakeBatch
		}
		if memory := readingBytes(toRead); memory > 0 && !read.MayRead(memory) {
			return false, nil
		}
		take()
		read.MaxBytes, read.AtLeastOne = read.MaxBytes-bytes, false
	}
	return true, nil
}

// readPartition adds what it reads to fetched, and also returns the offset to continue from.
func (rd *Reader) readPartition(p *topics.Partition, offset int64, read PartitionRead, fetched *store.Counts) (next int64, q store.QueueState, _ error) {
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
	for more := true; more && err == nil; {
		more, err = read.selectFrom(reader)
		err = cmp.Or(rd.ReadForClient(reader, func(m *store.MessageInfo, r *message.Record) (taken bool) {
			if m.WholeBatch() > 0 {
				taken = read.Batch(m.Offset, r.Body)
			} else {
				taken = read.Record(m.Offset, r)
			}
			if taken {
				fetched.Add(store.Counts{Messages: max(1, m.WholeBatch()), Bytes: m.DiskBytes()})
			}
			more = more && taken
			return taken
		}), err)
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
		bytes += int(m.DiskBytes())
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
	search := PartitionRead{MaxBytes: math.MaxInt, MayRead: func(int) bool { return true }, Record: func(at int64, r *message.Record) bool {
		if r.ProducedAt >= millis {
			offset, producedAt = at, r.ProducedAt
		}
		return offset < 0 && ctx.Err() == nil
	}}
	for offset = -1; err == nil && offset < 0 && next < q.Next; {
		next, q, err = rd.readPartition(p, next, search, new(store.Counts))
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
