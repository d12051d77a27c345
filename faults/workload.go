package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

var (
	ledger = []history.Queue{{Broker: "broker-a", Topic: "ledger"}, {Broker: "broker-a", Topic: "ledger", Index: 1}}
	// The filler expires at once, so segments are rewritten.
	filler = history.Queue{Broker: "broker-a", Topic: "filler"}
)

// maxFillerBytes keeps the log under its size cap.
const maxFillerBytes = 48 << 20

// startWorkload runs the clients until stop is called.
func (r *round) startWorkload() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	clients := 0
	start := func(step func(*rawclient.Recorder)) {
		clients++
		c := r.newClient(fmt.Sprint("client", clients))
		running.Go(func() {
			defer c.Close()
			for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
				step(c)
				if rand.IntN(20) == 0 {
					c.Close() // to move to another node
				}
			}
		})
	}
	for _, q := range ledger {
		start(func(c *rawclient.Recorder) { c.Produce(q, 1, 1, 1) })
		start(func(c *rawclient.Recorder) { c.Produce(q, 1+rand.IntN(6)) })
		start(consumer(q))
		// A leader that wakes from a pause must not answer these from what it knew before.
		start(func(c *rawclient.Recorder) { c.AskResume(q) })
		start(func(c *rawclient.Recorder) { c.AskEnd(q) })
	}
	start(fill())
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *round) dial(node int) (net.Conn, error) {
	return net.DialTimeout("tcp", r.nodes.address(node, brokerPort), time.Second)
}

// newClient varies the timeout, so that some clients are still with a node when it comes back and others have
// moved on.
func (r *round) newClient(name string) *rawclient.Recorder {
	c := &rawclient.Recorder{Name: name, Seen: r.seen, Clock: time.Now}
	c.Dial = func() (net.Conn, error) { return r.dial(rand.IntN(nodeCount)) }
	c.Timeout = time.Duration(500+r.rand.IntN(2500)) * time.Millisecond
	return c
}

// consumer follows a queue and commits what it has read.
func consumer(q history.Queue) func(*rawclient.Recorder) {
	at := q.At(0)
	return func(c *rawclient.Recorder) {
		if _, next := c.Consume(at, 256, 0); next != at {
			at = next
			c.Commit(at)
		}
	}
}

func fill() func(*rawclient.Recorder) {
	body, sent := bytes.Repeat([]byte("x"), 24<<10), 0
	return func(c *rawclient.Recorder) {
		if sent < maxFillerBytes {
			sent += len(body)
			request := rawclient.Send(filler, c.NextID())
			request.Body = body
			c.Call(request)
		}
	}
}
