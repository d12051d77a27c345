package catalog

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/meta/rowformat"
	"github.com/gantrymq/gantry/internal/meta/rowformat/rowtest"
	"github.com/gantrymq/gantry/internal/testkit/golden"
)

func TestStoredRowsKeepTheirTablesAndFields(t *testing.T) {
	var lines []string
	for id, table := range newState(nil).tables {
		rows, _ := reflect.TypeOf(table).Elem().FieldByName("rows")
		lines = append(lines, golden.Fields(t, fmt.Sprintf("table(%c)", id), rows.Type.Elem())...)
		if row := rows.Type.Elem().Elem(); rowformat.HasNumbers(row) {
			lines = append(lines, rowtest.Fields(t, fmt.Sprintf("binary(%c)", id), row)...)
		}
	}
	for _, action := range Actions {
		lines = append(lines, "action "+string(action))
	}
	change, err := encodeChange(meta.Version1, 7, []write{{table: 's', name: "key", row: "value"}, {table: 't', name: "gone"}})
	if err != nil {
		t.Fatal(err)
	}
	topic := &meta.Topic{
		ID: 8, Name: "orders", Revision: 8, Placements: []meta.Placement{{Broker: "a", ReadQueues: 4, WriteQueues: 4, Perm: 6}},
		Labels: map[string]string{"team": "shop"}, CreatedAt: time.UnixMilli(1_800_000_000_001), CreatedBy: meta.Origin{Via: meta.ViaCLI},
	}
	binary, err := encodeChange(meta.Version2, 7, []write{{table: 's', name: "key", row: "value"}, {table: 't', name: "orders", row: topic}})
	if err != nil {
		t.Fatal(err)
	}
	lines = append(lines, fmt.Sprintf("binary change %x", binary))
	golden.Check(t, "rows", append(lines, fmt.Sprintf("change %x", change), "revision "+string(revisionKey)))
}
