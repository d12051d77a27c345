package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

const (
	introducePurpose = "introduce"
	joinPurpose      = "join"

	bootstrapRetryDelay = 200 * time.Millisecond
	introduceTimeout    = 2 * time.Second
	joinTimeout         = 10 * time.Second
	// A node that cannot bootstrap logs why this often.
	bootstrapLogInterval = 10 * time.Second
)

// Names are the names of a node's cluster and broker.
type Names struct {
	Cluster string `json:"cluster"`
	Broker  string `json:"broker"`
}

// A Membership records how a node entered its cluster.
type Membership struct {
	Cluster  peer.ID   `json:"cluster"`
	Founders []peer.ID `json:"founders,omitempty"` // only if this node is one of them
	// FoundsBroker is set if the node joined with a new broker name, and so starts that broker's Raft
	// group.
	FoundsBroker bool `json:"foundsBroker,omitempty"`
	// Version is the cluster's, or for a new cluster, the newest that all its founders can read.
	Version meta.Version `json:"version,omitempty"`
}

// An introduction is what a node tells any caller about itself, member or not.
type introduction struct {
	Names      Names        `json:"names"`
	Peers      []string     `json:"peers,omitempty"` // the addresses of the founders, while it is bootstrapping
	Membership Membership   `json:"membership"`
	Reads      meta.Version `json:"reads,omitempty"` // the newest version that the node can read
}

// A Bootstrapper founds or joins a cluster, and serves this node's introduction.
type Bootstrapper struct {
	network *peer.Network
	log     *slog.Logger
	own     atomic.Pointer[introduction]
}

// NewBootstrapper begins to serve a node's introduction. If the node has no membership yet, peers lists
// the nodes that it is to found a cluster with, if any.
func NewBootstrapper(network *peer.Network, names Names, peers []string, m Membership, reads meta.Version, log *slog.Logger) *Bootstrapper {
	b := &Bootstrapper{network: network, log: log}
	b.own.Store(&introduction{Names: names, Peers: slices.Sorted(slices.Values(peers)), Reads: reads})
	if m.Cluster != 0 {
		b.SetMembership(m)
	}
	peer.Serve(network, introducePurpose, peer.Anyone, func(context.Context, peer.Hello, struct{}) (*introduction, error) {
		return b.own.Load(), nil
	})
	return b
}

// SetMembership publishes a membership, which must already be stored.
func (b *Bootstrapper) SetMembership(m Membership) {
	b.network.SetCluster(m.Cluster)
	own := b.own.Load()
	b.own.Store(&introduction{Names: own.Names, Membership: m, Reads: own.Reads})
}

// Found returns the node's membership once all of its peers have answered with the same list of peers.
// They are then the founders, and each derives the same cluster id, so no consensus is needed. If they
// already have a cluster without this node, as when its disk was replaced, it joins that.
func (b *Bootstrapper) Found(ctx context.Context) (Membership, error) {
	return b.retry(ctx, "waiting for the other founders", func() (Membership, error) {
		own, self := b.own.Load(), b.network.ID()
		addresses := map[peer.ID]string{}
		var absent []error
		var formed []string
		var theirs Membership
		version := own.Reads
		for _, address := range own.Peers {
			id, other, err := b.introduce(ctx, address)
			switch {
			case errors.As(err, new(configError)):
				return Membership{}, err
			case err != nil:
				absent = append(absent, err)
				continue
			case addresses[id] != "":
				return Membership{}, configErrorf("%s and %s are the same node", addresses[id], address)
			case other.Membership.Cluster == 0 && !slices.Equal(other.Peers, own.Peers):
				if other.Peers == nil { // it is joining, and may yet be a member
					absent = append(absent, fmt.Errorf("%s was not started with --peers", address))
					continue
				}
				return Membership{}, configErrorf("%s was started with --peers %s, and this node with %s",
					address, strings.Join(other.Peers, ","), strings.Join(own.Peers, ","))
			case other.Membership.Cluster == 0 && other.Names.Broker != own.Names.Broker:
				return Membership{}, configErrorf("%s has the broker name %s, and this node %s: founders are replicas of one broker, and others enter with --join",
					address, other.Names.Broker, own.Names.Broker)
			case other.Membership.Cluster == 0:
			case formed != nil && theirs.Cluster != other.Membership.Cluster:
				return Membership{}, configErrorf("%s and %s are in different clusters", formed[0], address)
			default:
				formed = append(formed, address)
				if theirs.Founders == nil {
					theirs = other.Membership
				}
			}
			addresses[id] = address
			version = min(version, readableVersion(other.Reads))
		}
		for id, address := range addresses {
			if id != self {
				b.network.AddressBook().Suggest(id, address)
			}
		}
		switch founders := slices.Sorted(maps.Keys(addresses)); {
		case slices.Contains(theirs.Founders, self):
			return theirs, nil
		case formed != nil:
			return b.joinAny(ctx, formed)
		case absent != nil:
			return Membership{}, errors.Join(absent...)
		case addresses[self] == "":
			return Membership{}, configErrorf("none of %s is this node, whose peer port is %s", strings.Join(own.Peers, ","), b.network.Address())
		default:
			return Membership{Cluster: clusterOf(founders), Founders: founders, Version: version}, nil
		}
	})
}

