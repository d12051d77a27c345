package main

import (
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
	"github.com/gantrymq/gantry/bench/internal/server"
)

var (
	kafkaAsync = setup{kafka, server.Async}
	kafkaSync  = setup{kafka, server.Sync}

	// Each list fills up to -disk.
	kafkaPhases   = []phase{producePhase, fetchPhase, widePhase}
	payloadPhases = []phase{lz4Phase, zstdPhase, kafkaSizesPhase}
)

var kafkaSuite = suite{
	round: []step{
		{gantryAsync, kafkaPhases}, {kafkaAsync, kafkaPhases}, {floorAsync, []phase{producePhase, widePhase}},
		{gantrySync, kafkaPhases}, {kafkaSync, kafkaPhases}, {floorSync, []phase{producePhase, widePhase}},
		{gantryAsync, payloadPhases}, {kafkaAsync, payloadPhases}, {floorAsync, payloadPhases},
		{gantrySync, []phase{diskPhase}},
	},
	rows: slices.Concat(kafkaRows(server.Async), kafkaRows(server.Sync), lz4Load.rows(1), zstdLoad.rows(1),
		sizes[0].kafkaLoad().rows(noTarget), sizes[1].kafkaLoad().rows(noTarget), []report.Row{diskRow}),
	clients: fmt.Sprintf("%d franz-go clients", connections),
	sizes: func(o options) string {
		return fmt.Sprintf("partitions: %d, and %d when wide; backlog: %d", queues, o.partitions, o.backlog)
	},
}

// kafkaMetrics are what each of the suite's timed periods records.
type kafkaMetrics struct {
	name                  string // of its topic and its profile too
	rate, clientCPU, peak report.Metric
}

func newKafkaMetrics(name string) kafkaMetrics {
	return kafkaMetrics{
		name:      name,
		rate:      report.Metric{Name: name + ", records", Unit: report.PerSecond},
		clientCPU: report.Metric{Name: name + ", client CPU a record", Unit: report.Microseconds},
		peak:      report.Metric{Name: name + ", peak memory", Unit: report.Bytes},
	}
}

var (
	produceMetrics = newKafkaMetrics("produce")
	fetchMetrics   = newKafkaMetrics("fetch")
	wideMetrics    = newKafkaMetrics("wide")

	diskGrowth = report.Metric{Name: "Disk for keyless zstd batches, over the bytes sent", Unit: report.Times}
	diskRow    = compare(diskGrowth.Name, diskGrowth, report.Target{Absolute: 1.2}, gantrySync)
)

// A kafkaLoad is records other than the usual ones, which are produced and then fetched.
type kafkaLoad struct {
	payload        load.Payload
	produce, fetch kafkaMetrics
}

func newKafkaLoad(name string, payload load.Payload) kafkaLoad {
	return kafkaLoad{payload, newKafkaMetrics("produce-" + name), newKafkaMetrics("fetch-" + name)}
}

var (
	lz4Load  = newKafkaLoad("lz4", load.Payload{JSON: load.LZ4})
	zstdLoad = newKafkaLoad("zstd", load.Payload{JSON: load.Zstd})
)

func (s size) kafkaLoad() kafkaLoad { return newKafkaLoad(s.name, load.Payload{RandomBytes: s.bytes}) }

func (l kafkaLoad) rows(timesKafka float64) []report.Row {
	target := times(timesKafka, report.Kafka)
	return []report.Row{kafkaRow(l.produce.rate, server.Async, target, floorAsync), kafkaRow(l.fetch.rate, server.Async, target)}
}

// kafkaRow compares Gantry with Kafka in one flush mode. The floor serves no reads, so it is in no row of a fetch.
func kafkaRow(m report.Metric, flush server.Flush, target report.Target, more ...setup) report.Row {
	mode := map[server.Flush]string{server.Async: "asynchronous", server.Sync: "syncing"}[flush]
	return compare("Kafka's protocol, "+mode+": "+m.Name, m, target, append(more, setup{gantry, flush}, setup{kafka, flush})...)
}

func produceRow(flush server.Flush) report.Row {
	timesKafka := map[server.Flush]float64{server.Async: 1, server.Sync: 1.2}[flush]
	return kafkaRow(produceMetrics.rate, flush, times(timesKafka, report.Kafka), setup{floor, flush})
}

func kafkaRows(flush server.Flush) []report.Row {
	rows := []report.Row{
		produceRow(flush),
		kafkaRow(fetchMetrics.rate, flush, times(1, report.Kafka)),
		kafkaRow(wideMetrics.rate, flush, times(2, report.Kafka), setup{floor, flush}),
	}
	for _, m := range []kafkaMetrics{produceMetrics, fetchMetrics, wideMetrics} {
		rows = append(rows, kafkaRow(m.peak, flush, times(0.25, report.Kafka)), kafkaRow(m.clientCPU, flush, untargeted))
	}
	return rows
}
