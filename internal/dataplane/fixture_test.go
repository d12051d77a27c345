package dataplane_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/brokertest"
	"github.com/gantrymq/gantry/internal/broker/coordinator"
	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/dataplane"
	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/kafkagroups"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/routing"
	"github.com/gantrymq/gantry/internal/testkit"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

const (
	orders     = "orders"
	billing    = "billing"   // a group of RocketMQ consumers
	shipping   = "shipping"  // a group of Kafka consumers
	payers     = "payers"    // a producer group
	lightQueue = "%LMQ%user" // a light message queue
	toolGroup  = "TOOLS_CONSUMER"
)

var ordersQueue = topics.QueueName{Topic: orders}

// A fixture is the data plane of a broker whose topic orders has one message.
type fixture struct {
	*brokertest.Broker
	t           *testing.T
	service     *dataplane.Service
	coordinator *dataplane.Coordinator
	stored      message.Ref
}

// noCluster is a cluster with no other broker.
type noCluster struct{}

func (noCluster) Down(string) bool        { return false }
func (noCluster) LeaderOf(string) peer.ID { return 0 }

func (noCluster) Dial(context.Context, string) (net.Conn, error) {
	return nil, errors.New("no network")
}

func run(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		rpc := brokerrpc.NewEndpoint(brokerrpc.Config{Catalog: b.Catalog, Cluster: noCluster{}})
		f := &fixture{Broker: b, t: t}
		f.service = dataplane.New(dataplane.Config{
			Catalog: b.Catalog, Broker: b.Broker, Leader: b.Leader,
			Router:      routing.New(routing.Config{Catalog: b.Catalog, Broker: b.Broker, RPC: rpc, Now: time.Now}),
			KafkaGroups: kafkagroups.New(kafkagroups.Config{Catalog: b.Catalog, Broker: b.Broker, RPC: rpc, Logger: slog.New(slog.DiscardHandler)}),
		})
		f.coordinator = f.service.StartCoordinator(func(string, []byte) iter.Seq2[string, int32] {
			return func(func(string, int32) bool) {}
		})
		defer f.coordinator.Stop()
		b.CreateTopic(orders, 1)
		f.stored = b.Send(ordersQueue, "stored")[0].Ref
		test(t, f)
	})
}

// user creates or replaces a user who has every permission but for what lack takes away.
func (f *fixture) user(name string, lack func(*meta.Permissions)) *auth.Caller {
	var p meta.Permissions
	for _, list := range p.Lists() {
		*list.Patterns = []string{"*"}
	}
	lack(&p)
	return f.SetUser(name, meta.NoRole, p)
}

func nothing(*meta.Permissions) {}

// refusals counts those in the audit log.
func (f *fixture) refusals() (count int64) {
	for _, e := range f.Catalog.Audit() {
		count += e.Refusals
	}
	return count
}

// A client records what the broker asks of it.
type client struct {
	brokertest.SilentClient
	*dataplane.Session
	f       *fixture
	caller  *auth.Caller
	checked []string // the bodies of half messages
	replies []string
}

func (f *fixture) connect(caller *auth.Caller) *client {
	c := &client{f: f, caller: caller}
	c.Session = f.service.NewSession(c, meta.Origin{})
	return c
}

func (c *client) SignedIn() *auth.Caller { return c.caller }

func (c *client) CheckTransaction(m *broker.Stored) bool {
	c.checked = append(c.checked, string(m.Body))
	return true
}

func (c *client) DeliverReply(_ context.Context, r *dataplane.Reply) error {
	c.replies = append(c.replies, string(r.Body))
	return nil
}

// newSend returns one message for a topic. The headers are pairs of a name and a value.
func newSend(topic string, handling *message.Handling, body string, headers ...string) *dataplane.Send {
	m := message.Message{Body: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		m.SetHeader(headers[i], []byte(headers[i+1]))
	}
	return &dataplane.Send{To: produce.Destination{Topic: topic, Handling: handling, Group: payers}, Messages: []message.Message{m}}
}

func halfMessage() *dataplane.Send {
	return newSend(orders, &message.Handling{Half: true}, "half", message.ProducerGroupHeader, payers)
}

