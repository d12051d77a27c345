package topics

import (
	"time"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// AnyQueue leaves the choice of a queue to the broker.
const AnyQueue = -1

// A QueueName is a queue as clients name it.
type QueueName struct {
	Topic string `json:"Topic"`
	Index int32  `json:"Index"`
}

// ResolveQueue finds a queue for a consumer. A retry topic or a light message queue has a route before it
// exists, and is created on first use.
func (tm *Manager) ResolveQueue(by meta.Origin, name QueueName) (*store.Topic, store.QueueID, error) {
	t, err := tm.Topic(name.Topic)
	switch kind := meta.KindOf(name.Topic); {
	case kind == meta.RetryTopic && (refusal.ReasonOf(err) == refusal.NoTopic || err == nil && name.Index >= t.MaxQueuesEver):
		t, err = tm.GroupTopic(by, name.Topic)
	case kind == meta.LightTopic && err != nil:
		t, err = tm.createLightQueue(name.Topic)
	}
	if err == nil && name.Index >= t.MaxQueuesEver && tm.RefreshForQueue(t, name.Index) {
		t, err = tm.Topic(name.Topic)
	}
	if err != nil {
		return nil, store.QueueID{}, err
	}
	if name.Index < 0 || name.Index >= t.MaxQueuesEver {
		return nil, store.QueueID{}, NoSuchQueue(t, name.Index)
	}
	return t, store.QueueID{Topic: t.ID, Index: name.Index}, nil
}

// Queue returns the state of a queue.
func (tm *Manager) Queue(by meta.Origin, name QueueName) (store.QueueState, error) {
	_, id, err := tm.ResolveQueue(by, name)
	if err != nil {
		return store.QueueState{}, err
	}
	return tm.store.Queue(id)
}

// OffsetAt returns the offset of a queue's first message that was stored at or
// after a time, or the queue's end.
func (tm *Manager) OffsetAt(by meta.Origin, name QueueName, at time.Time) (int64, error) {
	_, id, err := tm.ResolveQueue(by, name)
	if err != nil {
		return 0, err
	}
	return tm.store.OffsetAtTime(id, at.UnixMilli())
}

// OffsetFrom returns the offset of a queue's first message at or after a position in the log, or the queue's end.
func (tm *Manager) OffsetFrom(by meta.Origin, name QueueName, at command.Position) (int64, error) {
	_, id, err := tm.ResolveQueue(by, name)
	if err != nil {
		return 0, err
	}
	return tm.store.OffsetFrom(id, at)
}

// StoredAt returns when the first message from an offset on was stored, in Unix
// milliseconds, or 0 if there is none.
func (tm *Manager) StoredAt(by meta.Origin, name QueueName, offset int64) (int64, error) {
	_, id, err := tm.ResolveQueue(by, name)
	if err != nil {
		return 0, err
	}
	m, _, err := tm.store.FirstFrom(id, offset)
	return m.StoredAt, err
}

// Handover returns where a topic's queues end, and which groups have offsets in them. An end lies past the offsets
// that lost messages may have had.
func (tm *Manager) Handover(t *store.Topic) plan.Handover {
	h := plan.Handover{Groups: tm.store.GroupsOf(t.ID)}
	for index := range t.ReadQueues {
		q, _ := tm.store.Queue(store.QueueID{Topic: t.ID, Index: index}) // a topic that was just deleted has nothing to hand over
		h.Ends = append(h.Ends, q.Next+q.Reserved)
	}
	return h
}
