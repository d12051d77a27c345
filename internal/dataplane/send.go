package dataplane

import (
	"bytes"
	"cmp"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/delayed"
	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
)

// A Batch gathers a connection's sends, retries and decisions, to be stored together and in order. Only the
// operations of this package add to it. The zero value is empty.
type Batch struct{ batch produce.Batch }

// Bytes returns how much the batch's messages take.
func (b *Batch) Bytes() int { return b.batch.Bytes() }

// Len returns how many receipts the batch will get.
func (b *Batch) Len() int { return b.batch.Len() }

// Submit stores a batch that is not empty, after those submitted before, and empties it. It calls done on any
// goroutine with a receipt for each message, and done must not block. The batch must not be used until then.
func (c *Connection) Submit(b *Batch, done func([]broker.Receipt)) {
	c.svc.leader.Produce.Submit(&b.batch, done)
}

// CountRefusedSend counts a send that failed, whether in decoding, in this package or in its receipt.
func (c *Connection) CountRefusedSend(err error) { c.svc.broker.Stats.CountRefusedSend(err) }

// A Send is messages for one queue, where they will be neighbours.
type Send struct {
	To       produce.Destination // whose From is set by this package
	Messages []message.Message   // at least one
	// Language and Version describe the client's software.
	Language string
	Version  int32
}

// Send checks a send and copies its messages into a batch, all or none. It may create the topic, and then waits for
// that. The sender of a half message can be asked about it from now on, and that of a request be given its reply.
func (s *Session) Send(caller *auth.Caller, b *Batch, send *Send) error {
	if err := checkPublish(caller, &send.To); err != nil {
		return err
	}
	if handling := send.To.Handling; handling != nil && handling.Half {
		if err := s.registerTransactionProducer(caller, send); err != nil {
			return err
		}
	}
	if err := s.registerRequester(caller, send); err != nil {
		return err
	}
	send.To.From = s.stats
	return s.svc.leader.Produce.Prepare(&b.batch, caller.Origin, send.To, send.Messages)
}

// checkPublish checks a send's topic and each of its light message queues. Each refusal gets its audit line.
func checkPublish(caller *auth.Caller, to *produce.Destination) error {
	err := caller.Check(auth.Publish, to.Topic)
	// A consumer's own copy of a failed message names the original's light message queues, to no effect.
	if to.Handling == nil || to.Handling.LightQueues == nil || meta.KindOf(to.Topic).BelongsToGroup() {
		return err
	}
	return cmp.Or(err, checkLightQueues(caller, to.Handling.LightQueues))
}

// checkLightQueues is apart from checkPublish so that its loop's closure costs a plain send no allocation.
func checkLightQueues(caller *auth.Caller, names []byte) (err error) {
	for name := range bytes.FieldsFuncSeq(names, isComma) {
		err = cmp.Or(err, caller.Check(auth.Publish, string(name)))
	}
	return err
}

func isComma(r rune) bool { return r == ',' }

// registerTransactionProducer lets a half message's sender be asked about it before its next heartbeat. A client
// that only forwards another group's message would ignore the check, so it is left out.
func (s *Session) registerTransactionProducer(caller *auth.Caller, send *Send) error {
	group := send.To.Group
	if group == "" || group != string(send.Messages[0].Header(message.ProducerGroupHeader)) {
		return nil
	}
	return s.actAs(caller).producer.Register(group, produce.Producer{Language: send.Language, Version: send.Version})
}

// EndTransaction adds a commit or a rollback to a batch, for a caller who may publish to the half message's topic.
func (c *Connection) EndTransaction(caller *auth.Caller, b *Batch, d delayed.Decision) error {
	if err := c.svc.leader.Delayed.PrepareDecision(&b.batch, caller, d); err != nil {
		return hideFromAnonymous(caller, err)
	}
	return nil
}

// JoinProducerGroup makes the session a producer of a group, or keeps it one. Any user may name any producer group.
func (s *Session) JoinProducerGroup(caller *auth.Caller, group string, p produce.Producer) error {
	if err := caller.Check(auth.AnyUser, ""); err != nil {
		return err
	}
	return s.actAs(caller).producer.Register(group, p)
}

// LeaveProducerGroups takes the session out of the producer groups that are chosen.
func (s *Session) LeaveProducerGroups(chosen func(group string) bool) {
	s.memberships.producer.Unregister(chosen)
}

// A checkedProducer is a client as the producer registry holds it.
type checkedProducer struct{ client Client }

// CheckTransaction implements [produce.Client]. Anybody can name a producer group and the check carries the
// message, so only a client that may publish to the message's topic is asked.
func (p checkedProducer) CheckTransaction(m *broker.Stored) bool {
	return p.client.SignedIn().May(auth.Publish, m.TopicName) && p.client.CheckTransaction(m)
}

// A Retrier takes back the messages that a group's consumer has failed on.
type Retrier struct {
	svc    *Service
	caller *auth.Caller
	group  string
}

// Retrier checks that the caller may consume as a group.
func (c *Connection) Retrier(caller *auth.Caller, group string) (Retrier, error) {
	if err := caller.Check(auth.Join, group); err != nil {
		return Retrier{}, err
	}
	return Retrier{svc: c.svc, caller: caller, group: group}, nil
}

// Retry adds to a batch a copy of a failed message, for the group's retry or dead-letter topic. The caller must be
// allowed to subscribe to the topic that the message is stored in. The failure's own Group is ignored.
func (r Retrier) Retry(b *Batch, f produce.Failure) error {
	f.Group = r.group
	return r.svc.leader.Produce.PrepareRetry(&b.batch, r.caller, f)
}
