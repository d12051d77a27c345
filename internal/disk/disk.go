// Package disk is the file system that storage runs on, and the few operations
// on it that must be done in a certain way to survive a power loss.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// File is an open file.
type File = vfs.File

// FS is Pebble's file system interface, plus the one operation that the commit log needs beyond it. Both
// use the same FS, so that tests can cut the power to both at one instant.
type FS interface {
	vfs.FS
	// Truncate shortens a file. Handles opened before must be reopened.
	Truncate(path string, size int64) error
}

// OS is the operating system's file system. What it creates is for its owner alone.
var OS = func() FS {
	if runtime.GOOS == "windows" {
		return sharingFS{osFS{vfs.Default}}
	}
	return osFS{vfs.Default}
}()

type osFS struct{ vfs.FS }

func (osFS) Truncate(path string, size int64) error { return os.Truncate(path, size) }

// OpenForWriting opens a file for reading and writing, creating it if need be.
func OpenForWriting(fsys FS, path string) (File, error) {
	return fsys.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
}

// Create opens a file for writing, emptying it if it exists.
func Create(fsys FS, path string) (File, error) {
	return fsys.Create(path, vfs.WriteCategoryUnspecified)
}

// ReadFile returns a file's content.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(f)
	return data, errors.Join(err, f.Close())
}

// WriteFile replaces a file. After a crash it holds the old content or the new;
// once WriteFile returns, the new.
func WriteFile(fsys FS, path string, data []byte) error {
	if err := Stage(fsys, path, data); err != nil {
		return err
	}
	return Publish(fsys, path)
}

// StagedSuffix ends the name of a file that was staged and not yet published.
const StagedSuffix = ".tmp"

// Stage is the first half of [WriteFile]. It writes a temporary file, which needs space, and leaves the
// file at path alone.
func Stage(fsys FS, path string, data []byte) error {
	f, err := Create(fsys, path+StagedSuffix)
	if err != nil {
		return err
	}
	// A vfs.File may modify what it is given.
	_, err = f.Write(append([]byte(nil), data...))
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// Publish is the second half of [WriteFile]. It renames a staged file into place.
func Publish(fsys FS, path string) error {
	if err := fsys.Rename(path+StagedSuffix, path); err != nil {
		return err
	}
	return SyncDir(fsys, filepath.Dir(path))
}

// SyncDir makes the creations, renames and removals in a directory durable.
func SyncDir(fsys FS, dir string) error {
	d, err := fsys.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// MakeDir durably creates a directory and any missing parents.
func MakeDir(fsys FS, dir string) error {
	if exists, err := Exists(fsys, dir); exists || err != nil {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MakeDir(fsys, parent); err != nil {
			return err
		}
	}
	if err := fsys.MkdirAll(dir, privateDir); err != nil {
		return err
	}
	return SyncDir(fsys, parent)
}

// Exists reports whether there is a file or directory at path.
func Exists(fsys FS, path string) (bool, error) {
	_, err := fsys.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Usage is the state of the volume that holds a directory.
type Usage struct {
	FreeBytes, TotalBytes int64
}

// UsageOf measures the volume that holds dir. A volume that cannot be measured is
// reported as unlimited, so that writes go on until one fails.
func UsageOf(fsys FS, dir string) Usage {
	u, err := fsys.GetDiskUsage(dir)
	if err != nil {
		return Usage{FreeBytes: math.MaxInt64, TotalBytes: math.MaxInt64}
	}
	return Usage{FreeBytes: int64(min(u.AvailBytes, math.MaxInt64)), TotalBytes: int64(min(u.TotalBytes, math.MaxInt64))}
}

// IsNoSpace reports whether an operation failed for lack of disk space.
func IsNoSpace(err error) bool { return vfs.IsNoSpaceError(err) }

// IsUnreadable reports whether a read failed because the device or the file system has lost the bytes.
func IsUnreadable(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case errno == syscall.EIO || errno == syscall.EBADMSG: // ext4 and XFS give EBADMSG for a wrong checksum
		return true
	case runtime.GOOS == "linux":
		return errno == 117 // EUCLEAN
	case runtime.GOOS == "windows":
		return errno == 23 || errno == 1117 || errno == 1392 // ERROR_CRC, ERROR_IO_DEVICE and ERROR_FILE_CORRUPT
	}
	return false
}

// A FullError refuses a write for lack of disk space. Nothing was written.
type FullError struct {
	FreeBytes    int64
	ReserveBytes int64 // what must stay free for this kind of write; 0 if the disk itself refused
}

func (e *FullError) Error() string {
	if e.ReserveBytes == 0 {
		return fmt.Sprintf("the disk is full: %d bytes are free; writes resume when there is room", e.FreeBytes)
	}
	return fmt.Sprintf("the disk is full: %d bytes are free and %d must stay free; sends resume when there is room",
		e.FreeBytes, e.ReserveBytes)
}
