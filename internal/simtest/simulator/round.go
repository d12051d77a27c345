package simulator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/simnode"
)

// recoveryTimeout is how much virtual time the cluster may take over anything.
const recoveryTimeout = 2 * time.Minute

// A round is the life of one cluster: faults under load, and then the verdict.
type round struct {
	roundPlan
	log  roundLog
	seen *history.History
	sim  *simnode.Cluster

	members    atomic.Pointer[[]*machine]
	clockAhead atomic.Int64 // how far the furthest wall clock is ahead of virtual time
	struck     atomic.Int32 // how many faults there have been

	// Only the lane of nodeFaults uses these.
	badDisk *machine
	flipped []string // the ids of messages

	// The workloads add to these as they are set up.
	actors    []func(context.Context)
	finishers []func() error
	queues    []history.Queue // what each replica must serve in the end
	consumed  []string        // the topics that the finishers read to the end
}

// run returns why the round failed. It must be called in a synctest bubble.
func (r *round) run(t *testing.T) error {
	r.seen, r.sim = history.New(), simnode.New(t)
	r.log.attach(r.seen)
	r.sim.Net.SetLatency(r.latency)
	var err error
	for _, phase := range []func() error{r.startCluster, r.setUpWorkloads, r.runLoad, r.finishWorkloads, r.readReplicas} {
		err = phase()
		if err != nil {
			break
		}
	}
	for _, m := range r.machines() {
		m.discard()
	}
	return errors.Join(err, history.Check(r.seen))
}

func (r *round) logf(format string, args ...any) {
	slog.New(slog.NewTextHandler(&r.log, nil)).Info("SIMULATOR: " + fmt.Sprintf(format, args...))
}

// clock returns the wall clock that is furthest ahead. What is delivered early by this clock is early by every node's.
func (r *round) clock() time.Time { return time.Now().Add(time.Duration(r.clockAhead.Load())) }

// await lets virtual time pass until try returns nil. It asks less and less often, since asking is most of the cost.
func (r *round) await(what string, try func() error) error {
	deadline := time.Now().Add(recoveryTimeout)
	for pause := timeStep; ; pause = min(2*pause, 16*timeStep) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		}
		time.Sleep(pause)
	}
}

// runLoad runs the workloads through the faults, and on until the cluster is sound and the round is large enough.
func (r *round) runLoad() error {
	ctx, stop := context.WithCancel(context.Background())
	var actors sync.WaitGroup
	defer actors.Wait()
	defer stop()
	for _, act := range r.actors {
		actors.Go(func() { act(ctx) })
	}
	if err := inParallel(len(r.lanes), r.runLane); err != nil {
		return err
	}
	if struck := r.struck.Load(); struck < minFaults {
		return fmt.Errorf("the round had only %d faults", struck)
	}
	r.logf("the faults are over")
	time.Sleep(minDuration - r.seen.Now())
	if err := r.awaitHealth(); err != nil {
		return err
	}
	return r.await("enough messages are acknowledged", func() error {
		if count := r.seen.Count(history.Acknowledged); count < minMessages {
			return fmt.Errorf("there are %d", count)
		}
		return nil
	})
}

// readReplicas has each node lead, and serve all that it has.
func (r *round) readReplicas() error {
	for _, m := range r.machines() {
		var queues []history.Queue
		for _, q := range r.queues {
			if q.Broker == m.broker {
				queues = append(queues, q)
			}
		}
		if err := r.await(m.IP+" has served its messages", func() error { return r.readReplica(m, queues) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) readReplica(m *machine, queues []history.Queue) error {
	if err := r.makeLeader(m); err != nil {
		return err
	}
	c := r.newRecorderAt("reader", m, recoveryTimeout/4)
	defer c.Close()
	replica, err := c.ReadReplica(m.IP, queues)
	if err != nil {
		return err
	}
	// A node that lost the lead has relayed some of the pulls.
	if !m.leads() {
		return errors.New("it lost the lead meanwhile")
	}
	history.Add(r.seen, &r.seen.Replicas, replica)
	return nil
}

// inParallel calls do with each number below count, all at the same time.
func inParallel(count int, do func(i int) error) error {
	errs := make([]error, count)
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { errs[i] = do(i) })
	}
	running.Wait()
	return errors.Join(errs...)
}
