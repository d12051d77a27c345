package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

const (
	mixedTopics = 100
	mixedQueues = connections // of each: one for every member of the group
	coldPasses  = 3           // at least
	// cachedOneIn bounds what may stay in the page cache, as a part of the backlog.
	cachedOneIn = 20
)

var (
	coldReadRate  = report.Metric{Name: "reads from disk", Unit: report.PerSecond}
	coldReadBytes = report.Metric{Name: "bytes from disk over the bodies read", Unit: report.Times}

	errStillCached = errors.New("its files stayed in the page cache")
)

// measureColdReads records the rate at which one topic is read from disk, out of a log in which many are mixed
// message by message. A server that would be read from memory gets no figure, and the run goes on.
func measureColdReads(ctx context.Context, t *trial) error {
	mixed := &destination{Topics: load.Topics{Names: numbered("bench_mixed_", mixedTopics), Queues: mixedQueues}}
	if _, err := t.admin().CreateTopics(ctx, mixed.Topics, 0); err != nil {
		return err
	}
	if _, err := t.send(ctx, mixed, load.Limit{Messages: max(t.opts.backlog, int64(mixed.AllQueues()))}); err != nil {
		return err
	}
	if _, _, err := t.read(ctx, mixed.topic(0), false, t.startWarmup(readWarmup)); err != nil {
		return err
	}

	before, err := t.server.PIDs().DiskReads()
	if err != nil {
		return err
	}
	read, err := t.time(ctx, "cold", func() (int64, time.Duration, error) { return t.readCold(ctx, mixed) })
	if errors.Is(err, errStillCached) {
		t.notef("%v has no read from disk for one round, since %v", t.setup, err)
		return nil
	}
	after, afterErr := t.server.PIDs().DiskReads()
	if err := errors.Join(err, afterErr); err != nil {
		return err
	}
	t.recordRate(coldReadRate, read)
	t.record(coldReadBytes, float64(after-before)/float64(read.messages*load.BodyBytes))
	return nil
}

// readCold reads one topic after another for -duration. Reading one brings its neighbours into
// the page cache, so the server's files are evicted before each, off the clock.
func (t *trial) readCold(ctx context.Context, mixed *destination) (messages int64, reading time.Duration, _ error) {
	for i, start := 1, time.Now(); i <= coldPasses || time.Since(start) < t.opts.duration; i++ {
		if err := t.evict(ctx, mixed.acknowledged*load.BodyBytes/cachedOneIn); err != nil {
			return 0, 0, err
		}
		n, elapsed, err := t.read(ctx, mixed.topic(i%mixedTopics), false, 0)
		if err != nil {
			return 0, 0, err
		}
		messages, reading = messages+n, reading+elapsed
	}
	return messages, reading, nil
}

// evict leaves at most some bytes of the server's files in the page cache. It tries
// again, since the kernel passes over pages that are in use or still being read ahead.
func (t *trial) evict(ctx context.Context, maxCached int64) error {
	const tries, pause = 20, 100 * time.Millisecond
	for try := 1; ; try++ {
		cached, err := host.Evict(t.server.Dir, t.server.PIDs())
		switch {
		case errors.Is(err, fs.ErrPermission):
			return fmt.Errorf("%w: evicting mapped files takes CAP_SYS_NICE: %w", errStillCached, err)
		case err != nil || cached <= maxCached:
			return err
		case try == tries:
			return fmt.Errorf("%w: %s of them", errStillCached, report.Bytes.Format(float64(cached)))
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// topic returns one of the destination's topics, to be read.
func (d *destination) topic(i int) *destination {
	one := &destination{Topics: load.Topics{Names: d.Names[i : i+1], Queues: d.Queues}, ends: d.ends[i*d.Queues:][:d.Queues]}
	for _, end := range one.ends {
		one.acknowledged += end
	}
	return one
}
