// Package admin is what an operator can do and ask, written once for every front.
package admin

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
)

// Config is what an admin works on.
type Config struct {
	Catalog *catalog.Catalog
	Broker  *broker.Broker
	// Settle is how long clients may take to act on a changed route.
	Settle time.Duration
	Now    func() time.Time
	Logger *slog.Logger
}

// An Admin is safe for concurrent use.
type Admin struct {
	cfg     Config
	catalog *catalog.Catalog
	broker  *broker.Broker
	// Topics that have not changed since this catalog revision are advertised as
	// read-only. It is 0 unless the broker is being drained.
	drainedAt atomic.Uint64
	unknown   unknownTopics

	startedAt time.Time
	resizing  sync.Mutex // held while a resize is decided on or taken a step further
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Start returns the admin of a node, which carries its resizes on until it is closed.
func Start(cfg Config) *Admin {
	a := &Admin{cfg: cfg, catalog: cfg.Catalog, broker: cfg.Broker, startedAt: cfg.Now()}
	var ctx context.Context
	ctx, a.stop = context.WithCancel(context.Background())
	a.running.Go(func() { a.driveResizes(ctx) })
	return a
}

// Close stops the work in the background. It may be called more than once.
func (a *Admin) Close() error {
	a.stop()
	a.running.Wait()
	return nil
}
