package harness

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node/backup"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

// BackUp returns a backup, and what the command said of it.
func (s *Server) BackUp(flags ...string) (file []byte, said string) {
	s.T.Helper()
	out, said := RunGantry(s.T, 0, nil, append([]string{"backup", "-", "--server", s.HTTPURL}, flags...)...)
	return []byte(out), said
}

// Restore gives a node that is down a new disk, with a backup on it.
func (s *Node) Restore(file []byte) datadir.Restored {
	s.T.Helper()
	return s.RestoreFrom(ReadBackup(s.T, file), datadir.RestoreOptions{})
}

// ReadBackup reads the header of a backup.
func ReadBackup(t *testing.T, file []byte) *backup.Reader {
	t.Helper()
	source, err := backup.NewReader(bytes.NewReader(file))
	Must(t, err)
	return source
}

// RestoreFrom is [Node.Restore] with options. It closes the source.
func (s *Node) RestoreFrom(source *backup.Reader, opts datadir.RestoreOptions) datadir.Restored {
	s.T.Helper()
	defer source.Close()
	s.Disk = disktest.New()
	r, err := datadir.Restore(datadir.Dir{Path: s.Config.DataDir, FS: s.Disk, Now: s.Config.Now, Logger: s.Logger()}, source, opts)
	Must(s.T, err)
	s.Disk = s.Disk.PowerLoss(0, 0)
	s.Config.BrokerName = r.BrokerName
	return r
}

// Fingerprint returns the mode and the hash of all that is in a directory, by path.
func Fingerprint(t *testing.T, fsys disk.FS, dir string) map[string]string {
	t.Helper()
	prints := map[string]string{}
	Must(t, disk.Walk(fsys, dir, func(path string, info fs.FileInfo) (err error) {
		var data []byte
		if !info.IsDir() && info.Name() != "reserve" { // which is large, and holds nothing
			data, err = disk.ReadFile(fsys, path)
		}
		prints[path] = fmt.Sprintf("%v %x", info.Mode(), sha256.Sum256(data))
		return err
	}))
	return prints
}

// WantPrivate checks that only their owner can reach a directory and all that is in it.
func WantPrivate(t *testing.T, dir string) {
	t.Helper()
	Must(t, disk.Walk(disk.OS, dir, func(path string, info fs.FileInfo) error {
		Want(t, "the mode of "+path, info.Mode().Perm(), map[bool]fs.FileMode{true: 0o700, false: 0o600}[info.IsDir()])
		return nil
	}))
}

// NamesIn lists a real directory.
func NamesIn(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	Must(t, err)
	for i := range paths {
		paths[i] = filepath.Base(paths[i])
	}
	return paths
}
