// Package broker puts together the parts that deliver messages. It knows no protocol.
//
// A [Broker] lives as long as its node, and has what every replica does. A [Leader] is built for
// each leader epoch and thrown away, and has what only the leader knows.
package broker

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/retention"
	"github.com/gantrymq/gantry/internal/broker/space"
	"github.com/gantrymq/gantry/internal/broker/stats"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/task"
)

// A Broker is one replica of a broker. It is safe for concurrent use.
type Broker struct {
	// These are set by [Broker.Start].
	Topics    *topics.Manager
	Query     *query.Reader
	Retention *retention.Manager
	Stats     *stats.Recorder

	cfg       Config
	catalog   *catalog.Catalog
	store     *store.Store
	space     *space.Guard
	startedAt time.Time

	tasks       *task.Group
	leader      atomic.Pointer[Leader] // nil unless this node serves as the leader
	deadLetters task.Mutex             // see [produce.Config]
}

// Create prepares the directory of a new broker.
func Create(fsys disk.FS, dir string) error { return store.Create(fsys, dir) }

// New returns the broker of a store, which it closes when it is closed itself. It needs no catalog yet.
func New(cfg Config, s *store.Store) *Broker {
	cfg.Limits.fillDefaults()
	volume := disk.UsageOf(cfg.FS, cfg.Dir)
	return &Broker{
		cfg: cfg, store: s, space: space.New(s, volume, cfg.segmentBytes(volume)), startedAt: cfg.Now(),
		tasks: task.NewGroup(context.Background()),
	}
}

// Start begins the background work of a replica. It serves nobody before [Broker.Lead].
func (b *Broker) Start(c *catalog.Catalog) error {
	// Following a catalog that has lost changes would delete their topics' messages. One
	// with other voters may only be behind.
	followed, has := b.store.CatalogRevision(), c.Revision()
	if followed > has && c.IsLeader() {
		return fmt.Errorf("the broker has seen revision %d of the catalog, which now ends at %d: "+
			"part of the data folder is missing or older than the rest", followed, has)
	}
	b.catalog = c
	b.Topics = topics.New(topics.Config{Store: b.store, Catalog: c, Now: b.cfg.Now, MaxLightQueues: b.cfg.Limits.LightQueues})
	b.Stats = stats.New(stats.Config{Store: b.store, Topics: b.Topics, Space: b.space, Now: b.cfg.Now})
	b.Query = query.New(query.Config{
		Store: b.store, Catalog: c, Topics: b.Topics, Stats: b.Stats, Logger: b.cfg.Logger,
		VerifyLeader: b.VerifyLeader, MaxLongPolls: b.cfg.Limits.HeldPulls,
	})
	b.Retention = retention.New(retention.Config{Store: b.store, Catalog: c, Space: b.space, Logger: b.cfg.Logger})

	b.tasks.Repeat(b.cfg.Logger, b.Retention.Tasks(b.enforcer)...)
	b.tasks.Repeat(b.cfg.Logger,
		task.Periodic{Name: "taking messages", Interval: spaceCheckInterval, Do: func(context.Context) error { return b.space.Measure() }},
		task.Periodic{Name: "shedding mappings", Interval: time.Second, Do: b.shedMappings},
	)
	return nil
}

const (
	spaceCheckInterval = 200 * time.Millisecond
	// idleMappingSweeps is how many sweeps, a second apart, a memory mapping lasts unused.
	idleMappingSweeps = 5
)

func (b *Broker) shedMappings(context.Context) error {
	b.store.ShedIdleMemory(idleMappingSweeps)
	return nil
}

// enforcer returns the leader's, or nil.
func (b *Broker) enforcer() *retention.Enforcer {
	if l := b.leader.Load(); l != nil {
		return l.Expiry
	}
	return nil
}

// Close closes the leader, if there is one, and the store.
func (b *Broker) Close() error {
	if l := b.leader.Load(); l != nil {
		l.Close()
	}
	b.tasks.Cancel()
	// Closing the store is what ends a trim that waits for disk space.
	err := b.store.Close()
	b.tasks.Stop()
	return err
}
