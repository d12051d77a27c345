package statedb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

// saved returns an open database of three tables, with the rows t1, t2 and t3. It does not compact them.
func saved(t *testing.T) (*disktest.FS, *DB) {
	fs := disktest.New()
	db, err := open(fs)
	must(t, err)
	must(t, errors.Join(db.Save(set("t1")), db.Close()))
	db, err = open(fs)
	must(t, err)
	db.compactions.taken.Store(true)
	must(t, errors.Join(db.Save(set("t2")), db.Save(set("t3"))))
	return fs, db
}

// files returns the paths of the files whose names have a text in them, oldest first.
func files(t *testing.T, fs *disktest.FS, text string) (paths []string) {
	names, err := fs.List("/state")
	must(t, err)
	for _, name := range names {
		if strings.Contains(name, text) && (text != manifestPrefix || strings.HasPrefix(name, text)) {
			paths = append(paths, "/state/"+name)
		}
	}
	return paths
}

func rowsOf(db *DB) (string, error) {
	var keys []string
	err := db.ScanTable('t', func(key, value []byte) error {
		keys = append(keys, strings.TrimSuffix(string(key)+string(value), "value"))
		return nil
	})
	return strings.Join(keys, " "), err
}

func openAndRead(fs *disktest.FS) (string, error) {
	db, err := open(fs)
	if err != nil {
		return "", err
	}
	rows, err := rowsOf(db)
	return rows, errors.Join(err, db.Close())
}

func wantRows(t *testing.T, fs *disktest.FS, want string) {
	t.Helper()
	if got, err := openAndRead(fs); err != nil || got != want {
		t.Errorf("the rows are %q (%v), want %q", got, err, want)
	}
}

func isCorruption(err error) bool {
	_, is := errors.AsType[*CorruptionError](err)
	return is
}

func unpaced(int64) error { return nil }

func TestDamageToAnyFileIsCorruptionOrHarmless(t *testing.T) {
	sound, db := saved(t)
	must(t, db.Close())
	for _, path := range files(t, sound, "") {
		harms := map[string]func(*disktest.FS) error{
			"removing it": func(fs *disktest.FS) error { return fs.Remove(path) },
			"failing its reads": func(fs *disktest.FS) error {
				fs.FailReads(func(read string, _, _ int64) bool { return read == path })
				return nil
			},
		}
		info, err := sound.Stat(path)
		must(t, err)
		for at := info.Size() - 1; at >= 0; at -= testkit.Rounds(1+info.Size()/20, 1) {
			harms[fmt.Sprint("flipping byte ", at)] = func(fs *disktest.FS) error { return fs.Flip(path, at) }
			harms[fmt.Sprint("cutting it at ", at)] = func(fs *disktest.FS) error { return fs.Truncate(path, at) }
		}
		for name, harm := range harms {
			fs := sound.Kill()
			must(t, harm(fs))
			if rows, err := openAndRead(fs); !isCorruption(err) && (err != nil || rows != "t1 t2 t3") {
				t.Errorf("%s: %s leaves the rows %q and the error %v", path, name, rows, err)
			}
		}
	}
}

func TestManifestCutBetweenRecordsIsCorruptionAndCostsNoTable(t *testing.T) {
	fs, db := saved(t)
	manifests := files(t, fs, manifestPrefix)
	path := manifests[len(manifests)-1]
	must(t, db.Close())
	tables := files(t, fs, tableSuffix)
	data, err := disk.ReadFile(fs, path)
	must(t, errors.Join(err, fs.Truncate(path, soundBytes(data[:len(data)-1]))))
	_, err = open(fs)
	testkit.WantError(t, err, "damage in "+path, "cut short")
	if left := files(t, fs, tableSuffix); !slices.Equal(left, tables) {
		t.Errorf("of the tables %v, %v are left", tables, left)
	}
}

