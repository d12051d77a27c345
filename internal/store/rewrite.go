package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

const (
	// A segment is rewritten once one part in deadShare of it is dead.
	deadShare = 8
	// A segment that holds under one part in smallShare of a full segment is merged into its
	// neighbour's rewrite, so that what outlives the rest does not take a file each.
	smallShare = 16
)

// lowWatermarks says, as of one pass of expiry, where each topic's live messages start.
type lowWatermarks struct {
	end     command.Position // nothing is known of the records from here on
	byTopic map[message.TopicID]command.Position
}

// of returns a position that none of a topic's live messages lies before.
func (f *lowWatermarks) of(id message.TopicID) command.Position {
	if low, live := f.byTopic[id]; live {
		return low
	}
	return f.end
}

// A Rewrite is neighbouring segments that are worth replacing with one.
type Rewrite struct {
	from, to      command.Position
	spans         []commitlog.Span
	LiveBytes     int64 // at most
	lowWatermarks *lowWatermarks
	// log and state are what the plan was made from. If a snapshot has replaced them since, they are closed.
	log   *commitlog.Log
	state *statedb.DB
}

// PlanRewrites finds what could be rewritten to give back the space of the messages that
// [Store.Expire] has expired. It reads no segment. Only one goroutine at a time may
// plan or rewrite.
func (s *Store) PlanRewrites() (rewrites []Rewrite, err error) {
	f := s.lowWatermarks.Load()
	if f == nil {
		return nil, nil
	}
	log, state := s.replica.Files()
	spans := slices.DeleteFunc(log.Sealed(), func(span commitlog.Span) bool { return span.End >= f.end })
	live, err := s.liveBytes(spans, f)
	if err != nil {
		return nil, err
	}
	damage := s.replica.Health().Damage
	var next Rewrite
	var worthwhile bool
	endRewrite := func() {
		if worthwhile {
			rewrites = append(rewrites, next)
		}
		next, worthwhile = Rewrite{}, false
	}
	for i, span := range spans {
		wasteful := live[i] < span.HeldBytes && span.HeldBytes-live[i] >= span.HeldBytes/deadShare
		damaged := slices.ContainsFunc(damage, func(d replica.Damage) bool { return !d.InState && span.Start <= d.Position && d.Position < span.End })
		if damaged || s.unshrinkable[span.Start] || !wasteful && span.HeldBytes >= s.replica.Log().SegmentBytes()/smallShare {
			endRewrite()
			continue
		}
		live[i] = min(live[i], span.HeldBytes)
		if next.LiveBytes+live[i] > s.replica.Log().SegmentBytes() || span.End-next.from > commitlog.MaxSpan {
			endRewrite()
		}
		if next.lowWatermarks == nil {
			next = Rewrite{from: span.Start, lowWatermarks: f, log: log, state: state}
		}
		next.spans = append(next.spans, span)
		next.to = span.End
		next.LiveBytes += live[i]
		worthwhile = worthwhile || wasteful
	}
	endRewrite()
	return rewrites, nil
}

// liveBytes returns for each span how much of it is live, at most: a topic with one
// live message in a segment counts with all that it has there.
func (s *Store) liveBytes(spans []commitlog.Span, f *lowWatermarks) ([]int64, error) {
	live := make([]int64, len(spans))
	if len(spans) == 0 {
		return live, nil
	}
	from, to := spans[0].Start, spans[len(spans)-1].End
	of := func(segment command.Position) *int64 {
		i, _ := slices.BinarySearchFunc(spans, segment, func(span commitlog.Span, at command.Position) int {
			if span.End <= at {
				return -1
			}
			return 1
		})
		return &live[i]
	}
	return live, errors.Join(
		s.eachRow(usageTable, from, to, func(segment command.Position, row []byte) error {
			total := of(segment)
			return decodeSegmentUsage(row, func(id message.TopicID, last command.Position, bytes int64) {
				if last >= f.of(id) {
					*total += bytes
				}
			})
		}),
		s.eachRow(scheduledBytesTable, from, to, func(segment command.Position, row []byte) error {
			bytes, _ := binary.Varint(row)
			*of(segment) += bytes
			return nil
		}))
}

// eachRow visits the rows of a table that is keyed by position. It takes the lock
// for a page at a time, so that a long walk never holds up sends.
func (s *Store) eachRow(table byte, from, to command.Position, visit func(command.Position, []byte) error) error {
	const pageRows, pageBytes = 256, 1 << 20 // with very many topics, a usage row is large
	for {
		var positions []command.Position
		var rows [][]byte
		size, full := 0, false
		s.mu.RLock()
		err := s.rows.Scan(positionKey(table, from), positionKey(table, to), func(key, row []byte) error {
			positions = append(positions, lastPosition(key))
			rows = append(rows, bytes.Clone(row))
			size += len(row)
			full = len(rows) == pageRows || size >= pageBytes
			if full {
				return statedb.ErrStop
			}
			return nil
		})
		s.mu.RUnlock()
		for i := 0; i < len(rows) && err == nil; i++ {
			from = positions[i] + 1
			err = visit(positions[i], rows[i])
		}
		if err != nil || !full {
			return err
		}
	}
}

