package dataplane_test

import (
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/brokertest"
	"github.com/gantrymq/gantry/internal/broker/coordinator"
	"github.com/gantrymq/gantry/internal/broker/delayed"
	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/dataplane"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/testkit"
)

// A permissionSet is the actions on the fixture's topics and groups that a user lacks, or that an operation needs.
type permissionSet int

const (
	anyUser permissionSet = 1 << iota
	seeTopic
	read
	subscribe
	publish
	publishLight
	publishReply
	seeGroup
	join
	manageGroup
)

// callers has, by name, what each lacks and how it is made.
var callers = map[string]struct {
	lacks permissionSet
	make  func(f *fixture) *auth.Caller
}{
	"with every permission": {0, func(f *fixture) *auth.Caller { return f.user("u", nothing) }},
	"not signed in":         {-1, func(f *fixture) *auth.Caller { return f.Anonymous() }},
	"with no permission":    {^anyUser, func(f *fixture) *auth.Caller { return f.SetUser("u", meta.NoRole, meta.Permissions{}) }},
	"read-only": {
		^(anyUser | seeTopic | read | seeGroup),
		func(f *fixture) *auth.Caller { return f.SetUser("u", meta.ReadOnly, meta.Permissions{}) },
	},
	"kept from the topic": {seeTopic | read | subscribe | publish, lacking(func(p *meta.Permissions) {
		others := []string{"*", "!" + orders}
		p.Publish, p.Subscribe, p.Manage = others, others, others
	})},
	"kept from the light message queue and the reply topic": {
		publishLight | publishReply, lacking(func(p *meta.Permissions) { p.Publish = []string{orders} }),
	},
	"who cannot subscribe":     {read | subscribe, lacking(func(p *meta.Permissions) { p.Subscribe = nil })},
	"who cannot join":          {join, lacking(func(p *meta.Permissions) { p.Groups = nil })},
	"who cannot manage groups": {manageGroup, lacking(func(p *meta.Permissions) { p.ManageGroups = nil })},
}

func lacking(lack func(*meta.Permissions)) func(*fixture) *auth.Caller {
	return func(f *fixture) *auth.Caller { return f.user("u", lack) }
}

// An operation is one use of the data plane, from the check to the effect.
type operation struct {
	methods string // that it covers
	needs   permissionSet
	call    func(c, permitted *client) error
}

// errHidden stands for a listing that leaves out what the caller may not see, which is not audited.
var errHidden = errors.New("the listing leaves it out")

func listed(is bool) error {
	if !is {
		return errHidden
	}
	return nil
}

// noMember accepts the coordinator's answer to a member that it does not know, which comes only after the check.
func noMember(err error) error {
	if errors.Is(err, coordinator.ErrUnknownMember) {
		return nil
	}
	return err
}

var locks = dataplane.LockRequest{
	Group: billing, ClientID: "c", Queues: []dataplane.BrokerQueue{{Broker: "broker-a", QueueName: ordersQueue}},
}

