package host

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestDiskBytesLeavesOutOneFileAndAllHoles(t *testing.T) {
	const size = 256 << 10
	dir, noise := t.TempDir(), make([]byte, size)
	_, _ = rand.Read(noise)
	if err := os.Mkdir(filepath.Join(dir, "log"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"reserve", "log/reserve", "log/sparse"} {
		if err := os.WriteFile(filepath.Join(dir, name), noise, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate(filepath.Join(dir, "log/sparse"), 100*size); err != nil {
		t.Fatal(err)
	}
	if got, err := DiskBytes(dir, filepath.Join(dir, "reserve")); err != nil || got < 2*size || got >= 3*size {
		t.Errorf("DiskBytes = %d, %v; want two files of %d", got, err, size)
	}
	if got, err := FileBytes(dir); err != nil || got != 102*size {
		t.Errorf("FileBytes = %d, %v; want %d", got, err, 102*size)
	}
	if _, err := DiskBytes(filepath.Join(dir, "gone"), ""); err == nil {
		t.Error("a folder that is not there takes no disk, and gives no error")
	}
}

func TestBareSyncsCoverEveryMessage(t *testing.T) {
	syncs, waits, err := BareSyncs(t.Context(), filepath.Join(t.TempDir(), "log"), 100, 10_000, 2*time.Millisecond)
	if err != nil || len(waits) != 20 || len(syncs) == 0 || len(syncs) > 20 {
		t.Fatalf("got %d syncs for %d messages and %v, want 20 messages", len(syncs), len(waits), err)
	}
	if longest := syncs[len(syncs)-1]; waits[19] < longest {
		t.Errorf("the longest wait is %v, and so less than the longest sync, %v", waits[19], longest)
	}
}
