package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A scheduled record is in the log and in no queue. It leaves by being dropped, or by
// a copy that releases it. The copy costs a second write, and in return a queue's
// positions and times only ever rise, and retention counts from delivery.
//
// Scheduled records are listed on disk, by ref and by when they are due, so their
// number costs no memory.

// A ScheduleKind is what a scheduled record waits for.
type ScheduleKind uint8

// The numbers are part of the disk format.
const (
	Delayed     ScheduleKind = iota // it waits for a time
	HalfMessage                     // it waits for its transaction's outcome
)

// Scheduled describes a scheduled record. Its row:
//
//	uvarint kind | varint due | uvarint checks | uvarint topic | uvarint size | uvarint segment
type Scheduled struct {
	Ref     message.Ref
	Kind    ScheduleKind
	Due     int64 // when it is to be released, or its producer asked about it; Unix milliseconds
	Checks  int32 // how often a producer has been asked about it
	Topic   message.TopicID
	size    uint32
	segment command.Position // whose usage counts it
}

func (p *Scheduled) encode() []byte {
	b := binary.AppendVarint(append(make([]byte, 0, 24), byte(p.Kind)), p.Due)
	for _, v := range [...]uint64{uint64(p.Checks), uint64(p.Topic), uint64(p.size), uint64(p.segment)} {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

func decodeScheduled(ref message.Ref, row []byte) (Scheduled, error) {
	d := command.NewDecoder(row)
	p := Scheduled{
		Ref: ref, Kind: ScheduleKind(d.Uint()), Due: d.Int(), Checks: int32(d.Uint()),
		Topic: message.TopicID(d.Uint()), size: uint32(d.Uint()), segment: command.Position(d.Uint()),
	}
	if p.Kind > HalfMessage {
		d.Fail()
	}
	return p, d.Finish()
}

// ErrNotScheduled refuses to release or drop a record for the second time.
var ErrNotScheduled = refusal.NoMessage.Errorf("the message is no longer waiting")

// scheduleCursors has the starting points of the scans over scheduled records. Released records leave
// tombstones at the start of the tables, which would slow each scan more than the last.
type scheduleCursors struct {
	oldest command.Position // no record before it is scheduled
	byKind [2]struct {
		first  []byte        // no key of the schedule comes before it
		wakeup chan struct{} // holds a token once first has been lowered
	}
}

func newScheduleCursors() (p scheduleCursors) {
	for kind := range p.byKind {
		p.byKind[kind].wakeup = make(chan struct{}, 1)
	}
	return p
}

func (p *scheduleCursors) rewind() {
	p.oldest = 0
	for kind := range p.byKind {
		p.byKind[kind].first = dueKey(ScheduleKind(kind), 0, 0)
	}
}

// newScheduled returns what a record waits for when it is first stored.
func newScheduled(ref message.Ref, topic message.TopicID, options *DeliveryOptions) Scheduled {
	if options.CheckAt != 0 {
		return Scheduled{Ref: ref, Kind: HalfMessage, Due: options.CheckAt, Topic: topic}
	}
	return Scheduled{Ref: ref, Kind: Delayed, Due: options.NotBefore, Topic: topic}
}

func (s *Store) schedule(t *topic, ref message.Ref, size int, options *DeliveryOptions) error {
	p := newScheduled(ref, t.ID, options)
	p.size, p.segment = uint32(size), s.buffer.segment
	s.putScheduled(&p)
	return s.countScheduled(&p, 1)
}

func (s *Store) putScheduled(p *Scheduled) {
	key, row := dueKey(p.Kind, p.Due, p.Ref), p.encode()
	s.rows.Set(refKey(scheduledTable, p.Ref), row)
	s.rows.Set(key, row)
	if w := &s.due.byKind[p.Kind]; bytes.Compare(key, w.first) < 0 {
		w.first = key
		select {
		case w.wakeup <- struct{}{}:
		default:
		}
	}
}

func (s *Store) countScheduled(p *Scheduled, change int64) error {
	if t := s.topics[p.Topic]; t != nil {
		t.Scheduled[p.Kind] += change
		s.unsaved.addTopic(t.ID)
	} else {
		s.meta.Orphans += change
	}
	return s.addScheduledBytes(p.segment, change*int64(p.size))
}

func (s *Store) findScheduled(ref message.Ref) (p Scheduled, found bool, err error) {
	row, err := s.rows.Get(refKey(scheduledTable, ref))
	if row == nil {
		return p, false, err
	}
	p, err = decodeScheduled(ref, row)
	return p, err == nil, err
}

// reschedule gives a scheduled record a new due time and count of checks, or with a due
// time of 0 drops it.
func (s *Store) reschedule(ref message.Ref, due int64, checks int32) (found bool, err error) {
	p, found, err := s.findScheduled(ref)
	if !found {
		return false, err
	}
	s.rows.Delete(dueKey(p.Kind, p.Due, ref))
	p.Due, p.Checks = due, checks
	if due != 0 {
		s.putScheduled(&p)
		return true, nil
	}
	s.rows.Delete(refKey(scheduledTable, ref))
	return true, s.countScheduled(&p, -1)
}

// Drop adds a command that gives up a scheduled record.
func (b *Batch) Drop(ref message.Ref) { b.Reschedule(ref, 0, 0) }

// Reschedule adds a command that gives a scheduled record a new due time and count of
// checks. Its body:
//
//	uvarint ref | varint due, or 0 to drop | uvarint checks
func (b *Batch) Reschedule(ref message.Ref, due int64, checks int32) {
	b.add(func(buffer []byte) []byte {
		buffer = binary.AppendUvarint(command.Begin(buffer, rescheduleType), uint64(ref))
		return binary.AppendUvarint(binary.AppendVarint(buffer, due), uint64(checks))
	})
}

func (s *Store) applyReschedule(c logCommand) error {
	d := command.NewDecoder(c.body)
	ref, due, checks := message.Ref(d.Uint()), d.Int(), int32(d.Uint())
	if err := d.Finish(); err != nil {
		return err
	}
	receipt := Receipt{Ref: ref, Offset: NoOffset}
	found, err := s.reschedule(ref, due, checks)
	if !found {
		receipt.Err = ErrNotScheduled
	}
	if !found && due == 0 && s.meta.Salvage.covers(c.at) {
		s.meta.Salvage.settle(ref)
	}
	c.origin.give(receipt)
	return err
}

// Due returns up to limit scheduled records that are due by a time, soonest first, and
// when the first of the others is, or [math.MaxInt64].
func (s *Store) Due(kind ScheduleKind, now int64, limit int) (due []Scheduled, next int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.due.byKind[kind]
	next = dueTime(w.first)
	if next > now {
		return nil, next, nil
	}
	end := dueKey(kind, math.MaxInt64, 0)
	first, next := end, int64(math.MaxInt64)
	err = s.rows.Scan(w.first, end, func(key, row []byte) error {
		if len(due) == 0 {
			first = bytes.Clone(key)
		}
		p, err := decodeScheduled(lastRef(key), row)
		if err == nil && (p.Due > now || len(due) == limit) {
			next, err = p.Due, statedb.ErrStop
		} else {
			due = append(due, p)
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	w.first = first
	return due, next, nil
}

// Wakeup has a token when a record may be due before the time that [Store.Due] last gave.
func (s *Store) Wakeup(kind ScheduleKind) <-chan struct{} { return s.due.byKind[kind].wakeup }

// ScheduledCounts counts a topic's scheduled records.
func (s *Store) ScheduledCounts(id message.TopicID) (delayed, halves int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.topics[id]; t != nil {
		return t.Scheduled[Delayed], t.Scheduled[HalfMessage]
	}
	return 0, 0
}

// DropOrphans drops the scheduled records of deleted topics, which would otherwise keep
// their space until they fell due.
func (s *Store) DropOrphans() error {
	s.mu.RLock()
	orphans, from, to := s.meta.Orphans, s.due.oldest, s.applied
	s.mu.RUnlock()
	if orphans == 0 {
		return nil
	}
	var batch Batch
	flush := func() error {
		commands := batch.commands
		batch = Batch{}
		if commands == nil {
			return nil
		}
		return s.replica.Commit(*commands)
	}
	err := s.eachRow(scheduledTable, from, to, func(at command.Position, row []byte) error {
		p, err := decodeScheduled(refOf(at), row)
		if err == nil && s.TopicByID(p.Topic) == nil {
			batch.Drop(p.Ref)
		}
		if err == nil && batch.Len() == maxDrops {
			err = flush()
		}
		return err
	})
	// What was gathered before an error is dropped all the same.
	return cmp.Or(err, flush())
}

// maxDrops bounds how long applying one entry of drops holds up sends.
const maxDrops = 1024

// oldestScheduled returns a position that no scheduled record lies before.
func (s *Store) oldestScheduled() (command.Position, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := s.applied
	err := s.rows.Scan(positionKey(scheduledTable, s.due.oldest), positionKey(scheduledTable, oldest), func(key, _ []byte) error {
		oldest = lastPosition(key)
		return statedb.ErrStop
	})
	if err == nil {
		s.due.oldest = oldest
	}
	return oldest, err
}

var errFoundScheduled = errors.New("the parked record was found")

// FirstScheduled returns the ref of a topic's first scheduled record of one kind in a range of
// the log, or the range's end if there is none.
func (s *Store) FirstScheduled(topic message.TopicID, kind ScheduleKind, from, to message.Ref) (message.Ref, error) {
	first := to
	err := s.eachRow(scheduledTable, positionOf(from), positionOf(to), func(at command.Position, row []byte) error {
		p, err := decodeScheduled(refOf(at), row)
		if err == nil && p.Topic == topic && p.Kind == kind {
			first = p.Ref
			return errFoundScheduled
		}
		return err
	})
	if errors.Is(err, errFoundScheduled) {
		err = nil
	}
	return first, err
}
