package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica"
)

// A tail is the commands of one entry, which a test damages and salvages before the store sees them.
type tail struct {
	*fixture
	payload []byte
	torn    bool
}

func newTail(t *testing.T) *tail {
	f := newFixture(t, orders)
	t.Cleanup(f.close)
	return &tail{fixture: f}
}

func (l *tail) add(fill func(*Batch)) message.Ref {
	var b Batch
	fill(&b)
	ref := refOf(l.LogEnd() + command.Position(len(l.payload)))
	l.payload = append(l.payload, *b.commands...)
	return ref
}

func (l *tail) record(id QueueID, body string, options DeliveryOptions) message.Ref {
	return l.add(func(b *Batch) {
		b.Add(&message.Record{Topic: id.Topic, Queue: id.Index, Message: message.Message{Body: []byte(body)}}, &options)
	})
}

func (l *tail) send(id QueueID, bodies ...string) {
	for _, body := range bodies {
		l.record(id, body, DeliveryOptions{})
	}
}

func (l *tail) json(t command.Type, body string) {
	l.payload = command.Append(l.payload, t, []byte(body))
}

func idempotent(number int32, bodies ...string) func(*Batch) {
	return func(b *Batch) {
		b.BeginProducerBatch(ProducerBatch{first, message.Sequence{Producer: 7, Number: number}, len(bodies), 0, YoungerThanTopic, true})
		for _, body := range bodies {
			b.Add(&message.Record{Topic: first.Topic, Message: message.Message{Body: []byte(body), Unbounded: true}}, &DeliveryOptions{})
		}
	}
}

func (l *tail) find(text string) []byte {
	at := bytes.Index(l.payload, []byte(text))
	if at < 0 {
		l.t.Fatalf("the entry has no %q", text)
	}
	return l.payload[at:][:len(text)]
}

func (l *tail) flip(text string) { l.find(text)[0] ^= 1 }
func (l *tail) zero(text string) { clear(l.find(text)) }

func (l *tail) replay() replica.Salvaged {
	at := l.LogEnd()
	report, err := salvage(replica.DamagedEntry{
		Position: at, Payload: l.payload, Acknowledged: !l.torn, LogEnd: at + command.Position(len(l.payload)),
	})
	must(l.t, err)
	must(l.t, l.replica.Commit(l.payload))
	return report
}

func (l *tail) reconcile(topics ...Topic) {
	must(l.t, l.ChangeTopics(TopicChanges{Put: topics, Reconciles: l.Unreconciled()}))
}

// want checks "offset:body" for each message. An offset that a filler has moved is spelt as a plus.
func (l *tail) want(id QueueID, want string) {
	l.t.Helper()
	var got []string
	must(l.t, l.readAll(id, func(m *MessageInfo, r *message.Record) bool {
		offset := fmt.Sprint(m.Offset)
		if l.meta.Skip > 0 && m.Offset >= l.meta.Skip {
			offset = "+"
		}
		got = append(got, offset+":"+string(r.Body))
		return true
	}))
	if got := strings.Join(got, " "); got != want {
		l.t.Fatalf("queue %v has %q, want %q", id, got, want)
	}
}

func TestDamagedMessagesKeepTheirOffsetsInEveryQueue(t *testing.T) {
	l := newTail(t)
	for _, body := range []string{"one", "two", "three", "four", "five"} {
		l.record(first, body, DeliveryOptions{LightQueues: []byte("%LMQ%a")})
	}
	for _, body := range []string{"two", "three", "five"} {
		l.flip(body)
	}
	if got, want := l.replay(), (replica.Salvaged{Messages: 3, Queues: "queue 0 of the topic with id 1"}); got != want {
		t.Errorf("the report is %+v", got)
	}
	l.want(first, "0:one 3:four")
	l.reopen()
	l.payload = nil
	l.record(first, "six", DeliveryOptions{LightQueues: []byte("%LMQ%a")})
	l.replay()
	l.want(first, "0:one 3:four 5:six")
	l.want(QueueID{Topic: l.Topic("%LMQ%a").ID}, "0:one 3:four 5:six")
}