func TestCheckAndEveryReadNameADamagedTable(t *testing.T) {
	for name, harm := range map[string]func(fs *disktest.FS, path string) error{
		"flipped": func(fs *disktest.FS, path string) error { return fs.Flip(path, 10) },
		"cut":     func(fs *disktest.FS, path string) error { return fs.Truncate(path, 10) },
		"unreadable": func(fs *disktest.FS, path string) error {
			fs.FailReads(func(read string, _, _ int64) bool { return read == path })
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs, db := saved(t)
			path := files(t, fs, tableSuffix)[1]
			var reported atomic.Pointer[CorruptionError]
			db.OnCorruption(reported.Store)
			must(t, harm(fs, path))

			checked, err := db.Check(t.Context(), unpaced)
			must(t, err)
			_, getErr := db.Get([]byte("t2"))
			_, scanErr := rowsOf(db)
			browseErr := db.Browse(nil, nil, func(c Cursor) error {
				c.Before([]byte("u"))
				c.Before([]byte{0})
				return nil
			})
			view, err := db.View()
			must(t, err)
			_, viewErr := view.Get([]byte("t2"))
			_ = view.Close() // it repeats the error
			for i, err := range []error{checked, getErr, scanErr, browseErr, viewErr, reported.Load()} {
				if found, _ := errors.AsType[*CorruptionError](err); found == nil || found.Path != path {
					t.Errorf("error %d is %v, want damage in %s", i, err, path)
				}
			}
			must(t, db.Close())
		})
	}
}

func TestCheckReadsTheFilesAndNotTheCache(t *testing.T) {
	fs, db := saved(t)
	_, err := rowsOf(db)
	must(t, err)
	manifests := files(t, fs, manifestPrefix)
	for _, path := range append(files(t, fs, tableSuffix), manifests[len(manifests)-1]) {
		info, err := fs.Stat(path)
		must(t, err)
		for at := info.Size() - 1; at >= 0; at -= testkit.Rounds[int64](37, 1) {
			must(t, fs.Flip(path, at))
			if found, err := db.Check(t.Context(), unpaced); err != nil || found == nil || found.Path != path {
				t.Errorf("with byte %d of %s flipped, the check found %v (%v)", at, path, found, err)
			}
			must(t, fs.Flip(path, at))
		}
	}
	must(t, db.Close())
}

func TestCheckIsNotMisledByACompactionOrAClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, db := saved(t)
		before := files(t, fs, tableSuffix)
		check := func(meanwhile func() error) (*CorruptionError, error) {
			return db.Check(t.Context(), func(int64) (err error) {
				if meanwhile != nil {
					err, meanwhile = meanwhile(), nil
				}
				return err
			})
		}
		found, err := check(func() error {
			defer time.Sleep(time.Minute) // for the deletion of its inputs
			db.compactions.Done()
			return db.pebble.Compact(context.Background(), []byte{0}, []byte("z"), false)
		})
		if after := files(t, fs, tableSuffix); found != nil || err != nil || len(after) != 1 {
			t.Errorf("as %v became %v, the check found %v (%v)", before, after, found, err)
		}
		if found, err := check(func() error { return context.Canceled }); found != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("with a pace that fails, the check found %v (%v)", found, err)
		}
		must(t, db.Save(set("t4")))
		found, err = check(func() error { return errors.Join(db.Close(), fs.RemoveAll("/state")) })
		if found != nil || !errors.Is(err, errClosed) {
			t.Errorf("with a close, the check found %v (%v)", found, err)
		}
	})
}

// A tight loop in Pebble would stop virtual time, so these tests would not end.
func TestSavesGoOnPastADamagedTable(t *testing.T) {
	for name, offsetIn := range map[string]func(size int64) int64{
		"its rows":   func(int64) int64 { return 10 },
		"its footer": func(size int64) int64 { return size - 1 },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs, db := saved(t)
				must(t, db.Close())
				path := files(t, fs, tableSuffix)[0]
				info, err := fs.Stat(path)
				must(t, errors.Join(err, fs.Flip(path, offsetIn(info.Size()))))
				db, err = open(fs)
				must(t, err)
				for i := range 2 * maxSublevels {
					must(t, db.Save(set(fmt.Sprint("u", i))))
				}
				time.Sleep(time.Minute)
				var reported atomic.Pointer[CorruptionError]
				db.OnCorruption(reported.Store)
				if found := reported.Load(); found == nil || found.Path != path {
					t.Errorf("the background work reported %v", found)
				}
				must(t, db.Close())
			})
		})
	}
}
