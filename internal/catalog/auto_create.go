package catalog

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

const (
	// A producer keeps a deleted topic's route for as long as it runs, so no fixed
	// life would do: a tombstone lasts this long after the last send that it refused.
	tombstoneLife = 24 * time.Hour
	// It is renewed at most this often, so that refused sends are not each a write.
	tombstoneRenewal = time.Hour

	defaultAutoCreateQueues = 4
)

// A tombstone keeps auto-create from bringing back a deleted topic.
type tombstone struct {
	DeletedAt time.Time `json:"deletedAt"`
	RenewedAt time.Time `json:"renewedAt"`
}

func (t *tombstone) inForce(now time.Time) bool {
	return t != nil && now.Sub(t.RenewedAt) < tombstoneLife+tombstoneRenewal
}

// A Template is what a producer asks for if its topic has to be created.
type Template struct {
	Topic  string // "" is [meta.TemplateTopic]
	Queues int32  // at most the template's write queues; 0 is 4
	// Partitions, unless 0, is the count on all brokers together, in place of Queues.
	Partitions int32
}

// AutoCreate creates the topic that a producer is sending to, unless it exists.
func (c *Catalog) AutoCreate(by meta.Origin, name string, from Template) error {
	if err := c.Stalled(); err != nil {
		return fmt.Errorf("topic %.127s is not on this broker, and %w", name, err)
	}
	by.Via = meta.ViaAutoCreate
	_, err := c.decideTopic(Request{By: by}, name, func(req Request, revision uint64, o *Outcome) error {
		if o.Before != nil {
			return nil
		}
		o.Action = CreateTopic
		if err := c.checkNewTopic(name, req); err != nil {
			return err
		}
		if t := lookup(c.state, c.state.tombstones, name); t.inForce(c.now()) {
			return c.notCreated(name, "it was deleted at %s, and sending does not bring it back", t.DeletedAt.Format(time.RFC3339))
		}
		change, err := c.changeFromTemplate(name, from)
		if err != nil {
			return err
		}
		return c.planPut(revision, req, change, o)
	})
	if refusal.ReasonOf(err) != 0 {
		c.renewTombstone(name)
	}
	return err
}

// renewTombstone extends a tombstone after a refused send. It ignores a failure, since the next refused send tries again.
func (c *Catalog) renewTombstone(name string) {
	_ = c.change(func(uint64) ([]write, error) {
		t := lookup(c.state, c.state.tombstones, name)
		if !t.inForce(c.now()) || c.now().Sub(t.RenewedAt) < tombstoneRenewal {
			return nil, nil
		}
		return []write{c.state.tombstones.put(name, &tombstone{t.DeletedAt, c.now()})}, nil
	})
}

// changeFromTemplate returns the change that auto-creates a topic, or a refusal if auto-create is off.
func (c *Catalog) changeFromTemplate(name string, from Template) (plan.TopicChange, error) {
	if !c.cfg.AutoCreateTopics {
		return plan.TopicChange{}, c.notCreated(name, "Gantry runs with --auto-create-topics=false")
	}
	if from.Queues < 0 {
		return plan.TopicChange{}, refusal.Invalid.Errorf("topic %s cannot be created with %d queues", name, from.Queues)
	}
	// TBW102's permission is the switch, whichever template the producer names.
	var p meta.Placement
	for _, template := range []string{meta.TemplateTopic, cmp.Or(from.Topic, meta.TemplateTopic)} {
		p, _ = c.Topic(template).On(c.cfg.BrokerName)
		if !p.Perm.Has(meta.PermInherit | meta.PermWrite) {
			return plan.TopicChange{}, c.notCreated(name,
				"auto-create is off, since the permission of %.127s is %d and lacks write (2) or inherit (1)", template, p.Perm)
		}
	}
	if from.Partitions != 0 {
		return plan.TopicChange{Name: name, Partitions: &from.Partitions, Perm: new(p.Perm &^ meta.PermInherit)}, nil
	}
	queues := min(cmp.Or(from.Queues, defaultAutoCreateQueues), p.WriteQueues)
	return plan.TopicChange{Name: name, ReadQueues: &queues, WriteQueues: &queues, Perm: new(p.Perm &^ meta.PermInherit)}, nil
}

func (c *Catalog) notCreated(name, cause string, args ...any) error {
	return refusal.Denied.Errorf("topic %s does not exist: %s. Create it with: mqadmin updateTopic -n <name server> -c %s -t %s",
		name, fmt.Sprintf(cause, args...), c.cfg.ClusterName, name)
}

// AutoCreatesTopics reports whether the node's setting and TBW102's permission both allow that.
func (c *Catalog) AutoCreatesTopics() bool {
	_, err := c.changeFromTemplate("", Template{})
	return err == nil
}
