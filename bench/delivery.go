package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

// The delivery suite measures what queries, delayed messages and light message queues cost. Its sizes follow
// -backlog. Apache is left out: it answers a query with 64 messages at most, times to the second, and its memory
// is the heap that it is given.
var deliverySuite = suite{
	round: []step{{gantrySync, []phase{lookupPhase}}, {gantrySync, []phase{timersPhase}}, {gantrySync, []phase{lightPhase}}},
	rows: []report.Row{
		deliveryRow(medianLookup, noTarget), deliveryRow(slowestLookup, 0.05),
		deliveryRow(medianRepeat, noTarget), deliveryRow(slowestRepeat, 0.05),
		deliveryRow(timerRate, noTarget), deliveryRow(timerRestart, 3),
		deliveryRow(medianLateness, noTarget), deliveryRow(worstLateness, 0.05),
		deliveryRow(releaseRate, noTarget), deliveryRow(timerMemory, memoryTarget.Absolute),
		deliveryRow(lightRate, noTarget), deliveryRow(lightRestart, 3), deliveryRow(lightMemory, noTarget),
	},
	sizes: func(o options) string {
		return fmt.Sprintf("look-ups of %d messages among %d; %d timers; %d light queues",
			messagesPerDevice, 10*o.backlog, o.backlog, o.backlog/messagesPerLightQueue)
	},
}

const (
	messagesPerDevice     = 1000
	messagesPerLightQueue = 10
	lookups               = 50
	idleTimers            = 100
)

var (
	medianLookup   = report.Metric{Name: "One device's messages, median", Unit: report.Seconds}
	slowestLookup  = report.Metric{Name: "One device's messages, slowest", Unit: report.Seconds}
	medianRepeat   = report.Metric{Name: "The same again, median", Unit: report.Seconds}
	slowestRepeat  = report.Metric{Name: "The same again, slowest", Unit: report.Seconds}
	timerRate      = report.Metric{Name: "Sends of timers", Unit: report.PerSecond}
	timerRestart   = report.Metric{Name: "Restart after SIGKILL, timers pending", Unit: report.Seconds}
	medianLateness = report.Metric{Name: "A timer's lateness when idle, median", Unit: report.Seconds}
	worstLateness  = report.Metric{Name: "A timer's lateness when idle, worst", Unit: report.Seconds}
	releaseRate    = report.Metric{Name: "Timers delivered, all due at once", Unit: report.PerSecond}
	timerMemory    = report.Metric{Name: "Peak memory, timers", Unit: report.Bytes}
	lightRate      = report.Metric{Name: "Sends to light queues", Unit: report.PerSecond}
	lightRestart   = report.Metric{Name: "Restart after SIGKILL, light queues", Unit: report.Seconds}
	lightMemory    = report.Metric{Name: "Peak memory, light queues", Unit: report.Bytes}
)

func deliveryRow(m report.Metric, target float64) report.Row {
	return report.Row{Name: m.Name, Target: report.Target{Absolute: target}, Gantry: gantrySync.key(m)}
}

// fleet returns how many devices share a total, and a total of which each gets as many.
func fleet(messages, each int64) (devices int, total int64) {
	devices = int(max(messages/each, 1))
	return devices, int64(devices) * each
}

// measureLookups times queries for devices that have not been asked for before, and then for the same ones
// again, when what they read is in the page cache.
func measureLookups(ctx context.Context, t *trial) error {
	topic, err := t.createTopic(ctx, "bench_fleet", queues)
	if err != nil {
		return err
	}
	devices, total := fleet(10*t.opts.backlog, messagesPerDevice)
	topic.shape.Devices = devices
	if _, err := t.send(ctx, topic, load.Limit{Messages: total}); err != nil {
		return err
	}
	if err := t.settle(ctx); err != nil {
		return err
	}
	for _, pass := range [][2]report.Metric{{medianLookup, slowestLookup}, {medianRepeat, slowestRepeat}} {
		times := make([]time.Duration, min(lookups, devices))
		for i := range times {
			times[i], err = t.admin().Find(ctx, topic.Names[0], load.DeviceKey(i*devices/len(times)), messagesPerDevice)
			if err != nil {
				return err
			}
		}
		t.recordSpread(pass[0], pass[1], times)
	}
	return nil
}

// settle lets a server finish the checkpoint and the compactions that a load has left it.
func (t *trial) settle(ctx context.Context) error {
	return errors.Join(sleep(ctx, 5*time.Second), host.FlushDisk(t.server.Dir))
}

func (t *trial) recordSpread(median, worst report.Metric, times []time.Duration) {
	slices.Sort(times)
	t.record(median, times[len(times)/2].Seconds())
	t.record(worst, times[len(times)-1].Seconds())
}

// measureTimers schedules a backlog of delayed messages for one instant and kills the server. While they are
// pending it times single delayed messages, and then it sees the backlog delivered.
func measureTimers(ctx context.Context, t *trial) error {
	pending, err := t.createTopic(ctx, "bench_timers", queues)
	if err != nil {
		return err
	}
	single, err := t.createTopic(ctx, "bench_single", 1)
	if err != nil {
		return err
	}
	due := time.Now().Add(20*time.Second + time.Duration(t.opts.backlog)*30*time.Microsecond)
	pending.shape.Properties = load.DeliverAt(due)
	sent, err := t.meter(func() (int64, time.Duration, error) {
		sent, err := t.producer(pending).Send(ctx, load.Limit{Messages: t.opts.backlog})
		return sent.Acknowledged, sent.Elapsed, err
	})
	if err != nil {
		return err
	}
	t.recordRate(timerRate, sent)
	if err := t.server.Restart(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	t.record(timerRestart, t.server.Startup.Seconds())

	if err := t.settle(ctx); err != nil {
		return err
	}
	late, err := t.admin().Lateness(ctx, single.Names[0], idleTimers, 50*time.Millisecond)
	if err != nil {
		return err
	}
	t.recordSpread(medianLateness, worstLateness, late)
	if time.Now().After(due) {
		return errors.New("the backlog of timers fell due before the single ones were timed")
	}
	if err := awaitReadable(ctx, t.admin(), pending); err != nil { // which must be none yet
		return err
	}
	if err := sleep(ctx, time.Until(due)); err != nil {
		return err
	}
	pending.acknowledged = sent.messages
	released, err := t.meter(func() (int64, time.Duration, error) {
		err := awaitReadable(ctx, t.admin(), pending)
		return sent.messages, time.Since(due), err
	})
	if err == nil {
		t.recordRate(releaseRate, released)
	}
	return err
}

// measureLight sends to a light message queue for each device, kills the server, and counts
// what they hold.
func measureLight(ctx context.Context, t *trial) error {
	parent, err := t.createTopic(ctx, "bench_parent", queues)
	if err != nil {
		return err
	}
	devices, total := fleet(t.opts.backlog, messagesPerLightQueue)
	parent.shape = load.Shape{Devices: devices, Light: true}
	sent, err := t.meter(func() (int64, time.Duration, error) {
		sent, err := t.send(ctx, parent, load.Limit{Messages: total})
		return sent.Acknowledged, sent.Elapsed, err
	})
	if err != nil {
		return err
	}
	t.recordRate(lightRate, sent)
	if err := t.server.Restart(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	t.record(lightRestart, t.server.Startup.Seconds())

	light := &destination{Topics: load.Topics{Queues: 1}, acknowledged: total}
	for device := range devices {
		light.Names = append(light.Names, load.LightQueue(device))
	}
	return awaitReadable(ctx, t.admin(), light)
}
