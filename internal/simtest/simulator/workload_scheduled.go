package simulator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

func init() {
	workloads = append(workloads,
		workload{"timers", 40, scheduledWorkload("timers", (*scheduler).sendTimer)},
		workload{"transactions", 40, scheduledWorkload("transactions", (*scheduler).sendTransaction)})
}

// A scheduler sends messages that enter their queue later.
type scheduler struct {
	*rawclient.Recorder
	queue        history.Queue
	transactions map[string]history.Send // by id
}

func scheduledWorkload(topic string, send func(*scheduler, *rand.Rand)) func(*round, *rand.Rand) error {
	return func(r *round, draw *rand.Rand) error {
		broker := pick(draw, r.shape.brokers()...)
		queues, err := r.createLedger(broker, topic, 1)
		if err != nil {
			return err
		}
		s := &scheduler{r.newRecorder(topic, broker), queues[0], map[string]history.Send{}}
		s.Decide = s.decide
		r.repeat(topic, time.Second, func(draw *rand.Rand) { send(s, draw) })
		r.finishWith("none of the "+topic+" is left", func() error {
			if len(s.transactions) > 0 {
				s.Call(rawclient.ProducerHeartbeat())
			}
			return r.nothingScheduled(s.queue)
		})
		// The consumer waits at the end of the queue, and so sees most messages as they come.
		r.follow(queues, 4*timeStep).wait = longPoll
		return nil
	}
}

// newSend returns a send that may be delivered only after some time.
func (s *scheduler) newSend(after time.Duration) history.Send {
	return history.Send{ID: s.NextID(), Place: s.queue.At(0), Scheduled: true, NotBefore: s.Clock().Add(after).UnixMilli()}
}

func (s *scheduler) store(send history.Send, properties ...string) *rawclient.Answer {
	began := s.Seen.Now()
	answer := s.Call(rawclient.Send(s.queue, send.ID, properties...))
	send.Span, send.Outcome = s.Seen.Since(began), answer.Outcome()
	history.Add(s.Seen, &s.Seen.Sends, send)
	return answer
}

func (s *scheduler) sendTimer(draw *rand.Rand) {
	send := s.newSend(between(draw, timeStep, 5*time.Second))
	s.store(send, message.DeliverAtHeader, strconv.FormatInt(send.NotBefore, 10))
}

// sendTransaction decides half of its transactions at once, and leaves the others for the broker to ask about.
func (s *scheduler) sendTransaction(draw *rand.Rand) {
	send := s.newSend(pick(draw, 0, between(draw, timeStep, 3*time.Second)))
	send.RolledBack = draw.IntN(2) == 0
	s.transactions[send.ID] = send
	answer := s.store(send, message.HalfHeader, "true", message.ProducerGroupHeader, rawclient.ProducerGroup)
	if answer.Is(remoting.Success) {
		s.Call(rawclient.EndTransaction(send.ID, answer.Position(), s.decide(send.ID)))
	}
}

func (s *scheduler) decide(id string) rawclient.Decision {
	switch send, known := s.transactions[id]; {
	case !known, s.Clock().UnixMilli() < send.NotBefore:
		return rawclient.Undecided
	case send.RolledBack:
		return rawclient.Rollback
	}
	return rawclient.Commit
}

func (r *round) nothingScheduled(q history.Queue) error {
	return r.operate(q.Broker, func(ctx context.Context, o *admin.Operator) error {
		t, err := o.DescribeTopic(ctx, q.Topic)
		if err == nil && (t.Delayed+t.HalfMessages > 0 || len(t.Absent) > 0) {
			err = fmt.Errorf("%d timers and %d transactions wait, and %q is absent", t.Delayed, t.HalfMessages, t.Absent)
		}
		return err
	})
}
