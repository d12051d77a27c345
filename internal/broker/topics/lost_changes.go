package topics

import (
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// adoptLostTopics gives a recovered catalog back the topics that it lacks and the broker has.
func (tm *Manager) adoptLostTopics() error {
	tm.catalogSkips = tm.catalog.Skips()
	return tm.catalog.AdoptLostTopics(tm.store.CatalogRevision(), func() []catalog.BrokerTopic {
		return Copied(tm.store, tm.catalog.BrokerName())
	})
}

// storeCopies stores changes that were read from the catalog, unless a recovered one has replaced that since
// adoptLostTopics. They could then drop the topics that it lacks.
func (tm *Manager) storeCopies(changes store.TopicChanges) error {
	if tm.catalog.Skips() != tm.catalogSkips {
		return refusal.Busy.Errorf("the catalog has just been recovered; try again")
	}
	changes.BinaryRows = tm.catalog.Version() >= meta.Version2
	return tm.store.ChangeTopics(changes)
}

// Copied lists the topics that a broker has from the catalog.
func Copied(s *store.Store, broker string) (copied []catalog.BrokerTopic) {
	for _, t := range s.Topics() {
		if t.Local() {
			continue
		}
		p := meta.Placement{Broker: broker, ID: t.ID, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues}
		if t.Readable {
			p.Perm |= meta.PermRead
		}
		if t.Writable {
			p.Perm |= meta.PermWrite
		}
		copied = append(copied, catalog.BrokerTopic{Name: t.Name, Revision: t.Revision, Retention: t.Retention, Placement: p})
	}
	return copied
}
