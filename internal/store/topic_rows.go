package store

import (
	"encoding/json"
	"errors"

	"github.com/gantrymq/gantry/internal/meta/rowformat"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// topicRows says in which form the topics are saved. It needs no row of its own, since a binary row shows
// that [TopicChanges.BinaryRows] has been applied.
type topicRows struct {
	binary  bool // checkpoints write binary rows
	anyJSON bool // the saved state may have JSON rows
}

var errEmptyTopicRow = errors.New("the row has no topic")

// decodeTopic reads a row of either form into t, which has nothing else in it.
func decodeTopic(row []byte, t *topic) error {
	err := new(rowformat.Decoder).Decode(row, t)
	if err == nil && t.Topic == nil {
		return errEmptyTopicRow
	}
	return err
}

// loadTopicRow is decodeTopic for a row of the store's own state, whose form it notes.
func (s *Store) loadTopicRow(row []byte, t *topic) error {
	if rowformat.IsBinary(row) {
		s.unsaved.topicRows.binary = true
	} else {
		s.unsaved.topicRows.anyJSON = true
	}
	return decodeTopic(row, t)
}

// captureTopics takes the topics that have changed. The first checkpoint that may write binary rows takes them all.
func (c *checkpoint) captureTopics(changed *unsaved) {
	s, form := c.store, changed.topicRows
	c.binaryTopics = form.binary
	s.unsaved.topicRows = topicRows{binary: form.binary, anyJSON: !form.binary}
	capture := func(t *topic) {
		c.topics = append(c.topics, &topic{Topic: t.Topic, Starts: t.Starts, Skipped: t.Skipped, Scheduled: t.Scheduled})
	}
	all := form.binary && form.anyJSON
	if all {
		for _, t := range s.topics {
			capture(t)
		}
	}
	for id := range changed.topics {
		if t := s.topics[id]; t == nil {
			c.dropped = append(c.dropped, id)
		} else if !all {
			capture(t)
		}
	}
}

func (c *checkpoint) writeTopics(b statedb.Batch) (err error) {
	var row []byte
	for _, t := range c.topics {
		if c.binaryTopics {
			row, err = rowformat.Append(row[:0], t)
		} else {
			row, err = json.Marshal(t)
		}
		if err != nil {
			return err
		}
		b.Set(topicKey(topicTable, t.ID), row)
	}
	return nil
}
