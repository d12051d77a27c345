package statedb

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/gantrymq/gantry/internal/disk"
)

const (
	retryDelay    = 100 * time.Millisecond
	maxFlushDelay = 5 * time.Second
	// impatientTries is how often a write is tried while the database opens, and after [DB.StopWaiting].
	impatientTries = 3
	// flushCategory is how Pebble marks the tables of a flush.
	flushCategory = "pebble-memtable-flush"
)

// A writeFS carries Pebble's writes through a full or failing disk. Left to itself, Pebble retries a table
// in a tight loop, and ends the process if it cannot write its manifest or sync its directory. Pebble writes
// only in the background, so reads continue meanwhile.
//
// If a write that Pebble cannot do without is given up, the files are frozen as a crash would leave them,
// and no later change reaches them. Pebble is not told, since it would try again for ever. A save is.
type writeFS struct {
	disk.FS
	closing <-chan struct{}
	// failures has the latest failure that holds up a save.
	failures chan error

	patient       atomic.Bool
	failedFlushes atomic.Int32 // since the last that worked
	frozen        atomic.Pointer[error]
}

// err returns why the files are frozen, or nil.
func (w *writeFS) err() error {
	if cause := w.frozen.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (w *writeFS) report(failure error) {
	select {
	case w.failures <- failure:
	default:
	}
}

// givesUp reports whether a write that has failed so many times is not to be tried again.
func (w *writeFS) givesUp(failure error, tries int) bool {
	return w.err() != nil || !w.patient.Load() && (tries >= impatientTries || disk.IsNoSpace(failure))
}

// insist repeats a write that Pebble cannot do without.
func (w *writeFS) insist(write func() error) error {
	for tries := 1; w.err() == nil; tries++ {
		err := write()
		if err == nil {
			return nil
		}
		if w.givesUp(err, tries) {
			w.frozen.CompareAndSwap(nil, &err)
		} else {
			w.report(err)
			time.Sleep(retryDelay)
		}
	}
	return w.err()
}

// awaitRoom repeats a write for as long as the disk is full.
func (w *writeFS) awaitRoom(write func() error) error {
	for {
		if err := write(); !disk.IsNoSpace(err) || !w.patient.Load() {
			return err
		}
		time.Sleep(retryDelay)
	}
}

// flushEnded is told of each flush. Pebble starts a failed one again by itself, with a new table.
func (w *writeFS) flushEnded(failure error) {
	// Pebble also calls it an error if a flush had nothing to write.
	if failure == nil || failure.Error() == "pebble: empty table" {
		w.failedFlushes.Store(0)
		return
	}
	w.failedFlushes.Add(1)
	w.report(failure)
}

func (w *writeFS) Create(path string, category vfs.DiskWriteCategory) (file vfs.File, err error) {
	create := func() error {
		if err = w.err(); err == nil {
			file, err = w.FS.Create(path, category)
		}
		return err
	}
	name := filepath.Base(path)
	switch {
	case category == flushCategory:
		pause(backoff(w.failedFlushes.Load(), retryDelay, maxFlushDelay), w.closing)
		err = w.awaitRoom(create)
		return flushedTable{file, w}, err
	case strings.HasSuffix(name, tableSuffix):
		// A compaction does not wait for room, since it holds space that a flush may need.
		err = create()
		return file, err
	}
	if w.insist(create) != nil {
		return dispensableFile{vfs.NewMemFile(nil)}, nil //nolint:nilerr // the files are frozen
	}
	if strings.HasPrefix(name, manifestPrefix) {
		return &manifestFile{File: file, fs: w, path: path}, nil
	}
	return dispensableFile{file}, nil
}

func (w *writeFS) Remove(path string) error {
	if err := w.err(); err != nil {
		return err
	}
	return w.FS.Remove(path)
}

func (w *writeFS) OpenDir(path string) (vfs.File, error) {
	dir, err := w.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	return directory{dir, w}, nil
}

type directory struct {
	vfs.File
	fs *writeFS
}

func (d directory) Sync() error {
	_ = d.fs.insist(d.File.Sync) // or else the files are frozen
	return nil
}

type flushedTable struct {
	vfs.File
	fs *writeFS
}

func (f flushedTable) Write(b []byte) (written int, err error) {
	err = f.fs.awaitRoom(func() error {
		n, err := f.File.Write(b[written:])
		written += n
		return err
	})
	return written, err
}

// A dispensableFile is one whose content is never read: a marker, Pebble's record of its options, or the
// write-ahead log that it creates even though that is off. So a full disk need not stop a start or a stop.
type dispensableFile struct{ vfs.File }

func (f dispensableFile) Write(b []byte) (int, error) {
	_, _ = f.File.Write(b)
	return len(b), nil
}

func (dispensableFile) Preallocate(_, _ int64) error { return nil }
func (dispensableFile) Sync() error                  { return nil }
func (dispensableFile) SyncData() error              { return nil }

// backoff returns the pause after so many failures in a row.
func backoff(failures int32, first, longest time.Duration) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(first<<min(failures-1, 16), longest)
}

func pause(d time.Duration, closing <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-closing:
	}
}
