package cluster

import (
	"context"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// After the loss of a majority, a node is made the only voter of a Raft group while it is stopped. The former members
// know nothing of that. If they return, they can elect a leader among themselves, whom Raft would follow although it is
// no member. This file keeps them out, and has them told that they are removed.

// A Fence is a replica that ignores the Raft messages of its group's former members.
type Fence struct {
	*replica.Replica
	Catalog *catalog.Catalog
	// Recovery is [Config.BrokerRecovery] for the broker's replica, and 0 for the catalog's.
	Recovery peer.ID
}

// Receive implements [peer.Receiver].
func (f Fence) Receive(from uint64, message []byte) error {
	if !f.Status().Has(from) {
		row := f.Catalog.Node(peer.ID(from).String())
		if row != nil && row.Removed || isUnrecorded(f.Catalog, f.Recovery) {
			return nil
		}
	}
	return f.Replica.Receive(from, message)
}

// isUnrecorded reports whether the catalog still lists the nodes that a broker had before a recovery.
func isUnrecorded(c *catalog.Catalog, recovery peer.ID) bool {
	return recovery != 0 && !c.HasBrokerRecovery(recovery.String())
}

// recordRecovery is done once the catalog has removed the nodes that this node's broker was recovered without.
func (c *Cluster) recordRecovery(context.Context) (done bool) {
	recovery := c.cfg.BrokerRecovery
	if isUnrecorded(c.cfg.Catalog, recovery) && c.cfg.Catalog.Replica().Status().Leader != 0 {
		_ = c.cfg.Catalog.RecordBrokerRecovery(recovery.String()) // failures are expected during elections
	}
	return !isUnrecorded(c.cfg.Catalog, recovery)
}

// isDismissed reports whether a node is to be told that it has been removed. A former replica of a recovered broker is
// told at once, before it can take part in an election, even if the catalog has yet to drop it.
func (c *Cluster) isDismissed(id peer.ID) bool {
	row := c.cfg.Catalog.Node(id.String())
	switch {
	case row == nil || id == c.self:
		return false
	case row.Broker == c.cfg.Names.Broker && isUnrecorded(c.cfg.Catalog, c.cfg.BrokerRecovery):
		return true
	}
	return row.Removed && !c.inRaftGroup(id)
}
