// Package catalog is the replicated record of which topics, groups, users and brokers exist. Every
// change to them, from whichever protocol, passes its admission: the change is planned (package plan),
// checked against the policy (package policy), and committed together with its line in the audit log.
package catalog

import (
	"errors"
	"log/slog"
	"sort"
	"time"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/catalog/policy"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/task"
)

// Config describes one node's replica of the catalog.
type Config struct {
	FS               disk.FS
	Dir              string
	NodeID           uint64
	NodeName         string // its id as rows spell it
	Peers            replica.Peers
	ClusterName      string
	BrokerName       string // the broker that this node is a replica of
	AutoCreateTopics bool
	AutoCreateGroups bool
	// TemplateQueues, unless 0, is given to TBW102 whenever it differs from last time.
	TemplateQueues  int32
	RetentionFlags  Retention // what the node was started with
	MaxMessageBytes int64     // for tools to read; the broker applies it
	// Veto, if set, checks each change to a topic in addition to the stored policy.
	Veto func(policy.Change) error
	// NotReady, if set, returns why topics cannot be checked yet, or nil.
	NotReady func() error
	Limits   Limits
	Now      func() time.Time
	Logger   *slog.Logger
}

// A Catalog is safe for concurrent use. The rows that it returns are shared and
// must not be changed.
type Catalog struct {
	cfg       Config
	replica   *replica.Replica
	state     *state
	admission task.Mutex // held from deciding a change until it is applied
	queue     changeQueue
	compiled  compiledPolicy
	refused   refusalCounter
	viewers   func(meta.Origin) Viewer
}

// Create prepares the directory of a new catalog.
func Create(fsys disk.FS, dir string) error { return replica.Create(fsys, dir) }

// Open recovers the catalog. If this node is its only voter, it is also prepared.
func Open(cfg Config) (*Catalog, error) {
	group, err := replica.Open(cfg.replicaConfig())
	if err != nil {
		return nil, err
	}
	cfg.Limits.fillDefaults()
	c := &Catalog{cfg: cfg, replica: group}
	c.state = newState(group.State)
	err = group.Load(c.state.Reload)
	if err == nil {
		err = group.Start(c.state)
	}
	if err == nil && group.Status().LeaderEpoch != 0 {
		err = c.Prepare()
	}
	if err != nil {
		_ = group.Close() // it would only repeat err
		return nil, err
	}
	return c, nil
}

func (cfg Config) replicaConfig() replica.Config {
	return replica.Config{
		FS: cfg.FS, Dir: cfg.Dir, NodeID: cfg.NodeID, Peers: cfg.Peers,
		SegmentBytes: 8 << 20, CacheBytes: 1 << 20, Salvage: salvage, Logger: cfg.Logger,
	}
}

// Prepare adds what a new catalog lacks, and applies the node's settings.
func (c *Catalog) Prepare() error {
	if err := c.addFirstBroker(); err != nil {
		return err
	}
	if err := c.addSystemTopics(); err != nil {
		return err
	}
	return c.sizeTemplate()
}

// Replica returns this node's replica of the catalog. It is for the packages node and cluster alone.
func (c *Catalog) Replica() *replica.Replica { return c.replica }

// IsLeader reports whether this node leads the catalog's Raft group and has applied all of its log.
func (c *Catalog) IsLeader() bool { return c.replica.Status().LeaderEpoch != 0 }

// Close checkpoints the catalog and closes its files.
func (c *Catalog) Close() error {
	if err := c.StoreRefusals(); err != nil {
		c.cfg.Logger.Warn("the latest refusals were not stored", "error", err)
	}
	return c.replica.Close()
}

// Err returns why no change could be stored now, or nil.
func (c *Catalog) Err() error { return c.replica.Err() }

// ClusterName returns the name of the cluster.
func (c *Catalog) ClusterName() string { return c.cfg.ClusterName }

// BrokerName returns the name of this node's broker.
func (c *Catalog) BrokerName() string { return c.cfg.BrokerName }

// now is the time as rows store it.
func (c *Catalog) now() time.Time { return c.cfg.Now().UTC().Truncate(time.Millisecond) }

// view returns what planning needs to know of the cluster now.
func (c *Catalog) view() plan.View {
	return plan.View{
		Now: c.now(), Version: c.Version(), Brokers: c.brokersOrOwn(), Replicas: c.Replicas,
		DefaultRetention: c.DefaultRetention(), MaxMessageBytes: c.cfg.MaxMessageBytes,
	}
}

// Revision counts the changes made so far.
func (c *Catalog) Revision() uint64 {
	c.state.mu.RLock()
	defer c.state.mu.RUnlock()
	return c.state.revision
}

// ChangedSince names the topics that were written or deleted after a revision,
// some perhaps twice, up to the revision that it returns. If it cannot see that
// far back, complete is false and any topic may have changed.
func (c *Catalog) ChangedSince(revision uint64) (names []string, through uint64, complete bool) {
	s := c.state
	s.mu.RLock()
	defer s.mu.RUnlock()
	if revision < s.recentFrom {
		return nil, s.revision, false
	}
	first := sort.Search(len(s.recent), func(i int) bool { return s.recent[i].revision > revision })
	for _, changed := range s.recent[first:] {
		names = append(names, changed.name)
	}
	return names, s.revision, true
}

// Prune drops the tombstones that have expired and the log that is no longer needed.
func (c *Catalog) Prune() error {
	trimmed := c.replica.Trim(c.replica.Log().Bounds().End)
	if c.replica.Status().LeaderEpoch == 0 {
		return trimmed
	}
	err := c.change(func(uint64) (writes []write, _ error) {
		for name, t := range snapshot(c.state, c.state.tombstones) {
			if !t.inForce(c.cfg.Now()) && len(writes) < maxPrunedRows {
				writes = append(writes, c.state.tombstones.remove(name))
			}
		}
		return writes, nil
	})
	return errors.Join(err, trimmed)
}

// maxPrunedRows bounds the tombstones that one call of [Catalog.Prune] drops.
const maxPrunedRows = 4096
