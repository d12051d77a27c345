package statedb

import (
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

func salvageRows(t *testing.T, fs *disktest.FS) (string, *Doubts) {
	t.Helper()
	into, err := Open(fs, "/salvaged", 1<<20, slog.New(slog.DiscardHandler))
	must(t, err)
	doubts, err := Salvage(t.Context(), fs, "/state", into)
	must(t, err)
	rows, err := rowsOf(into)
	must(t, errors.Join(err, into.Close()))
	return rows, doubts
}

func TestSalvageCorrectsOneWrongByteAnywhereInATable(t *testing.T) {
	sound, db := saved(t)
	must(t, db.Save(func(b Batch) error {
		b.Set([]byte("t4"), []byte("value"))
		b.Delete([]byte("t1"))
		b.DeleteRange([]byte("t2"), []byte("t3"))
		return nil
	}))
	must(t, db.Close())
	table := slices.Max(files(t, sound, tableSuffix))
	info, err := sound.Stat(table)
	must(t, err)
	for offset := info.Size() - 1; offset >= 0; offset -= testkit.Rounds[int64](7, 1) {
		fs := sound.PowerLoss(0, 100)
		must(t, fs.Flip(table, offset))
		if rows, doubts := salvageRows(t, fs); rows != "t3 t4" || doubts.Any() {
			t.Errorf("with byte %d of %d flipped, the rows are %q and the doubts %v", offset, info.Size(), rows, doubts.unread)
		}
	}
}

func TestSalvageDoubtsWhatALostTableMayHaveChanged(t *testing.T) {
	fs, db := saved(t)
	must(t, db.Close())
	tables := files(t, fs, tableSuffix)
	slices.Sort(tables)
	must(t, fs.Remove(tables[1]))
	rows, doubts := salvageRows(t, fs)
	if rows != "t1 t3" || !doubts.Key([]byte("t1")) || !doubts.Key([]byte("t2")) || doubts.Key([]byte("t3")) || doubts.Key(formatKey) {
		t.Errorf("the rows are %q and the doubts %+v", rows, doubts)
	}
}

// A manifest that cannot be read would not show that a table is lost too.
func TestSalvageCorrectsTheManifestOrDoubtsEverything(t *testing.T) {
	sound, db := saved(t)
	must(t, db.Close())
	manifest := slices.Max(files(t, sound, manifestPrefix))
	info, err := sound.Stat(manifest)
	must(t, err)
	var corrected int64
	for offset := range info.Size() {
		fs := sound.PowerLoss(0, 100)
		must(t, fs.Flip(manifest, offset))
		rows, doubts := salvageRows(t, fs)
		if rows != "t1 t2 t3" || doubts.Any() != doubts.Key([]byte("t3")) {
			t.Errorf("with byte %d flipped, the rows are %q and the doubts %v", offset, rows, doubts.unread)
		}
		if !doubts.Any() {
			corrected++
		}
	}
	if corrected < info.Size()*9/10 || corrected == info.Size() {
		t.Errorf("%d of %d flips were corrected, want all but those in a length", corrected, info.Size())
	}
}
