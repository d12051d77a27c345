// Package simulator runs whole clusters through faults under load, on virtual time, and checks that they kept
// their promises. README.md says how to run it and how to add to it.
package simulator

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
	"time"
)

// Every round has at least this much.
const (
	minDuration = 30 * time.Second
	minMessages = 1000
	minFaults   = 3
)

// A shape is the brokers of a cluster.
type shape struct {
	name     string
	weight   int
	replicas []int // of each broker
}

var shapes = []shape{
	{"one node", 6, []int{1}},
	{"three replicas", 10, []int{3}},
	{"five replicas", 1, []int{5}},
	{"two brokers", 3, []int{3, 1}},
}

// brokers returns the brokers' names.
func (s shape) brokers() (names []string) {
	for i := range s.replicas {
		names = append(names, fmt.Sprintf("broker-%c", 'a'+i))
	}
	return names
}

// A roundPlan is all that a seed decides before its round starts.
type roundPlan struct {
	seed         uint64
	shape        shape
	grown        bool // one node founds the cluster, and the others join it
	latency      time.Duration
	segmentBytes int64
	workloads    []workload
	// The faults of one lane follow each other, and the lanes run side by side.
	lanes [][]plannedFault
}

// A plannedFault comes a pause after the last fault of its lane has ended.
type plannedFault struct {
	faultKind
	pause, lasts time.Duration
}

// newPlan draws a round. If only names any faults, it draws no others.
func newPlan(seed uint64, only []string) roundPlan {
	p := roundPlan{seed: seed}
	draw := p.randomFor("cluster")
	p.shape = pickWeighted(draw, shapes, func(s shape) int { return s.weight })
	p.latency = pick(draw, 0, 0, time.Millisecond, 20*time.Millisecond)
	p.segmentBytes = pick[int64](draw, 64<<10, 128<<10)
	p.grown = draw.IntN(4) == 0
	for _, w := range workloads {
		if p.randomFor("choosing "+w.name).IntN(100) < w.percent {
			p.workloads = append(p.workloads, w)
		}
	}
	for i, kinds := range [][]faultKind{nodeFaults, networkFaults} {
		p.lanes = append(p.lanes, drawLane(p.randomFor("lane", i), allowedFaults(kinds, p.shape, only)))
	}
	return p
}

// drawLane returns faults that end a little before minDuration, unless the last is a long one.
func drawLane(draw *rand.Rand, kinds []faultKind) (lane []plannedFault) {
	for end := time.Duration(0); end < minDuration-8*time.Second && len(kinds) > 0; {
		f := plannedFault{faultKind: pickWeighted(draw, kinds, func(k faultKind) int { return k.weight })}
		// A fault lasts from less than an election's time-out to several.
		f.pause, f.lasts = between(draw, 500*time.Millisecond, 6*time.Second), f.extra+between(draw, 200*time.Millisecond, 4*time.Second)
		lane = append(lane, f)
		end += f.pause + f.lasts
	}
	return lane
}

// randomFor returns the random numbers of one purpose. Purposes share none, so a new workload, or a retry that
// depends on timing, changes nothing that a seed means to the others.
func (p roundPlan) randomFor(purpose ...any) *rand.Rand {
	hash := fnv.New64a()
	_, _ = fmt.Fprintln(hash, p.seed, purpose) // a hash cannot fail
	return rand.New(rand.NewPCG(p.seed, hash.Sum64()))
}

func (p roundPlan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %s, grown from one node: %t, a latency of %v, segments of %d KiB\nworkloads:",
		p.seed, p.shape.name, p.grown, p.latency, p.segmentBytes>>10)
	for _, w := range p.workloads {
		text.WriteString(" " + w.name)
	}
	for _, lane := range p.lanes {
		text.WriteString("\nfaults:")
		for _, f := range lane {
			fmt.Fprintf(&text, " +%v %s(%v)", f.pause, f.name, f.lasts)
		}
	}
	return text.String()
}

// timeStep is what every drawn duration is a multiple of. Work takes no virtual time, so
// clients and faults meet only if they act at the same instant.
const timeStep = 50 * time.Millisecond

func between(draw *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(draw.Int64N(int64(most-least+timeStep)))).Truncate(timeStep)
}

func pick[T any](draw *rand.Rand, choices ...T) T { return choices[draw.IntN(len(choices))] }

func pickWeighted[T any](draw *rand.Rand, choices []T, weightOf func(T) int) T {
	var tickets []T
	for _, choice := range choices {
		for range weightOf(choice) {
			tickets = append(tickets, choice)
		}
	}
	return pick(draw, tickets...)
}
