package main

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

// maxNumbered is how many names [numbered] can make of one length.
const maxNumbered = 1_000_000

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s%06d", prefix, i)
	}
	return names
}

// population is what a server must still have after a restart.
type population struct {
	topics  load.Topics // each has a message in its first queue
	commits []load.Commit
}

func (p population) firstQueues() load.Topics { return load.Topics{Names: p.topics.Names, Queues: 1} }

// measureScale fills a server with topics and groups, restarts it, sends to it and
// kills it. The kill comes last so that it finds a log to be replayed.
func measureScale(ctx context.Context, t *trial) error {
	p, err := t.populate(ctx)
	if err != nil {
		return err
	}
	if err := t.measureRestart(ctx, cleanRestart, syscall.SIGTERM, p); err != nil {
		return err
	}
	if err := t.measureSpread(ctx, p.topics); err != nil {
		return err
	}
	return t.measureRestart(ctx, killedRestart, syscall.SIGKILL, p)
}

// populate creates the topics and then the groups, on the clock. Then it gives each
// topic a message, and each group an offset past one of those.
func (t *trial) populate(ctx context.Context) (population, error) {
	var limit time.Duration
	if t.setup.server == apache {
		limit = t.opts.apacheLimit
	}
	topics := load.Topics{Names: numbered("bench_topic_", t.opts.topics), Queues: scaleQueues}
	created, err := t.admin().CreateTopics(ctx, topics, limit)
	if err != nil {
		return population{}, err
	}
	t.recordCreations(topicCount, topicTime, created)
	t.recordGrowth(created)
	p := population{topics: topics.First(len(created))}

	groups := numbered("bench_group_", t.opts.groups)
	created, err = t.admin().CreateGroups(ctx, groups, limit/2)
	if err != nil {
		return p, err
	}
	t.recordCreations(groupCount, groupTime, created)

	if _, err := t.send(ctx, &destination{Topics: p.firstQueues()}, load.Limit{Messages: int64(len(p.topics.Names))}); err != nil {
		return p, err
	}
	for i, group := range groups[:len(created)] {
		p.commits = append(p.commits, load.Commit{Group: group, Topic: p.topics.Names[i%len(p.topics.Names)], Offset: 1})
	}
	return p, t.admin().Commit(ctx, p.commits)
}

func (t *trial) recordCreations(count, elapsed report.Metric, created load.Timeline) {
	t.record(count, float64(len(created)))
	t.record(elapsed, created.First(len(created)).Seconds())
}

// recordGrowth compares the last creations with the first: a thousand of each, or
// the two halves of a shorter run.
func (t *trial) recordGrowth(created load.Timeline) {
	window := min(creationWindow, max(len(created)/2, 1))
	if window < creationWindow {
		t.notef("%v created too few topics for two thousands: the first and the last %d were timed", t.setup, window)
	}
	first, last := created.First(window).Seconds(), created.Last(window).Seconds()
	t.record(firstCreations, first)
	t.record(lastCreations, last)
	t.record(creationGrowth, last/first)
}

// measureRestart records the time from exec to ready, if nothing was lost.
func (t *trial) measureRestart(ctx context.Context, metric report.Metric, signal syscall.Signal, p population) error {
	err := t.server.Restart(ctx, signal)
	if err == nil {
		err = t.checkPopulation(ctx, p)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", metric.Name, err)
	}
	t.record(metric, t.server.Startup.Seconds())
	return nil
}

func (t *trial) checkPopulation(ctx context.Context, p population) error {
	if err := t.admin().CheckTopics(ctx, p.topics); err != nil {
		return err
	}
	ends, err := t.admin().Ends(ctx, p.firstQueues())
	if err != nil {
		return err
	}
	if i := slices.Index(ends, 0); i >= 0 {
		return fmt.Errorf("topic %s has lost its message", p.topics.Names[i])
	}
	return t.admin().CheckCommits(ctx, p.commits)
}

// measureSpread records the rate of sends to one more topic, and then of sends to
// every queue of many. Each of those gets a message beforehand, so that setting
// a queue up is off the clock.
func (t *trial) measureSpread(ctx context.Context, all load.Topics) error {
	// Its name is as long as the others', and so are its requests.
	one, err := t.createTopic(ctx, "bench_topic_single", scaleQueues)
	if err != nil {
		return err
	}
	allowed := t.opts.maxMessages() / 4
	warmRate, err := t.warmUp(ctx, one, allowed)
	if err != nil {
		return err
	}
	toOne, err := t.timeSends(ctx, "one-topic", one, allowed)
	if err != nil {
		return err
	}
	t.checkWarm("one-topic", warmRate, toOne.rate())
	t.recordRate(oneTopicRate, toOne)

	many := &destination{Topics: all.First(t.spreadWidth(len(all.Names)))}
	many.acknowledged = int64(len(many.Names)) // from populate
	if _, err := t.send(ctx, many, load.Limit{Messages: int64(many.AllQueues())}); err != nil {
		return err
	}
	toMany, err := t.timeSends(ctx, "spread", many, allowed)
	if err != nil {
		return err
	}
	t.record(spreadCount, float64(len(many.Names)))
	t.recordRate(spreadRate, toMany)
	t.record(spreadShare, toMany.rate()/toOne.rate())
	if t.setup.server != gantry {
		return nil
	}
	return t.measureConsole(ctx, many, allowed, toMany.rate())
}

// spreadWidth returns how many of the server's topics to spread sends over.
// Apache keeps a file open for each queue that has a message, and stops indexing
// when it can open no more.
func (t *trial) spreadWidth(topics int) int {
	const otherFiles = 1000 // its jars, sockets and log, generously
	width := min(t.opts.spread, topics)
	fits := max((t.machine.OpenFiles-otherFiles-topics)/(scaleQueues-1), 1)
	if t.setup.server != apache || width <= fits {
		return width
	}
	t.notef("%v was spread over %d topics, not %d: it opens a file for each queue, and ulimit -Hn is %d",
		t.setup, fits, width, t.machine.OpenFiles)
	return fits
}
