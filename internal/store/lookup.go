package store

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// A Stored is a live message, read on its own. It owns its memory.
type Stored struct {
	message.Record // with the queue that it is in
	Options        DeliveryOptions
	TopicName      string
	Ref            message.Ref
	Offset         int64      // [NoOffset] while it is scheduled
	Scheduled      *Scheduled // nil unless it is
	OpenedBytes    int        `json:"-"` // of the batch that had to be opened for it, if one had
}

// ErrNoMessage is returned for a ref or a hit that names no live message.
var ErrNoMessage = refusal.NoMessage.Errorf("there is no such message: it may have expired")

// firstReadBytes is what is fetched of a command whose size is not yet known.
const firstReadBytes = 2 << 10

// readAt returns the message with a number in the command at a position. It does not check that a command starts
// there, or that the message is live.
func (s *Store) readAt(at command.Position, number uint32) (*Stored, error) {
	m := &Stored{Ref: refOf(at) + message.Ref(number), Offset: NoOffset}
	batch := s.opened.get(at)
	if batch == nil {
		c, err := s.readCommandAt(at)
		if err != nil {
			return nil, err
		}
		if m.Record, m.Options = c.Record, c.Options; !c.isBatch() && number == 0 {
			return m, nil
		}
		if batch, err = s.opened.open(at, c); err != nil {
			return nil, s.replica.Log().CorruptionAt(at, err.Error())
		}
		m.OpenedBytes = batch.records.MemoryBytes()
	}
	if int(number) >= batch.records.Count() {
		return nil, s.replica.Log().CorruptionAt(at, notTheRecord)
	}
	if _, err := batch.read(int(number), &m.Record); err != nil {
		return nil, s.replica.Log().CorruptionAt(at, err.Error())
	}
	m.Record = *m.Clone()
	return m, nil
}

// readCommandAt returns a command that owns its memory.
func (s *Store) readCommandAt(at command.Position) (*recordCommand, error) {
	r := s.recordReader()
	defer s.recordReaders.Put(r)
	defer r.log.Close()
	stored, err := r.log.Read(at, command.HeaderBytes, at+firstReadBytes)
	if err == nil {
		stored, err = r.log.Read(at, command.Size(stored), 0)
	}
	if errors.Is(err, commitlog.ErrTrimmed) {
		return nil, ErrNoMessage
	} else if err != nil {
		return nil, err
	}
	c := new(recordCommand)
	t, body, _, err := command.Cut(bytes.Clone(stored))
	if err == nil {
		err = c.decode(t, body)
	}
	if err != nil {
		return nil, r.log.Corruption(at, err.Error())
	}
	return c, nil
}

// read is readAt for a ref alone. If no record starts there, the ref may lie in a batch.
func (s *Store) read(ref message.Ref) (*Stored, error) {
	m, err := s.readAt(positionOf(ref), 0)
	if !errors.As(err, new(*commitlog.CorruptionError)) {
		return m, err
	}
	if start, found := s.batchAround(positionOf(ref)); found {
		return s.readAt(start, uint32(positionOf(ref)-start))
	}
	return nil, err
}

// batchAround finds the start of the stored batch that spans a position, by going through the headers of its
// entry's commands. It checks none of them.
func (s *Store) batchAround(at command.Position) (start command.Position, found bool) {
	r := s.recordReader()
	defer s.recordReaders.Put(r)
	defer r.log.Close()
	start, err := r.log.EntryStart(at)
	for err == nil {
		var header []byte
		header, err = r.log.Read(start, command.HeaderBytes, min(at, start+readAheadBytes))
		if err != nil || command.Size(header) < command.HeaderBytes {
			break
		}
		next := start + command.Position(command.Size(header))
		if next > at {
			return start, command.TypeOf(header) == kafkaBatchType
		}
		start = next
	}
	return 0, false
}

// readIndexed is readAt for a message that an index has, so that anything but a record there is damage to repair.
func (s *Store) readIndexed(hit Hit) (*Stored, error) {
	m, err := s.readAt(hit.position(), hit.number)
	if s.replica.AwaitRepair(err) {
		return s.readAt(hit.position(), hit.number)
	}
	return m, err
}

// Prefetch has the disk begin on the messages of some hits, which are about to be loaded.
func (s *Store) Prefetch(hits []Hit) {
	r := s.recordReader()
	defer s.recordReaders.Put(r)
	defer r.log.Close()
	for _, hit := range hits {
		r.log.Prefetch(hit.position(), firstReadBytes)
	}
}

// Load reads the message of a hit.
func (s *Store) Load(hit Hit) (*Stored, error) {
	t, scheduled, err := s.live(hit)
	if err != nil {
		return nil, err
	}
	m, err := s.readIndexed(hit)
	if err == nil {
		m.TopicName, m.Queue, m.Offset, m.Scheduled = t.Name, hit.Index, hit.Offset, scheduled
	}
	return m, err
}

