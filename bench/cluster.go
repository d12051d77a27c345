package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
	"github.com/gantrymq/gantry/bench/internal/server"
)

const failovers = 7

var (
	clusterSync       = setup{cluster, server.Sync}
	balancedSync      = setup{balanced, server.Sync}
	apacheClusterSync = setup{apacheCluster, server.Sync}

	replicatedRate = report.Metric{Name: "Sends, three synced replicas", Unit: report.PerSecond}
	replicatedPart = report.Metric{Name: "As a share of one synced node's", Unit: report.Share}
	replicatedPeak = report.Metric{Name: "Peak memory, the three together", Unit: report.Bytes}
	medianFailover = report.Metric{Name: "From a kill to a write, median", Unit: report.Seconds}
	worstFailover  = report.Metric{Name: "From a kill to a write, worst", Unit: report.Seconds}
	refillTime     = report.Metric{Name: "A refill, from the start to a vote", Unit: report.Seconds}
	refillRate     = report.Metric{Name: "Sends during the refill", Unit: report.PerSecond}
	feederPeak     = report.Metric{Name: "Peak memory in the refill, the leader", Unit: report.Bytes}
	newcomerPeak   = report.Metric{Name: "Peak memory in the refill, the newcomer", Unit: report.Bytes}
)

// The cluster suite measures what replicas cost, all on one machine and one disk, how soon a dead leader is
// replaced and clients find the new one, and what it takes to rebuild a replica.
var clusterSuite = suite{
	round: []step{
		{gantrySync, []phase{sendPhase}},
		{clusterSync, []phase{replicasPhase, failoverPhase}},
		{apacheClusterSync, []phase{replicasPhase}},
		{clusterSync, []phase{refillPhase}},
		{clusterSync, []phase{followPhase}},
		{balancedSync, []phase{followPhase}},
	},
	rows: slices.Concat([]report.Row{
		{Name: "Sends, one synced node", Gantry: gantrySync.key(sendRate)},
		{
			Name: replicatedRate.Name, Target: times(2, report.Apache),
			Gantry: clusterSync.key(replicatedRate), Apache: apacheClusterSync.key(replicatedRate),
		},
		replicatedPartRow, clusterRow(replicatedPeak, noTarget),
		clusterRow(medianFailover, noTarget), clusterRow(worstFailover, 3),
		clusterRow(refillTime, noTarget), clusterRow(refillRate, noTarget), clusterRow(feederPeak, noTarget), clusterRow(newcomerPeak, noTarget),
	}, followingRows(clusterSync), followingRows(balancedSync)),
	sizes: func(o options) string { return fmt.Sprintf("three replicas; backlog of the refill: %d", o.backlog) },
}

var replicatedPartRow = clusterRow(replicatedPart, 0.45)

func clusterRow(m report.Metric, target float64) report.Row {
	return report.Row{Name: m.Name, Target: report.Target{Absolute: target}, Gantry: clusterSync.key(m)}
}

// measureReplicated records the rate of sends to the leader, and compares Gantry's with that
// of its one node in the same round.
func measureReplicated(ctx context.Context, t *trial) error {
	topic, err := t.createTopic(ctx, "bench_sends", queues)
	if err != nil {
		return err
	}
	allowed := t.opts.maxMessages() / 3
	warmRate, err := t.warmUp(ctx, topic, allowed/2)
	if err != nil {
		return err
	}
	sent, err := t.timeSends(ctx, "replicas", topic, allowed-topic.acknowledged)
	if err != nil {
		return err
	}
	for _, slave := range t.server.Slaves {
		if err := awaitReadable(ctx, load.Admin{Broker: slave, Connections: connections}, topic); err != nil {
			return fmt.Errorf("the slave at %s: %w", slave, err)
		}
	}
	t.checkWarm("replicas", warmRate, sent.rate())
	t.recordRate(replicatedRate, sent)
	if alone := t.figures[gantrySync.key(sendRate)]; len(alone) > 0 && t.setup == clusterSync {
		t.record(replicatedPart, sent.rate()/alone[len(alone)-1])
	}
	return nil
}

// measureFailover kills one leader after another, while a client keeps trying to send through a follower.
func measureFailover(ctx context.Context, t *trial) error {
	topic, err := t.createTopic(ctx, "bench_failover", 1)
	if err != nil {
		return err
	}
	times := make([]time.Duration, failovers)
	for i := range times {
		outage, err := t.server.KillLeader(ctx, writeOne(ctx, topic))
		if err == nil {
			times[i], err = outage.Failover, outage.End(ctx)
		}
		if err != nil {
			return err
		}
	}
	t.recordSpread(medianFailover, worstFailover, times)
	return nil
}

func writeOne(ctx context.Context, to *destination) func(broker string) error {
	return func(broker string) error {
		sent, err := load.Producer{Broker: broker, Topics: to.Topics, Connections: 1, InFlight: 1}.Send(ctx, load.Limit{Messages: 1})
		if err == nil && sent.Acknowledged == 0 {
			err = errors.New(sent.FirstRefusal)
		}
		return err
	}
}

// measureRefill empties a follower that holds the backlog, and keeps up the full load of sends
// until it votes again.
func measureRefill(ctx context.Context, t *trial) error {
	backlog, err := t.fill(ctx, t.opts.backlog)
	if err != nil {
		return err
	}
	refill, err := t.server.EmptyFollower(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	sending, done := context.WithCancel(ctx)
	defer done()
	refilled := make(chan error)
	go func() {
		err := t.recordPeak(feederPeak, refill.Leader.AnonymousBytes, func() error {
			return t.recordPeak(newcomerPeak, refill.Newcomer.AnonymousBytes, func() error { return refill.Await(sending) })
		})
		done()
		if err == nil {
			t.record(refillTime, time.Since(began).Seconds())
		}
		refilled <- err
	}()

	// A send that is cut short counts nothing, so the load comes in stretches that end by themselves.
	total, err := t.meter(func() (messages int64, elapsed time.Duration, err error) {
		for allowed := t.opts.maxMessages() / 3; err == nil && sending.Err() == nil; {
			var sent load.Sent
			sent, err = t.send(ctx, backlog, load.Limit{Duration: time.Second, Messages: allowed - backlog.acknowledged})
			messages, elapsed = messages+sent.Acknowledged, elapsed+sent.Elapsed
			if err == nil && backlog.acknowledged >= allowed {
				err = errors.New("the sends reached -disk before the replica had caught up")
			}
		}
		return messages, elapsed, err
	})
	done()
	if err := errors.Join(err, <-refilled); err != nil {
		return err
	}
	t.recordRate(refillRate, total)
	return nil
}
