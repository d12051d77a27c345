package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/gantrymq/gantry/internal/disk"
)

// Open reads the header of a backup, given its file, its manifest in a folder, or the folder whose newest
// backup it is. The reader fails once ctx ends, and must be closed.
func Open(ctx context.Context, fsys disk.FS, path string) (*Reader, error) {
	path, err := chooseFile(fsys, path)
	if err != nil {
		return nil, err
	}
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := OpenStream(ctx, file)
	if err != nil {
		_ = file.Close() // it was only read
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	closeStream := r.close
	r.Path = path
	r.close = func() {
		closeStream()
		_ = file.Close()
	}
	r.fetch = func(id chunkID) ([]byte, string, error) {
		chunkPath := pathOfChunk(filepath.Dir(path), id)
		packed, err := disk.ReadFile(fsys, chunkPath)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("the backup is incomplete: %s is missing. A manifest needs the %s of the folder that it was made in", chunkPath, chunksDir)
		}
		return packed, chunkPath, errors.Join(err, ctx.Err())
	}
	return r, nil
}

// chooseFile returns the newest manifest of a folder, and any other path as it is.
func chooseFile(fsys disk.FS, path string) (string, error) {
	info, err := fsys.Stat(path)
	if err != nil || !info.IsDir() {
		return path, err
	}
	manifests, err := listManifests(fsys, path)
	switch {
	case err != nil:
		return "", err
	case len(manifests) == 0:
		return "", fmt.Errorf("the folder %s has no backup's %s; if it has backups that are single files, name one", path, manifestSuffix)
	}
	newest := manifests[len(manifests)-1].path
	// A manifest that was renamed has only its time to go by.
	for _, m := range manifests {
		if m.number > 0 {
			break
		}
		renamed, renamedErr := readHeader(fsys, m.path)
		other, err := readHeader(fsys, newest)
		if renamedErr == nil && err == nil && renamed.TakenAt.After(other.TakenAt) {
			newest = m.path
		}
	}
	return newest, nil
}

func readHeader(fsys disk.FS, path string) (Header, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return Header{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	r, err := NewReader(file)
	if err != nil {
		return Header{}, err
	}
	return r.Header, nil
}

// OpenStream is [Open] for a stream. The reader fails once ctx ends, even if a pipe keeps it waiting.
func OpenStream(ctx context.Context, in io.Reader) (*Reader, error) {
	relayed, w := io.Pipe()
	go func() {
		defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
		_, err := io.CopyBuffer(w, struct{ io.Reader }{in}, make([]byte, 256<<10))
		w.CloseWithError(err)
	}()
	r, err := NewReader(relayed)
	if err != nil {
		return nil, errors.Join(err, relayed.Close())
	}
	r.close = func() { _ = relayed.Close() } // closing a pipe cannot fail
	return r, nil
}
