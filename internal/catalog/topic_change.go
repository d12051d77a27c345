package catalog

import (
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// PutTopic creates or updates a topic.
func (c *Catalog) PutTopic(req Request, change plan.TopicChange) (Outcome, error) {
	return c.decideTopic(req, change.Name, func(req Request, revision uint64, o *Outcome) error {
		return c.planPut(revision, req, change, o)
	})
}

// planPut completes the outcome of a create or an update.
func (c *Catalog) planPut(revision uint64, req Request, change plan.TopicChange, o *Outcome) error {
	o.Action = CreateTopic
	if !change.MustBeNew && (o.Before != nil || change.MustExist) {
		o.Action = UpdateTopic
	}
	planReq := plan.Request{
		Revision: revision, By: req.By, Usage: req.Usage,
		RedactGroups: func(groups []string) []string { return c.RedactGroups(req.By, groups) },
	}
	if o.Before == nil {
		if change.MustExist {
			return c.NoSuchTopic(change.Name)
		}
		if err := c.checkNewTopic(change.Name, req); err != nil {
			return err
		}
		viewer := c.viewerOf(req.By)
		if req.By.Via == meta.ViaAutoCreate {
			viewer = unrestricted{} // a sender gets no warnings, so this warning is for operators
		}
		planReq.SimilarTopic = c.similarTopicFor(viewer, change.Name)
		if planReq.SimilarTopic == "" && req.earlier != nil {
			planReq.SimilarTopic = firstSeen(viewer, req.earlier.names.Similar(change.Name))
		}
	}
	planned, err := plan.PutTopic(c.view(), planReq, o.Before, change)
	o.After, o.Warnings = planned.After, planned.Warnings
	return err
}

func (c *Catalog) checkNewTopic(name string, req Request) error {
	if err := meta.CheckTopicNameFor(req.By.Protocol, name); err != nil {
		return err
	}
	if meta.IsReserved(name) {
		return refusal.Denied.Errorf("the name %s is reserved for the system's own topics", name)
	}
	if count(c.state, c.state.topics)+int(req.soFar().added.topics) >= c.cfg.Limits.Topics {
		return refusal.Denied.Errorf("topic %s cannot be created: there are %d topics, which is the limit", name, c.cfg.Limits.Topics)
	}
	return nil
}

// DeleteTopic deletes a topic's placement on a broker, or with "" all of its placements. Deleting
// the last leaves a tombstone. It is no error if the topic does not exist.
func (c *Catalog) DeleteTopic(req Request, name, broker string) (Outcome, error) {
	return c.decideTopic(req, name, func(_ Request, _ uint64, o *Outcome) error {
		o.Action = DeleteTopic
		o.After = nil
		if o.Before != nil && o.Before.System || meta.IsReserved(name) {
			return refusal.Denied.Errorf("%.127s is a system topic and cannot be deleted", name)
		}
		if o.Before != nil && broker != "" {
			if rest := o.Before.WithoutBroker(broker); len(rest.Placements) > 0 {
				o.After = rest
			}
		}
		return meta.CheckTopicName(name)
	})
}

// ApprovePurge checks and records the dropping of all of a topic's messages, which
// the caller then does. To the policy it is a delete, so that a rule that protects
// a topic protects what is in it. Any notes are for the audit log.
func (c *Catalog) ApprovePurge(req Request, name string, notes ...string) (Outcome, error) {
	return c.decideTopic(req, name, func(_ Request, _ uint64, o *Outcome) error {
		o.Action = PurgeTopic
		o.Warnings = notes
		if o.Before == nil {
			return c.NoSuchTopic(name)
		}
		return nil
	})
}

// MarkUsedByKafka marks a topic as one that Kafka clients use, if the catalog can be changed at once.
func (c *Catalog) MarkUsedByKafka(by meta.Origin, t *meta.Topic) {
	if t.Kafka || t.System || c.replica.Status().Leader == 0 {
		return
	}
	// After a failure, their next request tries again.
	_ = c.change(func(revision uint64) ([]write, error) {
		current := c.Topic(t.Name)
		if current == nil || current.Kafka {
			return nil, nil
		}
		marked := *current
		marked.Kafka = true
		marked.Revision = revision
		e := Event{By: by, Action: UpdateTopic, Subject: t.Name, Message: "Kafka clients use it", TopicBefore: current, TopicAfter: &marked}
		return c.withAuditLine(revision, e, c.state.topics.put(t.Name, &marked)), nil
	})
}
