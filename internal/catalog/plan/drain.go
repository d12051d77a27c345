package plan

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A Drain plans the removal of a broker, topic by topic.
type Drain struct {
	// Successor is the broker that gets the topics which no other holds.
	Successor string

	view           View
	broker         string
	ordered, kafka []string // among the topics planned so far
}

// NewDrain refuses a broker that cannot be drained at all.
func NewDrain(v View, broker string) (*Drain, error) {
	if err := v.CheckBroker(broker); err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(v.ActiveBrokers(), func(name string) bool { return name == broker })
	if len(others) == 0 {
		return nil, refusal.Denied.Errorf("%s cannot be drained: no other broker is active", broker)
	}
	return &Drain{Successor: others[0], view: v, broker: broker}, nil
}

// OnlyOn reports whether a topic is on a broker, and on no other that is staying.
func OnlyOn(v View, broker string, t *meta.Topic) bool {
	_, placed := t.On(broker)
	return placed && !slices.ContainsFunc(t.Placements, func(p meta.Placement) bool { return p.Broker != broker && !v.leaving(p.Broker) })
}

// Topic returns one of the broker's topics as it will be after the drain, and whether it
// has to be placed on the successor. It refuses if producers would have nowhere to send.
func (d *Drain) Topic(t *meta.Topic, usage Usage) (after *meta.Topic, moves bool, err error) {
	drained, _ := t.On(d.broker)
	after = t.WithoutBroker(d.broker)
	moves = OnlyOn(d.view, d.broker, t)
	if moves {
		after = after.WithPlacement(NewPlacement(d.view, d.Successor, drained, usage))
	}
	writable := func(p meta.Placement) bool { return p.Perm.Has(meta.PermWrite) && !d.view.leaving(p.Broker) }
	if writable(drained) && !slices.ContainsFunc(after.Placements, writable) {
		return nil, false, refusal.Denied.Errorf("%s cannot be drained: topic %s is not writable on any other broker", d.broker, t.Name)
	}
	if needsOrder(t, usage) {
		d.ordered = append(d.ordered, t.Name)
	}
	if t.Kafka {
		d.kafka = append(d.kafka, t.Name)
	}
	return after, moves, nil
}

// CheckAccepted refuses the drain unless the operator has accepted what it does to the
// Kafka topics and the ordered topics among those planned.
func (d *Drain) CheckAccepted(opts ResizeOptions) error {
	if len(d.kafka) > 0 && !opts.DropPartitions {
		return refusal.Denied.Errorf("%s holds partitions of topics that Kafka clients use, and those clients do not expect a partition "+
			"to vanish: %s. To go ahead, run %s", d.broker, human.ListSome(d.kafka), d.command(opts))
	}
	if len(d.kafka) > 0 {
		if err := d.view.Version.Require(meta.Version2, "draining a broker that has Kafka partitions"); err != nil {
			return err
		}
	}
	if len(d.ordered) > 0 && !opts.AcceptReorder {
		advice := "Pause their producers until their groups have caught up, and then run"
		if opts.Force { // no group catches up with messages that are given up
			advice = "To go ahead, run"
		}
		return refusal.Denied.Errorf("%s holds ordered topics, whose keys would move to other brokers: %s. %s %s",
			d.broker, human.ListSome(d.ordered), advice, d.command(opts))
	}
	return nil
}

// command returns the command line that accepts all that the drain does.
func (d *Drain) command(opts ResizeOptions) string {
	line := "gantry cluster drain " + d.broker
	if opts.Force {
		line += " --force"
	}
	if len(d.kafka) > 0 {
		line += " --drop-partitions"
	}
	if len(d.ordered) > 0 {
		line += " --accept-reorder"
	}
	return line
}

// A Handover is what a drained broker reports of one topic, so that its partitions can continue elsewhere.
type Handover struct {
	Ends   []int64  `json:"ends"`   // the end offsets of its queues
	Groups []string `json:"groups"` // the groups that read it
}

// WithPartitionsMoved returns a topic without a drained broker. Each of its partitions that would
// be left unassigned gets a new queue on a broker that stays, whose offsets continue from the old queue's end.
// Only the read count rises there, so RocketMQ's producers keep their route.
func WithPartitionsMoved(v View, t *meta.Topic, drained string, from Handover) *meta.Topic {
	rest := t.WithoutBroker(drained)
	if !t.Kafka || v.Version < meta.Version2 {
		return rest
	}
	rest.RenumberFrom(t, false)
	unassigned := slices.DeleteFunc(rest.PartitionQueues(), func(q meta.BrokerQueue) bool { return !rest.LacksQueue(q) })
	i := slices.IndexFunc(rest.Placements, func(p meta.Placement) bool {
		return p.Resize == nil && !v.leaving(p.Broker) && int(p.ReadQueues)+len(unassigned) <= meta.MaxQueues
	})
	if len(unassigned) == 0 || i < 0 {
		return rest
	}
	successor := rest.Placements[i]
	firstOffsets := map[int32]int64{}
	maps.Copy(firstOffsets, successor.FirstOffsets)
	for _, q := range unassigned {
		firstOffsets[successor.ReadQueues] = 0 // unless its end is known
		if q.Broker == drained && int(q.Index) < len(from.Ends) {
			firstOffsets[successor.ReadQueues] = from.Ends[q.Index]
		}
		successor.ReadQueues++
	}
	successor.FirstOffsets = firstOffsets
	successor.InitialGroups = union(successor.InitialGroups, from.Groups)
	return rest.WithPlacement(successor)
}
