package peer

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/gantrymq/gantry/internal/simtest/simnet"
	"github.com/gantrymq/gantry/internal/testkit"
)

// A receiver takes a message only when the test does, and echoes snapshots.
type receiver struct {
	ctx      context.Context
	messages chan []byte
}

func newReceiver(t *testing.T) receiver { return receiver{t.Context(), make(chan []byte)} }

func (r receiver) Receive(_ uint64, message []byte) error {
	select {
	case r.messages <- bytes.Clone(message):
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (r receiver) ServeRepair(conn net.Conn) error { return r.ReceiveSnapshot(conn) }

func (receiver) ReceiveSnapshot(conn net.Conn) error {
	_, err := io.CopyN(conn, conn, 4)
	return err
}

func listenFor(t *testing.T, host *simnet.Host, id ID) (*Network, receiver) {
	n, r := newNode(t, host, id, testCluster), newReceiver(t)
	n.Channel("group").Deliver(r)
	return n, r
}

// sendUntilReceived repeats a message, since a link may lose some.
func sendUntilReceived(t *testing.T, c *Channel, to uint64, r receiver) {
	t.Helper()
	testkit.Eventually(t, "a message arrives", func() bool {
		c.Send(to, []byte("again"))
		select {
		case <-r.messages:
			return true
		default:
			return false
		}
	})
}

func TestMessagesArriveInOrder(t *testing.T) {
	simulate(t, func(t *testing.T, host *simnet.Host) {
		server, r := listenFor(t, host, 1)
		c := newNode(t, host, 2, testCluster, server).Channel("group")
		message := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i*i*10) }
		for i := range 100 {
			if !c.Send(1, message(i)) {
				t.Fatalf("message %d was dropped", i)
			}
		}
		for i := range 100 {
			if got := <-r.messages; !bytes.Equal(got, message(i)) {
				t.Fatalf("message %d came as %d bytes", i, len(got))
			}
		}
	})
}

func TestSlowReceiverCostsABoundedQueueAndHoldsUpNothingElse(t *testing.T) {
	simulate(t, func(t *testing.T, host *simnet.Host) {
		slow, slowReceiver := listenFor(t, host, 1)
		quick, quickReceiver := listenFor(t, host, 3)
		c := newNode(t, host, 2, testCluster, slow, quick).Channel("group")
		message := make([]byte, 1<<20)
		// One queue's worth is being written, and the sockets hold some more.
		for taken := 0; c.Send(1, message); taken += len(message) {
			if taken > 4*maxQueuedBytes {
				t.Fatalf("%d bytes were taken for a node that reads none", taken)
			}
		}
		sendUntilReceived(t, c, 3, quickReceiver)
		conn, err := c.Stream(t.Context(), 1)
		must(t, err)
		_, err = conn.Write([]byte("rows"))
		must(t, err)
		if echo, err := io.ReadAll(conn); string(echo) != "rows" {
			t.Errorf("the snapshot's stream gave %q and %v", echo, err)
		}
		must(t, conn.Close())

		for len(<-slowReceiver.messages) == len(message) {
			c.Send(1, []byte("last"))
		}
	})
}

func TestLinkFollowsANodeThatComesBackElsewhere(t *testing.T) {
	simulate(t, func(t *testing.T, host *simnet.Host) {
		server, r := listenFor(t, host, 1)
		sender := newNode(t, host, 2, testCluster, server)
		c := sender.Channel("group")
		c.Send(1, nil)
		<-r.messages
		// The address stays this test's own, and answers as a node that is in no cluster.
		server.SetCluster(0)
		testkit.WantError(t, sender.Call(t.Context(), 1, "members", "", nil), "not in the cluster")

		server, r = listenFor(t, host, 1)
		testkit.Eventually(t, "the new address is taken", func() bool {
			sender.AddressBook().Suggest(1, server.Address())
			return sender.AddressBook().Address(1) == server.Address()
		})
		sendUntilReceived(t, c, 1, r)
		must(t, sender.Close())
		if c.Send(5, nil) {
			t.Error("a closed network took a message")
		}
	})
}

func TestBadMessageEndsItsConnection(t *testing.T) {
	for want, wire := range map[string][]byte{
		"over the limit": append(binary.LittleEndian.AppendUint32(nil, maxMessageBytes+1), 0, 0, 0, 0),
		"checksum":       {1, 0, 0, 0, 0, 0, 0, 0, 'a'},
	} {
		near, far := net.Pipe()
		go func() {
			_, _ = near.Write(wire)
			_ = near.Close()
		}()
		testkit.WantError(t, receive(far, 1, nil), want)
	}
}
