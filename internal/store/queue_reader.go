package store

import (
	"errors"
	"math"

	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/message"
)

// A reader lists this many messages of the index at a time. It starts with few, since the first
// often settles the matter and a topic may have very many queues.
const minWindow, maxWindow = 8, 512

// ErrExpired stops a [QueueReader] at a message that has expired, perhaps a moment ago.
var ErrExpired = errors.New("the message has expired")

// A QueueReader goes through the messages that a queue had when the reader was opened, in order. Its
// offsets may have gaps, so a caller takes each offset from the reader and computes none.
//
// Reading has two steps. The caller first selects messages by what the index says of them, and so
// knows their size before it reads any. [QueueReader.ReadSelected] then fetches the records together.
//
// After an error the reader is at the message that it could not get. The error is [ErrExpired],
// [ErrTopicGone], corruption (see [Store.ReportCorruption]), or the disk's own.
//
// A QueueReader is for one goroutine, and allocates nothing once its buffers have grown.
type QueueReader struct {
	store *Store
	index indexSource
	id    QueueID
	state QueueState

	end         int64
	tags        filter.Filter
	skipExpired bool

	offset     int64         // the first that has not been passed
	ahead      []MessageInfo // listed and not yet passed; a part of window
	listedTo   int64         // the offset up to which the index has been looked at
	window     []MessageInfo
	windowSize int // of the last listing

	maxMessages, maxBytes int
	selected              []MessageInfo
	selectedBytes         int
}

// ReadQueue opens a reader at an offset, which need not be within the queue. The caller closes it.
func (s *Store) ReadQueue(id QueueID, from int64) (*QueueReader, error) {
	r, _ := s.queueReaders.Get().(*QueueReader)
	if r == nil {
		r = new(QueueReader)
	}
	if err := r.open(s, id, from); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *QueueReader) open(s *Store, id QueueID, from int64) error {
	state, err := s.index.state(id)
	*r = QueueReader{
		store: s, index: s.index, id: id, state: state, end: state.Next, offset: from, listedTo: from,
		maxMessages: math.MaxInt, maxBytes: math.MaxInt, window: r.window, selected: r.selected[:0],
	}
	return err
}

// Close ends the use of the reader, and of every slice that it has returned.
func (r *QueueReader) Close() {
	r.tags = filter.Filter{}
	r.store.queueReaders.Put(r)
}

// State returns the queue's state as the reader last saw it.
func (r *QueueReader) State() QueueState { return r.state }

// Offset returns the first offset that the reader has not passed, which is where another would go on.
func (r *QueueReader) Offset() int64 { return r.offset }

// StopAt keeps the reader from looking at an offset or past it. It must come before any reading.
func (r *QueueReader) StopAt(end int64) { r.end = min(r.end, end) }

// MatchTags makes the reader pass over the messages whose tag's hash shows that a filter does not
// select them. The others may still fail to match. It must come before any reading.
func (r *QueueReader) MatchTags(f filter.Filter) { r.tags = f }

// SkipExpired makes the reader pass over expired messages, in place of stopping with [ErrExpired].
func (r *QueueReader) SkipExpired() { r.skipExpired = true }

// LimitSelection bounds what is selected at one time. The first message fits whatever its size.
func (r *QueueReader) LimitSelection(messages, bytes int) {
	r.maxMessages, r.maxBytes = messages, bytes
}

// SeekOffset moves the reader to an offset.
func (r *QueueReader) SeekOffset(offset int64) { r.offset, r.listedTo, r.ahead = offset, offset, nil }

// Peek moves the reader up to its next message, and returns that and up to n-1 of those that follow.
// It returns none only at the end. They are valid until all have been passed.
func (r *QueueReader) Peek(n int) ([]MessageInfo, error) {
	err := r.fill(max(n, minWindow, 2*r.windowSize))
	return r.ahead[:min(n, len(r.ahead))], err
}

// fill lists up to size messages unless some are listed already, and moves up to the first.
func (r *QueueReader) fill(size int) error {
	size = min(size, maxWindow)
	for len(r.ahead) == 0 {
		r.offset = r.listedTo
		if r.offset >= r.end {
			return nil
		}
		listed, next, state, err := r.index.list(r.id, r.offset, r.end, &r.tags, r.emptyWindow(size))
		if err != nil {
			return err
		}
		r.ahead, r.listedTo, r.state = listed, next, state
		switch {
		case r.offset < state.Min && !r.skipExpired:
			return ErrExpired
		case r.offset < state.Min:
			r.listedTo = state.Min
		case r.offset >= state.Next: // a snapshot is replacing the state
			return nil
		}
	}
	r.offset = r.ahead[0].Offset
	return nil
}

