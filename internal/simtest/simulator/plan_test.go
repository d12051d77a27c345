package simulator

import (
	"slices"
	"testing"
)

func TestASeedAlwaysMeansTheSamePlan(t *testing.T) {
	plan := newPlan(7, nil).String()
	if again, other := newPlan(7, nil).String(), newPlan(8, nil).String(); again != plan || other[len("seed 8"):] == plan[len("seed 7"):] {
		t.Fatalf("got these plans:\n%s\n%s\n%s", plan, again, other)
	}
}

func TestPlansHaveEnoughFaultsAndBetweenThemEveryKind(t *testing.T) {
	drawn := map[string]bool{}
	for seed := range uint64(200) {
		p, faults := newPlan(seed, nil), 0
		for _, f := range slices.Concat(p.lanes...) {
			drawn[f.name] = true
			if !f.routine {
				faults++
			}
		}
		if faults < minFaults {
			t.Errorf("too few faults in %v", p)
		}
	}
	for _, kind := range slices.Concat(nodeFaults, networkFaults) {
		if !drawn[kind.name] {
			t.Errorf("no plan has the fault %s", kind.name)
		}
	}
}
