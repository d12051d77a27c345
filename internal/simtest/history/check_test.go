package history

import (
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/testkit"
)

var orders, retired = Queue{"broker-a", "orders", 0}, Queue{"broker-a", "orders", 1}

func replica(name string, ids ...string) Replica {
	r := Replica{Name: name, Queues: []Queue{orders}}
	for offset, id := range ids {
		r.Messages = append(r.Messages, Message{orders.At(int64(offset)), id})
	}
	return r
}

// hold makes every replica hold these messages, and forgets what consumers saw.
func hold(h *History, ids ...string) {
	h.Replicas, h.Deliveries, h.Consumed = []Replica{replica("one", ids...), replica("two", ids...)}, nil, nil
}

// sound has a case of everything, and no violation.
func sound() *History {
	h := &History{
		Sends: []Send{
			{ID: "a", Span: Span{1, 3}, Outcome: Acknowledged, Place: orders.At(0), Stream: "first", Sequence: 1},
			{ID: "b", Span: Span{1, 3}, Outcome: Acknowledged, Place: orders.At(1), Stream: "first", Sequence: 2},
			{ID: "late", Span: Span{4, 5}, Outcome: Unknown, Stream: "first", Sequence: 3},
			{ID: "never", Span: Span{4, 5}, Outcome: Unknown, Stream: "first", Sequence: 4},
			{ID: "c", Span: Span{6, 7}, Outcome: Acknowledged, Place: orders.At(2), Stream: "second", Sequence: 5},
			{ID: "refused", Span: Span{8, 9}, Outcome: Refused, Stream: "second", Sequence: 6},
			{ID: "timer", Span: Span{1, 2}, Outcome: Acknowledged, Place: orders.At(0), Scheduled: true, NotBefore: 100},
			{ID: "undone", Span: Span{1, 2}, Outcome: Acknowledged, Place: orders.At(0), Scheduled: true, RolledBack: true},
			{ID: "shrunk", Span: Span{8, 9}, Outcome: Acknowledged, Place: retired.At(0), Stream: "second", Sequence: 7},
			{ID: "destroyed", Span: Span{20, 21}, Outcome: Acknowledged, Place: orders.At(9), Stream: "third"},
		},
		Commits:   []Commit{{Span{4, 5}, orders.At(1), true}, {Span{6, 7}, orders.At(2), false}, {Span{8, 9}, orders.At(3), true}},
		Resumes:   []OffsetReply{{Span{6, 7}, orders.At(1)}, {Span{10, 11}, orders.At(3)}, {Span{12, 13}, orders.At(2)}},
		Ends:      []OffsetReply{{Span{6, 8}, orders.At(2)}},
		LockHolds: []LockHold{{Span{1, 4}, orders, "x"}, {Span{5, 8}, orders, "y"}, {Span{1, 8}, retired, "z"}},
		Catalog: []CatalogCall{
			{Span: Span{1, 4}, Verb: Create, Value: "1", Outcome: Acknowledged},
			{Span: Span{2, 3}, Verb: Create, Value: "2", Outcome: Refused},
			{Span: Span{5, 6}, Verb: Update, Value: "late", Outcome: Unknown},
			{Span: Span{5, 6}, Verb: Update, Value: "never", Outcome: Unknown},
			{Span: Span{7, 8}, Verb: Read, Found: "1", Outcome: Acknowledged},
			{Span: Span{9, 10}, Verb: Delete, Found: "late", Outcome: Acknowledged},
			{Span: Span{11, 12}, Verb: Read, Outcome: Refused},
			{Span: Span{7, 8}, Row: "other", Verb: Create, Value: "3", Outcome: Acknowledged},
		},
		Destroyed: []Message{{orders.At(9), "destroyed"}},
	}
	hold(h, "a", "b", "c", "late", "timer")
	for _, m := range append(h.Replicas[0].Messages, Message{retired.At(0), "shrunk"}) {
		h.Deliveries = append(h.Deliveries, Delivery{m, 100})
	}
	h.Consumed = []string{"orders"}
	return h
}

func TestUnknownWritesMayLandLateOrNever(t *testing.T) { testkit.Must(t, Check(sound())) }

