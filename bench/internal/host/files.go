package host

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// FileBytes adds up the sizes of the files under dir.
func FileBytes(dir string) (int64, error) {
	return sumFiles(dir, func(_ string, info fs.FileInfo) (int64, error) { return info.Size(), nil })
}

// DiskBytes adds up the disk space that the files under dir take, apart from the one at the path except.
func DiskBytes(dir, except string) (int64, error) {
	return sumFiles(dir, func(path string, info fs.FileInfo) (int64, error) {
		if path == except {
			return 0, nil
		}
		return allocatedBytes(info), nil
	})
}

// sumFiles adds up something of each file under dir. Some may be deleted meanwhile.
func sumFiles(dir string, measure func(path string, info fs.FileInfo) (int64, error)) (total int64, _ error) {
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			var n int64
			n, err = measure(path, info)
			total += n
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil
		}
		return err
	})
	return total, err
}
