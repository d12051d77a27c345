package load

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAFetchCountsOnlyTheRecordsThatWereSent(t *testing.T) {
	record := func(offset, keyOf, valueOf int64) *kgo.Record {
		key := kafkaKey(1, keyOf)
		return &kgo.Record{Partition: 1, Offset: offset, Key: key[:], Value: Payload{}.value(1, valueOf)}
	}
	sent := func(offset int64) *kgo.Record { return record(offset, offset, offset) }
	for _, test := range []struct {
		name    string
		records []*kgo.Record
		want    string // in the error
	}{
		{"intact", []*kgo.Record{sent(5), sent(6)}, ""},
		{"a gap", []*kgo.Record{sent(6)}, "got offset 6"},
		{"a repeat", []*kgo.Record{sent(5), sent(5)}, "got offset 5"},
		{"stored twice", []*kgo.Record{sent(5), record(6, 5, 5)}, "with the key"},
		{"another's value", []*kgo.Record{record(5, 5, 6)}, "another value"},
		{"past the end", []*kgo.Record{sent(5), sent(6), sent(7)}, "never acknowledged"},
	} {
		at := fetchPlaces{next: []int64{0, 5}, ends: []int64{0, 7}}
		read, err := at.advance(kgo.Fetches{{Topics: []kgo.FetchTopic{{Partitions: []kgo.FetchPartition{{Partition: 1, Records: test.records}}}}}})
		if test.want == "" && (err != nil || read != 2) || test.want != "" && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s: read %d records with the error %v, want %q", test.name, read, err, test.want)
		}
	}
}
