// Package admin is what an operator can do and ask, written once for every front.
package admin

import (
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
)

// An Admin is safe for concurrent use.
type Admin struct {
	catalog *catalog.Catalog
	broker  *broker.Broker
	// Topics that have not changed since this catalog revision are advertised as
	// read-only. It is 0 unless the broker is being drained.
	drainedAt atomic.Uint64
}

// New returns the admin of a node.
func New(c *catalog.Catalog, b *broker.Broker) *Admin { return &Admin{catalog: c, broker: b} }
