package broker

import (
	"github.com/gantrymq/gantry/internal/broker/retention"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/catalog"
)

// Followed returns how far the broker has followed the catalog, and the topics that it has from there.
func (b *Broker) Followed(name string) (revision uint64, held []catalog.BrokerTopic) {
	return b.store.CatalogRevision(), topics.Copied(b.store, name)
}

// PauseForRestore makes a broker that was restored from a backup begin with the longest pause of expiry.
func (b *Broker) PauseForRestore() error { return retention.PauseForRestore(b.store, b.cfg.Now()) }
