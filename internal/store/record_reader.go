package store

import (
	"errors"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// Records that lie no further apart than readGapBytes are fetched together, up to
// readAheadBytes at a time: copying a gap of that size costs about one system call.
const (
	readGapBytes   = 4 << 10
	readAheadBytes = 256 << 10
)

type recordReader struct {
	log    *commitlog.Reader
	record recordCommand
	opened *openedBatch // the batch that was last read from, or nil
}

// recordReader returns a reader, which the caller puts back in s.recordReaders.
func (s *Store) recordReader() *recordReader {
	log := s.replica.Log()
	if r, _ := s.recordReaders.Get().(*recordReader); r != nil && r.log.Reads(log) {
		return r
	}
	return &recordReader{log: log.NewReader()}
}

// forget keeps a pooled reader from holding on to the memory of a large record.
func (r *recordReader) forget() {
	clear(r.record.Headers[:cap(r.record.Headers)])
	r.record.Key, r.record.Body, r.record.batch, r.opened = nil, nil, storedBatch{}, nil
}

// readRecords checks and visits the records of a topic's messages, which are in log order. It stops
// at a message for which visit returns false or that cannot be read, and returns that and the rest.
// A record is valid during its visit. For a light message queue it is nil if the parent no longer has it.
func (s *Store) readRecords(topic message.TopicID, messages []MessageInfo,
	visit func(*MessageInfo, *message.Record) bool,
) (left []MessageInfo, err error) {
	left, err = s.readLog(topic, messages, visit)
	// Each repair takes the read past a message, or else is the last.
	for before := len(messages) + 1; err != nil && len(left) < before && s.replica.AwaitRepair(err); {
		before = len(left)
		left, err = s.readLog(topic, left, visit)
	}
	if errors.Is(err, commitlog.ErrTrimmed) {
		// A segment goes only after its messages have. If this one is live, the log has lost it.
		if q, gone := s.index.state(QueueID{topic, left[0].Queue}); gone != nil || left[0].Offset < q.Min {
			err = ErrExpired
		}
	}
	return left, err
}

func (s *Store) readLog(topic message.TopicID, messages []MessageInfo,
	visit func(*MessageInfo, *message.Record) bool,
) (left []MessageInfo, _ error) {
	if len(messages) == 0 {
		return nil, nil
	}
	r := s.recordReader()
	defer s.recordReaders.Put(r)
	defer r.log.Close()
	defer r.forget()

	light := topic >= firstLightTopic
	var ahead command.Position
	for left = messages; len(left) > 0; left = left[1:] {
		m := &left[0]
		if m.position >= ahead {
			ahead = readAheadEnd(left)
		}
		record, err := &r.record.Record, s.readMessage(r, m, ahead)
		switch {
		case light && errors.Is(err, commitlog.ErrTrimmed):
			record = nil
		case err != nil:
			return left, err
		case !light && record.Topic != topic:
			return left, s.replica.Log().CorruptionAt(m.position, notTheRecord)
		case light && !s.parentHas(record.Topic, m.position):
			record = nil
		}
		if !visit(m, record) {
			break
		}
	}
	return left, nil
}

const notTheRecord = "this is not the record that the index says"

// readMessage checks a message, and leaves it in r.record. Any read of the log goes on as far as ahead.
func (s *Store) readMessage(r *recordReader, m *MessageInfo, ahead command.Position) (err error) {
	if m.batch == nil || m.whole {
		err = r.readCommand(m, ahead)
		if m.whole {
			r.record.Body = r.record.batch.encoded
		}
		return err
	}
	if r.opened == nil || r.opened.position != m.position {
		r.opened = s.opened.get(m.position)
	}
	if r.opened == nil {
		if err := r.readCommand(m, ahead); err != nil {
			return err
		}
		r.opened, err = s.opened.open(m.position, &r.record)
	}
	size := 0
	if err == nil {
		size, err = r.opened.read(int(m.number()), &r.record.Record)
	}
	if err != nil {
		return s.replica.Log().CorruptionAt(m.position, err.Error())
	}
	m.Bytes = uint32(size)
	return nil
}

// readCommand checks the command that holds a message, and decodes it into r.record.
func (r *recordReader) readCommand(m *MessageInfo, ahead command.Position) error {
	stored, err := r.log.Read(m.position, int(m.size), ahead)
	if err != nil {
		return err
	}
	t, body, rest, err := command.Cut(stored)
	if err != nil {
		return r.log.Corruption(m.position, err.Error())
	}
	var count uint32
	if m.batch != nil {
		count = m.batch.Count
	}
	if len(rest) > 0 || r.record.decode(t, body) != nil || r.record.batch.summary.Count != count {
		return r.log.Corruption(m.position, notTheRecord)
	}
	return nil
}

// readAheadEnd returns where the records end that are worth fetching together with the first.
func readAheadEnd(messages []MessageInfo) command.Position {
	start := messages[0].position
	end := start
	for i := range messages {
		m := &messages[i]
		if m.position > end+readGapBytes || m.position > start+readAheadBytes {
			break
		}
		end = m.position + command.Position(m.size)
	}
	return end
}