func TestEachPlantedFaultIsCaught(t *testing.T) {
	for _, c := range []struct {
		name  string
		want  Kind
		plant func(*History)
	}{
		{"an acknowledged send is gone", Lost, func(h *History) { h.Destroyed = nil }},
		{"a timer never fires", Lost, func(h *History) { hold(h, "a", "b", "c", "late") }},
		{"an unknown send was delivered and is gone", Lost, func(h *History) { h.Deliveries[3].Message = Message{orders.At(5), "never"} }},
		{"a replica lacks what another served", Lost, func(h *History) { h.Replicas[0] = replica("one", "a", "b", "c", "late", "timer", "never") }},
		{"a shrink drops an unread message", Undelivered, func(h *History) { h.Deliveries = h.Deliveries[:5] }},
		{"a consumer is taken past a message", Undelivered, func(h *History) { h.Deliveries = h.Deliveries[1:] }},
		{"two sends are given one offset", Collision, func(h *History) { h.Sends[1].Place.Offset = 0 }},
		{"a destroyed message's offset is given again", Collision, func(h *History) { h.Sends[9].Place.Offset = 3 }},
		{"a consumer saw another message", Collision, func(h *History) { h.Deliveries[0].ID = "never" }},
		{"replicas differ", Collision, func(h *History) { h.Replicas[1].Messages[3].ID = "never" }},
		{"a message has moved", Duplicate, func(h *History) { h.Sends[4].Place.Offset = 7 }},
		{"a timer fires twice", Duplicate, func(h *History) { hold(h, "a", "b", "c", "late", "timer", "timer") }},
		{"a timer fires early", Early, func(h *History) { h.Deliveries[4].At = 99 }},
		{"a refused send is stored", Forbidden, func(h *History) { hold(h, "a", "b", "c", "late", "timer", "refused") }},
		{"a rollback is delivered", Forbidden, func(h *History) { hold(h, "a", "b", "c", "late", "timer", "undone") }},
		{"a body is garbled", Changed, func(h *History) { hold(h, "a", "b", "c", "lafe", "timer") }},
		{"a pipeline is swapped", Reordered, func(h *History) { hold(h, "a", "b", "c", "never", "late", "timer") }},
		{"a send overtakes an acknowledged one", Reordered, func(h *History) { h.Sends[4].Span = Span{-2, -1} }},
		{"a commit is forgotten", WentBack, func(h *History) { h.Resumes[1].Place.Offset = 1 }},
		{"a group is moved ahead", JumpedAhead, func(h *History) { h.Resumes[0].Place.Offset = 3 }},
		{"a queue shrinks", WentBack, func(h *History) { h.Ends[0].Place.Offset = 1 }},
		{"a lock is given twice", TwoHolders, func(h *History) { h.LockHolds[1].Began = 3 }},
		{"two creations succeed", NotLinearizable, func(h *History) { h.Catalog[1].Outcome = Acknowledged }},
		{"a refused creation is stored", NotLinearizable, func(h *History) { h.Catalog[4].Found = "2" }},
		{"a deleted row is read", NotLinearizable, func(h *History) { h.Catalog[6].Outcome, h.Catalog[6].Found = Acknowledged, "late" }},
		{"a row is forgotten", NotLinearizable, func(h *History) { h.Catalog[4].Outcome = Refused }},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := sound()
			c.plant(h)
			testkit.WantError(t, Check(h), string(c.want))
		})
	}
}

func TestOnlyCommitsBetweenADestroyedMessageAndItsSalvageMayBeDropped(t *testing.T) {
	check := func(sent, salvaged time.Duration) error {
		h := sound()
		h.Sends[9].Span = Span{sent, 21}
		h.Resumes[1].Place.Offset = 1 // after the commit of 3, from 8 to 9
		h.Resumes[1].Span, h.Salvages = Span{30, 31}, []Salvage{{orders.Broker, salvaged}}
		return Check(h)
	}
	testkit.Must(t, check(7, 25))
	for _, err := range []error{check(20, 25), check(7, 7), check(7, 35)} {
		testkit.WantError(t, err, string(WentBack))
	}
}

func TestEachEventIsPrintedOnALine(t *testing.T) {
	var text strings.Builder
	testkit.Must(t, sound().Print(&text))
	const want = `commit {"Began":6,"Ended":7,"Place":{"Queue":{"Broker":"broker-a","Topic":"orders","Index":0},"Offset":2},"Acknowledged":false}`
	if !strings.Contains(text.String(), "\n"+want+"\n") {
		t.Fatalf("no line is %s in\n%s", want, &text)
	}
}
