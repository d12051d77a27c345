package main

import (
	"github.com/gantrymq/gantry/bench/internal/report"
	"github.com/gantrymq/gantry/bench/internal/server"
)

// The load, the same for every server.
const (
	connections = 8
	inFlight    = 64
	queues      = 16
)

// The servers, as -only names them.
const (
	gantry        = "gantry"
	release       = "release"  // the build that -release names
	cluster       = "cluster"  // three replicas of Gantry
	balanced      = "balanced" // the same, behind one address
	apache        = "apache"
	apacheCluster = "apache-cluster" // a synchronous master and two slaves
	kafka         = "kafka"
	nats          = "nats"
	floor         = "floor"
)

// A setup is a server in one flush mode.
type setup struct {
	server string
	flush  server.Flush
}

var (
	gantryAsync  = setup{gantry, server.Async}
	gantrySync   = setup{gantry, server.Sync}
	releaseAsync = setup{release, server.Async}
	apacheAsync  = setup{apache, server.Async}
	apacheSync   = setup{apache, server.Sync}
	natsAsync    = setup{nats, server.Async}
	natsSync     = setup{nats, server.Sync}
	floorAsync   = setup{floor, server.Async}
	floorSync    = setup{floor, server.Sync}
)

func (s setup) String() string { return s.server + "-" + string(s.flush) }

func (s setup) isApache() bool {
	return s.server == apache || s.server == apacheCluster || s.server == kafka
}

func (s setup) key(metric report.Metric) report.Key {
	return report.Key{Server: s.server, Flush: string(s.flush), Metric: metric}
}

// A step starts a server on an empty directory and takes it through phases.
type step struct {
	setup  setup
	phases []phase
}

// A suite is what one run measures and prints.
type suite struct {
	round []step // everything that is measured, in order
	rows  []report.Row
	sizes func(options) string // for the note on the load

	clients string // for the same note, if they are not the generator's own connections
}

var suites = map[string]suite{
	"speed": speedSuite, "soak": soakSuite, "scale": scaleSuite, "delivery": deliverySuite, "cluster": clusterSuite, "kafka": kafkaSuite,
	"stalled": stalledSuite, "headline": headlineSuite,
}

// compare makes a row of one metric, with a column for each setup.
func compare(name string, metric report.Metric, target report.Target, setups ...setup) report.Row {
	row := report.Row{Name: name, Target: target}
	columns := map[string]*report.Key{
		gantry: &row.Gantry, apache: &row.Apache, kafka: &row.Kafka, nats: &row.NATS, release: &row.Release, floor: &row.Floor,
	}
	for _, s := range setups {
		*columns[s.server] = s.key(metric)
	}
	return row
}

func times(n float64, of report.Column) report.Target { return report.Target{Times: n, Of: of} }

var untargeted report.Target

const mebibyte = 1 << 20

var memoryTarget = report.Target{Absolute: 256 * mebibyte}
