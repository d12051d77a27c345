package mqadmin

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/registry"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/testkit"
)

// register has an Apache broker register with a name server, until the client is closed.
func register(t bubble, nameServer, name, address string, perm int32) (*client, error) {
	c, q := newClient([]string{nameServer}, t.Errorf), registry.Queues{Read: 2, Write: 2, Perm: perm}
	t.Cleanup(c.close)
	_, err := c.callNameServer(t.Context(), registry.Registration{
		Member: registry.Member{Cluster: "DefaultCluster", Broker: name, Address: address},
		Topics: map[string]registry.Queues{"orders": q, "legacy": q},
	}.Request())
	return c, err
}

// brokersOf returns a route as "name:perm" for each broker, in the order given.
func brokersOf(t bubble, c *client, topic string) string {
	r, err := c.route(t.Context(), topic)
	if !noSuchTopic(err) {
		testkit.Must(t, err)
	}
	var parts []string
	for _, q := range r.Queues {
		parts = append(parts, fmt.Sprint(q.Broker, ":", q.Perm))
	}
	return strings.Join(parts, " ")
}

func TestGantrysNameServerShowsRegisteredBrokersBesideItsOwn(t *testing.T) {
	inBubble(t, func(t bubble) {
		n := start(t, node.Config{BrokerName: "m"})
		sh := shell{t, n.NamesrvAddr}
		sh.run("updateTopic -c DefaultCluster -t orders")
		_, err := register(t, n.NamesrvAddr, "m", "127.0.0.1:1", 6)
		testkit.WantError(t, err, "that of a Gantry broker")
		c, err := register(t, n.NamesrvAddr, "z", "127.0.0.1:1", 6)
		testkit.Must(t, err)
		leaver, err := register(t, n.NamesrvAddr, "a", "127.0.0.1:2", 6)
		testkit.Must(t, err)

		_, err = c.callNameServer(t.Context(), request(remoting.WipeWritePerm).With("brokerName", "z"))
		testkit.Must(t, err)
		sh.equal(brokersOf(t, c, "orders"), "a:6 m:6 z:4")
		sh.equal(brokersOf(t, c, "legacy"), "a:6 z:4")
		sh.contains(sh.run("topicList").out, "legacy")
		all, err := c.clusters(t.Context())
		testkit.Must(t, err)
		sh.equal(fmt.Sprint(all.Members), "map[DefaultCluster:[a m z]]")

		for address, changed := range map[string]string{"127.0.0.1:1": "false", "127.0.0.1:3": "true"} {
			req := request(remoting.QueryDataVersion).With("clusterName", "DefaultCluster").With("brokerName", "z").With("brokerId", "0")
			req.With("brokerAddr", address).Body = []byte(`{"counter":0}`)
			resp, err := c.callNameServer(t.Context(), req)
			testkit.Must(t, err)
			sh.equal(resp.Get("changed"), changed)
		}

		testkit.Must(t, c.deleteRoute(t.Context(), "DefaultCluster", "legacy"))
		sh.equal(brokersOf(t, c, "legacy"), "")
		leaver.close()
		testkit.Eventually(t, "the broker that hung up is gone", func() bool { return brokersOf(t, c, "orders") == "m:6 z:4" })
	})
}

const quietFigures = `{"table":{"brokerVersionDesc":"V5_5_0","commitLogMaxOffset":"900","dispatchBehindBytes":"0",` +
	`"timerCongestNum":"0","timerOffsetBehind":"0"}}`

// drained returns an Apache broker with nothing left on it, beside a Gantry that is ready.
func drained(t bubble) (Removal, *standIn) {
	_, apache := onApache(t)
	for code, body := range map[int32]string{
		remoting.GetBrokerRuntimeInfo:   quietFigures,
		remoting.GetBrokerConfig:        "enableLmq=false\n",
		remoting.GetAllTopicConfig:      `{"topicConfigTable":{"orders":` + apacheConfig + `}}`,
		remoting.GetAllGroupConfig:      `{"subscriptionGroupTable":{"mail":{},"TOOLS_CONSUMER":{}}}`,
		remoting.GetAllConsumerOffsets:  `{"offsetTable":{"orders@mail":{2:0,10:71},"orders@TOOLS_CONSUMER":{10:6}}}`,
		remoting.GetAllDelayOffsets:     `{"offsetTable":{}}`,
		remoting.QueryTopicConsumeByWho: `{"groupList":[]}`,
	} {
		apache.replyWith(code, body)
	}
	apache.reply(remoting.GetMinOffset, *request(0).With("offset", "0"))
	apache.reply(remoting.GetMaxOffset, *request(0).With("offset", "0"))
	apache.reply(remoting.GetConsumerConnections, remoting.Command{Code: remoting.ConsumerNotOnline})

	n := start(t, node.Config{BrokerName: "gantry-a"})
	shell{t, n.NamesrvAddr}.run("updateTopic -c DefaultCluster -t orders -r 1 -w 1")
	c, err := register(t, n.NamesrvAddr, "broker-a", apache.address, 4)
	testkit.Must(t, err)
	_, err = c.callBroker(t.Context(), n.BrokerAddr, request(remoting.UpdateConsumerOffset).
		With("consumerGroup", "mail").With("topic", "orders").With("queueId", "0").With("commitOffset", "0"))
	testkit.Must(t, err)
	return Removal{NameServers: n.NamesrvAddr, Broker: "broker-a"}, apache
}

