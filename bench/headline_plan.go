package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/bench/internal/report"
	"github.com/gantrymq/gantry/bench/internal/server"
)

// The headline suite has the main targets of the speed, Kafka and cluster suites. Each JVM starts once, and
// the load that warms it most comes first. Figures that are compared are taken close together.
var headlineSuite = suite{
	round: []step{
		{gantrySync, []phase{sendPhase, latencyPhase}},
		{floorSync, []phase{bareSyncPhase, sendPhase}},
		{clusterSync, []phase{replicasPhase}},
		{floorAsync, []phase{sendPhase}},
		{natsAsync, []phase{sendPhase, latencyPhase}},
		{gantryAsync, []phase{sendPhase, readPhase, latencyPhase, coldPhase}},
		{apacheAsync, []phase{sendPhase, readPhase, latencyPhase, coldPhase}},

		{gantryAsync, []phase{producePhase, fetchPhase, lz4Phase, zstdPhase}},
		{kafkaAsync, []phase{producePhase, fetchPhase, lz4Phase, zstdPhase, syncingTopicPhase}},
		{gantrySync, []phase{producePhase}},
		{floorSync, []phase{producePhase}},
		{floorAsync, []phase{producePhase, lz4Phase, zstdPhase}},
		{gantrySync, []phase{diskPhase}},
	},
	rows: slices.Concat(
		[]report.Row{
			syncingSendsRow, sendCPURow, readRow, rareReadRow, coldReadRow,
			produceRow(server.Async), produceRow(server.Sync), kafkaRow(fetchMetrics.rate, server.Async, times(1, report.Kafka)),
		},
		lz4Load.rows(1), zstdLoad.rows(1),
		[]report.Row{diskRow, medianLatencyRow, tailLatencyRow, syncingTailRow, bareWaitRow, clusterRow(replicatedRate, noTarget), replicatedPartRow},
	),
	clients: fmt.Sprintf("%d connections with %d in flight, or %[1]d franz-go clients", connections, inFlight),
	sizes:   func(o options) string { return fmt.Sprintf("queues: %d; backlog: %d", queues, o.backlog) },
}

// What -quick has in place of the defaults of -duration, -warmup and -backlog.
const (
	quickDuration = 3 * time.Second
	quickWarmup   = time.Second
	quickBacklog  = 300_000
)

// quickNotes say what -quick has shortened.
func quickNotes(o options) []string {
	warm := func(s setup, w warmup) string {
		whole := (&trial{bench: &bench{opts: o}, setup: s}).warmupTime()
		return fmt.Sprintf("%s %v of %v", w.name, whole/w.quickPart, whole/w.part)
	}
	return []string{
		fmt.Sprintf("Shortened by -quick: timed periods to %v of %v, the backlog to %d of %d messages, and the warm-up of all but the JVMs to %v of %v",
			o.duration, fullDuration, o.backlog, fullBacklog, o.warmup, fullWarmup),
		fmt.Sprintf("The JVMs kept their whole warm-up for sends and produces. Their later warm-ups were shortened: Apache's %s, %s and %s, and Kafka's %s",
			warm(apacheAsync, readWarmup), warm(apacheAsync, tagWarmup), warm(apacheAsync, latencyWarmup), warm(kafkaAsync, fetchWarmup)),
		"Left out: 100,000 and a million topics (-suite scale), and other sizes of message (-phases sizes in the speed and Kafka suites)",
	}
}
