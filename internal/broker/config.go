package broker

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/gantrymq/gantry/internal/broker/space"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/store"
)

// Config describes a broker.
type Config struct {
	FS           disk.FS
	Dir          string
	Async        bool            // acknowledge before syncing
	MaxBodyBytes int             // of a message as it is sent, or of a whole batch
	DelayLevels  []time.Duration // not empty
	// MinInSyncReplicas is how many copies an acknowledgement must stand for.
	MinInSyncReplicas   int
	ScrubBytesPerSecond int64
	// A transaction that is not decided within the timeout is asked about, at this
	// interval and this many times.
	TransactionTimeout, TransactionCheckInterval time.Duration
	TransactionChecks                            int

	Limits Limits
	Now    func() time.Time
	// Monotonic, if set, measures durations in place of the monotonic reading of Now.
	Monotonic func() time.Time
	Logger    *slog.Logger
}

// StoreConfig describes the store of such a broker. Whoever runs the replica adds its peers.
func (cfg Config) StoreConfig(nodeID uint64) store.Config {
	segmentBytes := cfg.segmentBytes(disk.UsageOf(cfg.FS, cfg.Dir))
	return store.Config{
		FS: cfg.FS, Dir: cfg.Dir, NodeID: nodeID, SegmentBytes: segmentBytes,
		Async: cfg.Async, ScrubBytesPerSecond: cfg.ScrubBytesPerSecond, Logger: cfg.Logger,
	}
}

// segmentBytes returns the size of a segment under no size cap.
func (cfg Config) segmentBytes(volume disk.Usage) int64 {
	return cmp.Or(cfg.Limits.SegmentBytes, space.SegmentBytes(volume, catalog.NoLogCap))
}

// Limits are for tests, which cannot reach the real ones. A zero is the real one.
type Limits struct {
	HeldPulls int32 // and whatever else waits for a message
	// LightQueues stands in for the policy, which does not judge them.
	LightQueues  int
	SegmentBytes int64
}

func (l *Limits) fillDefaults() {
	// A consumer holds one for each queue, so this is 10,000 groups on a dozen queues each.
	l.HeldPulls = cmp.Or(l.HeldPulls, 131_072)
	l.LightQueues = cmp.Or(l.LightQueues, 1_000_000)
}

// Config returns the settings that the broker runs with.
func (b *Broker) Config() Config { return b.cfg }
