// Package kafka serves Kafka's clients and tools. It authenticates, decodes and encodes, and leaves every rule to
// packages dataplane and admin. Each node is one of Kafka's brokers, and a partition's leader is the leader of the
// Gantry broker that has its queue. Clients are given no leader epoch, since what can be read is committed and
// never truncated.
package kafka

import (
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/dataplane"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/transport/conns"
)

const (
	// decodingBytes is a budget apart from that of the requests that are arriving, so that no slow producer
	// holds up a consumer.
	decodingBytes = maxRequestBytes * decodedFactor
	// maxInflating is how many batches are held inflated at once.
	maxInflating = 4
)

// Config is what a [Server] serves.
type Config struct {
	Catalog    CatalogView
	DataPlane  *dataplane.Service // of the leader epoch that is served
	Admin      *admin.Admin
	Authorizer *auth.Authorizer
	Nodes      Nodes
	// DefaultPartitions is for a topic that is created with no count.
	DefaultPartitions int32
	Limits            conns.Limits
	Logger            *slog.Logger
}

// CatalogView is what the handlers read of the [catalog.Catalog] for themselves. It changes nothing.
type CatalogView interface {
	Topic(name string) *meta.Topic
	CountTopics() (topics, queues int64)
	CountGroups() int
	AllConfigs(*meta.Topic) map[string]string
	Replicas(broker string) int
	WithSuggestion(viewer catalog.Viewer, err error) error
}

// Nodes describes the cluster.
type Nodes interface {
	ID() uint64
	ViewOf(client netip.Addr) cluster.View
	Endpoints(cluster.View) []cluster.Endpoint
}

// A Server serves the connections of one leader epoch.
type Server struct {
	Config
	coordinator   *dataplane.Coordinator
	largeRequests *conns.RequestBudget
	decoding      *semaphore.Weighted
	inflating     chan struct{} // a token for each produced batch that is held inflated
	decompressing chan struct{} // a token for each compressed body that a fetch is decompressing
	warnings      *conns.Warner
	// inflaters holds *kafkabatch.Inflater. It is not process-wide, because a zstd decoder has a
	// channel, and one made in a synctest bubble must not be used outside it.
	inflaters sync.Pool

	conns *conns.Set
}

// NewServer returns a server that has no connection yet.
func NewServer(cfg Config) *Server {
	s := &Server{
		Config: cfg, coordinator: cfg.DataPlane.StartCoordinator(assignedPartitions),
		largeRequests: conns.NewRequestBudget(cfg.Limits.LargeBytes), decoding: semaphore.NewWeighted(decodingBytes),
		inflating: make(chan struct{}, maxInflating), conns: conns.NewSet(cfg.Limits.Connections), warnings: conns.NewWarner(cfg.Logger),
		decompressing: make(chan struct{}, max(runtime.GOMAXPROCS(0), maxInflating)),
	}
	s.inflaters.New = func() any { return new(kafkabatch.Inflater) }
	return s
}

// Admit is [conns.Set.Admit].
func (s *Server) Admit(conn net.Conn) <-chan struct{} { return s.conns.Admit(conn, s.serve, Refuse) }

// Close stops reading requests, lets those under way be answered, and returns when every
// connection is closed.
func (s *Server) Close() {
	s.coordinator.Cancel()
	s.conns.Close()
	s.coordinator.Stop()
}
