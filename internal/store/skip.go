package store

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
)

// A Skip names a message that an operator has a group give up on. The store remembers which dead
// letter each skip made, for as long as it has the message.
type Skip struct {
	Ref message.Ref
	// Topic is the one that the group reads the message in, which may be a light message queue.
	Topic message.TopicID
}

// BeginSkip says that the next record of the batch is the dead letter of a skip. Both are applied
// together, so neither is ever stored without the other. The command's body:
//
//	uvarint ref | uvarint topic
func (b *Batch) BeginSkip(skip Skip) {
	b.add(func(buffer []byte) []byte {
		buffer = binary.AppendUvarint(command.Begin(buffer, skipType), uint64(skip.Ref))
		return binary.AppendUvarint(buffer, uint64(skip.Topic))
	})
	b.count-- // only the record gets a receipt
}

// A skipLetter is the dead letter that one group's last skip of a message made. A message's row:
//
//	(uvarint topic | uvarint dead-letter topic | varint offset)*
type skipLetter struct {
	topic, deadLetters message.TopicID
	offset             int64
}

// skipLetters runs under s.mu.
func (s *Store) skipLetters(ref message.Ref) (letters []skipLetter, _ error) {
	row, err := s.rows.Get(refKey(skipTable, ref))
	if err != nil {
		return nil, err
	}
	d := command.NewDecoder(row)
	for d.More() {
		letters = append(letters, skipLetter{message.TopicID(d.Uint()), message.TopicID(d.Uint()), d.Int()})
	}
	return letters, d.Finish()
}

// DeadLetterOf returns the offset that the last such skip's dead letter got in a dead-letter topic.
func (s *Store) DeadLetterOf(skip Skip, deadLetters message.TopicID) (offset int64, found bool, _ error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	letters, err := s.skipLetters(skip.Ref)
	for _, l := range letters {
		if l.topic == skip.Topic && l.deadLetters == deadLetters {
			return l.offset, true, err
		}
	}
	return 0, false, err
}

// applySkip also applies the record that follows the command, and returns the commands after that.
func (s *Store) applySkip(c logCommand) (rest []byte, _ error) {
	d := command.NewDecoder(c.body)
	skip := Skip{message.Ref(d.Uint()), message.TopicID(d.Uint())}
	kind, record, rest, err := command.Cut(c.rest)
	if kind != recordType && kind != recordWithOptionsType && (kind == lostType || kind == fillerType || s.meta.Salvage.covers(c.at)) {
		return c.rest, nil // the dead letter is lost
	}
	err = errors.Join(d.Finish(), err)
	if err != nil {
		return nil, err
	}
	receipt, err := s.applyRecord(c.end(), len(c.rest)-len(rest), kind, record, c.origin != nil, false)
	c.origin.give(receipt)
	if err != nil || receipt.Err != nil {
		return rest, err
	}

	letters, err := s.skipLetters(skip.Ref)
	if err != nil {
		return nil, err
	}
	made := skipLetter{skip.Topic, s.record.Topic, receipt.Offset}
	letters = slices.DeleteFunc(letters, func(l skipLetter) bool {
		return s.topics[l.deadLetters] == nil || l.topic == made.topic && l.deadLetters == made.deadLetters
	})
	var row []byte
	for _, l := range append(letters, made) {
		row = binary.AppendUvarint(row, uint64(l.topic))
		row = binary.AppendUvarint(row, uint64(l.deadLetters))
		row = binary.AppendVarint(row, l.offset)
	}
	s.rows.Set(refKey(skipTable, skip.Ref), row)
	return rest, nil
}
