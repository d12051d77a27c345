package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// The roles that a node can have in a Raft group.
const (
	Leader   = "leader"
	Follower = "follower"
	Learner  = "learner" // it has no vote: it is catching up, or the catalog has voters enough
	Absent   = "none"    // it has yet to be added, or no replica of its broker answers
)

// A Node is a member of the cluster.
type Node struct {
	ID        peer.ID
	Self      bool   // it is the node that made this status
	Address   string // of its peer port
	Broker    string
	Ports     Ports // zero if it has not been heard from
	Live      bool
	Problem   string       // why it cannot be reached, would refuse a send, or is corrupt
	Leaving   bool         // it has been removed, and is still in a Raft group
	Reads     meta.Version // the newest version that it can read; 0 unless it is live
	Space                  // zero unless it is live
	Integrity              // likewise

	BrokerRole, CatalogRole string
	// Behind counts the broker's committed entries that it lacks. Only the leader knows.
	Behind    *uint64
	Refilling bool

	healthy bool // it is live, and knows of no corruption
}

// Status is the cluster as one node sees it.
type Status struct {
	ID      peer.ID
	Name    string
	Version meta.Version
	Brokers []*meta.Broker
	Nodes   []Node // by broker and address
}

// Status fetches a report from every node.
func (c *Cluster) Status(ctx context.Context) Status {
	return c.status(ctx, func(id peer.ID) report { return c.fetchReport(ctx, id) })
}

// LastStatus is like [Cluster.Status], but uses the reports of the last poll and waits for no node.
func (c *Cluster) LastStatus(ctx context.Context) Status {
	return c.status(ctx, func(id peer.ID) report {
		r, known := c.lastReport(id)
		if !known {
			r.err = errors.New("it has not been heard from")
		}
		return r
	})
}

func (c *Cluster) status(ctx context.Context, reportOf func(peer.ID) report) Status {
	ids := c.members()
	reports := make([]report, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() {
			if id == c.self {
				reports[i], _ = c.serveReport(ctx, peer.Hello{}, struct{}{})
			} else {
				reports[i] = reportOf(id)
			}
		})
	}
	calls.Wait()

	// Each broker's Raft group is shown as its leader sees it. Without a leader, this node's view is
	// preferred, and then that of any of the broker's replicas.
	groups := map[string]raftGroup{}
	for i, r := range reports {
		best, seen := groups[r.Broker]
		if r.err == nil && (!seen || r.Group.LeaderEpoch > best.LeaderEpoch || best.LeaderEpoch == 0 && ids[i] == c.self) {
			groups[r.Broker] = r.Group
		}
	}
	s := Status{ID: c.cfg.Network.Cluster(), Name: c.cfg.Names.Cluster, Version: c.cfg.Catalog.Version(), Brokers: c.cfg.Catalog.Brokers()}
	for i, id := range ids {
		s.Nodes = append(s.Nodes, c.describe(id, reports[i], groups))
	}
	slices.SortStableFunc(s.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.Address, b.Address)) })
	return s
}

// members returns the nodes that are in a Raft group or are to be added, by id.
func (c *Cluster) members() []peer.ID {
	own, all := c.cfg.Broker.Status(), c.cfg.Catalog.Replica().Status()
	ids := []peer.ID{c.self}
	for _, id := range slices.Concat(own.Voters, own.Learners, all.Voters, all.Learners) {
		ids = append(ids, peer.ID(id))
	}
	for _, row := range c.cfg.Catalog.Nodes() {
		if !row.Removed || c.addressBook.Address(idOf(row)) != "" && c.inRaftGroup(idOf(row)) {
			ids = append(ids, idOf(row))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *Cluster) describe(id peer.ID, r report, groups map[string]raftGroup) Node {
	n := Node{
		ID:        id,
		Self:      id == c.self,
		Address:   c.addressBook.Address(id),
		Broker:    r.Broker,
		Ports:     r.Ports,
		Space:     r.Space,
		Integrity: r.Integrity,
		Leaving:   c.isRemoved(id),
		Live:      r.err == nil,
		Problem:   cmp.Or(r.Corruption, r.Problem),
		healthy:   r.err == nil && r.Corruption == "",
	}
	if n.Live {
		n.Reads = readableVersion(r.Reads)
	}
	if n.Self {
		n.Address = c.ownAddress()
	} else if !n.Live {
		n.Problem = r.err.Error()
	}
	if row := c.cfg.Catalog.Node(id.String()); row != nil {
		n.Broker = row.Broker
		if row.StandIn {
			n.Problem = "its broker is yet to be restored, or has lost all of its nodes"
		}
	} else if c.cfg.Broker.Status().Has(uint64(id)) {
		n.Broker = c.cfg.Names.Broker
	}
	g := groups[n.Broker]
	n.BrokerRole = g.roleOf(id)
	n.CatalogRole = raftGroupOf(c.cfg.Catalog.Replica().Status()).roleOf(id)
	if i := slices.IndexFunc(g.Others, func(r replica.PeerStatus) bool { return r.ID == uint64(id) }); i >= 0 {
		n.Behind, n.Refilling = &g.Others[i].Behind, g.Others[i].Refilling
	} else if g.LeaderEpoch != 0 && n.BrokerRole == Leader {
		n.Behind = new(uint64)
	}
	return n
}

// ownAddress returns this node's peer address as the other nodes know it, or its listener's until one has
// reported.
func (c *Cluster) ownAddress() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(c.reports)) {
		if address := c.reports[id].Addresses[c.self]; address != "" {
			return address
		}
	}
	return c.cfg.Network.Address()
}

// find returns the one node that a name matches: its id, a prefix of its id with four or more digits, its
// address, or its host.
func (s *Status) find(name string) (*Node, error) {
	var found []*Node
	var all []string
	for i := range s.Nodes {
		n := &s.Nodes[i]
		host, _, _ := net.SplitHostPort(n.Address)
		all = append(all, fmt.Sprintf("%v at %s", n.ID, n.Address))
		if name != "" &&
			(name == n.Address || name == host || len(name) >= 4 && strings.HasPrefix(n.ID.String(), name)) {
			found = append(found, n)
		}
	}
	if len(found) != 1 {
		return nil, refusal.Invalid.Errorf("%.100q names %d of the nodes, which are %s", name, len(found), strings.Join(all, ", "))
	}
	return found[0], nil
}