var operations = []operation{
	{"Session.Send Connection.Submit", publish, func(c, _ *client) error { return errOf(c.send(newSend(orders, nil, "x"))) }},
	{"Session.Send", publish | publishLight, func(c, _ *client) error {
		return errOf(c.send(newSend(orders, &message.Handling{LightQueues: []byte(lightQueue)}, "x")))
	}},
	{"Session.Send", join, func(c, _ *client) error { return errOf(c.send(newSend(meta.RetryPrefix+billing, nil, "x"))) }},
	{"Connection.EndTransaction", publish, func(c, permitted *client) error {
		decision := delayed.Decision{Ref: permitted.mustSend(halfMessage()), Group: payers, Commit: true}
		return errOf(c.store(func(b *dataplane.Batch) error { return c.EndTransaction(c.caller, b, decision) }))
	}},
	{"Connection.Retrier Retrier.Retry", join | subscribe, func(c, _ *client) error {
		retrier, err := c.Retrier(c.caller, billing)
		if err != nil {
			return err
		}
		return errOf(c.store(func(b *dataplane.Batch) error { return retrier.Retry(b, produce.Failure{Ref: c.f.stored}) }))
	}},
	{"Connection.Replier Replier.Prepare PendingReply.Deliver", publishReply | publish, func(c, permitted *client) error {
		permitted.mustSend(newSend(orders, nil, "request", message.ReplyToHeader, "requester"))
		return c.reply("requester")
	}},
	{"Session.JoinProducerGroup", anyUser, func(c, _ *client) error { return c.JoinProducerGroup(c.caller, payers, produce.Producer{}) }},

	{"Session.Reader Consumer.OpenPull Pull.Read", join | subscribe, func(c, _ *client) error { return c.pull(billing, orders, 0, -1) }},
	{"Session.Reader Consumer.OpenPull", read, func(c, _ *client) error { return c.pull(toolGroup, orders, 0, -1) }},
	{"Consumer.OpenPull", read | join | subscribe, func(c, _ *client) error { return c.pull(toolGroup, orders, 0, 0) }},
	{"Consumer.Commit", join | subscribe, func(c, _ *client) error { return c.commit(billing) }},
	{"Consumer.Commit", read | join | subscribe, func(c, _ *client) error { return c.commit(toolGroup) }},
	{"Session.Consumer Consumer.StartOffset", join | subscribe, func(c, _ *client) error {
		return c.withConsumer(func(consumer *dataplane.Consumer) error { return errOf(consumer.StartOffset(0)) })
	}},
	{"Consumer.CommittedOffset", join | subscribe, func(c, _ *client) error {
		return c.withConsumer(func(consumer *dataplane.Consumer) error { return errOf(consumer.CommittedOffset(0)) })
	}},
	{"Session.JoinGroup", join | subscribe, func(c, _ *client) error { return c.JoinGroup(c.caller, billing, member()) }},
	{"Connection.MemberIDs", seeGroup, func(c, _ *client) error { return errOf(c.MemberIDs(c.caller, billing)) }},
	{"Session.Lock", join | subscribe, func(c, _ *client) error { return errOf(c.Lock(c.caller, locks)) }},
	{"Session.Unlock", join | subscribe, func(c, _ *client) error { return c.Unlock(c.caller, locks) }},

	{"Connection.Queues Queues.Bounds Queues.FirstOffsetSince Queues.LastOffsetUntil Queues.OldestStoredAt", seeTopic,
		func(c, _ *client) error {
			return c.withQueues(orders, func(q *dataplane.Queues) error {
				now := time.Now()
				return errors.Join(errOf(q.Bounds(0)), errOf(q.FirstOffsetSince(0, now)),
					errOf(q.LastOffsetUntil(0, now)), errOf(q.OldestStoredAt(0)))
			})
		}},
	{"Connection.MessageAt", read, func(c, _ *client) error { return errOf(c.MessageAt(c.caller, c.f.stored)) }},
	{"Connection.KeyIndex KeyIndex.Find KeyIndex.End", read, func(c, _ *client) error {
		index, err := c.KeyIndex(c.caller, orders)
		if err != nil {
			return err
		}
		return index.Find(query.KeyQuery{Key: "k", Before: message.Ref(index.End())}, func(*broker.Stored) bool { return true })
	}},

	{"Connection.NewProducerID", anyUser, func(c, _ *client) error { return errOf(c.NewProducerID(c.caller)) }},
	{"Connection.PartitionWriter PartitionWriter.Append PartitionWriter.BaseOffset PartitionWriter.LogStartOffset", publish,
		func(c, _ *client) error {
			w, err := c.PartitionWriter(c.caller, orders, 0)
			if err != nil {
				return err
			}
			receipt, err := c.store(func(b *dataplane.Batch) error {
				return w.Append(b, netip.AddrPort{}, batchtest.Received(batchtest.Encode(batchtest.Plain, batchtest.WithBodies("a"))))
			})
			if err == nil && w.BaseOffset(receipt) <= w.LogStartOffset() {
				return errors.New("the batch does not follow the first message")
			}
			return err
		}},
	{"Connection.NewFetch Fetch.Add Fetch.Read", read, func(c, _ *client) error { return c.fetch(0) }},
	{"Connection.OffsetLister OffsetLister.Partition PartitionOffsets.FirstSince", seeTopic, func(c, _ *client) error {
		offsets, err := c.OffsetLister(c.caller).Partition(orders, 0)
		if err != nil {
			return err
		}
		return errOf(offsets.FirstSince(c.f.t.Context(), 0))
	}},
	{"Connection.Metadata Metadata.Topic", seeTopic, func(c, _ *client) error {
		return errOf(c.Metadata(c.caller).Topic(c.f.t.Context(), orders, nil))
	}},
	{"Metadata.TopicByID", seeTopic, func(c, _ *client) error { return errOf(c.Metadata(c.caller).TopicByID(c.f.Catalog.Topic(orders).ID)) }},
	{"Metadata.Topics", seeTopic, func(c, _ *client) error {
		return listed(slices.Contains(c.Metadata(c.caller).Topics(), c.f.Catalog.Topic(orders)))
	}},

	{"Coordinator.NewRequest GroupRequest.Coordinators", seeGroup, func(c, _ *client) error { return errOf(c.groups().Coordinators()(shipping)) }},
	{"GroupRequest.CommitOffsets", join | subscribe, func(c, _ *client) error { return c.commitKafkaOffset() }},
	{"GroupRequest.FetchOffsets", seeGroup | seeTopic, func(c, _ *client) error { return c.fetchKafkaOffset() }},
	{"GroupRequest.DeleteOffsets", manageGroup | subscribe, func(c, permitted *client) error {
		testkit.Must(c.f.t, permitted.commitKafkaOffset())
		return changeOffset(func(changes []dataplane.OffsetChange) error { return c.groups().DeleteOffsets(shipping, changes) })
	}},
	{"GroupRequest.List", seeGroup, func(c, _ *client) error {
		return listed(slices.ContainsFunc(c.groups().List(), func(g dataplane.ListedGroup) bool { return g.Name == shipping }))
	}},
	{"GroupRequest.Describe", seeGroup, func(c, _ *client) error { return errOf(c.groups().Describe(shipping)) }},
	{"GroupRequest.CheckDelete", manageGroup, func(c, _ *client) error { return c.groups().CheckDelete(shipping) }},
	{"GroupRequest.Heartbeat", join, func(c, _ *client) error { return noMember(c.groups().Heartbeat(unknownMember, 1)) }},
	{"GroupRequest.Leave", join, func(c, _ *client) error {
		return errOf(c.groups().Leave(shipping, []coordinator.Identity{unknownMember}))
	}},
	{"GroupRequest.Sync", join, func(c, _ *client) error {
		synced, err := c.groups().Sync(coordinator.Sync{Identity: unknownMember})
		return errors.Join(err, noMember(synced.Err))
	}},
	{"GroupRequest.Join", join, func(c, _ *client) error {
		joined, err := c.groups().Join(kafkaMember())
		return errors.Join(err, joined.Err)
	}},
}

