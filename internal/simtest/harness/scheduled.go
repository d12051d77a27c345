package harness

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// Props gives a send the properties that are named, each followed by its value.
func Props(pairs ...any) Fields {
	var text strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		fmt.Fprintf(&text, "%v\x01%v\x02", pair...)
	}
	return Fields{"i": text.String()}
}

// Delayed gives a send a delay, and any more properties as [Props] does.
func Delayed(delay time.Duration, more ...any) Fields {
	return Props(append(more, "TIMER_DELAY_MS", delay.Milliseconds())...)
}

// HalfMessage makes a send a half message of the producer group payers.
func HalfMessage(more ...any) Fields {
	f := Props(append(more, "TRAN_MSG", true, "PGROUP", "payers")...)
	f["a"] = "payers"
	return f
}

// PositionIn returns what an offset id holds.
func PositionIn(offsetID string) int64 {
	at, _ := strconv.ParseInt(offsetID[max(len(offsetID)-16, 0):], 16, 64) // if there is none, nothing is found at 0
	return at
}

// Store sends to queue 0, and returns the position that was acknowledged.
func (s *Server) Store(topic, body string, more ...Fields) int64 {
	s.T.Helper()
	return PositionIn(WantOK(s.T, s.Call(SendRequest(topic, 0, body, more...))).Get("msgId"))
}

// The values of commitOrRollback.
const (
	UnknownOutcome  = 0
	CommitOutcome   = 8
	RollbackOutcome = 12
)

// EndTransaction builds the decision of the producer group payers on the half message at a position.
func EndTransaction(at int64, outcome int, more ...Fields) *remoting.Command {
	return Request(remoting.EndTransaction, append([]Fields{{
		"producerGroup": "payers", "commitLogOffset": at, "tranStateTableOffset": -1, "commitOrRollback": outcome,
	}}, more...)...)
}

// SendBack is a failure in the group billing, from a consumer with the default settings.
func SendBack(at int64, more ...Fields) *remoting.Command {
	return Request(remoting.ConsumerSendMessageBack,
		append([]Fields{{"group": "billing", "offset": at, "delayLevel": 0, "maxReconsumeTimes": 16}}, more...)...)
}

// The topics that the broker makes for the group billing, and for half messages that it gives up.
const (
	BillingRetryTopic = "%RETRY%billing"
	BillingDLQ        = "%DLQ%billing"
	DiscardedTxTopic  = "TRANS_CHECK_MAX_TIME_TOPIC"
)

// ViewRequest builds a look-up of the message at a position.
func ViewRequest(at int64) *remoting.Command {
	return Request(remoting.ViewMessageByID, Fields{"offset": at})
}

// View returns the message at a position.
func (s *Server) View(at int64) *primitive.MessageExt {
	s.T.Helper()
	return Only(s.T, primitive.DecodeMessage(WantOK(s.T, s.Call(ViewRequest(at))).Body))
}

// KeyRequest builds a look-up by key, over all time.
func KeyRequest(topic, key string, more ...Fields) *remoting.Command {
	return Request(remoting.QueryMessage,
		append([]Fields{{"topic": topic, "key": key, "maxNum": 64, "beginTimestamp": 0, "endTimestamp": math.MaxInt64}}, more...)...)
}

// ByKey returns the bodies that a look-up finds, newest first.
func (s *Server) ByKey(topic, key string, more ...Fields) []string {
	s.T.Helper()
	resp := s.Call(KeyRequest(topic, key, more...))
	if resp.Code == remoting.QueryNotFound {
		return nil
	}
	return Pulled(s.T, resp)
}

// Only checks that there is one message, and returns it.
func Only(t *testing.T, messages []*primitive.MessageExt) *primitive.MessageExt {
	t.Helper()
	if len(messages) != 1 {
		t.Fatalf("got %d messages, want one: %.100q", len(messages), BodiesOf(messages))
	}
	return messages[0]
}

