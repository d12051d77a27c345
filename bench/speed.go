package main

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

const (
	blockingSenders = 64 // connections, or threads of the Java client
	pacedRate       = 10_000
	rareOneIn       = 20
	// javaWarmup is for the client's own JVM, whichever the server.
	javaWarmup = 20 * time.Second
)

var sendAllowance = allowance{warm: 25, timed: 75}

// measureIdle records the time to start, and resident memory once the server has been
// left alone for a while.
func measureIdle(ctx context.Context, t *trial) error {
	t.record(startup, t.server.Startup.Seconds())
	if err := sleep(ctx, 3*time.Second); err != nil {
		return err
	}
	resident, err := t.server.PIDs().ResidentBytes()
	if err != nil {
		return err
	}
	t.record(idleMemory, float64(resident))
	return nil
}

// measureSends records the rate and cost of pipelined sends, once the server is warm.
func measureSends(ctx context.Context, t *trial) error {
	topic, err := t.createTopic(ctx, "bench_sends", queues)
	if err != nil {
		return err
	}
	sent, err := t.timeWarmSends(ctx, "send", topic, sendAllowance)
	if err != nil {
		return err
	}
	t.recordRate(sendRate, sent)
	t.record(generatorCPU, sent.each(sent.clientCPU))
	return nil
}

// measureBlockingSends records the rate of senders that each wait for their answer.
func measureBlockingSends(ctx context.Context, t *trial) error {
	topic, err := t.createTopic(ctx, "bench_blocking", queues)
	if err != nil {
		return err
	}
	topic.blocking = true
	sent, err := t.timeWarmSends(ctx, "blocking", topic, sendAllowance)
	if err == nil {
		t.recordRate(blockingRate, sent)
	}
	return err
}

func (t *trial) timeWarmSends(ctx context.Context, profile string, to *destination, allowed allowance) (timed, error) {
	warmRate, err := t.warmUp(ctx, to, t.opts.messages(allowed.warm, to.shape.Bytes()))
	if err != nil {
		return timed{}, err
	}
	sent, err := t.timeSends(ctx, profile, to, t.opts.messages(allowed.timed, to.shape.Bytes()))
	if err == nil {
		t.checkWarm(profile, warmRate, sent.rate())
	}
	return sent, err
}

// measureJavaSends records what the stock Java client's sends cost the server, until they are all readable.
func measureJavaSends(ctx context.Context, t *trial) error {
	topic, err := t.createTopic(ctx, "bench_java", queues)
	if err != nil {
		return err
	}
	producer, err := t.server.StartJavaProducer(ctx, topic.Names[0], blockingSenders, load.BodyBytes)
	if err != nil {
		return err
	}
	defer producer.Stop()
	send := func(span time.Duration) (int64, time.Duration, error) {
		sent, err := producer.Send(span)
		if err != nil {
			return 0, 0, err
		}
		topic.acknowledged += sent
		return sent, span, awaitReadable(ctx, t.admin(), topic)
	}
	if _, _, err := send(max(javaWarmup, t.warmupTime()/2)); err != nil {
		return err
	}
	sent, err := t.time(ctx, "java", func() (int64, time.Duration, error) { return send(t.opts.duration) })
	if err == nil {
		t.recordRate(javaRate, sent)
	}
	return err
}

// measureLatency records how long messages take to reach waiting pulls, under an even load.
// A peer that is too slow for that load gets no figure, and the run goes on.
func measureLatency(ctx context.Context, t *trial) error {
	err := t.timeDeliveries(ctx)
	if errors.Is(err, load.ErrRefused) && t.setup.server != gantry {
		t.notef("%v has no latency for one round, since %v", t.setup, err)
		return nil
	}
	return err
}

// timeDeliveries reads its warm-up to the end first, so that no server starts from behind.
func (t *trial) timeDeliveries(ctx context.Context) error {
	topic, err := t.createTopic(ctx, "bench_latency", queues)
	if err != nil {
		return err
	}
	// A server that cannot keep the pace would take for ever over a long warm-up in one piece.
	for start, span := time.Now(), t.startWarmup(latencyWarmup); time.Since(start) < span; {
		if _, err := t.latencies(ctx, topic, time.Second); err != nil {
			return err
		}
	}
	if err := host.FlushDisk(t.server.Dir); err != nil {
		return err
	}
	return t.profiled(ctx, "latency", func() error {
		sorted, err := t.latencies(ctx, topic, t.opts.duration)
		if err == nil {
			t.record(medianLatency, percentile(sorted, 50))
			t.record(tailLatency, percentile(sorted, 99))
		}
		return err
	})
}

// latencies sends at the paced rate for a span, reads along, and returns how long each message took, shortest first.
func (t *trial) latencies(ctx context.Context, to *destination, span time.Duration) ([]time.Duration, error) {
	if err := awaitReadable(ctx, t.admin(), to); err != nil {
		return nil, err
	}
	sorted, err := t.producer(to).Latencies(ctx, to.ends, pacedRate, span)
	to.acknowledged += int64(len(sorted))
	return sorted, err
}

// measureBareSyncs records what the disk alone takes to sync the messages of the latency phase, at their pace.
// It runs in the floor's folder, and leaves that server idle.
func measureBareSyncs(ctx context.Context, t *trial) error {
	syncs, waits, err := host.BareSyncs(ctx, filepath.Join(t.server.Dir, "bare"), load.BodyBytes, pacedRate, t.opts.duration)
	if err == nil {
		t.record(bareSyncTail, percentile(syncs, 99))
		t.record(bareWaitTail, percentile(waits, 99))
	}
	return err
}

// percentile returns milliseconds.
func percentile(sorted []time.Duration, percent int) float64 {
	return sorted[len(sorted)*percent/100].Seconds() * 1000
}

// measureReads records the rates at which a backlog is read, whole and by its rare tag.
func measureReads(ctx context.Context, t *trial) error {
	backlog, err := t.fill(ctx, t.opts.backlog)
	if err != nil {
		return err
	}
	if err := t.measureRead(ctx, "read", readRate, backlog, false); err != nil {
		return err
	}
	return t.measureRead(ctx, "tag", rareReadRate, backlog, true)
}

// measureRead reads a backlog again and again, first to warm the server and the page cache and then on the clock.
func (t *trial) measureRead(ctx context.Context, profile string, metric report.Metric, backlog *destination, onlyRare bool) error {
	if err := host.FlushDisk(t.server.Dir); err != nil {
		return err
	}
	kind := readWarmup
	if onlyRare {
		kind = tagWarmup
	}
	if _, _, err := t.read(ctx, backlog, onlyRare, t.startWarmup(kind)); err != nil {
		return err
	}
	read, err := t.time(ctx, profile, func() (int64, time.Duration, error) { return t.read(ctx, backlog, onlyRare, t.opts.duration) })
	if err == nil {
		t.recordRate(metric, read)
	}
	return err
}

// measureTenfold fills ten times the backlog and reads it back once, to show whether
// memory grows with what is stored.
func measureTenfold(ctx context.Context, t *trial) error {
	backlog, err := t.fill(ctx, 10*t.opts.backlog)
	if err != nil {
		return err
	}
	_, _, err = t.read(ctx, backlog, false, 0)
	return err
}
