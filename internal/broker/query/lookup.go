package query

import (
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// MessageAt returns the message that a ref names; an offset id holds such a ref. The ref of a delayed or half
// message still names the message once it is delivered.
func (rd *Reader) MessageAt(at message.Ref) (*store.Stored, error) { return rd.store.LoadRef(at) }

// MessageIn returns the message at an offset of a queue. For a light message queue, that is the message as
// its parent topic has it.
func (rd *Reader) MessageIn(queue topics.QueueName, offset int64) (*store.Stored, error) {
	t, err := rd.topics.Topic(queue.Topic)
	if err != nil {
		return nil, err
	}
	if queue.Index < 0 || queue.Index >= t.MaxQueuesEver {
		return nil, topics.NoSuchQueue(t, queue.Index)
	}
	id := store.QueueID{Topic: t.ID, Index: queue.Index}
	m, found, err := rd.store.Info(id, offset)
	if err != nil {
		return nil, err
	}
	switch q, err := rd.store.Queue(id); {
	case err != nil:
		return nil, err
	case !found && q.Empty():
		return nil, refusal.NoMessage.Errorf("queue %d of topic %s has no messages", queue.Index, t.Name)
	case !found:
		return nil, refusal.NoMessage.Errorf("queue %d of topic %s has no offset %d: its messages run from %d to %d",
			queue.Index, t.Name, offset, q.Min, q.Next-1)
	case t.Light():
		return rd.store.LoadRef(m.Ref)
	}
	return rd.store.Load(m.Hit(t.ID))
}
