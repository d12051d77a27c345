package admin

import (
	"context"
	"errors"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// Order confs come through the name server, which every node serves. Only the broker's leader knows who reads a topic,
// and only it can resize one, so a change that needs either is forwarded to the leader.

// PutOrderConf sets a topic's order conf. If routes carry order confs, queue counts that differ from the topic's are a
// resize, and are subject to a resize's policy and barriers.
func (o *Operator) PutOrderConf(change plan.OrderConfChange) (remarks []string, _ error) {
	if err := o.caller.Check(auth.ManageTopic, change.Topic); err != nil {
		return nil, err
	}
	by := o.caller.Origin
	_ = o.catalog.Refresh() // the topic may just have been changed through another node
	req := catalog.Request{By: by, Usage: plan.Usage{Unknown: "the topic changed meanwhile"}}
	resize, err := o.catalog.ResizeForOrderConf(req.Usage, change)
	if resize == nil && refusal.ReasonOf(err) != refusal.Busy {
		return nil, o.catalog.PutOrderConf(req, change)
	}
	if change.InRoutes {
		defer o.catchUp()
		return brokerrpc.PutOrderConf.OnLeader(context.Background(), o.rpc, brokerrpc.OrderConfRequest{By: by, Change: change})
	}
	if err := o.checkOrderConfPolicy(by, *resize); err != nil {
		return nil, o.record(req, catalog.Event{Action: catalog.PutSetting, Subject: change.Topic}, err)
	}
	return nil, o.catalog.PutOrderConf(req, change)
}

// catchUp makes this node's routes show a change that the leader has made for it.
func (a *Admin) catchUp() {
	_ = a.catalog.Refresh() // without a majority they follow a moment later
}

// checkOrderConfPolicy runs the policy on the resize that an order conf implies. The conf has no effect on this node,
// but would on a node whose routes carry it.
func (a *Admin) checkOrderConfPolicy(by meta.Origin, resize plan.TopicChange) error {
	req, err := a.withUsage(catalog.Request{By: by, DryRun: new(catalog.DryRunTotals)}, resize.Name)
	if err != nil {
		return err
	}
	resize.AcceptReorder, resize.DropPartitions = true, true
	if _, err := a.catalog.PutTopic(req, resize); errors.As(err, new(*catalog.Violation)) {
		return err
	}
	return nil
}

func (a *Admin) servePutOrderConf(_ context.Context, call brokerrpc.OrderConfRequest) (remarks []string, _ error) {
	req, err := a.withUsage(catalog.Request{By: call.By}, call.Change.Topic)
	if err != nil {
		return nil, err
	}
	resize, err := a.catalog.ResizeForOrderConf(req.Usage, call.Change)
	if err != nil {
		return nil, a.record(req, catalog.Event{Action: catalog.PutSetting, Subject: call.Change.Topic}, err)
	}
	if resize != nil {
		r, err := a.putTopic(req, *resize)
		if err != nil {
			return nil, err
		}
		remarks = append(r.Remarks(), "the topic is resized to match")
	}
	return remarks, a.catalog.PutOrderConf(req, call.Change)
}

// DeleteOrderConf removes a topic's order conf, unless that would reorder its keys.
func (o *Operator) DeleteOrderConf(change plan.OrderConfChange) error {
	if err := o.caller.Check(auth.ManageTopic, change.Topic); err != nil {
		return err
	}
	by := o.caller.Origin
	if !change.InRoutes {
		return o.catalog.DeleteOrderConf(catalog.Request{By: by}, change)
	}
	defer o.catchUp()
	_, err := brokerrpc.DeleteOrderConf.OnLeader(context.Background(), o.rpc, brokerrpc.OrderConfRequest{By: by, Change: change})
	return err
}

func (a *Admin) serveDeleteOrderConf(_ context.Context, call brokerrpc.OrderConfRequest) (struct{}, error) {
	req, err := a.withUsage(catalog.Request{By: call.By}, call.Change.Topic)
	if err == nil {
		err = a.catalog.DeleteOrderConf(req, call.Change)
	}
	return struct{}{}, err
}
