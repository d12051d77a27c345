// Package cluster manages the membership of nodes. It bootstraps a cluster, keeps the members of the Raft
// groups in line with the catalog's list of nodes, and polls the other nodes for their addresses, leaders
// and health.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/task"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// catalogRetryInterval is how often this node's row and the cluster's version are checked against the catalog.
const catalogRetryInterval = 100 * time.Millisecond

// Config describes this node to its cluster.
type Config struct {
	Network *peer.Network
	Names   Names
	Catalog *catalog.Catalog
	Broker  *replica.Replica
	// BrokerRecovery identifies the last time that this node was made the only voter of its broker, or is 0.
	BrokerRecovery peer.ID
	// Seeds are addresses that are tried while a member cannot be reached.
	Seeds []string
	Ports Ports
	// DirectClients are the networks whose clients get the [Direct] view.
	DirectClients []netip.Prefix
	// Reads is the newest version that this node can read, and DataDirVersion is its data directory's.
	Reads, DataDirVersion meta.Version
	// RetentionFlags are reported to the other nodes.
	RetentionFlags catalog.Retention
	// KeptFor is the shortest retention under which the node could still have had the messages that it
	// started with, or nil if it had none.
	KeptFor *time.Duration
	// Health returns why this node could not serve as the leader, or nil.
	Health func() error
	// TransferLeadership makes another node the broker's leader, after answering this node's clients.
	TransferLeadership func(context.Context, peer.ID) error
	// SaveAddresses stores the other nodes' addresses whenever they change.
	SaveAddresses func(map[peer.ID]string) error
	Logger        *slog.Logger
}

// A Cluster is this node's part in the cluster, and its view of the other nodes. It is safe for concurrent
// use.
type Cluster struct {
	cfg          Config
	self         peer.ID
	addressBook  *peer.AddressBook
	tasks        *task.Group
	removalKnown chan struct{} // see Removed
	removing     task.Mutex    // held while a removal is checked and made
	fetches      routeFetches

	leaderSeenAt atomic.Pointer[map[string]time.Time] // by broker

	// Only the poll uses these.
	stepDown       stepDownTimer
	savedAddresses map[peer.ID]string

	// Only the version upgrade uses this.
	lastUpgradeError string

	mu      sync.Mutex
	reports map[peer.ID]report // the latest from each node
}

// Start begins to poll the other nodes, and to admit new ones.
func Start(cfg Config) *Cluster {
	c := &Cluster{
		cfg: cfg, self: cfg.Network.ID(), addressBook: cfg.Network.AddressBook(),
		removalKnown: make(chan struct{}), reports: map[peer.ID]report{},
	}
	peer.Serve(cfg.Network, reportPurpose, peer.Members, c.serveReport)
	peer.Serve(cfg.Network, joinPurpose, peer.Anyone, c.admit)
	peer.Serve(cfg.Network, joinRestoredPurpose, peer.Anyone, c.admitRestored)
	peer.Serve(cfg.Network, transferPurpose, peer.Members, c.serveTransfer)
	peer.Serve(cfg.Network, routeFetchesPurpose, peer.Members, c.fetches.countByHost)
	c.leaderSeenAt.Store(new(map[string]time.Time))
	c.savedAddresses = c.addressBook.All()
	c.tasks = task.NewGroup(context.Background())
	brokerChanged := func() <-chan struct{} { return cfg.Broker.Status().Changed }
	// At a fixed rate, or a node that hangs would add its time-out to the period, and delay stepping down.
	c.repeatUntilDone(task.Periodic{Name: "polling the other nodes", Interval: pollInterval, FixedRate: true, Wake: brokerChanged}, c.poll)
	c.repeatUntilDone(task.Periodic{Name: "raising the cluster's version", Interval: catalogRetryInterval}, c.upgradeVersion)
	c.repeatUntilDone(task.Periodic{Name: "recording a recovery", Interval: catalogRetryInterval}, c.recordRecovery)
	c.tasks.Repeat(cfg.Logger, task.Periodic{Name: "registering this node", Interval: catalogRetryInterval, Immediate: true, Do: c.register})
	return c
}

// repeatUntilDone runs step at once, and then on the given schedule until it reports that it is done.
func (c *Cluster) repeatUntilDone(schedule task.Periodic, step func(context.Context) (done bool)) {
	c.tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		schedule.Immediate = true
		schedule.Do = func(ctx context.Context) error {
			if step(ctx) {
				cancel()
			}
			return nil
		}
		schedule.Run(ctx, c.cfg.Logger)
	})
}

// Close stops the background tasks.
func (c *Cluster) Close() error {
	c.tasks.Stop()
	return nil
}

// ID returns the cluster's id.
func (c *Cluster) ID() uint64 { return uint64(c.cfg.Network.Cluster()) }

// Removed is closed once this node has learnt that it was removed from the cluster.
func (c *Cluster) Removed() <-chan struct{} { return c.removalKnown }

// Authenticated reports whether this node, and every other that answers, accepts only peers that prove the
// secret.
func (c *Cluster) Authenticated() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.reports {
		if r.err == nil && !r.Authenticates {
			return false
		}
	}
	return c.cfg.Network.Authenticated()
}

// inRaftGroup reports whether a node is still a member of the catalog's Raft group or of its broker's.
func (c *Cluster) inRaftGroup(id peer.ID) bool {
	if c.cfg.Catalog.Replica().Status().Has(uint64(id)) || c.cfg.Broker.Status().Has(uint64(id)) {
		return true
	}
	row := c.cfg.Catalog.Node(id.String())
	if row == nil || row.Broker == c.cfg.Names.Broker {
		return false
	}
	// The other replicas of its broker may need its vote to commit its removal. So it counts as a member
	// until one of them reports that it is out.
	rest := slices.DeleteFunc(c.cfg.Catalog.NodesOf(row.Broker), func(other *meta.Node) bool { return other.StandIn })
	return len(rest) > 0 && !slices.ContainsFunc(rest, func(other *meta.Node) bool {
		r, _ := c.lastReport(idOf(other))
		return r.Group.Leader != 0 && len(r.Group.Voters) > 0 && r.Group.roleOf(id) == Absent
	})
}

func (c *Cluster) isRemoved(id peer.ID) bool {
	row := c.cfg.Catalog.Node(id.String())
	return row != nil && row.Removed
}

// Ready returns why a send to this node would fail now, or nil.
func (c *Cluster) Ready() error {
	select {
	case <-c.removalKnown:
		return errors.New("this node has been removed from its cluster")
	default:
	}
	status := c.cfg.Broker.Status()
	leader := peer.ID(status.Leader)
	r, known := c.lastReport(leader)
	switch err := c.cfg.Health(); {
	case err != nil || status.LeaderEpoch != 0:
		return err
	case leader == 0 || !known:
		return refusal.ErrNoQuorum
	case r.err != nil:
		return fmt.Errorf("the leader cannot be reached: %w", r.err)
	case r.Problem != "":
		return fmt.Errorf("on the leader, %s", r.Problem)
	}
	return nil
}
