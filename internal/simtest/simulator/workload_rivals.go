package simulator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
)

func init() { workloads = append(workloads, workload{"rivals", 30, setUpRivals}) }

// setUpRivals watches for the moments in which two nodes believe that they lead, which other clients rarely meet. It
// then writes through each, and asks the others for the offsets that the write has moved.
func setUpRivals(r *round, _ *rand.Rand) error {
	if !replicated(r.shape) {
		return nil
	}
	broker := r.shape.brokers()[0]
	queues, err := r.createLedger(broker, "rivals", 1)
	if err != nil {
		return err
	}
	q, moments := queues[0], 0
	r.newRecorder("rivals", broker).Consume(q.At(0), 1, 0) // creates the group
	r.repeat("rivals", timeStep, func(*rand.Rand) {
		leaders := slices.DeleteFunc(r.replicasOf(broker), func(m *machine) bool { return !m.leads() })
		if len(leaders) < 2 {
			return
		}
		moments++
		_ = inParallel(len(leaders), func(i int) error {
			r.writeAndAskOthers(fmt.Sprint("rival-", moments, "-", i), q, leaders[i], leaders)
			return nil
		})
	})
	return nil
}

func (r *round) writeAndAskOthers(name string, q history.Queue, through *machine, leaders []*machine) {
	clientOf := func(m *machine) *rawclient.Recorder { return r.newRecorderAt(name, m, 300*time.Millisecond) }
	writer := clientOf(through)
	defer writer.Close()
	answer := writer.Produce(q, 1)
	if !answer.Is(remoting.Success) || !writer.Commit(q.At(answer.Number("queueOffset")+1)) {
		return
	}
	questions := []func(*rawclient.Recorder, history.Queue) bool{(*rawclient.Recorder).AskResume, (*rawclient.Recorder).AskEnd}
	_ = inParallel(len(leaders)*len(questions), func(i int) error {
		c := clientOf(leaders[i/len(questions)])
		defer c.Close()
		questions[i%len(questions)](c, q)
		return nil
	})
}
