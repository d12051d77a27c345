package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/gantrymq/gantry/internal/simtest/history"
)

const (
	// recoveryTimeout is how long a cluster without faults may take over anything.
	recoveryTimeout = time.Minute
	pollPause       = 50 * time.Millisecond
)

// A round is the life of one cluster: faults under load, and then the verdict. Its seed
// decides the faults, their victims' roles and their lengths, but not how threads interleave.
type round struct {
	ctx   context.Context
	nodes *processes
	rand  *rand.Rand
	seen  *history.History
}

func newRound(ctx context.Context, nodes *processes, seed uint64) *round {
	return &round{ctx: ctx, nodes: nodes, rand: rand.New(rand.NewPCG(seed, 0)), seen: history.New()}
}

func (r *round) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.nodes.log, "%s --- %v: %s\n", time.Now().Format("15:04:05.000"), r.seen.Now().Round(time.Millisecond), fmt.Sprintf(format, args...))
}

// run returns the violations, and why the cluster did not recover if it did not.
func (r *round) run(faultCount int) error {
	err := r.nodes.start(everyNode...)
	if err == nil {
		err = r.await("the topics exist", r.nodes.createTopics)
	}
	if err == nil {
		err = r.injectFaults(faultCount)
	}
	for node := 0; node < nodeCount && err == nil; node++ {
		err = r.await(fmt.Sprintf("node %d has served its messages", node), func() error { return r.readReplica(node) })
	}
	if err == nil && (len(r.seen.Deliveries) == 0 || r.seen.Count(history.Acknowledged) == 0) {
		err = errors.New("the clients got nothing done")
	}
	return errors.Join(err, r.nodes.kill(everyNode...), history.Check(r.seen))
}

// injectFaults injects each fault soon after the last, so that a fault often meets a replica which is still catching up.
func (r *round) injectFaults(count int) error {
	defer r.startWorkload()()
	for range count {
		time.Sleep(time.Duration(200+r.rand.IntN(600)) * time.Millisecond)
		var leader int
		if err := r.await("the cluster works", func() (err error) {
			leader, err = r.nodes.leader()
			return errors.Join(err, r.nodes.resumeExpiry())
		}); err != nil {
			return err
		}
		f, victim := faults[r.rand.IntN(len(faults))], leader
		if r.rand.IntN(3) == 0 {
			victim = (leader + 1 + r.rand.IntN(nodeCount-1)) % nodeCount
		}
		r.logf("%s: node %d, while node %d leads", f.name, victim, leader)
		if err := f.strike(r, victim); err != nil {
			return fmt.Errorf("%s of node %d: %w", f.name, victim, err)
		}
		r.logf("%s is over", f.name)
	}
	return nil
}

func (r *round) await(what string, try func() error) error {
	for deadline := time.Now().Add(recoveryTimeout); ; time.Sleep(pollPause) {
		if err := try(); err == nil {
			return nil
		} else if time.Now().After(deadline) || r.ctx.Err() != nil {
			return fmt.Errorf("gave up waiting until %s: %w", what, err)
		}
	}
}

// readReplica has a node lead, and serve all that it has.
func (r *round) readReplica(node int) error {
	refused := r.nodes.transfer(node)
	if err := r.nodes.leads(node); err != nil {
		return errors.Join(err, refused)
	}
	c := r.newClient("reader")
	defer c.Close()
	c.Dial, c.Timeout = func() (net.Conn, error) { return r.dial(node) }, recoveryTimeout/4
	replica, err := c.ReadReplica(fmt.Sprint("node ", node), ledger)
	if err := errors.Join(err, r.nodes.leads(node)); err != nil {
		return err
	}
	history.Add(r.seen, &r.seen.Replicas, replica)
	return nil
}

// summary says how much the verdict rests on.
func (r *round) summary() string {
	return fmt.Sprintf("%d sends acknowledged, %d refused, %d unknown; %d deliveries, %d commits", r.seen.Count(history.Acknowledged),
		r.seen.Count(history.Refused), r.seen.Count(history.Unknown), len(r.seen.Deliveries), len(r.seen.Commits))
}
