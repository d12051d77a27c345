package simulator

import (
	"bytes"
	"context"
	"math/rand/v2"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

func init() { workloads = append(workloads, workload{"expiring", 75, setUpExpiring}) }

// setUpExpiring sends large messages that expire at once and are in no history. Those before the load let the log
// be trimmed. The others lie among live messages, so that segments are rewritten.
func setUpExpiring(r *round, draw *rand.Rand) error {
	broker := pick(draw, r.shape.brokers()...)
	queues, err := r.createTopic(broker, "expiring", 1, time.Second)
	if err != nil {
		return err
	}
	c := r.newRecorder("expiring", broker)
	send := func(size int64) {
		request := rawclient.Send(queues[0], c.NextID())
		request.Body = bytes.Repeat([]byte("x"), int(size))
		c.Call(request)
	}
	send(r.segmentBytes)
	r.repeat(c.Name, 2*time.Second, func(draw *rand.Rand) { send(1 + draw.Int64N(16<<10)) })
	// A few seconds without a leader pause expiry for an hour.
	r.repeat("resuming expiry", 5*time.Second, func(*rand.Rand) {
		_ = r.operate(broker, func(ctx context.Context, o *admin.Operator) error { // it is tried again
			_, err := o.ResumeExpiry(ctx, admin.Options{})
			return err
		})
	})
	return nil
}
