package simulator

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/simtest/history"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "run this seed, as many times as -rounds says")
	firstFlag  = flag.Uint64("first", 0, "run the seeds from this one on (default 1)")
	roundsFlag = flag.Uint64("rounds", 0, "how many rounds to run (default 1, or with no other flag a few fixed seeds)")
	forFlag    = flag.Duration("for", 0, "start rounds for this long, instead of -rounds")
	faultsFlag = flag.String("faults", "", "prefer these kinds of fault to the others of their table, with commas between")
	keepFlag   = flag.String("keep", filepath.Join(os.TempDir(), "gantry-simulator"), "the directory for the files of the rounds that fail")
	allFlag    = flag.Bool("keep-all", false, "also keep the files of the rounds that pass")
)

// quickSeeds yields the first seeds that have every shape and every workload between them.
func quickSeeds(yield func(seed uint64) bool) {
	drawn := map[string]bool{}
	for seed := uint64(1); len(drawn) < len(shapes)+len(workloads); seed++ {
		p, before := newPlan(seed, nil), len(drawn)
		drawn[p.shape.name] = true
		for _, w := range p.workloads {
			drawn[w.name] = true
		}
		if len(drawn) > before && !yield(seed) {
			return
		}
	}
}

// hangTimeout is real time, and hundreds of times what a round takes.
const hangTimeout = 2 * time.Minute

func chosenSeeds(yield func(seed uint64) bool) {
	if *seedFlag == 0 && *firstFlag == 0 && *roundsFlag == 0 && *forFlag == 0 {
		quickSeeds(yield)
		return
	}
	end := time.Now().Add(*forFlag)
	for i := uint64(0); i < max(*roundsFlag, 1) || time.Now().Before(end); i++ {
		if !yield(cmp.Or(*seedFlag, max(*firstFlag, 1)+i)) {
			return
		}
	}
}

func chosenFaults(t *testing.T) []string {
	var known []string
	for _, kind := range slices.Concat(nodeFaults, networkFaults) {
		known = append(known, kind.name)
	}
	names := strings.FieldsFunc(*faultsFlag, func(r rune) bool { return r == ',' })
	for _, name := range names {
		if !slices.Contains(known, name) {
			t.Fatalf("-faults names %q, which is none of %s", name, strings.Join(known, ", "))
		}
	}
	return names
}

func TestRounds(t *testing.T) {
	// A round's heap is small, so by default the collector would take most of the time.
	// The limit keeps the heap from growing into new pages, whose faults cost more than collecting.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(300 << 20))
	t.Setenv("GODEBUG", "tracebacklabels=1")
	only := chosenFaults(t)
	var rounds, messages, faults int
	for seed := range chosenSeeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			r := &round{roundPlan: newPlan(seed, only)}
			if err := runWatched(t, r); err != nil {
				t.Fatalf("%v\n%s", err, describeFailure(r, err))
			}
			if *allFlag {
				t.Log(describeFailure(r, nil))
			}
			rounds, messages, faults = rounds+1, messages+r.seen.Count(history.Acknowledged), faults+int(r.struck.Load())
		})
	}
	t.Logf("%d rounds passed, with %d acknowledged messages and %d faults", rounds, messages, faults)
}

// runWatched runs a round in a bubble. A panic on another goroutine cannot be caught, so every goroutine of the
// round has a label with the command that repeats it, which the traceback prints.
func runWatched(t *testing.T, r *round) (err error) {
	watchdog := time.AfterFunc(hangTimeout, func() {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a builder cannot fail
		panic(fmt.Sprintf("seed %d hangs\n%s", r.seed, describeFailure(r, fmt.Errorf("the round hangs\n%s", &stacks))))
	})
	defer watchdog.Stop()
	pprof.Do(context.Background(), pprof.Labels("repeat", repeatCommand(r.seed)), func(context.Context) {
		synctest.Test(t, func(t *testing.T) { err = r.run(t) })
	})
	return err
}

func repeatCommand(seed uint64) string {
	command := fmt.Sprintf("go test ./internal/simtest/simulator -failfast -seed %d -rounds 100", seed)
	if *faultsFlag != "" {
		command += " -faults " + *faultsFlag
	}
	return command
}

func describeFailure(r *round, failure error) string {
	path, err := r.keep(*keepFlag, failure)
	if err != nil {
		path = fmt.Sprintf("no file: %v", err)
	}
	return fmt.Sprintf("%v\nThe log and the history are in %s\n"+
		"This repeats the plan, though not the order of goroutines or Raft's time-outs: %s", r.roundPlan, path, repeatCommand(r.seed))
}
