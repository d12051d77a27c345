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
	Queue *int32 `json:"queue,omitempty" doc:"If absent, the key picks it, or chance."`
	Key   string `json:"key,omitempty"`
	Content
}

// A Receipt says where a message is stored.
type Receipt struct {
	ID     string `json:"id,omitempty" doc:"The message id that consumers show."`
	Queue  int32  `json:"queue"`
	Offset int64  `json:"offset"`
}

// A Message is a stored message.
type Message struct {
	Receipt
	StoredAt   time.Time `json:"storedAt"`
	ProducedAt time.Time `json:"producedAt,omitzero" doc:"By the producer's clock."`
	Producer   string    `json:"producer,omitempty" doc:"The address that it was sent from."`
	Key        *string   `json:"key,omitempty"`
	KeyBase64  []byte    `json:"keyBase64,omitempty" doc:"In place of a key that is not UTF-8."`
	Content
	Compression string `json:"compression,omitempty" doc:"Present if the body is still compressed: zlib, lz4 or zstd."`
	BodyError   string `json:"bodyError,omitempty" doc:"Why it could not be decompressed."`
}

// Messages is a stretch of a topic, in the order of storing.
type Messages struct {
	Items []Message `json:"items" nullable:"false"`
	Next  string    `json:"next" doc:"The cursor to go on from."`
}
