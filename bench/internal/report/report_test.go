package report

import (
	"math"
	"slices"
	"testing"
)

func row(name string, unit Unit, target Target) Row {
	metric := Metric{name, unit}
	return Row{
		Name: name, Target: target,
		Gantry: Key{Server: "gantry", Metric: metric},
		Apache: Key{Server: "apache", Flush: "async", Metric: metric},
		Floor:  Key{Server: "floor", Metric: metric},
	}
}

// add records a row's figures. Zero stands for one that was not measured.
func (f Figures) add(r Row, gantry, apache, floor float64) {
	for key, value := range map[Key]float64{r.Gantry: gantry, r.Apache: apache, r.Floor: floor} {
		if value != 0 {
			f.Add(key, value)
		}
	}
}

func TestRowsAreJudgedAgainstTheirTargets(t *testing.T) {
	rate := row("rate", PerSecond, Target{Times: 3, Of: Apache})
	cpu := row("CPU", Microseconds, Target{Times: 2.5, Of: Floor})
	start := row("start", Seconds, Target{Absolute: 0.3})
	growth := row("growth", Times, Target{Absolute: 2})
	kept := row("kept", Share, Target{Absolute: 0.7})
	level, sized := row("level", PerSecond, Target{Times: 1, Of: Apache}), row("sized", PerSecond, Target{Of: Apache})
	tail := row("tail", Milliseconds, Target{Times: 3, Of: Floor})
	tail.Target.Plus = tail.Apache
	for _, test := range []struct {
		name                  string
		row                   Row
		gantry, apache, floor float64
		want                  []string // target, ratio, result
	}{
		{"rate at its bound", rate, 300, 100, 1000, []string{"≥ 3× Apache: 300/s", "3.00×", "met"}},
		{"rate under its bound", rate, 299, 100, 1000, []string{"≥ 3× Apache: 300/s", "2.99×", "**missed**"}},
		{"rate over the cap", rate, 256, 100, 300, []string{"≥ 3× Apache, capped at 85% of the floor: 255/s", "2.56×", "met"}},
		{"rate under the cap", rate, 254, 100, 300, []string{"≥ 3× Apache, capped at 85% of the floor: 255/s", "2.54×", "**missed**"}},
		{"the cap is never below the peer", rate, 99, 100, 100, []string{"≥ 3× Apache, capped at Apache's rate: 100/s", "0.99×", "**missed**"}},
		{"a slow floor excuses no rate below the peer's", level, 77, 100, 80, []string{"≥ 1× Apache: 100/s", "0.77×", "**missed**"}},
		{"a ratio with no target", sized, 50, 100, 300, []string{"", "0.50×", ""}},
		{"a sum at its bound", tail, 8, 2, 2, []string{"≤ apache-async + 3× the floor: 8.00 ms", "1.00×", "met"}},
		{"a sum over its bound", tail, 10, 2, 2, []string{"≤ apache-async + 3× the floor: 8.00 ms", "1.25×", "**missed**"}},
		{"a sum that lacks a term", tail, 1, 0, 2, []string{"≤ apache-async + 3× the floor", "–", "not measured"}},
		{"no floor, so no cap", rate, 281, 100, 0, []string{"≥ 3× Apache: 300/s", "2.81×", "**missed**"}},
		{"no Apache", rate, 900, 0, 400, []string{"≥ 3× Apache", "–", "not measured"}},
		{"no Gantry", start, 0, 9, 0, []string{"≤ 0.300 s", "–", "not measured"}},
		{"a cost is never capped", cpu, 5, 50, 2, []string{"≤ 2.5× the floor: 5.00 µs", "2.50×", "met"}},
		{"cost over its bound", cpu, 6, 50, 2, []string{"≤ 2.5× the floor: 5.00 µs", "3.00×", "**missed**"}},
		{"absolute", start, 0.15, 9, 0, []string{"≤ 0.300 s", "0.50×", "met"}},
		{"growth over its bound", growth, 2.2, 9, 0, []string{"≤ 2.00×", "1.10×", "**missed**"}},
		{"share over its bound", kept, 0.84, 0.2, 0, []string{"≥ 70.0%", "1.20×", "met"}},
		{"share under its bound", kept, 0.35, 0.2, 0, []string{"≥ 70.0%", "0.50×", "**missed**"}},
	} {
		f := Figures{}
		f.add(test.row, test.gantry, test.apache, test.floor)
		if got := test.row.cells(f)[1+len(servers):]; !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestMedian(t *testing.T) {
	f, key := Figures{}, Key{Server: "gantry"}
	if got := f.Median(key); !math.IsNaN(got) {
		t.Errorf("median of nothing = %v", got)
	}
	for _, next := range []struct{ value, median float64 }{{9, 9}, {1, 5}, {2, 2}, {4, 3}} {
		f.Add(key, next.value)
		if got := f.Median(key); got != next.median {
			t.Errorf("median of %v = %v, want %v", f[key], got, next.median)
		}
	}
}

func TestTableIsAlignedMarkdown(t *testing.T) {
	sends, memory := row("Sends", PerSecond, Target{Times: 2, Of: Apache}), row("Memory", Bytes, Target{})
	memory.Floor = Key{}
	f := Figures{}
	f.add(sends, 250_000, 50_000, 1_000_000)
	f.add(memory, 3<<19, 0, 0)
	const want = `
|        | Gantry    | Apache   | Floor       | Target                 | Ratio | Result |
|--------|-----------|----------|-------------|------------------------|-------|--------|
| Sends  | 250,000/s | 50,000/s | 1,000,000/s | ≥ 2× Apache: 100,000/s | 5.00× | met    |
| Memory | 1.5 MiB   | –        |             |                        |       |        |
`
	if got := "\n" + Table([]Row{sends, memory}, f); got != want {
		t.Errorf("got:%swant:%s", got, want)
	}
}

func TestARateHasItsCPUBesideIt(t *testing.T) {
	sends, f := row("Sends", PerSecond, Target{}), Figures{}
	f.add(sends, 250_000, 50_000, 0)
	f.Add(Key{Server: "gantry", Metric: sends.Gantry.Metric.CPU()}, 4.5)
	if got, want := sends.cells(f)[1:3], []string{"250,000/s (4.50 µs)", "50,000/s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableLeavesOutAnUnusedFloor(t *testing.T) {
	topics := row("Topics", Count, Target{})
	topics.Floor = Key{}
	f := Figures{}
	f.add(topics, 100_000, 950, 0)
	const want = `
|        | Gantry  | Apache | Target | Ratio | Result |
|--------|---------|--------|--------|-------|--------|
| Topics | 100,000 | 950    |        |       |        |
`
	if got := "\n" + Table([]Row{topics}, f); got != want {
		t.Errorf("got:%swant:%s", got, want)
	}
}
