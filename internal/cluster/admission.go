package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// admit adds a node that asks to join. A member that no longer answers, and whose address the new
// node now has, is the same machine with a new disk, and is removed.
func (c *Cluster) admit(ctx context.Context, h peer.Hello, request joinRequest) (joinResponse, error) {
	names := request.Names
	if err := c.cfg.Names.mustMatch(names, "the new node"); err != nil {
		return joinResponse{}, err
	}
	if err := checkIsNew(h, c.self, c.isRemoved(h.From)); err != nil {
		return joinResponse{}, err
	}
	j := join{broker: names.Broker}
	j.replicas = slices.DeleteFunc(c.nodesOf(names.Broker), func(id peer.ID) bool { return id == h.From || c.isRemoved(id) })
	for id, address := range c.addressBook.All() {
		if id == h.From || c.fetchReport(ctx, id).err == nil {
			continue
		}
		switch found, err := c.whoListensAt(ctx, address); {
		case err == nil && found == h.From:
			j.displaced = append(j.displaced, id)
		// To admit the node now would leave the lost member a voter for good. The node asks again.
		case err != nil && address == h.Address:
			return joinResponse{}, fmt.Errorf("cannot tell whether the new node replaces node %v, whose address it has: %w", id, err)
		}
	}
	if names.Broker == c.cfg.Names.Broker {
		j.localGroup = c.cfg.Broker.Status()
	}
	replaced, err := j.replaces()
	if err != nil {
		return joinResponse{}, err
	}
	by := meta.Origin{Via: meta.ViaSystem, Address: h.Address}
	row := meta.Node{ID: h.From.String(), Broker: names.Broker, Address: h.Address}
	if err := c.cfg.Catalog.AddNode(by, row, readableVersion(request.Reads), replaced); err != nil {
		return joinResponse{}, err
	}
	c.reconcileMembers()
	b := c.cfg.Catalog.Broker(names.Broker)
	return joinResponse{
		Cluster: c.cfg.Network.Cluster(), Addresses: c.addressBook.All(), Version: c.cfg.Catalog.Version(),
		FoundsBroker: b != nil && b.Founder == h.From.String(),
	}, nil
}

// checkIsNew rejects a caller that is or was a member of any cluster.
func checkIsNew(h peer.Hello, self peer.ID, removed bool) error {
	if h.Cluster != 0 || removed || h.From == 0 || h.From == self {
		return fmt.Errorf("node %v is or was in a cluster; only a node with an empty data folder can join", h.From)
	}
	return nil
}

// A join is what is known about a node that asks to join.
type join struct {
	broker    string
	replicas  []peer.ID // of its broker, other than itself and this node
	displaced []peer.ID // the members that do not answer, and at whose address it does
	// localGroup is the Raft group of its broker if this node is a replica of that too, or else nil.
	localGroup *replica.Status
}

// replaces returns the ids of the members to remove for the new node. It fails if that would leave
// the broker no replica that has its data.
func (j join) replaces() (ids []string, _ error) {
	for _, id := range j.displaced {
		// A node of another broker stays until an operator removes it.
		if slices.Contains(j.replicas, id) || j.localGroup != nil && j.localGroup.Has(uint64(id)) {
			ids = append(ids, id.String())
		}
	}
	if len(ids) > 0 && len(ids) == len(j.replicas) && j.localGroup == nil {
		return nil, fmt.Errorf("%s has no other replica to refill this one from. If its data is lost, run gantry cluster drain %[1]s --force, "+
			"and then gantry cluster remove %s", j.broker, ids[0])
	}
	return ids, nil
}

func (c *Cluster) whoListensAt(ctx context.Context, address string) (peer.ID, error) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	return c.cfg.Network.CallAddress(ctx, address, introducePurpose, struct{}{}, nil)
}
