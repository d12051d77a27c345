package metrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
)

const (
	// maxSeries is how many label sets of one metric are shown. The rest are summed.
	maxSeries = 1000
	// other is the label value of that sum. No topic can have the name, and a group that has it always goes
	// into the sum.
	other = "(other)"
	// A counter that has not grown for idleCounter gives up its series to one that is growing.
	idleCounter = time.Hour
)

// A key is a label set. A field is empty if the metric has no such label.
type key struct{ group, topic string }

var otherKey = key{other, other}

func (k key) compare(to key) int {
	return cmp.Or(cmp.Compare(k.group, to.group), cmp.Compare(k.topic, to.topic))
}

// A gauge is the value of one label set of a gauge metric.
type gauge struct {
	key
	value     int64
	ageMillis int64 // of a lag
	preferred bool  // it is shown in preference to higher values
}

// compare puts first the gauge that has the better claim to be shown.
func (g gauge) compare(to gauge) int {
	if g.preferred != to.preferred {
		return int(oneIf(to.preferred) - oneIf(g.preferred))
	}
	if g.value != to.value {
		return cmp.Compare(to.value, g.value)
	}
	return g.key.compare(to.key)
}

// foldGauges returns the highest maxSeries gauges, followed by one with the sum of the rest and the
// greatest of their ages. folded counts that rest. It sorts only the gauges that could still be shown.
func foldGauges(all []gauge) (shown []gauge, folded int) {
	rest, trimmed := gauge{key: otherKey}, false
	fold := func(some ...gauge) {
		for _, g := range some {
			rest.value += g.value
			rest.ageMillis = max(rest.ageMillis, g.ageMillis)
		}
		folded += len(some)
	}
	trimBeyond := func(count int) {
		if len(shown) > count {
			slices.SortFunc(shown, gauge.compare)
			fold(shown[maxSeries:]...)
			shown, trimmed = shown[:maxSeries], true
		}
	}
	for _, g := range all {
		if g.group == other || trimmed && g.compare(shown[maxSeries-1]) > 0 {
			fold(g)
		} else {
			shown = append(shown, g)
			trimBeyond(2 * maxSeries)
		}
	}
	trimBeyond(maxSeries)
	if folded > 0 {
		shown = append(shown, rest)
	}
	return shown, folded
}

// A reading is the source value of one label set of a counter metric. It only grows, unless it starts again
// from 0.
type reading struct {
	key
	broker.Counts
}

// counters decides which of a metric's label sets are shown. Choosing the highest afresh each time,
// as for a gauge, would move counts in and out of the sum, which would read as resets and bursts.
// So only what a count has grown by is ever added, to its own series or to the sum. The zero value is ready.
type counters struct {
	byKey map[key]*counter
	rest  broker.Counts // the sum that is shown as other
	round uint64        // counts the scrapes
}

// A counter is the state of one label set between scrapes.
type counter struct {
	key
	read    broker.Counts // the last reading
	grown   broker.Counts // the growth between the last two readings
	value   broker.Counts // what it has grown by while it was shown
	movedAt time.Time
	round   uint64 // of the last reading
	shown   bool
}

// update takes the readings of every label set, and returns the series to show and how many label sets were
// folded into the sum. Readings of 0 are shown while there is room, so that their first messages make a
// rate.
func (cs *counters) update(now time.Time, readings []reading) (shown []reading, folded int) {
	shownNow, candidates := cs.read(now, readings)
	slices.SortFunc(candidates, func(a, b *counter) int { return cmp.Compare(b.grown.Messages, a.grown.Messages) })
	slices.SortFunc(shownNow, func(a, b *counter) int { return a.movedAt.Compare(b.movedAt) })
	for _, c := range candidates {
		if len(shownNow) == maxSeries {
			if c.grown.Messages == 0 || now.Sub(shownNow[0].movedAt) < idleCounter {
				break
			}
			shownNow[0].shown = false
			shownNow = shownNow[1:]
		}
		c.shown = true
		shownNow = append(shownNow, c)
	}
	maps.DeleteFunc(cs.byKey, func(_ key, c *counter) bool {
		switch {
		case c.round != cs.round: // its topic or group is gone
			return true
		case c.shown:
			c.value.Add(c.grown)
			shown = append(shown, reading{c.key, c.value})
		case c.read.Messages == 0:
			return c.value.Messages == 0
		default:
			cs.rest.Add(c.grown)
			folded++
		}
		return false
	})
	if cs.rest.Messages > 0 || len(shownNow) == maxSeries {
		shown = append(shown, reading{otherKey, cs.rest})
	}
	return shown, folded
}

// read records the readings. It returns the counters that have a series, and the ones that could be given
// one.
func (cs *counters) read(now time.Time, readings []reading) (shownNow, candidates []*counter) {
	cs.round++
	if cs.byKey == nil {
		cs.byKey = map[key]*counter{}
	}
	room := maxSeries - len(cs.byKey)
	for _, r := range readings {
		c := cs.byKey[r.key]
		if c == nil {
			room--
			if r.Messages == 0 && room < 0 {
				continue
			}
			c = &counter{key: r.key}
			cs.byKey[r.key] = c
		}
		if r.Messages < c.read.Messages || r.Bytes < c.read.Bytes {
			c.read = broker.Counts{}
		}
		c.grown = broker.Counts{Messages: r.Messages - c.read.Messages, Bytes: r.Bytes - c.read.Bytes}
		c.read = r.Counts
		c.round = cs.round
		if c.grown.Messages > 0 {
			c.movedAt = now
		}
		if c.shown {
			shownNow = append(shownNow, c)
		} else if c.group != other {
			candidates = append(candidates, c)
		}
	}
	return shownNow, candidates
}
