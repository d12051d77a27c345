package statedb

import (
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

// A failingFS fails the operations that it is told to.
type failingFS struct {
	disk.FS
	fail func(op, path string) error
}

func (f failingFS) wrap(op, path string, open func() (vfs.File, error)) (vfs.File, error) {
	if err := f.fail(op, path); err != nil {
		return nil, err
	}
	file, err := open()
	if err != nil {
		return nil, err
	}
	return failingFile{file, f, path}, nil
}

func (f failingFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.wrap("create", path, func() (vfs.File, error) { return f.FS.Create(path, category) })
}

func (f failingFS) Open(path string, _ ...vfs.OpenOption) (vfs.File, error) {
	return f.wrap("open", path, func() (vfs.File, error) { return f.FS.Open(path) })
}

func (f failingFS) OpenDir(path string) (vfs.File, error) {
	return f.wrap("open", path, func() (vfs.File, error) { return f.FS.OpenDir(path) })
}

type failingFile struct {
	vfs.File
	fs   failingFS
	path string
}

func (f failingFile) Write(p []byte) (int, error) {
	if err := f.fs.fail("write", f.path); err != nil {
		return 0, err
	}
	return f.File.Write(p)
}

func (f failingFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.fs.fail("write", f.path); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}

func (f failingFile) Sync() error {
	if err := f.fs.fail("sync", f.path); err != nil {
		return err
	}
	return f.File.Sync()
}

func TestAFailureAtAnyStepOfASaveIsOutlastedOrReported(t *testing.T) {
	for name, lasts := range map[string]bool{"passing": false, "lasting": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sound, db := saved(t)
				must(t, db.Close())
				step := int32(1)
				for failSaveAt(t, sound.Kill(), step, lasts) {
					step++
				}
			})
		})
	}
}

// failSaveAt reports whether a save, and the compaction that follows it, have that many steps.
func failSaveAt(t *testing.T, mem *disktest.FS, step int32, lasts bool) bool {
	var steps atomic.Int32
	var armed atomic.Bool
	fails := func() bool {
		if !armed.Load() {
			return false
		}
		n := steps.Add(1)
		return n == step || lasts && n > step
	}
	mem.FailSyncs(func(string) bool { return fails() })
	db, err := Open(failingFS{mem, func(op, path string) error {
		if op != "open" && (op != "sync" || path == "/state") && fails() {
			return &fs.PathError{Op: op, Path: path, Err: syscall.EIO}
		}
		return nil
	}}, "/state", 1<<20, slog.New(slog.DiscardHandler))
	must(t, err)
	synctest.Wait()
	armed.Store(true)
	saveErr := db.Save(set("t4"))
	time.Sleep(2 * time.Second)
	if saveErr != nil && (!lasts || isCorruption(saveErr)) {
		t.Errorf("with step %d failing, the save gave %v", step, saveErr)
	}
	must(t, db.Close())
	for _, after := range []*disktest.FS{mem.PowerLoss(0, 0), mem.Kill()} {
		rows, err := openAndRead(after)
		if err != nil || rows != "t1 t2 t3 t4" && (saveErr == nil || rows != "t1 t2 t3") {
			t.Errorf("with step %d failing, the save gave %v and left %q (%v)", step, saveErr, rows, err)
		}
	}
	return steps.Load() >= step
}

func TestAStartStoresTheManifestThatAFailedSyncLeftInThePageCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, db := saved(t)
		synctest.Wait()
		fs.FailSyncs(func(path string) bool { return strings.Contains(path, manifestPrefix) })
		testkit.WantError(t, db.Save(set("t4")), disktest.ErrSync.Error())
		killed := fs.Kill()
		must(t, db.Close())
		m, err := readManifest(killed, "/state")
		must(t, errors.Join(err, m.settle(newDB(killed, "/state", db.log).fs)))
		wantRows(t, killed.PowerLoss(0, 0), "t1 t2 t3 t4")
	})
}

func TestOtherFailuresAreNotCorruption(t *testing.T) {
	sound, db := saved(t)
	must(t, db.Close())
	for _, cause := range []error{syscall.EACCES, syscall.EMFILE} {
		for _, name := range []string{manifestPrefix, tableSuffix} {
			_, err := Open(failingFS{sound.Kill(), func(_, path string) error {
				if strings.Contains(path, name) {
					return &fs.PathError{Op: "open", Path: path, Err: cause}
				}
				return nil
			}}, "/state", 1<<20, db.log)
			if err == nil || isCorruption(err) {
				t.Errorf("%v for %s gives %v", cause, name, err)
			}
		}
	}
}

func TestAFullDiskStopsNeitherAStartNorAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, db := saved(t)
		must(t, db.Close())
		fs.SetFree(0)
		wantRows(t, fs, "t1 t2 t3")

		db, err := open(fs)
		must(t, err)
		time.AfterFunc(time.Minute, db.StopWaiting)
		err = db.Save(func(b Batch) error {
			b.Set([]byte("large"), make([]byte, 5<<20))
			return nil
		})
		testkit.WantError(t, err, "no space left")
		must(t, db.Close())
		wantRows(t, fs, "t1 t2 t3")
	})
}
