package replica

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// copyLog copies a log's directory. Only its last segment is ever changed in place.
func copyLog(fsys disk.FS, from, to string) error {
	names, err := fsys.List(from)
	if err != nil {
		return err
	}
	slices.Sort(names)
	sealed := slices.DeleteFunc(names, func(name string) bool { return !commitlog.IsSegment(name) })
	sealed = sealed[:max(0, len(sealed)-1)]
	return copyFiles(fsys, from, to, func(name string) bool {
		_, found := slices.BinarySearch(sealed, name)
		return found
	})
}

// copyState copies a state's directory. Its tables never change.
func copyState(fsys disk.FS, from, to string) error {
	return copyFiles(fsys, from, to, func(name string) bool { return strings.HasSuffix(name, ".sst") })
}

// copyFiles durably copies the files of a directory, if there is one. It tries to link those that never change.
func copyFiles(fsys disk.FS, from, to string, neverChanges func(name string) bool) error {
	names, err := fsys.List(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := disk.MakeDir(fsys, to); err != nil {
		return err
	}
	for _, name := range names {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		if neverChanges(name) && fsys.Link(source, target) == nil {
			continue
		}
		if err := copyFile(fsys, source, target); err != nil {
			return err
		}
	}
	return disk.SyncDir(fsys, to)
}

// copyFile writes zeros for the blocks that the disk cannot read.
func copyFile(fsys disk.FS, from, to string) (err error) {
	const chunkBytes, blockBytes = 256 << 10, 4 << 10
	source, err := fsys.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // it was only read
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := disk.Create(fsys, to)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	buffer := make([]byte, min(chunkBytes, info.Size()))
	for offset := int64(0); offset < info.Size(); {
		chunk := buffer[:min(chunkBytes, info.Size()-offset)]
		_, err := source.ReadAt(chunk, offset)
		if disk.IsUnreadable(err) {
			chunk = chunk[:min(len(chunk), blockBytes)]
			if _, err = source.ReadAt(chunk, offset); disk.IsUnreadable(err) {
				clear(chunk)
				err = nil
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if _, err := target.Write(chunk); err != nil {
			return err
		}
		offset += int64(len(chunk))
	}
	return target.Sync()
}
