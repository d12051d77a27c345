package disktest

import (
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A file is an open handle.
type file struct {
	fs                          *FS
	inode                       *inode
	position                    int64
	writable, holdsLock, closed bool
}

// path returns the file's name now, which a rename may have changed since it was opened.
func (f *file) path() string {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return f.inode.path()
}

func (f *file) failure(op string, cause error) error {
	return &fs.PathError{Op: op, Path: f.inode.path(), Err: cause}
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.position)
	f.position += int64(n)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	choose := f.fs.failReads.Load()
	fails := choose != nil && *choose != nil && (*choose)(f.path(), offset, int64(len(p)))
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	switch {
	case f.closed:
		return 0, f.failure("read", fs.ErrClosed)
	case f.inode.isDir():
		return 0, f.failure("read", syscall.EISDIR)
	case offset < 0:
		return 0, f.failure("read", syscall.EINVAL)
	case fails:
		return 0, f.failure("read", syscall.EIO)
	}
	n := f.inode.cached.read(p, offset)
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.position)
	f.position += int64(n)
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	f.fs.step()
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	switch {
	case f.closed:
		return 0, f.failure("write", fs.ErrClosed)
	case !f.writable:
		return 0, f.failure("write", syscall.EBADF)
	}
	size := f.inode.cached.size
	fits := max(0, min(int64(len(p)), f.fs.freeBytes, size+f.fs.unusedBytes()-offset))
	f.inode.write(p[:fits], offset)
	f.fs.usedBytes += f.inode.cached.size - size
	if fits < int64(len(p)) {
		return int(fits), f.failure("write", syscall.ENOSPC)
	}
	return len(p), nil
}

func (f *file) Sync() error {
	fails := false
	if f.writable {
		f.fs.step()
		choose := f.fs.failSyncs.Load()
		fails = choose != nil && *choose != nil && (*choose)(f.path())
	}
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	switch {
	case f.closed:
		return f.failure("sync", fs.ErrClosed)
	case fails:
		f.inode.dirty = nil
		return ErrSync
	}
	f.inode.sync()
	return nil
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return f.failure("close", fs.ErrClosed)
	}
	f.closed = true
	if f.holdsLock {
		f.inode.locked = false
	}
	if !f.inode.isDir() {
		f.fs.release(f.inode)
	}
	return nil
}

func (f *file) Stat() (vfs.FileInfo, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return infoOf(f.inode), nil
}

func (f *file) SyncData() error                       { return f.Sync() }
func (*file) SyncTo(int64) (fullSync bool, err error) { return false, nil }
func (*file) Preallocate(_, _ int64) error            { return nil }
func (*file) Prefetch(_, _ int64) error               { return nil }
func (*file) Fd() uintptr                             { return vfs.InvalidFd }

type info struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
}

func infoOf(n *inode) info {
	i := info{name: n.name, size: n.cached.size, mode: 0o600, modified: n.modified}
	if n.isDir() {
		i.mode = fs.ModeDir | 0o700
	}
	return i
}

func (i info) Name() string         { return i.name }
func (i info) Size() int64          { return i.size }
func (i info) Mode() fs.FileMode    { return i.mode }
func (i info) ModTime() time.Time   { return i.modified }
func (i info) IsDir() bool          { return i.mode.IsDir() }
func (info) Sys() any               { return nil }
func (info) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }
