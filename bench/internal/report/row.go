package report

import (
	"fmt"
	"math"
)

// floorShare caps a rate target: no broker is asked for more than this share of
// the rate of a server that only appends, unless Apache's rate is higher still.
const floorShare = 0.85

// Row is one comparison. A zero Key for a peer or the floor leaves its column
// empty; the floor's caps a rate target.
type Row struct {
	Name                        string
	Gantry, Apache, NATS, Floor Key
	Target                      Target
}

// servers names the figures of [Row.keys].
var servers = []string{"Gantry", "Apache", "NATS", "Floor"}

func (r Row) keys() []Key { return []Key{r.Gantry, r.Apache, r.NATS, r.Floor} }

func (r Row) unit() Unit { return r.Gantry.Metric.Unit }

// Target is what Gantry must reach: at least that where more is better, and
// otherwise at most. One field is set, or none in a row that only informs.
type Target struct {
	TimesApache float64
	TimesFloor  float64
	Absolute    float64
}

// verdict is a row, judged. What could not be worked out is NaN.
type verdict struct {
	ratio  float64 // Gantry's figure over Apache's, the floor's or the absolute target
	bound  float64 // the figure to reach
	cap    string  // what lowered bound, if anything did
	result string
}

func (r Row) judge(f Figures) verdict {
	gantry, floor := f.Median(r.Gantry), f.Median(r.Floor)
	times, base := 1.0, r.Target.Absolute
	switch {
	case r.Target.TimesApache != 0:
		times, base = r.Target.TimesApache, f.Median(r.Apache)
	case r.Target.TimesFloor != 0:
		times, base = r.Target.TimesFloor, floor
	}
	v := verdict{ratio: gantry / base, bound: times * base}
	if r.unit() == PerSecond && floorShare*floor < v.bound { // false if either is NaN
		v.bound, v.cap = floorShare*floor, fmt.Sprintf("%.0f%% of the floor", 100*floorShare)
		if peer := f.Median(r.Apache); peer > v.bound {
			v.bound, v.cap = peer, "Apache's rate"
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
	switch {
	case r.Target.TimesApache != 0:
		text += fmt.Sprintf("%.2g× Apache", r.Target.TimesApache)
	case r.Target.TimesFloor != 0:
		text += fmt.Sprintf("%g× the floor", r.Target.TimesFloor)
	default:
		text += r.unit().Format(r.Target.Absolute)
	}
	if v.cap != "" {
		text += ", capped at " + v.cap
	}
	if !math.IsNaN(v.bound) && v.bound != r.Target.Absolute {
		text += ": " + r.unit().Format(v.bound)
	}
	return text
}
