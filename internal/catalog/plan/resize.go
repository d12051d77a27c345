package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// ResizeOptions are the flags with which an operator accepts the costs of a resize, or cancels it.
type ResizeOptions struct {
	// Force gives up the messages that are unread in the retiring queues.
	Force bool
	// AcceptReorder resizes an ordered topic even where its order cannot be kept.
	AcceptReorder bool
	// DropPartitions shrinks a topic that Kafka clients use.
	DropPartitions bool
	// AllowUnassigned shrinks it even where that leaves partitions without a queue.
	AllowUnassigned bool
	// Cancel goes back to the counts from before the resize that is under way.
	Cancel bool
}

const keysMoveWarning = "keys move: a producer that picks the queue by key will send some keys to another queue, and their order is not kept"

// resize starts a placement on its way to the wanted counts, or redirects the resize that is under way.
// If the topic spans brokers, key order is left to [planner.checkKeysAcrossBrokers].
func (pl *planner) resize(p *meta.Placement, want meta.Counts, spansBrokers bool) error {
	opts, current := pl.change.ResizeOptions, p.Counts()
	r := meta.Resize{From: current, To: current, StartedAt: pl.view.Now, StartedBy: pl.req.By}
	if p.Resize != nil {
		r = *p.Resize
	}
	switch {
	case opts.Cancel:
		want = r.From
	// mqadmin's updateTopicPerm sends back the counts that it finds in the route.
	case want == r.To || want == current && pl.req.By.Via == meta.ViaAdmin:
		return pl.relaxResize(p, r)
	}

	ordered := pl.ordered()
	keysMove := !spansBrokers && !sameKeyMapping(current, want)
	switch {
	case ordered && want.Write > want.Read:
		return refusal.Invalid.Errorf("topic %s is ordered, so it cannot have more write queues (%d) than read queues (%d)",
			pl.before.Name, want.Write, want.Read)
	case ordered && keysMove && !opts.Cancel:
		err := pl.checkOrderCanBeKept(want)
		if err != nil && !opts.AcceptReorder {
			return err
		}
		// If the flag was needed for clients whose order cannot be kept, it is used up, and the other clients keep their order.
		opts.AcceptReorder = opts.AcceptReorder && err == nil
	case !ordered && keysMove:
		pl.warn(keysMoveWarning)
	}

	r.To = want
	r.Force = opts.Force
	r.Sealed = false
	if pl.view.Version >= meta.Version2 {
		r.AcceptReorder = opts.AcceptReorder || opts.Cancel && r.AcceptReorder
		r.WidestOldRoute = max(r.WidestOldRoute, r.From.Write, current.Write)
	}
	p.ReadQueues = max(current.Read, want.Read)
	switch {
	case ordered && keysMove || p.In(meta.SingleQueue):
		r.Phase = meta.SingleQueue
		p.WriteQueues = min(want.Write, want.Read)
	case want.Write > current.Write && (p.In(meta.ReadQueuesAdded) || want.Read > current.Read && len(pl.req.Usage.Broadcasting) > 0):
		r.Phase = meta.ReadQueuesAdded
	case want.Read < current.Read:
		r.Phase = meta.Draining
		p.WriteQueues = min(want.Write, want.Read)
	default:
		p.WriteQueues = want.Write
		p.Resize = nil
		return nil
	}
	if p.Counts() != current {
		r.RoutesChangedAt = pl.view.Now
	}
	p.Resize = &r
	return nil
}

// relaxResize applies AcceptReorder and Force to the resize r that is under way, if any, whose target stays.
func (pl *planner) relaxResize(p *meta.Placement, r meta.Resize) error {
	if p.In(meta.SingleQueue) && pl.change.AcceptReorder && !r.AcceptReorder {
		if err := pl.view.Version.Require(meta.Version2, "accepting reorder for a resize that is under way"); err != nil {
			return err
		}
		r.AcceptReorder = true
		p.Resize = &r
		pl.warn("the resize will not wait for stale producers, delayed messages or half messages, whose keys may be reordered")
	}
	if p.Resize != nil && pl.change.Force && !r.Force {
		r.Force = true
		p.Resize = &r
		pl.warn("the resize is forced: it will not wait for the retiring queues to be read")
	}
	return nil
}

// sameKeyMapping reports whether a producer that picks the queue by key picks the same queue under both counts.
func sameKeyMapping(a, b meta.Counts) bool {
	return a.Write == b.Write && min(a.Read, a.Write) == min(b.Read, b.Write)
}

// ordered reports whether the topic needs its order kept, before or after the change.
func (pl *planner) ordered() bool {
	return needsOrder(pl.before, pl.req.Usage) || pl.after.KeepsOrder()
}

// checkOrderCanBeKept refuses to move an ordered topic's keys while it has clients that no barrier can hold back.
func (pl *planner) checkOrderCanBeKept(want meta.Counts) error {
	name, usage := pl.before.Name, pl.req.Usage
	goAhead := fmt.Sprintf("To go ahead: gantry topic resize %s --queues %d --accept-reorder", name, want.Write)
	broadcasting := slices.Clone(usage.Broadcasting)
	for _, m := range usage.Broadcasters {
		broadcasting = append(broadcasting, m.Group)
	}
	if pl.req.RedactGroups != nil {
		broadcasting = pl.req.RedactGroups(broadcasting)
	}
	slices.Sort(broadcasting)
	switch {
	case len(broadcasting) > 0:
		return refusal.Denied.Errorf("topic %s is ordered, and a resize cannot keep that order for the broadcasting group %s, "+
			"which commits no offsets. %s", name, strings.Join(slices.Compact(broadcasting), ", "), goAhead)
	case pl.before.Kafka:
		return refusal.Denied.Errorf("topic %s is ordered, and a resize cannot keep that order for its Kafka clients, "+
			"which write and read each partition directly. %s", name, goAhead)
	case usage.Scheduled > 0:
		pl.warn("%d delayed and half messages are pending; to keep their keys' order, all sends go to queue 0 until they are delivered",
			usage.Scheduled)
	}
	return nil
}

// NextResizePhase returns a placement once the current phase of its resize has ended.
func NextResizePhase(p meta.Placement) meta.Placement {
	r := *p.Resize
	if r.Phase != meta.Draining && r.To.Read < p.ReadQueues {
		r.Phase = meta.Draining
		p.WriteQueues = min(r.To.Write, r.To.Read)
		p.Resize = &r
		return p
	}
	p.ReadQueues, p.WriteQueues = r.To.Read, r.To.Write
	p.Resize = nil
	return p
}
