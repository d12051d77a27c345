package main

import "github.com/gantrymq/gantry/bench/internal/load"

// diskOverhead overestimates what any server stores for one message beside its body: header and index entries.
const diskOverhead = 476

// An allowance is the percentages of -disk, less the backlog, that a phase may fill while it warms
// up and on the clock.
type allowance struct{ warm, timed int64 }

// maxMessages is how many messages of the usual size one server may be sent.
func (o options) maxMessages() int64 { return o.diskGB * 1e9 / (load.BodyBytes + diskOverhead) }

// messages returns how many messages of a size fill a percentage of an allowance.
func (o options) messages(percent int64, bodyBytes int) int64 {
	return (o.maxMessages() - o.backlog) * percent / 100 * (load.BodyBytes + diskOverhead) / int64(bodyBytes+diskOverhead)
}

// backlogOf returns how many messages a backlog holds. Large ones are fewer, and come to as many bytes as the usual.
func (o options) backlogOf(bodyBytes int) int64 {
	return min(o.backlog, max(o.backlog*load.BodyBytes/int64(bodyBytes), 1))
}
