package cluster

import (
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
)

// RetentionFlags returns the retention flags of every node, by id, and the shortest retention that
// accounts for all their messages (see [Config.KeptFor]). It returns false while any node does not answer,
// or while its last report is from before its upgrade.
func (c *Cluster) RetentionFlags() (byNode map[string]catalog.Retention, keptFor time.Duration, all bool) {
	byNode = map[string]catalog.Retention{}
	byBroker := map[string]time.Duration{}
	for _, id := range c.members() {
		r, _ := c.lastReport(id)
		if id == c.self {
			r = report{Broker: c.cfg.Names.Broker, RetentionFlags: &c.cfg.RetentionFlags, KeptFor: c.cfg.KeptFor}
		}
		if r.RetentionFlags == nil || id != c.self && r.Reads < meta.Version2 {
			return nil, 0, false
		}
		byNode[id.String()] = *r.RetentionFlags
		// Expiry is paused during an upgrade, so the replica that was upgraded first saw the true figure,
		// which is the smallest.
		least, seen := byBroker[r.Broker]
		if r.KeptFor != nil && (!seen || *r.KeptFor < least) {
			byBroker[r.Broker] = *r.KeptFor
		}
	}
	for _, kept := range byBroker {
		keptFor = max(keptFor, kept)
	}
	return byNode, keptFor, true
}