var unknownMember = coordinator.Identity{Group: shipping, Member: "unknownMember"}

func member() group.Member {
	return group.Member{ClientID: "c", Subscriptions: map[string]group.Subscription{orders: {Language: group.ByTag, Expression: "*"}}}
}

func kafkaMember() coordinator.Join {
	return coordinator.Join{
		Identity: coordinator.Identity{Group: shipping}, ProtocolType: dataplane.ConsumerProtocol,
		Protocols: []coordinator.Protocol{{Name: "range"}}, Topics: []string{orders}, SessionTimeout: time.Minute, RebalanceTimeout: time.Second,
	}
}

// waits are covered by [TestAPermissionThatGoesDuringAWaitEndsIt].
const waits = "Pull.Wait Fetch.Wait"

// needNoPermission touch no message and no group other than the connection's own, or belong to the server.
const needNoPermission = `
	Service.Connect Service.NewSession Service.StartCoordinator Service.MaxBodyBytes Service.CountProducers
	Coordinator.Cancel Coordinator.Stop
	Connection.Introduce Connection.CountRefusedSend Connection.Close
	Session.SetClientID Session.LeaveGroups Session.LeaveProducerGroups
	Pull.Ready Pull.Shorten PendingReply.Bytes`

func isDenial(err error) bool {
	reason := refusal.ReasonOf(err)
	return reason == refusal.Forbidden || reason == refusal.Unauthenticated ||
		errors.Is(err, dataplane.ErrGroupForbidden) || errors.Is(err, errHidden)
}

func TestEachOperationIsOpenOnlyToCallersWithItsPermissions(t *testing.T) {
	for name, who := range callers {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				permitted := f.connect(f.user("permitted", nothing))
				caller := who.make(f)
				for i, op := range operations {
					c, before := f.connect(caller), f.refusals()
					err := op.call(c, permitted)
					c.Close()
					denied := op.needs&who.lacks != 0
					if denied != isDenial(err) || !denied && err != nil {
						t.Errorf("line %d, %s: got %v, want a denial: %v", i, op.methods, err, denied)
					}
					wantAudited := int64(0)
					if denied && caller.User != "" && !errors.Is(err, errHidden) {
						wantAudited = 1
						// A send's topic and each of its light message queues get a line of their own.
						if op.needs&who.lacks == publish|publishLight {
							wantAudited = 2
						}
					}
					if audited := f.refusals() - before; audited != wantAudited {
						t.Errorf("line %d, %s: %d refusals were audited, want %d", i, op.methods, audited, wantAudited)
					}
				}
			})
		})
	}
}

