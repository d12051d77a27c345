package datadir

import (
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/testkit/golden"
)

func TestDataDirectoryKeepsItsNamesAndFields(t *testing.T) {
	golden.Check(t, "folder", slices.Concat(
		[]string{lockFile, addressesFile, catalogDir + "/", brokerDir + "/", restoringDir + "/"},
		golden.FieldsOf[Identity](t, identityFile),
	))
}

func TestReportsKeepTheirFields(t *testing.T) {
	golden.Check(t, "reports", slices.Concat(golden.FieldsOf[Report](t, "verify"), golden.FieldsOf[RepairReport](t, "verify --repair")))
}
