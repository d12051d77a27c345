package backup

import (
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/testkit/golden"
)

func TestBackupsKeepTheirNamesAndFields(t *testing.T) {
	golden.Check(t, "backup", slices.Concat(
		[]string{"*" + manifestSuffix, chunksDir + "/", lockFile},
		golden.FieldsOf[contents](t, Magic),
		golden.FieldsOf[description](t, capturePurpose+".description"),
		golden.FieldsOf[order](t, capturePurpose+".order"),
	))
}
