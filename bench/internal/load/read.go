package load

import (
	"context"
	"fmt"
	"time"
)

const (
	codePull      = 11
	codeHeartbeat = 34

	// pullFields and heartbeatBody are what the Java 5.5.0 push consumer sends.
	// Its pulls carry no subscription: the broker takes that from the heartbeat.
	pullFields = `{"queueId":"%d","maxMsgBytes":"262144","maxMsgNums":"32","sysFlag":"%d",` +
		`"suspendTimeoutMillis":"15000","commitOffset":"%d","bname":%q,"topic":%q,"queueOffset":"%[3]d",` +
		`"expressionType":"TAG","subVersion":"%[6]d","consumerGroup":"bench_consumer"}`
	heartbeatBody = `{"clientID":"127.0.0.1@bench-%d","consumerDataSet":[{"consumeFromWhere":"CONSUME_FROM_FIRST_OFFSET",` +
		`"consumeType":"CONSUME_PASSIVELY","groupName":"bench_consumer","messageModel":"CLUSTERING",` +
		`"subscriptionDataSet":[{"classFilterMode":false,"codeSet":[],"expressionType":"TAG","subString":"*",` +
		`"subVersion":%d,"tagsSet":[],"topic":%q}],"unitMode":false}],"heartbeatFingerprint":0,` +
		`"producerDataSet":[{"groupName":"CLIENT_INNER_PRODUCER"}],"withoutSub":false}`

	pullCommits    = 1 // bits of a pull's sysFlag
	pullMaySuspend = 2

	heartbeatInterval = 30 * time.Second
	// A pull's opaque is its queue's id, so a heartbeat's must be none.
	heartbeatOpaque = 1 << 30
)

// Group is a consumer group whose members share a topic's queues. Each has a
// connection of its own and keeps one pull of 32 in flight on each of its queues.
type Group struct {
	Broker  string // host:port
	Topic   string
	Members int
}

// Read reads each queue from offset 0 to its entry in ends, and returns how
// long that took once the members had joined. It fails unless it receives
// exactly those messages, each queue's in order.
func (g Group) Read(ctx context.Context, ends []int64) (time.Duration, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	subVersion := time.Now().UnixMilli()
	members := make([]*member, g.Members)
	for i := range members {
		c, err := dial(ctx, g.Broker)
		if err != nil {
			return 0, err
		}
		defer c.close()
		m := &member{
			conn: c, topic: g.Topic, subVersion: subVersion, unread: map[int]*cursor{},
			heartbeat: fmt.Appendf(nil, heartbeatBody, i, subVersion, g.Topic),
		}
		if _, err := c.call(codeHeartbeat, []byte("{}"), m.heartbeat); err != nil {
			return 0, fmt.Errorf("join the group: %w", err)
		}
		members[i] = m
	}
	for queue, end := range ends {
		if end > 0 {
			members[queue%len(members)].unread[queue] = &cursor{queue: queue, end: end}
		}
	}
	elapsed := together(len(members), abort, func(i int) error { return members[i].run() })
	return elapsed, context.Cause(ctx)
}

// member is one consumer.
type member struct {
	conn       *conn
	topic      string
	subVersion int64
	heartbeat  []byte
	unread     map[int]*cursor // by queue id; each has a pull in flight or in out
	out        []byte          // requests not yet written
	fields     []byte          // scratch
}

func (m *member) run() error {
	for _, c := range m.unread {
		m.queuePull(c)
	}
	lastHeartbeat := time.Now()
	for len(m.unread) > 0 {
		if time.Since(lastHeartbeat) > heartbeatInterval {
			m.out = appendFrame(m.out, codeHeartbeat, heartbeatOpaque, []byte("{}"), m.heartbeat)
			lastHeartbeat = time.Now()
		}
		if err := m.flush(); err != nil {
			return err
		}
		r, err := m.conn.nextReply()
		if err != nil {
			return err
		}
		if err := m.handle(r); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) flush() error {
	if err := m.conn.extendDeadline(); err != nil || len(m.out) == 0 {
		return err
	}
	_, err := m.conn.Write(m.out)
	m.out = m.out[:0]
	return err
}

// queuePull asks for what follows c, and commits what precedes it.
func (m *member) queuePull(c *cursor) {
	sysFlag := pullMaySuspend
	if c.next > 0 {
		sysFlag |= pullCommits
	}
	m.fields = fmt.Appendf(m.fields[:0], pullFields, c.queue, sysFlag, c.next, brokerName, m.topic, m.subVersion)
	m.out = appendFrame(m.out, codePull, c.queue, m.fields, nil)
}

func (m *member) handle(r reply) error {
	if r.code != codeSuccess {
		return fmt.Errorf("read %s: refused with %s", m.topic, r.refusal())
	}
	opaque, ok := r.number(`"opaque":`)
	if opaque == heartbeatOpaque {
		return nil
	}
	c := m.unread[int(opaque)]
	if !ok || c == nil {
		return fmt.Errorf("read %s: a reply to no pull: %s", m.topic, r.header)
	}
	if err := c.advance(r); err != nil {
		return fmt.Errorf("read %s queue %d at offset %d: %w", m.topic, c.queue, c.next, err)
	}
	if c.next == c.end {
		delete(m.unread, c.queue)
	} else {
		m.queuePull(c)
	}
	return nil
}
