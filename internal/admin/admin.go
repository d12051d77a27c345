// Package admin is the operator's actions, written once for every protocol handler. It keeps no state.
// Any broker's leader acts for the whole cluster, by RPCs to the others; see [brokerrpc].
//
// A handler reaches the actions through an [Operator], which checks permissions itself, so a handler cannot leave a check out.
package admin

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/gantrymq/gantry/internal/admin/search"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/controller"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/routing"
)

// Config is what an admin works on.
type Config struct {
	Catalog    *catalog.Catalog
	Broker     *broker.Broker
	RPC        *brokerrpc.Endpoint
	Router     *routing.Router
	Controller *controller.Service
	Searcher   *search.Searcher
	Cluster    *cluster.Cluster
	Authorizer *auth.Authorizer
	// Backup fixes what a backup of the cluster will hold. The function that it returns must be called once.
	Backup func(ctx context.Context, by meta.Origin, opts api.BackupOptions) (write func(io.Writer) error, err error)
	// Settle is how long clients may take to act on a changed route.
	Settle time.Duration
	Now    func() time.Time
	Logger *slog.Logger
}

// An Admin serves the other brokers' RPCs, and makes an [Operator] for each request. It is safe for concurrent use.
type Admin struct {
	cfg        Config
	catalog    *catalog.Catalog
	broker     *broker.Broker
	rpc        *brokerrpc.Endpoint
	router     *routing.Router
	brokerName string // the name of this node's broker
}

// New returns the admin of a node, and registers its handlers.
func New(cfg Config) *Admin {
	a := &Admin{cfg: cfg, catalog: cfg.Catalog, broker: cfg.Broker, rpc: cfg.RPC, brokerName: cfg.Catalog.BrokerName(), router: cfg.Router}
	brokerrpc.DescribeTopic.Handle(cfg.RPC, a.serveDescribeTopic)
	brokerrpc.CountMessages.Handle(cfg.RPC, a.serveCountMessages)
	brokerrpc.GetUsage.Handle(cfg.RPC, a.serveGetUsage)
	brokerrpc.ApplyCatalog.Handle(cfg.RPC, a.serveApplyCatalog)
	brokerrpc.GetLogEnd.Handle(cfg.RPC, a.serveGetLogEnd)
	brokerrpc.PurgeTopic.Handle(cfg.RPC, a.servePurgeTopic)
	brokerrpc.DeleteGroupTopic.Handle(cfg.RPC, a.serveDeleteGroupTopic)
	brokerrpc.PutOrderConf.Handle(cfg.RPC, a.servePutOrderConf)
	brokerrpc.DeleteOrderConf.Handle(cfg.RPC, a.serveDeleteOrderConf)
	brokerrpc.CountTopicLosses.Handle(cfg.RPC, a.serveCountTopicLosses)
	brokerrpc.CountRetentionLosses.Handle(cfg.RPC, a.serveCountRetentionLosses)
	brokerrpc.CountResumeLosses.Handle(cfg.RPC, a.serveCountResumeLosses)
	brokerrpc.GetExpiryPause.Handle(cfg.RPC, a.serveGetExpiryPause)
	brokerrpc.ResumeExpiry.Handle(cfg.RPC, a.serveResumeExpiry)
	brokerrpc.DescribeGroups.Handle(cfg.RPC, a.serveDescribeGroups)
	brokerrpc.GrowRetryTopic.Handle(cfg.RPC, a.serveGrowRetryTopic)
	brokerrpc.ForgetGroup.Handle(cfg.RPC, a.serveForgetGroup)
	brokerrpc.ResetOffsets.Handle(cfg.RPC, a.serveResetOffsets)
	brokerrpc.SkipMessage.Handle(cfg.RPC, a.serveSkipMessage)
	brokerrpc.RetireSubscription.Handle(cfg.RPC, a.serveRetireSubscription)
	brokerrpc.AcknowledgeExpired.Handle(cfg.RPC, a.serveAcknowledgeExpired)
	brokerrpc.ResendDeadLetters.Handle(cfg.RPC, a.serveResendDeadLetters)
	brokerrpc.SendMessage.Handle(cfg.RPC, a.serveSendMessage)
	brokerrpc.ListProducers.Handle(cfg.RPC, a.serveListProducers)
	brokerrpc.ListClients.Handle(cfg.RPC, a.serveListClients)
	return a
}
