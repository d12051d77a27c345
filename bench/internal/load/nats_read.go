package load

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// natsWindow is how many messages NATS's Go client has asked for at a time. It asks again at half.
// Large messages are held to natsWindowBytes, since NATS drops a client that is 64 MiB behind.
const natsWindow, natsWindowBytes = 500, 8 << 20

// A natsMember reads its streams through pull consumers at their cheapest: in memory, and with no acknowledgements.
type natsMember struct {
	conn   natsConn
	unread map[int]*natsCursor // by queue
	half   int64               // of a window
}

type natsCursor struct {
	*cursor
	askForHalf []byte // a request
}

// joinNATS creates a member's consumers, and returns its reading.
func (g Group) joinNATS(c *conn, _ int, _ time.Time, share map[int]*cursor) (func() error, error) {
	m := natsMember{natsConn{c}, map[int]*natsCursor{}, int64(min(natsWindow, natsWindowBytes/g.bodyBytes()) / 2)}
	for queue, at := range share {
		stream, filter := streamName(g.Topic, queue), ""
		if g.OnlyRare {
			filter = subjectOf(g.Topic, queue, rareTag)
		}
		consumer, err := m.conn.ask("CONSUMER.CREATE."+stream, fmt.Sprintf(`{"stream_name":%q,"config":{"filter_subject":%q,`+
			`"deliver_policy":"by_start_sequence","opt_start_seq":%d,"ack_policy":"none","mem_storage":true}}`, stream, filter, at.next+1))
		if err != nil {
			return nil, err
		}
		inbox := fmt.Sprint(m.conn.inbox(), ".", queue)
		if _, err := fmt.Fprintf(c, "SUB %s %d\r\n", inbox, queue); err != nil {
			return nil, err
		}
		next := "$JS.API.CONSUMER.MSG.NEXT." + stream + "." + consumer.Name
		m.unread[queue] = &natsCursor{at, appendPublish(nil, next, inbox, fmt.Append(nil, m.half))}
	}
	return m.run, nil
}

func (m natsMember) run() error {
	for _, c := range m.unread {
		if _, err := m.conn.Write(bytes.Repeat(c.askForHalf, 2)); err != nil {
			return err
		}
	}
	for len(m.unread) > 0 {
		message, err := m.conn.next()
		if err != nil {
			return err
		}
		c := m.unread[message.subscription]
		if c == nil {
			return fmt.Errorf("a message that was not asked for: %s", message.subject)
		}
		sequence, pending, err := placeInStream(message.replyTo)
		if err == nil {
			err = c.take(c.queue, sequence-1, message.payload, message.subject)
		}
		switch {
		case err != nil:
		case c.next == c.end || c.onlyRare && pending == 0:
			delete(m.unread, c.queue)
		case c.received%m.half == 0:
			err = m.conn.extendDeadline()
			if err == nil {
				_, err = m.conn.Write(c.askForHalf)
			}
		}
		if err != nil {
			return fmt.Errorf("read %s at offset %d: %w", message.subject, c.next, err)
		}
	}
	return nil
}

// placeInStream reads the subject for a message's acknowledgement, which ends in
//
//	.stream sequence.consumer sequence.time.messages pending
func placeInStream(subject []byte) (sequence, pending int64, err error) {
	var fromLast [4][]byte
	for i := range fromLast {
		dot := bytes.LastIndexByte(subject, '.')
		subject, fromLast[i] = subject[:max(dot, 0)], subject[dot+1:]
	}
	sequence, badSequence := strconv.ParseInt(string(fromLast[3]), 10, 64)
	pending, badPending := strconv.ParseInt(string(fromLast[0]), 10, 64)
	return sequence, pending, errors.Join(badSequence, badPending)
}
