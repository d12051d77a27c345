// Package statedb keeps a Raft group's applied state in Pebble.
//
// Pebble's write-ahead log is off, since the commit log is one already. State
// arrives only through [DB.Save], a whole checkpoint at a time, so after a crash
// the database holds exactly one checkpoint. A save may also drop rows that the
// last checkpoint has made obsolete.
//
// Keys that start with a zero byte belong to this package and to the replica.
package statedb

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/task"
)

// format versions the layout of the keys and rows of every state machine.
const format = "1"

// pebbleFormat is pinned, so that a newer Pebble does not change the files on its own.
const pebbleFormat = pebble.FormatTableFormatV6

var formatKey = []byte("\x00format")

// A DB is safe for concurrent use. An error that comes from damage to its files is a [CorruptionError].
type DB struct {
	pebble      *pebble.DB
	dir         string
	log         *slog.Logger
	fs          *writeFS
	compactions *scheduler
	corruptions corruptions

	// Pebble panics if it is used once closed, and a reader may outlive its node.
	mu     sync.Mutex
	closed bool
	users  sync.WaitGroup
	saving task.Mutex // so that a failure reaches the save that it belongs to
}

func newDB(fsys disk.FS, dir string, log *slog.Logger) *DB {
	closing := make(chan struct{})
	return &DB{
		dir:         dir,
		log:         log,
		fs:          &writeFS{FS: orderedFS{readFS{fsys}}, closing: closing, failures: make(chan error, 1)},
		compactions: &scheduler{closing: closing},
		corruptions: corruptions{log: log, byPath: map[string]*CorruptionError{}},
	}
}

// Open opens or creates the database in dir.
func Open(fsys disk.FS, dir string, cacheBytes int64, log *slog.Logger) (*DB, error) {
	if err := disk.MakeDir(fsys, dir); err != nil {
		return nil, err
	}
	db := newDB(fsys, dir, log)
	m, err := readManifest(fsys, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(m.settle(db.fs), removeWriteAheadLogs(fsys, dir)); err != nil {
		return nil, db.describe(err)
	}
	db.pebble, err = pebble.Open(dir, db.options(cacheBytes))
	if err != nil {
		return nil, db.describe(err)
	}
	if err := errors.Join(db.describe(db.fs.err()), db.checkFormat()); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.fs.patient.Store(true)
	return db, nil
}

// removeWriteAheadLogs removes the empty logs that Pebble creates even though they are off. Having replayed
// one, it would write a new manifest, which a full disk has no room for.
func removeWriteAheadLogs(fsys disk.FS, dir string) error {
	names, err := fsys.List(dir)
	for _, name := range names {
		if strings.HasSuffix(name, writeAheadSuffix) {
			err = errors.Join(err, fsys.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

func (db *DB) options(cacheBytes int64) *pebble.Options {
	options := &pebble.Options{
		FS:                  db.fs,
		DisableWAL:          true,
		CacheSize:           cacheBytes,
		FormatMajorVersion:  pebbleFormat,
		MemTableSize:        2 << 20,
		MaxOpenFiles:        256,
		MaxManifestFileSize: 4 << 20,
		// Nothing can end one of Pebble's write stalls, so a save does its own waiting.
		MemTableStopWritesThreshold: 1 << 20,
		L0StopWritesThreshold:       1 << 20,
		Logger:                      logger{db.log, db.fs},
		EventListener: &pebble.EventListener{
			BackgroundError: db.backgroundError,
			FlushEnd:        func(info pebble.FlushInfo) { db.fs.flushEnded(info.Err) },
			CompactionEnd:   db.compactions.compactionEnded,
			// By default this ends the process. The damage is reported with the error of the read that met it.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
	}
	options.Experimental.CompactionScheduler = db.compactions
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // and so for every level
	// Most rows are positions and hashes, which shrink little, and a reader of a backlog would decompress them all.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	return options
}

func (db *DB) checkFormat() error {
	found, err := db.Get(formatKey)
	switch {
	case err != nil:
		return err
	case found != nil && string(found) != format:
		return fmt.Errorf("%s has format %s and this Gantry reads format %s: %w", db.dir, found, format, command.ErrNewer)
	// Without a note of what was synced, a corrupt last manifest record passes for a torn write. If that
	// record had the sequence number, the rows become invisible, and Pebble panics once the numbers have been
	// reused. Every save writes the format row, so tables without it reveal this.
	case found == nil && db.pebble.Metrics().Total().TablesCount > 0:
		return &CorruptionError{db.dir, "the end of Pebble's manifest is damaged"}
	}
	return nil
}

// Get returns a copy of a key's value, or nil.
func (db *DB) Get(key []byte) ([]byte, error) {
	if !db.acquire() {
		return nil, errClosed
	}
	defer db.users.Done()
	value, closer, err := db.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, db.describe(err)
	}
	value = bytes.Clone(value)
	return value, closer.Close()
}

var errClosed = errors.New("the node is shutting down")

// acquire registers a user of Pebble, unless the database is closed. The user calls users.Done when
// finished, and may acquire again before that.
func (db *DB) acquire() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !db.closed {
		db.users.Add(1)
	}
	return !db.closed
}

// ErrStop ends a scan early, and is not returned from it.
var ErrStop = errors.New("stop scanning")

// Scan visits the keys from lower up to upper, in order. Key and value are valid
// during the visit.
func (db *DB) Scan(lower, upper []byte, visit func(key, value []byte) error) error {
	return db.Browse(lower, upper, func(c Cursor) error {
		for valid := c.it.First(); valid; valid = c.it.Next() {
			value, err := c.it.ValueAndErr()
			if err != nil {
				return db.describe(err)
			}
			if err := visit(c.Key(), value); err != nil {
				return err
			}
		}
		return nil
	})
}

// A Cursor moves backwards among rows as they were at one instant. Its moves report
// whether there is such a row, whose key and value are valid until the next.
type Cursor struct{ it *pebble.Iterator }

// Before moves to the last row before a key.
func (c Cursor) Before(key []byte) bool {
	return c.it.Error() == nil && c.it.SeekLT(key) // a seek would clear the error that Browse is to return
}

// Back moves to the row before.
func (c Cursor) Back() bool { return c.it.Prev() }

// Key returns the row's key.
func (c Cursor) Key() []byte { return c.it.Key() }

// Value returns the row's value.
func (c Cursor) Value() []byte { return c.it.Value() }

// Browse calls use with a cursor over the keys from lower up to upper.
func (db *DB) Browse(lower, upper []byte, use func(Cursor) error) error {
	if !db.acquire() {
		return errClosed
	}
	defer db.users.Done()
	it, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return db.describe(err)
	}
	err = use(Cursor{it})
	if errors.Is(err, ErrStop) {
		err = nil
	}
	return errors.Join(db.describe(it.Close()), err)
}

// ScanTable visits the keys that start with a table's byte, and names the row in
// an error from visit.
func (db *DB) ScanTable(table byte, visit func(key, value []byte) error) error {
	return db.Scan([]byte{table}, []byte{table + 1}, func(key, value []byte) error {
		if err := visit(key, value); err != nil {
			return fmt.Errorf("the state in %s, row %q: %w", db.dir, key, err)
		}
		return nil
	})
}

// Close closes the database.
func (db *DB) Close() error {
	db.StopWaiting()
	db.mu.Lock()
	db.closed = true
	db.mu.Unlock()
	db.users.Wait()
	return db.describe(db.pebble.Close())
}
