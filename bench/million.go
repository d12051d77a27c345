package main

import (
	"context"
	"fmt"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

const (
	millionQueues   = 4  // of each topic
	millionCreators = 64 // connections, so that creations can share a sync
)

var (
	millionCount     = report.Metric{Name: "A million topics: created", Unit: report.Count}
	millionTime      = report.Metric{Name: "A million topics: creating them", Unit: report.Seconds}
	millionOneRate   = report.Metric{Name: "A million topics: sends to one", Unit: report.PerSecond}
	millionSomeRate  = report.Metric{Name: "A million topics: sends spread over some", Unit: report.PerSecond}
	millionSomeShare = report.Metric{Name: "A million topics: some, as a share of one", Unit: report.Share}
	millionAllRate   = report.Metric{Name: "A million topics: sends spread over all", Unit: report.PerSecond}
	millionAllShare  = report.Metric{Name: "A million topics: all, as a share of one", Unit: report.Share}
	millionMemory    = report.Metric{Name: "A million topics: peak memory", Unit: report.Bytes}
)

var millionRows = []report.Row{
	nodeRow(millionCount, noTarget), nodeRow(millionTime, noTarget), nodeRow(millionOneRate, noTarget),
	nodeRow(millionSomeRate, noTarget), nodeRow(millionSomeShare, 0.7),
	nodeRow(millionAllRate, noTarget), nodeRow(millionAllShare, 0.7),
	nodeRow(millionMemory, 2048*mebibyte),
}

// measureMillion creates the topics, and records the rates of sends to the first, to every queue of the first
// -spread, and to every queue of all. Each queue gets a message beforehand, so that setting it up is off the clock.
func measureMillion(ctx context.Context, t *trial) error {
	all := load.Topics{Names: numbered("bench_topic_", t.opts.million), Queues: millionQueues}
	if int64(all.AllQueues()) > t.opts.maxMessages()/3 {
		return fmt.Errorf("a message for each of %d queues takes over a third of -disk: raise it or lower -million", all.AllQueues())
	}
	created, err := load.Admin{Broker: t.server.Broker, Connections: millionCreators}.CreateTopics(ctx, all, 0)
	if err != nil {
		return err
	}
	t.recordCreations(millionCount, millionTime, created)

	to := &destination{Topics: all.First(1)}
	toOne, err := t.timeWarmSends(ctx, "million-one", to, allowance{warm: 5, timed: 20})
	if err != nil {
		return err
	}
	t.recordRate(millionOneRate, toOne)
	for _, spread := range []struct {
		profile     string
		topics      int
		rate, share report.Metric
	}{
		{"million-some", t.opts.spread, millionSomeRate, millionSomeShare},
		{"million-all", len(all.Names), millionAllRate, millionAllShare},
	} {
		to.Topics = all.First(spread.topics) // which include those that were sent to before
		if _, err := t.post(ctx, to, load.Limit{Messages: int64(to.AllQueues())}); err != nil {
			return err
		}
		toMany, err := t.timeSends(ctx, spread.profile, to, t.opts.messages(20, load.BodyBytes))
		if err != nil {
			return err
		}
		t.recordRate(spread.rate, toMany)
		t.record(spread.share, toMany.rate()/toOne.rate())
	}
	return nil
}
