package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node/backup"
	"github.com/gantrymq/gantry/internal/node/datadir"
	"github.com/gantrymq/gantry/internal/protocol/console"
	"github.com/gantrymq/gantry/internal/protocol/httpapi"
	"github.com/gantrymq/gantry/internal/protocol/kafka"
	"github.com/gantrymq/gantry/internal/protocol/metrics"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/task"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// A startup builds a node's parts in order. Each step sets its fields, and registers
// with the node how to stop what it has started. [Node.Close] stops them in reverse.
type startup struct {
	node      *Node
	cfg       *Config
	listeners listeners
	abort     <-chan struct{} // ends any wait for other nodes

	id         datadir.Identity
	quotas     *quotas
	http       *httpPort
	network    *peer.Network
	catalog    *catalog.Catalog
	authorizer *auth.Authorizer
	bootstrap  *bootstrap
	broker     *broker.Broker
	replica    *replica.Replica // the broker's
	leadership *leadership
	services   *services
	proxy      *clientProxy
}

func (s *startup) run(ctx context.Context) error {
	if err := s.openDataDir(); err != nil {
		return err
	}
	s.keepReserve()
	s.quotas = newQuotas(s.cfg)
	s.http = serveHTTP(s.listeners.http, s.quotas.http, s.cfg.Logger)
	s.node.onClose(s.http.close)
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.abort = ctx.Done()
	if err := s.openReplicas(); err != nil {
		return err
	}
	defer s.node.onStop(s.stopWaitingForRoom) // registered last, so that it runs first
	s.startCatalogTasks()

	// Announcing starts late and stops late: after the leadership has moved, so that the broker never leaves the routes.
	stopAnnouncing := func() error { return nil }
	s.node.onClose(func() error { return stopAnnouncing() })
	s.node.onStop(s.transferLeadership)

	s.leadership = &leadership{broker: s.broker, replica: s.replica, log: s.cfg.Logger, transfers: make(chan transferRequest)}
	s.startCluster()
	s.watchSecretFile()
	s.loadRetention()
	if err := s.buildHandlers(); err != nil {
		return err
	}
	if err := s.startLeadership(); err != nil {
		return err
	}
	// Clients are served only now, or one could be told that a topic of the topics file does not exist.
	s.serveClients()
	stopAnnouncing = s.announce().Close
	s.serveBrokerRPC()
	s.serveHTTPAPI()
	return nil
}

func (s *startup) openDataDir() error {
	cfg := s.cfg
	id, lock, err := cfg.dir().Open(datadir.Setup{
		ClusterName: cfg.ClusterName, BrokerName: cfg.BrokerName, Format: cfg.Reads, WithPeers: len(cfg.seeds()) > 0,
	})
	if err != nil {
		return err
	}
	s.id = id
	s.node.onClose(lock.Close)
	return nil
}

// openReplicas recovers the catalog and the broker side by side, since with very many topics each takes seconds.
func (s *startup) openReplicas() error {
	channel := s.network.Channel("broker")
	recovered := make(chan error)
	go func() { recovered <- s.openBroker(channel) }()
	catalogErr := s.openCatalog()
	brokerErr := <-recovered
	if brokerErr == nil {
		s.node.onClose(s.broker.Close)
	}
	if err := cmp.Or(catalogErr, brokerErr); err != nil {
		return err
	}
	if err := s.catalog.AdoptAfterPadding(s.broker.Followed); err != nil {
		return err
	}
	// Only now can the catalog say whether there are users.
	channel.Deliver(cluster.Fence{Replica: s.replica, Catalog: s.catalog, Recovery: s.id.BrokerRecovery})
	return s.broker.Start(s.catalog)
}

