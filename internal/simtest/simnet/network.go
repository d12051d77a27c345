// Package simnet is a TCP network in memory, for running whole nodes in a testing/synctest bubble.
//
// It has bounded buffers, deadlines, half-close, resets, delays and partitions. Every wait is on a
// [sync.Cond], so the bubble's clock advances past it. Delivery takes no time by default, and there is no
// TCP keep-alive: a connection across a cut link stays open until one end gives up.
//
// Addresses are flat. 127.0.0.1 and 127.0.0.2 are two hosts like any others, which lets a
// cluster run on loopback addresses, where a node asks for no credentials.
package simnet

import (
	"net/netip"
	"sync"
	"time"
)

// DefaultBufferBytes is how much a connection holds, each way, before a write waits for the reader.
const DefaultBufferBytes = 256 << 10

// A Network is a set of hosts and the links between them. It is safe for concurrent use. A
// network that is made in a bubble must be used only there.
type Network struct {
	mu          sync.Mutex // guards every host, listener and connection too
	linkHealed  sync.Cond  // wakes the dials that wait at a cut link
	hosts       map[netip.Addr]*Host
	names       map[string][]netip.Addr
	cut         map[link]bool
	isolated    map[netip.Addr]bool
	delays      map[link]time.Duration
	latency     time.Duration
	stalled     map[*pipe]bool // the pipes that hold something back at a cut link
	bufferBytes int
}

// A link is one direction between two hosts.
type link struct{ from, to netip.Addr }

// New returns a network on which every host reaches every other, and "localhost" is 127.0.0.1.
func New() *Network {
	n := &Network{
		hosts:       map[netip.Addr]*Host{},
		names:       map[string][]netip.Addr{},
		cut:         map[link]bool{},
		isolated:    map[netip.Addr]bool{},
		delays:      map[link]time.Duration{},
		stalled:     map[*pipe]bool{},
		bufferBytes: DefaultBufferBytes,
	}
	n.linkHealed.L = &n.mu
	n.SetName("localhost", "127.0.0.1")
	return n
}

// Host returns the host with an IP address, and creates it at first use and after [Host.Crash].
// Like every method that takes an IP address, it panics if that is malformed.
func (n *Network) Host(ip string) *Host {
	addr := netip.MustParseAddr(ip)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hosts[addr] == nil {
		n.hosts[addr] = &Host{network: n, ip: addr, listeners: map[uint16]*listener{}, conns: map[*Conn]bool{}}
	}
	return n.hosts[addr]
}

// SetName makes a host name resolve to the given IP addresses. With none, it no longer resolves.
func (n *Network) SetName(name string, ips ...string) {
	var addrs []netip.Addr
	for _, ip := range ips {
		addrs = append(addrs, netip.MustParseAddr(ip))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[name] = addrs
}

// SetBufferBytes replaces [DefaultBufferBytes] for the connections that are made from now on.
func (n *Network) SetBufferBytes(bytes int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.bufferBytes = bytes
}

// SetLatency sets how long bytes, closes and resets take from one host to another. Connecting takes no time.
func (n *Network) SetLatency(latency time.Duration) {
	n.changeLinks(func() { n.latency = latency })
}

// Delay adds to the latency of one direction between two hosts, until the link heals.
func (n *Network) Delay(from, to string, delay time.Duration) {
	n.changeLinks(func() { n.delays[linkOf(from, to)] = delay })
}

// Cut drops the packets between two hosts, both ways. Neither host is told: dials and reads
// wait, and writes succeed until the buffer is full. What was written arrives once the link
// heals, as TCP would retransmit it.
func (n *Network) Cut(a, b string) {
	n.CutOneWay(a, b)
	n.CutOneWay(b, a)
}

// CutOneWay is [Network.Cut] for one direction. Open connections still carry bytes the other
// way, but no new one can be made by either host.
func (n *Network) CutOneWay(from, to string) {
	n.changeLinks(func() { n.cut[linkOf(from, to)] = true })
}

// Heal undoes the cuts and delays between two hosts.
func (n *Network) Heal(a, b string) {
	n.changeLinks(func() {
		for _, l := range []link{linkOf(a, b), linkOf(b, a)} {
			delete(n.cut, l)
			delete(n.delays, l)
		}
	})
}

// Isolate cuts a host off from every other host, present or future.
func (n *Network) Isolate(ip string) {
	n.changeLinks(func() { n.isolated[netip.MustParseAddr(ip)] = true })
}

// Rejoin undoes [Network.Isolate].
func (n *Network) Rejoin(ip string) {
	n.changeLinks(func() { delete(n.isolated, netip.MustParseAddr(ip)) })
}

// HealAll undoes every cut, delay and isolation.
func (n *Network) HealAll() {
	n.changeLinks(func() {
		clear(n.cut)
		clear(n.delays)
		clear(n.isolated)
	})
}

func linkOf(from, to string) link { return link{netip.MustParseAddr(from), netip.MustParseAddr(to)} }

func (n *Network) changeLinks(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	for p := range n.stalled {
		if n.carries(p.link) {
			p.deliver()
		}
	}
	n.linkHealed.Broadcast()
}

func (n *Network) carries(l link) bool {
	return l.from == l.to || !n.cut[l] && !n.isolated[l.from] && !n.isolated[l.to]
}

func (n *Network) delayOf(l link) time.Duration {
	if l.from == l.to {
		return 0
	}
	return n.latency + n.delays[l]
}

// wake is for timers and contexts, which end a wait without holding the lock.
func (n *Network) wake(waiters *sync.Cond) {
	n.mu.Lock()
	defer n.mu.Unlock()
	waiters.Broadcast()
}
