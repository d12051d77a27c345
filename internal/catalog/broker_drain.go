package catalog

import (
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// TopicsOn names the users' topics that a broker holds, in order.
func (c *Catalog) TopicsOn(broker string) (names []string) {
	for _, t := range c.UnsortedTopics() {
		if _, placed := t.On(broker); placed && !t.System {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return names
}

// BeginDrain sends a broker's producers elsewhere, unless the policy refuses any of its topics as
// they will be without it. Topics that no other broker holds are placed on another, and returned.
func (c *Catalog) BeginDrain(
	req Request, broker string, usage map[string]plan.Usage, opts plan.ResizeOptions,
) (moved []string, err error) {
	successor, moved, err := c.checkDrain(req, broker, usage, opts)
	if req.DryRun != nil {
		return moved, err
	}
	if err != nil {
		return nil, c.Record(Event{By: req.By, Action: UpdateBroker, Subject: broker}, err)
	}
	for _, name := range moved {
		_, err := c.decideTopic(req, name, func(_ Request, revision uint64, o *Outcome) error {
			view := c.view()
			if !plan.OnlyOn(view, broker, o.Before) {
				return nil
			}
			drained, _ := o.Before.On(broker)
			p := plan.NewPlacement(view, successor, drained, usage[name])
			p.ID = message.TopicID(revision)
			o.Action = ResizeTopic
			o.After = o.Before.WithPlacement(p)
			o.Warnings = []string{broker + " is being drained"}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return moved, c.change(func(revision uint64) ([]write, error) {
		view := c.view()
		if _, err := plan.NewDrain(view, broker); err != nil || c.Broker(broker).Leaving() {
			return nil, err
		}
		if slices.ContainsFunc(c.TopicsOn(broker), func(name string) bool { return plan.OnlyOn(view, broker, c.Topic(name)) }) {
			return nil, refusal.Busy.Errorf("the topics of %s changed meanwhile; ask again", broker)
		}
		return c.brokerStateWrites(revision, req.By, *c.Broker(broker), meta.RedirectingProducers, "a drain has begun"), nil
	})
}

// checkDrain plans a drain and checks each topic against the policy as it will be afterwards.
// It returns the broker that gets the topics which no other holds, and names those topics.
func (c *Catalog) checkDrain(
	req Request, broker string, usage map[string]plan.Usage, opts plan.ResizeOptions,
) (successor string, moved []string, err error) {
	drain, err := plan.NewDrain(c.view(), broker)
	if err != nil {
		return "", nil, err
	}
	req.DryRun = new(DryRunTotals)
	for _, name := range c.TopicsOn(broker) {
		t := c.Topic(name)
		if _, placed := t.On(broker); !placed {
			continue // it was deleted a moment ago
		}
		req.Usage = usage[name]
		after, moves, err := drain.Topic(t, req.Usage)
		if err != nil {
			return "", nil, err
		}
		if moves {
			moved = append(moved, name)
		}
		if err := c.checkPolicy(req, &Outcome{Action: UpdateTopic, Before: t, After: after}); err != nil {
			return "", nil, fmt.Errorf("%s cannot be drained: %w", broker, err)
		}
		req.DryRun.added.replace(t, after)
	}
	if err := drain.CheckAccepted(opts); err != nil {
		return "", nil, err
	}
	return drain.Successor, moved, nil
}

// CancelDrain makes a broker active again. It is not given the topics that were created meanwhile.
func (c *Catalog) CancelDrain(req Request, broker string) error {
	return c.change(func(revision uint64) ([]write, error) {
		if err := c.CheckBroker(broker); err != nil {
			return nil, err
		}
		if !c.Broker(broker).Leaving() {
			return nil, refusal.Invalid.Errorf("%s is not being drained", broker)
		}
		if req.DryRun != nil {
			return nil, nil
		}
		state := meta.Active
		if _, joined := c.Topic(meta.TemplateTopic).On(broker); !joined {
			state = meta.Joining
		}
		return c.brokerStateWrites(revision, req.By, *c.Broker(broker), state, "the drain is cancelled"), nil
	})
}

// errDrainChanged stops a step that was decided on for a drain that has since been cancelled.
var errDrainChanged = refusal.Busy.Errorf("the drain has changed meanwhile")

// CloseBroker takes a broker from [meta.RedirectingProducers] to [meta.Closed], unless its row has changed since it was seen.
func (c *Catalog) CloseBroker(by meta.Origin, seen meta.Broker, note string) error {
	return c.change(func(revision uint64) ([]write, error) {
		if b := c.Broker(seen.Name); b == nil || *b != seen {
			return nil, errDrainChanged
		}
		return c.brokerStateWrites(revision, by, seen, meta.Closed, note), nil
	})
}

// FinishDrain takes all topics from a broker that was seen closed, with whatever they hold there.
// handovers has, by topic, what the broker was able to report.
func (c *Catalog) FinishDrain(by meta.Origin, seen meta.Broker, handovers map[string]plan.Handover, note string) (err error) {
	for done := false; !done && err == nil; {
		err = c.change(func(revision uint64) (writes []write, _ error) {
			if b := c.Broker(seen.Name); b == nil || *b != seen {
				return nil, errDrainChanged
			}
			view := c.view()
			for _, t := range c.UnsortedTopics() {
				if _, placed := t.On(seen.Name); placed && len(writes) < MaxMoves {
					o := Outcome{Action: UpdateTopic, Before: t, After: plan.WithPartitionsMoved(view, t, seen.Name, handovers[t.Name])}
					if len(o.After.Placements) == 0 {
						o.After = nil
					}
					writes = append(writes, c.topicWrites(revision, t.Name, &o)...)
				}
			}
			done = len(writes) < MaxMoves
			if done {
				writes = append(writes, c.brokerStateWrites(revision, by, seen, meta.Drained, note)...)
			}
			return writes, nil
		})
	}
	return err
}
