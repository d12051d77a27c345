package main

import (
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/bench/internal/report"
)

var speedSuite = suite{
	round: speedRound, rows: speedRows,
	sizes: func(o options) string { return fmt.Sprintf("queues: %d; backlog: %d", queues, o.backlog) },
}

// Start-up is measured in each broker's default flush mode. Apache skips the
// tenfold backlog, which would take it minutes to fill and only show the heap
// that it was given. The phases that warm a JVM most come first, and the one
// that empties the page cache comes last.
var speedRound = []step{
	{gantrySync, []phase{idlePhase, sendPhase, blockingPhase, latencyPhase}},
	{floorSync, []phase{bareSyncPhase, sendPhase, blockingPhase}},
	{gantryAsync, []phase{sendPhase, readPhase, javaPhase, latencyPhase, coldPhase}},
	{gantryAsync, []phase{sizesPhase}},
	{gantryAsync, []phase{tenfoldPhase}},
	{apacheAsync, []phase{idlePhase, sendPhase, readPhase, javaPhase, latencyPhase, sizesPhase, coldPhase}},
	{apacheSync, []phase{blockingPhase, latencyPhase}},
	{natsAsync, []phase{idlePhase, sendPhase, readPhase, latencyPhase}},
	{natsAsync, []phase{sizesPhase}},
	{natsSync, []phase{blockingPhase}}, // it takes too few a second for the pace of the latency phase
	{floorAsync, []phase{sendPhase}},
	{floorAsync, []phase{sizesPhase}},
}

// The metrics that phases record and rows show.
var (
	startup       = report.Metric{Name: "start to ready", Unit: report.Seconds}
	idleMemory    = report.Metric{Name: "idle memory", Unit: report.Bytes}
	sendRate      = report.Metric{Name: "sends", Unit: report.PerSecond}
	generatorCPU  = report.Metric{Name: "generator CPU", Unit: report.Microseconds}
	sendMemory    = report.Metric{Name: "memory, sending", Unit: report.Bytes}
	blockingRate  = report.Metric{Name: "blocking sends", Unit: report.PerSecond}
	javaRate      = report.Metric{Name: "sends from Java", Unit: report.PerSecond}
	medianLatency = report.Metric{Name: "latency, median", Unit: report.Milliseconds}
	tailLatency   = report.Metric{Name: "latency, p99", Unit: report.Milliseconds}
	bareSyncTail  = report.Metric{Name: "a bare sync, p99", Unit: report.Milliseconds}
	bareWaitTail  = report.Metric{Name: "a message's wait for a bare sync, p99", Unit: report.Milliseconds}
	readRate      = report.Metric{Name: "reads", Unit: report.PerSecond}
	rareReadRate  = report.Metric{Name: "reads by tag", Unit: report.PerSecond}
	readMemory    = report.Metric{Name: "memory, backlog", Unit: report.Bytes}
	tenfoldMemory = report.Metric{Name: "memory, tenfold backlog", Unit: report.Bytes}
)

// The rows that the headline suite has too.
var (
	syncingSendsRow  = compare("Pipelined sends, Gantry syncing and its peers not", sendRate, times(5, report.Apache), gantrySync, apacheAsync, natsAsync, floorSync)
	sendCPURow       = compare("Server CPU a send", sendRate.CPU(), times(2, report.Floor), gantryAsync, apacheAsync, natsAsync, floorAsync)
	readRow          = compare("Reading a backlog", readRate, times(2, report.Apache), gantryAsync, apacheAsync, natsAsync)
	rareReadRow      = compare("Reading a backlog for a tag that 1 in 20 has", rareReadRate, times(1.5, report.Apache), gantryAsync, apacheAsync, natsAsync)
	coldReadRow      = compare("Reading one of 100 mixed topics from disk", coldReadRate, times(1, report.Apache), gantryAsync, apacheAsync)
	medianLatencyRow = compare("Send to receive, median, flushing asynchronously", medianLatency, times(1.5, report.NATS), gantryAsync, apacheAsync, natsAsync)
	tailLatencyRow   = compare("Send to receive, p99, flushing asynchronously", tailLatency, times(0.5, report.Apache), gantryAsync, apacheAsync, natsAsync)
	syncingTailRow   = report.Row{
		Name:   "Send to receive, p99, syncing; the floor is a bare sync",
		Gantry: gantrySync.key(tailLatency), Apache: apacheSync.key(tailLatency), Floor: floorSync.key(bareSyncTail),
		Target: report.Target{Times: 3, Of: report.Floor, Plus: gantryAsync.key(tailLatency)},
	}
	bareWaitRow = report.Row{
		Name:   "The same; the floor is a message's wait for a bare sync",
		Gantry: gantrySync.key(tailLatency), Floor: floorSync.key(bareWaitTail), Target: report.Target{Of: report.Floor},
	}
)

var speedRows = slices.Concat([]report.Row{
	compare("Pipelined sends, flushing asynchronously", sendRate, times(5, report.Apache), gantryAsync, apacheAsync, natsAsync, floorAsync),
	syncingSendsRow,
	compare("64 blocking senders, syncing", blockingRate, times(2, report.Apache), gantrySync, apacheSync, natsSync, floorSync),
	sendCPURow,
	compare("Server CPU a send from the Java client", javaRate.CPU(), times(1.0/3, report.Apache), gantryAsync, apacheAsync),
	medianLatencyRow, tailLatencyRow, syncingTailRow, bareWaitRow,
	readRow, rareReadRow, coldReadRow,

	compare("Start to ready", startup, report.Target{Absolute: 0.3}, gantrySync, apacheAsync, natsAsync),
	compare("Idle memory", idleMemory, report.Target{Absolute: 40 * mebibyte}, gantrySync, apacheAsync, natsAsync),
	compare("Peak memory, sending asynchronously", sendMemory, memoryTarget, gantryAsync, apacheAsync, natsAsync),
	compare("Peak memory, sending and syncing", sendMemory, memoryTarget, gantrySync),
	compare("Peak memory, with the backlog", readMemory, memoryTarget, gantryAsync, apacheAsync, natsAsync),
	compare("Peak memory, ten times the backlog", tenfoldMemory, memoryTarget, gantryAsync),

	compare("Send to receive, median, syncing", medianLatency, untargeted, gantrySync, apacheSync),
	compare("Sends from the Java client", javaRate, untargeted, gantryAsync, apacheAsync),
	compare("Bytes from disk, over the bodies read from there", coldReadBytes, untargeted, gantryAsync, apacheAsync),
	compare("Generator CPU a message", generatorCPU, untargeted, gantryAsync, apacheAsync, natsAsync, floorAsync),
}, sizeRows())