func clusterOf(founders []peer.ID) peer.ID {
	sum := sha256.Sum256(fmt.Append(nil, founders))
	return peer.ID(binary.BigEndian.Uint64(sum[:]) | 1)
}

// Join returns the node's membership once the node at an address has added it.
func (b *Bootstrapper) Join(ctx context.Context, address string) (Membership, error) {
	return b.retry(ctx, "waiting to join", func() (Membership, error) {
		if err := b.checkOtherNode(ctx, address); err != nil {
			return Membership{}, err
		}
		return b.joinAny(ctx, []string{address})
	})
}

func (b *Bootstrapper) checkOtherNode(ctx context.Context, address string) error {
	id, _, err := b.introduce(ctx, address)
	if err == nil && id == b.network.ID() {
		return configErrorf("%s is this node; name one that is already in the cluster", address)
	}
	return err
}

// CheckAlone is for a node that has been a cluster by itself, and is now given other nodes' addresses.
// Nodes that have no cluster will join this node's. But this node cannot join another cluster, and if it
// kept serving, clients would mistake two brokers for one.
func (b *Bootstrapper) CheckAlone(ctx context.Context, addresses []string, toJoin bool) error {
	for _, address := range addresses {
		_, other, err := b.introduce(ctx, address) // a node that does not answer counts as having no cluster
		if secret, isSecretError := errors.AsType[*peer.SecretError](err); isSecretError {
			return secret
		}
		if theirs := other.Membership.Cluster; theirs != b.network.Cluster() && (theirs != 0 || toJoin) {
			return fmt.Errorf("it holds a cluster of its own, and cannot enter that of %s", address)
		}
	}
	return nil
}

// A joinRequest asks a member to add the node that sends it.
type joinRequest struct {
	Names
	Reads meta.Version `json:"reads,omitempty"`
}

// A joinResponse answers a node that has been added.
type joinResponse struct {
	Cluster      peer.ID            `json:"cluster"`
	Addresses    map[peer.ID]string `json:"addresses"`
	FoundsBroker bool               `json:"foundsBroker,omitempty"`
	Version      meta.Version       `json:"version,omitempty"`
}

func (b *Bootstrapper) joinAny(ctx context.Context, addresses []string) (_ Membership, failures error) {
	own := b.own.Load()
	for _, address := range addresses {
		var w joinResponse
		limited, cancel := context.WithTimeout(ctx, joinTimeout)
		id, err := b.network.CallAddress(limited, address, joinPurpose, joinRequest{own.Names, own.Reads}, &w)
		cancel()
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", address, err))
			continue
		}
		return b.enter(id, address, w), nil
	}
	return Membership{}, failures
}

// enter takes the answer of the member that has added this node.
func (b *Bootstrapper) enter(member peer.ID, address string, w joinResponse) Membership {
	b.network.AddressBook().Suggest(member, address)
	for id, address := range w.Addresses {
		if id != b.network.ID() {
			b.network.AddressBook().Suggest(id, address)
		}
	}
	return Membership{Cluster: w.Cluster, FoundsBroker: w.FoundsBroker, Version: w.Version}
}

func (b *Bootstrapper) introduce(ctx context.Context, address string) (id peer.ID, other introduction, err error) {
	ctx, cancel := context.WithTimeout(ctx, introduceTimeout)
	defer cancel()
	id, err = b.network.CallAddress(ctx, address, introducePurpose, struct{}{}, &other)
	switch {
	case err == nil:
		err = b.own.Load().Names.mustMatch(other.Names, address)
	case errors.As(err, new(*peer.SecretError)):
		err = configError{err}
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%w; is it up, and is that its peer port?", err) // the client ports wait for more bytes, so they time out
	}
	return id, other, err
}

func (n Names) mustMatch(other Names, who string) error {
	if n.Cluster != other.Cluster {
		return configErrorf("%s has the cluster name %s, and this node %s", who, other.Cluster, n.Cluster)
	}
	return nil
}

// A configError is a mistake in how the nodes were started, which retrying will not fix.
type configError struct{ error }

func configErrorf(format string, args ...any) error { return configError{fmt.Errorf(format, args...)} }

func (b *Bootstrapper) retry(ctx context.Context, what string, try func() (Membership, error)) (Membership, error) {
	for remindAt := time.Now().Add(time.Second); ; {
		m, err := try()
		if err == nil || errors.As(err, new(configError)) {
			return m, err
		}
		if time.Now().After(remindAt) {
			b.log.Info(what, "reason", err)
			remindAt = time.Now().Add(bootstrapLogInterval)
		}
		select {
		case <-time.After(bootstrapRetryDelay):
		case <-ctx.Done():
			return m, fmt.Errorf("stopped while %s: %w", what, err)
		}
	}
}
