package statedb

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

var must = testkit.Must

func open(fs *disktest.FS) (*DB, error) {
	return Open(fs, "/state", 1<<20, slog.New(slog.DiscardHandler))
}

func set(keys ...string) func(Batch) error {
	return func(b Batch) error {
		for _, key := range keys {
			b.Set([]byte(key), []byte("value"))
		}
		return nil
	}
}

func TestOnlyWholeSavesOutlastAPowerLoss(t *testing.T) {
	fs := disktest.New()
	db, err := open(fs)
	must(t, err)
	must(t, db.Save(set("s1", "t1", "t2", "u1")))
	testkit.WantError(t, db.Save(func(b Batch) error { return errors.Join(set("t3")(b), errors.New("gave up")) }), "gave up")
	after, err := open(fs.PowerLoss(0, 0))
	must(t, err)

	var keys []string
	must(t, after.ScanTable('t', func(key, _ []byte) error {
		keys = append(keys, string(key))
		return nil
	}))
	if got := strings.Join(keys, " "); got != "t1 t2" {
		t.Errorf("the table has %q, want t1 t2", got)
	}
	must(t, errors.Join(db.Close(), after.Close()))
}

func TestNewerFormatIsRefused(t *testing.T) {
	fs := disktest.New()
	db, err := open(fs)
	must(t, err)
	must(t, errors.Join(db.Save(set("\x00format")), db.Close()))
	_, err = open(fs)
	testkit.WantError(t, err, "/state has format value", "reads format 1")
}
