package admin

import (
	"context"
	"fmt"
	"reflect"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// PutGroup creates a group or updates it; see [catalog.Catalog.PutGroup].
func (o *Operator) PutGroup(ctx context.Context, opts Options, name string, edit func(*meta.GroupSettings)) error {
	req, err := o.begin(ctx, opts, auth.ManageGroup, name)
	if err != nil {
		return err
	}
	return o.putGroup(req, name, edit)
}

func (a *Admin) putGroup(req catalog.Request, name string, edit func(*meta.GroupSettings)) error {
	if err := a.catalog.PutGroup(req, name, edit); err != nil || req.DryRun != nil {
		return err
	}
	// A broker that cannot be reached catches up at the group's next heartbeat.
	request := brokerrpc.NameRequest{By: req.By, Name: name}
	_, _, err := brokerrpc.GrowRetryTopic.OnAll(context.Background(), a.rpc, a.rpc.NotDown(a.catalog.BrokerNames()), request).AllowPartial()
	return err
}

// serveGrowRetryTopic grows a group's retry topic, if it exists, to the group's count of retry queues.
func (a *Admin) serveGrowRetryTopic(_ context.Context, group brokerrpc.NameRequest) (_ struct{}, err error) {
	if topic := meta.RetryPrefix + group.Name; a.broker.Topics.FindTopic(topic) != nil {
		_, err = a.broker.Topics.GroupTopic(group.By, topic)
	}
	return struct{}{}, err
}

// DeleteGroupSettings deletes a group's settings, if it has any, and on this node's broker alone its subscriptions and, if
// asked, its offsets. This is mqadmin's delete, which it sends to each broker. Compare [Operator.DeleteGroupEverywhere].
func (o *Operator) DeleteGroupSettings(ctx context.Context, opts Options, name string, withOffsets bool) error {
	req, err := o.begin(ctx, opts, auth.ManageGroup, name)
	if err != nil {
		return err
	}
	return o.deleteGroupSettings(req, name, withOffsets)
}

func (a *Admin) deleteGroupSettings(req catalog.Request, name string, withOffsets bool) error {
	leader, err := a.broker.Leader()
	if err != nil {
		return err
	}
	if err := leader.Groups.Membership(name).Forbids("deleted"); err != nil {
		return a.record(req, catalog.Event{Action: catalog.DeleteGroup, Subject: name}, err)
	}
	hadRow := a.catalog.Group(name) != nil
	if err := a.catalog.DeleteGroup(req, name); err != nil || req.DryRun != nil {
		return err
	}
	if !withOffsets {
		return leader.Groups.ForgetSubscriptions(name)
	}
	if err := leader.Groups.ForgetOffsets(name); err != nil || hadRow {
		return err
	}
	return a.record(req, catalog.Event{Action: catalog.DeleteGroup, Subject: name, Message: "any offsets that it had left"}, nil)
}

// The actions below are strict about whether the group exists, unlike those above, which serve mqadmin. They also report
// what they did.

// A GroupResult is what a change did to a group, or in a dry run would do.
type GroupResult struct {
	Action        catalog.Action // "" if there was nothing to do
	Before, After *meta.GroupSettings
	Warnings      []string

	// Where a deleted group had offsets, for its confirmation.
	topics      []string
	lightQueues int
}

// CreateGroup creates a group that does not exist. Edit is given the defaults.
func (o *Operator) CreateGroup(ctx context.Context, opts Options, name string, edit func(*meta.GroupSettings)) (GroupResult, error) {
	req, err := o.begin(ctx, opts, auth.ManageGroup, name)
	if err != nil {
		return GroupResult{}, err
	}
	r := GroupResult{Action: catalog.CreateGroup}
	var taken bool
	err = o.putGroup(req, name, func(s *meta.GroupSettings) {
		// This runs inside admission, so only one of two creations finds the name free.
		taken = o.catalog.Group(name) != nil
		if !taken {
			edit(s)
			r.After = new(*s)
		}
	})
	if taken {
		err = o.record(req, catalog.Event{Action: r.Action, Subject: name}, refusal.Exists.Errorf("group %s already exists", name))
	}
	return r, err
}

// UpdateGroup changes the settings of a group that exists.
func (o *Operator) UpdateGroup(ctx context.Context, opts Options, name string, edit func(*meta.GroupSettings)) (r GroupResult, err error) {
	req, err := o.begin(ctx, opts, auth.ManageGroup, name)
	if err != nil {
		return r, err
	}
	if _, err := o.existingGroup(name); err != nil {
		return r, o.record(req, catalog.Event{Action: catalog.UpdateGroup, Subject: name}, err)
	}
	err = o.putGroup(req, name, func(s *meta.GroupSettings) {
		r.Before = new(*s)
		edit(s)
		r.After = new(*s)
	})
	if !reflect.DeepEqual(r.Before, r.After) {
		r.Action = catalog.UpdateGroup
	}
	if err == nil && req.DryRun == nil && !r.After.Consume {
		r.Warnings = o.awaitPause(ctx, name)
	}
	return r, err
}

func (o *Operator) deleteGroupEverywhere(ctx context.Context, req catalog.Request, name string) (r GroupResult, err error) {
	leader, err := o.broker.Leader()
	if err != nil {
		return r, err
	}
	d, err := o.describeGroup(ctx, name)
	switch {
	case err != nil:
	case len(d.Absent) > 0:
		err = refusal.Busy.Errorf("group %s cannot be deleted now: %s", name, d.Absent[0])
	case len(d.Members) > 0:
		err = refusal.Denied.Errorf("group %s cannot be deleted while consumers are in it: stop them first (%d online, such as %.200q)",
			name, len(d.Members), d.Members[0].ClientID)
	default:
		err = leader.Groups.Membership(name).Forbids("deleted")
	}
	if err != nil {
		return r, o.record(req, catalog.Event{Action: catalog.DeleteGroup, Subject: name}, err)
	}
	r = GroupResult{Action: catalog.DeleteGroup, Before: &d.GroupSettings, topics: d.Topics, lightQueues: d.LightQueues}
	if err := o.catalog.DeleteGroup(req, name); err != nil {
		return r, err
	}
	request := brokerrpc.ForgetGroupRequest{Group: brokerrpc.NameRequest{By: req.By, Name: name}, DryRun: req.DryRun != nil}
	got, err := brokerrpc.ForgetGroup.OnAll(context.WithoutCancel(ctx), o.rpc, o.catalog.BrokerNames(), request).RequireAll()
	for _, part := range got {
		for _, warning := range part.Value {
			r.Warnings = append(r.Warnings, o.router.PrefixBroker(part.Broker, warning))
		}
	}
	return r, err
}

func (a *Admin) serveForgetGroup(_ context.Context, f brokerrpc.ForgetGroupRequest) (warnings []string, err error) {
	leader, err := a.broker.Leader()
	if err != nil {
		return nil, err
	}
	if !f.DryRun {
		err = leader.Groups.ForgetOffsets(f.Group.Name)
	}
	for _, topic := range []string{meta.RetryPrefix + f.Group.Name, meta.DeadLetterPrefix + f.Group.Name} {
		switch held := brokerrpc.CountsOf(a.broker, topic); {
		case held.Waiting > 0:
			warnings = append(warnings, fmt.Sprintf("topic %s stays, since retries are waiting for their time (waiting: %d, messages: %d)",
				topic, held.Waiting, held.Messages))
		case held.Messages > 0:
			warnings = append(warnings, fmt.Sprintf("topic %s stays, since it is not empty (messages: %d)", topic, held.Messages))
		case err == nil && !f.DryRun && a.broker.Topics.FindTopic(topic) != nil:
			_, err = a.deleteGroupTopic(catalog.Request{By: f.Group.By}, topic, []string{a.brokerName})
		}
	}
	return warnings, err
}
