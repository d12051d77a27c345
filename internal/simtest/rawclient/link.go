// Package rawclient speaks RocketMQ's and Kafka's protocols for tests that inject faults. Its clients pipeline and
// never retry, so the caller knows what was sent and what was answered. None is safe for concurrent use.
package rawclient

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

const maxFrameBytes = 16 << 20

// A Link is a connection that is made when it is needed, and dropped at the first error.
type Link struct {
	Dial        func() (net.Conn, error)
	Timeout     time.Duration // for all the answers to a pipeline
	Connections int           // how many it has made

	conn net.Conn
	in   bufio.Reader
}

// Close drops the connection, if there is one.
func (l *Link) Close() {
	if l.conn != nil {
		_ = l.conn.Close()
		l.conn = nil
	}
}

// exchange writes requests, and then passes each frame to take until that has had enough or something fails.
func (l *Link) exchange(requests []byte, take func(frame []byte) (enough bool, err error)) {
	if len(requests) == 0 || !l.connect() {
		return
	}
	err := l.conn.SetDeadline(time.Now().Add(l.Timeout))
	if err == nil {
		_, err = l.conn.Write(requests)
	}
	for enough := false; err == nil && !enough; {
		var frame []byte
		frame, err = l.readFrame()
		if err == nil {
			enough, err = take(frame)
		}
	}
	if err != nil {
		l.Close()
	}
}

func (l *Link) connect() bool {
	if l.conn != nil {
		return true
	}
	conn, err := l.Dial()
	if err != nil {
		return false
	}
	l.conn = conn
	l.in.Reset(conn)
	l.Connections++
	return true
}

// readFrame reads a size and that many bytes, which is a frame in both protocols.
func (l *Link) readFrame() ([]byte, error) {
	var size uint32
	if err := binary.Read(&l.in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < 4 || size > maxFrameBytes {
		return nil, fmt.Errorf("a frame claims %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(&l.in, frame)
	return frame, err
}

// Body returns the body of the message with an id, which lets a reader tell whether it has changed.
func Body(id string) string { return strings.Repeat("<"+id+">", 6) }

// A Record is a message that was read. If its body is no [Body], the ID says so and has the whole body.
type Record struct {
	Offset int64
	ID     string
}

func recordOf(offset int64, body []byte) Record {
	text := string(body)
	id, _, _ := strings.Cut(strings.TrimPrefix(text, "<"), ">")
	if text != Body(id) {
		id = "garbled " + text
	}
	return Record{offset, id}
}
