package node

import (
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/flagvalue"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node/datadir"
	"github.com/gantrymq/gantry/internal/replica"
)

// The defaults that code outside the table needs.
const (
	DefaultDataDir         = "./data"
	DefaultClusterName     = "DefaultCluster"
	DefaultBrokerName      = "broker-a"
	DefaultPeerPort        = 9877
	DefaultKafkaPort       = 9092
	DefaultRetention       = catalog.DefaultRetention
	DefaultMaxMessageBytes = 4 << 20
)

// PeerSecretVariable has no flag, since anyone on a machine can read a process's arguments.
const PeerSecretVariable = "GANTRY_PEER_SECRET"

// A Setting is a row of [Settings].
type Setting struct {
	// Flag also names the key in a YAML file and, in capitals after GANTRY_, the environment variable.
	Flag string
	Help string
	// Value binds the setting to its field of a Config.
	Value func(*Config) pflag.Value
	// BrokerConf is the setting's key in Apache RocketMQ's broker.conf, if it has one.
	BrokerConf BrokerConfKey

	// byDefault, in the flag's notation, is the flag's default and what a zero field stands for.
	byDefault string
	// keepZero leaves byDefault to the flag, because a zero field has a meaning of its own.
	keepZero bool
	// resolve is for a setting whose meaning depends on whether the operator gave it.
	resolve func(c *Config, given bool)
	// check sees the Config with its defaults filled in.
	check func(*Config) error
	// section places the setting on the console's settings page.
	section pageSection
}

