package report

import (
	"fmt"
	"math"
)

// floorShare caps a rate target: no broker is asked for more than this share of
// the rate of a server that only appends, unless the peer's rate is higher still.
const floorShare = 0.85

// Row is one comparison. A zero Key for a peer or the floor leaves its column
// empty; the floor's caps a rate target.
type Row struct {
	Name                                        string
	Gantry, Apache, Kafka, NATS, Release, Floor Key
	Target                                      Target
}

// A Column is one of a row's figures.
type Column int

// The columns, in the order of [Row.keys].
const (
	Gantry Column = iota
	Apache        // Apache RocketMQ
	Kafka
	NATS
	Release // an earlier Gantry
	Floor
)

// servers has the columns' headings.
var servers = []string{"Gantry", "Apache", "Kafka", "NATS", "Release", "Floor"}

// String names the column's server in a sentence.
func (c Column) String() string {
	switch c {
	case Release:
		return "the release"
	case Floor:
		return "the floor"
	default:
		return servers[c]
	}
}

func (r Row) keys() []Key { return []Key{r.Gantry, r.Apache, r.Kafka, r.NATS, r.Release, r.Floor} }

func (r Row) unit() Unit { return r.Gantry.Metric.Unit }

// Target is what Gantry must reach: at least that where more is better, and otherwise at most.
// It is Absolute, or Times the figure Of another column. With Of alone, a row shows its ratio and
// has no target. With nothing, it only informs.
type Target struct {
	Absolute float64
	Times    float64
	Of       Column
	Plus     Key // if set, this figure is added to the multiple
}

// verdict is a row, judged. What could not be worked out is NaN.
type verdict struct {
	ratio  float64 // Gantry's figure over the other column's, or over a bound that is no plain multiple
	bound  float64 // the figure to reach
	cap    string  // what lowered bound, if anything did
	result string
}

func (r Row) judge(f Figures) verdict {
	gantry, peer, floor := f.Median(r.Gantry), f.Median(r.keys()[r.Target.Of]), f.Median(r.Floor)
	v := verdict{ratio: gantry / peer, bound: r.Target.Times * peer}
	switch {
	case r.Target.Absolute != 0:
		v.bound = r.Target.Absolute
		v.ratio = gantry / v.bound
	case r.Target.Plus != Key{}:
		v.bound += f.Median(r.Target.Plus)
		v.ratio = gantry / v.bound
	case r.unit() == PerSecond && max(floorShare*floor, peer) < v.bound: // false if any is NaN
		v.bound, v.cap = floorShare*floor, fmt.Sprintf("%.0f%% of the floor", 100*floorShare)
		if peer > v.bound {
			v.bound, v.cap = peer, r.Target.Of.String()+"'s rate"
		}
	}

	switch {
	case math.IsNaN(gantry) || math.IsNaN(v.bound):
		v.result = "not measured"
	case r.unit().moreIsBetter() && gantry >= v.bound, !r.unit().moreIsBetter() && gantry <= v.bound:
		v.result = "met"
	default:
		v.result = "**missed**"
	}
	return v
}

// describe words the target, with the figure that it comes to in this run.
func (r Row) describe(v verdict) string {
	text := "≤ "
	if r.unit().moreIsBetter() {
		text = "≥ "
	}
	if r.Target.Absolute != 0 {
		return text + r.unit().Format(r.Target.Absolute)
	}
	if plus := r.Target.Plus; plus != (Key{}) {
		text += fmt.Sprintf("%s-%s + ", plus.Server, plus.Flush)
	}
	text += fmt.Sprintf("%.2g× %v", r.Target.Times, r.Target.Of)
	if v.cap != "" {
		text += ", capped at " + v.cap
	}
	if !math.IsNaN(v.bound) {
		text += ": " + r.unit().Format(v.bound)
	}
	return text
}