// store has gather fill a batch, and waits until that is stored.
func (c *client) store(gather func(*dataplane.Batch) error) (broker.Receipt, error) {
	var b dataplane.Batch
	if err := gather(&b); err != nil {
		return broker.Receipt{}, err
	}
	stored := make(chan broker.Receipt, 1)
	c.Submit(&b, func(receipts []broker.Receipt) { stored <- receipts[0] })
	receipt := <-stored
	return receipt, receipt.Err
}

func (c *client) send(send *dataplane.Send) (broker.Receipt, error) {
	return c.store(func(b *dataplane.Batch) error { return c.Send(c.caller, b, send) })
}

func (c *client) mustSend(send *dataplane.Send) message.Ref {
	c.f.t.Helper()
	receipt, err := c.send(send)
	testkit.Must(c.f.t, err)
	return receipt.Ref
}

func (c *client) reply(requesterID string) error {
	replier, err := c.Replier(c.caller)
	if err != nil {
		return err
	}
	pending, err := replier.Prepare(newSend(orders, nil, "reply", message.ReplyToHeader, requesterID), dataplane.ReplyEnvelope{})
	if err != nil {
		return err
	}
	return errOf(pending.Deliver(c.f.t.Context()))
}

// openPull opens a pull through [dataplane.Session.Reader], whether or not it commits.
func (c *client) openPull(groupName, topic string, offset, commit int64) (dataplane.Pull, error) {
	consumer, err := c.Reader(c.caller, groupName, topic)
	if err != nil {
		return dataplane.Pull{}, err
	}
	return consumer.OpenPull(group.PullRequest{Offset: offset, MaxMessages: 1, Filter: new(filter.Filter), Commit: commit})
}

func (c *client) pull(groupName, topic string, offset, commit int64) error {
	pull, err := c.openPull(groupName, topic, offset, commit)
	if err != nil {
		return err
	}
	return readPull(&pull)
}

func readPull(pull *dataplane.Pull) error {
	return errOf(pull.Read(func(query.ReadSize) bool { return true }, func(query.Delivery) {}))
}

// commit goes through [dataplane.Session.Reader], so a tool's group is checked only when it commits.
func (c *client) commit(groupName string) error {
	consumer, err := c.Reader(c.caller, groupName, orders)
	if err != nil {
		return err
	}
	awaitStored, err := consumer.Commit(0, 0)
	if err != nil {
		return err
	}
	return awaitStored()
}

func (c *client) withConsumer(use func(*dataplane.Consumer) error) error {
	consumer, err := c.Consumer(c.caller, billing, orders)
	if err != nil {
		return err
	}
	return use(&consumer)
}

func (c *client) withQueues(topic string, use func(*dataplane.Queues) error) error {
	queues, err := c.Queues(c.caller, topic)
	if err != nil {
		return err
	}
	return use(&queues)
}

func (c *client) fetch(offset int64) error {
	fetch := c.NewFetch(c.caller)
	if err := fetch.Add(orders, 0, offset); err != nil {
		return err
	}
	return readFetch(&fetch)
}

func readFetch(fetch *dataplane.Fetch) error {
	return errOf(fetch.Read(0, query.PartitionRead{MaxBytes: 1, Record: func(int64, *message.Record) bool { return true }}))
}

func (c *client) groups() *dataplane.GroupRequest {
	return c.f.coordinator.NewRequest(c.f.t.Context(), &c.Connection, c.caller)
}

// changeOffset returns the refusal of a request that changes one offset, or else that offset's outcome.
func changeOffset(change func([]dataplane.OffsetChange) error) error {
	changes := []dataplane.OffsetChange{{Topic: orders, Offset: 1}}
	if err := change(changes); err != nil {
		return err
	}
	return changes[0].Err
}

func (c *client) commitKafkaOffset() error {
	return changeOffset(func(changes []dataplane.OffsetChange) error {
		return c.groups().CommitOffsets(coordinator.Identity{Group: shipping}, -1, changes)
	})
}

func (c *client) fetchKafkaOffset() error {
	offsets := dataplane.GroupOffsets{}
	offsets.Ask(orders, 0)
	if err := c.groups().FetchOffsets(shipping, offsets, false); err != nil {
		return err
	}
	return offsets[orders].Err
}

// errOf returns the error that ends a list of results.
func errOf(results ...any) error {
	err, _ := results[len(results)-1].(error)
	return err
}
