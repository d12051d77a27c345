// Package replicatest connects a group's replicas in memory, for tests.
package replicatest

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
)

// A Receiver is a replica.
type Receiver interface {
	Receive(from uint64, message []byte) error
	ReceiveSnapshot(net.Conn) error
	ServeRepair(net.Conn) error
}

// A Network delivers each node's messages in order. Its zero value is ready for use.
type Network struct {
	running sync.WaitGroup

	mu     sync.Mutex
	nodes  map[uint64]node
	passes func(from, to uint64, message []byte) bool
}

type node struct {
	Receiver
	inbox chan func()
}

// Attach delivers a node's messages to a receiver, replacing any earlier receiver.
func (n *Network) Attach(id uint64, to Receiver) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.nodes == nil {
		n.nodes = map[uint64]node{}
	}
	inbox := n.nodes[id].inbox
	if inbox == nil {
		inbox = make(chan func(), 1024)
		n.running.Go(func() {
			for deliver := range inbox {
				deliver()
			}
		})
	}
	n.nodes[id] = node{to, inbox}
}

// Filter drops the messages for which passes returns false. Opening a stream counts as a nil message. A
// nil filter drops nothing.
func (n *Network) Filter(passes func(from, to uint64, message []byte) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.passes = passes
}

// Isolate sets a filter that cuts one node off.
func (n *Network) Isolate(id uint64) {
	n.Filter(func(from, to uint64, _ []byte) bool { return from != id && to != id })
}

// Close waits for the deliveries to end. The receivers are closed first.
func (n *Network) Close() {
	n.mu.Lock()
	for _, node := range n.nodes {
		close(node.inbox)
	}
	n.nodes = nil
	n.mu.Unlock()
	n.running.Wait()
}

// A Transport is one node's way to the others.
type Transport struct {
	*Network
	From uint64
}

// reach needs t.mu held.
func (t Transport) reach(to uint64, message []byte) (node, bool) {
	node, attached := t.nodes[to]
	return node, attached && (t.passes == nil || t.passes(t.From, to, message))
}

// Send implements replica.Transport.
func (t Transport) Send(to uint64, message []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	node, reached := t.reach(to, message)
	if !reached || len(node.inbox) == cap(node.inbox) {
		return false
	}
	node.inbox <- func() { _ = node.Receive(t.From, message) }
	return true
}

// Stream implements replica.Transport.
func (t Transport) Stream(_ context.Context, to uint64) (net.Conn, error) {
	return t.connect(to, Receiver.ReceiveSnapshot)
}

// Repair implements replica.Transport.
func (t Transport) Repair(_ context.Context, to uint64) (net.Conn, error) {
	return t.connect(to, Receiver.ServeRepair)
}

// Nodes implements replica.Transport.
func (t Transport) Nodes() []uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.nodes)), func(id uint64) bool { return id == t.From })
}

func (t Transport) connect(to uint64, serve func(Receiver, net.Conn) error) (net.Conn, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	node, reached := t.reach(to, nil)
	if !reached {
		return nil, errors.New("the node cannot be reached")
	}
	near, far := net.Pipe()
	t.running.Go(func() {
		_ = serve(node.Receiver, far) // the caller learns of a failure
		_ = far.Close()
	})
	return near, nil
}
