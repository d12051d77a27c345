package catalog

import (
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/meta/rowformat"
)

// wantSavedAs checks the form of every saved topic, group and line of the audit log.
func (node *singleNode) wantSavedAs(binary bool) {
	node.t.Helper()
	for _, table := range []byte{node.state.topics.id, node.state.groups.id, node.state.changes.id, node.state.refusals.id} {
		rows := 0
		node.must(node.replica.State().ScanTable(table, func(key, row []byte) error {
			if rows++; rowformat.IsBinary(row) != binary {
				node.t.Errorf("the row %q is %q", key, row)
			}
			return nil
		}))
		if rows == 0 {
			node.t.Errorf("the table %c has no rows", table)
		}
	}
}

func (node *singleNode) commandTypes() map[command.Type]bool {
	node.t.Helper()
	types, bounds := map[command.Type]bool{}, node.replica.Log().Bounds()
	entries, err := node.replica.Log().Entries(bounds.FirstIndex, bounds.NextIndex, 1<<20)
	node.must(err)
	for _, e := range entries {
		node.must(command.Each(e.Payload, func(t command.Type, _ []byte) error {
			types[t] = true
			return nil
		}))
	}
	return types
}

func TestRowsAreJSONUntilVersion2AndThenAllBinary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := newSingleNode(t)
		create := func(name string) {
			_, err := node.PutTopic(Request{}, plan.TopicChange{Name: name, Labels: map[string]string{"team": "shop"}})
			node.must(err)
			node.must(node.PutGroup(Request{}, name, func(*meta.GroupSettings) {}))
			if _, err = node.PutTopic(Request{}, plan.TopicChange{Name: name, MustBeNew: true}); err == nil {
				t.Fatal("a topic was created twice")
			}
		}
		create("saved")
		node.restart()
		node.wantSavedAs(false)
		create("unsaved")
		create("deleted")
		if types := node.commandTypes(); len(types) != 1 || !types[jsonChangeType] {
			t.Errorf("at version 1 the log has %v", types)
		}

		node.must(node.RaiseVersion(meta.Version2, nil))
		create("later")
		_, err := node.DeleteTopic(Request{}, "deleted", "")
		node.must(err)
		if types := node.commandTypes(); !types[changeType] {
			t.Errorf("at version 2 the log has %v", types)
		}
		all := func() []any { return []any{node.Topics(), node.Groups(), node.Audit()} }
		before := all()
		node.restart()
		node.wantSavedAs(true)
		if !reflect.DeepEqual(all(), before) {
			t.Error("the rows have changed with their form")
		}
		if again := node.state.topics.captureRewrite(); again != nil {
			t.Error("the topics would be rewritten again")
		}
	})
}
