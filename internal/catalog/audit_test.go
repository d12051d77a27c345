package catalog

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A trail is a catalog on a disk in memory, whose clock ticks at each reading.
type trail struct {
	*Catalog
	t *testing.T
}

func newTrail(t *testing.T) *trail {
	t.Helper()
	tr, now := &trail{t: t}, time.Now()
	cfg := Config{
		FS: disktest.New(), Dir: "/catalog", NodeID: 1, ClusterName: "cluster", BrokerName: "broker", Logger: slog.New(slog.DiscardHandler),
		Now: func() time.Time { now = now.Add(time.Millisecond); return now },
	}
	tr.must(Create(cfg.FS, cfg.Dir))
	tr.open(cfg)
	t.Cleanup(func() { tr.must(tr.Close()) })
	return tr
}

func (tr *trail) must(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

func (tr *trail) open(cfg Config) {
	tr.t.Helper()
	c, err := Open(cfg)
	tr.must(err)
	tr.Catalog = c
}

func (tr *trail) restart() {
	tr.t.Helper()
	tr.must(tr.Close())
	tr.open(tr.cfg)
}

func (tr *trail) wantSubjects(oldestFirst []string) {
	tr.t.Helper()
	var got []string
	for _, e := range slices.Backward(tr.Audit()) {
		got = append(got, e.Subject)
	}
	if !slices.Equal(got, oldestFirst) {
		tr.t.Fatalf("the trail has %d lines, want %d:\n got %.200s\nwant %.200s", len(got), len(oldestFirst), fmt.Sprint(got), fmt.Sprint(oldestFirst))
	}
}

func subjects(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("topic-", i)
	}
	return names
}

func TestTrailKeepsTheLatestChangesAcrossARestart(t *testing.T) {
	t.Parallel()
	tr, names := newTrail(t), subjects(maxChanges+10)
	// One write stands in for the thousands that would nearly fill the trail. Its keys
	// sort before those of real changes.
	const filled = maxChanges - 5
	tr.must(tr.change(func(uint64) (writes []write, _ error) {
		for i, name := range names[:filled] {
			writes = append(writes, tr.state.changes.put(fmt.Sprintf("%032x", i), &Event{At: tr.now(), Subject: name}))
		}
		return writes, nil
	}))
	for i, name := range names[filled:] {
		if i == 10 {
			tr.restart()
		}
		tr.must(tr.Record(Event{Subject: name}, nil))
	}
	tr.wantSubjects(names[10:])
}

func TestFloodOfRefusalsIsBoundedAndPushesOutNoChange(t *testing.T) {
	t.Parallel()
	tr, names := newTrail(t), subjects(maxRefusals+200)
	tr.must(tr.Record(Event{Subject: "changed"}, nil))
	for _, name := range append(names, names[0]) {
		tr.recordRefusal(Event{Subject: name}, refusal.Denied.Errorf("no"))
	}
	tr.restart()
	tr.wantSubjects(slices.Concat([]string{"changed"}, names[201:], names[:1]))
}
