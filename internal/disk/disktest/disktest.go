// Package disktest is a file system in memory that can lose power, fill up, flip bytes, and fail to read or
// to sync. Like a real one, it has a page cache, which reads see, and a medium, which a sync brings up to date.
package disktest

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const plentyBytes = 1 << 40

// ErrSync is what a sync returns after [FS.FailSyncs].
var ErrSync = errors.New("injected sync failure")

// FS implements disk.FS.
type FS struct {
	failSyncs atomic.Pointer[func(path string) bool]
	failReads atomic.Pointer[func(path string, offset, length int64) bool]
	observer  atomic.Pointer[func()]

	mu            sync.Mutex // guards the fields below, and every inode and handle
	root          *inode
	freeBytes     int64
	totalBytes    int64
	capacityBytes int64
	usedBytes     int64
}

// New returns an empty file system with plenty of room.
func New() *FS { return mount(newDir(), plentyBytes) }

func mount(root *inode, capacityBytes int64) *FS {
	return &FS{root: root, freeBytes: plentyBytes, totalBytes: plentyBytes, capacityBytes: capacityBytes, usedBytes: root.bytes()}
}

// PowerLoss returns what a power loss at this instant would leave: all that was synced, and by the seed's
// choice about keepPercent of the other 512-byte sectors and new directory entries. The copy has the same
// capacity, and no other setting or fault. The original goes on unharmed.
func (f *FS) PowerLoss(seed uint64, keepPercent int) *FS {
	random := rand.New(rand.NewPCG(seed, 0))
	f.mu.Lock()
	defer f.mu.Unlock()
	return mount(f.root.afterPowerLoss(func() bool { return random.IntN(100) < keepPercent }), f.capacityBytes)
}

// Kill returns what the next process would find if this one were killed now. It reads all that was written,
// but what was unsynced still is, and what a failed sync dropped is still not on the medium. No handle or
// lock reaches the copy, which has the same capacity, and no other setting or fault. The original goes on
// unharmed.
func (f *FS) Kill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return mount(f.root.afterKill(map[*inode]*inode{}), f.capacityBytes)
}

// SetFree sets the free space that is reported. A write of more than that is
// cut short and fails; writes do not use it up.
func (f *FS) SetFree(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.freeBytes = bytes
}

// SetTotal sets the volume's size that is reported. It has no bearing on the free space.
func (f *FS) SetTotal(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.totalBytes = bytes
}

// SetCapacity bounds the sum of the files' sizes. A write that would pass it is cut short and fails. A file's
// space comes back once it is removed and closed. SetCapacity(f.UsedBytes()) fills the disk.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacityBytes = bytes
}

// String lists every file and its size.
func (f *FS) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.root.listing()
}

// UsedBytes returns the sum of the files' sizes.
func (f *FS) UsedBytes() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.usedBytes
}

func (f *FS) unusedBytes() int64 { return max(0, f.capacityBytes-f.usedBytes) }

// GetDiskUsage implements disk.FS.
func (f *FS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	free, total := uint64(f.freeBytes), uint64(f.totalBytes)
	if f.capacityBytes < plentyBytes {
		free, total = min(free, uint64(f.unusedBytes())), min(total, uint64(f.capacityBytes))
	}
	return vfs.DiskUsage{AvailBytes: free, TotalBytes: total, UsedBytes: total - min(free, total)}, nil
}

// FailSyncs makes every sync of the chosen files fail. Nil chooses none. As on Linux, the bytes that a failed
// sync should have stored can still be read and count as clean, so no later sync stores them unless they are
// written again. A directory's sync never fails.
func (f *FS) FailSyncs(choose func(path string) bool) { f.failSyncs.Store(&choose) }

// FailReads makes the chosen reads fail with EIO. Nil chooses none.
func (f *FS) FailReads(choose func(path string, offset, length int64) bool) {
	f.failReads.Store(&choose)
}

// BeforeEachStep has observe called before every creation, write, sync, rename and
// removal, on the goroutine that asked for it. Nil ends that.
func (f *FS) BeforeEachStep(observe func()) { f.observer.Store(&observe) }

func (f *FS) step() {
	if observe := f.observer.Load(); observe != nil && *observe != nil {
		(*observe)()
	}
}

// Flip inverts one byte of a file, in the page cache and, if the byte has got there, on the medium.
func (f *FS) Flip(path string, offset int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find("flip", path)
	if err != nil {
		return err
	}
	if offset < 0 || offset >= n.cached.size {
		return &fs.PathError{Op: "flip", Path: path, Err: syscall.EINVAL}
	}
	n.cached.flip(offset)
	n.stored.flip(offset)
	return nil
}

// Truncate implements disk.FS. Bytes that it cuts off are gone from the medium at once.
func (f *FS) Truncate(path string, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find("truncate", path)
	if err != nil {
		return err
	}
	if size < 0 || n.isDir() {
		return &fs.PathError{Op: "truncate", Path: path, Err: syscall.EINVAL}
	}
	f.usedBytes += size - n.cached.size
	n.cached.resize(size)
	n.stored.resize(min(size, n.stored.size))
	return nil
}
