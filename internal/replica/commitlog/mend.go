package commitlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// A Repair says how to mend a segment.
type Repair struct {
	Sources []Source
	// Committed is the last entry that is known to be committed, and Last is the last that the log has,
	// if its term is known.
	Committed Point
	Last      EntryID
	// Checkpointed is the last entry that no replay needs. Where the sources have dropped what is damaged
	// here, the segment can only be mended as a rewritten one, so it must end by then.
	Checkpointed uint64
	// DropLost drops the commands that no source has, if the segment can be rewritten.
	DropLost bool
	// Salvage, if set, is offered the entries that no source has. It returns sound entries of the same
	// count and total length, or nil to leave the damage.
	Salvage func(*Piece) ([]Entry, error)
}

// Mended is what [Log.Mend] did.
type Mended struct {
	Repaired int    // flaws and holes
	Left     int    // holes that no source could fill
	Shared   bool   // a source has the same entries as a hole, and is damaged there too
	Lost     []Lost // see [Repair.DropLost]
}

// Lost is a range of commands that were dropped for lack of a sound copy.
type Lost struct{ From, To command.Position }

// ErrNotCheckpointed means that a segment can be mended further once all of it is checkpointed.
var ErrNotCheckpointed = errors.New("the other copies are rewritten, and this one is still needed for replay")

// ErrTooLarge refuses to mend more missing segments than one file can replace.
var ErrTooLarge = errors.New("too much of the log is missing to be mended")

// Mend replaces the segment that holds a position with a new file, which has the segment's own sound frames
// and what the sources have of the rest. Copies are merged command by command, so none need be sound as a
// whole. Appends and reads go on meanwhile.
//
// After an error the log is sound or as damaged as it was, or has failed. [ErrTrimmed] means that the
// segment changed under the mend.
func (l *Log) Mend(ctx context.Context, at command.Position, repair Repair) (Mended, error) {
	l.rewriting.Lock()
	defer l.rewriting.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-l.closing:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := l.err(); err != nil {
		return Mended{}, err
	}
	s := l.snapshotAt(at)
	if s.end-s.base > MaxSpan {
		return Mended{}, ErrTooLarge
	}
	first := &mender{Repair: repair, log: l, old: s, asRewritten: s.rewritten}
	if err := first.run(ctx); err != nil || first.Left == 0 || !first.wantsRewrite {
		return first.Mended, err
	}

	if err := l.sealIfLast(s.base); err != nil {
		return first.Mended, err
	}
	s = l.snapshotAt(s.base)
	if s.isLast || s.nextIndex-1 > repair.Checkpointed {
		return first.Mended, ErrNotCheckpointed
	}
	second := &mender{Repair: repair, log: l, old: s, asRewritten: true, Mended: Mended{Repaired: first.Repaired}}
	err := second.run(ctx)
	return second.Mended, err
}

// sealIfLast starts a new segment, if the one at a position is the last and can be followed by another.
func (l *Log) sealIfLast(base command.Position) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	if s := l.lastSegment(); s.base == base && s.end > s.base {
		_, err := l.roll(s)
		return err
	}
	return nil
}

// A mender builds one replacement of a segment.
type mender struct {
	Repair
	Mended
	log          *Log
	old          segmentSnapshot
	asRewritten  bool
	wantsRewrite bool // a hole is left that a rewritten segment would not have
	improved     bool
	out          *builder
}

func (m *mender) run(ctx context.Context) (err error) {
	l := m.log
	w, err := l.openWalker(m.old.segment)
	if err != nil {
		return err
	}
	defer w.close()
	m.out, err = l.newBuilder(m.old.segment)
	if err != nil {
		return err
	}
	defer l.discardStaged()
	defer func() { _ = m.out.file.Close() }() // it is synced before it is used

	m.Repaired += len(w.checkEnds(m.old))
	m.improved = m.Repaired > 0 || w.file == nil && m.old.isLast
	err = w.each(m.old.extent, func(st *stretch) error {
		if m.out.bytes > MaxSpan/2 {
			return ErrTooLarge
		}
		return errors.Join(m.copyStretch(ctx, w, st), ctx.Err())
	})
	if err != nil || !m.improved {
		return err
	}
	if m.asRewritten {
		m.out.dropTo(m.old.end, m.old.nextIndex)
	}
	// Most of the file is synced before appends have to wait.
	if err := m.out.sync(); err != nil {
		return err
	}
	return m.replace()
}

