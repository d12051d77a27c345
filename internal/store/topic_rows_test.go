package store

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func (f *fixture) topicRows() (rows []string) {
	must(f.t, f.replica.State().ScanTable(topicTable, func(_, row []byte) error {
		rows = append(rows, spell(row))
		return nil
	}))
	return rows
}

func TestTopicRowsAreJSONUntilVersion2AndThenAllBinary(t *testing.T) {
	spec := orders
	spec.Revision, spec.Retention = 4, time.Second
	f := newFixture(t, spec, Topic{ID: 2, Name: "gone", ReadQueues: 1, WriteQueues: 1})
	defer f.close()
	f.reopen()
	must(t, f.ChangeTopics(TopicChanges{AddLight: []string{"%LMQ%a"}}))
	must(t, f.replica.Checkpoint())
	if rows := f.topicRows(); len(rows) != 3 || slices.ContainsFunc(rows, func(row string) bool { return !strings.HasPrefix(row, "{") }) {
		t.Errorf("at version 1 the rows are %q", rows)
	}

	must(t, f.ChangeTopics(TopicChanges{Drop: []string{"gone"}, BinaryRows: true}))
	before := f.dump()
	f.reopen()
	if after := f.dump(); !slices.Equal(after, before) {
		t.Errorf("got\n%q\nwant\n%q", after, before)
	}
	// The store remembers the version, so a change need not repeat it.
	must(t, f.ChangeTopics(TopicChanges{Put: []Topic{{ID: 3, Name: "new", ReadQueues: 1, WriteQueues: 1}}}))
	f.reopen()
	wantLines(t, f.topicRows(), `
010a1c080112066f7264657273180420042804300138014080a8d6b9077004
010a0d080312036e6577200228027002
010a1a088080808080808080601206254c4d5125612002280230017002`)
}
