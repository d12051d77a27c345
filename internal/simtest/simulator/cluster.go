package simulator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/node"
)

// maxCatalogVoters is how many of a cluster's nodes vote in its catalog.
const maxCatalogVoters = 5

func (r *round) nodeConfig(broker string) node.Config {
	cfg := node.Config{
		BrokerName: broker, ResizeSettle: 2 * time.Second,
		// Transactions are asked about soon, and never given up.
		TransactionTimeout: time.Second, TransactionCheckInterval: time.Second, TransactionChecks: 100_000,
	}
	cfg.Limits.Broker.SegmentBytes = r.segmentBytes
	return cfg
}

// startCluster founds the first broker, and has the other nodes join.
func (r *round) startCluster() error {
	brokers := r.shape.brokers()
	count := r.shape.replicas[0]
	if r.grown {
		count = 1
	}
	var founders []*machine
	for _, n := range r.sim.AddFounders(count, r.nodeConfig(brokers[0])) {
		founders = append(founders, r.newMachine(n))
	}
	if len(founders) == 1 {
		founders[0].Config.Peers = nil
	}
	r.members.Store(&founders)
	if err := startAll(founders...); err != nil {
		return err
	}
	for i, broker := range brokers {
		for len(r.replicasOf(broker)) < r.shape.replicas[i] {
			if err := r.awaitHealth(); err != nil {
				return err
			}
			if err := r.join(r.addMachine(broker)); err != nil {
				return err
			}
		}
	}
	return r.awaitHealth()
}

// machines returns the members, whether or not they run. The caller must not modify the slice.
func (r *round) machines() []*machine { return *r.members.Load() }

// machinesBut returns the members except for some.
func (r *round) machinesBut(except ...*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(r.machines()), func(m *machine) bool { return slices.Contains(except, m) })
}

func (r *round) replicasOf(broker string) []*machine {
	return slices.DeleteFunc(slices.Clone(r.machines()), func(m *machine) bool { return m.broker != broker })
}

// addMachine adds a member that has an empty disk and is down.
func (r *round) addMachine(broker string) *machine {
	m := r.newMachine(r.sim.Add(r.nodeConfig(broker)))
	r.members.Store(new(append(r.machinesBut(), m)))
	return m
}

// join starts a member that has an empty disk.
func (r *round) join(m *machine) error {
	m.Config.Peers, m.Config.Join = nil, r.machinesBut(m)[0].address(node.DefaultPeerPort)
	return m.start()
}

func (m *machine) address(port int) string { return net.JoinHostPort(m.IP, strconv.Itoa(port)) }

// leaderOf returns a node that believes that it leads a broker, or nil.
func (r *round) leaderOf(broker string) *machine {
	for _, m := range r.machines() {
		if m.broker == broker && m.leads() {
			return m
		}
	}
	return nil
}

// operate makes an operator's request of a broker's leader, which is where HTTP would take it.
func (r *round) operate(broker string, request func(context.Context, *admin.Operator) error) error {
	leader := r.leaderOf(broker)
	if leader == nil {
		return fmt.Errorf("%s has no leader", broker)
	}
	return leader.operate(request)
}

func (r *round) awaitHealth() error { return r.await("every member is sound", r.health) }

// health returns nil if the members and no others are in the cluster, and each is ready, votes and has caught up.
func (r *round) health() error {
	members := r.machines()
	for _, m := range members {
		n := m.running()
		if n == nil {
			return fmt.Errorf("%v is down", m)
		}
		if err := n.Cluster.Ready(); err != nil {
			return fmt.Errorf("%v is not ready: %w", m, err)
		}
	}
	nodes := members[0].running().Cluster.Status(context.Background()).Nodes
	if len(nodes) != len(members) {
		return fmt.Errorf("the members are %v, and the cluster has %+v", members, nodes)
	}
	votes := func(role string) bool { return role == cluster.Leader || role == cluster.Follower }
	catalogVoters := 0
	for _, n := range nodes {
		excused := slices.ContainsFunc(members, func(m *machine) bool { return m.lostMessage && m.address(node.DefaultPeerPort) == n.Address })
		if !n.Live || n.Problem != "" && !excused || n.Leaving || !votes(n.BrokerRole) || n.Behind == nil || *n.Behind > 0 || n.CatalogRole == cluster.Absent {
			return fmt.Errorf("a node is %+v", n)
		}
		if votes(n.CatalogRole) {
			catalogVoters++
		}
	}
	if catalogVoters < min(len(nodes), maxCatalogVoters) {
		return fmt.Errorf("the catalog has %d voters", catalogVoters)
	}
	return nil
}

// transferTo asks once for a node to be made its broker's leader.
func (r *round) transferTo(m *machine) error {
	return r.operate(m.broker, func(ctx context.Context, o *admin.Operator) error {
		_, _, err := o.TransferLeadership(ctx, admin.Options{}, "", m.IP)
		return err
	})
}

func (r *round) makeLeader(m *machine) error {
	return r.await(m.IP+" leads", func() error {
		if m.leads() {
			return nil
		}
		return errors.Join(errors.New("it does not"), r.transferTo(m))
	})
}
