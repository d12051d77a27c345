package metrics

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/testkit"
)

func counted(topic int, messages int64) reading {
	return reading{key{topic: fmt.Sprint(topic)}, broker.Counts{Messages: messages, Bytes: 10 * messages}}
}

func valuesOf(shown []reading) map[string]int64 {
	values := map[string]int64{}
	for _, r := range shown {
		values[r.topic] = r.Messages
	}
	return values
}

func TestCountersNeverFallAndGrowByWhatWasCounted(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var cs counters
		now, counts, last := time.Unix(0, 0), make([]int64, 2*maxSeries), map[string]int64{}
		for range rapid.IntRange(1, 6).Draw(t, "scrapes") {
			now = now.Add(rapid.SampledFrom([]time.Duration{time.Second, idleCounter}).Draw(t, "pause"))
			from, added := rapid.IntRange(0, len(counts)).Draw(t, "from"), int64(0)
			for i := range counts[from:min(len(counts), from+rapid.SampledFrom([]int{0, 3, maxSeries + 1}).Draw(t, "busy"))] {
				counts[from+i] += int64(1 + i%7)
				added += int64(1 + i%7)
			}
			var readings []reading
			for topic, n := range counts {
				readings = append(readings, counted(topic, n))
			}
			shown, _ := cs.update(now, readings)
			for _, r := range shown {
				if r.Messages < last[r.topic] || r.Bytes != 10*r.Messages {
					t.Fatalf("%s went from %d to %+v", r.topic, last[r.topic], r.Counts)
				}
				added -= r.Messages - last[r.topic]
				last[r.topic] = r.Messages
			}
			if added != 0 || len(shown) > maxSeries+1 {
				t.Fatalf("%d series are off by %d messages", len(shown), added)
			}
		}
	})
}

func TestIdleCounterGivesItsPlaceToTheBusiest(t *testing.T) {
	var cs counters
	var readings []reading
	for topic := range maxSeries + 2 {
		readings = append(readings, counted(topic, int64(2*maxSeries-topic)))
	}
	now, quiet, busy := time.Unix(0, 0), fmt.Sprint(maxSeries), fmt.Sprint(maxSeries+1)
	shown, folded := cs.update(now, readings)
	if got := valuesOf(shown)[other]; folded != 2 || got != 2*maxSeries-1 {
		t.Fatalf("%d are folded into %d", folded, got)
	}

	for i := 1; i < len(readings); i++ {
		readings[i].Messages++
	}
	readings[maxSeries+1].Messages += 4
	shown, _ = cs.update(now.Add(idleCounter), readings)
	values := valuesOf(shown)
	if got, want := []int64{values["0"], values[quiet], values[busy], values[other]}, []int64{0, 0, 5, 2 * maxSeries}; !slices.Equal(got, want) {
		t.Fatalf("the idle, the quiet, the busy and the rest have %v, want %v", got, want)
	}
}

func TestCounterOutlastsItsCountStartingAgainAndEndsWithIt(t *testing.T) {
	var cs counters
	cs.update(time.Unix(0, 0), []reading{counted(1, 9), counted(2, 9)})
	shown, _ := cs.update(time.Unix(1, 0), []reading{counted(1, 2)})
	if !slices.Equal(shown, []reading{counted(1, 11)}) || len(cs.byKey) != 1 {
		t.Fatalf("got %v, with %d remembered", shown, len(cs.byKey))
	}
}

func TestGaugesShowTheHighestAndSumTheRest(t *testing.T) {
	all := []gauge{{key: key{other, "orders"}, value: 5000, ageMillis: 1}}
	for i := range int64(maxSeries + 3) {
		all = append(all, gauge{key: key{fmt.Sprint(i), "orders"}, value: i, ageMillis: 9000 - i})
	}
	shown, folded := foldGauges(all)
	if len(shown) != maxSeries+1 || folded != 4 || shown[maxSeries-1].value != 3 || shown[maxSeries] != (gauge{key: otherKey, value: 5003, ageMillis: 9000}) {
		t.Fatalf("%d are shown and %d folded, ending with %v", len(shown), folded, shown[len(shown)-2:])
	}
}

func TestTheHighestOfManyGaugesAreFoundInAnyOrder(t *testing.T) {
	const count = 10 * maxSeries
	var all []gauge
	for i := range int64(count) {
		all = append(all, gauge{key: key{topic: fmt.Sprint(i)}, value: i * 7919 % count})
	}
	shown, folded := foldGauges(all)
	for i, g := range shown[:maxSeries] {
		if g.value != int64(count-1-i) {
			t.Fatalf("place %d has %+v", i, g)
		}
	}
	if rest := shown[maxSeries]; folded != count-maxSeries || rest.value != int64(folded*(folded-1)/2) {
		t.Fatalf("%d are folded into %+v", folded, rest)
	}
}