func (s *startup) openCatalog() error {
	cfg, trust := s.cfg, s.listeners.trust
	channel := s.network.Channel("catalog")
	s.bootstrap = &bootstrap{cfg: cfg, id: s.id}
	c, err := catalog.Open(catalog.Config{
		FS: cfg.FS, Dir: cfg.dir().Catalog(), NodeID: uint64(s.id.NodeID), Peers: s.abortable(s.id.CatalogPeers(channel)),
		ClusterName: cfg.ClusterName, BrokerName: cfg.BrokerName, AutoCreateTopics: !cfg.DisableAutoCreateTopics,
		AutoCreateGroups: !cfg.DisableAutoCreateGroups, TemplateQueues: int32(cfg.TemplateQueues), Veto: cfg.Policy,
		NodeName: s.id.NodeID.String(), RetentionFlags: cfg.retentionFlags(),
		MaxMessageBytes: cfg.MaxMessageBytes, Limits: cfg.Limits.Catalog, NotReady: s.bootstrap.err, Now: cfg.Now, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	s.catalog = c
	s.node.onClose(c.Close)

	peers := s.network.AddressBook()
	s.authorizer = auth.New(auth.Config{
		Catalog: c, Exposed: cfg.Exposed, Bypass: func() error { return trust.bypass(peers) }, Now: cfg.Now, Logger: cfg.Logger,
	})
	if err := trust.watchUsers(s.authorizer.HasUsers, peers); err != nil {
		return err
	}
	channel.Deliver(cluster.Fence{Replica: c.Replica(), Catalog: c})
	if err := s.bootstrap.start(s.node.newTasks(), c, s.authorizer); err != nil {
		return err
	}
	s.node.newTasks().Go(func(ctx context.Context) { cfg.dir().FollowVersion(ctx, s.id, c) })
	return nil
}

func (s *startup) openBroker(channel *peer.Channel) error {
	cfg := s.cfg
	b, r, err := datadir.OpenBroker(broker.Config{
		FS: cfg.FS, Dir: cfg.dir().Broker(),
		Async: cfg.AsyncFlush, MinInSyncReplicas: cfg.MinInSyncReplicas, MaxBodyBytes: int(cfg.MaxMessageBytes),
		ScrubBytesPerSecond: cfg.ScrubBytesPerSecond, DelayLevels: cfg.DelayLevels, TransactionTimeout: cfg.TransactionTimeout,
		TransactionCheckInterval: cfg.TransactionCheckInterval, TransactionChecks: cfg.TransactionChecks,
		Limits: cfg.Limits.Broker, Now: cfg.Now, Monotonic: cfg.Monotonic, Logger: cfg.Logger,
	}, s.id, s.abortable(s.id.BrokerPeers(channel)))
	if err != nil {
		return err
	}
	s.broker, s.replica = b, r
	if cfg.AsyncFlush && r.Status().LeaderEpoch == 0 {
		cfg.Logger.Warn("--flush async has no effect: a broker with several replicas syncs before it acknowledges")
	}
	return nil
}

func (s *startup) abortable(peers replica.Peers) replica.Peers {
	peers.Abort = s.abort
	return peers
}

// startCatalogTasks runs the catalog's housekeeping, which every node does.
func (s *startup) startCatalogTasks() {
	c := s.catalog
	s.node.newTasks().Repeat(s.cfg.Logger,
		task.Periodic{Name: "storing refusals", Interval: time.Second, Do: func(context.Context) error { return c.StoreRefusals() }},
		// A catalog that has learners recovers only after it has been opened.
		task.Periodic{Name: "adopting lost changes", Interval: time.Second, Do: func(context.Context) error { return c.AdoptAfterPadding(s.broker.Followed) }},
		task.Periodic{Name: "tidying the catalog", Interval: time.Minute, Do: func(context.Context) error { return c.Prune() }},
	)
}

// transferLeadership runs as the node stops, and spares the other nodes the wait for an election.
func (s *startup) transferLeadership() {
	for _, r := range []*replica.Replica{s.replica, s.catalog.Replica()} {
		if status := r.Status(); status.LeaderEpoch == 0 || len(status.Voters) <= 1 {
			continue
		}
		if err := r.TransferLeadership(context.Background(), 0); err != nil {
			s.cfg.Logger.Warn("stopping without handing over the lead", "error", err)
		}
	}
}

func (s *startup) startCluster() {
	cfg := s.cfg
	s.node.Cluster = cluster.Start(cluster.Config{
		Network: s.network, Names: cfg.names(), Catalog: s.catalog, Broker: s.replica, BrokerRecovery: s.id.BrokerRecovery,
		Seeds: cfg.seeds(), Ports: cfg.ports(s.listeners), DirectClients: cfg.AdvertiseExcept,
		Health: s.health, TransferLeadership: s.leadership.transfer,
		RetentionFlags: cfg.retentionFlags(), KeptFor: keptFor(cfg, s.catalog, s.broker), Reads: cfg.Reads, DataDirVersion: meta.Version(s.id.Format),
		SaveAddresses: cfg.dir().WriteAddresses, Logger: cfg.Logger,
	})
	s.node.onClose(s.node.Cluster.Close)
	s.listeners.trust.cluster.Store(s.node.Cluster)
}

// health returns why this node is not fit to lead its broker.
func (s *startup) health() error {
	if err := s.broker.Err(); err != nil {
		return err
	}
	// A stopped catalog counts only if another node could do better. A node that is alone goes on taking messages.
	if err := s.catalog.Err(); err != nil && !errors.Is(err, refusal.ErrNotLeader) && len(s.catalog.Replica().Status().Voters) > 1 {
		return fmt.Errorf("the catalog cannot be written: %w", err)
	}
	return s.bootstrap.notReady(s.broker, s.catalog)
}

// buildHandlers builds the services, and the protocol handlers that each leader epoch serves clients with.
func (s *startup) buildHandlers() error {
	cfg, nodes := s.cfg, s.node.Cluster
	backups := backup.NewService(backup.Config{
		Network: s.network, Catalog: s.catalog, Broker: s.broker, BrokerReplica: s.replica, LeaderOf: nodes.LeaderOf,
		RetentionGiven: cfg.Retention != 0, Now: cfg.Now, Logger: cfg.Logger,
	})
	s.node.onClose(backups.Close)
	svc, err := newServices(cfg, s.catalog, s.broker, nodes, s.authorizer, s.quotas, backups)
	if err != nil {
		return err
	}
	s.services = svc
	s.node.onClose(svc.close)
	s.node.Admin, s.node.Monitor, s.node.Authorizer = svc.admin, svc.monitor, s.authorizer
	s.leadership.services = svc
	s.leadership.catalog = s.catalog
	s.leadership.rocketmq = rocketmq.New(rocketmq.Config{
		ClusterName: s.catalog.ClusterName(), BrokerName: s.catalog.BrokerName(),
		Catalog: s.catalog, Broker: s.broker, Admin: svc.admin, Router: svc.router, Authorizer: s.authorizer,
		RouteTo: nodes.RouteTo, ViewOf: nodes.ViewOf, NameServerListener: s.listeners.nameServer, BrokerPort: portOf(s.listeners.broker),
		AdvertiseHost: cfg.Advertise, AdvertiseIP: cfg.advertisedIP(), AdvertisePort: cfg.ports(s.listeners).Broker,
		AutoCreateTopics: !cfg.DisableAutoCreateTopics, AutoCreateGroups: !cfg.DisableAutoCreateGroups, OrderConfRoutes: cfg.OrderConfRoutes,
		AskTimeout: cfg.Limits.AskTimeout, Limits: s.quotas.rocketmq, Logger: cfg.Logger,
	})
	s.leadership.kafka = kafka.Config{
		Catalog: s.catalog, Admin: svc.admin, Authorizer: s.authorizer,
		Nodes: nodes, DefaultPartitions: int32(cfg.KafkaPartitions), Limits: s.quotas.kafka, Logger: cfg.Logger,
	}
	return nil
}

// startLeadership has the node serve whenever it leads. A node that is alone serves before this returns,
// and a fault in its topics file is fatal. In a cluster it is not, since that would stop every leader in turn.
func (s *startup) startLeadership() error {
	lead := s.leadership
	alone := s.bootstrap.err() == nil && len(s.catalog.Brokers()) == 1
	topics, err := readTopics(s.cfg)
	if err != nil {
		return fmt.Errorf("loading the topics: %w", err)
	}
	fromFile := s.authorizer.Trusted(meta.Origin{Via: meta.ViaFile})
	operator := s.services.admin.As(&fromFile)
	var first *leaderEpoch
	if number := s.replica.Status().LeaderEpoch; number != 0 && alone {
		lead.beforeServing = func() error { return loadTopics(s.cfg, operator, topics) }
		first, err = lead.beginEpoch(number)
		if err != nil {
			return err
		}
	} else {
		loader := &topicLoader{cfg: s.cfg, operator: operator, topics: topics, bootstrap: s.bootstrap}
		lead.beforeServing = func() error {
			loader.tryOnce()
			return nil
		}
		lead.whileServing = func(ctx context.Context) { task.Until(ctx, time.Second, loader.tryOnce) }
	}
	ready := func() bool { return s.bootstrap.notReady(s.broker, s.catalog) == nil }
	lead.removed = s.node.Cluster.Removed()
	s.node.newTasks().Go(func(ctx context.Context) { lead.run(ctx, first, ready) })
	return nil
}

// serveClients opens the name server, the broker's ports and the Kafka port.
func (s *startup) serveClients() {
	s.node.onStop(s.leadership.rocketmq.ServeNameServer().Close)
	s.proxy = startClientProxy(s.leadership, s.network, s.quotas, s.listeners)
	s.node.onStop(s.proxy.close)
}

// serveBrokerRPC takes the other brokers' RPC connections, while this node leads.
func (s *startup) serveBrokerRPC() {
	peer.ServeStream(s.network, cluster.RPCPurpose, func(peer.Hello, struct{}) (func(net.Conn), error) {
		calls := s.leadership.calls.Load()
		if calls == nil {
			return nil, refusal.ErrNotLeader
		}
		return func(conn net.Conn) { s.quotas.serveCounted(conn, calls.Serve) }, nil
	})
}

// serveHTTPAPI puts the API, the console and the metrics in place of the handler that says that the node is starting.
func (s *startup) serveHTTPAPI() {
	cfg, svc, n := s.cfg, s.services, s.node
	metricsHandler := metrics.Handler(metrics.Config{
		Monitor: svc.monitor, Broker: s.broker, Catalog: s.catalog, Cluster: n.Cluster, Replies: s.quotas.replies,
		CertificateExpiry: s.listeners.certificateExpiry, Now: cfg.Now, Logger: cfg.Logger,
	})
	consoleHandler := console.New(console.Config{
		Admin: svc.admin, Router: svc.router, Monitor: svc.monitor,
		Catalog: s.catalog, Cluster: n.Cluster, Authenticator: s.authorizer,
		Settings: cfg.settingsPage(s.listeners), NamesrvAddr: n.NamesrvAddr, KafkaAddr: n.KafkaAddr, Now: cfg.Now, Logger: cfg.Logger,
	})
	s.proxy.acceptRelayed(httpPurpose, s.http.relayed.handOff)
	s.proxy.acceptRelayed(httpsPurpose, s.http.relayed.handOffTLS)
	s.http.handler.Store(new(httpapi.Handler(httpapi.Config{
		Admin: svc.admin, Authenticator: s.authorizer, WithSuggestion: s.catalog.WithSuggestion, Ready: n.Cluster.Ready,
		MaxMessageBytes: cfg.MaxMessageBytes, Metrics: metricsHandler, Console: consoleHandler, ToLeader: s.proxy.dialLeaderForHTTP,
		Loopback: s.listeners.http.Addr().(*net.TCPAddr).IP.IsLoopback(), Profiling: cfg.Profiling, Logger: cfg.Logger,
	})))
	n.onClose(s.http.close) // again, so that requests end before the parts that they use
}
