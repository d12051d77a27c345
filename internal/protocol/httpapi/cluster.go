package httpapi

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/meta"
)

func (s *server) clusterRoutes() {
	route(s, "GET /cluster", huma.Operation{OperationID: "getCluster", Summary: "Show the nodes"}, s.getCluster)
	route(s, "DELETE /cluster/nodes/{node}", huma.Operation{OperationID: "removeNode", Summary: "Remove a node for good"}, s.removeNode)
	route(s, "POST /cluster/transfer", huma.Operation{
		OperationID: "transferLead", Summary: "Make another node its broker's leader",
	}, s.transferLead)
	route(s, "GET /cluster/brokers/{broker}", huma.Operation{
		OperationID: "describeBroker", Summary: "Show a broker's state",
	}, s.describeBroker)
	route(s, "POST /cluster/brokers/{broker}/drain", huma.Operation{
		OperationID: "drainBroker", Summary: "Start, force or cancel a drain",
	}, s.drainBroker)
}

func (s *server) getCluster(ctx context.Context, _ *struct{}) (api.Cluster, error) {
	status, warnings, err := s.operator(ctx).ClusterStatus(ctx)
	if err != nil {
		return api.Cluster{}, err
	}
	brokers := convertAll(status.Brokers, func(b *meta.Broker) api.Broker { return brokerOf(admin.BrokerStatus{Broker: *b}) })
	return api.Cluster{
		ID: status.ID.String(), Name: status.Name, Version: int(status.Version), Brokers: brokers, Nodes: convertAll(status.Nodes, nodeOf),
		Warnings: warnings,
	}, nil
}

func brokerOf(b admin.BrokerStatus) api.Broker {
	return api.Broker{Name: b.Name, State: string(b.State), Since: b.Since, Waiting: b.Waiting}
}

// OfBroker is part of the input of every route under a broker.
type OfBroker struct {
	Broker string `path:"broker"`
}

// OnBroker is part of the input of a route that can be held to one broker.
type OnBroker struct {
	Broker string `query:"broker" doc:"Only this broker."`
}

func (s *server) describeBroker(ctx context.Context, in *OfBroker) (api.Broker, error) {
	b, err := s.operator(ctx).DescribeBroker(ctx, in.Broker)
	return brokerOf(b), err
}

func (s *server) drainBroker(ctx context.Context, in *struct {
	OfBroker
	Change
	Confirmed
	Body api.DrainRequest
}) (api.DrainResult, error) {
	r, shown, err := s.operator(ctx).DrainBroker(ctx, in.confirming(in.Change), admin.Drain{
		Broker: in.Broker, AcceptReorder: in.Body.AcceptReorder, DropPartitions: in.Body.DropPartitions,
		Force: in.Body.Force, Cancel: in.Body.Cancel,
	})
	result := api.Result{Changed: r.Changed, DryRun: in.DryRun, Warnings: r.Warnings, Confirmation: string(shown)}
	return api.DrainResult{Result: result, Broker: brokerOf(r.BrokerStatus)}, err
}

func nodeOf(n cluster.Node) api.Node {
	var events []api.DamageEvent
	for _, e := range n.Events {
		events = append(events, api.DamageEvent(e))
	}
	return api.Node{
		ID: n.ID.String(), Address: n.Address, Broker: n.Broker, BrokerRole: n.BrokerRole, CatalogRole: n.CatalogRole,
		Live: n.Live, Reads: int(n.Reads), Problem: n.Problem, Behind: n.Behind, Refilling: n.Refilling, Leaving: n.Leaving,
		ScrubbedAt: n.ScrubbedAt, Repairs: n.Repairs, Losses: n.Losses, Events: events,
	}
}

func (s *server) removeNode(ctx context.Context, in *struct {
	Change
	Node string `path:"node"`
}) (r api.NodeResult, _ error) {
	n, done, err := s.operator(ctx).RemoveNode(ctx, in.options(), in.Node)
	if err != nil {
		return r, err
	}
	r.Changed, r.DryRun, r.Node = !n.Leaving, in.DryRun, nodeOf(*n)
	if !done && !in.DryRun {
		r.Warnings = []string{"it may not have left yet; leave it running until the cluster's status no longer lists it"}
	}
	return r, nil
}

func (s *server) transferLead(ctx context.Context, in *struct {
	Change
	Body api.Transfer
}) (api.NodeResult, error) {
	n, changed, err := s.operator(ctx).TransferLeadership(ctx, in.options(), in.Body.Broker, in.Body.To)
	if err != nil {
		return api.NodeResult{}, err
	}
	return api.NodeResult{Result: api.Result{Changed: changed, DryRun: in.DryRun}, Node: nodeOf(*n)}, nil
}
