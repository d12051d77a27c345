package main

import (
	"context"
	"fmt"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

// A size is a size of message beside the usual 1 KiB.
type size struct {
	name  string
	bytes int
}

// The small one comes first. The large one fills its share of -disk long before a JVM is warm.
var sizes = []size{{"100B", 100}, {"64KiB", load.MaxBodyBytes}}

var sizedSendAllowance = allowance{warm: 10, timed: 25}

func (s size) metrics() (sends, reads report.Metric) {
	return report.Metric{Name: "Pipelined sends of " + s.name + " messages", Unit: report.PerSecond},
		report.Metric{Name: "Reading a backlog of " + s.name + " messages", Unit: report.PerSecond}
}

func sizeRows() (rows []report.Row) {
	for _, s := range sizes {
		sends, reads := s.metrics()
		rows = append(rows,
			compare(sends.Name, sends, report.Target{Of: report.Apache}, gantryAsync, apacheAsync, natsAsync, floorAsync),
			compare(reads.Name, reads, report.Target{Of: report.Apache}, gantryAsync, apacheAsync, natsAsync))
	}
	return rows
}

// measureSizes records the rates of sends and of reading a backlog, for each size.
func measureSizes(ctx context.Context, t *trial) error {
	for _, s := range sizes {
		if err := t.measureSize(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (t *trial) measureSize(ctx context.Context, s size) error {
	sends, reads := s.metrics()
	topic, err := t.createTopic(ctx, "bench_sends_"+s.name, queues)
	if err != nil {
		return err
	}
	topic.shape.BodyBytes = s.bytes
	sent, err := t.timeWarmSends(ctx, "send-"+s.name, topic, sizedSendAllowance)
	if err != nil {
		return err
	}
	t.recordRate(sends, sent)
	if t.setup.server == floor {
		return nil
	}

	backlog, err := t.createTopic(ctx, "bench_backlog_"+s.name, queues)
	if err != nil {
		return err
	}
	backlog.shape = topic.shape
	if _, err := t.send(ctx, backlog, load.Limit{Messages: t.opts.backlogOf(s.bytes)}); err != nil {
		return err
	}
	return t.measureRead(ctx, "read-"+s.name, reads, backlog, false)
}
