package datadir

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// An Identity is the content of node.json. It is written last when a directory is set up, again once a node that
// started with others has its cluster, and when the format is raised. Addresses are no part of it.
type Identity struct {
	Format      int     `json:"format"`
	NodeID      peer.ID `json:"nodeId"`
	ClusterID   peer.ID `json:"clusterId"`
	ClusterName string  `json:"clusterName"`
	BrokerName  string  `json:"brokerName"`

	// With none of these, the node founded its cluster alone.
	Forming  bool      `json:"forming,omitempty"` // it has no cluster yet
	Founders []peer.ID `json:"founders,omitempty"`
	Joined   bool      `json:"joined,omitempty"`
	// FoundedBroker is set if the node joined the cluster as the first replica of its broker.
	FoundedBroker bool `json:"foundedBroker,omitempty"`

	// StandIn is set until a node that was restored with a broker's data has joined. It is the id whose place it takes.
	StandIn peer.ID `json:"standIn,omitempty"`
	// BrokerRecovery identifies the last time that [Recover] made the node the only voter of its broker.
	BrokerRecovery peer.ID          `json:"brokerRecovery,omitempty"`
	Recovering     *pendingRecovery `json:"recovering,omitempty"`
}

// newID stays clear of 0 and of the largest numbers, which Raft reserves.
func newID() peer.ID { return peer.ID(rand.Uint64()>>1 | 1) }

func (d Dir) readIdentity() (id Identity, err error) {
	path := d.join(identityFile)
	data, err := disk.ReadFile(d.FS, path)
	if err != nil {
		return id, err
	}
	switch err := json.Unmarshal(data, &id); {
	case id.Format > LatestFormat:
		return id, errNewerFormat(d.Path, id.Format)
	case err != nil:
		return id, fmt.Errorf("damage in %s: %w", path, err)
	case id.Format < 1 || id.NodeID == 0 || id.ClusterID == 0 && !id.Forming:
		return id, fmt.Errorf("damage in %s: its format or an id is missing", path)
	case !namePattern.MatchString(id.ClusterName) || !namePattern.MatchString(id.BrokerName):
		return id, fmt.Errorf("damage in %s: a name is missing or not valid", path)
	}
	return id, nil
}

// WriteIdentity replaces node.json.
func (d Dir) WriteIdentity(id Identity) error { return d.writeJSON(identityFile, id) }

// CatalogPeers returns how the catalog's replica comes by its first members.
func (id *Identity) CatalogPeers(transport replica.Transport) replica.Peers {
	p := replica.Peers{Joined: id.Joined, Transport: transport, OldFormat: id.Format == 1}
	for _, founder := range id.Founders {
		p.Founders = append(p.Founders, uint64(founder))
	}
	return p
}

// BrokerPeers returns how the broker's replica comes by its first members.
func (id *Identity) BrokerPeers(transport replica.Transport) replica.Peers {
	if id.FoundedBroker {
		return replica.Peers{Transport: transport, OldFormat: id.Format == 1}
	}
	return id.CatalogPeers(transport)
}
