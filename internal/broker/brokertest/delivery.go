package brokertest

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/testkit"
)

// Run calls test in a bubble, with a broker from [Open].
func Run(t *testing.T, test func(*testing.T, *Broker), adjust ...func(*broker.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, Open(t, adjust...)) })
}

// Message returns a message with a body, and headers that are given as names and values in turn.
func Message(body string, headers ...string) message.Message {
	m := message.Message{Body: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		m.SetHeader(headers[i], []byte(headers[i+1]))
	}
	return m
}

// TrySend stores a send that may be refused, and returns the receipt of its first message.
func (b *Broker) TrySend(to produce.Destination, messages ...message.Message) (broker.Receipt, error) {
	var batch produce.Batch
	if err := b.Leader.Produce.Prepare(&batch, meta.Origin{}, to, messages); err != nil {
		return broker.Receipt{}, err
	}
	first := b.Leader.Produce.Store(&batch)[0]
	return first, first.Err
}

// SendWith stores a message in a queue with a handling, which may be nil, and returns its ref.
func (b *Broker) SendWith(queue topics.QueueName, handling *message.Handling, m message.Message) message.Ref {
	b.t.Helper()
	receipt, err := b.TrySend(produce.Destination{Topic: queue.Topic, Queue: queue.Index, Handling: handling}, m)
	testkit.Must(b.t, err)
	return receipt.Ref
}

// Messages returns the live messages of a queue. A topic that the broker does not have has none.
func (b *Broker) Messages(queue topics.QueueName) (messages []*broker.Stored) {
	b.t.Helper()
	topic := b.Topics.FindTopic(queue.Topic)
	if topic == nil {
		return nil
	}
	state, err := b.store.Queue(store.QueueID{Topic: topic.ID, Index: queue.Index})
	testkit.Must(b.t, err)
	for offset := range state.Offsets(state.Min, state.Next) {
		m, err := b.Query.MessageIn(queue, offset)
		testkit.Must(b.t, err)
		messages = append(messages, m)
	}
	return messages
}

// Bodies returns the bodies of [Broker.Messages], with spaces between.
func (b *Broker) Bodies(queue topics.QueueName) string {
	b.t.Helper()
	var bodies []string
	for _, m := range b.Messages(queue) {
		bodies = append(bodies, string(m.Body))
	}
	return strings.Join(bodies, " ")
}

// ChangeTopic creates or changes a topic in the catalog, and has the broker follow.
func (b *Broker) ChangeTopic(change plan.TopicChange) {
	b.t.Helper()
	_, err := b.Catalog.PutTopic(catalog.Request{}, change)
	testkit.Must(b.t, err)
	testkit.Must(b.t, b.Topics.FollowCatalog())
}

// ResizeTopic begins a resize. With no controller running, that stays in its first phase.
func (b *Broker) ResizeTopic(name string, queues int32) {
	b.t.Helper()
	b.ChangeTopic(plan.TopicChange{Name: name, ReadQueues: &queues, WriteQueues: &queues})
}

// AdvanceResize ends the present phase of a resize.
func (b *Broker) AdvanceResize(name string) {
	b.t.Helper()
	testkit.Must(b.t, b.Catalog.AdvanceResize(b.Catalog.Topic(name), "by a test"))
	testkit.Must(b.t, b.Topics.FollowCatalog())
}

// DeleteTopic deletes a topic in the catalog, and has the broker follow.
func (b *Broker) DeleteTopic(name string) {
	b.t.Helper()
	_, err := b.Catalog.DeleteTopic(catalog.Request{}, name, "")
	testkit.Must(b.t, err)
	testkit.Must(b.t, b.Topics.FollowCatalog())
}

// Partition returns a partition that the broker has.
func (b *Broker) Partition(topic string, number int32) *topics.Partition {
	b.t.Helper()
	p, err := b.Topics.Partition(&meta.Origin{Protocol: meta.KafkaProtocol}, topic, number)
	testkit.Must(b.t, err)
	return &p
}
