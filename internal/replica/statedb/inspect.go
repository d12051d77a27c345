package statedb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// OpenReadOnly opens a database without changing a byte. If there is none, the error is [fs.ErrNotExist].
func OpenReadOnly(fsys disk.FS, dir string) (*DB, error) {
	db := newDB(disk.ReadOnly(fsys), dir, slog.New(slog.DiscardHandler))
	if _, err := readManifest(fsys, dir); err != nil {
		return nil, err
	}
	options := db.options(1 << 20)
	options.ReadOnly = true
	var err error
	db.pebble, err = pebble.Open(dir, options)
	if err != nil {
		return nil, db.describe(err)
	}
	// If the row cannot be read, CheckTables will say which table is corrupt.
	err = db.checkFormat()
	if found, _ := errors.AsType[*CorruptionError](err); errors.Is(err, command.ErrNewer) || found != nil && found.Path == dir {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// CheckTables checks every block of every table, and reports the files that are corrupt or cannot be read.
func (db *DB) CheckTables(ctx context.Context, corrupt func(path string, cause error)) error {
	tables, err := db.tables()
	for _, t := range tables {
		found, err := db.checkTable(ctx, t, func(int64) error { return nil })
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case found != nil:
			corrupt(t.path, errors.New(found.Reason))
		case err != nil:
			corrupt(t.path, err)
		}
	}
	return err
}

// Check reads the manifest, and every block of the tables that the database has at the start, from their
// files. It returns the first damage that it finds, and does not pass it to [DB.OnCorruption]. The database
// stays in use meanwhile, and Close does not wait for it. Check calls pace before each read of a table, and
// ends if that fails.
func (db *DB) Check(ctx context.Context, pace func(bytes int64) error) (*CorruptionError, error) {
	tables, err := db.tables()
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		found, err := db.checkTable(ctx, t, pace)
		if err != nil {
			return nil, err
		}
		if found == nil {
			continue
		}
		// A compaction may have deleted the table, or a snapshot replaced the directory.
		live, err := db.tables()
		if err != nil {
			return nil, err
		}
		if slices.Contains(live, t) {
			return found, nil
		}
	}
	return db.checkManifest()
}

func (db *DB) checkManifest() (*CorruptionError, error) {
	if !db.acquire() {
		return nil, errClosed
	}
	defer db.users.Done()
	_, err := readManifest(db.fs, db.dir)
	if err != nil {
		// Pebble may have moved to a new manifest between the listing and the read.
		_, err = readManifest(db.fs, db.dir)
	}
	if found, ok := errors.AsType[*CorruptionError](missingIsCorruption(db.dir, err)); ok {
		return found, nil
	}
	return nil, err
}

type table struct {
	path  string
	bytes int64
}

func (db *DB) tables() ([]table, error) {
	if !db.acquire() {
		return nil, errClosed
	}
	defer db.users.Done()
	levels, err := db.pebble.SSTables()
	var tables []table
	for _, t := range slices.Concat(levels...) {
		tables = append(tables, table{filepath.Join(db.dir, t.BackingSSTNum.String()+tableSuffix), int64(t.Size)})
	}
	return tables, db.describe(err)
}

func (db *DB) checkTable(ctx context.Context, t table, pace func(bytes int64) error) (*CorruptionError, error) {
	file, err := db.fs.Open(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return &CorruptionError{t.path, reasonMissing}, nil
	}
	if err == nil {
		defer func() { _ = file.Close() }() // it was only read
		err = db.checkBlocks(ctx, &pacedFile{File: file, ctx: ctx, pace: pace}, t)
	}
	if found, ok := errors.AsType[*CorruptionError](err); ok {
		return found, nil
	}
	return nil, err
}

func (db *DB) checkBlocks(ctx context.Context, file *pacedFile, t table) error {
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return asCorruption(t.path, err)
	}
	if readable.Size() != t.bytes {
		return &CorruptionError{t.path, fmt.Sprintf("the file has %d bytes and should have %d", readable.Size(), t.bytes)}
	}
	options := db.options(0)
	options.EnsureDefaults()
	r, err := sstable.NewReader(ctx, readable, options.MakeReaderOptions())
	if err == nil {
		err = r.ValidateBlockChecksums()
		_ = r.Close() // it was only read
	}
	if err == nil || file.err != nil {
		return file.err
	}
	return &CorruptionError{t.path, err.Error()}
}

// A pacedFile keeps the failure of a read, so that it is not mistaken for a fault in the bytes that were read.
type pacedFile struct {
	disk.File
	ctx  context.Context
	pace func(bytes int64) error
	err  error
}

func (f *pacedFile) ReadAt(p []byte, offset int64) (n int, _ error) {
	if f.err == nil {
		f.err = f.ctx.Err()
	}
	if f.err == nil {
		f.err = f.pace(int64(len(p)))
	}
	if f.err == nil {
		n, f.err = f.File.ReadAt(p, offset)
	}
	return n, f.err
}

// Close leaves the file to whoever opened it.
func (*pacedFile) Close() error { return nil }
