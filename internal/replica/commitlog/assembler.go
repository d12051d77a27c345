package commitlog

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// An Assembler writes the segments of a log from its chunks. The files are a log only once [Assembler.Finish]
// has returned nil.
type Assembler struct {
	fs    disk.FS
	dir   string
	later []Boundary // of the segments after the current one

	current   *builder // nil once closed
	rewritten bool
}

// NewAssembler begins a log in an empty directory. The assembler must be closed.
func NewAssembler(fsys disk.FS, dir string, boundaries []Boundary) (*Assembler, error) {
	if len(boundaries) == 0 || boundaries[len(boundaries)-1].Rewritten {
		return nil, errors.New("the log has no last segment")
	}
	a := &Assembler{fs: fsys, dir: dir, later: boundaries}
	if err := a.beginSegment(); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Assembler) beginSegment() (err error) {
	at := a.later[0]
	path := filepath.Join(a.dir, segmentName(at.Base))
	a.rewritten, a.later = at.Rewritten, a.later[1:]
	a.current, err = beginSegment(a.fs, path, path, at)
	return err
}

// Add appends the log's next chunk. A payload keeps the checksum that it was first stored with, so one that was
// corrupt in the source is still found to be.
func (a *Assembler) Add(chunk []byte) error {
	d := command.NewDecoder(chunk)
	for d.More() {
		kind, term, at, sum, payload := Kind(d.Uint()), d.Uint(), command.Position(d.Uint()), d.Uint(), d.Bytes()
		for a.belongsLater(at) {
			if err := a.roll(); err != nil {
				return err
			}
		}
		b := a.current
		if !a.fits(kind, at) {
			return fmt.Errorf("a frame of kind %d at position %d cannot follow position %d", kind, at, b.end)
		}
		p := Piece{Entry: Entry{Kind: kind, Term: term, Index: b.nextIndex, Position: at, Payload: payload}, Sum: uint32(sum)}
		if kind == kindHole {
			p.State, p.End, p.NextIndex = Missing, at+command.Position(sum), b.nextIndex+term
		}
		if a.rewritten {
			p.Index, p.NextIndex = a.later[0].FirstIndex, a.later[0].FirstIndex
			if kind == kindHole {
				b.dropTo(at, p.Index)
			}
		}
		b.add(&p)
	}
	return errors.Join(d.Finish(), a.current.w.Flush())
}

func (a *Assembler) belongsLater(at command.Position) bool {
	switch {
	case len(a.later) == 0:
		return false
	case a.rewritten:
		return at >= a.later[0].Base
	}
	// The position cannot tell, since an entry with no payload may lie on either side of a boundary.
	return a.current.nextIndex >= a.later[0].FirstIndex
}

func (a *Assembler) fits(kind Kind, at command.Position) bool {
	if a.rewritten {
		return (kind == kindKept || kind == kindHole) && at >= a.current.end
	}
	return (kind <= maxEntryKind || kind == kindHole) && at == a.current.end
}

// roll seals the current segment and begins the next.
func (a *Assembler) roll() error {
	b, next := a.current, a.later[0]
	if a.rewritten && b.end <= next.Base {
		b.dropTo(next.Base, next.FirstIndex)
	}
	if b.end != next.Base || b.nextIndex != next.FirstIndex {
		return fmt.Errorf("the log is missing from position %d to %d", b.end, next.Base)
	}
	b.seal()
	if err := errors.Join(b.sync(), a.Close()); err != nil {
		return err
	}
	return a.beginSegment()
}

// Finish syncs the log, which must end with the entry at an index.
func (a *Assembler) Finish(lastIndex uint64) error {
	for len(a.later) > 0 {
		if err := a.roll(); err != nil {
			return err
		}
	}
	b := a.current
	if b.nextIndex != lastIndex+1 {
		return fmt.Errorf("the log ends with entry %d, and not with entry %d", b.nextIndex-1, lastIndex)
	}
	b.write(frame{kind: kindSyncRecord, index: b.nextIndex, position: b.end, syncedBytes: b.bytes}, nil)
	return errors.Join(b.sync(), a.Close(), disk.SyncDir(a.fs, a.dir))
}

// Close closes the file that is being written, if there is one.
func (a *Assembler) Close() error {
	b := a.current
	if b == nil {
		return nil
	}
	a.current = nil
	return b.file.Close()
}