func TestEveryExportedOperationHasALineInTheTable(t *testing.T) {
	covered := strings.Fields(waits + needNoPermission)
	for _, op := range operations {
		covered = append(covered, strings.Fields(op.methods)...)
	}
	// The walk goes from the service through whatever a method returns, so it also finds a new type.
	service, connection := reflect.TypeFor[dataplane.Service](), reflect.TypeFor[*dataplane.Connection]()
	types := []reflect.Type{service}
	var exported []string
	for i := 0; i < len(types); i++ {
		for method := range reflect.PointerTo(types[i]).Methods() {
			if _, promoted := connection.MethodByName(method.Name); promoted && types[i] == reflect.TypeFor[dataplane.Session]() {
				continue
			}
			exported = append(exported, types[i].Name()+"."+method.Name)
			for result := range method.Type.Outs() {
				if result.Kind() == reflect.Pointer {
					result = result.Elem()
				}
				if result.PkgPath() == service.PkgPath() && !slices.Contains(types, result) {
					types = append(types, result)
				}
			}
		}
	}
	for _, name := range exported {
		if !slices.Contains(covered, name) {
			t.Errorf("%s has no line in the table of operations, which says who may call it", name)
		}
	}
	for _, name := range covered {
		if !slices.Contains(exported, name) {
			t.Errorf("the table names %s, which does not exist", name)
		}
	}
}

func TestAPermissionThatGoesDuringAWaitEndsIt(t *testing.T) {
	bothDenied := func(wait, read error) error {
		if !isDenial(wait) {
			return wait
		}
		return read
	}
	pullAs := func(groupName string) func(*client) error {
		return func(c *client) error {
			pull, err := c.openPull(groupName, orders, 1, -1)
			if err != nil {
				return errors.New(err.Error()) // which must not pass for a denial after the wait
			}
			return bothDenied(pull.Wait(c.f.t.Context(), time.Minute), readPull(&pull))
		}
	}
	for name, wait := range map[string]func(*client) error{
		"a consumer's pull": pullAs(billing),
		"a tool's pull":     pullAs(toolGroup),
		"a fetch": func(c *client) error {
			fetch := c.NewFetch(c.caller)
			if err := fetch.Add(orders, 0, 1); err != nil {
				return errors.New(err.Error())
			}
			return bothDenied(errOf(fetch.Wait(c.f.t.Context(), 1)), readFetch(&fetch))
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				c, other := f.connect(f.user("u", nothing)), f.user("other", nothing)
				ended := make(chan error)
				go func() { ended <- wait(c) }()
				synctest.Wait()
				// The session's next request is another user's, who keeps the permission.
				testkit.Must(t, c.JoinProducerGroup(other, payers, produce.Producer{}))
				f.user("u", func(p *meta.Permissions) { p.Subscribe = nil })
				f.Send(ordersQueue, "secret")
				if err := <-ended; !isDenial(err) {
					t.Errorf("the wait, or the read after it, ended with %v", err)
				}
			})
		})
	}
}

func TestAForbiddenCallerCannotTellWhatExists(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		c := f.connect(f.SetUser("u", meta.NoRole, meta.Permissions{Groups: []string{"*"}}))
		for name, err := range map[string]error{
			"send":      errOf(c.send(newSend("missing", nil, "x"))),
			"pull":      c.pull(billing, "missing", 0, -1),
			"queues":    errOf(c.Queues(c.caller, "missing")),
			"partition": errOf(c.PartitionWriter(c.caller, "missing", 0)),
			"offsets":   errOf(c.OffsetLister(c.caller).Partition("missing", 0)),
			"metadata":  errOf(c.Metadata(c.caller).Topic(t.Context(), "missing", new(catalog.Template))),

			"an anonymous look-up":  errOf(c.MessageAt(f.Anonymous(), f.stored+1)),
			"an anonymous decision": c.EndTransaction(f.Anonymous(), new(dataplane.Batch), delayed.Decision{Ref: f.stored}),
		} {
			if !isDenial(err) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if err := errOf(c.MessageAt(c.caller, f.stored)); !isDenial(err) || strings.Contains(err.Error(), orders) {
			t.Errorf("reading a message of a hidden topic returned %v", err)
		}
	})
}

