package load

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestEventsAreSeededAndVariedJSON(t *testing.T) {
	events := vendingEvents(1, 1000)
	if !slices.EqualFunc(events, vendingEvents(1, 1000), bytes.Equal) || bytes.Equal(events[0], vendingEvents(2, 1)[0]) {
		t.Error("the seed does not decide the events")
	}
	ids, types := map[string]bool{}, map[string]bool{}
	for _, text := range events {
		var event struct{ EventID, Type string }
		if err := json.Unmarshal(text, &event); err != nil || len(text) > maxEventBytes {
			t.Fatalf("%s has %d bytes: %v", text, len(text), err)
		}
		ids[event.EventID], types[event.Type] = true, true
	}
	if len(ids) != len(events) || len(types) != 3 {
		t.Errorf("%d events have %d ids and the types %v", len(events), len(ids), types)
	}
}

// Repeats would shrink a batch to nothing, and noise would not shrink at all.
func TestAFullBatchOfEventsCompressesAsJSONDoes(t *testing.T) {
	var batch []byte
	seen := map[string]bool{}
	for offset := int64(pooledEvents - 1000); len(batch) < 1<<20; offset++ {
		value := Payload{JSON: Zstd}.value(0, offset)
		if seen[string(value)] {
			t.Fatalf("offset %d repeats an event of its batch", offset)
		}
		seen[string(value)], batch = true, append(batch, value...)
	}
	if ratio := float64(len(batch)) / float64(len(zstd.EncodeTo(nil, batch))); ratio < 4 || ratio > 10 {
		t.Errorf("zstd shrinks %d events %.1f times, want 4 to 10", len(seen), ratio)
	}
}
