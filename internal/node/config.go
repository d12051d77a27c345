package node

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/catalog/policy"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/transport"
)

// Config has a field for each of [Settings], which the root package's Config documents, and what tests
// put in place of the real disk, clock, network and limits.
type Config struct {
	DataDir                                      string
	Listen                                       string
	NamesrvPort, BrokerPort, HTTPPort            int
	Advertise                                    string
	AdvertiseBrokerPort                          int
	AdvertiseExcept                              []netip.Prefix
	PeerPort                                     int
	PeerPortMayMove                              bool // take a free port if PeerPort is in use
	KafkaPort, AdvertiseKafkaPort                int
	KafkaPortMayMove                             bool
	KafkaPartitions                              int
	Peers                                        []string
	Join                                         string
	RegisterWith                                 []string
	Insecure                                     bool
	AdminPassword                                string
	TLSCertFile, TLSKeyFile                      string
	TLSPermissive                                bool
	PeerSecret, PeerSecretFile                   string
	ClusterName, BrokerName                      string
	AsyncFlush                                   bool
	MinInSyncReplicas                            int
	ScrubBytesPerSecond                          int64
	DisableAutoCreateTopics                      bool
	DisableAutoCreateGroups                      bool
	TemplateQueues                               int
	TopicsFile                                   string
	PolicyFile                                   string
	Policy                                       func(policy.Change) error
	ResizeSettle                                 time.Duration
	MaxMessageBytes                              int64
	OrderConfRoutes                              bool
	Retention                                    time.Duration
	MaxLogBytes                                  int64
	DelayLevels                                  []time.Duration
	TransactionTimeout, TransactionCheckInterval time.Duration
	TransactionChecks                            int
	Profiling                                    bool
	Logger                                       *slog.Logger

	Limits    Limits
	Reads     meta.Version // behave as if the build could read no later version
	Exposed   bool         // behave as if the node listened beyond loopback
	FS        disk.FS
	Now       func() time.Time
	Monotonic func() time.Time // see [broker.Config]
	Network   transport.Network
}

// fillDefaults also normalises addresses, and copies the slices so that the caller's are neither changed nor shared.
func (c *Config) fillDefaults() {
	for _, s := range Settings {
		if s.byDefault != "" && !s.keepZero && s.isZero(c) {
			s.setDefault(c)
		}
	}
	c.Reads = cmp.Or(c.Reads, meta.LatestVersion)
	c.DelayLevels = slices.Clone(c.DelayLevels)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.RegisterWith = slices.Clone(c.RegisterWith)
	for i, address := range c.RegisterWith {
		c.RegisterWith[i] = strings.TrimSpace(address)
	}
	c.AdvertiseExcept = slices.Clone(c.AdvertiseExcept)
	c.Peers = slices.Clone(c.Peers)
	for i := range c.Peers {
		c.Peers[i] = withPeerPort(c.Peers[i])
	}
	if c.Join != "" {
		c.Join = withPeerPort(c.Join)
	}
	c.Limits.fillDefaults(c.TLSCertFile != "")
	if c.FS == nil {
		c.FS = disk.OS
	}
	c.Network = transport.OrOS(c.Network)
	if c.Now == nil {
		c.Now = time.Now
	}
}

func withPeerPort(address string) string {
	address = strings.TrimSpace(address)
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(DefaultPeerPort))
}

// seeds returns the other nodes' addresses that the node was given.
func (c *Config) seeds() []string {
	if c.Join != "" {
		return []string{c.Join}
	}
	return c.Peers
}