func (r *QueueReader) emptyWindow(size int) []MessageInfo {
	if cap(r.window) < size {
		r.window = make([]MessageInfo, size)
	}
	r.windowSize = size
	return r.window[:0:size]
}

// Skip passes the next message, which [QueueReader.Peek] has returned.
func (r *QueueReader) Skip() { r.offset, r.ahead = r.ahead[0].Offset+1, r.ahead[1:] }

// Take selects and passes the next message, which [QueueReader.Peek] has returned. If the message does
// not fit the selection's limits, the reader stays at it. Take reports whether another might fit.
func (r *QueueReader) Take() (more bool) {
	m := &r.ahead[0]
	if len(r.selected) > 0 && (int(m.Bytes) > r.maxBytes-r.selectedBytes || len(r.selected) >= r.maxMessages) {
		r.offset = m.Offset
		return false
	}
	r.selected = append(r.selected, *m)
	r.selectedBytes += int(m.Bytes)
	r.Skip()
	return len(r.selected) < r.maxMessages
}

// BatchAhead returns the size of the stored batch that starts with the next message, which [QueueReader.Peek] has
// returned. It is 0 if there is none, or if the reader would not go through all of it.
func (r *QueueReader) BatchAhead() (bytes int) {
	m := &r.ahead[0]
	if m.batch == nil || m.number() != 0 || !r.tags.All() {
		return 0
	}
	if count := int64(m.batch.Count); r.state.Count(m.Offset, min(m.Offset+count, r.end)) < count {
		return 0
	}
	return int(m.batch.EncodedBytes)
}

// TakeBatch selects and passes all of the batch that [QueueReader.BatchAhead] has found, whatever the selection's
// limits. It is then read as one record, whose body is the batch in Kafka's format, without its offset.
func (r *QueueReader) TakeBatch() {
	m := r.ahead[0]
	m.Bytes, m.whole = m.batch.EncodedBytes, true
	r.selected = append(r.selected, m)
	r.selectedBytes += int(m.Bytes)
	if count := int(m.batch.Count); count < len(r.ahead) {
		r.offset, r.ahead = m.Offset+int64(count), r.ahead[count:]
	} else {
		r.SeekOffset(m.Offset + int64(count))
		r.windowSize = 0 // another batch is likely to follow, and only its first message need be listed
	}
}

// Select takes messages until the selection is full or the reader is at its end, and reports which.
func (r *QueueReader) Select() (full bool, _ error) {
	for len(r.selected) < r.maxMessages {
		if err := r.fill(r.maxMessages - len(r.selected)); err != nil || len(r.ahead) == 0 {
			return false, err
		}
		for len(r.ahead) > 0 {
			if !r.Take() {
				return true, nil
			}
		}
	}
	return true, nil
}

// Selected returns the messages that [QueueReader.ReadSelected] would read.
func (r *QueueReader) Selected() []MessageInfo { return r.selected }

// Each passes messages without reading their records. It stays at one for which visit returns false.
func (r *QueueReader) Each(visit func(*MessageInfo) (more bool)) error {
	for {
		if next, err := r.Peek(1); len(next) == 0 {
			return err
		}
		if !visit(&r.ahead[0]) {
			return nil
		}
		r.Skip()
	}
}

// ReadSelected visits the selected messages, and empties the selection. A record is valid during its
// visit. If visit returns false, the reader goes back to that message. A light message queue's
// message is left out if its parent topic no longer has it.
func (r *QueueReader) ReadSelected(visit func(*MessageInfo, *message.Record) (more bool)) (err error) {
	left := r.selected
	r.selected, r.selectedBytes = r.selected[:0], 0
	for {
		left, err = r.store.readRecords(r.id.Topic, left, func(m *MessageInfo, record *message.Record) bool {
			return record == nil || visit(m, record)
		})
		if len(left) == 0 {
			return nil
		}
		if !r.skipExpired || !errors.Is(err, ErrExpired) {
			r.SeekOffset(left[0].Offset)
			return err
		}
		left = left[1:]
	}
}

// ReadPeeked visits the next n messages, which [QueueReader.Peek] has returned, for a caller that
// chooses by their records. Visit must call Skip or Take, or else return false. A record is valid during
// its visit, and is nil for a light message queue's message that its parent topic no longer has.
func (r *QueueReader) ReadPeeked(n int, visit func(*MessageInfo, *message.Record) (more bool)) error {
	left, err := r.store.readRecords(r.id.Topic, r.ahead[:n], func(m *MessageInfo, record *message.Record) bool {
		r.offset = m.Offset
		return visit(m, record)
	})
	if err == nil {
		return nil
	}
	r.offset = left[0].Offset
	if r.skipExpired && errors.Is(err, ErrExpired) {
		r.Skip()
		return nil
	}
	return err
}
