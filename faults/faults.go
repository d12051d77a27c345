package main

import "time"

// A fault hits a node, lasts a while, and is then repaired.
type fault struct {
	name   string
	strike func(r *round, victim int) error
}

var faults = []fault{
	{"kill", func(r *round, victim int) error { return r.outage(r.nodes.kill(victim), victim) }},
	{"stop", func(r *round, victim int) error { return r.outage(r.nodes.stop(victim), victim) }},
	{"kill-all", func(r *round, _ int) error { return r.outage(r.nodes.kill(everyNode...), everyNode...) }},
	{"pause", (*round).pause},
}

// holdFault waits for less than an election's time-out, or for up to several.
func (r *round) holdFault() { time.Sleep(time.Duration(300+r.rand.IntN(2700)) * time.Millisecond) }

func (r *round) outage(ended error, down ...int) error {
	if ended != nil {
		return ended
	}
	r.holdFault()
	return r.nodes.start(down...)
}

func (r *round) pause(victim int) error {
	if err := r.nodes.signal(victim, pauseSignal); err != nil {
		return err
	}
	r.holdFault()
	return r.nodes.signal(victim, resumeSignal)
}
