package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
)

// Report answers the broker's open requests for a broadcasting member's offsets on broker-a, as the Java client does.
func (m *Member) Report(offsets map[int]int64) {
	m.T.Helper()
	var rows []string
	for _, queue := range slices.Sorted(maps.Keys(offsets)) {
		rows = append(rows, fmt.Sprintf(`{"brokerName":"broker-a","queueId":%d,"topic":%q}:%d`, queue, m.Subscription.Topic, offsets[queue]))
	}
	body := []byte(`{"consumerTable":{},"messageQueueTable":{` + strings.Join(rows, ",") + `}}`)

	m.Call(Request(remoting.GetMaxOffset, Fields{"topic": m.Subscription.Topic, "queueId": 0})) // which reads all that has come
	m.Unread = slices.DeleteFunc(m.Unread, func(c *remoting.Command) bool {
		asks := c.Flag&remoting.FlagResponse == 0 && c.Code == remoting.GetOffsetsFromClient
		if asks {
			m.Write((&remoting.Command{Flag: remoting.FlagResponse, Opaque: c.Opaque, Body: body}).Append(nil))
		}
		return asks
	})
}

// ReportUntilResized has members say that they have finished all that they pulled, until the resize of orders is over.
func (s *Server) ReportUntilResized(queues int, members ...*Member) {
	s.T.Helper()
	Eventually(s.T, "the resize is over", func() bool {
		for _, m := range members {
			m.Report(m.Offsets)
		}
		return s.DescribeTopic("orders").Resize == nil
	})
	s.WantCounts("orders", queues, queues)
}

// A Member is a consumer made of raw requests, which acts only when told to. Like
// Java's lite pull consumer, it never commits past the last message that it was given.
type Member struct {
	*Conn
	server       *Server
	Subscription Subscription
	Offsets      map[int]int64 // of its next pull, by queue
	Received     []string
}

// NewMember returns a member that has sent its heartbeat. It starts from the last offset.
func (s *Server) NewMember(clientID string, sub Subscription) *Member {
	s.T.Helper()
	m := &Member{Conn: s.Connect(), server: s, Subscription: sub, Offsets: map[int]int64{}}
	model := "CLUSTERING"
	if sub.Broadcast {
		model = "BROADCASTING"
	}
	data := Fields{"topic": sub.Topic, "subString": sub.Tags, "subVersion": 1}
	if sub.SQL != "" {
		data["expressionType"], data["subString"] = "SQL92", sub.SQL
	}
	WantOK(s.T, m.Call(JSONRequest(remoting.Heartbeat, Fields{"clientID": clientID, "consumerDataSet": []Fields{{
		"groupName": sub.Group, "messageModel": model, "consumeFromWhere": "CONSUME_FROM_LAST_OFFSET",
		"subscriptionDataSet": []Fields{data},
	}}})))
	return m
}

// Leave returns once the broker has noticed.
func (m *Member) Leave() {
	m.T.Helper()
	before := len(m.server.DescribeGroup(m.Subscription.Group).Members)
	m.Close()
	Eventually(m.T, "the member is gone", func() bool { return len(m.server.DescribeGroup(m.Subscription.Group).Members) < before })
}

// Offset returns where the member is in a queue, which it finds out as clients do.
func (m *Member) Offset(queue int) int64 {
	m.T.Helper()
	if _, known := m.Offsets[queue]; !known {
		m.Offsets[queue] = m.server.MaxOffset(m.Subscription.Topic, queue)
		if !m.Subscription.Broadcast {
			resp := m.Call(Request(remoting.QueryConsumerOffset, Fields{"consumerGroup": m.Subscription.Group, "topic": m.Subscription.Topic, "queueId": queue}))
			if resp.Code != remoting.QueryNotFound {
				m.Offsets[queue] = Number(m.T, resp, "offset")
			}
		}
	}
	return m.Offsets[queue]
}

// NextPull leaves the filter to the heartbeat, as push consumers do.
func (m *Member) NextPull(queue int, more ...Fields) *remoting.Command {
	m.T.Helper()
	own := Fields{"consumerGroup": m.Subscription.Group, "sysFlag": 0, "subVersion": 1}
	if m.Subscription.SQL != "" {
		own["expressionType"] = "SQL92"
	}
	return PullRequest(m.Subscription.Topic, queue, m.Offset(queue), append([]Fields{own}, more...)...)
}