// Stored returns what queue 0 of a topic holds, which is nothing if the topic is yet to be made.
func (s *Server) Stored(topic string) []*primitive.MessageExt {
	s.T.Helper()
	if s.Call(Request(remoting.GetMaxOffset, Fields{"topic": topic, "queueId": 0})).Code == remoting.TopicNotExist {
		return nil
	}
	return s.Messages(topic, 0)
}

// AwaitQueue waits for as many messages as given in queue 0, and checks that they are those.
func (s *Server) AwaitQueue(topic string, bodies ...string) {
	s.T.Helper()
	Eventually(s.T, fmt.Sprintf("%s has %d messages", topic, len(bodies)), func() bool { return len(s.Stored(topic)) >= len(bodies) })
	s.WantQueue(topic, 0, bodies...)
}

// AdvanceDelayed moves a still clock on, and returns once every delayed message that is then due has
// been dealt with. They are delivered in order, so it sends one more and waits for that.
func (s *Node) AdvanceDelayed(d time.Duration) {
	s.T.Helper()
	s.Store("ticks", "tick", Delayed(d))
	before := s.MaxOffset("ticks", 0)
	s.Advance(d)
	Eventually(s.T, "the timers that are due have fired", func() bool { return s.MaxOffset("ticks", 0) > before })
}

// AdvanceChecks is like pass for half messages. It takes whole seconds, and fewer than
// make a silent producer count as gone.
func (s *Node) AdvanceChecks(d time.Duration) {
	s.T.Helper()
	l := s.Connect()
	defer l.Close()
	sent := l.Call(SendRequest("ticks", 0, "tick", Props("TRAN_MSG", true, "PGROUP", "tickers", "CHECK_IMMUNITY_TIME_IN_SECONDS", int(d.Seconds())), Fields{"a": "tickers"}))
	s.Advance(d)
	l.AwaitRequest(remoting.CheckTransactionState)
	WantOK(s.T, l.Call(EndTransaction(PositionIn(sent.Get("msgId")), RollbackOutcome, Fields{"producerGroup": "tickers"})))
}

// A TxProducer is a connection of the producer group payers.
type TxProducer struct{ *Conn }

// TxProducer returns a connection that has sent its heartbeat, so that the broker may send it checks.
func (s *Server) TxProducer() TxProducer {
	s.T.Helper()
	time.Sleep(time.Millisecond) // until the broker has seen that the group's earlier connections are closed
	p := TxProducer{s.Connect()}
	p.Heartbeat()
	return p
}

// Heartbeat registers the connection in its group.
func (p TxProducer) Heartbeat() {
	p.T.Helper()
	WantOK(p.T, p.Call(JSONRequest(remoting.Heartbeat, Fields{"clientID": "payer", "producerDataSet": []Fields{{"groupName": "payers"}}})))
}

// Checks sends a heartbeat, and returns the checks that have come since the last call, as "body #count".
func (p TxProducer) Checks() (checks []string) {
	p.T.Helper()
	p.Heartbeat()
	for _, req := range p.Unread {
		m := Only(p.T, primitive.DecodeMessage(req.Body))
		checks = append(checks, fmt.Sprintf("%s #%s", m.Body, m.GetProperty("TRANSACTION_CHECK_TIMES")))
	}
	p.Unread = nil
	return checks
}

// CountBodies counts each body in queue 0 of the topics, as "topic: body".
func CountBodies(s *Server, topics ...string) map[string]int {
	s.T.Helper()
	counts := map[string]int{}
	for _, topic := range topics {
		for _, m := range s.Stored(topic) {
			counts[topic+": "+string(m.Body)]++
		}
	}
	return counts
}

// SetBilling updates one setting of the group billing, as mqadmin does.
func (s *Server) SetBilling(setting string, value int) {
	s.T.Helper()
	WantOK(s.T, s.Call(JSONRequest(remoting.UpdateAndCreateGroup, Fields{"groupName": "billing", setting: value})))
}
