package load

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	codePull      = 11
	codeHeartbeat = 34

	codeNothingNew, codeNoMatch = 19, 20

	// pullFields and heartbeatBody are what the Java 5.5.0 push consumer sends.
	// Its pulls carry no subscription: the broker takes that from the heartbeat.
	pullFields = `{"queueId":"%d","maxMsgBytes":"262144","maxMsgNums":"32","sysFlag":"%d",` +
		`"suspendTimeoutMillis":"15000","commitOffset":"%d","bname":%q,"topic":%q,"queueOffset":"%[3]d",` +
		`"expressionType":"TAG","subVersion":"%[6]d","consumerGroup":%[7]q}`
	heartbeatBody = `{"clientID":"127.0.0.1@bench-%d","consumerDataSet":[{"consumeFromWhere":"CONSUME_FROM_FIRST_OFFSET",` +
		`"consumeType":"CONSUME_PASSIVELY","groupName":%q,"messageModel":"CLUSTERING",` +
		`"subscriptionDataSet":[{"classFilterMode":false,"codeSet":[%s],"expressionType":"TAG","subString":%q,` +
		`"subVersion":%d,"tagsSet":[%s],"topic":%q}],"unitMode":false}],"heartbeatFingerprint":0,` +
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
	Broker    string // host:port
	Protocol  Protocol
	Topic     string
	Members   int
	OnlyRare  bool // it subscribes to the rare tag alone
	BodyBytes int  // of every message, if not the usual

	starts    []int64                       // of each queue, if not 0
	onBody    func(member int, body []byte) // if set, sees each message
	alongside func(context.Context) error   // if set, runs once the members have joined
}

func (g Group) bodyBytes() int { return cmp.Or(g.BodyBytes, BodyBytes) }

// Received is the outcome of a reading.
type Received struct {
	Messages int64
	Elapsed  time.Duration // once the members had joined
}

// Read reads each queue up to its entry in ends. It fails unless it receives each
// queue's messages in order, and all of them or only those with the rare tag.
func (g Group) Read(ctx context.Context, ends []int64) (Received, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	join := g.joinRemoting
	if g.Protocol == JetStream {
		join = g.joinNATS
	}
	var work []func() error
	var cursors []*cursor
	for i, since := 0, time.Now(); i < g.Members; i++ {
		c, err := dial(ctx, g.Broker)
		if err != nil {
			return Received{}, err
		}
		defer c.close()
		share := g.shareOf(i, ends)
		cursors = slices.AppendSeq(cursors, maps.Values(share))
		read, err := join(c, i, since, share)
		if err != nil {
			return Received{}, fmt.Errorf("join the group: %w", err)
		}
		work = append(work, read)
	}
	if g.alongside != nil {
		work = append(work, func() error { return g.alongside(ctx) })
	}
	received := Received{Elapsed: runConcurrently(len(work), abort, func(i int) error { return work[i]() })}
	for _, c := range cursors {
		received.Messages += c.received
	}
	return received, context.Cause(ctx)
}

// shareOf returns a member's cursors by queue, for the queues that have something to read.
func (g Group) shareOf(member int, ends []int64) map[int]*cursor {
	share := map[int]*cursor{}
	for queue := member; queue < len(ends); queue += g.Members {
		c := &cursor{queue: queue, end: ends[queue], bodyBytes: g.bodyBytes(), onlyRare: g.OnlyRare}
		if g.starts != nil {
			c.next = g.starts[queue]
		}
		if g.onBody != nil {
			c.onBody = func(body []byte) { g.onBody(member, body) }
		}
		if c.next < c.end {
			share[queue] = c
		}
	}
	return share
}

// joinRemoting sends a member's first heartbeat, and returns its reading.
func (g Group) joinRemoting(c *conn, i int, since time.Time, share map[int]*cursor) (func() error, error) {
	m := &member{conn: c, group: groupName(g.OnlyRare), topic: g.Topic, subVersion: since.UnixMilli(), unread: share}
	m.heartbeat = heartbeat(i, m.subVersion, g.Topic, g.OnlyRare)
	_, err := c.call(codeHeartbeat, []byte("{}"), m.heartbeat)
	return m.run, err
}

// groupName keeps the two subscriptions apart. In one group, the wider would still count for the narrower's members.
func groupName(onlyRare bool) string {
	if onlyRare {
		return "bench_rare_consumer"
	}
	return "bench_consumer"
}

func heartbeat(member int, subVersion int64, topic string, onlyRare bool) []byte {
	if !onlyRare {
		return fmt.Appendf(nil, heartbeatBody, member, groupName(false), "", "*", subVersion, "", topic)
	}
	var javaHash int32
	for _, c := range rareTag {
		javaHash = 31*javaHash + c
	}
	return fmt.Appendf(nil, heartbeatBody, member, groupName(true), fmt.Sprint(javaHash), rareTag, subVersion, `"`+rareTag+`"`, topic)
}

// member is one consumer.
type member struct {
	conn       *conn
	group      string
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
	m.fields = fmt.Appendf(m.fields[:0], pullFields, c.queue, sysFlag, c.next, brokerName, m.topic, m.subVersion, m.group)
	m.out = appendFrame(m.out, codePull, c.queue, m.fields, nil)
}

func (m *member) handle(r reply) error {
	if r.code != codeSuccess && r.code != codeNothingNew && r.code != codeNoMatch {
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
