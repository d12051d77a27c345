// Package floor is the least that any broker must do with a message: checksum
// it, append it to a file and acknowledge it. It opens no message and keeps no
// index, so its cost is what the machine charges for sockets and files.
package floor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
)

// bufferBytes bounds a batch, and so a frame.
const bufferBytes = 2 << 20

// A Protocol appends the replies to some whole frames, each of which starts with its length.
// An error ends the connection.
type Protocol func(replies, frames []byte) ([]byte, error)

// RocketMQ is the [Protocol] that acknowledges every frame unread.
func RocketMQ(replies, frames []byte) ([]byte, error) {
	n, _ := wholeFrames(frames)
	for range n {
		replies = append(replies, ack...)
	}
	return replies, nil
}

// ack answers every request of RocketMQ's. Its opaque is fixed, since finding the
// real one would be parsing. It has a real reply's fields, so that the kernel and
// the load generator work as hard for the floor as for a broker.
var ack = func() []byte {
	const header = `{"code":0,"extFields":{"queueId":"0","TRACE_ON":"true","MSG_REGION":"DefaultRegion",` +
		`"msgId":"7F00000100002A9F0000000000000000","queueOffset":"0"},` +
		`"flag":1,"language":"JAVA","opaque":0,"serializeTypeCurrentRPC":"JSON","version":513}`
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(header)))
	return append(frame, header...)
}()

// Serve stores and acknowledges the frames that arrive on ln until ctx ends or
// the log fails. It closes ln and every connection before it returns.
func Serve(ctx context.Context, ln net.Listener, log *Log, answer Protocol) error {
	var conns sync.WaitGroup
	defer conns.Wait()
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(serving, func() { _ = ln.Close() })

	for {
		conn, err := ln.Accept()
		if err != nil {
			_ = ln.Close()
			if ctx.Err() != nil {
				return nil
			}
			return errors.Join(context.Cause(serving), err)
		}
		conns.Go(func() {
			hangUp := func() { _ = conn.Close() }
			defer hangUp()
			defer context.AfterFunc(serving, hangUp)()
			if err := serveConn(conn, log, answer); err != nil {
				stop(err)
			}
		})
	}
}

// serveConn makes one read, one append and one write for each batch, and copies
// no whole frame in user space. Only the log's failure is an error: a client
// that hangs up or sends a bad or oversized frame just loses its connection.
func serveConn(conn net.Conn, log *Log, answer Protocol) error {
	entry := make([]byte, entryHeaderBytes+bufferBytes)
	buf := entry[entryHeaderBytes:]
	var replies []byte
	for filled := 0; filled < len(buf); {
		n, readErr := conn.Read(buf[filled:])
		if readErr != nil {
			break
		}
		filled += n
		frames, end := wholeFrames(buf[:filled])
		if frames == 0 {
			continue
		}
		if err := log.append(entry[:entryHeaderBytes+end]); err != nil {
			return fmt.Errorf("append to the log: %w", err)
		}
		var connErr error
		replies, connErr = answer(replies[:0], buf[:end])
		if connErr == nil {
			_, connErr = conn.Write(replies)
		}
		if connErr != nil {
			break
		}
		filled = copy(buf, buf[end:filled])
	}
	return nil
}

// wholeFrames counts the complete frames at the start of buf, and returns
// where the last one ends.
func wholeFrames(buf []byte) (frames, end int) {
	for len(buf)-end >= 4 {
		frameBytes := 4 + int64(binary.BigEndian.Uint32(buf[end:]))
		if frameBytes > int64(len(buf)-end) {
			break
		}
		frames++
		end += int(frameBytes)
	}
	return frames, end
}
