package rawclient

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/history"
)

// ProducerGroup is the group of every producer.
const ProducerGroup = "senders"

// GroupOf returns the name of a topic's consumer group.
func GroupOf(topic string) string { return topic + "-readers" }

// Send builds the send of one message. Each property's name is followed by its value.
func Send(q history.Queue, id string, properties ...string) *remoting.Command {
	text := "UNIQ_KEY\x01" + id + "\x02"
	for pair := range slices.Chunk(properties, 2) {
		text += pair[0] + "\x01" + pair[1] + "\x02"
	}
	r := &remoting.Command{Code: remoting.SendMessageV2, Body: []byte(Body(id))}
	return r.With("a", ProducerGroup).With("b", q.Topic).WithInt("e", int64(q.Index)).With("i", text)
}

// SendBatch builds the send of several messages, which get consecutive offsets.
func SendBatch(q history.Queue, ids []string) *remoting.Command {
	const fixedBytes = 22
	r, be := &remoting.Command{Code: remoting.SendBatchMessage}, binary.BigEndian
	for _, id := range ids {
		body, properties := Body(id), "UNIQ_KEY\x01"+id+"\x02"
		r.Body = append(be.AppendUint32(r.Body, uint32(fixedBytes+len(body)+len(properties))), make([]byte, 12)...)
		r.Body = append(be.AppendUint32(r.Body, uint32(len(body))), body...)
		r.Body = append(be.AppendUint16(r.Body, uint16(len(properties))), properties...)
	}
	return r.With("a", ProducerGroup).With("b", q.Topic).WithInt("e", int64(q.Index)).With("m", "true")
}

// A Decision is what a producer says of a transaction.
type Decision int64

// The numbers are the protocol's.
const (
	Undecided Decision = 0
	Commit    Decision = 8
	Rollback  Decision = 12
)

// EndTransaction builds a decision on the half message at a position.
func EndTransaction(id string, position int64, d Decision) *remoting.Command {
	r := &remoting.Command{Code: remoting.EndTransaction}
	return r.With("producerGroup", ProducerGroup).With("msgId", id).WithInt("commitLogOffset", position).WithInt("commitOrRollback", int64(d))
}

// ProducerHeartbeat builds the heartbeat after which the broker may send a connection checks.
func ProducerHeartbeat() *remoting.Command {
	return &remoting.Command{Code: remoting.Heartbeat, Body: fmt.Appendf(nil, `{"clientID":"producer","producerDataSet":[{"groupName":%q}]}`, ProducerGroup)}
}

// AboutQueue builds a request of a queue's consumer group.
func AboutQueue(code int32, q history.Queue) *remoting.Command {
	r := &remoting.Command{Code: code}
	return r.With("consumerGroup", GroupOf(q.Topic)).With("topic", q.Topic).WithInt("queueId", int64(q.Index))
}

// Pull builds a pull that waits for a message for some milliseconds.
func Pull(from history.Place, maxMessages, waitMillis int64) *remoting.Command {
	const mayWait, carriesSubscription = 2, 4
	return AboutQueue(remoting.PullMessage, from.Queue).WithInt("queueOffset", from.Offset).WithInt("maxMsgNums", maxMessages).
		WithInt("sysFlag", mayWait|carriesSubscription).WithInt("suspendTimeoutMillis", waitMillis).With("subscription", "*")
}

// CommitOffset builds a commit that is answered once it is stored.
func CommitOffset(at history.Place) *remoting.Command {
	return AboutQueue(remoting.UpdateConsumerOffset, at.Queue).WithInt("commitOffset", at.Offset)
}

// Lock builds a request to lock or to unlock a queue.
func Lock(code int32, q history.Queue, holder string) *remoting.Command {
	return &remoting.Command{Code: code, Body: fmt.Appendf(nil,
		`{"consumerGroup":%q,"clientId":%q,"mqSet":[{"topic":%q,"brokerName":%q,"queueId":%d}]}`, GroupOf(q.Topic), holder, q.Topic, q.Broker, q.Index)}
}
