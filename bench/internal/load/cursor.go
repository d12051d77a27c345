package load

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Where a pulled record keeps the fields that are checked, with IPv4 hosts.
const (
	recordQueueAt     = 12
	recordOffsetAt    = 20
	recordBodyBytesAt = 84
	minRecordBytes    = recordBodyBytesAt + 4 + BodyBytes
)

// cursor is a reader's place in a queue: 0 <= next <= end.
type cursor struct {
	queue     int
	next, end int64
}

// advance moves past the records of a pull's reply, which must be the very
// ones that come next.
func (c *cursor) advance(r reply) error {
	if len(r.body) == 0 {
		return errors.New("a successful pull holds no message")
	}
	for records := r.body; len(records) > 0; c.next++ {
		if len(records) < minRecordBytes {
			return fmt.Errorf("a record is cut short at %d bytes", len(records))
		}
		var (
			recordBytes = int64(binary.BigEndian.Uint32(records))
			queue       = int(binary.BigEndian.Uint32(records[recordQueueAt:]))
			offset      = int64(binary.BigEndian.Uint64(records[recordOffsetAt:]))
			bodyBytes   = binary.BigEndian.Uint32(records[recordBodyBytesAt:])
		)
		switch {
		case recordBytes < minRecordBytes || recordBytes > int64(len(records)):
			return fmt.Errorf("a record claims %d bytes of the %d left", recordBytes, len(records))
		case queue != c.queue || offset != c.next:
			return fmt.Errorf("got queue %d offset %d", queue, offset)
		case offset >= c.end:
			return errors.New("got a message past the queue's end")
		case bodyBytes != BodyBytes:
			return fmt.Errorf("got a body of %d bytes", bodyBytes)
		}
		records = records[recordBytes:]
	}
	if next, _ := r.number(`"nextBeginOffset":"`); next != c.next {
		return fmt.Errorf("told to go on from offset %d", next)
	}
	return nil
}
