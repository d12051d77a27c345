package catalog

import (
	"cmp"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

const (
	// maxTopics counts the system topics too, and leaves room for a million others.
	maxTopics = 1 << 20
	maxGroups = 100_000
	// maxBrokerQueues lets every topic have the default count.
	maxBrokerQueues = maxTopics * meta.DefaultQueues
)

// Limits lets tests, which cannot reach the real limits, set lower ones. A zero means the real limit.
type Limits struct {
	Topics, Groups int
	Queues         int64 // of all topics, for each broker that there is
}

func (l *Limits) fillDefaults() {
	l.Topics = cmp.Or(l.Topics, maxTopics)
	l.Groups = cmp.Or(l.Groups, maxGroups)
	l.Queues = cmp.Or(l.Queues, maxBrokerQueues)
}

// checkQueueTotal refuses a change that adds queues beyond the limit.
func (c *Catalog) checkQueueTotal(req Request, o *Outcome) error {
	var added totals
	added.replace(o.Before, o.After)
	if added.allQueues <= 0 {
		return nil
	}
	c.state.mu.RLock()
	total := c.state.index.totals.allQueues + req.soFar().added.allQueues + added.allQueues
	limit := c.cfg.Limits.Queues * int64(max(len(c.state.brokers.rows), 1))
	c.state.mu.RUnlock()
	if total > limit {
		return refusal.Denied.Errorf("topic %s would bring the queues of all topics to %d, and the limit is %d", o.After.Name, total, limit)
	}
	return nil
}
