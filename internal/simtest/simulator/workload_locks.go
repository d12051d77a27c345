package simulator

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

func init() { workloads = append(workloads, workload{"locks", 25, setUpLocks}) }

// lockValidity is how long stock clients rely on a lock that they have not renewed.
const lockValidity = 30 * time.Second

// setUpLocks has orderly consumers compete for one queue.
func setUpLocks(r *round, draw *rand.Rand) error {
	broker := pick(draw, r.shape.brokers()...)
	queues, err := r.createTopic(broker, "locked", 1, longRetention)
	if err != nil {
		return err
	}
	for _, name := range []string{"locker-x", "locker-y"} {
		l := &locker{Recorder: r.newRecorder(name, broker), queue: queues[0]}
		r.repeat(name, 500*time.Millisecond, l.step)
	}
	return nil
}

// A locker takes a lock, renews it for a while and gives it up.
type locker struct {
	*rawclient.Recorder
	queue                 history.Queue
	tenures, renewalsLeft int
	heldSince, askedAt    time.Duration // of the last grant; askedAt is 0 unless it holds the lock
}

func (l *locker) step(draw *rand.Rand) {
	// Each tenure has a client id of its own, or an unlock that lands late would rightly end the next.
	holder := fmt.Sprintf("%s-%d", l.Name, l.tenures)
	if l.askedAt != 0 && l.renewalsLeft == 0 {
		if l.Call(rawclient.Lock(remoting.UnlockBatch, l.queue, holder)).Is(remoting.Success) {
			l.tenures, l.askedAt = l.tenures+1, 0
		}
		return
	}
	began := l.Seen.Now()
	answer := l.Call(rawclient.Lock(remoting.LockBatch, l.queue, holder))
	granted := answer.Is(remoting.Success) && bytes.Contains(answer.Body, []byte(l.queue.Topic))
	if l.askedAt != 0 {
		span := history.Span{Began: l.heldSince, Ended: min(l.Seen.Now(), l.askedAt+lockValidity)}
		history.Add(l.Seen, &l.Seen.LockHolds, history.LockHold{Span: span, Queue: l.queue, Holder: holder})
		l.renewalsLeft--
	} else if granted {
		l.renewalsLeft = 1 + draw.IntN(10)
	}
	if granted {
		l.heldSince, l.askedAt = l.Seen.Now(), began
	}
}
