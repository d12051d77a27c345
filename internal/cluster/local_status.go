package cluster

import (
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// LocalStatus is what a node knows of its place in the cluster without asking another.
type LocalStatus struct {
	Broker, Catalog Role
	Corrupt         bool
	Integrity
	Followers []FollowerStatus // none unless it leads the broker
}

// A Role is a node's place in a Raft group.
type Role struct {
	Role      string
	HasLeader bool // it knows of a leader
}

// A FollowerStatus is a replica of a broker, as the broker's leader sees it.
type FollowerStatus struct {
	ID      peer.ID
	Address string
	Live    bool
	Behind  uint64 // how many committed entries it lacks
}

// LocalStatus describes this node.
func (c *Cluster) LocalStatus() LocalStatus {
	roleIn := func(r *replica.Replica) Role {
		s := r.Status()
		return Role{raftGroupOf(s).roleOf(c.self), s.Leader != 0}
	}
	integrity, trouble := c.integrity()
	own := LocalStatus{Broker: roleIn(c.cfg.Broker), Catalog: roleIn(c.cfg.Catalog.Replica()), Corrupt: trouble != "", Integrity: integrity}
	for _, r := range c.cfg.Broker.Peers() {
		id := peer.ID(r.ID)
		own.Followers = append(own.Followers, FollowerStatus{ID: id, Address: c.addressBook.Address(id), Live: r.Live, Behind: r.Behind})
	}
	return own
}
