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

// indexTimeout is how long acknowledged messages may take to become readable.
const indexTimeout = time.Minute

// trial is one running server, and the things that phases do to it.
type trial struct {
	*bench
	setup  setup
	server *server.Server
}

func (t *trial) record(metric report.Metric, value float64) {
	log.Printf("  %s: %s", metric.Name, metric.Unit.Format(value))
	t.figures.Add(t.setup.key(metric), value)
}

func (t *trial) warmupTime() time.Duration {
	if t.setup.server == apache {
		return t.opts.apacheWarmup
	}
	return t.opts.warmup
}

// topic is a topic and what it must hold.
type topic struct {
	load.Topic
	acknowledged int64
	ends         []int64 // of each queue; they add up to acknowledged
}

// createTopic creates a topic, except on the floor, which has none.
func (t *trial) createTopic(ctx context.Context, name string) (*topic, error) {
	created := &topic{Topic: load.Topic{Broker: t.server.Broker, Name: name, Queues: queues}}
	if t.setup.server == floor {
		return created, nil
	}
	return created, created.Create(ctx)
}

// send sends up to limit, and waits until all that was acknowledged is readable.
func (t *trial) send(ctx context.Context, to *topic, limit load.Limit) (load.Sent, error) {
	sent, err := load.Producer{Topic: to.Topic, Connections: connections, InFlight: inFlight}.Send(ctx, limit)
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
	to.acknowledged += sent.Acknowledged
	if t.setup.server == floor {
		return sent, nil
	}
	return sent, to.awaitReadable(ctx)
}

// warmUp sends for the warm-up time or up to maxMessages, and returns the rate
// that it ended at. It logs each stretch, to show whether the rate has levelled off.
func (t *trial) warmUp(ctx context.Context, to *topic, maxMessages int64) (float64, error) {
	const stretch = 10 * time.Second
	var rate float64
	for left := t.warmupTime(); left > 0 && to.acknowledged < maxMessages; left -= stretch {
		sent, err := t.send(ctx, to, load.Limit{Duration: min(left, stretch), Messages: maxMessages - to.acknowledged})
		if err != nil {
			return 0, err
		}
		rate = sent.Rate()
		log.Printf("  warming up: %s", report.PerSecond.Format(rate))
	}
	return rate, nil
}

// fill creates a backlog of that many messages.
func (t *trial) fill(ctx context.Context, messages int64) (*topic, error) {
	backlog, err := t.createTopic(ctx, "bench_backlog")
	if err != nil {
		return nil, err
	}
	_, err = t.send(ctx, backlog, load.Limit{Messages: messages})
	return backlog, err
}

// awaitReadable waits until the queues hold just as many messages as were
// acknowledged. Apache indexes a message after acknowledging it, and can lag.
func (t *topic) awaitReadable(ctx context.Context) (err error) {
	for deadline := time.Now().Add(indexTimeout); ; {
		if t.ends, err = t.Ends(ctx); err != nil {
			return err
		}
		var readable int64
		for _, end := range t.ends {
			readable += end
		}
		if readable == t.acknowledged {
			return nil
		}
		if readable > t.acknowledged || time.Now().After(deadline) {
			return fmt.Errorf("%s holds %d messages, but %d were acknowledged", t.Name, readable, t.acknowledged)
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// read reads the whole topic, as often as it takes to fill span and at least
// once, and returns the messages read a second.
func (t *topic) read(ctx context.Context, span time.Duration) (float64, error) {
	group := load.Group{Topic: t.Topic, Members: connections}
	var messages int64
	var reading time.Duration
	for start := time.Now(); messages == 0 || time.Since(start) < span; {
		elapsed, err := group.Read(ctx, t.ends)
		if err != nil {
			return 0, err
		}
		messages += t.acknowledged
		reading += elapsed
	}
	return float64(messages) / reading.Seconds(), nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
