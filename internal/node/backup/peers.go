package backup

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// The node that takes a backup has a connection to one node of each other broker. That node captures its
// replica at once, and keeps it for as long as the connection lasts:
//
//	the other node:  description                chunk*  end
//	this node:                    order  held
//
// In place of any of its parts, the other node may send a failure.
const capturePurpose = "backup"

var (
	descriptionPart = command.Type{Kind: 'D', Version: 1} // JSON
	orderPart       = command.Type{Kind: 'O', Version: 1} // JSON
	heldPart        = command.Type{Kind: 'W', Version: 1} // a heldChunks
	endPart         = command.Type{Kind: 'E', Version: 1} // empty
)

const (
	// captureTimeout allows for a wait for a majority.
	captureTimeout = quorumTimeout + 5*time.Second
	// partTimeout is long, since the copies of all brokers take turns at the pace of the backup's reader.
	partTimeout = 4 * time.Minute
)

// A link is either end of such a connection.
type link struct {
	conn   net.Conn
	buffer []byte
}

func (l *link) write(t command.Type, body []byte) error {
	l.buffer = command.Append(l.buffer[:0], t, body)
	_ = l.conn.SetDeadline(time.Now().Add(partTimeout)) // if it is closed, the write says so
	_, err := l.conn.Write(l.buffer)
	return err
}

func (l *link) writeJSON(t command.Type, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return l.write(t, body)
}

// read returns a body that is valid until the link is next used.
func (l *link) read(timeout time.Duration) (command.Type, []byte, error) {
	_ = l.conn.SetDeadline(time.Now().Add(timeout))
	t, body, err := command.Read(l.conn, &l.buffer, maxPartBytes)
	if err == nil && t == failurePart {
		err = errors.New(string(body))
	}
	return t, body, err
}

func (l *link) expect(want command.Type, timeout time.Duration) ([]byte, error) {
	t, body, err := l.read(timeout)
	if err == nil && t != want {
		err = t.Unknown()
	}
	return body, err
}

func (l *link) expectJSON(want command.Type, timeout time.Duration, into any) error {
	body, err := l.expect(want, timeout)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (s *Service) captureRemote(ctx context.Context, node peer.ID, broker string) (*capture, error) {
	conn, err := s.cfg.Network.Dial(ctx, node, capturePurpose, struct{}{})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	c, l := &capture{broker: broker, remote: conn}, &link{conn: conn}
	if err := l.expectJSON(descriptionPart, captureTimeout, &c.description); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// relayChunks passes on the chunks of another node's capture.
func relayChunks(ctx context.Context, conn net.Conn, o order, write replica.PartWriter) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := (&link{conn: conn}).writeOrder(o); err != nil {
		return err
	}
	for l := (&link{conn: conn}); ; {
		t, body, err := l.read(partTimeout)
		switch {
		case err != nil || t == endPart:
			return err
		case t != chunkPart:
			return t.Unknown()
		}
		if err := write(t, body); err != nil {
			return err
		}
	}
}

func (l *link) writeOrder(o order) error {
	if err := l.writeJSON(orderPart, o); err != nil {
		return err
	}
	return l.write(heldPart, o.held)
}

func (s *Service) servePeers() {
	peer.ServeStream(s.cfg.Network, capturePurpose, func(h peer.Hello, _ struct{}) (func(net.Conn), error) {
		return func(conn net.Conn) {
			defer context.AfterFunc(s.running, func() { _ = conn.Close() })()
			if err := s.serveCapture(conn); err != nil {
				s.cfg.Logger.Warn("could not copy the broker for a backup", "for", h.From, "error", err)
				_ = (&link{conn: conn}).write(failurePart, []byte(err.Error())) // the other node may be gone
			}
		}, nil
	})
}

func (s *Service) serveCapture(conn net.Conn) error {
	if err := s.takeSlot(); err != nil {
		return err
	}
	defer func() { <-s.slots }()
	c, err := s.captureOwnBroker(s.running)
	if err != nil {
		return err
	}
	defer c.close()
	// Each way has its own buffer, since the list of held chunks stays in the one that is read into.
	in, out := &link{conn: conn}, &link{conn: conn}
	if err := out.writeJSON(descriptionPart, c.description); err != nil {
		return err
	}
	var o order
	if in.expectJSON(orderPart, partTimeout, &o) != nil {
		return nil // the other node has chosen another replica, or has given up
	}
	o.held, err = in.expect(heldPart, partTimeout)
	if err == nil {
		err = c.send(s.running, o, out.write)
	}
	if err != nil {
		return err
	}
	return out.write(endPart, nil)
}
