package catalog

import (
	"bytes"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/testkit"
)

func twoChanges(t *testing.T) (series []byte) {
	for revision := range uint64(2) {
		writes := []write{{table: 's', name: "key", row: "value"}, {table: 't', name: "orders", row: &meta.Topic{ID: 1, Name: "orders"}}}
		change, err := encodeChange(meta.Version1+meta.Version(revision), revision, writes)
		testkit.Must(t, err)
		series = append(series, change...)
	}
	return series
}

func TestAFlippedByteOfAChangeIsRestored(t *testing.T) {
	series := twoChanges(t)
	for at := range series {
		damaged := slices.Clone(series)
		damaged[at] ^= 0x10
		_, err := salvage(replica.DamagedEntry{Payload: damaged, Acknowledged: true})
		if err != nil || !bytes.Equal(damaged, series) {
			t.Errorf("byte %d: got %x, %v", at, damaged, err)
		}
	}
}

func TestWorseDamageIsPaddedOnlyIfItMayBeATornWrite(t *testing.T) {
	damaged := twoChanges(t)
	clear(damaged[len(damaged)-4:])
	_, err := salvage(replica.DamagedEntry{Payload: damaged, Acknowledged: true})
	testkit.WantError(t, err, "was acknowledged", "gantry verify --repair")

	_, err = salvage(replica.DamagedEntry{Payload: damaged})
	testkit.Must(t, err)
	if kind, _, rest, err := command.Cut(damaged); kind != paddingType || len(rest) > 0 || err != nil {
		t.Errorf("the series became %x, so its first change applies without the second", damaged)
	}
}

func TestARepairNamesTheSoundChangesOfAnEntryThatItGivesUp(t *testing.T) {
	var whole, damaged repairedState
	series := twoChanges(t)
	_ = command.Each(series[command.Size(series):], func(kind command.Type, body []byte) error {
		whole.noteDropped(kind, body)
		return nil
	})
	clear(series[command.HeaderBytes:][:8])
	_, err := damaged.giveUp(replica.DamagedEntry{Payload: series, Acknowledged: true})
	if err != nil || len(damaged.dropped) == 0 || !slices.Equal(damaged.dropped, whole.dropped) {
		t.Errorf("got %q and %v, want %q", damaged.dropped, err, whole.dropped)
	}
}
