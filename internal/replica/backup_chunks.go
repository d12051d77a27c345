package replica

import (
	"errors"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A backup's chunks are parts whose ends depend on their content alone. So what has not changed since an
// earlier backup makes the same chunks again, and need not be copied.
//
//	rows*  frames*
var framesPart = command.Type{Kind: 'G', Version: 1} // a chunk of the log; see [commitlog.Extract.Chunks]

// meanRowsChunkBytes is small, since every queue that is written to changes two chunks of rows.
const meanRowsChunkBytes = 256 << 10

// A Layout is what a replica has besides its chunks. Its JSON is part of the format of a backup.
type Layout struct {
	Segments  []commitlog.Boundary `json:"segments"`
	LastIndex uint64               `json:"lastIndex"`
	LastTerm  uint64               `json:"lastTerm"`
}

// Layout returns what [NewUnpacker] needs.
func (b *Backup) Layout() Layout {
	return Layout{Segments: b.files.Boundaries(), LastIndex: b.last.index, LastTerm: b.last.term}
}

// WriteChunks is [Backup.WriteSnapshot] for chunks.
func (b *Backup) WriteChunks(write PartWriter, allowCorruption bool) error {
	return b.write(allowCorruption,
		func() error { return writeRowChunks(b.rows, write) },
		func(corruptThrough uint64) error {
			return b.files.Chunks(corruptThrough, func(chunk []byte) error { return write(framesPart, chunk) })
		})
}

// writeRowChunks ends a chunk after a row that is chosen by the hash of its key, in proportion to its size.
func writeRowChunks(state *statedb.View, write PartWriter) error {
	var rows []byte
	err := state.Each(func(key, value []byte) error {
		rows = command.AppendBytes(command.AppendBytes(rows, key), value)
		if xxhash.Sum64(key)%meanRowsChunkBytes >= uint64(len(key)+len(value)) && len(rows) < partBytes {
			return nil
		}
		defer func() { rows = rows[:0] }()
		return write(rowsPart, rows)
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return write(rowsPart, rows)
}

// An Unpacker fills a new directory with the replica that [Backup.WriteChunks] wrote.
type Unpacker struct {
	cfg    Config
	layout Layout
	log    *commitlog.Assembler
	state  *statedb.DB
	rows   []byte // that are yet to be saved
}

// NewUnpacker returns an unpacker, which must be closed.
func NewUnpacker(cfg Config, layout Layout) (*Unpacker, error) {
	logs := filepath.Join(cfg.Dir, logDir)
	if err := disk.MakeDir(cfg.FS, logs); err != nil {
		return nil, err
	}
	log, err := commitlog.NewAssembler(cfg.FS, logs, layout.Segments)
	if err != nil {
		return nil, err
	}
	state, err := statedb.Open(cfg.FS, filepath.Join(cfg.Dir, stateDir), 1<<20, cfg.Logger)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	state.StopWaiting()
	return &Unpacker{cfg: cfg, layout: layout, log: log, state: state}, nil
}

// Add takes the next chunk, and does not retain it.
func (u *Unpacker) Add(t command.Type, chunk []byte) error {
	switch t {
	case framesPart:
		return u.log.Add(chunk)
	case rowsPart:
		u.rows = append(u.rows, chunk...)
		if len(u.rows) < partBytes {
			return nil
		}
		return u.saveRows()
	}
	return unexpectedPart(t)
}

func (u *Unpacker) saveRows() error {
	d := command.NewDecoder(u.rows)
	u.rows = u.rows[:0]
	return u.state.Save(func(b statedb.Batch) error {
		for d.More() {
			b.Set(d.Bytes(), d.Bytes())
		}
		return d.Finish()
	})
}

// Finish makes the replica durable, once it has been given all of its chunks.
func (u *Unpacker) Finish() error {
	if err := u.saveRows(); err != nil {
		return err
	}
	if err := u.log.Finish(u.layout.LastIndex); err != nil {
		return err
	}
	return writeVote(u.cfg.FS, u.cfg.Dir, vote{Term: u.layout.LastTerm, Commit: u.layout.LastIndex})
}

// Close closes the files.
func (u *Unpacker) Close() error { return errors.Join(u.log.Close(), u.state.Close()) }
