package query_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/brokertest"
	"github.com/gantrymq/gantry/internal/broker/delayed"
	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/testkit"
)

var (
	orders       = topics.QueueName{Topic: "orders"}
	secondOrders = topics.QueueName{Topic: "orders", Index: 1}
	light        = topics.QueueName{Topic: "%LMQ%alice"}
)

func keyed(body, key string) message.Message {
	m := brokertest.Message(body, message.IDHeader, "id-"+body)
	m.Key = []byte(key)
	return m
}

// find returns the bodies that a query finds, and the ref of the last.
func find(t *testing.T, b *brokertest.Broker, q query.KeyQuery, limit int) (bodies []string, last message.Ref) {
	t.Helper()
	testkit.Must(t, b.Query.Find(q, func(m *broker.Stored) bool {
		bodies = append(bodies, string(m.Body))
		last = m.Ref
		return len(bodies) < limit
	}))
	return bodies, last
}

func TestAMessageByItsOffset(t *testing.T) {
	cases := []struct {
		queue   topics.QueueName
		offset  int64
		want    string
		refusal refusal.Reason
	}{
		{queue: orders, offset: 1, want: "b"},
		{queue: light, want: "b"},
		{queue: orders, offset: 2, refusal: refusal.NoMessage},
		{queue: orders, offset: -1, refusal: refusal.NoMessage},
		{queue: secondOrders, refusal: refusal.NoMessage},
		{queue: topics.QueueName{Topic: "orders", Index: 2}, refusal: refusal.Invalid},
		{queue: topics.QueueName{Topic: "unknown"}, refusal: refusal.NoTopic},
	}
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.CreateTopic("orders", 2)
		b.Send(orders, "a")
		b.SendWith(orders, &message.Handling{LightQueues: []byte(light.Topic)}, brokertest.Message("b"))
		for _, c := range cases {
			what := fmt.Sprintf("offset %d of %v", c.offset, c.queue)
			m, err := b.Query.MessageIn(c.queue, c.offset)
			brokertest.WantRefusal(t, what, err, c.refusal)
			if err == nil {
				brokertest.Want(t, what, string(m.Body), c.want)
			}
		}
	})
}

func TestMessagesByKeyIDAndTime(t *testing.T) {
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		start := time.Now()
		at := func(millis time.Duration) time.Time { return start.Add(millis * time.Millisecond) }
		var refs []message.Ref
		for _, s := range []struct {
			queue     topics.QueueName
			handling  *message.Handling
			body, key string
		}{
			{orders, nil, "a", "k"},
			{secondOrders, nil, "b", "k other"},
			{topics.QueueName{Topic: "refunds"}, nil, "c", "k"},
			{orders, &message.Handling{Delay: time.Hour}, "d", "k"},
			{orders, &message.Handling{LightQueues: []byte(light.Topic)}, "e", "k"},
		} {
			refs = append(refs, b.SendWith(s.queue, s.handling, keyed(s.body, s.key)))
			brokertest.Sleep(time.Millisecond)
		}
		for _, c := range []struct {
			name  string
			query query.KeyQuery
			want  string
		}{
			{"every topic", query.KeyQuery{Key: "k"}, "ecba"},
			{"one topic", query.KeyQuery{Key: "k", Topic: "orders"}, "eba"},
			{"a second key", query.KeyQuery{Key: "other"}, "b"},
			{"an unknown key", query.KeyQuery{Key: "unknown"}, ""},
			{"an id", query.KeyQuery{Key: "id-c", OnlyIDs: true}, "c"},
			{"a key as an id", query.KeyQuery{Key: "k", OnlyIDs: true}, ""},
			{"with delayed messages", query.KeyQuery{Key: "k", WithScheduled: true}, "edcba"},
			{"since", query.KeyQuery{Key: "k", Since: at(1)}, "ecb"},
			{"until", query.KeyQuery{Key: "k", Until: at(2), WithScheduled: true}, "cba"},
			{"one millisecond", query.KeyQuery{Key: "k", Since: at(3), Until: at(3), WithScheduled: true}, "d"},
			{"the next page", query.KeyQuery{Key: "k", Before: refs[2]}, "ba"},
		} {
			got, _ := find(t, b, c.query, 10)
			brokertest.Want(t, c.name, strings.Join(got, ""), c.want)
		}
		for topic, want := range map[string]refusal.Reason{"unknown": refusal.NoTopic, light.Topic: refusal.Unsupported} {
			brokertest.WantRefusal(t, topic, b.Query.Find(query.KeyQuery{Key: "k", Topic: topic}, nil), want)
		}
		b.DeleteTopic("refunds")
		got, _ := find(t, b, query.KeyQuery{Key: "k"}, 10)
		brokertest.Want(t, "after deleting a topic", strings.Join(got, ""), "eba")
	})
}

