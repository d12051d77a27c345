package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/catalog/policy"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// VetoRule names the findings of [Config.Veto].
const VetoRule = "embedded"

var operations = map[Action]string{
	CreateTopic: policy.Create, UpdateTopic: policy.Update, DeleteTopic: policy.Delete, PurgeTopic: policy.Delete,
}

// checkPolicy adds the policy's findings to an outcome, and refuses it if any finding denies.
// System topics are exempt, and so are the later steps of a resize, which was
// checked as a whole.
func (c *Catalog) checkPolicy(req Request, o *Outcome) error {
	subject := cmp.Or(o.After, o.Before)
	if o.Action == DeleteTopic {
		subject = o.Before
	}
	if subject.System || o.Action == ResizeTopic {
		return nil
	}
	if c.cfg.NotReady != nil {
		if err := c.cfg.NotReady(); err != nil {
			return err
		}
	}
	if err := c.checkQueueTotal(req, o); err != nil {
		return err
	}
	_, rules, err := c.Policy()
	if err != nil {
		return refusal.Denied.Errorf("the stored policy cannot be used, and must be replaced: %v", err)
	}
	if rules == nil && c.cfg.Veto == nil {
		return nil
	}
	before := req.soFar()
	after := before
	after.added.replace(o.Before, o.After)
	change := policy.Change{
		Topic: c.policyTopic(subject), Old: c.policyTopic(o.Before),
		Request: policyRequest(req.By, operations[o.Action]), Usage: req.Usage.Usage, Cluster: c.clusterWith(after),
	}
	change.UsageUnknown = req.Usage.Unknown
	if req.sameReplicas {
		change.Topic.Replicas = change.Old.Replicas
	}
	change.Request.Force = o.After != nil && slices.ContainsFunc(o.After.Placements, func(p meta.Placement) bool {
		return p.Resize != nil && p.Resize.Force
	})
	if shown := c.RedactGroups(req.By, change.Usage.GroupNames); !slices.Equal(shown, change.Usage.GroupNames) {
		change.Redacted = new(change)
		change.Redacted.Usage.GroupNames = shown
	}
	o.Findings = append(rules.Evaluate(change, c.clusterWith(before)), c.veto(change)...)

	var denials []string
	for _, f := range o.Findings {
		if f.Denies {
			denials = append(denials, f.String())
		}
	}
	if denials == nil {
		return nil
	}
	first := o.Findings[slices.IndexFunc(o.Findings, func(f policy.Finding) bool { return f.Denies })]
	err = refusal.Denied.Errorf("the policy refuses to %s topic %s: %s", o.Action.verb(), subject.Name, strings.Join(denials, "; "))
	return &Violation{Message: first.Message, error: err}
}

// A Violation is a refusal by the policy.
type Violation struct {
	Message string // of the first rule that denies, as its author wrote it
	error
}

func (v *Violation) Unwrap() error { return v.error }

// veto asks the embedding program. Like a rule that fails, a panic denies.
func (c *Catalog) veto(change policy.Change) (findings []policy.Finding) {
	if c.cfg.Veto == nil {
		return nil
	}
	deny := func(message string) {
		findings = []policy.Finding{{Rule: VetoRule, Message: redactVetoMessage(message, change), Denies: true}}
	}
	defer func() {
		if r := recover(); r != nil {
			deny(fmt.Sprint("the rule could not be evaluated: ", r))
		}
	}()
	if change.UsageUnknown != "" {
		deny("the rule could not be evaluated: " + change.UsageUnknown)
	} else if err := c.cfg.Veto(change); err != nil {
		deny(err.Error())
	}
	return findings
}

// redactVetoMessage hides the groups that the caller may not see in a message from the embedding program, which saw them all.
func redactVetoMessage(message string, change policy.Change) string {
	if change.Redacted == nil {
		return message
	}
	for i, group := range change.Usage.GroupNames {
		if change.Redacted.Usage.GroupNames[i] != group && group != change.Topic.Name {
			message = RedactName(message, group)
		}
	}
	return message
}

// CheckPolicyAsNew returns the rules that a topic would break if whoever created it did
// so again, as it is now. The messages hide what by may not see.
func (c *Catalog) CheckPolicyAsNew(by meta.Origin, rules *policy.Policy, t *meta.Topic) []policy.Finding {
	if t.System {
		return nil
	}
	cluster := c.clusterWith(DryRunTotals{})
	change := policy.Change{Topic: c.policyTopic(t), Request: policyRequest(t.CreatedBy, policy.Create), Cluster: cluster}
	if creator := RedactOrigin(t.CreatedBy, c.viewerOf(by)); creator != t.CreatedBy {
		change.Redacted = new(change)
		change.Redacted.Request.User = creator.User
	}
	return rules.Evaluate(change, cluster)
}

// clusterWith returns the cluster's totals as rules see them, with what is not applied yet added: the earlier
// changes or dry runs of a series, or this change.
func (c *Catalog) clusterWith(more DryRunTotals) policy.Cluster {
	s := c.state
	brokers := len(c.view().ActiveBrokers())
	s.mu.RLock()
	defer s.mu.RUnlock()
	return policy.Cluster{
		Topics: s.index.totals.topics + more.added.topics, Queues: s.index.totals.queues + more.added.queues,
		Groups: int64(len(s.groups.rows) + more.groups), Brokers: int64(brokers),
	}
}

// policyTopic returns a topic as rules see it.
func (c *Catalog) policyTopic(t *meta.Topic) (seen policy.Topic) {
	if t == nil {
		return seen
	}
	seen = policy.Topic{
		Name: t.Name, Configs: plan.OwnConfigs(t), Type: cmp.Or(t.Attributes["message.type"], "NORMAL"), Ordered: t.KeepsOrder(),
		Retention: cmp.Or(t.Retention, c.DefaultRetention()), Owner: t.Owner, Description: t.Description,
		Labels: maps.Clone(t.Labels), Attributes: t.AllAttributes(),
	}
	// What a drain is about to take away must not count towards a minimum.
	staying := slices.DeleteFunc(slices.Clone(t.Placements), func(p meta.Placement) bool { return c.Broker(p.Broker).Leaving() })
	if len(staying) == 0 {
		staying = t.Placements
	}
	seen.Replicas = int64(c.view().FewestReplicas(staying))
	if t.Replicas != 0 {
		seen.Replicas = min(seen.Replicas, int64(t.Replicas))
	}
	for _, p := range staying {
		target := p.Target()
		seen.Queues += int64(target.Write)
		seen.ReadQueues += int64(target.Read)
		seen.QueuesPerBroker = max(seen.QueuesPerBroker, int64(target.Write))
		seen.Permission |= int64(p.Perm)
	}
	return seen
}

func policyRequest(o meta.Origin, operation string) policy.Request {
	return policy.Request{Operation: operation, Via: o.Via, Protocol: o.Protocol, User: o.User, Address: o.Host()}
}