func (m *mender) copyStretch(ctx context.Context, w *walker, st *stretch) error {
	left := m.Left
	switch {
	case st.State == Sound || st.isEmpty():
		m.addSound(&st.Piece)
	case m.asRewritten:
		m.fillRewritten(ctx, &st.Piece)
	default:
		hole := st.Piece
		hole.Payload = append([]byte(nil), hole.Payload...) // the search for an anchor moves the walker's window
		if err := m.fillEntries(ctx, &hole, m.anchorOf(w, &hole)); err != nil {
			return err
		}
	}
	if st.flaw != "" && m.Left == left {
		m.Repaired++
		m.improved = true
	}
	return nil
}

func (m *mender) addSound(p *Piece) {
	switch {
	case p.State != Sound:
	case m.asRewritten && p.hasCommands():
		m.out.keep(p.Position, p.Payload, m.old.nextIndex)
	case !m.asRewritten && p.isEntry():
		m.out.add(p)
	}
}

// anchorOf returns the first known entry that is, or comes after, the last entry of the hole just passed.
func (m *mender) anchorOf(w *walker, hole *Piece) EntryID {
	if hole.State == Damaged {
		return EntryID{Index: hole.Index, Term: hole.Term}
	}
	if f, offset := w.search(w.bytes, func(f frame) bool { return f.isEntry() && f.index >= hole.NextIndex }); offset != 0 {
		return EntryID{Index: f.index, Term: f.term}
	}
	for _, id := range []EntryID{m.Committed.EntryID, m.Last} {
		if id.Index >= hole.NextIndex-1 {
			return id
		}
	}
	return EntryID{}
}

// replace adds what was appended since the mend began, and puts the new file in place.
func (m *mender) replace() error {
	l, b := m.log, m.out
	l.replacing.Lock()
	defer l.replacing.Unlock()
	l.appending.Lock()
	defer l.appending.Unlock()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.changed(m.old) {
		return ErrTrimmed
	}
	now := l.snapshotOf(m.old.segment)
	if err := errors.Join(l.err(), m.copyAppended(now)); err != nil {
		return err
	}
	if b.end != now.end || b.nextIndex != now.nextIndex {
		return fmt.Errorf("the mended %s ends before entry %d at position %d, not %d at %d", b.path, b.nextIndex, b.end, now.nextIndex, now.end)
	}
	entriesEnd := b.bytes
	if !now.isLast {
		b.seal()
	} else if m.Left == 0 { // a hole may be a torn write, which must not pass for a synced one
		b.write(frame{kind: kindSyncRecord, index: b.nextIndex, position: b.end, syncedBytes: b.bytes}, nil)
	}
	if err := b.sync(); err != nil {
		return err
	}
	if now.isLast {
		// The handle is opened first, so that no reader finds the last segment without one.
		file, err := disk.OpenForWriting(l.opts.FS, l.stagedPath())
		if err != nil {
			return err
		}
		b.open = &handle{File: file, users: 1}
	}
	if err := l.swap([]*segment{now.segment}, b.segment); err != nil {
		return l.fail(err)
	}
	if now.isLast {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.entriesEnd, l.synced, l.recordedSync = entriesEnd, b.bytes, entriesEnd
	}
	return nil
}

func (m *mender) copyAppended(now segmentSnapshot) error {
	if now.bytes == m.old.bytes {
		return nil
	}
	// The open file has the appends even if its name has been removed.
	v, err := m.log.view(func(s *segment) bool { return s.base > now.base })
	if err != nil {
		return err
	}
	defer m.log.closeView(v)
	w := newWalker(now.segment, v.file.File, now.bytes)
	w.extent = extent{bytes: m.old.bytes, end: m.old.end, nextIndex: m.old.nextIndex}
	return w.each(now.extent, func(st *stretch) error {
		if st.State != Sound {
			return ErrTrimmed // the next mend begins further on
		}
		m.addSound(&st.Piece)
		return nil
	})
}
