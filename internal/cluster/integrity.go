package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/replica"
)

// maxReportedEvents keeps a report small, since every node asks every other for one twice a second.
const maxReportedEvents = 5

// Integrity is what a node's scrubs and repairs have come to, for the broker and the catalog together.
type Integrity struct {
	// The counts cover the life of the data directory.
	Repairs    uint64          `json:"repairs,omitempty"`
	Losses     uint64          `json:"losses,omitempty"`
	Events     []replica.Event `json:"events,omitempty"`    // the latest, oldest first
	ScrubbedAt time.Time       `json:"scrubbedAt,omitzero"` // by when all files had been read; zero before the first pass
}

// integrity also returns the first damage that is not repaired, or why a replica is out of its group.
func (c *Cluster) integrity() (in Integrity, trouble string) {
	broker, catalog := c.cfg.Broker.Health(), c.cfg.Catalog.Replica().Health()
	in = Integrity{
		Repairs: broker.Repairs + catalog.Repairs, Losses: broker.Losses + catalog.Losses,
		Events:     slices.Concat(broker.Events, catalog.Events),
		ScrubbedAt: slices.MinFunc([]time.Time{broker.ScrubbedAt, catalog.ScrubbedAt}, time.Time.Compare),
	}
	slices.SortStableFunc(in.Events, func(a, b replica.Event) int { return a.At.Compare(b.At) })
	in.Events = in.Events[max(0, len(in.Events)-maxReportedEvents):]
	return in, cmp.Or(broker.Trouble(), catalog.Trouble())
}
