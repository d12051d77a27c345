package load

import (
	"bytes"
	"time"
)

// A natsLine publishes to the streams of one topic in turn. Its messages have no
// headers, so JetStream has no id to look up and no key to store.
type natsLine struct {
	conn     natsConn
	inbox    string
	topics   Topics
	shape    Shape
	subjects []map[string]string // by queue and tag
	bodies   []byte              // random, and used in turn
	place    int
	rare     int64
	out      []byte
}

func newNATSLine(c *conn, topics Topics, shape Shape, place int) (l *natsLine, err error) {
	l = &natsLine{conn: natsConn{c}, topics: topics, shape: shape, place: place, bodies: randomBytes(256 * shape.Bytes())}
	for queue := range topics.Queues {
		l.subjects = append(l.subjects, map[string]string{
			usualTag: subjectOf(topics.Names[0], queue, usualTag), rareTag: subjectOf(topics.Names[0], queue, rareTag),
		})
	}
	l.inbox, err = l.conn.greet()
	return l, err
}

func (l *natsLine) post(n int, stamp time.Time) error {
	l.out = l.out[:0]
	size := l.shape.Bytes()
	for range n {
		body, tag := l.bodies[l.place*size%len(l.bodies):][:size], l.shape.tagAt(l.place, l.topics)
		putTime(body, stamp)
		if tag == rareTag {
			l.rare++
		}
		l.out = appendPublish(l.out, l.subjects[l.place%len(l.subjects)][tag], l.inbox, body)
		l.place++
	}
	_, err := l.conn.Write(l.out)
	return err
}

func (l *natsLine) nextAnswer() (string, error) {
	m, err := l.conn.next()
	if err != nil || bytes.HasPrefix(m.payload, []byte(`{"stream":`)) {
		return "", err
	}
	return "the answer " + string(m.payload), nil
}

// hasAnswer may count an answer that has only begun to arrive, whose rest is then on its way.
func (l *natsLine) hasAnswer() bool   { return l.conn.in.Buffered() > 0 }
func (l *natsLine) rarePosted() int64 { return l.rare }