// LoadAsOf is [Store.Load] for a search that began when [Store.AppliedRef] was end. Such a search cannot
// see a copy that has released a scheduled record since, so it gets the record as it was first scheduled.
func (s *Store) LoadAsOf(hit Hit, end message.Ref) (*Stored, error) {
	m, err := s.Load(hit)
	if hit.Offset != NoOffset || !errors.Is(err, ErrNoMessage) {
		return m, err
	}
	_, released, err := s.findRelease(hit.Ref, end)
	if err != nil {
		return nil, err
	}
	t := s.TopicByID(released.Topic)
	if t == nil {
		return nil, ErrNoMessage
	}
	m, err = s.readIndexed(hit)
	if err == nil {
		p := newScheduled(hit.Ref, t.ID, &m.Options)
		m.TopicName, m.Queue, m.Scheduled = t.Name, hit.Index, &p
	}
	return m, err
}

func (s *Store) live(hit Hit) (*Topic, *Scheduled, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t := s.topics[hit.Topic]
	switch {
	case t == nil:
	case hit.Offset == NoOffset:
		if p, found, err := s.findScheduled(hit.Ref); found || err != nil {
			return t.Topic, &p, err
		}
	case t.state(hit.Index).Has(hit.Offset):
		return t.Topic, nil, nil
	}
	return nil, nil, ErrNoMessage
}

// LoadScheduled reads a scheduled record. If its topic is gone, so is the message.
func (s *Store) LoadScheduled(ref message.Ref) (*Stored, error) {
	s.mu.RLock()
	p, found, err := s.findScheduled(ref)
	s.mu.RUnlock()
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, ErrNotScheduled
	}
	return s.LoadDue(p)
}

// LoadDue is [Store.LoadScheduled] for a record that [Store.Due] has just listed. It may have been
// released since, which applying finds out.
func (s *Store) LoadDue(p Scheduled) (*Stored, error) {
	t := s.TopicByID(p.Topic)
	if t == nil {
		return nil, ErrTopicGone
	}
	m, err := s.readIndexed(Hit{Ref: p.Ref})
	if err == nil {
		m.TopicName, m.Scheduled = t.Name, &p
	}
	return m, err
}

// LoadRef reads the message whose ref a client gave. A body can hold what looks like a record, so
// only an index is believed about where one starts.
//
// A scheduled record's ref goes on to name the copy that released it. If that copy was scheduled in
// turn, the ref names the next copy for as long as the one between is in the log.
func (s *Store) LoadRef(ref message.Ref) (*Stored, error) {
	if ref >= s.AppliedRef() {
		return nil, ErrNoMessage
	}
	m, err := s.read(ref)
	switch {
	case errors.As(err, new(*commitlog.CorruptionError)):
		return nil, refusal.NoMessage.Errorf("no message starts at position %d", ref)
	case errors.Is(err, ErrNoMessage) || err == nil && m.Options.schedules():
		return s.loadReleased(ref)
	case err != nil:
		return nil, err
	}
	t := s.TopicByID(m.Topic)
	if t == nil {
		return nil, ErrNoMessage
	}
	// It is in the queue that it names, unless the topic was being resized.
	for i := range t.MaxQueuesEver {
		id := QueueID{t.ID, int32((uint32(m.Queue)%uint32(t.MaxQueuesEver) + uint32(i)) % uint32(t.MaxQueuesEver))}
		offset, err := s.seekOffset(id, func(r *QueueReader) error { return r.SeekRef(ref) })
		if err != nil {
			return nil, err
		}
		switch info, found, err := s.Info(id, offset); {
		case err != nil:
			return nil, err
		case !found || info.Ref != ref:
		case info.batch != nil: // a part of it may have passed for a record
			return s.Load(info.Hit(t.ID))
		default:
			m.TopicName, m.Queue, m.Offset = t.Name, id.Index, offset
			return m, nil
		}
	}
	return nil, ErrNoMessage
}

// loadReleased returns what has become of a record that may have been scheduled.
func (s *Store) loadReleased(ref message.Ref) (*Stored, error) {
	if m, err := s.LoadScheduled(ref); !errors.Is(err, ErrNotScheduled) {
		return m, err
	}
	switch hit, released, err := s.findRelease(ref, ref+1); {
	case err != nil:
		return nil, err
	case released.Options.schedules(): // a half message that became a delayed message
		return s.loadReleased(hit.Ref)
	default:
		return s.Load(hit)
	}
}

// findRelease returns the copy that released a scheduled record, if it is at or after a ref, and otherwise
// [ErrNoMessage]. It does not check that the copy is live.
func (s *Store) findRelease(ref, from message.Ref) (at Hit, released *Stored, err error) {
	err = s.hitsBetween(releaseKey(ref), from, s.AppliedRef(), func(hit Hit) error {
		switch m, err := s.readAt(hit.position(), hit.number); {
		case errors.Is(err, ErrNoMessage):
			return nil
		case err != nil || m.Options.Releases != ref:
			return err
		default:
			at, released = hit, m
			return ErrStop
		}
	})
	if released == nil && err == nil {
		err = ErrNoMessage
	}
	return at, released, err
}

// AppliedRef returns a bound that is above the ref of every message stored so far.
func (s *Store) AppliedRef() message.Ref { return message.FirstRef(s.appliedPosition()) }

// ResentAt returns when a dead letter was last sent again, in Unix milliseconds, or 0.
func (s *Store) ResentAt(ref message.Ref) (int64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	row, err := s.rows.Get(refKey(resentTable, ref))
	millis, _ := binary.Varint(row)
	return millis, err
}
