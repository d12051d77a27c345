package catalog

import (
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// BeginRestoredCluster turns a catalog that was restored from a backup into that of a new cluster, whose only
// node is this one. Besides this node's broker it keeps those that have a stand-in: the id of a node that is listed
// as down, until [Catalog.AddRestoredNode] replaces it. emptied names the topics that were on none of the kept
// brokers, and now have empty queues on this one.
func (c *Catalog) BeginRestoredCluster(standIns map[string]string, note string) (emptied []string, err error) {
	own := c.cfg.BrokerName
	isDropped := func(broker string) bool { return broker != own && standIns[broker] == "" }
	var changes []func(revision uint64) []write
	for _, t := range c.Topics() {
		after := *t
		after.Placements = slices.DeleteFunc(slices.Clone(t.Placements), func(p meta.Placement) bool { return isDropped(p.Broker) })
		if len(after.Placements) == len(t.Placements) {
			continue
		}
		if len(after.Placements) == 0 && !t.System {
			emptied = append(emptied, t.Name)
		}
		changes = append(changes, func(revision uint64) []write { return c.keepPlacements(revision, t, after) })
	}
	return emptied, c.changeEach(append(changes, func(revision uint64) (writes []write) {
		for _, n := range c.Nodes() {
			writes = append(writes, c.state.nodes.remove(n.ID))
		}
		for broker, id := range standIns {
			writes = append(writes, c.state.nodes.put(id, &meta.Node{ID: id, Broker: broker, StandIn: true}))
		}
		e := Event{By: meta.Origin{Via: meta.ViaCLI}, Action: RestoreNode, Subject: own, Message: note}
		return c.withAuditLine(revision, e, append(writes, c.restoredBrokerWrites(isDropped)...)...)
	}))
}

// keepPlacements returns the writes that leave a topic with the placements of after.
func (c *Catalog) keepPlacements(revision uint64, t *meta.Topic, after meta.Topic) []write {
	if len(after.Placements) == 0 {
		if t.System && c.Broker(t.Name) != nil {
			return []write{c.state.topics.remove(t.Name)} // it is named after a broker that is dropped
		}
		p := plan.NewPlacement(c.view(), c.cfg.BrokerName, t.Placements[0], plan.Usage{})
		p.ID = message.TopicID(revision)
		after.Placements = []meta.Placement{p}
	}
	return c.topicWrites(revision, t.Name, &Outcome{Action: UpdateTopic, Before: t, After: &after})
}

// restoredBrokerWrites removes the brokers that are dropped. A joining or a drain goes on only if the cluster is
// whole, since it may depend on a broker that is not there.
func (c *Catalog) restoredBrokerWrites(isDropped func(string) bool) (writes []write) {
	own := c.cfg.BrokerName
	activate := func(name string) write {
		return c.state.brokers.put(name, &meta.Broker{Name: name, State: meta.Active, Since: c.now()})
	}
	whole := !slices.ContainsFunc(c.BrokerNames(), isDropped)
	for _, b := range c.Brokers() {
		if isDropped(b.Name) {
			writes = append(writes, c.state.brokers.remove(b.Name))
		} else if !whole && b.Name != own && b.Leaving() {
			writes = append(writes, activate(b.Name))
		}
	}
	if !whole {
		writes = append(writes, activate(own))
	}
	return writes
}

// AddRestoredNode lists a node that brings its broker's data from a backup, in the place of the broker's stand-in.
func (c *Catalog) AddRestoredNode(by meta.Origin, n meta.Node, reads meta.Version, standIn string) error {
	return c.change(func(revision uint64) ([]write, error) {
		switch old := c.Node(standIn); {
		case c.Node(n.ID) != nil:
			return nil, nil // it is asking again
		case old == nil || old.Broker != n.Broker:
			return nil, refusal.Denied.Errorf("this cluster does not wait for that copy of %s. "+
				"Restore every broker from the same backup, and join the first of them", n.Broker)
		case old.Removed:
			return nil, refusal.Denied.Errorf("this cluster no longer waits for %s, which has been restored already or given up. "+
				"To add a replica, start it with an empty data folder", n.Broker)
		case reads < c.Version():
			return nil, refusal.Denied.Errorf("the cluster is at version %d and the node reads up to version %d; use a newer Gantry", c.Version(), reads)
		}
		n.Number = c.freeNodeNumber(firstNodeNumber + 1)
		e := Event{By: by, Action: RestoreNode, Subject: n.Broker, Message: fmt.Sprintf("on node %s at %s", n.ID, n.Address)}
		replaced := &meta.Node{ID: standIn, Broker: n.Broker, Removed: true}
		return c.withAuditLine(revision, e, c.state.nodes.put(n.ID, &n), c.state.nodes.put(standIn, replaced)), nil
	})
}

// changeEach gives each change a revision of its own.
func (c *Catalog) changeEach(changes []func(revision uint64) []write) error {
	for chunk := range slices.Chunk(changes, MaxMoves) {
		err := c.changeInSeries(Request{}, func(first uint64) (series [][]write, _ error) {
			for i, change := range chunk {
				series = append(series, change(first+uint64(i)))
			}
			return series, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
