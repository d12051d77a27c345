package node

import (
	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/admin/monitor"
	"github.com/gantrymq/gantry/internal/admin/search"
	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/controller"
	"github.com/gantrymq/gantry/internal/kafkagroups"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node/backup"
	"github.com/gantrymq/gantry/internal/routing"
)

// services are what the protocol handlers use to act for the whole cluster.
type services struct {
	rpc         *brokerrpc.Endpoint
	router      *routing.Router
	controller  *controller.Service
	kafkaGroups *kafkagroups.Service
	admin       *admin.Admin
	monitor     *monitor.Monitor
}

func newServices(
	cfg *Config, c *catalog.Catalog, b *broker.Broker, nodes *cluster.Cluster, authorizer *auth.Authorizer, q *quotas,
	backups *backup.Service,
) (*services, error) {
	rpc := brokerrpc.NewEndpoint(brokerrpc.Config{
		Catalog: c, Cluster: countedBrokers{nodes, q}, MaxIdle: q.idleCalls,
		Leads: b.IsElected,
	})
	s := &services{rpc: rpc}
	s.router = routing.New(routing.Config{Catalog: c, Broker: b, RPC: rpc, Cluster: nodes, Settle: cfg.ResizeSettle, Now: cfg.Now})
	s.controller = controller.New(controller.Config{
		Catalog: c, Broker: b, RPC: rpc, Router: s.router, Cluster: nodes, Settle: cfg.ResizeSettle, Now: cfg.Now, Logger: cfg.Logger,
	})
	s.kafkaGroups = kafkagroups.New(kafkagroups.Config{Catalog: c, Broker: b, RPC: rpc, Logger: cfg.Logger})
	searcher := search.New(search.Config{Catalog: c, Broker: b, RPC: rpc, Router: s.router, Cluster: nodes})
	s.admin = admin.New(admin.Config{
		Catalog: c, Broker: b, RPC: rpc, Router: s.router, Controller: s.controller, Searcher: searcher, Authorizer: authorizer,
		Cluster: nodes, Backup: backups.Begin, Settle: cfg.ResizeSettle, Now: cfg.Now, Logger: cfg.Logger,
	})
	system := authorizer.Trusted(meta.Origin{Via: meta.ViaSystem})
	s.monitor = monitor.New(monitor.Config{Catalog: c, Broker: b, RPC: rpc, Router: s.router, Admin: s.admin, System: &system, Now: cfg.Now})
	return s, rpc.CheckHandlers()
}

func (s *services) close() error {
	s.rpc.Close()
	return nil
}
