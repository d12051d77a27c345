package replica

import (
	"encoding/binary"
	"errors"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A replica's backup is a snapshot whose log goes on past its checkpoint. So taking one writes
// nothing, and works on a disk that is full or has failed. It is written as chunks (see backup_chunks.go),
// or at cluster version 1 as the parts of a snapshot. Those end, in place of Raft's message, with
//
//	uvarint index of the last entry | uvarint term of that entry
var backupEndPart = command.Type{Kind: 'L', Version: 1}

var errLogMoved = errors.New("the log changed under the backup: the disk is too full to keep what has expired, " +
	"or a leader has replaced some of it")

// A Backup is a replica as it was at one moment. Until it is closed, the log is not trimmed.
type Backup struct {
	replica     *Replica
	log         *commitlog.Log
	rows        *statedb.View
	files       commitlog.Extract
	last        entryID
	uncommitted bool // a leader may yet replace the last entry
}

// Backup pins what has been applied. With wholeLog it includes the later entries too, since without a
// leader nobody can say which of them were committed.
func (r *Replica) Backup(wholeLog bool) (*Backup, error) {
	b := &Backup{replica: r}
	r.backups.Add(1)
	var err error
	// In the loop, no checkpoint can pass the last entry, and no snapshot replace the files.
	stopped := r.call(func() {
		r.retainLog()
		err = b.pin(wholeLog)
	})
	if stopped != nil {
		err = b.pin(wholeLog) // the loop has ended, and the files no longer change
	}
	if err != nil {
		b.Close()
		return nil, b.explain(err)
	}
	return b, nil
}

func (b *Backup) pin(wholeLog bool) (err error) {
	s, f := b.replica.storage, b.replica.files.Load()
	if s.applied.Index == 0 {
		return errors.New("this node has yet to be filled by its leader")
	}
	b.log, b.last = f.log, entryID{s.applied.Index, s.applied.Term}
	b.uncommitted = wholeLog && s.lastIndex > s.applied.Index
	if b.uncommitted {
		b.last.index = s.lastIndex
		b.last.term, err = f.log.Term(s.lastIndex)
		if err != nil {
			return err
		}
	}
	// The files first: what a trim or a rewrite has removed from them is also gone from any later checkpoint.
	b.files, err = f.log.Extract(s.applied.Position, b.last.index)
	if err != nil {
		return err
	}
	b.rows, err = f.state.View()
	return err
}

// WriteSnapshot streams the backup as the parts of a snapshot. A backup may be written once. With
// allowCorruption it copies corrupt payloads as they are, if no replay needs them.
func (b *Backup) WriteSnapshot(write PartWriter, allowCorruption bool) error {
	err := b.write(allowCorruption,
		func() error { return writeRows(b.rows, write) },
		func(corruptThrough uint64) error { return writeFiles(b.files, corruptThrough, write) })
	if err != nil {
		return err
	}
	return write(backupEndPart, binary.AppendUvarint(binary.AppendUvarint(nil, b.last.index), b.last.term))
}

func (b *Backup) write(allowCorruption bool, writeState func() error, writeLog func(corruptThrough uint64) error) (err error) {
	var checkpoint appliedState
	if allowCorruption {
		checkpoint, err = readAppliedState(b.rows, nil)
	}
	err = errors.Join(err, writeState(), b.rows.Close())
	if err != nil {
		return err
	}
	if err := writeLog(checkpoint.Index); err != nil {
		return b.explain(err)
	}
	if b.uncommitted {
		if term, err := b.log.Term(b.last.index); err != nil || term != b.last.term {
			return errLogMoved
		}
	}
	return nil
}

func (b *Backup) explain(err error) error {
	if errors.Is(err, commitlog.ErrTrimmed) {
		return errLogMoved
	}
	return err
}

// Close allows the log to be trimmed again. It must be called once.
func (b *Backup) Close() {
	if b.rows != nil {
		_ = b.rows.Close() // writing has reported any read error
	}
	b.replica.backups.Add(-1)
}

// UnpackSnapshot fills a new directory with the replica that [Backup.WriteSnapshot] wrote.
func UnpackSnapshot(cfg Config, read PartReader) error {
	var last entryID
	err := stage(&cfg, cfg.Dir, read, func() error { return nil }, func(t command.Type, end []byte, _ *statedb.DB) error {
		d := command.NewDecoder(end)
		last = entryID{index: d.Uint(), term: d.Uint()}
		if t != backupEndPart || d.Finish() != nil {
			return unexpectedPart(t)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return writeVote(cfg.FS, cfg.Dir, vote{Term: last.term, Commit: last.index})
}
