package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func isSeparator(r rune) bool { return r == '/' || r == '\\' }

// find returns the inode at a path. A relative path starts at the root.
func (f *FS) find(op, name string) (*inode, error) {
	n := f.root
	for part := range strings.FieldsFuncSeq(name, isSeparator) {
		switch {
		case !n.isDir():
			return nil, &fs.PathError{Op: op, Path: name, Err: syscall.ENOTDIR}
		case part == ".":
		case n.entries[part] == nil:
			return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
		default:
			n = n.entries[part]
		}
	}
	return n, nil
}

// findParent returns the directory that has, or would have, a path's last name.
func (f *FS) findParent(op, name string) (dir *inode, base string, err error) {
	name = strings.TrimRightFunc(name, isSeparator)
	cut := strings.LastIndexFunc(name, isSeparator) + 1
	dir, err = f.find(op, name[:cut]+".")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = name
	}
	return dir, name[cut:], err
}

// release drops a name or a handle. An inode's space comes back with the last.
func (f *FS) release(n *inode) {
	n.users--
	if n.users == 0 {
		f.usedBytes -= n.cached.size
		for _, child := range n.entries {
			f.release(child)
		}
	}
}

func (f *FS) unlink(dir *inode, base string) {
	if n := dir.entries[base]; n != nil {
		delete(dir.entries, base)
		f.release(n)
	}
}

func (f *FS) openForWriting(name string, replace bool) (*file, error) {
	dir, base, err := f.findParent("open", name)
	if err != nil {
		return nil, err
	}
	n := dir.entries[base]
	if n != nil && n.isDir() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
	}
	if n == nil || replace {
		f.unlink(dir, base)
		n = &inode{modified: time.Now()}
		dir.add(base, n)
	}
	n.users++
	return &file{fs: f, inode: n, writable: true}, nil
}

func (f *FS) openWritable(name string, replace bool) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	opened, err := f.openForWriting(name, replace)
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// Create implements disk.FS.
func (f *FS) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	f.step()
	return f.openWritable(name, true)
}

// OpenReadWrite implements disk.FS.
func (f *FS) OpenReadWrite(name string, _ vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	return f.openWritable(name, false)
}

// ReuseForWrite implements disk.FS.
func (f *FS) ReuseForWrite(from, to string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	if err := f.Rename(from, to); err != nil {
		return nil, err
	}
	return f.openWritable(to, false)
}

// Open implements disk.FS.
func (f *FS) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find("open", name)
	if err != nil {
		return nil, err
	}
	if !n.isDir() {
		n.users++
	}
	return &file{fs: f, inode: n}, nil
}

// OpenDir implements disk.FS. A directory is opened only to be synced.
func (f *FS) OpenDir(name string) (vfs.File, error) {
	f.step()
	return f.Open(name)
}

// Lock implements disk.FS.
func (f *FS) Lock(name string) (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	lock, err := f.openForWriting(name, false)
	if err != nil {
		return nil, err
	}
	if lock.inode.locked {
		f.release(lock.inode)
		return nil, syscall.EAGAIN
	}
	lock.inode.locked, lock.holdsLock = true, true
	return lock, nil
}

// Link implements disk.FS. Nothing that runs on this file system makes links.
func (*FS) Link(_, to string) error {
	return &fs.PathError{Op: "link", Path: to, Err: errors.ErrUnsupported}
}

// Rename implements disk.FS.
func (f *FS) Rename(from, to string) error {
	f.step()
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find("rename", from)
	if err != nil {
		return err
	}
	dir, base, err := f.findParent("rename", to)
	if err != nil {
		return err
	}
	delete(n.parent.entries, n.name)
	n.users--
	f.unlink(dir, base)
	dir.add(base, n)
	return nil
}

// Remove implements disk.FS.
func (f *FS) Remove(name string) error {
	f.step()
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find("remove", name)
	if err != nil {
		return err
	}
	if len(n.entries) > 0 || n == f.root {
		return &fs.PathError{Op: "remove", Path: name, Err: syscall.ENOTEMPTY}
	}
	f.unlink(n.parent, n.name)
	return nil
}

// RemoveAll implements disk.FS.
func (f *FS) RemoveAll(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	dir, base, err := f.findParent("remove", name)
	if err == nil {
		f.unlink(dir, base)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// MkdirAll implements disk.FS.
func (f *FS) MkdirAll(name string, _ fs.FileMode) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	dir := f.root
	for part := range strings.FieldsFuncSeq(name, isSeparator) {
		if part == "." {
			continue
		}
		if dir.entries[part] == nil {
			dir.add(part, newDir())
		}
		dir = dir.entries[part]
		if !dir.isDir() {
			return &fs.PathError{Op: "mkdir", Path: name, Err: syscall.ENOTDIR}
		}
	}
	return nil
}

// List implements disk.FS. The names are sorted.
func (f *FS) List(name string) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	dir, err := f.find("open", name)
	if err != nil {
		return nil, err
	}
	if !dir.isDir() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	}
	return slices.Sorted(maps.Keys(dir.entries)), nil
}

// Stat implements disk.FS.
func (f *FS) Stat(name string) (vfs.FileInfo, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find("stat", name)
	if err != nil {
		return nil, err
	}
	return infoOf(n), nil
}

// PathBase implements disk.FS.
func (*FS) PathBase(name string) string { return path.Base(name) }

// PathJoin implements disk.FS.
func (*FS) PathJoin(parts ...string) string { return path.Join(parts...) }

// PathDir implements disk.FS.
func (*FS) PathDir(name string) string { return path.Dir(name) }

// Unwrap implements disk.FS.
func (*FS) Unwrap() vfs.FS { return nil }
