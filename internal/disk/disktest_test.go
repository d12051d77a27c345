package disk_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

// syncedFile returns a disk whose /file durably holds a text, and a handle on that file.
func syncedFile(t *testing.T, text string) (*disktest.FS, disk.File) {
	fs := disktest.New()
	testkit.Must(t, disk.WriteFile(fs, "/file", []byte(text)))
	f, err := disk.OpenForWriting(fs, "/file")
	testkit.Must(t, err)
	return fs, f
}

func writeAt(t *testing.T, f disk.File, text string, offset int64) {
	t.Helper()
	_, err := f.WriteAt([]byte(text), offset)
	testkit.Must(t, err)
}

func wantFile(t *testing.T, fs *disktest.FS, want string) {
	t.Helper()
	if got, err := disk.ReadFile(fs, "/file"); err != nil || string(got) != want {
		t.Errorf("the file holds %q (%v), want %q", got, err, want)
	}
}

func TestFlipAndTruncateReachOpenHandlesAndSyncNothing(t *testing.T) {
	fs, f := syncedFile(t, "abc")
	writeAt(t, f, "def", 3)
	testkit.Must(t, errors.Join(fs.Flip("/file", 0), fs.Truncate("/file", 5)))
	if got, err := io.ReadAll(f); err != nil || string(got) != "\x9ebcde" {
		t.Errorf("the handle reads %q (%v)", got, err)
	}
	wantFile(t, fs.PowerLoss(0, 0), "\x9ebc")
}

func TestBytesOfAFailedSyncAreStoredOnlyIfWrittenAgain(t *testing.T) {
	fs, f := syncedFile(t, "a")
	writeAt(t, f, "bc", 1)
	fs.FailSyncs(func(string) bool { return true })
	testkit.WantError(t, f.Sync(), disktest.ErrSync.Error())
	fs.FailSyncs(nil)
	writeAt(t, f, "cd", 2)
	testkit.Must(t, f.Sync())
	wantFile(t, fs.Kill(), "abcd")
	wantFile(t, fs.Kill().PowerLoss(0, 100), "a\x00cd")
}

func TestKillKeepsThePageCacheAndDropsHandlesAndLocks(t *testing.T) {
	fs, f := syncedFile(t, "a")
	_, err := fs.Lock("/lock")
	testkit.Must(t, err)
	writeAt(t, f, "b", 1)
	after := fs.Kill()
	writeAt(t, f, "cc", 1)
	wantFile(t, after, "ab")
	wantFile(t, after.PowerLoss(0, 0), "a")

	_, err = after.Lock("/lock")
	testkit.Must(t, err)
	if _, err := after.Lock("/lock"); err == nil {
		t.Error("a lock was taken twice")
	}
	f, err = disk.OpenForWriting(after, "/file")
	testkit.Must(t, err)
	testkit.Must(t, f.Sync())
	wantFile(t, after.PowerLoss(0, 0), "ab")
}

func TestPowerLossTearsAWriteAtSectors(t *testing.T) {
	old, written := strings.Repeat("o", 512), strings.Repeat("w", 512)
	fs, f := syncedFile(t, old+old)
	writeAt(t, f, written+written, 0)
	unseen := map[string]bool{old + old: true, old + written: true, written + old: true, written + written: true}
	for seed := range uint64(40) {
		left, err := disk.ReadFile(fs.PowerLoss(seed, 50), "/file")
		testkit.Must(t, err)
		if _, possible := unseen[string(left)]; !possible {
			t.Fatalf("seed %d left %q", seed, left)
		}
		unseen[string(left)] = false
		wantFile(t, fs.PowerLoss(seed, 50), string(left))
	}
	for outcome, missed := range unseen {
		if missed {
			t.Errorf("no seed left %c then %c", outcome[0], outcome[512])
		}
	}
}

func TestChosenReadsFail(t *testing.T) {
	fs, f := syncedFile(t, "abc")
	fs.FailReads(func(path string, offset, length int64) bool { return path == "/file" && offset+length > 2 })
	_, sound := f.ReadAt(make([]byte, 2), 0)
	_, failed := f.ReadAt(make([]byte, 2), 1)
	if sound != nil || !disk.IsUnreadable(failed) {
		t.Errorf("the reads gave %v and %v", sound, failed)
	}
}

func TestSpaceComesBackOnceAFileIsRemovedAndClosed(t *testing.T) {
	fs, f := syncedFile(t, "abc")
	fs.SetCapacity(5)
	if n, err := f.WriteAt([]byte("cdefg"), 2); n != 3 || !disk.IsNoSpace(err) {
		t.Errorf("wrote %d bytes (%v), want 3 and a full disk", n, err)
	}
	testkit.Must(t, fs.Remove("/file"))
	whileOpen := disk.UsageOf(fs, "/").FreeBytes
	testkit.Must(t, f.Close())
	if closed := disk.UsageOf(fs, "/").FreeBytes; whileOpen != 0 || closed != 5 {
		t.Errorf("%d bytes are free while it is open and %d after, want 0 and 5", whileOpen, closed)
	}
}

func TestAFileAndItsCopiesBehaveAsSlicesOfBytes(t *testing.T) {
	testkit.Check(t, func(r *rapid.T) {
		fs, f := syncedFile(t, "")
		var cached, stored []byte
		copies := map[*disktest.FS]string{}
		offsets := rapid.SampledFrom([]int{0, 1, 4095, 4096, 5000, 8192, 13000})
		for i := range 12 {
			offset, length := offsets.Draw(r, "offset"), offsets.Draw(r, "length")+1
			switch rapid.IntRange(0, 3).Draw(r, "action") {
			case 0, 1:
				data := bytes.Repeat([]byte{byte(i % 4)}, length)
				writeAt(t, f, string(data), int64(offset))
				cached = append(cached, make([]byte, max(0, offset+length-len(cached)))...)
				copy(cached[offset:], data)
			case 2:
				testkit.Must(t, f.Sync())
				stored = bytes.Clone(cached)
			case 3:
				cached, stored = cached[:min(offset, len(cached))], stored[:min(offset, len(stored))]
				testkit.Must(t, fs.Truncate("/file", int64(len(cached))))
			}
			copies[fs.Kill()], copies[fs.PowerLoss(0, 0)] = string(cached), string(stored)
		}
		for copied, want := range copies {
			if got, err := disk.ReadFile(copied, "/file"); err != nil || string(got) != want {
				r.Fatalf("a copy has %d bytes (%v) that are not the %d expected", len(got), err, len(want))
			}
		}
	})
}
