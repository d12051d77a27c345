package simulator

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
)

func init() { workloads = append(workloads, workload{"ledger", 100, setUpLedger}) }

const ledgerTopic = "ledger"

// setUpLedger gives each broker RocketMQ producers that pipeline, a consumer, and a client that asks for offsets
// and reads old messages again.
func setUpLedger(r *round, _ *rand.Rand) error {
	for _, broker := range r.shape.brokers() {
		queues, err := r.createLedger(broker, ledgerTopic, 2)
		if err != nil {
			return err
		}
		pause := time.Duration(len(r.shape.replicas)) * 500 * time.Millisecond
		for i := range 2 {
			c := r.newRecorder(fmt.Sprintf("%s-%d", broker, i), broker)
			r.repeat(c.Name, pause, func(draw *rand.Rand) { c.Produce(pick(draw, queues...), drawSizes(draw)...) })
			r.finishWith(broker+" takes sends again", func() error {
				if answer := c.Produce(queues[i], 1); !answer.Is(remoting.Success) {
					return fmt.Errorf("a send was answered with %+v", answer)
				}
				return nil
			})
		}
		r.follow(queues, pause)
		r.audit(queues, pause)
	}
	return nil
}

func (r *round) audit(queues []history.Queue, pause time.Duration) {
	c := r.newRecorder("auditor of "+queues[0].Broker, queues[0].Broker)
	r.repeat(c.Name, pause, func(draw *rand.Rand) {
		switch q := pick(draw, queues...); draw.IntN(3) {
		case 0:
			c.AskResume(q)
		case 1:
			c.AskEnd(q)
		default:
			c.Consume(q.At(draw.Int64N(minMessages/2)), 64, 0)
		}
	})
}
