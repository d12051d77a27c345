package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/transport/conns"
)

const (
	// A link drops a message that would take its queue past maxQueuedBytes, unless the queue is empty.
	maxQueuedBytes  = 32 << 20
	maxMessageBytes = 128 << 20
	// A link that cannot write for this long dials again.
	writeTimeout = 5 * time.Second
	redialDelay  = 100 * time.Millisecond
	// A link's connection is closed after this long without a message, and an idle call connection is not
	// used again. The receiver waits twice as long.
	idleTimeout = 30 * time.Second
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Channel carries one Raft group's messages, snapshots and repairs, over separate connections for each peer.
// Messages may be lost, and are otherwise delivered in order. On the wire each is a u32 length, a u32
// CRC-32C and its bytes. TCP's own checksum is too weak here: a follower would store an undetected error
// under a fresh, valid checksum.
type Channel struct {
	network *Network
	name    string

	mu    sync.Mutex
	links map[ID]*link
}

// Channel returns the sending end of a channel.
func (n *Network) Channel(name string) *Channel {
	return &Channel{network: n, name: name, links: map[ID]*link{}}
}

// A Receiver is what a channel delivers to.
type Receiver interface {
	Receive(from uint64, message []byte) error
	ReceiveSnapshot(net.Conn) error
	ServeRepair(net.Conn) error
}

// Deliver begins to pass on what the other nodes send.
func (c *Channel) Deliver(to Receiver) {
	log := c.network.cfg.Logger
	// Repairs are served first, which [Channel.Repair] relies on.
	ServeStream(c.network, c.name+"/repair", func(h Hello, _ struct{}) (func(net.Conn), error) {
		return func(conn net.Conn) {
			if err := to.ServeRepair(conn); err != nil {
				log.Debug("a peer's request for a repair has ended", "node", h.From, "group", c.name, "error", err)
			}
		}, nil
	})
	ServeStream(c.network, c.name+"/raft", func(h Hello, _ struct{}) (func(net.Conn), error) {
		return func(conn net.Conn) {
			log.Debug("a peer's messages have ended", "node", h.From, "group", c.name, "error", receive(conn, h.From, to))
		}, nil
	})
	ServeStream(c.network, c.name+"/snapshot", func(h Hello, _ struct{}) (func(net.Conn), error) {
		return func(conn net.Conn) {
			if err := to.ReceiveSnapshot(conn); err != nil {
				log.Warn("could not be refilled", "node", h.From, "group", c.name, "error", err)
			}
		}, nil
	})
}

func receive(conn net.Conn, from ID, to Receiver) error {
	r := bufio.NewReaderSize(conn, 16<<10)
	var header [8]byte
	var message []byte
	for {
		_ = conn.SetReadDeadline(time.Now().Add(2 * idleTimeout))
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return err
		}
		n := int(min(binary.LittleEndian.Uint32(header[:]), maxMessageBytes+1))
		if n > maxMessageBytes {
			return fmt.Errorf("a message is over the limit of %d bytes", maxMessageBytes)
		}
		message = slices.Grow(message[:0], n)[:n]
		if _, err := io.ReadFull(r, message); err != nil {
			return err
		}
		if crc32.Checksum(message, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
			return errors.New("a message's checksum does not match")
		}
		if err := to.Receive(uint64(from), message); err != nil {
			return err
		}
	}
}

// Stream connects to a node's [Receiver.ReceiveSnapshot].
func (c *Channel) Stream(ctx context.Context, to uint64) (net.Conn, error) {
	return c.network.Dial(ctx, ID(to), c.name+"/snapshot", struct{}{})
}

// Repair connects to a node's [Receiver.ServeRepair]. A node that takes Raft's messages and yet refuses
// runs a release without repairs, and the error is [errors.ErrUnsupported].
func (c *Channel) Repair(ctx context.Context, to uint64) (net.Conn, error) {
	dial := func(purpose string) (net.Conn, error) { return c.network.Dial(ctx, ID(to), c.name+purpose, struct{}{}) }
	conn, err := dial("/repair")
	if !isRefusal(err) {
		return conn, err
	}
	conn, err = dial("/raft")
	if err != nil {
		return nil, err
	}
	_ = conn.Close()
	conn, err = dial("/repair") // it may have been starting
	if isRefusal(err) {
		return nil, errors.ErrUnsupported
	}
	return conn, err
}

func isRefusal(err error) bool { return errors.As(err, new(*Refusal)) }

// Nodes lists the other nodes whose addresses are known.
func (c *Channel) Nodes() (ids []uint64) {
	for id := range c.network.cfg.Addresses.All() {
		if id != c.network.cfg.ID {
			ids = append(ids, uint64(id))
		}
	}
	return ids
}

// A link is the queue for one peer. Channel.mu guards it.
type link struct {
	queue  net.Buffers
	bytes  int
	down   bool // its last dial failed
	queued chan struct{}
}

// Send takes ownership of a message, and reports whether it may arrive. It never blocks.
func (c *Channel) Send(to uint64, message []byte) bool {
	header := binary.LittleEndian.AppendUint32(make([]byte, 0, 8), uint32(len(message)))
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(message, castagnoli))
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.links[ID(to)]
	if l == nil {
		l = &link{queued: make(chan struct{}, 1)}
		if !c.network.start(func(ctx context.Context) { c.runLink(ctx, ID(to), l) }) {
			return false
		}
		c.links[ID(to)] = l
	}
	if l.bytes > 0 && l.bytes+len(message) > maxQueuedBytes {
		return false
	}
	l.queue = append(l.queue, header, message)
	l.bytes += len(message)
	select {
	case l.queued <- struct{}{}:
	default:
	}
	return !l.down
}

// runLink writes a link's queue to its peer, until the link has been idle for idleTimeout.
func (c *Channel) runLink(ctx context.Context, to ID, l *link) {
	var conn net.Conn
	disconnect := func() {}
	defer func() { disconnect() }()
	idle := time.NewTimer(idleTimeout)
	defer idle.Stop()
	for {
		select {
		case <-l.queued:
			idle.Reset(idleTimeout)
		case <-idle.C:
			c.mu.Lock()
			delete(c.links, to)
			c.mu.Unlock()
			return
		case <-ctx.Done():
			return
		}
		var err error
		if conn == nil {
			conn, err = c.network.Dial(ctx, to, c.name+"/raft", struct{}{})
			if err == nil {
				disconnect = c.watch(to, conn)
			}
		}
		c.mu.Lock()
		queue := l.queue
		l.queue, l.bytes = nil, 0
		l.down = err != nil
		c.mu.Unlock()
		if err == nil {
			_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
			err = conns.WritePieces(conn, &queue)
		}
		if err != nil {
			disconnect()
			conn, disconnect = nil, func() {}
			select {
			case <-time.After(redialDelay):
			case <-ctx.Done():
			}
		}
	}
}

// watch closes a link's connection once the other end has closed it, or once the node's address has
// changed. Otherwise the next message would be lost without an error.
func (c *Channel) watch(to ID, conn net.Conn) (disconnect func()) {
	n := c.network
	done := make(chan struct{})
	unwatch := context.AfterFunc(n.tasks.Context(), func() { _ = conn.Close() })
	address := n.cfg.Addresses.Address(to)
	go func() {
		defer close(done)
		for address == n.cfg.Addresses.Address(to) {
			_ = conn.SetReadDeadline(time.Now().Add(time.Second))
			if _, err := conn.Read(make([]byte, 1)); !os.IsTimeout(err) {
				break
			}
		}
		_ = conn.Close()
	}()
	return func() {
		unwatch()
		_ = conn.Close()
		<-done
	}
}
