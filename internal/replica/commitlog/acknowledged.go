package commitlog

import (
	"encoding/binary"
	"math"
	"path/filepath"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// The acknowledged file says how far the log had got when its owner last acknowledged an entry. A log that
// falls short of that has lost something, which a segment that was cut short cannot show by itself.
//
// The file is overwritten in place, and synced only by a close or a promise. So it is exact after the process
// was killed, and may be behind after a power loss. It is one command, with the body
//
//	u64 term | u64 index | u64 position of the entry's end, or one of the values for a promise
const acknowledgedFile = "acknowledged"

// A promise names an entry whose end is not known.
const (
	promised          command.Position = 0
	promisedAfterLoss command.Position = math.MaxUint64
)

func promiseOf(id EntryID, afterLoss bool) Point {
	if afterLoss {
		return Point{id, promisedAfterLoss}
	}
	return Point{id, promised}
}

var acknowledgedType = command.Type{Kind: 'A', Version: 1}

type acknowledgement struct {
	found   Point // when the log was opened
	known   bool  // whether the file was sound then
	file    disk.File
	scratch []byte
}

func (a *acknowledgement) close() {
	if a.file != nil {
		_ = a.file.Close() // it is only a hint
		a.file = nil
	}
}

func appendAcknowledged(b []byte, p Point) []byte {
	b = command.Begin(b, acknowledgedType)
	for _, n := range [...]uint64{p.Term, p.Index, uint64(p.End)} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	command.End(b)
	return b
}

// ReadAcknowledged returns the last entry that the log in a directory is known to have acknowledged.
func ReadAcknowledged(fsys disk.FS, dir string) (_ Point, known bool) {
	data, _ := disk.ReadFile(fsys, filepath.Join(dir, acknowledgedFile)) // no data is no command
	t, body, _, err := command.Cut(data)
	if err != nil || t != acknowledgedType || len(body) != 24 {
		return Point{}, false
	}
	number := binary.LittleEndian.Uint64
	return Point{EntryID{Term: number(body), Index: number(body[8:])}, command.Position(number(body[16:]))}, true
}

// Promise is [Log.Promise] after a loss, for the log in a directory that is not open.
func Promise(fsys disk.FS, dir string, id EntryID) error {
	return disk.WriteFile(fsys, filepath.Join(dir, acknowledgedFile), appendAcknowledged(nil, promiseOf(id, true)))
}

// Acknowledged returns what the last call of [Log.Acknowledge] or [Log.Promise] had recorded when the log
// was opened.
func (l *Log) Acknowledged() (_ EntryID, afterLoss bool) {
	return l.ack.found.EntryID, l.ack.found.End == promisedAfterLoss
}

// Acknowledge records that the owner is about to vouch for the log up to an entry.
func (l *Log) Acknowledge(p Point) {
	_ = l.writeAcknowledged(p) // it is only a hint
}

// Promise durably records that the log must reach an entry, or an entry that is more up to date. AfterLoss
// says that it falls short because it has lost something, and not because a write was torn.
func (l *Log) Promise(id EntryID, afterLoss bool) error {
	if err := l.writeAcknowledged(promiseOf(id, afterLoss)); err != nil {
		return err
	}
	return l.syncAcknowledged()
}

func (l *Log) syncAcknowledged() error {
	if l.ack.file == nil {
		return nil
	}
	if err := l.ack.file.Sync(); err != nil {
		return err
	}
	return disk.SyncDir(l.opts.FS, l.opts.Dir)
}

func (l *Log) writeAcknowledged(p Point) (err error) {
	a := &l.ack
	if a.file == nil {
		a.file, err = disk.OpenForWriting(l.opts.FS, filepath.Join(l.opts.Dir, acknowledgedFile))
		if err != nil {
			return err
		}
	}
	a.scratch = appendAcknowledged(a.scratch[:0], p)
	_, err = a.file.WriteAt(a.scratch, 0)
	return err
}
