package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/bench/internal/report"
)

// The soak is this many stretches of the paced load, each with new connections.
// A message is kept for one stretch, so retention trims from the second on.
const soakStretches = 20

// A gauge is something that must stay level.
type gauge struct {
	name   string
	unit   report.Unit
	sample func(*trial) (int64, error)
}

var soakGauges = []gauge{
	{"Memory", report.Bytes, func(t *trial) (int64, error) { return t.server.AnonymousBytes() }},
	{"Open files", report.Count, func(t *trial) (int64, error) { return t.server.PIDs().OpenFiles() }},
	{"Disk", report.Bytes, func(t *trial) (int64, error) { return host.FileBytes(t.server.Dir) }},
}

// Each gauge rises and falls with collections and trims, so it is peaks that are compared.
func (g gauge) metrics() (early, late, growth report.Metric) {
	return report.Metric{Name: g.name + ", peak of the second quarter", Unit: g.unit},
		report.Metric{Name: g.name + ", peak of the last quarter", Unit: g.unit},
		report.Metric{Name: g.name + ", the last over the second", Unit: report.Times}
}

var soaked = report.Metric{Name: "Messages sent and received", Unit: report.Count}

var soakSuite = suite{
	round:   []step{{gantrySync, []phase{soakPhase}}},
	rows:    soakRows(),
	clients: fmt.Sprintf("%d a second, read as they come", pacedRate),
	sizes: func(o options) string {
		return fmt.Sprintf("soak: %v; retention: %v", o.soak, o.soak/soakStretches)
	},
}

func soakRows() []report.Row {
	rows := []report.Row{compare(soaked.Name, soaked, untargeted, gantrySync)}
	for _, g := range soakGauges {
		early, late, growth := g.metrics()
		rows = append(rows, compare(early.Name, early, untargeted, gantrySync), compare(late.Name, late, untargeted, gantrySync),
			compare(growth.Name, growth, report.Target{Absolute: 1.1}, gantrySync))
	}
	return rows
}

// measureSoak records whether the gauges stay level under a long, even load, all of which must be received.
func measureSoak(ctx context.Context, t *trial) error {
	stretch := t.opts.soak / soakStretches
	topic, err := t.createTopic(ctx, "bench_soak", queues)
	if err != nil {
		return err
	}
	if err := t.server.SetRetention(ctx, topic.Names[0], stretch); err != nil {
		return err
	}
	peaks := make([][soakStretches]int64, len(soakGauges))
	for n := range soakStretches {
		var sorted []time.Duration
		err := sampleWhile(250*time.Millisecond, func() error {
			for i, g := range soakGauges {
				now, err := g.sample(t)
				peaks[i][n] = max(peaks[i][n], now)
				if err != nil {
					return err
				}
			}
			return nil
		}, func() (err error) {
			sorted, err = t.latencies(ctx, topic, stretch)
			return err
		})
		if err != nil {
			return err
		}
		line := fmt.Sprintf("  stretch %d. Latency, p99: %s", n+1, report.Milliseconds.Format(percentile(sorted, 99)))
		for i, g := range soakGauges {
			line += fmt.Sprintf(". %s: %s", g.name, g.unit.Format(float64(peaks[i][n])))
		}
		log.Print(line)
	}
	t.record(soaked, float64(topic.acknowledged))
	for i, g := range soakGauges {
		const quarter = soakStretches / 4
		second, last := float64(slices.Max(peaks[i][quarter:2*quarter])), float64(slices.Max(peaks[i][3*quarter:]))
		early, late, growth := g.metrics()
		t.record(early, second)
		t.record(late, last)
		t.record(growth, last/second)
	}
	return nil
}