// Rewrite carries out what [Store.PlanRewrites] found. The plan only chose the segments: here
// each record is checked on its own.
func (s *Store) Rewrite(r Rewrite) error {
	set := liveSet{lowWatermarks: r.lowWatermarks}
	err := s.eachRow(scheduledTable, r.from, r.to, func(at command.Position, _ []byte) error {
		set.scheduled = append(set.scheduled, at)
		return nil
	})
	if err != nil {
		return err
	}
	// What was found dead must be so in the state on disk before it goes.
	if err := s.replica.Checkpoint(); err != nil {
		return err
	}
	// The rows first: a crash in between leaves the segments to be found again.
	if err := r.state.Save(func(b statedb.Batch) error { return s.compactRows(b, r, set) }); err != nil {
		return err
	}
	dropped, err := s.rewriteLog(r, set)
	if s.replica.AwaitRepair(err) {
		dropped, err = s.rewriteLog(r, set)
	}
	// Rewriting these segments again would end the same way. They are trimmed once all before them is.
	if err == nil && !dropped {
		s.unshrinkable[r.from] = true
	}
	switch {
	case errors.Is(err, commitlog.ErrTrimmed):
		return nil
	case err != nil || !dropped || len(r.spans) == 1:
		return err
	}
	// Only now that the segments are one can their keys be.
	return r.state.Save(func(b statedb.Batch) error { return s.compactKeys(b, r.from, r.to, set.keepsHit) })
}

// A liveSet says which records of a rewrite are live.
type liveSet struct {
	lowWatermarks *lowWatermarks
	scheduled     []command.Position // in order
}

func (set liveSet) keeps(topic message.TopicID, at command.Position, wasScheduled bool) bool {
	if wasScheduled {
		_, still := slices.BinarySearch(set.scheduled, at)
		return still
	}
	return at >= set.lowWatermarks.of(topic)
}

func (set liveSet) keepsHit(hit Hit) bool {
	return set.keeps(hit.Topic, hit.position(), hit.Offset == NoOffset)
}

// compactRows drops what the state says about the dead records of a rewrite.
func (s *Store) compactRows(b statedb.Batch, r Rewrite, set liveSet) error {
	for _, span := range r.spans {
		if err := s.compactKeys(b, span.Start, span.End, set.keepsHit); err != nil {
			return err
		}
	}
	return errors.Join(
		s.eachRow(usageTable, r.from, r.to, func(segment command.Position, row []byte) error {
			live := false
			err := decodeSegmentUsage(row, func(id message.TopicID, last command.Position, _ int64) { live = live || set.keeps(id, last, false) })
			if !live {
				b.Delete(positionKey(usageTable, segment))
			}
			return err
		}),
		s.compactMessageRows(b, resentTable, r, set),
		s.compactMessageRows(b, skipTable, r, set))
}

// compactMessageRows is for a table whose rows are each about the message at a position.
func (s *Store) compactMessageRows(b statedb.Batch, table byte, r Rewrite, set liveSet) error {
	return s.eachRow(table, r.from, r.to, func(at command.Position, _ []byte) error {
		// A message that cannot be read keeps its row.
		if m, err := s.read(refOf(at)); errors.Is(err, ErrNoMessage) || err == nil && !set.keeps(m.Topic, at, false) {
			b.Delete(positionKey(table, at))
		}
		return nil
	})
}

// rewriteLog replaces the segments, and reports whether they held anything dead.
func (s *Store) rewriteLog(r Rewrite, set liveSet) (dropped bool, err error) {
	var c recordCommand
	err = r.log.Rewrite(r.from, r.to, func(at command.Position, payload []byte, keep func(start, end int)) error {
		for rest := payload; len(rest) > 0; {
			start := len(payload) - len(rest)
			t, body, after, err := command.Cut(rest)
			if err == nil {
				err = c.decode(t, body)
			}
			rest = after
			switch {
			case err == nil && set.keeps(c.Topic, at+command.Position(start), c.Options.schedules()):
				keep(start, len(payload)-len(rest))
			case err == nil || errors.Is(err, errNoRecord):
				dropped = true
			default:
				return err
			}
		}
		if err := s.Err(); errors.Is(err, replica.ErrClosed) {
			return err
		}
		return nil
	})
	return dropped, err
}