// Fetch pulls until a queue gives no more, and returns what came, uncommitted.
func (m *Member) Fetch(queue int) (messages []*primitive.MessageExt) {
	m.T.Helper()
	for {
		resp := m.Call(m.NextPull(queue))
		m.Offsets[queue] = Number(m.T, resp, "nextBeginOffset")
		if resp.Code == remoting.PullNotFound {
			m.Received = append(m.Received, BodiesOf(messages)...)
			return messages
		}
		messages = append(messages, primitive.DecodeMessage(resp.Body)...)
	}
}

// Read fetches and commits, and returns the bodies.
func (m *Member) Read(queue int) []string {
	m.T.Helper()
	messages := m.Fetch(queue)
	if len(messages) > 0 && !m.Subscription.Broadcast {
		m.server.Commit(m.Subscription.Group, m.Subscription.Topic, queue, messages[len(messages)-1].QueueOffset+1)
	}
	return BodiesOf(messages)
}

// ReadAll goes round the queues of the route until none gives more. It starts at
// the last, so that without barriers it would meet later messages first.
func (m *Member) ReadAll() (bodies []string) {
	m.T.Helper()
	for before := -1; before < len(bodies); {
		before = len(bodies)
		for queue := m.server.QueueConfig(m.Subscription.Topic).ReadQueueNums - 1; queue >= 0; queue-- {
			bodies = append(bodies, m.Read(queue)...)
		}
	}
	return bodies
}

// Put sends with a raw request, and returns the queue that took the message.
func (s *Server) Put(topic string, queue int, body string, more ...Fields) int64 {
	s.T.Helper()
	return Number(s.T, WantOK(s.T, s.Call(SendRequest(topic, queue, body, more...))), "queueId")
}

// Consume returns a new member of a group that takes every message of a topic.
func (s *Server) Consume(group, topic string) *Member {
	s.T.Helper()
	return s.NewMember(InstanceName(), Subscription{Group: group, Topic: topic, Tags: "*"})
}

// Expect fetches until the member has had as many messages as given, and checks that they are those, in any order.
func (m *Member) Expect(bodies ...string) {
	m.T.Helper()
	Eventually(m.T, fmt.Sprintf("%d messages arrive", len(bodies)), func() bool {
		for queue := range m.server.QueueConfig(m.Subscription.Topic).ReadQueueNums {
			m.Fetch(queue)
		}
		return len(m.Received) >= len(bodies)
	})
	Want(m.T, "messages received", slices.Sorted(slices.Values(m.Received)), slices.Sorted(slices.Values(bodies)))
}

// JoinAs returns the connection of a group's new member.
func JoinAs(s *Server, group, model string, topics ...string) *Conn {
	var subscriptions []Fields
	for _, topic := range topics {
		subscriptions = append(subscriptions, Fields{"topic": topic, "subString": "*", "subVersion": 1})
	}
	consumer := Fields{"groupName": group, "messageModel": model, "subscriptionDataSet": subscriptions}
	heartbeat := JSONRequest(remoting.Heartbeat, Fields{"clientID": group + "-member", "consumerDataSet": []Fields{consumer}})
	member := s.Connect()
	WantOK(s.T, member.Call(s.Login.Sign(heartbeat)))
	return member
}

// A StartPosition is where a group that has no offset begins.
type StartPosition int

// The start positions of RocketMQ's clients.
const (
	FromLast StartPosition = iota
	FromFirst
	FromTimestamp
)

// A Subscription describes a consumer. Only the group and topic are required.
type Subscription struct {
	Group, Topic string
	Tags         string
	SQL          string // in place of tags
	From         StartPosition
	FromTime     string // as 20060102150405, in UTC
	Broadcast    bool
	Orderly      bool
	Polls        bool // a pull consumer, not a push consumer
	CommitsOften bool // every 100 ms, where the client by itself first commits after 10 s
	Namespace    string
	Instance     string // the end of its client id; the default is a new one
	Traced       bool
	TLS          bool
	MaxRetries   int32 // 0 leaves the client's default

	// Listener reports whether a message was consumed. The default always does.
	Listener func(body string) bool `json:"-"`
}

var instances atomic.Int32

// InstanceName is new each time, since clients with one name share their
// connections. The names sort in the order made, as a group's members do.
func InstanceName() string { return fmt.Sprintf("client-%05d", instances.Add(1)) }
