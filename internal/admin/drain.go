package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A Drain asks for a broker to be emptied, so that it can be removed. Nothing is copied:
// producers are sent elsewhere, and consumers finish what is there.
type Drain struct {
	Broker         string
	AcceptReorder  bool // drain even though the keys of ordered topics will move
	DropPartitions bool // drain even though Kafka clients use the partitions
	// Force gives up what the broker still holds, whether or not it can be reached.
	Force  bool
	Cancel bool
}

// A BrokerStatus is a broker's row, and the progress of its drain.
type BrokerStatus struct {
	meta.Broker
	Waiting string // what its drain waits for, if one is under way
}

// A DrainResult is what a request for a drain did, or in a dry run would do.
type DrainResult struct {
	BrokerStatus
	Changed  bool
	Warnings []string

	givenUp   int64 // the messages that force gives up
	uncounted bool  // the broker did not say how many those are
}

func (a *Admin) drainBroker(ctx context.Context, req catalog.Request, d Drain) (r DrainResult, err error) {
	_ = a.catalog.Refresh() // admission reports a failure
	b := a.catalog.Broker(d.Broker)
	switch {
	case b == nil:
		return r, cmp.Or(a.catalog.CheckBroker(d.Broker), refusal.ErrNoQuorum)
	case d.Cancel && (d.Force || d.AcceptReorder || d.DropPartitions):
		return r, refusal.Invalid.Errorf("cancelling a drain takes no other option")
	case d.Cancel:
		r.Changed, err = true, a.catalog.CancelDrain(req, d.Broker)
	case !b.Leaving():
		r.Changed = true
		err = a.beginDrain(ctx, req, d, &r)
	}
	if err == nil && d.Force && b.State != meta.Drained {
		r.Changed = true
		err = a.forceDrain(ctx, req, d.Broker, &r)
	}
	if err == nil && r.Changed && req.DryRun == nil {
		err = a.applyCatalogEverywhere(&r.Warnings)
	}
	if err != nil {
		return r, err
	}
	r.BrokerStatus, err = a.describeBroker(ctx, d.Broker)
	return r, err
}

func (a *Admin) beginDrain(ctx context.Context, req catalog.Request, d Drain, r *DrainResult) error {
	usage, err := brokerrpc.UsageOf(ctx, a.rpc, a.catalog, a.catalog.TopicsOn(d.Broker)...)
	if err != nil {
		return err
	}
	for name, u := range usage {
		if u.Unknown != "" && !d.Force {
			return refusal.Busy.Errorf("%s cannot be drained now, because it is not known who reads its topics: %s. "+
				"If %[1]s is lost for good, add --force, which gives up its messages", d.Broker, u.Unknown)
		}
		// A forced drain goes ahead with unknown usage, or a broker that is lost could never be given up.
		u.Unknown = ""
		usage[name] = u
	}
	opts := plan.ResizeOptions{Force: d.Force, AcceptReorder: d.AcceptReorder, DropPartitions: d.DropPartitions}
	moved, err := a.catalog.BeginDrain(req, d.Broker, usage, opts)
	if len(moved) > 0 {
		r.Warnings = append(r.Warnings, "these topics are on no other broker, and get new queues on a broker that stays: "+human.ListSome(moved))
	}
	return err
}

func (a *Admin) forceDrain(ctx context.Context, req catalog.Request, name string, r *DrainResult) error {
	note := "forced, with nothing left on it"
	if left, err := brokerrpc.ListDrainBlockers.On(ctx, a.rpc, name, struct{}{}); err != nil {
		note = "forced, giving up whatever it holds: " + err.Error()
		r.uncounted = true
	} else if len(left) > 0 {
		note = "forced, giving up " + human.ListSome(left)
		r.givenUp = countBlockedMessages(left)
	}
	r.Warnings = append(r.Warnings, note)
	if req.DryRun != nil {
		return nil
	}
	for {
		var err error
		switch b := a.catalog.Broker(name); {
		case !b.Leaving():
			return refusal.Busy.Errorf("the drain of %s was cancelled meanwhile", name)
		case b.State == meta.RedirectingProducers:
			err = a.catalog.CloseBroker(req.By, *b, "forced")
		case b.State == meta.Closed:
			err = a.catalog.FinishDrain(req.By, *b, a.handoversOf(ctx, name), note)
		default:
			return nil
		}
		// The broker's own leader may have taken the same step.
		if err != nil && refusal.ReasonOf(err) != refusal.Busy {
			return err
		}
	}
}

// countBlockedMessages adds up the counts that drain blockers begin with. They are text because that is how every release sends them.
func countBlockedMessages(left []string) (total int64) {
	for _, text := range left {
		var count int64
		_, _ = fmt.Sscan(text, &count) // a blocker without a count adds nothing
		total += count
	}
	return total
}

// handoversOf returns none for a broker that cannot answer. Its partitions then start again at offset 0.
func (a *Admin) handoversOf(ctx context.Context, broker string) map[string]plan.Handover {
	all, _ := brokerrpc.GetHandovers.On(ctx, a.rpc, broker, struct{}{})
	return all
}

// DescribeBroker describes a broker that exists.
func (o *Operator) DescribeBroker(ctx context.Context, name string) (BrokerStatus, error) {
	if err := o.caller.Check(auth.Observe, ""); err != nil {
		return BrokerStatus{}, err
	}
	return o.describeBroker(ctx, name)
}

func (a *Admin) describeBroker(ctx context.Context, name string) (BrokerStatus, error) {
	_ = a.catalog.Refresh() // with no majority, this node's copy is used
	b := a.catalog.Broker(name)
	if b == nil {
		return BrokerStatus{}, cmp.Or(a.catalog.CheckBroker(name), refusal.ErrNoQuorum)
	}
	s := BrokerStatus{Broker: *b}
	if !b.Leaving() || b.State == meta.Drained {
		return s, nil
	}
	left, err := brokerrpc.ListDrainBlockers.On(ctx, a.rpc, name, struct{}{})
	if b.State == meta.RedirectingProducers && (len(left) == 0 || a.cfg.Now().Before(b.Since.Add(a.cfg.Settle))) {
		left = slices.Insert(left, 0, "old routes to age out")
	}
	switch {
	case brokerrpc.IsUnreachable(err):
		s.Waiting = "waiting, since " + err.Error()
	case err != nil:
		return s, err
	case len(left) > 0:
		s.Waiting = "waiting for " + human.ListSome(left)
	default:
		s.Waiting = "about to go on"
	}
	return s, nil
}
