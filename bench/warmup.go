package main

import (
	"cmp"
	"context"
	"log"
	"time"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

// A warmup is a kind of load that runs off the clock before it is measured.
type warmup struct {
	name string
	// It lasts for [trial.warmupTime] divided by part, or for a JVM under -quick by quickPart.
	part, quickPart time.Duration
}

// -quick keeps the whole warm-up of sends and produces, which a JVM needs longest and which compile much of
// what the other loads run too.
var (
	sendWarmup    = warmup{"send", 1, 1}
	readWarmup    = warmup{"read", 2, 6}
	tagWarmup     = warmup{"tag", 4, 12}
	latencyWarmup = warmup{"latency", 3, 9}
	produceWarmup = warmup{"produce", 2, 2}
	fetchWarmup   = warmup{"fetch", 2, 6}
)

func (t *trial) warmupTime() time.Duration {
	switch {
	case t.setup.server == kafka: // each phase adds half as much again
		return cmp.Or(t.opts.apacheWarmup, 15*time.Second)
	case t.setup.isApache():
		return cmp.Or(t.opts.apacheWarmup, 90*time.Second)
	default:
		return t.opts.warmup
	}
}

// startWarmup returns how long a warm-up that begins now must last. Apache RocketMQ
// gets a quarter of it for a kind of load that it has compiled already.
func (t *trial) startWarmup(w warmup) time.Duration {
	span := t.warmupTime() / w.part
	if t.opts.quick && t.setup.isApache() {
		span = t.warmupTime() / w.quickPart
	}
	if t.warmed[w] && t.setup.server == apache {
		span /= 4
	}
	t.warmed[w] = true
	return span
}

// warmUp sends for the warm-up time or up to maxMessages, and returns the rate
// that it ended at. It logs each stretch, to show whether the rate has levelled off.
func (t *trial) warmUp(ctx context.Context, to *destination, maxMessages int64) (float64, error) {
	const stretch = 10 * time.Second
	var rate float64
	for left := t.startWarmup(sendWarmup); left > 0 && to.acknowledged < maxMessages; left -= stretch {
		sent, err := t.send(ctx, to, load.Limit{Duration: min(left, stretch), Messages: maxMessages - to.acknowledged})
		if err != nil {
			return 0, err
		}
		rate = sent.Rate()
		log.Printf("  warming up: %s", report.PerSecond.Format(rate))
	}
	return rate, nil
}

// checkWarm notes a JVM that was still compiling when its warm-up ended.
func (t *trial) checkWarm(name string, warmRate, measuredRate float64) {
	if t.setup.isApache() && measuredRate > 1.15*warmRate {
		t.notef("%v was still speeding up after its warm-up for %s: raise -apache-warmup", t.setup, name)
	}
}
