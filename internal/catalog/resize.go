package catalog

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/meta"
)

// AdvanceResize ends the phase that a topic's resize on this node's broker was in when seen,
// unless that placement has changed since. The note is for the audit log.
func (c *Catalog) AdvanceResize(seen *meta.Topic, note string) error {
	if len(seen.Placements) > 1 {
		note = "on " + c.cfg.BrokerName + ", " + note
	}
	_, err := c.decideTopic(Request{By: meta.Origin{Via: meta.ViaSystem}}, seen.Name, func(_ Request, _ uint64, o *Outcome) error {
		p, _ := seen.On(c.cfg.BrokerName)
		if !o.Before.SameOn(p.Broker, seen) || p.Resize == nil {
			return nil
		}
		// Kafka clients may have begun to use the topic since it was seen.
		if c.MustSeal(o.Before, p) {
			return nil
		}
		o.Action = ResizeTopic
		o.After = o.Before.WithPlacement(plan.NextResizePhase(p))
		o.Warnings = []string{note}
		return nil
	})
	return err
}

// MustSeal reports whether Kafka's producers can still write to the retiring queues of a placement.
func (c *Catalog) MustSeal(t *meta.Topic, p meta.Placement) bool {
	return t.Kafka && p.In(meta.Draining) && !p.Resize.Sealed && c.Version() >= meta.Version2
}

// SealResize sets [meta.Resize.Sealed] on this node's broker, unless that placement has changed since it was seen.
func (c *Catalog) SealResize(seen *meta.Topic, sealed bool) error {
	return c.change(func(revision uint64) ([]write, error) {
		t := c.Topic(seen.Name)
		p, _ := t.On(c.cfg.BrokerName)
		if !t.SameOn(p.Broker, seen) || !p.In(meta.Draining) {
			return nil, nil
		}
		r := *p.Resize
		r.Sealed = sealed
		p.Resize = &r
		return c.topicWrites(revision, t.Name, &Outcome{Action: ResizeTopic, Before: t, After: t.WithPlacement(p)}), nil
	})
}

// Resizing returns the topics that are being resized, in no order.
func (c *Catalog) Resizing() []*meta.Topic {
	c.state.mu.RLock()
	defer c.state.mu.RUnlock()
	return slices.Collect(maps.Values(c.state.index.resizing))
}
