package simulator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

// A workload is a use of the cluster. Each has a file of its own, whose init adds it to workloads.
type workload struct {
	name    string
	percent int // of the rounds have it
	// setUp runs on a sound cluster. It creates topics, and calls repeat and finishWith.
	setUp func(r *round, draw *rand.Rand) error
}

var workloads []workload

func (r *round) setUpWorkloads() error {
	for _, w := range r.workloads {
		if err := w.setUp(r, r.randomFor("workload", w.name)); err != nil {
			return fmt.Errorf("setting up the workload %s: %w", w.name, err)
		}
	}
	return nil
}

// repeat has step called on a goroutine of its own while the load runs, with pauses of about this length between.
func (r *round) repeat(name string, pause time.Duration, step func(draw *rand.Rand)) {
	draw := r.randomFor("repeating", name)
	r.actors = append(r.actors, func(ctx context.Context) {
		for {
			// Waking on a whole step makes clients meet, whatever the latency has added.
			wake := time.Now().Truncate(timeStep).Add(between(draw, timeStep, 2*pause))
			select {
			case <-time.After(time.Until(wake)):
				step(draw)
			case <-ctx.Done():
				return
			}
		}
	})
}

// finishWith has the round wait, once the load has stopped on a sound cluster, until try returns nil. It fails the
// round if that never happens, so it is also the place for a check that the history cannot make.
func (r *round) finishWith(what string, try func() error) {
	r.finishers = append(r.finishers, func() error { return r.await(what, try) })
}

func (r *round) finishWorkloads() error {
	for _, finish := range r.finishers {
		if err := finish(); err != nil {
			return err
		}
	}
	history.Add(r.seen, &r.seen.Consumed, r.consumed...)
	return nil
}

// createTopic creates a topic on one broker, or adds it to that broker, and returns its queues there.
func (r *round) createTopic(broker, name string, count int32, retention time.Duration) (queues []history.Queue, _ error) {
	for i := range int(count) {
		queues = append(queues, history.Queue{Broker: broker, Topic: name, Index: i})
	}
	change := plan.TopicChange{Name: name, Brokers: []string{broker}, ReadQueues: &count, WriteQueues: &count, Retention: &retention}
	return queues, r.await("the topic "+name+" exists", func() error {
		return r.operate(broker, func(ctx context.Context, o *admin.Operator) error {
			_, err := o.PutTopic(ctx, admin.Options{}, change)
			return err
		})
	})
}

// longRetention outlasts every jump of the clock.
const longRetention = 30 * 24 * time.Hour

// createLedger creates a topic that every replica must have whole in the end.
func (r *round) createLedger(broker, name string, count int32) ([]history.Queue, error) {
	queues, err := r.createTopic(broker, name, count, longRetention)
	r.queues = append(r.queues, queues...)
	return queues, err
}

// The ports that simnode gives every node.
const brokerPort, kafkaPort = 10911, 9092

func (r *round) dialer(timeout time.Duration, address func() string) func() (net.Conn, error) {
	return func() (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return r.sim.Client.Dial(ctx, address())
	}
}

// newLink returns a link that connects to any node of a broker. The time-outs vary, so that some clients are still
// with a node when it comes back and others have moved on.
func (r *round) newLink(name, broker string, port int) rawclient.Link {
	draw := r.randomFor("link", name)
	return rawclient.Link{
		Dial:    r.dialer(200*time.Millisecond, func() string { return pick(draw, r.replicasOf(broker)...).address(port) }),
		Timeout: longPoll + between(draw, 200*time.Millisecond, 2*time.Second),
	}
}

// newRecorder returns a RocketMQ client of a broker. Its name must be unique in the round.
func (r *round) newRecorder(name, broker string) *rawclient.Recorder {
	return &rawclient.Recorder{RocketMQ: rawclient.RocketMQ{Link: r.newLink(name, broker, brokerPort)}, Name: name, Seen: r.seen, Clock: r.clock}
}

// newRecorderAt returns a RocketMQ client of one node.
func (r *round) newRecorderAt(name string, m *machine, timeout time.Duration) *rawclient.Recorder {
	c := r.newRecorder(name, m.broker)
	c.Dial, c.Timeout = r.dialer(timeout, func() string { return m.address(brokerPort) }), timeout
	return c
}

// drawSizes returns the sizes of a few pipelined sends, of which about half are batches.
func drawSizes(draw *rand.Rand) []int {
	sizes := make([]int, 1+draw.IntN(3))
	for i := range sizes {
		sizes[i] = pick(draw, 1, 2+draw.IntN(24))
	}
	return sizes
}
