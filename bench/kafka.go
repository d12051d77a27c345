package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
)

var (
	trickleAllowance = allowance{warm: 8}
	produceAllowance = allowance{warm: 17, timed: 35}
	wideAllowance    = allowance{warm: 12, timed: 28}
	payloadAllowance = allowance{warm: 8, timed: 14}
)

// checkOpenFiles refuses a run in which Kafka, which keeps each partition's log open, would
// run out of files. Fewer partitions for Kafka alone would compare nothing.
func (o options) checkOpenFiles(limit int) error {
	const otherFiles = 1000 // its jars, sockets and further segments, generously
	wide := slices.ContainsFunc(o.steps(), func(s step) bool {
		return s.setup.server == kafka && slices.ContainsFunc(s.phases, func(p phase) bool { return p.name == widePhase.name })
	})
	if need := o.partitions + otherFiles; wide && limit < need {
		return fmt.Errorf("%d partitions take Kafka up to %d open files, and ulimit -Hn is %d: raise it or lower -partitions", o.partitions, need, limit)
	}
	return nil
}

// kafkaPhase makes a phase that finds the server warm, whichever phases ran before it.
func kafkaPhase(name string, run measurement) phase {
	return phase{name, func(ctx context.Context, t *trial) error {
		if !t.trickled {
			if err := t.trickle(ctx); err != nil {
				return err
			}
		}
		return run(ctx, t)
	}}
}

// trickle warms the server up with small requests. A JVM compiles what is called often, and the
// full load would fill the disk with only some thousands of requests.
func (t *trial) trickle(ctx context.Context) error {
	t.trickled = true
	return withKafkaTopic(ctx, t.kafkaTopic("warmup", load.Payload{}), func(p *load.KafkaProducer) error {
		sent, err := p.Trickle(ctx, load.Limit{Duration: t.warmupTime(), Messages: t.opts.messages(trickleAllowance.warm, load.BodyBytes)})
		log.Printf("  warmed up with %d records in small requests, for %v", sent.Acknowledged, sent.Elapsed.Round(time.Millisecond))
		return err
	})
}

// kafkaTopic describes a topic with the usual number of partitions.
func (t *trial) kafkaTopic(name string, payload load.Payload) load.KafkaTopic {
	return load.KafkaTopic{
		Broker: t.server.Kafka, Name: fmt.Sprint("bench-", name, "-", t.setup.flush), Partitions: queues, Clients: connections,
		Payload: payload, Syncing: t.setup == kafkaSync,
	}
}

// withKafkaTopic creates a topic for use, and then checks that it holds just what was acknowledged.
func withKafkaTopic(ctx context.Context, topic load.KafkaTopic, use func(*load.KafkaProducer) error) error {
	if err := topic.Create(ctx); err != nil {
		return err
	}
	producer, err := topic.NewProducer()
	if err != nil {
		return err
	}
	defer producer.Close()
	// A partition's first record sets it up, which is off the clock.
	if _, err := producer.Send(ctx, load.Limit{Messages: int64(topic.Partitions)}); err != nil {
		return err
	}
	if err := use(producer); err != nil {
		return err
	}
	return topic.CheckEnds(ctx, producer.Ends())
}

func measureProduce(ctx context.Context, t *trial) error {
	return t.produce(ctx, produceMetrics, load.Payload{}, queues, produceAllowance)
}

func measureWide(ctx context.Context, t *trial) error {
	return t.produce(ctx, wideMetrics, load.Payload{}, t.opts.partitions, wideAllowance)
}

func measureFetch(ctx context.Context, t *trial) error {
	return t.fetch(ctx, fetchMetrics, load.Payload{})
}

// measureSyncingTopic measures a syncing Kafka without starting and warming another, since one topic can sync.
func measureSyncingTopic(ctx context.Context, t *trial) error {
	syncing := *t
	syncing.setup = kafkaSync
	return syncing.produce(ctx, produceMetrics, load.Payload{}, queues, wideAllowance)
}

