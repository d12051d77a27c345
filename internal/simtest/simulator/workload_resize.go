package simulator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/catalog/plan"
)

func init() { workloads = append(workloads, workload{"resize", 30, setUpResize}) }

// setUpResize grows and shrinks a topic under a producer that never learns of it. The consumer must get every
// message, also from the queues that are gone in the end.
func setUpResize(r *round, draw *rand.Rand) error {
	const topic, mostQueues = "resized", 3
	broker := pick(draw, r.shape.brokers()...)
	queues, err := r.createTopic(broker, topic, mostQueues, longRetention)
	if err != nil {
		return err
	}
	r.queues = append(r.queues, queues[0])
	resize := func(count int32) error {
		return r.operate(broker, func(ctx context.Context, o *admin.Operator) error {
			result, _, err := o.ResizeTopic(ctx, admin.Options{}, plan.TopicChange{Name: topic, ReadQueues: &count, WriteQueues: &count})
			if err == nil && result.Resize != nil {
				err = fmt.Errorf("the resize is under way: %+v", *result.Resize)
			}
			return err
		})
	}
	producer := r.newRecorder(topic, broker)
	r.repeat(topic, time.Second, func(draw *rand.Rand) { producer.Produce(pick(draw, queues...), drawSizes(draw)...) })
	r.repeat("resizing", 4*time.Second, func(draw *rand.Rand) {
		count := 1 + draw.Int32N(mostQueues)
		r.logf("resizing to %d queues: %v", count, resize(count))
	})
	// The topic ends with one queue, since a growth would bring back what a shrink had wrongly taken away.
	var c *consumer
	r.finishWith("the last shrink is over", func() error {
		for i := range c.next {
			_ = c.drainQueue(i) // the queue may be gone
		}
		err := resize(1)
		if err == nil {
			c.next = c.next[:1]
		}
		return err
	})
	c = r.follow(queues, 300*time.Millisecond)
	return nil
}
