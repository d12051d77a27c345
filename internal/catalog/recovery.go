package catalog

import (
	"errors"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// ReadNodes replays, in memory, a catalog that is not open. It returns the nodes' rows, and the time of the last line
// in the audit log.
func ReadNodes(in *replica.Inspection) (nodes []*meta.Node, changedAt time.Time, _ error) {
	// Opening the catalog deals with damage to its log or its vote.
	if i := slices.IndexFunc(in.Faults, func(f replica.Fault) bool { return f.Part == replica.StatePart }); i >= 0 {
		return nil, changedAt, &in.Faults[i].CorruptionError
	}
	if in.State == nil {
		return nil, changedAt, errors.New("it is empty")
	}
	s, err := loadState(func() *statedb.DB { return in.State })
	if err == nil {
		err = in.EachUnapplied(func(commands []byte) error { return s.Apply(0, commands, nil) })
	}
	if n := len(s.changeKeys); n > 0 {
		changedAt = lookup(s, s.changes, s.changeKeys[n-1]).At
	}
	return list(s, s.nodes), changedAt, err
}

// RemoveLostNodes removes the nodes that a catalog has been recovered without. A broker that would be left with
// no node gets a stand-in with a new id, so that it shows as down until it is drained by force.
func (c *Catalog) RemoveLostNodes(lost []string, newID func() string) error {
	by := meta.Origin{Via: meta.ViaCLI}
	for _, id := range lost {
		n := c.Node(id)
		if n == nil {
			n = &meta.Node{ID: id, Broker: c.cfg.BrokerName} // a founder that never had a row
		}
		isLast := !n.Removed && n.Broker != c.cfg.BrokerName && len(c.NodesOf(n.Broker)) == 1
		if isLast && c.CheckBroker(n.Broker) == nil {
			standIn := *n
			standIn.ID, standIn.StandIn = newID(), true
			if err := c.UpdateNode(standIn); err != nil {
				return err
			}
		}
		if err := c.RemoveNode(by, *n); err != nil {
			return err
		}
	}
	return c.Record(Event{By: by, Action: RecoverNode, Subject: c.cfg.NodeName, Message: "it is the only voter of the catalog"}, nil)
}

func brokerRecoveryKey(recovery string) string { return "broker-recovery:" + recovery }

// HasBrokerRecovery reports whether [Catalog.RecordBrokerRecovery] has been called with an id.
func (c *Catalog) HasBrokerRecovery(recovery string) bool {
	return lookup(c.state, c.state.loaded, brokerRecoveryKey(recovery)) != nil
}

// RecordBrokerRecovery removes the other nodes of this node's broker, once for each time that the node was made its
// only voter. Any of them may have entries that this node lacks, so none can be a replica again.
func (c *Catalog) RecordBrokerRecovery(recovery string) error {
	own := c.cfg.BrokerName
	return c.change(func(revision uint64) ([]write, error) {
		if c.HasBrokerRecovery(recovery) {
			return nil, nil
		}
		writes := []write{c.state.loaded.put(brokerRecoveryKey(recovery), &own)}
		message := "it is the only voter of " + own
		for _, n := range slices.DeleteFunc(c.NodesOf(own), func(n *meta.Node) bool { return n.ID == c.cfg.NodeName }) {
			message += "; node " + n.ID + " is removed"
			writes = append(writes, c.state.nodes.put(n.ID, &meta.Node{ID: n.ID, Broker: own, Address: n.Address, Removed: true}))
		}
		e := Event{By: meta.Origin{Via: meta.ViaCLI}, Action: RecoverNode, Subject: c.cfg.NodeName, Message: message}
		return c.withAuditLine(revision, e, writes...), nil
	})
}