func measureKafkaSizes(ctx context.Context, t *trial) error {
	for _, s := range sizes {
		if err := s.kafkaLoad().measure(ctx, t); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (l kafkaLoad) measure(ctx context.Context, t *trial) error {
	if err := t.produce(ctx, l.produce, l.payload, queues, payloadAllowance); err != nil || t.setup.server == floor {
		return err
	}
	return t.fetch(ctx, l.fetch, l.payload)
}

// produce records the rate and cost of writing to a new topic, if all that was timed reads back.
func (t *trial) produce(ctx context.Context, m kafkaMetrics, payload load.Payload, partitions int, allowed allowance) error {
	topic := t.kafkaTopic(m.name, payload)
	topic.Partitions = partitions
	return withKafkaTopic(ctx, topic, func(p *load.KafkaProducer) error {
		warm, err := p.Send(ctx, load.Limit{Duration: t.startWarmup(produceWarmup), Messages: t.opts.messages(allowed.warm, payload.ValueBytes())})
		if err != nil {
			return err
		}
		log.Printf("  warming up: %s", report.PerSecond.Format(warm.Rate()))
		starts, limit := p.Ends(), load.Limit{Duration: t.opts.duration, Messages: t.opts.messages(allowed.timed, payload.ValueBytes())}
		produced, err := t.time(ctx, m.name, func() (int64, time.Duration, error) {
			sent, err := p.Send(ctx, limit)
			return sent.Acknowledged, sent.Elapsed, err
		})
		if err != nil {
			return err
		}
		if produced.messages == limit.Messages {
			t.notef("%v reached -disk after %v of %s", t.setup, produced.elapsed.Round(time.Millisecond), m.name)
		}
		if t.setup.server != floor {
			if _, err := topic.Fetch(ctx, starts, p.Ends()); err != nil {
				return err
			}
		}
		t.checkWarm(m.name, warm.Rate(), produced.rate())
		t.recordKafka(m, produced)
		return nil
	})
}

// fetch records the rate and cost of reading a backlog. It is read whole, again and
// again, first to warm the server and the page cache and then on the clock.
func (t *trial) fetch(ctx context.Context, m kafkaMetrics, payload load.Payload) error {
	topic := t.kafkaTopic(m.name, payload)
	return withKafkaTopic(ctx, topic, func(p *load.KafkaProducer) error {
		starts := p.Ends()
		backlog, err := p.Send(ctx, load.Limit{Messages: t.opts.backlogOf(payload.ValueBytes())})
		if err != nil {
			return err
		}
		read := func(span time.Duration) (records int64, reading time.Duration, _ error) {
			for start := time.Now(); records == 0 || time.Since(start) < span; records += backlog.Acknowledged {
				elapsed, err := topic.Fetch(ctx, starts, p.Ends())
				if err != nil {
					return 0, 0, err
				}
				reading += elapsed
			}
			return records, reading, nil
		}
		if _, _, err := read(t.startWarmup(fetchWarmup)); err != nil {
			return err
		}
		fetched, err := t.time(ctx, m.name, func() (int64, time.Duration, error) { return read(t.opts.duration) })
		if err == nil {
			t.recordKafka(m, fetched)
		}
		return err
	})
}

func (t *trial) recordKafka(m kafkaMetrics, r timed) {
	t.recordRate(m.rate, r)
	t.record(m.clientCPU, r.each(r.clientCPU))
}

// measureDisk gives a new node a backlog of keyless zstd batches and reads it back. It then stops
// the node, and records the size of its data folder over that of the produce requests.
func measureDisk(ctx context.Context, t *trial) error {
	var sentBytes int64
	topic := t.kafkaTopic("disk", load.Payload{JSON: load.Zstd, Keyless: true})
	err := withKafkaTopic(ctx, topic, func(p *load.KafkaProducer) error {
		if _, err := p.Send(ctx, load.Limit{Messages: t.opts.backlog}); err != nil {
			return err
		}
		_, err := topic.Fetch(ctx, make([]int64, topic.Partitions), p.Ends())
		sentBytes = p.SentBytes()
		return err
	})
	if err != nil {
		return err
	}
	stored, err := t.server.StopAndMeasure()
	if err == nil {
		log.Printf("  %s sent, %s stored", report.Bytes.Format(float64(sentBytes)), report.Bytes.Format(float64(stored)))
		t.record(diskGrowth, float64(stored)/float64(sentBytes))
	}
	return err
}
