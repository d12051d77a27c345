package rawclient

import (
	"fmt"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
)

// A Recorder is a RocketMQ client that adds what it does and sees to a history.
type Recorder struct {
	RocketMQ
	Name  string // unique in the history
	Seen  *history.History
	Clock func() time.Time // the wall clock that is furthest ahead

	sent int
}

// NextID returns an id that no other message has.
func (c *Recorder) NextID() string {
	c.sent++
	return fmt.Sprintf("%s-%d", c.Name, c.sent)
}

// Produce pipelines a request for each size, as a batch unless the size is 1. It returns the last answer.
func (c *Recorder) Produce(q history.Queue, sizes ...int) (last *Answer) {
	sequence, batches := c.sent, make([][]string, len(sizes))
	var requests []*remoting.Command
	for i, size := range sizes {
		for range size {
			batches[i] = append(batches[i], c.NextID())
		}
		if size == 1 {
			requests = append(requests, Send(q, batches[i][0], "KEYS", c.Name))
		} else {
			requests = append(requests, SendBatch(q, batches[i]))
		}
	}
	began := c.Seen.Now()
	answers := c.Pipeline(requests...)
	s := history.Send{Span: c.Seen.Since(began), Stream: fmt.Sprintf("%s/%d", c.Name, c.Connections), Sequence: sequence}
	for i, answer := range answers {
		s.Outcome, s.Place = answer.Outcome(), q.At(0)
		if s.Outcome == history.Acknowledged {
			s.Place.Queue.Index, s.Place.Offset = int(answer.Number("queueId")), answer.Number("queueOffset")
		}
		for _, s.ID = range batches[i] {
			s.Sequence++
			history.Add(c.Seen, &c.Seen.Sends, s)
			s.Place.Offset++
		}
	}
	return answers[len(answers)-1]
}

// pull returns the answer, its records and the place to go on from. A message that was destroyed on purpose may be
// unreadable, and is then stepped over, as an operator would.
func (c *Recorder) pull(from history.Place, maxMessages int64, wait time.Duration) (_ *Answer, records []Record, next history.Place) {
	answer := c.Call(Pull(from, maxMessages, wait.Milliseconds()))
	switch {
	case answer.Is(remoting.Success), answer.Is(remoting.PullOffsetMoved), answer.Is(remoting.PullRetryImmediately):
		return answer, answer.Records(), from.Queue.At(answer.Number("nextBeginOffset"))
	case answer.Is(remoting.SystemError) && c.Seen.IsDestroyed(from):
		from.Offset++
	}
	return answer, nil, from
}

// Consume pulls from a place, and returns the answer and the place to go on from.
func (c *Recorder) Consume(from history.Place, maxMessages int64, wait time.Duration) (*Answer, history.Place) {
	answer, records, next := c.pull(from, maxMessages, wait)
	NoteDeliveries(c.Seen, from.Queue, records, c.Clock())
	return answer, next
}

// NoteDeliveries adds to a history the records that a consumer was given.
func NoteDeliveries(h *history.History, q history.Queue, records []Record, at time.Time) {
	for _, r := range records {
		history.Add(h, &h.Deliveries, history.Delivery{Message: history.Message{Place: q.At(r.Offset), ID: r.ID}, At: at.UnixMilli()})
	}
}

// Commit stores the group's offset, and reports whether that was acknowledged.
func (c *Recorder) Commit(at history.Place) bool {
	began := c.Seen.Now()
	stored := c.Call(CommitOffset(at)).Is(remoting.Success)
	history.Add(c.Seen, &c.Seen.Commits, history.Commit{Span: c.Seen.Since(began), Place: at, Acknowledged: stored})
	return stored
}

// AskResume asks where the group is to go on, and reports whether it was told.
func (c *Recorder) AskResume(q history.Queue) bool {
	return c.askOffset(&c.Seen.Resumes, q, AboutQueue(remoting.QueryConsumerOffset, q).With("setZeroIfNotFound", "false"))
}

// AskEnd asks where a queue ends, and reports whether it was told.
func (c *Recorder) AskEnd(q history.Queue) bool {
	return c.askOffset(&c.Seen.Ends, q, AboutQueue(remoting.GetMaxOffset, q))
}

func (c *Recorder) askOffset(list *[]history.OffsetReply, q history.Queue, request *remoting.Command) bool {
	began := c.Seen.Now()
	answer := c.Call(request)
	told := answer.Is(remoting.Success) || answer.Is(remoting.QueryNotFound)
	if told {
		history.Add(c.Seen, list, history.OffsetReply{Span: c.Seen.Since(began), Place: q.At(answer.Number("offset"))})
	}
	return told
}

// ReadReplica returns all that the client's node serves of some queues, and notes their offsets.
func (c *Recorder) ReadReplica(name string, queues []history.Queue) (history.Replica, error) {
	replica := history.Replica{Name: name, Queues: queues}
	for _, q := range queues {
		if !c.AskResume(q) || !c.AskEnd(q) {
			return replica, fmt.Errorf("the offsets of %+v were not given", q)
		}
		for at := q.At(0); ; {
			answer, records, next := c.pull(at, 1024, 0)
			if answer.Is(remoting.PullNotFound) {
				break
			}
			if next.Offset <= at.Offset {
				return replica, fmt.Errorf("a pull at %v was answered with %+v", at, answer)
			}
			for _, r := range records {
				replica.Messages = append(replica.Messages, history.Message{Place: q.At(r.Offset), ID: r.ID})
			}
			at = next
		}
	}
	return replica, nil
}
