package simnode

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/simnet"
)

// DataDir is where a node keeps its data unless its configuration says otherwise.
const DataDir = "/data"

// The ports of `gantry serve`.
const (
	namesrvPort = 9876
	brokerPort  = 10911
	httpPort    = 9880
)

// A Node is a host with a disk, and the Gantry that runs on it.
type Node struct {
	// Node is that of the latest start. Its addresses stay valid while it is down.
	*node.Node
	// Sim is the network that the node is on.
	Sim *Cluster
	IP  string
	// Config and Disk are used by the next start, and may be replaced while the node is down.
	Config node.Config
	Disk   *disktest.FS
	// MayFailToClose excuses an error from the stop at the end of the test, such as a broken disk's.
	MayFailToClose bool

	host   *simnet.Host   // nil while the node is down
	killed sync.WaitGroup // the killed instances that are still closing
}

// Add adds a node with an empty disk, and does not start it. Its host is cfg.Listen if that is an
// IP address, and otherwise the next of 127.0.0.2, 127.0.0.3 and so on. A port that is zero becomes
// the default of `gantry serve`, so a restart keeps the addresses.
func (c *Cluster) Add(cfg node.Config) *Node {
	n := &Node{Sim: c, IP: fmt.Sprintf("127.0.0.%d", len(c.Nodes)+2), Disk: disktest.New()}
	if ip, err := netip.ParseAddr(cfg.Listen); err == nil && !ip.IsUnspecified() {
		n.IP = cfg.Listen
	}
	cfg.Listen = cmp.Or(cfg.Listen, n.IP)
	cfg.DataDir = cmp.Or(cfg.DataDir, DataDir)
	cfg.NamesrvPort = cmp.Or(cfg.NamesrvPort, namesrvPort)
	cfg.BrokerPort = cmp.Or(cfg.BrokerPort, brokerPort)
	cfg.HTTPPort = cmp.Or(cfg.HTTPPort, httpPort)
	cfg.PeerPort = cmp.Or(cfg.PeerPort, node.DefaultPeerPort)
	cfg.KafkaPort = cmp.Or(cfg.KafkaPort, node.DefaultKafkaPort)
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(&c.log, nil)).With("host", n.IP)
	}
	n.Config = cfg
	c.Nodes = append(c.Nodes, n)
	return n
}

// String returns the node's IP address.
func (n *Node) String() string { return n.IP }

func (n *Node) peerAddress() string { return net.JoinHostPort(n.IP, strconv.Itoa(n.Config.PeerPort)) }

// Start starts the node. In a cluster it may return before there is a leader.
func (n *Node) Start() {
	n.Sim.t.Helper()
	n.Sim.must(n.TryStart(n.Sim.t.Context()))
}

// TryStart is [Node.Start] for a start that may fail. It waits for other nodes for at most [WaitTimeout].
func (n *Node) TryStart(ctx context.Context) error {
	if n.IsRunning() {
		return fmt.Errorf("%v is running already", n)
	}
	ctx, cancel := context.WithTimeout(ctx, WaitTimeout)
	defer cancel()
	host := n.Sim.Net.Host(n.IP)
	cfg := n.Config
	cfg.FS, cfg.Network = n.Disk, host
	started, err := node.StartContext(ctx, cfg)
	if err != nil {
		return err
	}
	n.Node, n.host = started, host
	return nil
}

// Stop closes the node cleanly, if it runs.
func (n *Node) Stop() {
	n.Sim.t.Helper()
	n.Sim.must(n.TryStop())
}

// TryStop is [Node.Stop] for a stop that may fail.
func (n *Node) TryStop() error {
	if !n.IsRunning() {
		return nil
	}
	n.host = nil
	return n.Close()
}

// Restart stops the node cleanly, if it runs, and starts it.
func (n *Node) Restart() {
	n.Sim.t.Helper()
	n.Stop()
	n.Start()
}

// Kill ends the node at once, and keeps only what it had synced. Its connections are reset.
func (n *Node) Kill() { n.KillKeeping(0, 0) }

// KillKeeping is [Node.Kill] that also keeps about keepPercent of what was not synced, by the
// seed's choice. With 100 it is the kill of a process, and not a loss of power.
func (n *Node) KillKeeping(seed uint64, keepPercent int) {
	if keepPercent == 100 {
		n.KillLeaving((*disktest.FS).Kill)
		return
	}
	n.KillLeaving(func(d *disktest.FS) *disktest.FS { return d.PowerLoss(seed, keepPercent) })
}

// KillLeaving ends the node at once, and gives it the disk that leave makes of its own.
//
// The network goes first, so every promise that the node was heard to make precedes the copy of
// its disk. The old instance then closes, unheard, on a disk that nobody will read.
func (n *Node) KillLeaving(leave func(*disktest.FS) *disktest.FS) {
	if !n.IsRunning() {
		return
	}
	n.host.Crash()
	n.host = nil
	n.Disk = leave(n.Disk)
	dead := n.Node
	n.killed.Go(func() { _ = dead.Close() })
}

// IsRunning reports whether the node has been started, and not stopped or killed since.
func (n *Node) IsRunning() bool { return n.host != nil }

// IsLeader reports whether the node runs and believes that it leads its broker.
func (n *Node) IsLeader() bool {
	return n.IsRunning() && n.Cluster.LocalStatus().Broker.Role == cluster.Leader
}

// Ready returns why a send to the node would fail now, or nil. It is what /readyz reports.
func (n *Node) Ready() error {
	if !n.IsRunning() {
		return fmt.Errorf("%v is down", n)
	}
	return n.Cluster.Ready()
}

// API returns a new client of the node's HTTP API.
func (n *Node) API() *api.Client {
	n.Sim.t.Helper()
	client, err := api.NewClient(net.JoinHostPort(n.IP, strconv.Itoa(n.Config.HTTPPort)), "")
	n.Sim.must(err)
	client.UseNetwork(n.Sim.Client)
	return client
}

// Remoting connects a RocketMQ client to the node's broker port.
func (n *Node) Remoting() *remoting.Client {
	n.Sim.t.Helper()
	return n.Sim.Remoting(n.BrokerAddr)
}
