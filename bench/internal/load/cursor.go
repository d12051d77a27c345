package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// Where a pulled record keeps the fields that are checked, with IPv4 hosts.
const (
	recordQueueAt     = 12
	recordOffsetAt    = 20
	recordBodyBytesAt = 84
	recordBodyAt      = recordBodyBytesAt + 4
	minRecordBytes    = recordBodyAt + BodyBytes
)

// cursor is a reader's place in a queue: 0 <= next <= end.
type cursor struct {
	queue     int
	next, end int64
	bodyBytes int
	onlyRare  bool // so it passes over messages
	received  int64
	onBody    func([]byte) // may be nil
}

// take moves past a message, which must be the very one that comes next. Its labels are whatever holds its tag.
func (c *cursor) take(queue int, offset int64, body, labels []byte) error {
	switch {
	case queue != c.queue || offset < c.next || offset > c.next && !c.onlyRare:
		return fmt.Errorf("got queue %d offset %d", queue, offset)
	case offset >= c.end:
		return errors.New("got a message past the queue's end")
	case len(body) != c.bodyBytes:
		return fmt.Errorf("got a body of %d bytes", len(body))
	case c.onlyRare && !bytes.Contains(labels, []byte(rareTag)):
		return fmt.Errorf("offset %d lacks the tag %s", offset, rareTag)
	}
	c.next, c.received = offset+1, c.received+1
	if c.onBody != nil {
		c.onBody(body)
	}
	return nil
}

// advance moves past the records of a pull's reply.
func (c *cursor) advance(r reply) error {
	if r.code == codeSuccess && len(r.body) == 0 {
		return errors.New("a successful pull holds no message")
	}
	for records := r.body; len(records) > 0; {
		if len(records) < recordBodyAt+c.bodyBytes {
			return fmt.Errorf("a record is cut short at %d bytes", len(records))
		}
		var (
			recordBytes = int64(binary.BigEndian.Uint32(records))
			queue       = int(binary.BigEndian.Uint32(records[recordQueueAt:]))
			offset      = int64(binary.BigEndian.Uint64(records[recordOffsetAt:]))
			bodyEnd     = recordBodyAt + int64(binary.BigEndian.Uint32(records[recordBodyBytesAt:]))
		)
		if recordBytes < bodyEnd || recordBytes > int64(len(records)) {
			return fmt.Errorf("a record claims %d bytes of the %d left", recordBytes, len(records))
		}
		if err := c.take(queue, offset, records[recordBodyAt:bodyEnd], records[bodyEnd:recordBytes]); err != nil {
			return err
		}
		records = records[recordBytes:]
	}
	next, _ := r.number(`"nextBeginOffset":"`)
	if next < c.next || next > c.end || next > c.next && !c.onlyRare {
		return fmt.Errorf("told to go on from offset %d", next)
	}
	c.next = next
	return nil
}
