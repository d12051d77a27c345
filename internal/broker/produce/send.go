package produce

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/broker/stats"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

var errSendToLight = refusal.BadMessage.Errorf("a light queue takes no sends: send to a topic, and name the queue in INNER_MULTI_DISPATCH")

// A Destination is where a producer wants its messages.
type Destination struct {
	Topic      string
	Queue      int32
	Template   catalog.Template  // used if the topic has to be created
	Handling   *message.Handling // nil if there is none; only for a single message
	MaxRetries int32             // of a consumer that sends to its retry topic; see [Service.maxRetries]

	// From and Group are the sender's connection and producer group, if a client sent it.
	From  *stats.Connection
	Group string
}

// Prepare checks a send and copies its messages into a batch, all or none. They will have consecutive offsets
// in one queue. It may create the topic, and then waits for that.
func (svc *Service) Prepare(batch *Batch, by meta.Origin, to Destination, messages []message.Message) error {
	bodyBytes := 0
	for i := range messages {
		bodyBytes += len(messages[i].Body)
	}
	if bodyBytes > svc.maxBodyBytes {
		return refusal.TooLarge.Errorf("%d bytes of message body are over the limit of %d", bodyBytes, svc.maxBodyBytes)
	}
	if group, isRetry := strings.CutPrefix(to.Topic, meta.RetryPrefix); isRetry && svc.outOfRetries(group, &messages[0], to.MaxRetries) {
		to = Destination{Topic: meta.DeadLetterPrefix + group, From: to.From, Group: to.Group}
		messages[0].DeleteHeader(message.DelayLevelHeader)
	}
	var options store.DeliveryOptions
	if to.Handling != nil {
		var err error
		options, err = svc.deliveryOptions(&to, messages)
		if err != nil {
			return err
		}
	}
	t, queue, err := svc.resolveDestination(by, to)
	if err != nil {
		return err
	}
	if to.Handling != nil && to.Handling.Cancels != nil {
		return svc.prepareCancel(batch, t, to.Handling.Cancels)
	}
	if err := svc.admitSend(bodyBytes + recordOverheadBytes*len(messages)); err != nil {
		return err
	}
	if batch.storedAt == 0 {
		batch.storedAt = svc.now().UnixMilli()
	}
	for i := range messages {
		batch.record = message.Record{Topic: t.ID, Queue: queue, StoredAt: batch.storedAt, Message: messages[i]}
		batch.records.Add(&batch.record, &options)
	}
	batch.record = message.Record{}
	to.From.RecordSend(t.ID, to.Group, len(messages), batch.storedAt)
	if t.SingleQueue {
		to.From.RecordQueue(t, to.Queue)
	}
	return nil
}

// deliveryOptions checks the handling that a send asks for, and returns it as the store takes it.
func (svc *Service) deliveryOptions(to *Destination, messages []message.Message) (options store.DeliveryOptions, err error) {
	h := to.Handling
	if len(messages) != 1 {
		return options, refusal.BadMessage.Errorf("a batch cannot be delayed, be a transaction or go to light queues")
	}
	if h.Half && h.Cancels != nil {
		return options, refusal.BadMessage.Errorf("a transaction cannot cancel a delayed message, since a rollback could not undo that")
	}
	options.NotBefore, err = svc.notBefore(h)
	if err != nil {
		return options, err
	}
	// A consumer's own copy of a failed message has the properties of the original.
	if meta.KindOf(to.Topic).BelongsToGroup() {
		return options, nil
	}
	if h.Half {
		options.CheckAt, err = svc.checkAt(&messages[0], h)
	}
	if h.LightQueues != nil && err == nil {
		options.LightQueues, err = svc.topics.AdmitLightQueues(h.LightQueues)
	}
	// If the queues were created only on delivery, they would not count towards their limit until too late.
	if options.LightQueues != nil && err == nil && (options.NotBefore != 0 || h.Half) {
		err = svc.topics.CreateLightQueues(strings.Split(string(options.LightQueues), ",")...)
	}
	return options, err
}

// resolveDestination returns the topic and the queue that a send goes to.
func (svc *Service) resolveDestination(by meta.Origin, to Destination) (t *store.Topic, queue int32, err error) {
	t = svc.store.Topic(to.Topic)
	if t == nil {
		t, err = svc.createForSend(by, to)
		if err != nil {
			return nil, 0, err
		}
	}
	if t.Light() {
		return nil, 0, errSendToLight
	}
	if !t.Writable {
		return nil, 0, topics.NotWritable(t)
	}
	if to.Queue >= t.LiveQueues() && svc.topics.RefreshForQueue(t, to.Queue) {
		t, err = svc.topics.Topic(to.Topic)
		if err != nil {
			return nil, 0, err
		}
	}
	switch live := t.LiveQueues(); {
	case to.Queue < 0:
		return t, rand.Int32N(live), nil
	case to.Queue < max(t.MaxQueuesEver, to.Template.Queues):
		if t.SingleQueue && to.Queue >= live {
			svc.staleSends.Store(t.Name, svc.now())
		}
		// A producer with an old route, or with the template topic's, may name a queue that takes no
		// messages. The send is redirected, since clients do not retry one that used a queue selector.
		return t, to.Queue % live, nil
	}
	return nil, 0, topics.NoSuchQueue(t, to.Queue)
}

// createForSend returns a topic that the broker did not have, creating it if that is allowed.
func (svc *Service) createForSend(by meta.Origin, to Destination) (*store.Topic, error) {
	if meta.KindOf(to.Topic).BelongsToGroup() {
		return svc.topics.GroupTopic(by, to.Topic)
	}
	if meta.KindOf(to.Topic) == meta.LightTopic {
		return nil, errSendToLight
	}
	if err := svc.catalog.AutoCreate(by, to.Topic, to.Template); err != nil {
		return nil, err
	}
	return svc.topics.Topic(to.Topic)
}

// LastStaleSend returns when a topic in its single-queue phase last got a send for a queue that is being
// retired, which shows that some producer still had the old route.
func (svc *Service) LastStaleSend(topic string) time.Time {
	stored, _ := svc.staleSends.Load(topic)
	at, _ := stored.(time.Time)
	return at
}
