package simulator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/simnode"
)

// A machine is a host, its disk and its clock. One goroutine at a time may start it, stop it or touch its disk.
// Any may call leads and operate.
type machine struct {
	*simnode.Node
	broker      string
	log         *roundLog
	lostMessage bool // so its damage is beyond repair
	clockOffset atomic.Int64
	process     atomic.Pointer[process] // of the latest start
}

// A process is one run of a node.
type process struct {
	node atomic.Pointer[node.Node] // nil until it has started
	// killed is set before the disk is copied. The node runs on a little, but nothing that it does then counts.
	killed  atomic.Bool
	broker  string
	stopped atomic.Pointer[string] // the line of its log that asks for a restart
	log     *roundLog
}

func (p *process) Write(line []byte) (int, error) {
	if p.killed.Load() {
		return len(line), nil
	}
	if bytes.Contains(line, []byte("writes have stopped")) {
		p.stopped.Store(new(string(line)))
	}
	if bytes.Contains(line, []byte("a damaged message was set aside")) {
		seen := p.log.seen
		history.Add(seen, &seen.Salvages, history.Salvage{Broker: p.broker, At: seen.Now()})
	}
	return p.log.Write(line)
}

// stoppedFor reports whether the node has asked to be restarted, and for a cause with this text.
func (m *machine) stoppedFor(cause string) bool {
	line := m.process.Load().stopped.Load()
	return line != nil && strings.Contains(*line, cause)
}

// newMachine takes a node that has been added to the network and not yet started.
func (r *round) newMachine(n *simnode.Node) *machine {
	m := &machine{Node: n, broker: n.Config.BrokerName, log: &r.log}
	m.clockOffset.Store(r.clockAhead.Load())
	m.process.Store(&process{log: m.log})
	n.Config.Now = func() time.Time { return time.Now().Add(time.Duration(m.clockOffset.Load())) }
	n.Config.Monotonic = time.Now
	return m
}

func (m *machine) start() error { return m.startAs(context.Background(), m.newProcess()) }

func (m *machine) newProcess() *process {
	p := &process{broker: m.broker, log: m.log}
	m.process.Store(p)
	return p
}

func (m *machine) startAs(ctx context.Context, p *process) error {
	m.Config.Logger = slog.New(slog.NewTextHandler(p, nil)).With("host", m.IP)
	m.Sim.Net.Rejoin(m.IP)
	if err := m.TryStart(ctx); err != nil {
		return fmt.Errorf("%v does not start: %w", m, err)
	}
	p.node.Store(m.Node.Node)
	return nil
}

func startAll(machines ...*machine) error {
	return inParallel(len(machines), func(i int) error { return machines[i].start() })
}

// stop closes the node cleanly.
func (m *machine) stop() error {
	m.process.Load().node.Store(nil)
	return m.TryStop()
}

// unplug makes sure that nobody hears of the node again. It is safe on any goroutine.
func (m *machine) unplug() {
	m.process.Load().killed.Store(true)
	m.Sim.Net.Host(m.IP).Crash()
}

// killLeaving ends a node, if it runs, and gives the machine another disk.
func (m *machine) killLeaving(left *disktest.FS) {
	m.unplug()
	m.KillLeaving(func(*disktest.FS) *disktest.FS { return left })
	m.Disk = left
}

// discard ends a node, and empties its disk.
func (m *machine) discard() { m.killLeaving(disktest.New()) }

// running returns the machine's node, or nil while it is down.
func (m *machine) running() *node.Node {
	if p := m.process.Load(); !p.killed.Load() {
		return p.node.Load()
	}
	return nil
}

// leads reports whether the node believes that it leads its broker.
func (m *machine) leads() bool {
	n := m.running()
	return n != nil && n.Cluster.LocalStatus().Broker.Role == cluster.Leader
}

var (
	errDown   = errors.New("the node is down")
	errKilled = errors.New("the node was killed before it answered")
)

// operate makes an operator's request by a direct call, which costs far less than HTTP.
func (m *machine) operate(request func(context.Context, *admin.Operator) error) error {
	p := m.process.Load()
	n := p.node.Load()
	if n == nil || p.killed.Load() {
		return errDown
	}
	ctx, cancel := context.WithTimeout(context.Background(), recoveryTimeout/4)
	defer cancel()
	// Without an address, two nodes' changes at one instant could be the same bytes, which each takes for its own.
	caller := n.Authorizer.Trusted(meta.Origin{Via: meta.ViaHTTP, Address: m.IP})
	err := request(ctx, n.Admin.As(&caller))
	if p.killed.Load() {
		return errKilled
	}
	return err
}
