package dataplane

import (
	"context"
	"net/netip"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
)

// partition finds one of this broker's partitions, for a caller who may do an action with its topic.
func (svc *Service) partition(caller *auth.Caller, action auth.Action, topic string, number int32) (topics.Partition, error) {
	if err := caller.Check(action, topic); err != nil {
		return topics.Partition{}, err
	}
	return svc.broker.Topics.Partition(&caller.Origin, topic, number)
}

// NewProducerID returns the id of a new idempotent producer, to any user. It fits an int64.
func (c *Connection) NewProducerID(caller *auth.Caller) (uint64, error) {
	if err := caller.Check(auth.AnyUser, ""); err != nil {
		return 0, err
	}
	return c.svc.leader.Produce.NewProducerID(), nil
}

// A PartitionWriter adds producer batches to a partition.
type PartitionWriter struct {
	connection *Connection
	partition  topics.Partition
}

// PartitionWriter checks that the caller may publish to a topic, and finds the partition.
func (c *Connection) PartitionWriter(caller *auth.Caller, topic string, number int32) (PartitionWriter, error) {
	p, err := c.svc.partition(caller, auth.Publish, topic, number)
	if err != nil {
		return PartitionWriter{}, err
	}
	return PartitionWriter{connection: c, partition: p}, nil
}

// Append is [produce.Service.PrepareProducerBatch], for records that came from an address.
func (w *PartitionWriter) Append(b *Batch, origin netip.AddrPort, records *kafkabatch.Batch) error {
	c := w.connection
	return c.svc.leader.Produce.PrepareProducerBatch(&w.partition, &b.batch, c.stats, origin, records)
}

// BaseOffset returns the offset of a producer batch, given the receipt of its first message.
func (w *PartitionWriter) BaseOffset(first broker.Receipt) int64 {
	return w.partition.BaseOffset(first)
}

// LogStartOffset returns the partition's first offset, or 0 if its topic has just been deleted.
func (w *PartitionWriter) LogStartOffset() int64 {
	q, _ := w.partition.Bounds()
	return q.Min
}

// A Fetch reads some partitions, for a client that keeps its own place in them.
type Fetch struct {
	svc        *Service
	caller     *auth.Caller
	partitions []query.PartitionOffset
	denied     error // by the check after a wait
}

// NewFetch returns a fetch that has no partition yet.
func (c *Connection) NewFetch(caller *auth.Caller) Fetch { return Fetch{svc: c.svc, caller: caller} }

// Add checks that the caller may read a topic, and adds one of its partitions to be read from an offset on. The
// partitions that were added are numbered from 0 for [Fetch.Read].
func (f *Fetch) Add(topic string, partition int32, offset int64) error {
	p, err := f.svc.partition(f.caller, auth.Read, topic, partition)
	if err != nil {
		return err
	}
	f.partitions = append(f.partitions, query.PartitionOffset{Partition: p, Offset: p.ResumeAt(offset)})
	return nil
}

// Wait returns when the partitions have about minBytes to read, when a read would fail, or when ctx ends. If the
// broker did not let the fetch wait, as when too many do, notWaited says why, and the fetch can still be read. The
// permission may be taken away during the wait, so it is checked again, and after err the fetch cannot be read.
func (f *Fetch) Wait(ctx context.Context, minBytes int) (notWaited, err error) {
	notWaited = f.svc.broker.Query.AwaitPartitions(ctx, f.partitions, minBytes)
	checked := ""
	for i := range f.partitions {
		topic := f.partitions[i].Row.Name
		if topic == checked {
			continue
		}
		if err := f.caller.Check(auth.Read, topic); err != nil {
			f.denied = err
			return notWaited, err
		}
		checked = topic
	}
	return notWaited, nil
}

// Read is [query.Reader.ReadPartition] for the i-th partition. It calls an offset out of range only once a quorum
// has confirmed the leader.
func (f *Fetch) Read(i int, read query.PartitionRead) (broker.QueueState, error) {
	if f.denied != nil {
		return broker.QueueState{}, f.denied
	}
	from := &f.partitions[i]
	return f.svc.broker.Query.ReadPartition(&from.Partition, from.Offset, read)
}

// An OffsetLister looks up the offsets of one request's partitions.
type OffsetLister struct {
	svc     *Service
	caller  *auth.Caller
	deposed error // why the leader could not be confirmed
}

// OffsetLister has a quorum confirm the leader, since a consumer starts at the offset that it is told. If that
// fails, so does each look-up.
func (c *Connection) OffsetLister(caller *auth.Caller) OffsetLister {
	return OffsetLister{svc: c.svc, caller: caller, deposed: c.svc.leader.Verify()}
}

// PartitionOffsets are the offsets that a partition has.
type PartitionOffsets struct {
	Earliest, Latest int64

	svc       *Service
	partition topics.Partition
}

// Partition checks that the caller may see a topic, and returns the offsets of one of its partitions.
func (l OffsetLister) Partition(topic string, number int32) (PartitionOffsets, error) {
	if l.deposed != nil {
		return PartitionOffsets{}, l.deposed
	}
	p, err := l.svc.partition(l.caller, auth.SeeTopic, topic, number)
	if err != nil {
		return PartitionOffsets{}, err
	}
	q, err := p.Bounds()
	return PartitionOffsets{Earliest: q.Min, Latest: q.Next, svc: l.svc, partition: p}, err
}

// FirstSince finds the first message whose producer gave it a time at or after one, in Unix milliseconds. If there
// is none, both results are -1.
func (o *PartitionOffsets) FirstSince(ctx context.Context, millis int64) (offset, producedAt int64, err error) {
	if err := ctx.Err(); err != nil {
		return -1, -1, err
	}
	return o.svc.broker.Query.OffsetForTimestamp(ctx, &o.partition, millis)
}
