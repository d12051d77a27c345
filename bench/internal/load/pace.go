package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
)

// ErrRefused ends a paced run, whose readers would wait for ever for what was not stored.
var ErrRefused = errors.New("sends were refused")

// epoch keeps the times in bodies on the monotonic clock.
var epoch = time.Now()

func putTime(body []byte, t time.Time) { binary.BigEndian.PutUint64(body, uint64(t.Sub(epoch))) }

func ageOf(body []byte) time.Duration {
	return time.Since(epoch) - time.Duration(binary.BigEndian.Uint64(body))
}

// Latencies sends to one topic at an even rate a second for about span, while a group that starts
// at the queues' ends reads along. It returns, shortest first, how long each message took from when it
// should have been sent, so that a server which holds up the sender gains nothing by it.
func (p Producer) Latencies(ctx context.Context, starts []int64, rate int, span time.Duration) ([]time.Duration, error) {
	// Whole tours of the queues by every connection, so that the readers know where to stop.
	tours := max(int64(span.Seconds()*float64(rate))/int64(p.Connections*len(starts)), 1)
	ends := slices.Clone(starts)
	for queue := range ends {
		ends[queue] += tours * int64(p.Connections)
	}
	ages := make([][]time.Duration, p.Connections)
	group := Group{
		Broker: p.Broker, Protocol: p.Protocol, Topic: p.Topics.Names[0], Members: p.Connections, BodyBytes: p.Shape.BodyBytes, starts: starts,
		onBody: func(member int, body []byte) { ages[member] = append(ages[member], ageOf(body)) },
		alongside: func(ctx context.Context) error {
			sent, err := p.pace(ctx, tours*int64(len(starts)), time.Second/time.Duration(rate))
			if err == nil && sent.Refused > 0 {
				err = fmt.Errorf("%w: %d of them, the first with %s", ErrRefused, sent.Refused, sent.FirstRefusal)
			}
			return err
		},
	}
	_, err := group.Read(ctx, ends)
	return slices.Sorted(slices.Values(slices.Concat(ages...))), err
}

// pace sends some messages on each connection, one at every interval and by the connections
// in turn, however many are unanswered.
func (p Producer) pace(ctx context.Context, each int64, interval time.Duration) (Sent, error) {
	return p.drive(ctx, 1, func(senders []*sender, i int) error {
		if i < len(senders) {
			return senders[i].await(each)
		}
		due := time.Now()
		for range each {
			for _, s := range senders {
				due = due.Add(interval)
				host.SleepUntil(due)
				if err := s.line.post(1, due); err != nil {
					return fmt.Errorf("send: %w", err)
				}
			}
		}
		return nil
	})
}

// await counts the replies to messages that another goroutine posts.
func (s *sender) await(messages int64) error {
	for s.inFlight = messages; s.inFlight > 0; {
		if err := s.conn.extendDeadline(); err != nil {
			return err
		}
		if err := s.collectReplies(); err != nil {
			return err
		}
	}
	return nil
}
