package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// A RecoveryPlan is what [Recover] would do, as far as the node's own files tell.
type RecoveryPlan struct {
	Node       peer.ID       `json:"node"`
	BrokerName string        `json:"brokerName"`
	Broker     GroupRecovery `json:"broker"`
	Catalog    GroupRecovery `json:"catalog"`
	// CatalogChangedAt is the time of the last change that the node knows of.
	CatalogChangedAt time.Time `json:"catalogChangedAt,omitzero"`
	// Removed are the nodes that leave the cluster for good: the lost ones, and every other replica of a recovered
	// broker. Survivors are the other nodes that go on.
	Removed   []Member `json:"removed"`
	Survivors []Member `json:"survivors"`
	// LostBrokers have no node left.
	LostBrokers []string `json:"lostBrokers,omitempty"`
}

// A GroupRecovery is one Raft group in a [RecoveryPlan].
type GroupRecovery struct {
	Voters     int  `json:"voters"`
	LostVoters int  `json:"lostVoters"`
	Recovered  bool `json:"recovered"`
	// Of two nodes, the one with the higher term has more, and with equal terms the one with the higher entry.
	LastTerm  uint64 `json:"lastTerm"`
	LastEntry uint64 `json:"lastEntry"`
}

// HasMajority reports whether the group can go on as it is.
func (g GroupRecovery) HasMajority() bool { return 2*(g.Voters-g.LostVoters) > g.Voters }

// A Member is another node of the cluster.
type Member struct {
	ID      peer.ID `json:"id"`
	Address string  `json:"address,omitempty"`
	Broker  string  `json:"broker"`
	Lost    bool    `json:"lost"`
}

func (m Member) String() string {
	return fmt.Sprintf("%v at %s (%s)", m.ID, cmp.Or(m.Address, "an unknown address"), m.Broker)
}

func isNameOf(name, id, address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return name != "" && (name == address || name == host || len(name) >= 4 && strings.HasPrefix(id, name))
}

func (d Dir) planRecovery(ctx context.Context, id Identity, opts RecoverOptions) (*RecoveryPlan, error) {
	switch {
	case id.Forming:
		return nil, fmt.Errorf("%s has yet to enter a cluster, so it has nothing to recover", d.Path)
	case id.Recovering != nil:
		return nil, fmt.Errorf("a recovery of %s was interrupted; start the node, and it is finished", d.Path)
	}
	plan := &RecoveryPlan{Node: id.NodeID, BrokerName: id.BrokerName}
	catalogConfig, brokerConfig := d.replicaConfig(catalogDir, uint64(id.NodeID)), d.replicaConfig(brokerDir, uint64(id.NodeID))
	catalogConfig.Peers, brokerConfig.Peers = id.CatalogPeers(nil), id.BrokerPeers(nil)
	inCatalog, catalogErr := replica.ReadStanding(catalogConfig)
	inBroker, brokerErr := replica.ReadStanding(brokerConfig)
	if err := cmp.Or(catalogErr, brokerErr); err != nil {
		return nil, err
	}
	if len(inCatalog.Voters) == 0 || len(inBroker.Voters) == 0 {
		return nil, errors.New("this node had yet to be filled with the cluster's data; recover another node, or restore a backup")
	}
	rows, changedAt, err := readNodes(ctx, catalogConfig)
	if err != nil {
		return nil, err
	}
	plan.CatalogChangedAt = changedAt
	members, err := d.otherMembers(id, rows, inCatalog, inBroker)
	if err == nil {
		err = markLost(members, rows, opts.Lost)
	}
	if err != nil {
		return nil, err
	}
	return plan, plan.decide(members, inCatalog, inBroker, opts.Catalog)
}

func readNodes(ctx context.Context, cfg replica.Config) ([]*meta.Node, time.Time, error) {
	in, err := replica.Inspect(ctx, cfg)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer in.Close()
	rows, changedAt, err := catalog.ReadNodes(in)
	if err != nil {
		err = fmt.Errorf("this node's catalog cannot be read: %w; see gantry verify", err)
	}
	return rows, changedAt, err
}

