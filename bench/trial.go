package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
	"github.com/gantrymq/gantry/bench/internal/server"
)

// indexTimeout is how long a wait for messages to become readable may go without progress.
const indexTimeout = time.Minute

// trial is one running server, and the things that phases do to it.
type trial struct {
	*bench
	setup  setup
	server *server.Server

	warmed   map[warmup]bool // the loads that the server has had
	trickled bool            // the Kafka suite has warmed the server up
}

func newTrial(b *bench, s setup, srv *server.Server) *trial {
	return &trial{bench: b, setup: s, server: srv, warmed: map[warmup]bool{}}
}

func (t *trial) record(metric report.Metric, value float64) {
	log.Printf("  %s: %s", metric.Name, metric.Unit.Format(value))
	t.figures.Add(t.setup.key(metric), value)
}

func (t *trial) admin() load.Admin {
	return load.Admin{Broker: t.server.Broker, Connections: connections, Protocol: t.protocol()}
}

func (t *trial) protocol() load.Protocol {
	if t.setup.server == nats {
		return load.JetStream
	}
	return load.RocketMQ
}

// destination is some topics and what they must hold.
type destination struct {
	load.Topics
	shape        load.Shape
	blocking     bool // its senders each wait for their answer
	acknowledged int64
	rare         int64   // of those, with the rare tag
	ends         []int64 // of each queue; they add up to acknowledged
}

// createTopic creates a topic, except on the floor, which has none.
func (t *trial) createTopic(ctx context.Context, name string, queues int) (*destination, error) {
	created := &destination{Topics: load.Topics{Names: []string{name}, Queues: queues}}
	if t.setup.server == floor {
		return created, nil
	}
	_, err := t.admin().CreateTopics(ctx, created.Topics, 0)
	return created, err
}

func (t *trial) producer(to *destination) load.Producer {
	p := load.Producer{Broker: t.server.Broker, Protocol: t.protocol(), Topics: to.Topics, Shape: to.shape}
	p.Connections, p.InFlight = connections, inFlight
	if to.blocking {
		p.Connections, p.InFlight = blockingSenders, 1
	}
	return p
}

// send sends up to limit, and waits until all that was acknowledged is readable.
func (t *trial) send(ctx context.Context, to *destination, limit load.Limit) (load.Sent, error) {
	sent, err := t.post(ctx, to, limit)
	if err != nil || t.setup.server == floor {
		return sent, err
	}
	return sent, awaitReadable(ctx, t.admin(), to)
}

// post sends up to limit.
func (t *trial) post(ctx context.Context, to *destination, limit load.Limit) (load.Sent, error) {
	sent, err := t.producer(to).Send(ctx, limit)
	if err != nil {
		return sent, err
	}
	if sent.Refused > 0 {
		refusals := fmt.Sprintf("%v refused %d sends, the first with %s", t.setup, sent.Refused, sent.FirstRefusal)
		if sent.Acknowledged == 0 {
			return sent, fmt.Errorf("nothing was acknowledged: %s", refusals)
		}
		t.notef("%s", refusals)
	}
	to.acknowledged, to.rare = to.acknowledged+sent.Acknowledged, to.rare+sent.Rare
	return sent, nil
}

// timeSends sends for -duration or up to maxMessages. The rate counts acknowledgements. With one topic, the CPU
// times run on until all of them are readable, so that indexing after the acknowledgement is paid for too.
// With many, asking for the end of every queue would outweigh that.
func (t *trial) timeSends(ctx context.Context, profile string, to *destination, maxMessages int64) (timed, error) {
	send, many := t.send, len(to.Names) > 1
	if many {
		send = t.post
	}
	result, err := t.time(ctx, profile, func() (int64, time.Duration, error) {
		sent, err := send(ctx, to, load.Limit{Duration: t.opts.duration, Messages: maxMessages})
		return sent.Acknowledged, sent.Elapsed, err
	})
	if err == nil && result.elapsed < t.opts.duration {
		t.notef("%v reached -disk after %v of %s", t.setup, result.elapsed.Round(time.Millisecond), profile)
	}
	if err == nil && many {
		err = awaitReadable(ctx, t.admin(), to)
	}
	return result, err
}

// fill creates a backlog of that many messages.
func (t *trial) fill(ctx context.Context, messages int64) (*destination, error) {
	backlog, err := t.createTopic(ctx, "bench_backlog", queues)
	if err != nil {
		return nil, err
	}
	backlog.shape.RareOneIn = rareOneIn
	_, err = t.send(ctx, backlog, load.Limit{Messages: messages})
	return backlog, err
}

// awaitReadable waits until the queues hold just as many messages as were
// acknowledged. Apache indexes a message after acknowledging it, and can lag.
func awaitReadable(ctx context.Context, admin load.Admin, in *destination) (err error) {
	for before, progressed := int64(0), time.Now(); ; {
		in.ends, err = admin.Ends(ctx, in.Topics)
		if err != nil {
			return err
		}
		var readable int64
		for _, end := range in.ends {
			readable += end
		}
		if readable == in.acknowledged {
			return nil
		}
		if readable > before {
			before, progressed = readable, time.Now()
		}
		if readable > in.acknowledged || time.Since(progressed) > indexTimeout {
			return fmt.Errorf("the queues hold %d messages, but %d were acknowledged", readable, in.acknowledged)
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// read goes through the whole of one topic, as often as it takes to fill span and at least
// once. It returns how many of its messages it got through, wanted or not, and how long that took.
func (t *trial) read(ctx context.Context, from *destination, onlyRare bool, span time.Duration) (messages int64, reading time.Duration, _ error) {
	group := load.Group{
		Broker: t.server.Broker, Protocol: t.protocol(), Topic: from.Names[0], Members: connections,
		OnlyRare: onlyRare, BodyBytes: from.shape.BodyBytes,
	}
	for start := time.Now(); messages == 0 || time.Since(start) < span; {
		received, err := group.Read(ctx, from.ends)
		if err != nil {
			return 0, 0, err
		}
		if onlyRare && received.Messages != from.rare {
			return 0, 0, fmt.Errorf("got %d of the %d messages with the rare tag", received.Messages, from.rare)
		}
		messages += from.acknowledged
		reading += received.Elapsed
	}
	return messages, reading, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
