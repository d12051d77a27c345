package api

import (
	"time"
	"unicode/utf8"
)

// Text puts bytes in the first result if JSON can hold them as a string, and
// otherwise in the second, which it writes as base64. Nil leaves both out.
func Text(b []byte) (text *string, binary []byte) {
	switch {
	case b == nil:
		return nil, nil
	case utf8.Valid(b):
		return new(string(b)), nil
	}
	return nil, append([]byte(nil), b...)
}

// Bytes undoes [Text].
func Bytes(text *string, binary []byte) []byte {
	if text != nil {
		return append([]byte{}, *text...)
	}
	return binary
}

// A Header is one of a message's headers, which RocketMQ calls properties.
type Header struct {
	Name        string  `json:"name"`
	NameBase64  []byte  `json:"nameBase64,omitempty" doc:"The exact bytes of a name that is not UTF-8."`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"valueBase64,omitempty" doc:"In place of a value that is not UTF-8."`
}

// Content is what a message has both when it is sent and when it is read.
type Content struct {
	Tag        string   `json:"tag,omitempty"`
	Headers    []Header `json:"headers,omitempty"`
	Body       *string  `json:"body,omitempty"`
	BodyBase64 []byte   `json:"bodyBase64,omitempty" doc:"In place of a body that is not UTF-8."`
}

// A NewMessage asks for a message to be stored.
type NewMessage struct {
	Broker      string   `json:"broker,omitempty" doc:"On a topic that has several, a queue needs one."`
	Queue       *int32   `json:"queue,omitempty" doc:"If absent, the key picks it, or chance."`
	Key         string   `json:"key,omitempty"`
	KeyBase64   []byte   `json:"keyBase64,omitzero" required:"false" doc:"In place of a key that is empty or is not UTF-8."`
	Partitioner string   `json:"partitioner,omitempty" enum:"rocketmq,kafka" doc:"Whose clients the key's queue agrees with. The default is kafka for a topic that only they can use."`
	Tombstone   bool     `json:"tombstone,omitempty" doc:"In place of a body: Kafka's null value."`
	Delay       Duration `json:"delay,omitempty" doc:"How long consumers are kept from it, such as 10m; 366d at most."`
	Content
}

// A Receipt says where a message is stored.
type Receipt struct {
	ID      string   `json:"id,omitempty" doc:"The message id that consumers show."`
	Broker  string   `json:"broker"`
	Queue   int32    `json:"queue"`
	Offset  int64    `json:"offset" doc:"-1 while it is waiting."`
	Waiting *Waiting `json:"waiting,omitempty" doc:"Present while it is in no queue."`
}

// What a message can be [Waiting] for.
const (
	ForTime     = "time"
	ForDecision = "decision"
)

// Waiting is why a message is in no queue yet.
type Waiting struct {
	For    string    `json:"for" doc:"time for a delayed message or a retry, or decision for a transaction's half message."`
	Until  time.Time `json:"until" doc:"When a delayed message is delivered, or a half message's producer is next asked."`
	Checks *int32    `json:"checks,omitempty" doc:"How often a half message's producer has been asked."`
}

// A Stamp is what the node has noted about a message.
type Stamp struct {
	Topic    string    `json:"topic"`
	Position int64     `json:"position" doc:"Its place in its broker's log, which ends an offset id."`
	StoredAt time.Time `json:"storedAt"`
	Failures int32     `json:"failures,omitempty" doc:"Of a retry or a dead letter, the deliveries that have failed."`
}

// A Message is a stored message.
type Message struct {
	Receipt
	Stamp
	ProducedAt time.Time `json:"producedAt,omitzero" doc:"By the producer's clock."`
	Producer   string    `json:"producer,omitempty" doc:"The address that it was sent from."`
	Flag       int32     `json:"flag,omitempty" doc:"A number of the application's own."`
	Key        *string   `json:"key,omitempty"`
	KeyBase64  []byte    `json:"keyBase64,omitempty" doc:"In place of a key that is not UTF-8."`
	Content
	Compression string `json:"compression,omitempty" doc:"Present if the body is still compressed: zlib, lz4 or zstd."`
	BodyError   string `json:"bodyError,omitempty" doc:"Why it could not be decompressed."`
}

// Messages is a section of a topic, in the order of storing.
type Messages struct {
	Items []Message `json:"items" nullable:"false"`
	Next  string    `json:"next" doc:"The cursor to go on from."`
}
