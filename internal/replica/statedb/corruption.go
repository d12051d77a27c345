package statedb

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/gantrymq/gantry/internal/disk"
)

// A CorruptionError says that a file of the database is damaged, missing or unreadable. Path is the
// database's directory if no one file can be named.
type CorruptionError struct{ Path, Reason string }

func (e *CorruptionError) Error() string { return fmt.Sprintf("damage in %s: %s", e.Path, e.Reason) }

// OnCorruption has report called whenever a read or a compaction meets damage, and at once for the files in
// which it has been met so far. Pebble may hold its locks meanwhile, so report must neither block nor use
// the database.
func (db *DB) OnCorruption(report func(*CorruptionError)) {
	for _, found := range db.corruptions.subscribe(report) {
		report(found)
	}
}

// corruptions remembers the damage that has been met, to log each file once.
type corruptions struct {
	log    *slog.Logger
	mu     sync.Mutex
	byPath map[string]*CorruptionError
	report func(*CorruptionError)
}

func (c *corruptions) subscribe(report func(*CorruptionError)) (known []*CorruptionError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report = report
	for _, found := range c.byPath {
		known = append(known, found)
	}
	return known
}

func (c *corruptions) add(found *CorruptionError) {
	c.mu.Lock()
	isNew, report := c.byPath[found.Path] == nil, c.report
	c.byPath[found.Path] = found
	c.mu.Unlock()
	if isNew {
		c.log.Error("damage in the applied state", "file", found.Path, "error", found.Reason)
	}
	if report != nil {
		report(found)
	}
}

// wrongTable matches what Pebble's Open says of a table that is absent or has the wrong size. Those errors
// have no type.
var wrongTable = regexp.MustCompile(`L\d: (\d+): (file .* unknown to the objstorage provider|object size mismatch.*)`)

// corruptionIn returns the damage that caused one of Pebble's errors, or nil.
func (db *DB) corruptionIn(err error) *CorruptionError {
	if found, ok := errors.AsType[*CorruptionError](err); ok {
		return found
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return &CorruptionError{info.Path, info.Details.Error()}
	}
	if match := wrongTable.FindStringSubmatch(err.Error()); match != nil {
		reason := match[2]
		if errors.Is(err, fs.ErrNotExist) {
			reason = reasonMissing
		}
		return &CorruptionError{filepath.Join(db.dir, match[1]+tableSuffix), reason}
	}
	if pebble.IsCorruptionError(err) {
		return &CorruptionError{db.dir, err.Error()}
	}
	return nil
}

// describe flattens one of Pebble's errors, whose types stay in this package, and reports damage.
func (db *DB) describe(err error) error {
	if err == nil {
		return nil
	}
	if found := db.corruptionIn(err); found != nil {
		db.corruptions.add(found)
		return found
	}
	return fmt.Errorf("the state in %s: %s", db.dir, err.Error())
}

const reasonMissing = "the file is missing"

func missingIsCorruption(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &CorruptionError{path, reasonMissing}
	}
	return err
}

// asCorruption turns the failure of a read into a [CorruptionError] if the disk has lost the bytes.
func asCorruption(path string, err error) error {
	if disk.IsUnreadable(err) {
		return &CorruptionError{path, err.Error()}
	}
	return err
}

// A readFS gives a [CorruptionError] for an unreadable or shortened table, which Pebble would pass on as an
// ordinary error that may not name the file.
type readFS struct{ disk.FS }

func (r readFS) Open(path string, opts ...vfs.OpenOption) (vfs.File, error) {
	// These two hold nothing that is needed, so damage to them does not matter. See [dispensableFile].
	if name := filepath.Base(path); strings.HasPrefix(name, "OPTIONS-") || strings.HasSuffix(name, writeAheadSuffix) {
		return vfs.NewMemFile(nil), nil
	}
	file, err := r.FS.Open(path, opts...)
	if err != nil {
		return nil, asCorruption(path, err)
	}
	return checkedFile{file, path}, nil
}

func (r readFS) Stat(path string) (vfs.FileInfo, error) {
	info, err := r.FS.Stat(path)
	return info, asCorruption(path, err)
}

type checkedFile struct {
	vfs.File
	path string
}

func (f checkedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	return n, asCorruption(f.path, err)
}

// ReadAt is used only for tables, and only for bytes that they should have.
func (f checkedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, &CorruptionError{f.path, fmt.Sprintf("the file ends before byte %d", offset+int64(len(p)))}
	}
	return n, asCorruption(f.path, err)
}
