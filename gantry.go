// Package gantry runs a Gantry node, a message broker for RocketMQ clients, inside
// a Go program or test.
//
//	node, err := gantry.Start(gantry.Config{DataDir: t.TempDir()})
//	if err != nil {
//		t.Fatal(err)
//	}
//	defer node.Close()
//	// Give node.NamesrvAddr() to a client as its name server.
package gantry

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/gantrymq/gantry/internal/node"
)

// Config describes a node. Only DataDir is required: the rest defaults to a node
// on free loopback ports that syncs every message. Use field names in a literal,
// since fields will be added.
type Config struct {
	// DataDir is the directory for the node's data. It is created if need be, and
	// locked while the node runs.
	DataDir string

	// Listen is the host that every port binds to; the default is 127.0.0.1. One
	// outside the loopback range needs users, or Insecure.
	Listen string
	// The ports. 0 picks a free one. The broker also takes the port two below its
	// own, which clients know as its VIP port.
	NamesrvPort, BrokerPort, HTTPPort, PeerPort, KafkaPort int
	// Peers founds a cluster with these nodes, this one among them, and Join enters the
	// cluster of that node. Each is a host and its peer port, by default 9877, so set
	// PeerPort too. They count at a data directory's first start, which waits for those nodes.
	Peers []string
	Join  string
	// RegisterWith announces the broker to Apache RocketMQ's name servers, each HOST:PORT,
	// whenever this node leads it.
	RegisterWith []string
	// Advertise and the advertised ports are how clients are told to reach the
	// broker. The default is the address by which each reached the node.
	Advertise                               string
	AdvertiseBrokerPort, AdvertiseKafkaPort int
	// AdvertiseExcept has the networks whose clients are sent to where the nodes listen instead.
	AdvertiseExcept []netip.Prefix
	// Insecure accepts that, while there are no users, anyone who can reach the node may
	// do anything to it.
	Insecure bool
	// AdminPassword creates the user admin, which turns access control on. It takes effect
	// again only when it differs from the last start's.
	AdminPassword string
	// TLSCertFile and TLSKeyFile, in PEM form, turn TLS on for every port that clients use. They
	// are read again when they change. TLSPermissive lets plain text in on the same ports.
	TLSCertFile, TLSKeyFile string
	TLSPermissive           bool
	// PeerSecret, of at least 24 characters, is what the nodes of a cluster know each other by,
	// and encrypts what they say. While one replaces another, give both, separated by a space.
	// PeerSecretFile names a file that holds it instead.
	PeerSecret, PeerSecretFile string

	// ClusterName and BrokerName default to DefaultCluster and broker-a. A data
	// directory keeps the names that it was first started with.
	ClusterName, BrokerName string

	// AsyncFlush acknowledges a message once it is written, and syncs it within
	// half a second. It then survives the death of the process, not of the machine.
	AsyncFlush bool
	// MinInSyncReplicas refuses sends while an acknowledgement would stand for fewer
	// copies than this; the default is 1.
	MinInSyncReplicas int
	// ScrubBytesPerSecond bounds how fast the node reads its files in the background, to find
	// damage; the default is 8 MiB.
	ScrubBytesPerSecond int64
	// DisableAutoCreateTopics refuses a send to a topic that does not exist.
	DisableAutoCreateTopics bool
	// DisableAutoCreateGroups refuses a consumer whose group does not exist.
	DisableAutoCreateGroups bool
	// TemplateQueues, unless 0, sets the queue count of the template topic TBW102, which
	// is the most that an auto-created topic gets.
	TemplateQueues int
	// KafkaPartitions is how many a topic gets if a Kafka client names no count; the default is 1.
	KafkaPartitions int
	// PolicyFile replaces the stored policy if the file has changed since it was
	// last loaded.
	PolicyFile string
	// Policy, if set, judges each change to a topic beside the stored policy.
	Policy Policy
	// TopicsFile is a topics.yaml, or a directory of them. Start creates the topics and groups
	// that are missing, or fails if one is refused. It logs other differences and leaves them.
	TopicsFile string
	// ResizeSettle is how long a resize allows clients for acting on a changed
	// route. The default, a minute, suits the clients' own defaults.
	ResizeSettle time.Duration
	// MaxMessageBytes bounds a message's body; the default is 4 MiB.
	MaxMessageBytes int64
	// OrderConfRoutes puts a topic's order conf in its route, where it overrides
	// the topic's queue counts and permission for producers.
	OrderConfRoutes bool
	// Retention is how long messages are kept; the default is 72 hours. The first start
	// stores it and MaxLogBytes. Later, a zero takes the stored value, and one that keeps
	// more replaces it. A value that keeps less is only logged: "gantry retention set" does that.
	Retention time.Duration
	// MaxLogBytes, unless 0, drops the oldest messages to keep the log at about
	// this size, whether or not they have been read.
	MaxLogBytes int64
	// DelayLevels are the delays that a message's level, counted from 1, stands for.
	// A failed message is retried after the third, then the fourth, and so on. The
	// default is RocketMQ's 18, from a second to two hours.
	DelayLevels []time.Duration
	// A producer that has not decided a transaction within TransactionTimeout (6 s) is
	// asked about it every TransactionCheckInterval (30 s), TransactionChecks (15) times.
	TransactionTimeout, TransactionCheckInterval time.Duration
	TransactionChecks                            int

	// Profiling serves Go's profiles on the HTTP port, under /debug/pprof/.
	Profiling bool
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

func (c Config) internal() node.Config {
	return node.Config{
		DataDir:                  c.DataDir,
		Listen:                   c.Listen,
		NamesrvPort:              c.NamesrvPort,
		BrokerPort:               c.BrokerPort,
		HTTPPort:                 c.HTTPPort,
		PeerPort:                 c.PeerPort,
		KafkaPort:                c.KafkaPort,
		Peers:                    c.Peers,
		Join:                     c.Join,
		RegisterWith:             c.RegisterWith,
		Advertise:                c.Advertise,
		AdvertiseBrokerPort:      c.AdvertiseBrokerPort,
		AdvertiseKafkaPort:       c.AdvertiseKafkaPort,
		AdvertiseExcept:          c.AdvertiseExcept,
		Insecure:                 c.Insecure,
		AdminPassword:            c.AdminPassword,
		TLSCertFile:              c.TLSCertFile,
		TLSKeyFile:               c.TLSKeyFile,
		TLSPermissive:            c.TLSPermissive,
		PeerSecret:               c.PeerSecret,
		PeerSecretFile:           c.PeerSecretFile,
		ClusterName:              c.ClusterName,
		BrokerName:               c.BrokerName,
		AsyncFlush:               c.AsyncFlush,
		MinInSyncReplicas:        c.MinInSyncReplicas,
		ScrubBytesPerSecond:      c.ScrubBytesPerSecond,
		DisableAutoCreateTopics:  c.DisableAutoCreateTopics,
		DisableAutoCreateGroups:  c.DisableAutoCreateGroups,
		TemplateQueues:           c.TemplateQueues,
		KafkaPartitions:          c.KafkaPartitions,
		PolicyFile:               c.PolicyFile,
		Policy:                   veto(c.Policy),
		TopicsFile:               c.TopicsFile,
		ResizeSettle:             c.ResizeSettle,
		MaxMessageBytes:          c.MaxMessageBytes,
		OrderConfRoutes:          c.OrderConfRoutes,
		Retention:                c.Retention,
		MaxLogBytes:              c.MaxLogBytes,
		DelayLevels:              c.DelayLevels,
		TransactionTimeout:       c.TransactionTimeout,
		TransactionCheckInterval: c.TransactionCheckInterval,
		TransactionChecks:        c.TransactionChecks,
		Profiling:                c.Profiling,
		Logger:                   c.Logger,
	}
}

// A Node is a running name server and broker.
type Node struct {
	node *node.Node
}

// Start recovers the data directory and returns a node that is serving, or in a cluster,
// that will once there is a leader.
func Start(cfg Config) (*Node, error) {
	n, err := node.Start(cfg.internal())
	if err != nil {
		return nil, err
	}
	return &Node{n}, nil
}

// KafkaAddr returns the host and port that Kafka clients start from.
func (n *Node) KafkaAddr() string { return n.node.KafkaAddr }

// NamesrvAddr returns the host and port of the name server, which is the one
// address that clients need.
func (n *Node) NamesrvAddr() string { return n.node.NamesrvAddr }

// BrokerAddr returns the host and port of the broker.
func (n *Node) BrokerAddr() string { return n.node.BrokerAddr }

// HTTPAddr returns the host and port that serve HTTP.
func (n *Node) HTTPAddr() string { return n.node.HTTPAddr }

// PeerAddr returns the host and port that another node joins by.
func (n *Node) PeerAddr() string { return n.node.PeerAddr }

// Close answers the requests under way, syncs everything and releases the ports
// and the data directory. It may be called more than once.
func (n *Node) Close() error { return n.node.Close() }
