package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/bench/internal/report"
	"github.com/gantrymq/gantry/bench/internal/server"
)

func parse(t *testing.T, args ...string) options {
	t.Helper()
	opts, err := parseOptions(args)
	if err != nil {
		t.Fatal(err)
	}
	return opts
}

func TestEachMainTargetIsMissedJustPastItsBound(t *testing.T) {
	const peer, fastFloor = 100, 10_000
	for _, test := range []struct {
		row         report.Row
		floor       float64
		met, missed float64
	}{
		{syncingSendsRow, fastFloor, 500, 499},
		{syncingSendsRow, 400, 340, 339},
		{sendCPURow, 3, 6, 6.1},
		{readRow, 0, 200, 199},
		{rareReadRow, 0, 150, 149},
		{coldReadRow, 0, 100, 99},
		{produceRow(server.Async), 50, 100, 99},
		{produceRow(server.Sync), fastFloor, 120, 119},
		{produceRow(server.Sync), 130, 111, 110},
		{kafkaRows(server.Async)[1], 0, 100, 99},
		{lz4Load.rows(1)[0], 50, 100, 99},
		{zstdLoad.rows(1)[1], 0, 100, 99},
		{diskRow, 0, 1.2, 1.21},
		{medianLatencyRow, 0, 150, 151},
		{tailLatencyRow, 0, 50, 51},
		{syncingTailRow, 2, 106, 107},
		{replicatedPartRow, 0, 0.45, 0.44},
		{restartRow(cleanRestart), 0, 33, 34},
		{scaleRow(scaleMemory, scaleMemoryTarget), 0, 200 << 20, 201 << 20},
		{millionRows[6], 0, 0.7, 0.69},
		{millionRows[7], 0, 2 << 30, 2<<30 + 1},
	} {
		for figure, want := range map[float64]string{test.met: "| met ", test.missed: "| **missed** "} {
			r := test.row
			f := report.Figures{r.Apache: {peer}, r.Kafka: {peer}, r.NATS: {peer}, r.Release: {peer}, r.Target.Plus: {peer}}
			f[r.Floor], f[r.Gantry] = []float64{test.floor}, []float64{figure}
			delete(f, report.Key{})
			if table := report.Table([]report.Row{r}, f); !strings.Contains(table, want) {
				t.Errorf("want %q in\n%s", want, table)
			}
		}
	}
}

func TestEveryPhaseOfASuiteCanBeAskedFor(t *testing.T) {
	for name, s := range suites {
		count := func(steps []step) (phases int) {
			for _, s := range steps {
				phases += len(s.phases)
			}
			return phases
		}
		if got, want := count(parse(t, "-suite", name, "-release", "old").steps()), count(s.round); got != want {
			t.Errorf("%s runs %d of its %d phases", name, got, want)
		}
	}
}

func TestTheReleaseRunsOnlyIfItIsGiven(t *testing.T) {
	if slices.ContainsFunc(parse(t, "-suite", "scale").steps(), func(s step) bool { return s.setup.server == release }) {
		t.Error("the release runs without -release")
	}
}

func TestQuickStartsEachJVMOnceAndYieldsToOtherFlags(t *testing.T) {
	opts, starts := parse(t, "-duration", "7s", "-quick"), map[string]int{}
	for _, s := range opts.steps() {
		starts[s.setup.server]++
	}
	if starts[apache] != 1 || starts[kafka] != 1 || starts[nats] == 0 || starts[floor] == 0 {
		t.Errorf("the servers start this often: %v", starts)
	}
	if opts.duration != 7*time.Second || opts.backlog != quickBacklog {
		t.Errorf("-duration is %v and -backlog %d", opts.duration, opts.backlog)
	}
	if _, err := parseOptions([]string{"-quick", "-suite", "soak"}); err == nil {
		t.Error("-quick took another suite")
	}
}

func TestQuickKeepsAJVMsWarmupForSendsAndProduces(t *testing.T) {
	for _, test := range []struct {
		setup       setup
		warmup      warmup
		full, quick time.Duration
	}{
		{apacheAsync, sendWarmup, 90 * time.Second, 90 * time.Second},
		{apacheAsync, readWarmup, 45 * time.Second, 15 * time.Second},
		{kafkaAsync, produceWarmup, 7500 * time.Millisecond, 7500 * time.Millisecond},
		{gantryAsync, readWarmup, time.Second, time.Second / 2},
	} {
		first := func(args ...string) time.Duration {
			return newTrial(&bench{opts: parse(t, args...)}, test.setup, nil).startWarmup(test.warmup)
		}
		if full, quick := first(), first("-quick"); full != test.full || quick != test.quick {
			t.Errorf("%v warms up for %s for %v, and %v under -quick; want %v and %v", test.setup, test.warmup.name, full, quick, test.full, test.quick)
		}
	}
}

func TestLargeMessagesTakeNoMoreDiskThanTheUsual(t *testing.T) {
	opts := parse(t)
	if got := opts.messages(100, 64<<10) * (64 << 10); got > opts.diskGB*1e9 || got < opts.diskGB*0.9e9 {
		t.Errorf("a whole allowance is %d bytes of bodies, with -disk %d", got, opts.diskGB)
	}
	if small, large := opts.backlogOf(100), opts.backlogOf(64<<10); small != opts.backlog || large != opts.backlog/64 {
		t.Errorf("the backlogs hold %d small and %d large messages", small, large)
	}
}
