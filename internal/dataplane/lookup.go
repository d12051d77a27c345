package dataplane

import (
	"math"
	"time"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// checkQueueAccess checks an action that resolves a queue. Resolving creates a retry topic or a light message queue
// that is missing, which only a caller who may subscribe to it may cause. For any other it must exist.
func (svc *Service) checkQueueAccess(caller *auth.Caller, action auth.Action, topic string) error {
	if err := caller.Check(action, topic); err != nil {
		return err
	}
	if caller.May(auth.Subscribe, topic) {
		return nil
	}
	_, err := svc.broker.Topics.Topic(topic)
	return err
}

// Queues looks up offsets and times in a topic's queues. A consumer starts at the offset that it is told, so no
// offset is given before a quorum has confirmed the leader.
type Queues struct {
	svc   *Service
	by    meta.Origin
	topic string
}

// Queues checks that the caller may see a topic.
func (c *Connection) Queues(caller *auth.Caller, topic string) (Queues, error) {
	if err := c.svc.checkQueueAccess(caller, auth.SeeTopic, topic); err != nil {
		return Queues{}, err
	}
	return Queues{svc: c.svc, by: caller.Origin, topic: topic}, nil
}

func (q *Queues) name(index int32) topics.QueueName {
	return topics.QueueName{Topic: q.topic, Index: index}
}

// Bounds returns the offsets that a queue has.
func (q *Queues) Bounds(queue int32) (broker.QueueState, error) {
	if err := q.svc.leader.Verify(); err != nil {
		return broker.QueueState{}, err
	}
	return q.svc.broker.Topics.Queue(q.by, q.name(queue))
}

// FirstOffsetSince returns the offset of the first message that was stored at or after a time, or the queue's end.
func (q *Queues) FirstOffsetSince(queue int32, at time.Time) (int64, error) {
	if err := q.svc.leader.Verify(); err != nil {
		return 0, err
	}
	return q.svc.broker.Topics.OffsetAt(q.by, q.name(queue), at)
}

// LastOffsetUntil returns the offset of the last message that was stored by a time, or the queue's beginning.
func (q *Queues) LastOffsetUntil(queue int32, at time.Time) (int64, error) {
	after, err := q.FirstOffsetSince(queue, time.UnixMilli(min(at.UnixMilli(), math.MaxInt64-1)+1))
	if err != nil {
		return 0, err
	}
	state, err := q.svc.broker.Topics.Queue(q.by, q.name(queue))
	return state.Before(after, 1), err
}

// OldestStoredAt returns when a queue's oldest message was stored, in Unix milliseconds, or -1 if it is empty.
func (q *Queues) OldestStoredAt(queue int32) (int64, error) {
	state, err := q.svc.broker.Topics.Queue(q.by, q.name(queue))
	if err != nil || state.Min == state.Next {
		return -1, err
	}
	return q.svc.broker.Topics.StoredAt(q.by, q.name(queue), state.Min)
}

// MessageAt returns the message at a position, to a caller who may read it where it is stored. It may be called
// from any goroutine.
func (c *Connection) MessageAt(caller *auth.Caller, at message.Ref) (*broker.Stored, error) {
	m, err := c.svc.broker.Query.MessageAt(at)
	if err != nil {
		return nil, hideFromAnonymous(caller, err)
	}
	if err := caller.CheckStored(auth.Read, m.TopicName, m.Options.LightQueues); err != nil {
		return nil, err
	}
	return m, nil
}

// A KeyIndex finds a topic's messages by key. It may be used on any goroutine.
type KeyIndex struct {
	svc   *Service
	topic string
}

// KeyIndex checks that the caller may read a topic.
func (c *Connection) KeyIndex(caller *auth.Caller, topic string) (KeyIndex, error) {
	if err := caller.Check(auth.Read, topic); err != nil {
		return KeyIndex{}, err
	}
	return KeyIndex{svc: c.svc, topic: topic}, nil
}

// Find visits the messages that match, newest first, until visit returns false. The query's own topic is ignored.
func (x KeyIndex) Find(q query.KeyQuery, visit func(*broker.Stored) (more bool)) error {
	if x.topic == "" { // which would search every topic
		return refusal.Invalid.Errorf("a look-up needs a topic")
	}
	q.Topic = x.topic
	return x.svc.broker.Query.Find(q, visit)
}

// End returns the position that the index has reached. A message is in the index before it is acknowledged.
func (x KeyIndex) End() command.Position { return x.svc.broker.LogEnd() }
