package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/transport/conns"
)

const (
	// A RocketMQ producer's compressed body is decompressed, unless it is corrupt or would have more
	// than this. Then it is sent as it is, with a header that names its codec.
	maxDecompressedBytes = 16 << 20
	codecHeader          = "gantry.compression"
	// slackBytes allows for what a record has beside its body.
	slackBytes = 128 << 10
)

var (
	// recordSizes are those of the pooled buffers. The first makes a short reply.
	recordSizes   = [...]int{conns.ShortReplyBytes / 2, 256 << 10, maxFetchBytes}
	recordBuffers [len(recordSizes)]sync.Pool

	// decompressLimits are the limits that decompression is tried with in turn, since nothing says how
	// large a body will be. The first is small enough to take nothing of the budget.
	decompressLimits = [...]int{conns.ShortReplyBytes, maxFetchBytes, maxDecompressedBytes}
)

// A fetchMemory is the buffer of one response's records, and what it has of the node's memory for
// replies. It never waits while it holds any: a response that has records goes out with those,
// and one that has none starts again after [fetchMemory.awaitMemory].
type fetchMemory struct {
	kafkabatch.Writer
	account       *conns.Account
	decompressing chan struct{} // a token for each body that the server is decompressing
	// likelyBytes is the size of the last response, which spares a busy consumer the smaller buffers.
	likelyBytes int

	pooled        *[]byte // backs the buffer, or is nil
	readingBytes  int     // for the largest record so far
	reservedBytes int
	// neededBytes is what could not be had without a wait, or 0.
	neededBytes int
}

// tryReserve reserves memory for a buffer and for the record at hand, if that needs no wait.
func (m *fetchMemory) tryReserve(bytes int) bool {
	bytes += m.readingBytes
	if bytes > m.reservedBytes && !m.account.TryTake(bytes-m.reservedBytes) {
		return false
	}
	m.reservedBytes = max(m.reservedBytes, bytes)
	return true
}

// require is tryReserve for memory that the response cannot go on without. After a failure, that much is waited for.
func (m *fetchMemory) require(bytes int) bool {
	if !m.tryReserve(bytes) {
		m.neededBytes = bytes + m.readingBytes
		return false
	}
	return true
}

// mayRead reserves the memory to read a large record, and to copy it.
func (m *fetchMemory) mayRead(readingBytes int) bool {
	more := max(readingBytes-m.readingBytes, 0)
	if !m.require(cap(m.B) + readingBytes + more) {
		return false
	}
	m.readingBytes += more
	return true
}

// decompress decompresses a body, and reports false if there is no room for that.
func (m *fetchMemory) decompress(r *message.Record) bool {
	var err error
	for i, limit := range decompressLimits {
		if limit > maxFetchBytes && len(m.B) > 0 {
			return false // only a response's first message can be so large
		}
		// Decompressing takes twice the body, and then the body and its copy take as much.
		if i > 0 && !m.require(cap(m.B)+2*limit+slackBytes) {
			return false
		}
		m.decompressing <- struct{}{}
		err = r.Decompress(limit)
		<-m.decompressing
		if !errors.As(err, new(message.OpensTooLargeError)) {
			break
		}
	}
	if err != nil {
		r.SetHeader(codecHeader, []byte(r.Codec.String()))
	}
	return true
}

// grow makes the buffer hold some bytes in all, and reports false if there is no room for that.
func (m *fetchMemory) grow(bytes int) bool {
	if bytes <= cap(m.B) {
		return true
	}
	for _, wanted := range [...]int{max(bytes, m.likelyBytes), bytes} {
		class, _ := slices.BinarySearch(recordSizes[:], wanted)
		if class < len(recordSizes) && m.tryReserve(recordSizes[class]) {
			buffer, _ := recordBuffers[class].Get().(*[]byte)
			if buffer == nil {
				buffer = new(make([]byte, 0, recordSizes[class]))
			}
			m.moveTo(*buffer, buffer)
			return true
		}
	}
	// A first message comes whatever its size, and any other can be left to the next fetch.
	if len(m.B) > 0 {
		m.neededBytes = bytes
		return false
	}
	if !m.require(bytes) {
		return false
	}
	m.moveTo(make([]byte, 0, bytes), nil)
	return true
}

func (m *fetchMemory) moveTo(buffer []byte, pooled *[]byte) {
	if buffer != nil {
		buffer = append(buffer, m.B...)
	}
	if m.pooled != nil {
		recordBuffers[slices.Index(recordSizes[:], cap(*m.pooled))].Put(m.pooled)
	}
	m.B, m.pooled = buffer, pooled
}

// awaitMemory gives back what is reserved, and waits for what was needed.
func (m *fetchMemory) awaitMemory(ctx context.Context) error {
	needed := m.neededBytes
	m.release()
	if err := m.account.Take(ctx, needed); err != nil {
		return err
	}
	m.reservedBytes = needed
	return nil
}

// releaseSurplus keeps only the memory that the finished records take.
func (m *fetchMemory) releaseSurplus() {
	m.account.Refund(m.reservedBytes - cap(m.B))
	m.reservedBytes = cap(m.B)
}

func (m *fetchMemory) release() {
	m.moveTo(nil, nil)
	m.account.Refund(m.reservedBytes)
	m.readingBytes, m.reservedBytes, m.neededBytes = 0, 0, 0
}
