package simnet

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// pipeState is what the sending end of a pipe has done, besides writing.
type pipeState uint8

const (
	open       pipeState = iota
	halfClosed           // it will write no more
	closed               // nor read; a write to it is answered with a reset
	reset
)

// A pipe is one direction of a connection.
type pipe struct {
	network  *Network
	link     link
	reverse  *pipe
	readable sync.Cond // wakes the reader
	writable sync.Cond // wakes the writers
	capacity int

	buffer    bytes.Buffer
	readBytes int // all that has left the buffer
	state     pipeState
	// What the receiving end knows, which lags behind while the link is cut or slow.
	arrivedBytes int
	arrivedState pipeState
}

func (n *Network) newPipe(l link) *pipe {
	p := &pipe{network: n, link: l, capacity: n.bufferBytes}
	p.readable.L, p.writable.L = &n.mu, &n.mu
	return p
}

// deliver passes on what was sent, after the link's delay.
func (p *pipe) deliver() {
	n, sentBytes, state := p.network, p.readBytes+p.buffer.Len(), p.state
	delete(n.stalled, p)
	delay := n.delayOf(p.link)
	if delay == 0 {
		p.arrive(sentBytes, state)
		return
	}
	time.AfterFunc(delay, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		p.arrive(sentBytes, state)
	})
}

// arrive tells the receiving end of the stream up to a byte, unless the link is cut. A delivery
// that overtakes an earlier one brings that one's bytes too, so the stream stays in order.
func (p *pipe) arrive(sentBytes int, state pipeState) {
	if !p.network.carries(p.link) {
		p.network.stalled[p] = true
		return
	}
	p.arrivedBytes = max(p.arrivedBytes, min(sentBytes-p.readBytes, p.buffer.Len()))
	p.arrivedState = max(p.arrivedState, state)
	p.readable.Broadcast()
	if state != open {
		p.reverse.writable.Broadcast() // a writer that waits for room must see that none will come
	}
}

func (p *pipe) end(state pipeState) {
	p.state = max(p.state, state)
	p.deliver()
}

// A Conn is one end of a connection. Its errors are those of a [*net.TCPConn] on Linux.
type Conn struct {
	host          *Host
	local, remote netip.AddrPort
	in, out       *pipe

	readDeadline, writeDeadline time.Time
	writing                     bool // a write is under way, and the next must not interleave with it
	closed                      bool
	broken                      bool // a write was answered with a reset
}

// Read implements [net.Conn]. The bytes that arrived before a reset can still be read.
func (c *Conn) Read(p []byte) (int, error) {
	n := c.host.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, c.opError("read", net.ErrClosed)
		case expired(c.readDeadline):
			return 0, c.opError("read", os.ErrDeadlineExceeded)
		case c.out.state == reset:
			return 0, c.opError("read", os.NewSyscallError("read", syscall.ECONNRESET))
		case c.in.arrivedBytes > 0 || len(p) == 0:
			count := copy(p, c.in.buffer.Next(min(len(p), c.in.arrivedBytes)))
			c.in.arrivedBytes -= count
			c.in.readBytes += count
			c.in.writable.Broadcast()
			return count, nil
		case c.in.arrivedState == reset:
			return 0, c.opError("read", os.NewSyscallError("read", syscall.ECONNRESET))
		case c.in.arrivedState != open:
			return 0, io.EOF
		}
		n.wait(&c.in.readable, c.readDeadline)
	}
}

// Write implements [net.Conn]. As in TCP, the first write after the other end has closed is
// lost without an error.
func (c *Conn) Write(p []byte) (int, error) {
	n := c.host.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for c.writing {
		c.out.writable.Wait() // the write in front has the same deadline
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.out.writable.Broadcast()
	}()
	for written := 0; ; {
		switch {
		case c.closed:
			return written, c.opError("write", net.ErrClosed)
		case expired(c.writeDeadline):
			return written, c.opError("write", os.ErrDeadlineExceeded)
		case c.out.state == reset || c.in.arrivedState == reset:
			return written, c.opError("write", os.NewSyscallError("write", syscall.ECONNRESET))
		case c.out.state != open || c.broken:
			return written, c.opError("write", os.NewSyscallError("write", syscall.EPIPE))
		case c.in.arrivedState == closed:
			c.broken = true
			return len(p), nil
		}
		count := min(len(p)-written, c.out.capacity-c.out.buffer.Len())
		if count > 0 {
			c.out.buffer.Write(p[written : written+count])
			c.out.deliver()
			written += count
		}
		if written == len(p) {
			return written, nil
		}
		n.wait(&c.out.writable, c.writeDeadline)
	}
}

// CloseWrite ends this direction only: the other end reads [io.EOF], and can still write.
func (c *Conn) CloseWrite() error {
	return c.update("close", func() { c.out.end(halfClosed) })
}

// Close implements [net.Conn]. As in TCP, closing with bytes unread resets the connection.
func (c *Conn) Close() error {
	return c.update("close", func() {
		c.closed = true
		delete(c.host.conns, c)
		if c.in.arrivedBytes > 0 {
			c.reset()
		} else {
			c.out.end(closed)
		}
	})
}

// Reset aborts the connection, so that reads and writes fail at both ends.
func (c *Conn) Reset() {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	c.reset()
}

func (c *Conn) reset() {
	delete(c.host.conns, c)
	c.out.buffer.Truncate(c.out.arrivedBytes) // what has yet to arrive is never retransmitted
	c.out.end(reset)
	c.in.readable.Broadcast()
	c.out.writable.Broadcast()
}

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline, c.writeDeadline = t, t })
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline = t })
}

// SetWriteDeadline implements [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.update("set", func() { c.writeDeadline = t })
}

// LocalAddr implements [net.Conn].
func (c *Conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.local) }

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

// update changes an open connection, and has its waiting reads and writes look again.
func (c *Conn) update(op string, change func()) error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	if c.closed {
		return c.opError(op, net.ErrClosed)
	}
	readDeadline := c.readDeadline
	change()
	if c.closed || !c.readDeadline.Equal(readDeadline) {
		c.in.readable.Broadcast()
	}
	c.out.writable.Broadcast()
	return nil
}

func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// wait releases the network's lock until waiters is signalled or the deadline, if any, passes.
func (n *Network) wait(waiters *sync.Cond, deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() { n.wake(waiters) }).Stop()
	}
	waiters.Wait()
}

func expired(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }
