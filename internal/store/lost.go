package store

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
)

// Salvage puts one of two commands in the place of damaged bytes, at the same length. Each ends in
// zeros, and has a reach: how far past its start the log had been acknowledged at most.

// maxReach stands for a reach that a short filler has no room for. No log is ever that far past its checkpoint.
const maxReach = 1 << 32

// A lostRecord is what is known of a record whose content cannot be trusted. Its command takes the
// offsets that the record had, and nothing else of it. The body:
//
//	uvarint reach | uvarint topic | uvarint queue | uvarint 1 if it was scheduled | uvarint releases | bytes light message queues |
//	uvarint how many more messages it held, if it was a stored batch
type lostRecord struct {
	reach       uint64
	queue       QueueID
	scheduled   bool
	releases    message.Ref
	lightQueues []byte
	more        int32
}

func (l lostRecord) encode() []byte {
	b := l.queue.append(binary.AppendUvarint(nil, l.reach))
	b = binary.AppendUvarint(append(b, flagOf(l.scheduled)), uint64(l.releases))
	return binary.AppendUvarint(command.AppendBytes(b, l.lightQueues), uint64(l.more))
}

func decodeLostRecord(body []byte) (lostRecord, error) {
	d := command.NewDecoder(body)
	l := lostRecord{d.Uint(), decodeQueueID(&d), d.Uint() == 1, message.Ref(d.Uint()), d.Bytes(), int32(d.Uint())}
	d.Rest()
	return l, d.Finish()
}

func flagOf(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// applyLost decides as [Store.place] did for the record. A lost copy leaves its original scheduled, to be released again.
func (s *Store) applyLost(at command.Position, size int, body []byte, pinned bool) (Receipt, error) {
	l, err := decodeLostRecord(body)
	if err != nil {
		return Receipt{}, err
	}
	s.noteDamage(at, size, l.reach)
	t := s.topics[l.queue.Topic]
	pinned = pinned || l.more > 0
	receipt := Receipt{Ref: refOf(at), Queue: l.queue.Index, Offset: NoOffset, More: l.more}
	receipt.Err = s.checkTopic(t, l.queue.Index, l.releases != 0, pinned)
	if receipt.Err == nil && l.releases != 0 {
		_, found, err := s.findScheduled(l.releases)
		if err != nil {
			return receipt, err
		}
		if !found && !s.meta.Salvage.lost(l.releases) || !s.meta.Salvage.settle(l.releases) {
			receipt.Err = ErrNotScheduled
		}
	}
	if receipt.Err != nil || l.scheduled {
		return receipt, nil
	}
	receipt.Queue = t.queueFor(l.queue.Index, pinned)
	messages := 1 + int64(l.more)
	receipt.Offset = s.reserveOffsets(t, receipt.Queue, messages)
	if s.repaired != nil {
		s.repaired.lose(t.Topic, receipt.Queue, receipt.Offset, receipt.Offset+messages)
	}
	s.sizeMeter.log.Warn("a damaged message was set aside", "topic", t.Name, "queue", receipt.Queue, "offset", receipt.Offset, "messages", messages)
	if len(l.lightQueues) > 0 {
		s.namesMu.Lock()
		defer s.namesMu.Unlock()
		for name := range bytes.SplitSeq(l.lightQueues, []byte(",")) {
			s.reserveOffsets(s.lightQueue(string(name)), 0, 1)
		}
	}
	return receipt, nil
}

// reserveOffsets takes the offsets that a queue's next messages would get, and returns the first.
func (s *Store) reserveOffsets(t *topic, index int32, count int64) int64 {
	q := t.queue(index)
	offset := q.Next + s.meta.Skip - q.skipped
	q.skipped -= count
	s.unsaved.addQueue(QueueID{t.ID, index}, q)
	return offset
}

// encodeFiller returns the body of the command for bytes whose content is unknown. A filler that has
// no room for it counts as acknowledged, and has [maxReach].
//
//	uvarint reach | uvarint 1 if the bytes may be a torn write
func encodeFiller(reach uint64, acknowledged bool) []byte {
	return append(binary.AppendUvarint(nil, reach), flagOf(!acknowledged))
}

// applyFiller makes every queue skip as many offsets as the log can have given out from here on. The
// messages that follow get new offsets, and no offset that was acknowledged goes to another message.
func (s *Store) applyFiller(c logCommand) error {
	d := command.NewDecoder(c.body)
	reach, torn := d.Uint(), d.Uint() == 1
	if reach == 0 {
		reach = maxReach
	}
	s.noteDamage(c.at, c.size, reach)
	s.meta.Salvage.Unknown, s.meta.Salvage.Acknowledged = true, !torn
	s.meta.Skip += int64(reach) // no command takes more offsets than it has bytes
	// Local topics are numbered as they are made. If the making of one was lost, the next would take its id and its records.
	s.meta.LocalTopics += reach
	return nil
}

func (s *Store) noteDamage(at command.Position, size int, reach uint64) {
	state := &s.meta.Salvage
	if len(state.Damaged) == 0 {
		state.SkipBefore = s.meta.Skip
	}
	state.Damaged = append(state.Damaged, [2]command.Position{at, at + command.Position(size)})
	state.Until = max(state.Until, at+command.Position(reach))
}

// salvageState is what applying needs for the commands that follow damage, since they may refer to what
// was lost. It lasts until the topics have been reconciled with the catalog, which comes before any client
// is served. Its lists are only ever appended to, and its JSON is part of the disk format.
type salvageState struct {
	Damaged      [][2]command.Position `json:"damaged"`      // each from one position up to another
	Until        command.Position      `json:"until"`        // the commands before here were written before the damage was found
	SkipBefore   int64                 `json:"skipBefore"`   // [meta.Skip] before the damage
	Unknown      bool                  `json:"unknown"`      // there was a filler
	Acknowledged bool                  `json:"acknowledged"` // the last filler is not for a torn write
	// Settled has the scheduled records that have left, but of which either the original or the copy is lost.
	Settled []message.Ref `json:"settled"`
}

func (state *salvageState) covers(at command.Position) bool { return at < state.Until }

// first tells one case of damage from another, and is 0 if there is none.
func (state *salvageState) first() command.Position {
	if len(state.Damaged) == 0 {
		return 0
	}
	return state.Damaged[0][1]
}

func (state *salvageState) lost(ref message.Ref) bool {
	at := positionOf(ref)
	return slices.ContainsFunc(state.Damaged, func(span [2]command.Position) bool { return span[0] <= at && at < span[1] })
}

// settle notes that a scheduled record has left, and reports false if it had before.
func (state *salvageState) settle(ref message.Ref) bool {
	if slices.Contains(state.Settled, ref) {
		return false
	}
	state.Settled = append(state.Settled, ref)
	return true
}

// mayFollowLostRetry reports whether a commit may pass over a message whose retry or dead letter was in
// the damage. Such a commit is dropped, so that the message is delivered again.
func (s *Store) mayFollowLostRetry(at command.Position, stored *groupOffsets, queue int32, offset int64) bool {
	if !s.meta.Salvage.covers(at) || stored == nil {
		return false
	}
	before, committed := stored.Offsets[queue]
	return committed && offset > before
}

// release takes a scheduled record out of the schedule for its copy at a position, and reports whether
// the copy is to be stored. The first copy of a lost record is.
func (s *Store) release(ref message.Ref, at command.Position) (bool, error) {
	switch state := &s.meta.Salvage; {
	case !state.covers(at):
	case state.lost(ref):
		return state.settle(ref), nil
	case slices.Contains(state.Settled, ref):
		return false, nil
	}
	return s.reschedule(ref, 0, 0)
}