func TestACommitAfterDamagePassesOverNoMessage(t *testing.T) {
	l, billing := newTail(t), GroupQueue{"billing", first}
	l.append(first, 0, "handled", "failed")
	must(t, l.Commit(map[GroupQueue]int64{billing: 1}))
	l.send(QueueID{orders.ID, 1}, "the retry")
	l.payload = command.Append(l.payload, commitType, binary.AppendVarint(first.append(command.AppendString(nil, "billing")), 2))
	l.zero("the retry")
	l.replay()
	if got := l.topics[first.Topic].groups["billing"].Offsets[0]; got != 1 {
		t.Errorf("the group is at %d", got)
	}
}

func TestAFillerMovesOnlyTheQueuesThatGetAMessage(t *testing.T) {
	l, second := newTail(t), QueueID{orders.ID, 1}
	l.send(first, "one", "two", "three")
	l.zero("two")
	l.replay()
	l.want(first, "0:one +:three")
	if q, _ := l.Queue(second); q.Next != 0 || !q.AtEnd(2) {
		t.Errorf("the idle queue is %+v", q)
	}
	l.reconcile()
	must(t, l.ChangeTopics(TopicChanges{Drop: []string{"orders"}, Put: []Topic{
		{ID: 2, Name: "orders", ReadQueues: 2, WriteQueues: 2, Writable: true}, {ID: 3, Name: "new", ReadQueues: 1, WriteQueues: 1, Writable: true},
	}}))
	l.reopen()
	l.append(QueueID{2, 1}, 0, "successor")
	l.append(QueueID{3, 0}, 0, "fresh")
	l.want(QueueID{2, 1}, "+:successor")
	l.want(QueueID{3, 0}, "0:fresh")
}

func TestScheduledMessagesAreDeliveredOnceWhicheverCopyIsDamaged(t *testing.T) {
	for _, c := range []struct {
		flip, zero, want string
		stillScheduled   int64
	}{
		{flip: "original", want: "0:release 1:after"},
		{zero: "original", want: "+:release +:after"},
		{flip: "release", want: "1:after", stillScheduled: 1},
	} {
		l := newTail(t)
		original := l.record(first, "original", DeliveryOptions{NotBefore: 5})
		l.record(first, "release", DeliveryOptions{Releases: original})
		l.record(first, "duplicate", DeliveryOptions{Releases: original})
		l.send(first, "after")
		if c.flip != "" {
			l.flip(c.flip)
		} else {
			l.zero(c.zero)
		}
		l.replay()
		l.want(first, c.want)
		if delayed, _ := l.ScheduledCounts(orders.ID); delayed != c.stillScheduled {
			t.Errorf("%+v: %d are scheduled", c, delayed)
		}
	}
}

func TestALostHalfMessageStaysRolledBack(t *testing.T) {
	l := newTail(t)
	half := l.record(first, "half", DeliveryOptions{CheckAt: 5})
	l.add(func(b *Batch) { b.Drop(half) })
	l.record(first, "late commit", DeliveryOptions{Releases: half})
	l.flip("half")
	l.replay()
	l.want(first, "")
}

func TestIdempotentBatchesAreSalvaged(t *testing.T) {
	for _, c := range []struct {
		name   string
		torn   bool
		damage func(*tail, string)
		resend []func(*Batch)
		want   string
	}{
		{"a flip", false, (*tail).flip, []func(*Batch){idempotent(0, "one", "two", "three"), idempotent(4, "five")}, "0:one 2:three 3:four 4:five"},
		{"zeros", false, (*tail).zero, []func(*Batch){idempotent(3, "four"), idempotent(4, "five")}, "0:one +:three +:four +:five"},
		{"a torn byte", true, (*tail).flip, []func(*Batch){idempotent(0, "one", "two", "three"), idempotent(3, "four")}, "+:one +:two +:three +:four"},
		{"a torn sector", true, (*tail).zero, []func(*Batch){idempotent(0, "one", "two", "three"), idempotent(3, "four")}, "+:one +:two +:three +:four"},
	} {
		l := newTail(t)
		l.add(idempotent(0, "one", "two", "three"))
		l.add(idempotent(3, "four"))
		l.torn = c.torn
		c.damage(l, "two")
		l.replay()
		l.reconcile()
		for _, fill := range c.resend {
			var b Batch
			fill(&b)
			if err := l.store(&b)[0].Err; err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
		}
		l.want(first, c.want)
	}
}

