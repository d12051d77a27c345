package catalog

import (
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/meta"
)

// versionKey names the only row of its table.
const versionKey = "cluster"

// Version returns the cluster's version, which never falls.
func (c *Catalog) Version() meta.Version { return c.state.clusterVersion() }

func (s *state) clusterVersion() meta.Version {
	if stored := lookup(s, s.version, versionKey); stored != nil {
		return *stored
	}
	return meta.Version1
}

// Require refuses an action, such as "retiring a subscription", until the cluster is at a version.
func (c *Catalog) Require(needed meta.Version, action string) error {
	return c.Version().Require(needed, action)
}

// RaiseVersion raises the cluster's version, given the ids of the nodes that have said that they
// can read the new one. It changes nothing if the catalog lists any other node.
func (c *Catalog) RaiseVersion(to meta.Version, readers []string) error {
	return c.change(func(revision uint64) ([]write, error) {
		if !c.mayRaise(to, readers) {
			return nil, nil
		}
		e := Event{
			By: meta.Origin{Via: meta.ViaSystem}, Action: UpgradeCluster, Subject: c.cfg.ClusterName,
			Message: fmt.Sprintf("from version %d to %d", c.Version(), to),
		}
		return c.withAuditLine(revision, e, c.state.version.put(versionKey, &to)), nil
	})
}

// SetFirstVersion is RaiseVersion for a new cluster, which has no upgrade to audit.
func (c *Catalog) SetFirstVersion(to meta.Version, founders []string) error {
	if c.Version() >= to {
		return nil
	}
	return c.change(func(uint64) ([]write, error) {
		if !c.mayRaise(to, founders) {
			return nil, nil
		}
		return []write{c.state.version.put(versionKey, &to)}, nil
	})
}

func (c *Catalog) mayRaise(to meta.Version, readers []string) bool {
	unheard := func(n *meta.Node) bool { return !n.Removed && !slices.Contains(readers, n.ID) }
	return c.Version() < to && !slices.ContainsFunc(c.Nodes(), unheard)
}
