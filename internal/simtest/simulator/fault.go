package simulator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A faultKind is a row of a table of faults. A fault hits, lasts a while, and is put right before strike returns.
type faultKind struct {
	name   string
	weight int
	allows func(shape) bool // nil allows every shape
	extra  time.Duration    // how much longer than other faults it lasts
	// routine marks what an operator does on purpose, which does not count towards minFaults.
	routine bool
	strike  func(*fault) error
}

func replicated(s shape) bool { return s.replicas[0] > 1 }

func endsInOneNode(s shape) bool { return s.replicas[len(s.replicas)-1] == 1 }

// nodeFaults are the faults of one lane. Only they may start or stop a node, or touch its disk.
var nodeFaults = []faultKind{
	{name: "power-loss", weight: 6, strike: (*fault).losePower},
	{name: "power-loss-of-all", weight: 4, strike: (*fault).losePowerEverywhere},
	{name: "power-loss-twice", weight: 4, strike: (*fault).losePowerTwice},
	// A leader stops keeping its log for a follower after 30 s, so the follower needs a snapshot.
	{name: "long-outage", weight: 1, allows: replicated, extra: 32 * time.Second, strike: (*fault).losePowerTwice},
	{name: "kill", weight: 4, strike: (*fault).kill},
	{name: "restart", weight: 2, routine: true, strike: (*fault).restart},
	{name: "full-disk", weight: 3, strike: (*fault).fillDisk},
	{name: "kill-on-full-disk", weight: 1, strike: (*fault).killOnFullDisk},
	{name: "failed-syncs", weight: 3, strike: (*fault).failSyncs},
	{name: "failed-reads", weight: 3, strike: (*fault).failReads},
	{name: "flip", weight: 6, allows: replicated, strike: (*fault).flipAnywhere},
	{name: "cut-file", weight: 3, allows: replicated, strike: (*fault).cutFile},
	{name: "flip-in-every-replica", weight: 2, allows: replicated, strike: (*fault).flipInEveryReplica},
	{name: "flip-only-copy", weight: 3, allows: endsInOneNode, strike: (*fault).flipOnlyCopy},
	{name: "transfer", weight: 2, allows: replicated, routine: true, strike: (*fault).transfer},
	{name: "replace-disk", weight: 2, allows: replicated, strike: (*fault).replaceDisk},
	{name: "replace-machine", weight: 2, allows: replicated, routine: true, strike: (*fault).replaceMachine},
}

// networkFaults are the faults of the other lane, and so overlap with nodeFaults.
var networkFaults = []faultKind{
	{name: "isolate", weight: 4, allows: replicated, strike: cutOff(true, true)},
	{name: "mute", weight: 2, allows: replicated, strike: cutOff(true, false)},
	{name: "deafen", weight: 2, allows: replicated, strike: cutOff(false, true)},
	{name: "cut-one-link", weight: 2, allows: replicated, strike: (*fault).cutOneLink},
	{name: "split", weight: 2, allows: replicated, strike: (*fault).split},
	{name: "lose-answers", weight: 2, strike: (*fault).loseAnswers},
	{name: "delay", weight: 3, strike: (*fault).delay},
	{name: "reset-connections", weight: 1, strike: (*fault).resetConnections},
	{name: "clock-jump", weight: 2, strike: (*fault).jumpClock},
}

// allowedFaults returns the kinds that suit a shape. If only names any of those, it returns just them.
func allowedFaults(kinds []faultKind, s shape, only []string) []faultKind {
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(k faultKind) bool { return k.allows != nil && !k.allows(s) })
	named := slices.DeleteFunc(slices.Clone(kinds), func(k faultKind) bool { return !slices.Contains(only, k.name) })
	if len(named) > 0 {
		return named
	}
	return kinds
}

// A fault is one case of a kind, in a round.
type fault struct {
	*round
	plannedFault
	draw *rand.Rand
}

func (r *round) runLane(lane int) error {
	for i, planned := range r.lanes[lane] {
		time.Sleep(planned.pause)
		r.logf("%s begins", planned.name)
		if err := planned.strike(&fault{r, planned, r.randomFor("fault", lane, i)}); err != nil {
			return fmt.Errorf("in the fault %s: %w", planned.name, err)
		}
		r.logf("%s is over", planned.name)
		if !planned.routine {
			r.struck.Add(1)
		}
	}
	return nil
}

func (f *fault) hold() { time.Sleep(f.lasts) }

// victim picks any node, and more often than not the leader of that node's broker instead.
func (f *fault) victim() *machine { return f.victimAmong(f.machines()) }

// replica is victim for a fault that a broker survives only by its other replicas.
func (f *fault) replica() *machine { return f.victimAmong(f.replicasOf(f.shape.brokers()[0])) }

func (f *fault) victimAmong(machines []*machine) *machine {
	m, wantLeader := pick(f.draw, machines...), f.draw.IntN(2) == 0
	leader := f.leaderOf(m.broker)
	if wantLeader && leader != nil {
		m = leader
	}
	f.logf("%s hits %v, and the leader is %v", f.name, m, leader)
	return m
}
