package cluster

import (
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/testkit/golden"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

func TestCallsBetweenNodesKeepTheirNamesAndFields(t *testing.T) {
	golden.Check(t, "calls", slices.Concat(
		golden.FieldsOf[report](t, reportPurpose+".response"),
		golden.FieldsOf[introduction](t, introducePurpose+".response"),
		golden.FieldsOf[joinRequest](t, joinPurpose+".request"),
		golden.FieldsOf[joinResponse](t, joinPurpose+".response"),
		golden.FieldsOf[restoredRequest](t, joinRestoredPurpose+".request"),
		golden.FieldsOf[restoredResponse](t, joinRestoredPurpose+".response"),
		golden.FieldsOf[peer.ID](t, transferPurpose+".request"),
		golden.FieldsOf[routeQuery](t, routeFetchesPurpose+".request"),
		[]string{RPCPurpose},
	))
}
