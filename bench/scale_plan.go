package main

import (
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/bench/internal/report"
)

const (
	scaleQueues       = 8 // of each topic
	scaleMemoryTarget = 200 * mebibyte
	// creationWindow is how many creations are timed at each end.
	creationWindow = 1000
)

// All flush asynchronously: waiting for a sync would hide what spreading costs.
var scaleSuite = suite{
	round: []step{
		{gantryAsync, []phase{scalePhase}}, {releaseAsync, []phase{scalePhase}}, {apacheAsync, []phase{scalePhase}},
		{gantryAsync, []phase{rocketMQCrowdPhase}}, {gantryAsync, []phase{kafkaCrowdPhase}},
		{gantryAsync, []phase{millionPhase}},
	},
	rows: slices.Concat(scaleRows, millionRows),
	sizes: func(o options) string {
		return fmt.Sprintf("%d topics of %d queues and %d groups, created %d at a time; the million: %d topics of %d queues, of which some are %d",
			o.topics, scaleQueues, o.groups, connections, o.million, millionQueues, min(o.spread, o.million))
	},
}

var (
	topicCount     = report.Metric{Name: "Topics created", Unit: report.Count}
	topicTime      = report.Metric{Name: "Creating the topics", Unit: report.Seconds}
	firstCreations = report.Metric{Name: "The first thousand", Unit: report.Seconds}
	lastCreations  = report.Metric{Name: "The last thousand", Unit: report.Seconds}
	creationGrowth = report.Metric{Name: "The last over the first", Unit: report.Times}
	groupCount     = report.Metric{Name: "Groups created", Unit: report.Count}
	groupTime      = report.Metric{Name: "Creating the groups", Unit: report.Seconds}
	cleanRestart   = report.Metric{Name: "Restart after a clean stop", Unit: report.Seconds}
	killedRestart  = report.Metric{Name: "Restart after SIGKILL", Unit: report.Seconds}
	oneTopicRate   = report.Metric{Name: "Sends to one topic", Unit: report.PerSecond}
	spreadCount    = report.Metric{Name: "Topics spread over", Unit: report.Count}
	spreadRate     = report.Metric{Name: "Sends, spread", Unit: report.PerSecond}
	spreadShare    = report.Metric{Name: "Share of the one-topic rate", Unit: report.Share}
	idleList       = report.Metric{Name: "The console's slowest list, idle", Unit: report.Seconds}
	loadedList     = report.Metric{Name: "The console's slowest list, under the sends", Unit: report.Seconds}
	watchedShare   = report.Metric{Name: "Share of the spread rate meanwhile", Unit: report.Share}
	scaleMemory    = report.Metric{Name: "Peak memory, whole run", Unit: report.Bytes}
)

const noTarget = 0

var scaleRows = []report.Row{
	scaleRow(topicCount, noTarget),
	scaleRow(topicTime, noTarget),
	scaleRow(firstCreations, noTarget),
	scaleRow(lastCreations, noTarget),
	scaleRow(creationGrowth, 2),
	scaleRow(groupCount, noTarget),
	scaleRow(groupTime, noTarget),
	restartRow(cleanRestart),
	restartRow(killedRestart),
	scaleRow(oneTopicRate, noTarget),
	scaleRow(spreadCount, noTarget),
	scaleRow(spreadRate, noTarget),
	scaleRow(spreadShare, 0.7),
	nodeRow(idleList, 0.3),
	nodeRow(loadedList, 0.3),
	nodeRow(watchedShare, 0.9),
	scaleRow(scaleMemory, scaleMemoryTarget),
	nodeRow(rocketMQCrowdMemory, 300*mebibyte),
	nodeRow(kafkaCrowdMemory, 300*mebibyte),
}

func scaleRow(m report.Metric, target float64) report.Row {
	return compare(m.Name, m, report.Target{Absolute: target}, gantryAsync, apacheAsync, releaseAsync)
}

func restartRow(m report.Metric) report.Row {
	return compare(m.Name, m, times(1.0/3, report.Release), gantryAsync, apacheAsync, releaseAsync)
}

// nodeRow makes a row of something that only Gantry is measured for.
func nodeRow(m report.Metric, target float64) report.Row {
	return compare(m.Name, m, report.Target{Absolute: target}, gantryAsync)
}
