package rawclient

import (
	"encoding/binary"
	"encoding/json"
	"strconv"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
)

// RocketMQ is a client of a broker's port.
type RocketMQ struct {
	Link
	// Decide, if set, answers the broker's checks of transactions. The client sees them only while it waits for answers.
	Decide func(id string) Decision

	opaque int32
}

// An Answer is a response. A nil Answer is one that did not come.
type Answer struct {
	Code, Opaque, Flag int32
	Remark             string
	Fields             map[string]string `json:"extFields"`
	Body               []byte            `json:"-"`
}

// Is reports whether there was an answer, and with this code.
func (a *Answer) Is(code int32) bool { return a != nil && a.Code == code }

// Number returns a numeric field, or 0.
func (a *Answer) Number(name string) int64 {
	n, _ := strconv.ParseInt(a.Fields[name], 10, 64)
	return n
}

// Outcome returns what the answer to a write says.
func (a *Answer) Outcome() history.Outcome {
	switch {
	case a == nil:
		return history.Unknown
	case a.Code == remoting.Success:
		return history.Acknowledged
	}
	return history.Refused
}

// Position returns the position in the offset id that a send was acknowledged with.
func (a *Answer) Position() int64 {
	id := a.Fields["msgId"]
	position, _ := strconv.ParseInt(id[max(len(id)-16, 0):], 16, 64) // if there is none, nothing is found at 0
	return position
}

// Records returns the messages of a pull's answer. What cannot be parsed becomes a record that nobody sent.
func (a *Answer) Records() (records []Record) {
	const offsetAt, bodyAt = 20, 84 // with IPv4 hosts
	for rest := a.Body; len(rest) > 0; {
		body, _, ok := remoting.CutSized(rest[min(bodyAt, len(rest)):], 4)
		if !ok {
			return append(records, recordOf(-1, rest))
		}
		records = append(records, recordOf(int64(binary.BigEndian.Uint64(rest[offsetAt:])), body))
		rest = rest[min(max(int(binary.BigEndian.Uint32(rest)), bodyAt), len(rest)):]
	}
	return records
}

// Call sends a request and waits for its answer.
func (c *RocketMQ) Call(request *remoting.Command) *Answer { return c.Pipeline(request)[0] }

// Pipeline sends requests without waiting between them, and returns an answer for each.
func (c *RocketMQ) Pipeline(requests ...*remoting.Command) []*Answer {
	var encoded []byte
	first := c.opaque + 1
	for _, request := range requests {
		c.opaque++
		request.Opaque = c.opaque
		encoded = request.Append(encoded)
	}
	answers, waiting := make([]*Answer, len(requests)), len(requests)
	c.exchange(encoded, func(frame []byte) (bool, error) {
		a, err := decodeAnswer(frame)
		switch {
		case err != nil:
		case a.Flag&remoting.FlagResponse != 0:
			answers[a.Opaque-first] = a
			waiting--
		case a.Code == remoting.CheckTransactionState && c.Decide != nil:
			id := a.Fields["msgId"]
			reply := EndTransaction(id, a.Number("commitLogOffset"), c.Decide(id))
			reply.Flag = remoting.FlagOneway
			_, err = c.conn.Write(reply.Append(nil))
		}
		return waiting == 0, err
	})
	return answers
}

func decodeAnswer(frame []byte) (*Answer, error) {
	// The first byte of the header's size is its encoding, which is 0 for JSON.
	header, body, ok := remoting.CutSized(frame, 4)
	if !ok {
		return nil, remoting.ErrMalformed
	}
	a := &Answer{Body: body}
	return a, json.Unmarshal(header, a)
}