func TestOnlyASubscriberCreatesARetryTopicOrLightQueueByLookingAtIt(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		viewer, subscriber := f.connect(f.SetUser("viewer", meta.ReadOnly, meta.Permissions{})), f.connect(f.user("u", nothing))
		bounds := func(q *dataplane.Queues) error { return errOf(q.Bounds(0)) }
		for _, topic := range []string{meta.RetryPrefix + billing, lightQueue} {
			brokertest.Want(t, "the viewer's look at "+topic, refusal.ReasonOf(viewer.withQueues(topic, bounds)), refusal.NoTopic)
			brokertest.Want(t, "the viewer's pull of "+topic, refusal.ReasonOf(viewer.pull(toolGroup, topic, 0, -1)), refusal.NoTopic)
			testkit.Must(t, subscriber.withQueues(topic, bounds))
			testkit.Must(t, viewer.withQueues(topic, bounds))
		}
	})
}

func TestAMessageCanBeReadThroughItsLightQueue(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		at := f.connect(f.user("u", nothing)).mustSend(newSend(orders, &message.Handling{LightQueues: []byte(lightQueue)}, "x"))
		c := f.connect(f.SetUser("reader", meta.NoRole, meta.Permissions{Subscribe: []string{lightQueue}}))
		testkit.Must(t, errOf(c.MessageAt(c.caller, at)))
		brokertest.Want(t, "another message of the topic is denied", isDenial(errOf(c.MessageAt(c.caller, f.stored))), true)
	})
}

func TestAMemberThatLosesAPermissionLeavesWithItsNextHeartbeat(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		c := f.connect(f.user("u", nothing))
		testkit.Must(t, c.JoinGroup(c.caller, billing, member()))
		brokertest.Want(t, "the members", len(f.Leader.Groups.Members(billing)), 1)
		f.user("u", func(p *meta.Permissions) { p.Subscribe = nil })
		brokertest.Want(t, "the heartbeat is denied", isDenial(c.JoinGroup(c.caller, billing, member())), true)
		brokertest.Want(t, "the members after it", len(f.Leader.Groups.Members(billing)), 0)
	})
}

func TestAKafkaMemberDoesNotSubscribeToAForbiddenTopic(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		c := f.connect(f.user("u", func(p *meta.Permissions) { p.Subscribe = []string{"stock"} }))
		j := kafkaMember()
		j.Topics = []string{orders, "stock"}
		joined, err := c.groups().Join(j)
		testkit.Must(t, errors.Join(err, joined.Err))
		d, err := c.groups().Describe(shipping)
		testkit.Must(t, err)
		brokertest.Want(t, "the member's topics", strings.Join(d.Members[0].Topics, " "), "stock")

		d, err = f.connect(f.SetUser("outsider", meta.NoRole, meta.Permissions{Groups: []string{shipping}})).groups().Describe(shipping)
		testkit.Must(t, err)
		brokertest.Want(t, "the topics that an outsider sees", len(d.Members[0].Topics), 0)
	})
}

func TestARequestActsForItsOwnCaller(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		c := f.connect(f.user("first", nothing))
		testkit.Must(t, c.JoinGroup(c.caller, billing, member()))
		testkit.Must(t, c.JoinGroup(f.user("second", nothing), shipping, member()))
		creators := map[string]string{}
		for _, e := range f.Catalog.Audit() {
			creators[e.Subject] = e.By.User
		}
		brokertest.Want(t, "who created the groups", creators[billing]+" "+creators[shipping], "first second")
	})
}

func TestASendAllocatesNoMoreThanItsUncheckedPreparation(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		const runs = 1000 // over which the growth of a batch rounds to nothing
		c, send := f.connect(f.user("u", nothing)), newSend(orders, nil, "x")
		var checked dataplane.Batch
		var unchecked produce.Batch
		got := testing.AllocsPerRun(runs, func() { testkit.Must(t, c.Send(c.caller, &checked, send)) })
		want := testing.AllocsPerRun(runs, func() { testkit.Must(t, f.Leader.Produce.Prepare(&unchecked, meta.Origin{}, send.To, send.Messages)) })
		brokertest.Want(t, "allocations", got, want)
	})
}
