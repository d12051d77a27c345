package cluster

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestDrainWaitsForAllThatABrokerHolds(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b := c.Join("broker-b")
		b.CreateTopic(api.NewTopic{Name: "orders"}, 1)
		a.PutTopic("local", 2)
		a.Commit("billing", "orders", 0, 0)
		a.Commit("billing", "local", 0, 0)
		WantOK(t, a.Call(SendBack(a.Store("orders", "poison"), Fields{"delayLevel": -1})))
		a.Store("orders", "late", Delayed(time.Hour))
		a.CreateTopic(api.NewTopic{Name: "unread"}, 1)
		a.Put("unread", 0, "nobody's")

		// The node that founded the cluster, and is the catalog's only voter.
		result := b.Drain("broker-a", api.DrainRequest{})
		WantText(t, strings.Join(result.Warnings, ""), "no other broker", "local")
		WantText(t, result.Broker.Waiting, "old routes", "1 dead letters of group billing", "1 delayed and half messages", "1 messages of orders that group billing",
			"1 messages of unread, which no group reads")
		c.AwaitRoute("orders", "broker-a:1! broker-b:1")
		c.AwaitRoute("local", "broker-a:2! broker-b:2")
		a.Put("orders", 0, "by an old route")
		b.Put("new", 0, "auto-created")
		Want(t, "the route of a new topic", a.RouteSummary("new"), "broker-b:4")
		_, err := b.TryDrain("broker-b", api.DrainRequest{})
		WantError(t, err, "no other broker is active")

		c.Advance(BrokerSettle)
		c.AwaitState("broker-a", "closed")
		Eventually(t, "sends are refused", func() bool { return a.Call(SendRequest("unread", 0, "stale")).Code == remoting.NoPermission })
		c.Advance(time.Hour)
		a.AwaitQueue("orders", "poison", "by an old route", "late")
		CallAPI[api.ResendResult](b.Server, http.MethodPost, api.DeadLettersPath("billing")+"/resend", api.ResendRequest{All: true})
		CallAPI[api.TopicResult](b.Server, http.MethodPost, "/topics/unread/purge", nil)
		a.Commit("billing", "orders", 0, 3)
		a.Commit("billing", BillingRetryTopic, 0, 0)
		Want(t, "what is left", b.Drain("broker-a", api.DrainRequest{}).Broker.Waiting,
			"waiting for 1 messages of %RETRY%billing that group billing has yet to read")
		_, err = TryAPI[api.NodeResult](b.Server, http.MethodDelete, api.NodePath(a.Config.Listen), nil, nil)
		WantError(t, err, "not drained")

		a.Commit("billing", BillingRetryTopic, 0, 1)
		c.AwaitState("broker-a", "drained")
		c.AwaitRoute("orders", "broker-b:1")
		c.AwaitRoute(BillingRetryTopic, "broker-b:1")
		Want(t, "where the group goes on", b.Committed("billing", "local", 1), 0)
		c.AwaitCatalogVoters(2)
		CallAPI[api.NodeResult](b.Server, http.MethodDelete, api.NodePath(a.Config.Listen), nil)
		awaitDismissal(a)
		b.Restart()
		Eventually(t, "broker-b is ready", b.Ready)
		b.PutTopic("afterwards", 1)
		Want(t, "the brokers", len(CallAPI[api.Cluster](b.Server, http.MethodGet, "/cluster", nil).Brokers), 1)
	})
}

func TestDrainIsJudgedAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t, func(cfg *node.Config) { cfg.OrderConfRoutes = true })
		b := c.Join("broker-b")
		a.CreateTopic(api.NewTopic{Name: "devices", TopicSettings: api.TopicSettings{Ordered: new(true)}}, 2)
		a.ApplyPolicy(`rules: [{name: enough, require: "topic.queues >= 4", message: "{{ topic.queues }} are too few"}]`)
		_, err := a.TryDrain("broker-b", api.DrainRequest{AcceptReorder: true, Force: true})
		WantError(t, err, "broker-b cannot be drained", "2 are too few")
		a.ApplyPolicy("rules: []")
		_, err = a.TryDrain("broker-b", api.DrainRequest{})
		WantError(t, err, "ordered topics", "devices")
		_, err = a.TryDrain("broker-c", api.DrainRequest{})
		WantError(t, err, "no broker", "broker-a, broker-b")

		b.Put("devices", 0, "unread")
		WantOK(t, a.CallNameServer(Request(remoting.PutKVConfig, Fields{"namespace": "ORDER_TOPIC_CONFIG", "key": "devices", "value": "broker-a:2;broker-b:2"})))
		a.Drain("broker-b", api.DrainRequest{AcceptReorder: true})
		Want(t, "the order conf", a.Route("devices").OrderTopicConf, "broker-a:2")
		WantCode(t, b.Call(TopicRequest("devices", 100)), remoting.InvalidParameter, "is being drained")
		c.Advance(BrokerSettle)
		Eventually(t, "sends are refused", func() bool { return b.Call(SendRequest("devices", 1, "stale")).Code == remoting.NoPermission })
		Want(t, "the state", a.Drain("broker-b", api.DrainRequest{Cancel: true}).Broker.State, "active")
		b.Put("devices", 0, "taken")
		b.WantQueue("devices", 0, "unread", "taken")
		c.AwaitRoute("devices", "broker-a:2 broker-b:2")
	})
}

func TestBrokerThatLostItsOnlyDiskIsGivenUpOnlyWhenTold(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		a.PutTopic("orders", 1)
		b := c.Join("broker-b")
		b.Put("orders", 0, "lost")
		a.ApplyPolicy(`rules: [{name: quiet, require: "usage.groups < 100", message: too busy}]`)
		lost := b.Self().ID.String()
		b.Crash()
		b.Disk = disktest.New()
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		joining := b.StartAsync(ctx)
		Eventually(t, "the new node says why it waits", func() bool { return strings.Contains(b.Log.String(), "no other replica to refill") })

		_, err := a.TryDrain("broker-b", api.DrainRequest{})
		WantError(t, err, "broker-b cannot be reached")
		result := a.Drain("broker-b", api.DrainRequest{Force: true})
		Want(t, "the state", result.Broker.State, "drained")
		WantText(t, strings.Join(result.Warnings, ""), "giving up whatever it holds")
		CallAPI[api.NodeResult](a.Server, http.MethodDelete, api.NodePath(lost), nil)
		Must(t, <-joining)
		c.AwaitState("broker-b", "active")
		c.AwaitRoute("orders", "broker-a:1 broker-b:1")
		b.WantQueue("orders", 0)
	})
}