func wantObstacles(t bubble, r Removal, want ...string) {
	t.Helper()
	v, err := r.Check(t.Context())
	testkit.Must(t, err)
	matches := func(o Obstacle, want string) bool {
		return strings.HasPrefix(fmt.Sprintf("%s %d: %s", o.Kind, o.Count, o.Message), want)
	}
	if !slices.EqualFunc(v.Obstacles, want, matches) || v.Removable != (len(want) == 0) {
		t.Errorf("got %+v, want %q", v, want)
	}
}

func TestWhatCannotBeFoundOutKeepsABroker(t *testing.T) {
	inBubble(t, func(t bubble) {
		r, apache := drained(t)
		wantObstacles(t, r)
		for _, code := range []int32{
			remoting.GetBrokerConfig, remoting.GetAllTopicConfig, remoting.GetAllGroupConfig, remoting.GetAllConsumerOffsets,
			remoting.GetAllDelayOffsets, remoting.GetTopicStats, remoting.QueryTopicConsumeByWho,
		} {
			apache.mu.Lock()
			answer := apache.replies[code]
			apache.mu.Unlock()
			apache.reply(code, remoting.Command{Code: remoting.NoPermission})
			wantObstacles(t, r, "unknown 0: cannot find out")
			apache.reply(code, answer)
		}
		apache.replyWith(remoting.GetBrokerConfig, "enableLmq=true\n")
		wantObstacles(t, r, "unknown 0: cannot find out what is unread in light queues")
		r.Ignore = []string{"%LMQ%"}
		wantObstacles(t, r)
	})
}

func TestUnreadMessagesAreCountedFromTheOldestThatIsKept(t *testing.T) {
	inBubble(t, func(t bubble) {
		r, apache := drained(t)
		apache.replyWith(remoting.GetAllConsumerOffsets, `{"offsetTable":{"orders@mail":{10:2}}}`)
		wantObstacles(t, r, "unread 66: messages in orders that mail, which is offline")
		apache.replyWith(remoting.GetAllConsumerOffsets, `{"offsetTable":{"orders@mail":{10:5000}}}`)
		wantObstacles(t, r, "unread 66: ")
		apache.replyWith(remoting.GetConsumerConnections, `{"messageModel":"BROADCASTING"}`)
		wantObstacles(t, r, "unknown 0: cannot find out how far mail has read")
	})
}

func TestAResetIsAdvisedOnlyOnTheBrokerThatLacksOffsets(t *testing.T) {
	inBubble(t, func(t bubble) {
		r, _ := drained(t)
		second := start(t, node.Config{BrokerName: "gantry-b"})
		shell{t, second.NamesrvAddr}.run("updateTopic -c DefaultCluster -t orders -r 1 -w 1")
		_, err := register(t, r.NameServers, "gantry-b", second.BrokerAddr, 6)
		testkit.Must(t, err)
		v, err := r.Check(t.Context())
		testkit.Must(t, err)
		const want = "gantry group reset mail --topic orders --to earliest --broker gantry-b"
		if !slices.ContainsFunc(v.Obstacles, func(o Obstacle) bool { return o.Fix == want }) {
			t.Errorf("got %+v, want the fix %q", v, want)
		}
	})
}

func TestAMissingOrderedTopicIsAdvisedReadOnly(t *testing.T) {
	inBubble(t, func(t bubble) {
		r, apache := drained(t)
		apache.replyWith(remoting.GetAllTopicConfig, `{"topicConfigTable":{"mails":{"topicName":"mails","writeQueueNums":2},`+
			`"payments":{"topicName":"payments","writeQueueNums":4,"order":true}}}`)
		v, err := r.Check(t.Context())
		testkit.Must(t, err)
		var got []string
		for _, o := range v.Obstacles {
			if o.Kind == kindMissingTopic {
				got = append(got, o.Fix)
			}
		}
		want := []string{"gantry topic create mails --queues 2", "gantry topic create payments --queues 4 --ordered --permission r"}
		if !slices.Equal(got, want) {
			t.Errorf("got the fixes %q, want %q", got, want)
		}
	})
}

func TestARetryThatWaitsKeepsABroker(t *testing.T) {
	inBubble(t, func(t bubble) {
		r, apache := drained(t)
		apache.replyWith(remoting.GetAllTopicConfig, `{"topicConfigTable":{"%RETRY%mail":{}}}`)
		apache.replyWith(remoting.GetAllConsumerOffsets, `{"offsetTable":{"%RETRY%mail@mail":{10:70}}}`)
		wantObstacles(t, r, "retries 1: ")
	})
}

func TestAWriteDuringTheQuietTimeKeepsABroker(t *testing.T) {
	inBubble(t, func(t bubble) {
		r, apache := drained(t)
		r.QuietFor = time.Millisecond
		r.Waiting = func() {
			apache.replyWith(remoting.GetBrokerRuntimeInfo, strings.Replace(quietFigures, "900", "1000", 1))
		}
		wantObstacles(t, r, "writes 0: writes still arrive: the log grew by 100 bytes")
	})
}