func TestASearchFindsAMessageOnceWheneverItIsReleased(t *testing.T) {
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		b.SendWith(orders, &message.Handling{Delay: time.Second}, keyed("before", "k"))
		b.SendWith(orders, &message.Handling{Delay: time.Minute}, keyed("during", "k"))
		b.SendWith(orders, &message.Handling{Delay: time.Hour}, keyed("after", "k"))
		brokertest.Sleep(time.Second)
		var got []string
		testkit.Must(t, b.Query.Find(query.KeyQuery{Key: "k", WithScheduled: true}, func(m *broker.Stored) bool {
			got = append(got, fmt.Sprint(string(m.Body), " in ", m.TopicName, ", scheduled: ", m.Scheduled != nil))
			brokertest.Sleep(time.Minute)
			return true
		}))
		brokertest.Want(t, "what was released", len(b.Messages(orders)), 2)
		brokertest.Want(t, "what was found", got, []string{
			"before in orders, scheduled: false", "after in orders, scheduled: true", "during in orders, scheduled: true",
		})
	})
}

func TestPagesOfAKeyCoverEveryMessageOnce(t *testing.T) {
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		var messages []message.Message
		var want []string
		for i := range 50 {
			messages = append(messages, keyed(strconv.Itoa(i), "k"))
			want = append(want, strconv.Itoa(49-i))
		}
		_, err := b.TrySend(produce.Destination{Topic: "orders"}, messages...)
		testkit.Must(t, err)
		for _, c := range []struct{ limit, budget int }{{100, 1 << 30}, {7, 1 << 30}, {100, 20_000}, {100, 1}} {
			var got []string
			q := query.KeyQuery{Key: "k"}
			for more := true; more && len(got) <= len(want); {
				q.Budget = &query.SearchBudget{Left: c.budget}
				page, last := find(t, b, q, c.limit)
				got = append(got, page...)
				q.Before = last
				if q.Budget.Spent {
					q.Before = q.Budget.Reached.Ref
				}
				more = q.Budget.Spent || len(page) == c.limit
			}
			brokertest.Want(t, fmt.Sprintf("%+v", c), got, want)
		}
	})
}

func TestDeadLettersShowWhetherTheyWereResent(t *testing.T) {
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		_, err := b.Query.DeadLetter("billing", 0)
		brokertest.WantRefusal(t, "a group with none", err, refusal.NoMessage)
		state, err := b.Query.DeadLetterQueue("billing")
		testkit.Must(t, err)
		brokertest.Want(t, "its queue is empty", state.Empty(), true)

		b.Send(topics.QueueName{Topic: "%DLQ%billing"}, "a", "b", "c")
		_, err = b.Leader.Produce.Resend(meta.Origin{}, "billing", slices.Values([]int64{0, 2}), 0)
		testkit.Must(t, err)
		for offset, want := range []int64{time.Now().UnixMilli(), 0} {
			letter, err := b.Query.DeadLetter("billing", int64(offset))
			testkit.Must(t, err)
			brokertest.Want(t, fmt.Sprint("the resend of ", offset), letter.ResentAt, want)
		}
		for from, want := range map[int64]int64{0: 1, 1: 1, 2: 3, 9: 1} {
			brokertest.Want(t, fmt.Sprint("the first not resent from ", from), b.Query.FirstNotResent("billing", from), want)
		}
	})
}

func TestAWatchEndsWithTheMessagesThatWereScheduledAtItsStart(t *testing.T) {
	brokertest.Run(t, func(t *testing.T, b *brokertest.Broker) {
		topic := b.CreateTopic("orders", 1)
		b.SendWith(orders, &message.Handling{Delay: time.Second}, brokertest.Message("delayed"))
		half := brokertest.Message("half", message.ProducerGroupHeader, "shop")
		commit := delayed.Decision{Ref: b.SendWith(orders, &message.Handling{Half: true, Delay: 2 * time.Second}, half), Group: "shop", Commit: true}
		watch := b.Query.WatchScheduled()
		b.SendWith(orders, &message.Handling{Delay: time.Hour}, brokertest.Message("too late to be watched"))
		wantDone := func(when string, want bool) {
			var err error
			watch, err = b.Query.UpdateWatch(topic, watch)
			testkit.Must(t, err)
			brokertest.Want(t, "done "+when, watch.Done(), want)
		}
		wantDone("at first", false)
		brokertest.Sleep(time.Second)
		wantDone("with the half message left", false)
		var batch produce.Batch
		testkit.Must(t, b.Leader.Delayed.PrepareDecision(&batch, b.Anonymous(), commit))
		testkit.Must(t, b.Leader.Produce.Store(&batch)[0].Err)
		wantDone("while its copy is delayed", false)
		brokertest.Sleep(time.Second)
		wantDone("once that is delivered", true)
	})
}