// otherMembers returns the nodes that the catalog lists or that are in either Raft group, by id.
func (d Dir) otherMembers(id Identity, rows []*meta.Node, inCatalog, inBroker replica.Standing) ([]Member, error) {
	addresses, err := d.ReadAddresses()
	if err != nil {
		return nil, err
	}
	byID := map[peer.ID]Member{}
	for _, node := range slices.Concat(inCatalog.Voters, inCatalog.Learners, inBroker.Voters, inBroker.Learners) {
		// Only a founder can be without a row.
		byID[peer.ID(node)] = Member{ID: peer.ID(node), Address: addresses[peer.ID(node)], Broker: id.BrokerName}
	}
	for _, row := range rows {
		var node peer.ID
		if err := node.UnmarshalText([]byte(row.ID)); err != nil {
			return nil, err
		}
		if _, inGroup := byID[node]; inGroup || !row.Removed {
			byID[node] = Member{ID: node, Address: cmp.Or(addresses[node], row.Address), Broker: row.Broker}
		}
	}
	delete(byID, id.NodeID)
	return slices.SortedFunc(maps.Values(byID), func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.Address, b.Address), cmp.Compare(a.ID, b.ID))
	}), nil
}

// markLost marks the members that are named. A node that has been removed may be named too, as it will be when
// several brokers are recovered in turn.
func markLost(members []Member, rows []*meta.Node, names []string) error {
	var all []string
	for _, m := range members {
		all = append(all, m.String())
	}
	switch {
	case len(members) == 0:
		return errors.New("this node is alone in its cluster, so it has no majority to lose")
	case len(names) == 0:
		return fmt.Errorf("name the nodes that are gone for good with --lost. The other nodes are %s", strings.Join(all, ", "))
	}
	for _, name := range names {
		isNamed := func(m Member) bool { return isNameOf(name, m.ID.String(), m.Address) }
		i := slices.IndexFunc(members, isNamed)
		wasNamed := func(row *meta.Node) bool { return row.Removed && isNameOf(name, row.ID, row.Address) }
		if i < 0 && slices.ContainsFunc(rows, wasNamed) {
			continue
		}
		if i < 0 || slices.ContainsFunc(members[i+1:], isNamed) {
			return fmt.Errorf("%.100q must name exactly one of the other nodes, which are %s", name, strings.Join(all, ", "))
		}
		members[i].Lost = true
	}
	return nil
}

func groupWithout(s replica.Standing, gone []Member) GroupRecovery {
	g := GroupRecovery{Voters: len(s.Voters), LastTerm: s.LastTerm, LastEntry: s.LastIndex}
	for _, m := range gone {
		if slices.Contains(s.Voters, uint64(m.ID)) {
			g.LostVoters++
		}
	}
	return g
}

// decide chooses the groups to recover, and fails if there is none.
func (p *RecoveryPlan) decide(members []Member, inCatalog, inBroker replica.Standing, catalogAllowed bool) error {
	only := func(wanted func(Member) bool) []Member {
		return slices.DeleteFunc(append([]Member{}, members...), func(m Member) bool { return !wanted(m) })
	}
	p.Broker = groupWithout(inBroker, only(func(m Member) bool { return m.Lost }))
	p.Broker.Recovered = !p.Broker.HasMajority()
	isReplaced := func(m Member) bool { return p.Broker.Recovered && m.Broker == p.BrokerName }
	isGone := func(m Member) bool { return m.Lost || isReplaced(m) }
	p.Survivors = only(func(m Member) bool { return !isGone(m) })
	p.Catalog = groupWithout(inCatalog, only(isGone))
	p.Catalog.Recovered = !p.Catalog.HasMajority() && (catalogAllowed || len(p.Survivors) == 0)
	switch {
	case p.Catalog.Recovered:
		p.Removed = only(isGone)
	case p.Broker.Recovered:
		p.Removed = only(isReplaced)
	case p.Catalog.HasMajority():
		return fmt.Errorf("the catalog and %s each still have a majority, so this node needs no recovery. "+
			"Start the nodes that survive, and take the lost ones out with gantry cluster remove", p.BrokerName)
	default:
		return errors.New("the catalog has lost its majority, and other nodes survive too. " +
			"It must be recovered on exactly one of them: choose that node, and add --catalog there")
	}
	for _, m := range p.Removed {
		survives := func(other Member) bool { return other.Broker == m.Broker }
		if m.Broker != p.BrokerName && !slices.ContainsFunc(p.Survivors, survives) && !slices.Contains(p.LostBrokers, m.Broker) {
			p.LostBrokers = append(p.LostBrokers, m.Broker)
		}
	}
	return nil
}
