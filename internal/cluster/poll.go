package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

const (
	reportPurpose = "report"
	// Every node asks every other for its report this often.
	pollInterval  = 500 * time.Millisecond
	reportTimeout = time.Second
)

// A report is what a node tells another of itself.
type report struct {
	Broker     string             `json:"broker"`
	Group      raftGroup          `json:"group"` // the Raft group of its broker
	Ports      Ports              `json:"ports"`
	Problem    string             `json:"problem,omitempty"`
	Corruption string             `json:"damage,omitempty"`
	Addresses  map[peer.ID]string `json:"addresses"`
	Reads      meta.Version       `json:"reads,omitempty"` // the newest version that the node can read
	Space
	Integrity     Integrity `json:"integrity,omitzero"`
	Authenticates bool      `json:"authenticates,omitempty"` // it requires the peer secret
	// RetentionFlags are the flags that it was started with. The first release leaves them out.
	RetentionFlags *catalog.Retention `json:"retentionFlags,omitempty"`
	KeptFor        *time.Duration     `json:"keptFor,omitempty"` // see [Config]
	// Removed tells the caller that it has been removed from the cluster, and is in neither Raft group.
	Removed bool `json:"dismissed,omitempty"`

	err error // why the node gave no report
}

// Space is a node's disk, and how much of it the broker's log takes.
type Space struct {
	LogBytes  int64 `json:"logBytes"`
	FreeBytes int64 `json:"freeBytes"`
	DiskBytes int64 `json:"diskBytes"`
}

// A raftGroup is a Raft group as one of its replicas sees it.
type raftGroup struct {
	Leader      uint64               `json:"leader,omitempty"`
	LeaderEpoch uint64               `json:"reign,omitempty"` // 0 unless that replica is the leader
	Voters      []uint64             `json:"voters,omitempty"`
	Learners    []uint64             `json:"learners,omitempty"`
	Others      []replica.PeerStatus `json:"others,omitempty"` // which only the leader knows
}

func raftGroupOf(s *replica.Status) raftGroup {
	return raftGroup{Leader: s.Leader, LeaderEpoch: s.LeaderEpoch, Voters: s.Voters, Learners: s.Learners}
}

func (g raftGroup) roleOf(id peer.ID) string {
	switch {
	case g.Leader == uint64(id):
		return Leader
	case slices.Contains(g.Voters, uint64(id)):
		return Follower
	case slices.Contains(g.Learners, uint64(id)):
		return Learner
	}
	return Absent
}

func (c *Cluster) serveReport(_ context.Context, h peer.Hello, _ struct{}) (report, error) {
	r := report{
		Broker:         c.cfg.Names.Broker,
		Group:          raftGroupOf(c.cfg.Broker.Status()),
		Ports:          c.cfg.Ports,
		Reads:          c.cfg.Reads,
		Addresses:      c.addressBook.All(),
		Removed:        c.isDismissed(h.From),
		Authenticates:  c.cfg.Network.Authenticated(),
		RetentionFlags: &c.cfg.RetentionFlags,
		KeptFor:        c.cfg.KeptFor,
	}
	usage := c.cfg.Broker.Usage()
	r.Space = Space{LogBytes: c.cfg.Broker.Log().Bytes(), FreeBytes: usage.FreeBytes, DiskBytes: usage.TotalBytes}
	r.Group.Others = c.cfg.Broker.Peers()
	if err := c.cfg.Health(); err != nil {
		r.Problem = err.Error()
	}
	r.Integrity, r.Corruption = c.integrity()
	return r, nil
}

func (c *Cluster) lastReport(id peer.ID) (r report, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, known = c.reports[id]
	return r, known
}

// poll fetches the other nodes' reports and acts on them. It is done once this node has been removed.
func (c *Cluster) poll(ctx context.Context) (done bool) {
	c.reconcileMembers()
	if c.fetchReports(ctx) {
		close(c.removalKnown)
		return true
	}
	c.recordLeaders()
	c.stepDownIfUnhealthy(ctx)
	c.saveAddresses()
	return false
}

// saveAddresses stores the address book if it has changed. After a failure the next poll tries again.
func (c *Cluster) saveAddresses() {
	addresses := c.addressBook.All()
	if maps.Equal(addresses, c.savedAddresses) {
		return
	}
	if err := c.cfg.SaveAddresses(addresses); err == nil {
		c.savedAddresses = addresses
	}
}

// fetchReports fetches the reports of all other nodes, and learns addresses from them and from the seeds.
// It returns whether a report says that this node has been removed.
func (c *Cluster) fetchReports(ctx context.Context) (removed bool) {
	addresses := c.addressBook.All()
	var calls sync.WaitGroup
	for id := range addresses {
		calls.Go(func() { c.fetchReport(ctx, id) })
	}
	calls.Wait()

	c.mu.Lock()
	maps.DeleteFunc(c.reports, func(id peer.ID, _ report) bool { return addresses[id] == "" })
	reports := maps.Clone(c.reports)
	c.mu.Unlock()
	voters := slices.Concat(c.cfg.Broker.Status().Voters, c.cfg.Catalog.Replica().Status().Voters)
	missing := slices.ContainsFunc(voters, func(id uint64) bool {
		return peer.ID(id) != c.self && addresses[peer.ID(id)] == ""
	})
	for _, r := range reports {
		missing = missing || r.err != nil
		removed = removed || r.Removed
		if r.err != nil {
			continue
		}
		// A node that has moved announces its new address itself. Addresses in another node's report are
		// used only for nodes that have no known address.
		for id, address := range r.Addresses {
			if id != c.self && addresses[id] == "" && !c.isRemoved(id) && c.inRaftGroup(id) {
				c.addressBook.Suggest(id, address)
			}
		}
	}
	if missing {
		for _, seed := range c.cfg.Seeds {
			calls.Go(func() { c.probeSeed(ctx, seed) })
		}
		calls.Wait()
	}
	return removed
}

// fetchReport asks a node for its report, and records the result. A failure keeps the last known broker and ports.
func (c *Cluster) fetchReport(ctx context.Context, id peer.ID) report {
	limited, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var r report
	r.err = c.cfg.Network.Call(limited, id, reportPurpose, struct{}{}, &r)
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.err != nil {
		r.Broker, r.Ports = c.reports[id].Broker, c.reports[id].Ports
	}
	// A call that the caller canceled says nothing about the node.
	if r.err == nil || ctx.Err() == nil {
		c.reports[id] = r
	}
	return r
}

// probeSeed suggests an address for whichever member answers at it.
func (c *Cluster) probeSeed(ctx context.Context, address string) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if id, err := c.cfg.Network.CallAddress(ctx, address, reportPurpose, struct{}{}, nil); err == nil && id != c.self {
		c.addressBook.Suggest(id, address)
	}
}
