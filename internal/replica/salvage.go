package replica

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// damagedDir keeps the bytes of each entry that was salvaged, as they were found, in a file that is named
// for their position. Nothing reads or deletes them.
const damagedDir = "damaged"

// maxSalvagedBytes bounds the memory that one hole takes.
const maxSalvagedBytes = 1 << 30

var errCannotSalvage = errors.New("it is a change of members, or too much is missing; restore a backup")

// A DamagedEntry is an entry that is yet to be applied, and of which there is no sound copy. It may stand
// for several.
type DamagedEntry struct {
	Position command.Position
	// Payload has zeros for the bytes that are missing, and at least [command.HeaderBytes].
	Payload []byte
	// Acknowledged says that it is known to have been synced. Otherwise it may be a torn write.
	Acknowledged bool
	LogEnd       command.Position // nothing that was acknowledged lies at or past this
}

// Salvaged says what a damaged entry has lost.
type Salvaged struct {
	Messages int    // that are known to be lost
	Unknown  int64  // bytes whose content is unknown
	Queues   string // that those messages were in
}

// salvage has the state machine make sound entries of the holes in a log that is the only copy.
func (r *Replica) salvage(ctx context.Context, own *view, holes []commitlog.Fault) error {
	for _, hole := range holes {
		// A file may have been moved, and a disk may fail to read only for a while.
		if r.cfg.Salvage == nil || (hole.FileMissing || hole.Unreadable) && !r.cfg.AcceptLoss {
			return fmt.Errorf("%w; put that right, or run gantry verify --repair to go on without it", &hole.CorruptionError)
		}
	}
	var results []func()
	repair := own.repair(nil)
	repair.Salvage = func(p *commitlog.Piece) ([]commitlog.Entry, error) {
		if p.NextIndex-1 <= own.applied.Index {
			return nil, nil
		}
		entries, record, err := r.salvagePiece(own, p)
		results = append(results, record)
		return entries, err
	}
	for i, hole := range holes {
		if i > 0 && hole.Path == holes[i-1].Path {
			continue
		}
		results = nil
		if _, err := own.log.Mend(ctx, hole.Position, repair); err != nil {
			return fmt.Errorf("%w, and salvaging it failed: %w", &hole.CorruptionError, err)
		}
		for _, record := range results {
			record()
		}
	}
	return r.saveHealth()
}

// salvagePiece returns the entries that replace a hole, and a function that records what was lost.
func (r *Replica) salvagePiece(own *view, p *commitlog.Piece) (_ []commitlog.Entry, record func(), _ error) {
	size := int64(p.End - p.Position)
	if raftpb.EntryType(p.Kind) != raftpb.EntryNormal || size > 0 && size < command.HeaderBytes || size > maxSalvagedBytes {
		return nil, nil, fmt.Errorf("entry %d: %w", p.Index, errCannotSalvage)
	}
	term := p.Term
	if p.State == commitlog.Missing {
		if err := r.call(func() { term = r.storage.lastKnown(p.Index - 1).Term }); err != nil {
			return nil, nil, err
		}
	}
	entries := make([]commitlog.Entry, p.NextIndex-p.Index)
	for i := range entries {
		entries[i].Term = term
	}
	if size == 0 {
		return entries, func() { r.recordRepair("rebuilt entry %d, which held no command", p.Index) }, nil
	}
	path := filepath.Join(r.cfg.Dir, damagedDir, fmt.Sprintf("%020d.bin", p.Position))
	if err := disk.MakeDir(r.cfg.FS, filepath.Dir(path)); err != nil {
		return nil, nil, err
	}
	if err := disk.WriteFile(r.cfg.FS, path, p.Payload); err != nil {
		return nil, nil, err
	}
	e := DamagedEntry{Position: p.Position, Payload: make([]byte, size), Acknowledged: true, LogEnd: own.log.Bounds().End}
	copy(e.Payload, p.Payload)
	for _, f := range own.log.Faults() {
		if f.FirstIndex <= p.Index && p.Index < f.NextIndex {
			e.Acknowledged = f.Synced
		}
	}
	result, err := r.cfg.Salvage(e)
	entries[len(entries)-1].Payload = e.Payload
	return entries, func() { r.recordSalvage(e, result, path) }, err
}

func (r *Replica) recordSalvage(e DamagedEntry, result Salvaged, path string) {
	if result.Messages == 0 && result.Unknown == 0 {
		r.recordRepair("repaired the entry at log position %d, and lost nothing", e.Position)
		return
	}
	what := "an acknowledged write"
	if !e.Acknowledged {
		what = "the last write, which a crash may have interrupted before it was acknowledged"
	}
	var lost []string
	if result.Messages == 1 {
		lost = append(lost, "1 message in "+result.Queues)
	} else if result.Messages > 1 {
		lost = append(lost, fmt.Sprintf("%d messages in %s", result.Messages, result.Queues))
	}
	if result.Unknown > 0 {
		lost = append(lost, fmt.Sprintf("whatever %d unreadable bytes held", result.Unknown))
	}
	r.recordLoss("lost %s, from %s; the rest is kept, and the damaged bytes are in %s", strings.Join(lost, " and "), what, path)
}
