package simulator

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

// longPoll is how long a pull may wait for a message.
const longPoll = 500 * time.Millisecond

// A consumer follows some queues of a topic on one broker through RocketMQ's protocol, and commits what it has read.
type consumer struct {
	*rawclient.Recorder
	next      []history.Place
	committed []int64
	wait      time.Duration // at the end of a queue
}

// follow starts a consumer, which in the end must have been given every message of its queues.
func (r *round) follow(queues []history.Queue, pause time.Duration) *consumer {
	topic, broker := queues[0].Topic, queues[0].Broker
	c := &consumer{Recorder: r.newRecorder("consumer of "+topic+" on "+broker, broker), committed: make([]int64, len(queues))}
	for _, q := range queues {
		c.next = append(c.next, q.At(0))
	}
	r.repeat(c.Name, pause, c.step)
	r.finishWith("the "+c.Name+" has read all", c.drain)
	r.consumed = append(r.consumed, topic)
	return c
}

func (c *consumer) step(draw *rand.Rand) {
	i := draw.IntN(len(c.next))
	_, c.next[i] = c.Consume(c.next[i], 256, c.wait)
	if draw.IntN(8) == 0 {
		c.Close() // so that a node which has not seen these messages may be told of them
	}
	if draw.IntN(2) == 0 {
		c.commit(i)
	}
}

func (c *consumer) commit(i int) {
	if at := c.next[i]; at.Offset > c.committed[i] && c.Commit(at) {
		c.committed[i] = at.Offset
	}
}

// drain reads and commits each queue to its end.
func (c *consumer) drain() error {
	for i := range c.next {
		if err := c.drainQueue(i); err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) drainQueue(i int) error {
	for {
		answer, next := c.Consume(c.next[i], 1024, 0)
		if answer.Is(remoting.PullNotFound) {
			c.committed[i] = 0 // a salvage may have dropped the last commit, and stock clients repeat theirs too
			c.commit(i)
			return nil
		}
		if next == c.next[i] {
			return fmt.Errorf("a pull at %v was answered with %+v", next, answer)
		}
		c.next[i] = next
	}
}
