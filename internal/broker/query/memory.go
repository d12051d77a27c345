package query

import (
	"errors"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store"
)

const (
	// A record up to this size is read through a buffer that is reused.
	largeRecordBytes = 256 << 10
	// maxClientReads bounds those buffers, however many consumers ask at once.
	maxClientReads = 64
	// maxLargeFilterReads bounds the larger records that are being read for filters at once.
	maxLargeFilterReads = 4
)

// ErrNoMemory is returned by a read that was not given its memory. The read has had no effect.
var ErrNoMemory = errors.New("there is no memory for the reply")

// A ReadSize is what a pull is about to read.
type ReadSize struct {
	Messages    int
	StoredBytes int
	// ReadingBytes is the memory that the reading itself takes, until it returns.
	ReadingBytes int
}

// ReadSizeOf adds up the messages that a reader has selected.
func ReadSizeOf(selected []store.MessageInfo) ReadSize {
	size := ReadSize{Messages: len(selected)}
	for i := range selected {
		size.StoredBytes += int(selected[i].Bytes)
		size.ReadingBytes = max(size.ReadingBytes, readingBytes(selected[i].ReadBytes()))
	}
	return size
}

// readingBytes returns the memory that is allocated to read a record of a size.
func readingBytes(size int) int {
	if size <= largeRecordBytes {
		return 0
	}
	return size + size/4
}

// ReadForClient calls [store.QueueReader.ReadSelected] once one of the read buffers is free. The function
// visit must not wait for a client, or read again.
func (rd *Reader) ReadForClient(queue *store.QueueReader, visit func(*store.MessageInfo, *message.Record) bool) error {
	if len(queue.Selected()) == 0 {
		return nil
	}
	rd.clientReads <- struct{}{}
	defer func() { <-rd.clientReads }()
	return queue.ReadSelected(visit)
}

// beginFilterRead waits for a turn if any of the messages is large. Pulls that wake together would otherwise
// each read the same large message at once, before any has asked for memory.
func (rd *Reader) beginFilterRead(messages []store.MessageInfo) (end func()) {
	if ReadSizeOf(messages).ReadingBytes == 0 {
		return func() {}
	}
	rd.largeFilterReads <- struct{}{}
	return func() { <-rd.largeFilterReads }
}
