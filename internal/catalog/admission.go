package catalog

import (
	"context"
	"reflect"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/catalog/policy"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A Request is the circumstances of a change.
type Request struct {
	By    meta.Origin
	Usage plan.Usage // of the topic; the caller gathers it from the brokers
	// DryRun, if set, decides the change and neither makes nor records it.
	DryRun *DryRunTotals
	// Caller, if set, ends when nobody waits for the answer. A change that is not proposed by then is not made.
	Caller context.Context
	// Loss is what a shorter retention would drop; see [UncountedError].
	Loss Loss
	// MaxDropped, if set, is how many messages a preview showed that a delete or a shorter retention drops.
	MaxDropped *int64

	sameReplicas bool            // the policy sees the topic with the replica count that it had before
	earlier      *earlierChanges // set by [Catalog.changeRow]
}

// A DryRunTotals carries the totals from one dry run to the next, so that a series of
// them is checked as the real changes would be. The zero value starts a series.
type DryRunTotals struct {
	added  totals
	groups int // how many would have been created
}

// soFar returns what the earlier changes or dry runs of a series add to the catalog's totals.
func (req Request) soFar() DryRunTotals {
	switch {
	case req.earlier != nil:
		return req.earlier.sums
	case req.DryRun != nil:
		return *req.DryRun
	}
	return DryRunTotals{}
}

// An Outcome is what a request did to a topic, or in a dry run or a refusal, would do.
type Outcome struct {
	Action        Action // "" if there was nothing to do
	Before, After *meta.Topic
	Findings      []policy.Finding // the rules that it breaks
	Warnings      []string         // what the caller should know beyond those
	Loss          Loss             // what a shorter retention drops
}

// Remarks returns all that the caller should know about a change that was made.
func (o *Outcome) Remarks() (remarks []string) {
	for _, f := range o.Findings {
		remarks = append(remarks, f.String())
	}
	return append(remarks, o.Warnings...)
}

// decideTopic is the admission of every change to a topic. decide is given the request to pass on, and an
// outcome with the topic as it is, which it completes. The outcome is then checked against the policy, and stored
// together with its line in the audit log.
func (c *Catalog) decideTopic(req Request, name string, decide func(req Request, revision uint64, o *Outcome) error) (o Outcome, err error) {
	c.compilePolicy()
	err = c.changeRow(req, rowName{c.state.topics.id, name}, func(req Request, revision uint64) ([]write, error) {
		o = Outcome{Before: c.Topic(name)}
		o.After = o.Before
		if err := decide(req, revision, &o); err != nil {
			return nil, err
		}
		if o.Action != PurgeTopic && reflect.DeepEqual(o.Before, o.After) {
			o.Action = ""
			return nil, nil
		}
		if err := c.checkPolicy(req, &o); err != nil {
			return nil, err
		}
		if err := c.checkShorterRetention(req, &o); err != nil {
			return nil, err
		}
		if err := checkConfirmed(req, &o); err != nil {
			return nil, err
		}
		if req.DryRun != nil {
			req.DryRun.added.replace(o.Before, o.After)
			return nil, nil
		}
		return c.withAuditLine(revision, o.event(req.By, name).withLoss(o.Loss), c.topicWrites(revision, name, &o)...), nil
	})
	if refusal.ReasonOf(err) == refusal.Denied && o.Action == CreateTopic {
		err = c.withTypoHint(name, err)
	}
	if req.DryRun == nil {
		c.recordRefusal(o.event(req.By, name), err)
	}
	return o, err
}

// RecordRefusal adds to the audit log a refusal that a dry run foresaw, for a caller
// that therefore does not ask for the change.
func (c *Catalog) RecordRefusal(by meta.Origin, name string, o Outcome, err error) {
	c.recordRefusal(o.event(by, name), err)
}

// topicWrites returns the rows that store an outcome: the topic, its tombstone and its order conf.
// It sets the new row's revision and partition numbers.
func (c *Catalog) topicWrites(revision uint64, name string, o *Outcome) (writes []write) {
	s, orderKey := c.state, settingKey(OrderNamespace, name)
	_, hasOrderConf := c.Setting(OrderNamespace, name)
	switch {
	case o.Action == PurgeTopic:
		return nil
	case o.After == nil:
		writes = []write{s.topics.remove(name), s.tombstones.put(name, &tombstone{DeletedAt: c.now(), RenewedAt: c.now()})}
		if hasOrderConf {
			writes = append(writes, s.settings.remove(orderKey))
			writes = append(writes, c.clearUnchecked(name)...)
		}
		return writes
	}
	o.After.Revision = revision
	if o.Before != nil {
		plan.NumberPartitions(c.Version(), o.After, o.Before)
	}
	writes = []write{s.topics.put(name, o.After)}
	if lookup(s, s.tombstones, name) != nil {
		writes = append(writes, s.tombstones.remove(name))
	}
	return append(writes, c.orderConfWrites(o)...)
}
