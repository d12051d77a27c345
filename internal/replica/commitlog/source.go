package commitlog

import (
	"context"
	"errors"
	"math"
	"sort"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// A Source is another copy of a log: a replica's, or a backup's.
type Source interface {
	// Pieces visits in order what the copy has of a range, as far as that is sure to be the same history.
	// The pieces may overlap the range's ends, and each is valid during its visit.
	Pieces(ctx context.Context, want Range, visit func(*Piece) error) error
}

// A Range is what a log lacks, and what shows that another copy has the same history there. The bytes at
// a position are the same in two logs only if both have committed them, or both have the same later entry.
type Range struct {
	From      command.Position `json:"from"`
	To        command.Position `json:"to"`
	Committed Point            `json:"committed"`
	Anchor    EntryID          `json:"anchor"` // an entry at or after the range's end; zero if none is known
}

// Everything is the commit point of a log whose every entry counts as committed.
var Everything = Point{EntryID{Index: math.MaxUint64 - 1}, math.MaxUint64}

var errEnough = errors.New("no more pieces are wanted")

// Pieces is [Source.Pieces] for a log that is known to be committed up to a point.
func (l *Log) Pieces(ctx context.Context, want Range, committed Point, visit func(*Piece) error) error {
	s := l.snapshotAt(want.From - min(want.From, 1)) // entries with no payload may end the segment before
	limit := Point{EntryID{Index: min(committed.Index, want.Committed.Index)}, min(committed.End, want.Committed.End)}
	if term, err := l.Term(want.Anchor.Index); err == nil && term == want.Anchor.Term {
		limit = Point{EntryID{Index: max(limit.Index, want.Anchor.Index)}, math.MaxUint64}
	}
	at, cuts := want.From, s.cuts
	offer := func(p *Piece) error {
		switch {
		case p.Position > want.To || p.Position == want.To && p.End > want.To, p.isEntry() && p.Index > limit.Index:
			return errEnough
		case p.End > limit.End && p.Position >= limit.End:
			return errEnough
		case p.End < want.From || p.End == want.From && p.Position < p.End:
			return nil
		case l.snapshotOf(s.segment).cuts != cuts: // the anchor may be gone
			return ErrTrimmed
		}
		at = p.End
		return errors.Join(ctx.Err(), visit(p))
	}
	dropTo := func(end command.Position) error {
		if end <= at {
			return nil
		}
		return offer(&Piece{Entry: Entry{Position: at}, State: Dropped, End: min(end, limit.End, want.To)})
	}
	err := dropTo(s.base)
	for err == nil {
		err = l.eachPiece(s, want.From, func(p *Piece) error {
			if err := dropTo(p.Position); err != nil {
				return err
			}
			return offer(p)
		})
		if s.isLast || err != nil {
			break
		}
		s = l.snapshotAt(s.end)
		if s.base > at && s.base > want.From {
			err = dropTo(s.base)
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// eachPiece visits a segment's entries, kept frames and holes, from a little before a position.
func (l *Log) eachPiece(s segmentSnapshot, from command.Position, visit func(*Piece) error) error {
	w, err := l.openWalker(s.segment)
	if err != nil {
		return err
	}
	defer w.close()
	if v, err := l.view(func(other *segment) bool { return other.base > s.base }); err == nil {
		before := sort.Search(len(v.marks), func(i int) bool { return s.base+command.Position(v.marks[i].position) >= from }) - 1
		if v.segment == s.segment && before >= 0 {
			m := v.marks[before]
			w.extent = extent{
				bytes: int64(m.offset), end: s.base + command.Position(m.position), nextIndex: s.firstIndex + uint64(m.index), rewritten: s.rewritten,
			}
		}
		l.closeView(v)
	}
	return w.each(s.extent, func(st *stretch) error {
		if st.Kind == kindSyncRecord || st.State == Missing && st.isEmpty() {
			return nil
		}
		return visit(&st.Piece)
	})
}

// Files is the [Source] of a log that is not open, and all of which is committed.
type Files struct {
	FS  disk.FS
	Dir string
}

// Pieces implements [Source].
func (f Files) Pieces(ctx context.Context, want Range, visit func(*Piece) error) error {
	rec, err := loadReadOnly(Options{FS: f.FS, Dir: f.Dir})
	defer rec.closeFiles()
	if err != nil || len(rec.segments) == 0 {
		return err
	}
	return rec.Pieces(ctx, want, Everything, visit)
}
