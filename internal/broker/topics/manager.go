// Package topics keeps a broker's topics in step with the catalog, creates its local topics (retry,
// dead-letter and light message queues), and resolves the queues and partitions that clients name.
package topics

import (
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/task"
)

// Config is what a [Manager] needs.
type Config struct {
	Store          *store.Store
	Catalog        *catalog.Catalog
	Now            func() time.Time
	MaxLightQueues int
}

// A Manager finds and creates the topics of one broker. It is safe for concurrent use.
type Manager struct {
	store          *store.Store
	catalog        *catalog.Catalog
	now            func() time.Time
	maxLightQueues int

	changing     task.Mutex // held while topics are copied from the catalog or created locally
	catalogSkips int        // see [Manager.storeCopies]; guarded by changing
	dropListener atomic.Pointer[func(topic string)]
}

// New returns the manager of a store's topics.
func New(cfg Config) *Manager {
	return &Manager{
		store:          cfg.Store,
		catalog:        cfg.Catalog,
		now:            cfg.Now,
		maxLightQueues: cfg.MaxLightQueues,
	}
}