func TestRecordsOutliveTheLostChangesToTheirTopics(t *testing.T) {
	l := newTail(t)
	l.json(changeTopicsType, `{"put":["payments, more queues for orders, and the retries of billing"]}`)
	l.zero("payments")
	l.json(changeTopicsType, `{"put":[{"name":"%RETRY%audit","read":1,"write":1,"writable":true}]}`)
	l.send(QueueID{9, 3}, "payment")
	l.send(QueueID{orders.ID, 5}, "order")
	l.send(QueueID{Topic: firstLocalTopic}, "retry")
	l.replay()
	l.reconcile(Topic{ID: 9, Name: "payments", ReadQueues: 4, WriteQueues: 4})
	l.reopen()

	l.want(QueueID{l.Topic("payments").ID, 3}, "+:payment")
	l.want(QueueID{orders.ID, 5}, "+:order")
	l.want(QueueID{Topic: l.Topic("%DLQ%salvaged-0").ID}, "+:retry")
	l.want(QueueID{Topic: l.Topic("%RETRY%audit").ID}, "")
	if len(l.Topics()) != 4 || l.Unreconciled() != 0 {
		t.Errorf("there are %d topics, and the damage at %d is left", len(l.Topics()), l.Unreconciled())
	}
}

func TestACommandThatIsNoMessageIsRestored(t *testing.T) {
	l := newTail(t)
	l.json(changeTopicsType, `{"put":[{"id":2,"name":"payments"}]}`)
	l.flip("payments")
	if report := l.replay(); report != (replica.Salvaged{}) || l.Topic("payments") == nil {
		t.Errorf("the report is %+v, and the topic %v", report, l.Topic("payments"))
	}
}

func TestCommandsInsideABodyAreNotObeyed(t *testing.T) {
	l := newTail(t)
	l.send(first, string(command.Append(command.Append(nil, changeTopicsType, []byte(`{"drop":["orders"]}`)), recordType, []byte("junk"))), "after")
	clear(l.payload[:command.HeaderBytes])
	l.replay()
	l.want(first, "+:after")
}

func TestAnExpiryFromBeforeTheSalvageLeavesTheMovedMessagesReadable(t *testing.T) {
	l := newTail(t)
	l.send(first, "one", "two", "three")
	end := l.LogEnd() + command.Position(len(l.payload))
	l.payload = command.Append(l.payload, expireType, appendExpiry(nil, first, QueueState{Min: 3, HeadPosition: end}))
	l.zero("two")
	l.replay()
	if q, _ := l.Queue(first); q.HeadPosition > l.listAll(first)[0].position {
		t.Errorf("the queue %+v would let its first message be trimmed", q)
	}
}

func TestEveryStretchOfZerosLeavesWholeCommands(t *testing.T) {
	l := newTail(t)
	l.add(idempotent(0, "a", "b"))
	l.json(forgetGroupType, `"g"`)
	l.add(func(b *Batch) { b.BeginSkip(Skip{1, 1}) })
	l.send(first, "c")
	whole := l.payload
	for from := range whole {
		for _, to := range []int{from + 1, from + 12, len(whole)} {
			l.payload, l.torn = slices.Clone(whole[:max(min(to, len(whole)), len(whole)-from%15)]), from%2 == 0
			clear(l.payload[from:min(to, len(l.payload))])
			l.replay()
			l.reconcile()
		}
	}
}
