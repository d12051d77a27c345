package node

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node/datadir"
	"github.com/gantrymq/gantry/internal/transport"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

func (c *Config) dir() datadir.Dir {
	return datadir.Dir{Path: c.DataDir, FS: c.FS, Now: c.Now, Logger: c.Logger}
}

func (c *Config) names() cluster.Names {
	return cluster.Names{Cluster: c.ClusterName, Broker: c.BrokerName}
}

// connect puts the node on its cluster's network. At its first start with peers or a
// cluster to join, that waits for them until ctx ends, and completes its identity.
func (s *startup) connect(ctx context.Context) error {
	cfg, id, l := s.cfg, &s.id, s.listeners
	addresses, err := cfg.dir().ReadAddresses()
	if err != nil {
		return err
	}
	outgoing := cfg.Network
	if ip := l.peer.Addr().(*net.TCPAddr).IP; ip.IsLoopback() {
		outgoing = transport.WithSource(outgoing, ip) // or all of 127.0.0.0/8 would call from one address
	}
	network := peer.Listen(peer.Config{
		ID: id.NodeID, Listener: l.peer, Addresses: peer.NewAddressBook(addresses), Secrets: l.trust.secrets, Closed: l.trust.closed,
		MaxCalls: cfg.Limits.peerCalls, Dial: outgoing.Dial, Logger: cfg.Logger,
	})
	s.network = network
	s.node.onClose(network.Close)
	stored := cluster.Membership{Cluster: id.ClusterID, Founders: id.Founders, Version: meta.Version(id.Format)}
	bootstrapper := cluster.NewBootstrapper(network, cfg.names(), cfg.Peers, stored, cfg.Reads, cfg.Logger)
	if !id.Forming {
		if id.Joined || id.Founders != nil || len(addresses) > 0 {
			return nil
		}
		if err := bootstrapper.CheckAlone(ctx, cfg.seeds(), cfg.Join != ""); errors.As(err, new(*peer.SecretError)) {
			return err
		} else if err != nil {
			return fmt.Errorf("the data folder %s is not empty: %w; empty it, or have the other nodes join this one", cfg.DataDir, err)
		}
		return nil
	}
	var m cluster.Membership
	switch {
	case id.StandIn != 0 && cfg.Join == "":
		err = fmt.Errorf("%s has %s from a backup of several brokers; start it with --join and the address of the first that was restored",
			cfg.DataDir, id.BrokerName)
	case id.StandIn != 0:
		m, err = bootstrapper.JoinRestored(ctx, cfg.Join, id.StandIn)
	case cfg.Join != "":
		m, err = bootstrapper.Join(ctx, cfg.Join)
	case len(cfg.Peers) > 0:
		m, err = bootstrapper.Found(ctx)
	default:
		err = fmt.Errorf("%s was first started with --peers or --join and has no cluster yet; give that again, or empty the folder", cfg.DataDir)
	}
	if err != nil {
		return err
	}
	id.Forming, id.StandIn = false, 0
	id.ClusterID = m.Cluster
	id.Founders = m.Founders
	id.Joined = m.Founders == nil
	id.FoundedBroker = m.FoundsBroker
	id.Format = max(id.Format, int(m.Version))
	if err := errors.Join(cfg.dir().WriteAddresses(network.AddressBook().All()), cfg.dir().WriteIdentity(*id)); err != nil {
		return err
	}
	bootstrapper.SetMembership(m)
	return nil
}

func hasPeers(cfg *Config) bool {
	addresses, _ := cfg.dir().ReadAddresses() // a fault is reported once the directory is locked
	return len(addresses) > 0 || len(cfg.seeds()) > 0
}
