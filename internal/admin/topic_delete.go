package admin

import (
	"context"
	"fmt"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/routing"
)

// DeleteLocalTopic deletes a topic from this node's broker alone, with its messages and offsets there. If there is no
// such topic, the result has no action. This is mqadmin's delete, which it sends to each broker. Compare [Operator.DeleteTopic].
func (o *Operator) DeleteLocalTopic(ctx context.Context, opts Options, name string) (Result, error) {
	req, err := o.begin(ctx, opts, auth.ManageTopic, name)
	if err != nil {
		return Result{}, err
	}
	r, err := o.deleteTopic(req, name, o.brokerName)
	return o.view().result(r), err
}

// deleteTopic deletes a topic with its messages and offsets, on one broker or with "" on all.
// If there is none, the result has no action.
func (a *Admin) deleteTopic(req catalog.Request, name, onBroker string) (r Result, err error) {
	if meta.KindOf(name) == meta.LightTopic {
		return r, a.refuseLightQueue(req, catalog.DeleteTopic, name)
	}
	brokers, err := a.router.TargetBrokers("", onBroker)
	if err != nil {
		return r, err
	}
	if routing.IsBrokerLocal(name) {
		return a.deleteGroupTopic(req, name, brokers)
	}
	req, err = a.withUsage(req, name)
	if err != nil {
		return r, err
	}
	r.Dropped = req.Usage.Messages
	if onBroker != "" {
		held, _ := brokerrpc.CountMessages.On(context.Background(), a.rpc, onBroker, []string{name}) // a broker that is down is not counted, and catches up later
		r.Dropped = held[name].Messages + held[name].Waiting
	}
	r.Outcome, err = a.catalog.DeleteTopic(req, name, onBroker)
	if err != nil || req.DryRun != nil {
		return r, err
	}
	err = a.applyCatalogEverywhere(&r.Warnings)
	return r, err
}

func (a *Admin) serveDeleteGroupTopic(_ context.Context, d brokerrpc.PurgeRequest) (brokerrpc.MessageCounts, error) {
	if _, err := a.broker.Topics.Topic(d.Topic); err != nil {
		return brokerrpc.MessageCounts{}, refusal.NoTopic.Errorf("%v", err)
	}
	held := brokerrpc.CountsOf(a.broker, d.Topic)
	if d.DryRun {
		return held, nil
	}
	return held, a.broker.Topics.DeleteGroupTopic(d.Topic)
}

func (a *Admin) deleteGroupTopic(req catalog.Request, name string, brokers []string) (r Result, err error) {
	// A broker that is down would never catch up, so all must answer a dry run first.
	dryRun := brokerrpc.PurgeRequest{Topic: name, DryRun: true}
	got, err := brokerrpc.DeleteGroupTopic.OnAll(context.Background(), a.rpc, brokers, dryRun).RequireAll()
	if err == nil && req.DryRun == nil {
		got, err = brokerrpc.DeleteGroupTopic.OnAll(context.Background(), a.rpc, brokers, brokerrpc.PurgeRequest{Topic: name}).RequireAll()
	}
	if refusal.ReasonOf(err) == refusal.NoTopic {
		return r, nil
	}
	for _, held := range got {
		r.Dropped += held.Value.Messages + held.Value.Waiting
	}
	r.Action, r.Before = catalog.DeleteTopic, a.router.BrokerLocalTopic(name, got.Brokers())
	return r, a.record(req, catalog.Event{Action: r.Action, Subject: name, TopicBefore: r.Before}, err)
}

func (a *Admin) servePurgeTopic(_ context.Context, d brokerrpc.PurgeRequest) (held brokerrpc.MessageCounts, _ error) {
	t, err := a.broker.Topics.Topic(d.Topic)
	held = brokerrpc.CountsOf(a.broker, d.Topic)
	switch {
	case err != nil:
	case d.End != nil:
		held.Messages, err = a.broker.Retention.PurgeBefore(t, d.End.Position, d.DryRun)
	case !d.DryRun:
		held.Messages, err = a.broker.Retention.Purge(t, 0)
	}
	return held, err
}

// purgeTopic drops the messages in a topic's queues, up to the given ends of the logs. Offsets go on from where they
// were. It needs an answer from each of the topic's brokers, since a broker that missed the purge would never catch up.
func (a *Admin) purgeTopic(req catalog.Request, name string, ends logEnds) (r Result, err error) {
	if meta.KindOf(name) == meta.LightTopic {
		return r, a.refuseLightQueue(req, catalog.PurgeTopic, name)
	}
	var got brokerrpc.Replies[brokerrpc.MessageCounts]
	brokers, err := a.router.TargetBrokers(name, "")
	purge := func(dryRun bool) (brokerrpc.Replies[brokerrpc.MessageCounts], error) {
		requestFor := func(broker string) brokerrpc.PurgeRequest {
			return brokerrpc.PurgeRequest{Topic: name, DryRun: dryRun, End: ends.on(broker)}
		}
		return brokerrpc.PurgeTopic.OnEach(context.Background(), a.rpc, brokers, requestFor).RequireAll()
	}
	if err == nil {
		got, err = purge(true)
	}
	switch {
	case err != nil:
		return r, a.record(req, catalog.Event{Action: catalog.PurgeTopic, Subject: name}, err)
	case routing.IsBrokerLocal(name):
		t := a.router.Topic(name)
		r.Outcome = catalog.Outcome{Action: catalog.PurgeTopic, Before: t, After: t}
		err = a.record(req, catalog.Event{Action: r.Action, Subject: name}, nil)
	default:
		req, err = a.withUsage(req, name)
		if err == nil {
			r.Outcome, err = a.catalog.ApprovePurge(req, name)
		}
	}
	if err == nil && req.DryRun == nil {
		got, err = purge(false)
	}
	if err != nil {
		return r, err
	}
	var waiting int64
	for _, held := range got {
		r.Dropped += held.Value.Messages
		waiting += held.Value.Waiting
	}
	if waiting > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("delayed and half messages stay, since they are in no queue yet (waiting: %d)", waiting))
	}
	return r, nil
}
