package topics

import (
	"errors"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/store"
)

// A Partition is a queue as Kafka's clients know it. They keep their own place and take every
// message, so no group, filter or barrier comes into reading one.
type Partition struct {
	manager    *Manager
	Origin     *meta.Origin // the client that uses it
	Row        *meta.Topic  // as the catalog has it
	Topic      *store.Topic // as this broker has it
	ID         store.QueueID
	Unassigned bool // it has no queue, so it is always empty and takes no writes
}

// Partition finds a partition of this broker by its number. It returns [ErrOnOtherBroker] if another broker has
// it.
func (tm *Manager) Partition(by *meta.Origin, topic string, number int32) (p Partition, err error) {
	row := tm.catalog.Topic(topic)
	if row == nil {
		return p, errNoPartition
	}
	broker, queue, exists := row.Partition(number)
	p = Partition{manager: tm, Origin: by, Row: row, Topic: tm.store.Topic(topic), Unassigned: queue == meta.Unassigned}
	switch {
	case !exists:
		return p, errNoPartition
	case broker != tm.catalog.BrokerName():
		return p, ErrOnOtherBroker
	case p.Topic == nil || p.Topic.Revision < row.Revision:
		// A broker that cannot write can still serve the queues that it has.
		err = tm.FollowCatalog()
		p.Topic = tm.store.Topic(topic)
	}
	if p.Topic == nil || queue >= p.Topic.MaxQueuesEver {
		return p, errors.Join(err, errNoPartition)
	}
	p.ID = store.QueueID{Topic: p.Topic.ID, Index: queue}
	if p.Unassigned {
		p.ID.Index = meta.MaxQueues + number
	}
	return p, nil
}

// Bounds returns the partition's range of offsets.
func (p *Partition) Bounds() (store.QueueState, error) {
	if p.Unassigned {
		return store.QueueState{}, nil
	}
	return p.manager.store.Queue(p.ID)
}

// ResumeAt returns where a consumer at an offset goes on. If the partition has moved here from a drained broker, its
// earlier offsets are a gap. To call them out of range would send the consumer to the end, past what is new.
func (p *Partition) ResumeAt(offset int64) int64 {
	placement, _ := p.Row.On(p.manager.catalog.BrokerName())
	if first := placement.FirstOffsets[p.ID.Index]; 0 <= offset && offset < first {
		return first
	}
	return offset
}

// DropBefore expires the messages before an offset, which must be within the partition, and
// returns the first offset that is left.
func (p *Partition) DropBefore(offset int64) (int64, error) {
	if p.Unassigned {
		return 0, nil
	}
	if err := p.manager.store.DropBefore(p.ID, offset); err != nil {
		return 0, err
	}
	q, err := p.Bounds()
	return q.Min, err
}

// BaseOffset returns the base offset of a producer batch, given its first receipt. It is -1 only for a batch
// that was not pinned to its queue, and that a resize took to another before the cluster was at
// [meta.Version2].
func (p *Partition) BaseOffset(first store.Receipt) int64 {
	if first.Queue != p.ID.Index {
		return store.NoOffset
	}
	return first.Offset
}
