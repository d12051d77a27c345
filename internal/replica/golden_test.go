package replica

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/testkit/golden"
)

func TestCheckpointAppliedStateKeepsItsFields(t *testing.T) {
	golden.Check(t, "progress", golden.FieldsOf[appliedState](t, fmt.Sprintf("%q", appliedStateKey)))
}

func TestRepairCallsAndTheHealthFileKeepTheirFields(t *testing.T) {
	golden.Check(t, "repair", slices.Concat(
		golden.FieldsOf[peerState](t, "state"), golden.FieldsOf[commitlog.Range](t, "range"), golden.FieldsOf[Health](t, healthFile)))
}
