package commitlog

import (
	"context"
	"fmt"

	"github.com/gantrymq/gantry/internal/command"
)

// fillEntries writes the entries of a hole, from whichever source has each.
func (m *mender) fillEntries(ctx context.Context, hole *Piece, anchor EntryID) error {
	if hole.State == Damaged {
		m.mendEntry(ctx, hole)
		return m.addEntry(hole)
	}
	// rest is what is left of the hole. Each source goes as far as it can, until none gets further.
	rest := *hole
	for stuck, i := 0, 0; stuck < len(m.Sources) && !rest.isEmpty(); i = (i + 1) % len(m.Sources) {
		stuck++
		var failure error
		want := Range{From: rest.Position, To: rest.End, Committed: m.Committed, Anchor: anchor}
		_ = m.Sources[i].Pieces(ctx, want, func(p *Piece) error { // a source that fails has nothing more to give
			switch {
			case p.State == Dropped || p.Kind == kindKept:
				m.noteRewritten(&rest)
				return nil
			case p.isEntry() && p.Index < rest.Index:
				return nil
			case p.State == Missing:
				m.Shared = m.Shared || p.NextIndex > rest.Index
				return errEnough
			case p.Index != rest.Index || p.Position != rest.Position || p.End > rest.End || p.NextIndex > rest.NextIndex:
				return errEnough
			}
			stuck, m.improved = 0, true
			rest.cutFront(p.End, p.NextIndex)
			if p.State == Damaged {
				m.mendEntry(ctx, p)
			}
			failure = m.addEntry(p)
			return failure
		})
		if failure != nil {
			return failure
		}
	}
	if rest.isEmpty() {
		return nil
	}
	if rest.Index == rest.NextIndex { // the segment's header and first frames are lost, and with them its first index
		m.noteRewritten(&rest)
	}
	if c := m.Committed; m.Salvage != nil && rest.Index <= c.Index && c.Index < rest.NextIndex-1 {
		committed := rest
		committed.End, committed.NextIndex = c.End, c.Index+1
		committed.Payload = rest.Payload[:min(len(rest.Payload), int(c.End-rest.Position))]
		if err := m.addEntry(&committed); err != nil {
			return err
		}
		rest.cutFront(c.End, c.Index+1)
	}
	return m.addEntry(&rest)
}

func (p *Piece) cutFront(at command.Position, index uint64) {
	p.Payload = p.Payload[min(len(p.Payload), int(at-p.Position)):]
	p.State, p.Position, p.Index = Missing, at, index
}

// noteRewritten is for a hole that only a rewritten segment can do without.
func (m *mender) noteRewritten(hole *Piece) {
	m.wantsRewrite = m.wantsRewrite || hole.Index <= m.Committed.Index
}

// addEntry writes entries that are as sound as the sources can make them.
func (m *mender) addEntry(p *Piece) error {
	if p.State == Sound {
		m.out.add(p)
		return nil
	}
	var entries []Entry
	var err error
	if m.Salvage != nil {
		entries, err = m.Salvage(p)
	}
	if err != nil {
		return err
	}
	if entries == nil {
		m.Left++
		m.wantsRewrite = m.wantsRewrite || m.DropLost && p.NextIndex-1 <= m.Checkpointed
		m.out.add(p)
		return nil
	}
	m.improved = true
	for _, e := range entries {
		e.Index, e.Position = m.out.nextIndex, m.out.end
		m.out.add(&Piece{Entry: e, Sum: checksum(e.Payload)})
	}
	if m.out.end != p.End || m.out.nextIndex != p.NextIndex {
		return fmt.Errorf("what was salvaged at position %d does not fit its place", p.Position)
	}
	return nil
}

// mendEntry makes a damaged entry sound if it can, in place.
func (m *mender) mendEntry(ctx context.Context, p *Piece) {
	id := EntryID{Index: p.Index, Term: p.Term}
	if p.hasCommands() {
		m.mergeCommands(ctx, p, id)
	}
	for i := 0; i < len(m.Sources) && checksum(p.Payload) != p.Sum; i++ {
		want := Range{From: p.Position, To: p.End, Committed: m.Committed, Anchor: id}
		_ = m.Sources[i].Pieces(ctx, want, func(theirs *Piece) error { // a source that fails has nothing to give
			if theirs.isEntry() && theirs.Index == p.Index && theirs.Sum == p.Sum {
				m.Shared = m.Shared || theirs.State == Damaged
				if theirs.State == Sound {
					copy(p.Payload, theirs.Payload)
				}
			}
			return nil
		})
	}
	if checksum(p.Payload) == p.Sum {
		p.State = Sound
	}
}

