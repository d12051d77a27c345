package disk_test

import (
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestWriteFileLeavesTheOldContentOrTheNew(t *testing.T) {
	const path = "/a/b/file"
	fs := disktest.New()
	testkit.Must(t, disk.MakeDir(fs, "/a/b"))
	testkit.Must(t, disk.WriteFile(fs, path, []byte("old")))
	afterPowerLoss := func(seed uint64, keepPercent int) string {
		data, err := disk.ReadFile(fs.PowerLoss(seed, keepPercent), path)
		testkit.Must(t, err)
		return string(data)
	}
	fs.BeforeEachStep(func() {
		for seed := range uint64(20) {
			if got := afterPowerLoss(seed, 50); got != "old" && got != "new" {
				t.Fatalf("a power loss left %q", got)
			}
		}
	})
	testkit.Must(t, disk.WriteFile(fs, path, []byte("new")))
	if got := afterPowerLoss(0, 0); got != "new" {
		t.Errorf("after the write a power loss left %q", got)
	}
}