// Settings is the one table of a node's settings, in the order of gantry serve --help. The flags, the environment
// variables, the keys of both kinds of config file, the defaults, the checks and the settings page all come from it.
// A new row also needs a field in the root package's Config, and a test there fails until it has one.
var Settings = []Setting{
	{
		Flag: "data", Help: "`directory` for the node's data; it is locked against a second process",
		Value:     func(c *Config) pflag.Value { return flagvalue.String(&c.DataDir) },
		byDefault: DefaultDataDir, keepZero: true,
		check:   (*Config).checkDataDir,
		section: storageSection,
	},
	{
		Flag: "listen", Help: "`host` that every port binds to",
		Value:     func(c *Config) pflag.Value { return flagvalue.String(&c.Listen) },
		byDefault: "127.0.0.1",
		section:   accessSection,
	},
	{
		Flag: "namesrv-port", Help: "name server port; 0 picks a free one",
		Value:     func(c *Config) pflag.Value { return flagvalue.Port(&c.NamesrvPort) },
		byDefault: "9876", keepZero: true,
		check:   func(c *Config) error { return checkPort("name server", c.NamesrvPort) },
		section: portsSection,
	},
	{
		Flag: "broker-port", Help: "broker port; the one two below is its VIP port",
		Value:      func(c *Config) pflag.Value { return flagvalue.Port(&c.BrokerPort) },
		BrokerConf: BrokerConfKey{"listenPort", confNumber(0, math.MaxUint16, "")},
		byDefault:  "10911", keepZero: true,
		check:   (*Config).checkBrokerPort,
		section: portsSection,
	},
	{
		Flag: "kafka-port", Help: "port for Kafka clients",
		Value:     func(c *Config) pflag.Value { return flagvalue.Port(&c.KafkaPort) },
		byDefault: strconv.Itoa(DefaultKafkaPort), keepZero: true,
		resolve: func(c *Config, given bool) { c.KafkaPortMayMove = !given },
		check:   func(c *Config) error { return checkPort("Kafka", c.KafkaPort) },
		section: portsSection,
	},
	{
		Flag: "http-port", Help: "port of the HTTP API, the console and the metrics",
		Value:     func(c *Config) pflag.Value { return flagvalue.Port(&c.HTTPPort) },
		byDefault: "9880", keepZero: true,
		check:   func(c *Config) error { return checkPort("HTTP", c.HTTPPort) },
		section: portsSection,
	},
	{
		Flag: "peer-port", Help: "port for the other nodes of a cluster",
		Value:     func(c *Config) pflag.Value { return flagvalue.Port(&c.PeerPort) },
		byDefault: strconv.Itoa(DefaultPeerPort), keepZero: true,
		resolve: func(c *Config, given bool) { c.PeerPortMayMove = !given },
		check:   func(c *Config) error { return checkPort("peer", c.PeerPort) },
		section: portsSection,
	},
	{
		Flag: "peers", Help: "found a cluster with these `hosts`, this node among them, each HOST[:PORT]",
		Value:   func(c *Config) pflag.Value { return flagvalue.Strings(&c.Peers) },
		check:   (*Config).checkSeeds, // covers --join too
		section: clusterSection,
	},
	{
		Flag: "join", Help: "enter the cluster of the node at this `host`[:port], as a replica of --broker-name",
		Value:   func(c *Config) pflag.Value { return flagvalue.String(&c.Join) },
		section: clusterSection,
	},
	{
		Flag: "register-with", Help: "announce the broker to the Apache name servers at these `addresses`, each HOST:PORT",
		Value:   func(c *Config) pflag.Value { return flagvalue.Strings(&c.RegisterWith) },
		section: clusterSection,
	},
	{
		Flag: "advertise", Help: "`host` that clients are sent to (default: the address that each connected to)",
		Value:      func(c *Config) pflag.Value { return flagvalue.String(&c.Advertise) },
		BrokerConf: BrokerConfKey{"brokerIP1", confHost},
		check:      (*Config).checkAdvertise,
		section:    advertiseSection,
	},
	{
		Flag: "advertise-broker-port", Help: "broker port that clients are sent to (default: --broker-port)",
		Value:   func(c *Config) pflag.Value { return flagvalue.Port(&c.AdvertiseBrokerPort) },
		check:   func(c *Config) error { return checkPort("advertised broker", c.AdvertiseBrokerPort) },
		section: advertiseSection,
	},
	{
		Flag: "advertise-kafka-port", Help: "Kafka port that clients are sent to (default: --kafka-port)",
		Value:   func(c *Config) pflag.Value { return flagvalue.Port(&c.AdvertiseKafkaPort) },
		check:   func(c *Config) error { return checkPort("advertised Kafka", c.AdvertiseKafkaPort) },
		section: advertiseSection,
	},
	{
		Flag: "advertise-except", Help: "send clients from these networks, such as 10.1.0.0/16, to where the nodes listen instead",
		Value:   func(c *Config) pflag.Value { return flagvalue.Networks(&c.AdvertiseExcept) },
		section: advertiseSection,
	},
	{
		Flag: "insecure", Help: "allow a --listen beyond loopback with no users, open to anyone who can reach it",
		Value:   func(c *Config) pflag.Value { return flagvalue.Bool(&c.Insecure) },
		section: accessSection,
	},
	{
		Flag: "tls-cert", Help: "PEM `file` of the certificate and its chain; turns TLS on, and is read again when it changes",
		Value:   func(c *Config) pflag.Value { return flagvalue.String(&c.TLSCertFile) },
		section: accessSection,
	},
	{
		Flag: "tls-key", Help: "PEM `file` of the certificate's key",
		Value:   func(c *Config) pflag.Value { return flagvalue.String(&c.TLSKeyFile) },
		section: accessSection,
	},
	{
		Flag: "tls-permissive", Help: "let plain text in beside TLS, while clients are moved over",
		Value:   func(c *Config) pflag.Value { return flagvalue.Bool(&c.TLSPermissive) },
		section: accessSection,
	},
	{
		Flag: "peer-secret-file", Help: "`file` of the secret that a cluster's nodes know each other by (or set $" + PeerSecretVariable + ")",
		Value:   func(c *Config) pflag.Value { return flagvalue.String(&c.PeerSecretFile) },
		section: accessSection,
	},
	{
		Flag: "cluster-name", Help: "`name` of the cluster",
		Value:      func(c *Config) pflag.Value { return flagvalue.String(&c.ClusterName) },
		BrokerConf: BrokerConfKey{"brokerClusterName", confName},
		byDefault:  DefaultClusterName,
		check:      func(c *Config) error { return datadir.CheckName(c.ClusterName) },
		section:    namesSection,
	},
	{
		Flag: "broker-name", Help: "`name` of the broker",
		Value:      func(c *Config) pflag.Value { return flagvalue.String(&c.BrokerName) },
		BrokerConf: BrokerConfKey{"brokerName", confName},
		byDefault:  DefaultBrokerName,
		check:      func(c *Config) error { return datadir.CheckName(c.BrokerName) },
		section:    namesSection,
	},
	{
		Flag: "flush", Help: "acknowledge a message once it is on the disk (sync), or once it is written (async)",
		Value:      func(c *Config) pflag.Value { return flagvalue.Either(&c.AsyncFlush, "sync", "async") },
		BrokerConf: BrokerConfKey{"flushDiskType", confFlushType},
		section:    storageSection,
	},
	{
		Flag: "min-insync-replicas", Help: "refuse sends while an acknowledgement would stand for fewer copies than this",
		Value:     func(c *Config) pflag.Value { return flagvalue.Count(&c.MinInSyncReplicas) },
		byDefault: "1",
		check:     (*Config).checkMinInSyncReplicas,
		section:   storageSection,
	},
	{
		Flag: "scrub-rate", Help: "how much of its files the node reads a second in the background, to find damage",
		Value:     func(c *Config) pflag.Value { return flagvalue.Size(&c.ScrubBytesPerSecond) },
		byDefault: fmt.Sprintf("%dMiB", replica.DefaultScrubBytesPerSecond>>20),
		check:     (*Config).checkScrubRate,
		section:   storageSection,
	},
	{
		Flag: "auto-create-topics", Help: "let a send create its topic",
		Value:      func(c *Config) pflag.Value { return flagvalue.Not(&c.DisableAutoCreateTopics) },
		BrokerConf: BrokerConfKey{"autoCreateTopicEnable", confBool},
		section:    autoCreateSection,
	},
	{
		Flag: "auto-create-groups", Help: "let a consumer create its group",
		Value:      func(c *Config) pflag.Value { return flagvalue.Not(&c.DisableAutoCreateGroups) },
		BrokerConf: BrokerConfKey{"autoCreateSubscriptionGroup", confBool},
		section:    autoCreateSection,
	},
	{
		Flag: "template-queues", Help: "queue `count` of TBW102, the most that an auto-created topic gets (default: leave it as it is)",
		Value:      func(c *Config) pflag.Value { return flagvalue.Int(&c.TemplateQueues) },
		BrokerConf: BrokerConfKey{"defaultTopicQueueNums", confNumber(1, meta.MaxQueues, "")},
		check:      func(c *Config) error { return checkQueueCount("the template's queue count", c.TemplateQueues) },
		section:    autoCreateSection,
	},
	{
		Flag: "max-message-size", Help: "largest body of a message as it is sent, or of a whole batch; at most 15MiB",
		Value:      func(c *Config) pflag.Value { return flagvalue.Size(&c.MaxMessageBytes) },
		BrokerConf: BrokerConfKey{"maxMessageSize", confNumber(1, messageCeilingBytes, "")},
		byDefault:  fmt.Sprintf("%dMiB", DefaultMaxMessageBytes>>20),
		check:      (*Config).checkMaxMessageBytes,
		section:    messagesSection,
	},
	{
		Flag: "policy", Help: "policy `file`; replaces the stored policy whenever the file has changed",
		Value:   func(c *Config) pflag.Value { return flagvalue.String(&c.PolicyFile) },
		section: topicsSection,
	},
	{
		Flag: "topics", Help: "topics.yaml `file`, or a directory of them; creates the topics and groups that are missing",
		Value:   func(c *Config) pflag.Value { return flagvalue.String(&c.TopicsFile) },
		section: topicsSection,
	},
	{
		Flag: "resize-settle", Help: "how long a resize allows clients for acting on a changed route",
		Value:     func(c *Config) pflag.Value { return flagvalue.Duration(&c.ResizeSettle) },
		byDefault: "1m", // clients ask for routes every 30 s, and act on them within another 20
		check:     (*Config).checkResizeSettle,
		section:   topicsSection,
	},
	{
		Flag: "order-conf-routes", Help: "put a topic's order conf in its route",
		Value:   func(c *Config) pflag.Value { return flagvalue.Bool(&c.OrderConfRoutes) },
		section: topicsSection,
	},
	{
		Flag: "retention", Help: "how long a new cluster keeps messages, such as 30d; later it can only lengthen that",
		Value:      func(c *Config) pflag.Value { return flagvalue.Duration(&c.Retention) },
		BrokerConf: BrokerConfKey{"fileReservedTime", confNumber(1, maxRetentionHours, "h")},
		byDefault:  human.FormatDuration(DefaultRetention), keepZero: true,
		// An absent flag takes the cluster's retention, while naming the default may lengthen it.
		resolve: func(c *Config, given bool) {
			if !given {
				c.Retention = 0
			}
		},
		check:   func(c *Config) error { return c.retentionFlags().Check() }, // covers --max-log-size too
		section: notShown,                                                    // the page has the cluster's value instead
	},
	{
		Flag: "max-log-size", Help: "a new cluster's cap on each broker's log, such as 50GiB; later it can only raise that (default: no cap)",
		Value: func(c *Config) pflag.Value { return flagvalue.Size(&c.MaxLogBytes) },
		// A zero field takes the cluster's cap, while a 0 that was typed asks for none.
		resolve: func(c *Config, given bool) {
			if given && c.MaxLogBytes == 0 {
				c.MaxLogBytes = catalog.NoLogCap
			}
		},
		section: notShown, // the page has the cluster's value instead
	},
	{
		Flag: "delay-levels", Help: "what a message's delay level stands for; retries start at the third",
		Value:      func(c *Config) pflag.Value { return flagvalue.Durations(&c.DelayLevels) },
		BrokerConf: BrokerConfKey{"messageDelayLevel", confDelayLevels},
		byDefault:  "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h", // the 18 that RocketMQ's clients count on
		check:      func(c *Config) error { return checkDelays(c.DelayLevels...) },
		section:    delaysSection,
	},
	{
		Flag: "transaction-timeout", Help: "how long a producer has to decide a transaction before it is asked",
		Value:      func(c *Config) pflag.Value { return flagvalue.Duration(&c.TransactionTimeout) },
		BrokerConf: BrokerConfKey{"transactionTimeOut", confNumber(1, math.MaxInt32, "ms")},
		byDefault:  "6s",
		check:      func(c *Config) error { return checkDelays(c.TransactionTimeout) },
		section:    transactionsSection,
	},
	{
		Flag: "transaction-check-interval", Help: "how often a producer is asked again about an undecided transaction",
		Value:      func(c *Config) pflag.Value { return flagvalue.Duration(&c.TransactionCheckInterval) },
		BrokerConf: BrokerConfKey{"transactionCheckInterval", confNumber(1, math.MaxInt32, "ms")},
		byDefault:  "30s",
		check:      func(c *Config) error { return checkDelays(c.TransactionCheckInterval) },
		section:    transactionsSection,
	},
	{
		Flag: "transaction-checks", Help: "how many times a producer is asked before its half message is set aside",
		Value:      func(c *Config) pflag.Value { return flagvalue.Count(&c.TransactionChecks) },
		BrokerConf: BrokerConfKey{"transactionCheckMax", confNumber(1, math.MaxInt32, "")},
		byDefault:  "15",
		check:      (*Config).checkTransactionChecks,
		section:    transactionsSection,
	},
	{
		Flag: "profiling", Help: "serve Go's profiles under /debug/pprof/ on the HTTP port",
		Value:   func(c *Config) pflag.Value { return flagvalue.Bool(&c.Profiling) },
		section: diagnosticsSection,
	},
	{
		Flag: "kafka-partitions", Help: "partitions of a topic that a Kafka client creates without a count",
		Value:     func(c *Config) pflag.Value { return flagvalue.Int(&c.KafkaPartitions) },
		byDefault: "1",
		check:     func(c *Config) error { return checkQueueCount("the default count of partitions", c.KafkaPartitions) },
		section:   autoCreateSection,
	},
}

// Declare adds the setting's flag to flags, bound to its field of c, and sets that field to the flag's default.
func (s Setting) Declare(flags *pflag.FlagSet, c *Config) {
	value := s.Value(c)
	flag := flags.VarPF(value, s.Flag, "", s.Help)
	if value.Type() == "bool" {
		flag.NoOptDefVal = "true"
	}
	if s.byDefault != "" {
		s.setDefault(c)
		flag.DefValue = s.byDefault
	}
}

// ResolveFlags completes a Config whose declared flags have all been set, from whatever source.
func (c *Config) ResolveFlags(flags *pflag.FlagSet) {
	for _, s := range Settings {
		if s.resolve != nil {
			s.resolve(c, flags.Changed(s.Flag))
		}
	}
}

func (s Setting) setDefault(c *Config) {
	if err := s.Value(c).Set(s.byDefault); err != nil {
		panic(fmt.Sprintf("the default of --%s: %v", s.Flag, err))
	}
}

// isZero reports whether the setting's field of c is unset.
func (s Setting) isZero(c *Config) bool { return s.Value(c).String() == s.Value(new(Config)).String() }