// mergeCommands overwrites an entry's damaged commands with the sources' sound ones.
func (m *mender) mergeCommands(ctx context.Context, p *Piece, anchor EntryID) {
	own := *p
	own.Payload = append([]byte(nil), p.Payload...)
	m.gather(ctx, &own, anchor, func(run *Piece, fromSource bool) {
		switch {
		case run.State == Sound && fromSource:
			copy(p.Payload[run.Position-p.Position:], run.Payload)
			m.improved = true
		case run.State == Dropped:
			m.noteRewritten(p)
		}
	})
}

// fillRewritten writes the commands of a hole that some source still has, and leaves out those that one has dropped.
func (m *mender) fillRewritten(ctx context.Context, hole *Piece) {
	if hole.State == Damaged && !hole.hasCommands() {
		return // a rewrite drops Raft's own entries
	}
	m.gather(ctx, hole, EntryID{}, func(run *Piece, fromSource bool) {
		m.improved = m.improved || fromSource
		switch {
		case run.State == Sound:
			m.out.keep(run.Position, run.Payload, m.old.nextIndex)
		case run.State == Dropped:
		case m.DropLost:
			m.Lost = append(m.Lost, Lost{run.Position, run.End})
		default:
			m.Left++
			m.out.dropTo(run.Position, m.old.nextIndex) // so that the hole starts here, and not at the last kept frame
			m.out.add(&Piece{State: Missing, End: run.End, NextIndex: m.old.nextIndex})
		}
	})
}

// gather divides a hole's positions into runs, in order: sound commands from its own bytes or from a
// source, what a source has dropped, and what is missing everywhere.
func (m *mender) gather(ctx context.Context, hole *Piece, anchor EntryID, visit func(run *Piece, fromSource bool)) {
	for at := hole.Position; at < hole.End; {
		run := hole.runAt(at, hole.End)
		if run.State == Sound {
			visit(&run, false)
			at = run.End
			continue
		}
		// Each source goes as far as it can. If none gets further, the shortest of their holes is lost.
		from, end, lostTo := at, run.End, run.End
		for i := 0; i < len(m.Sources) && at == from; i++ {
			want := Range{From: at, To: end, Committed: m.Committed, Anchor: anchor}
			_ = m.Sources[i].Pieces(ctx, want, func(p *Piece) error { // a source that fails has nothing more to give
				for p.Position <= at && at < min(p.End, end) {
					theirs := p.runAt(at, end)
					if theirs.State == Missing || theirs.End > hole.End {
						m.Shared = true
						lostTo = min(lostTo, theirs.End)
						return errEnough
					}
					visit(&theirs, true)
					at = theirs.End
				}
				return nil
			})
		}
		if at == from {
			visit(&Piece{Entry: Entry{Position: at}, State: Missing, End: lostTo}, false)
			at = lostTo
		}
	}
}

// runAt returns what a piece has from one position, which starts a command, towards another: whole
// sound commands, or else the stretch that it has dropped or lost.
func (p *Piece) runAt(at, limit command.Position) Piece {
	run := Piece{Entry: Entry{Position: at}, State: Missing, End: min(p.End, limit)}
	if p.State == Dropped || p.State != Missing && !p.hasCommands() {
		run.State = Dropped
		return run
	}
	payload := p.Payload[min(len(p.Payload), int(at-p.Position)):]
	rest := payload
	for len(payload)-len(rest) < int(run.End-at) {
		_, _, after, err := command.Cut(rest)
		if err != nil || len(payload)-len(after) > int(p.End-at) {
			break
		}
		rest = after
	}
	if sound := len(payload) - len(rest); sound > 0 {
		run.State, run.Payload, run.End = Sound, payload[:sound], at+command.Position(sound)
	} else if damaged := command.DamagedBytes(payload); damaged < len(payload) {
		run.End = min(run.End, at+command.Position(damaged))
	}
	return run
}

// EachRun divides a piece into runs of sound commands, which have a payload, and of what it has dropped or lost.
func (p *Piece) EachRun(visit func(run *Piece) error) error {
	for at := p.Position; at < p.End; {
		run := p.runAt(at, p.End)
		if err := visit(&run); err != nil {
			return err
		}
		at = run.End
	}
	return nil
}
