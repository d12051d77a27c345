package statedb

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// Pebble takes the first bad record of its manifest for a torn write, opens the older state before it, and
// deletes the newer tables. To tell damage from a torn write, an empty file's name says how much of a
// manifest has been synced: "synced.000007.312" for the first 312 bytes of MANIFEST-000007.
const (
	manifestPrefix   = "MANIFEST-"
	syncedPrefix     = "synced."
	tableSuffix      = ".sst"
	writeAheadSuffix = ".log"
)

func parseSynced(name string) (manifest string, length int64, ok bool) {
	rest, ok := strings.CutPrefix(name, syncedPrefix)
	number, digits, _ := strings.Cut(rest, ".")
	length, err := strconv.ParseInt(digits, 10, 64)
	return manifestPrefix + number, length, ok && err == nil
}

// noteSynced durably records that so much of a manifest is synced, and removes the notes that are outdated.
func noteSynced(fsys disk.FS, path string, length int64) error {
	dir, manifest := filepath.Dir(path), filepath.Base(path)
	note := fmt.Sprintf("%s%s.%d", syncedPrefix, strings.TrimPrefix(manifest, manifestPrefix), length)
	file, err := disk.Create(fsys, filepath.Join(dir, note))
	if err != nil {
		return err
	}
	if err := errors.Join(file.Close(), disk.SyncDir(fsys, dir)); err != nil {
		return err
	}
	names, err := fsys.List(dir)
	for _, name := range names {
		of, _, isNote := parseSynced(name)
		if isNote && name != note && (of == manifest || !slices.Contains(names, of)) {
			err = errors.Join(err, fsys.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

// A manifestFile keeps what is written to it until a sync has succeeded. After a failed sync the system
// counts the bytes as stored, so each try writes them again.
type manifestFile struct {
	vfs.File
	fs       *writeFS
	path     string
	synced   int64
	unsynced []byte
}

func (m *manifestFile) Write(b []byte) (int, error) {
	m.unsynced = append(m.unsynced, b...)
	return len(b), nil
}

func (m *manifestFile) Sync() error {
	length := m.synced + int64(len(m.unsynced))
	// If either step fails, the files are frozen.
	_ = m.fs.insist(func() error { return writeAndSync(m.File, m.unsynced, m.synced) })
	_ = m.fs.insist(func() error { return noteSynced(m.fs.FS, m.path, length) })
	m.synced, m.unsynced = length, nil
	return nil
}

func writeAndSync(file vfs.File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	return file.Sync()
}

// A manifest is the current manifest of a database, as far as its records are sound.
type manifest struct {
	path   string
	synced int64
	// unsynced is what follows the part that is known to be synced.
	unsynced []byte
}

// readManifest checks the files that say which tables a database has, before Pebble can misread them. If
// there is no database, the error is [fs.ErrNotExist].
func readManifest(fsys disk.FS, dir string) (manifest, error) {
	names, err := fsys.List(dir)
	if err != nil {
		return manifest{}, asCorruption(dir, err)
	}
	name, err := currentManifest(listedFS{fsys, names}, dir)
	if err != nil {
		return manifest{}, err
	}
	m := manifest{path: filepath.Join(dir, name)}
	for _, note := range names {
		if of, length, isNote := parseSynced(note); isNote && of == name {
			m.synced = max(m.synced, length)
		}
	}
	data, err := disk.ReadFile(fsys, m.path)
	if err != nil {
		return m, asCorruption(m.path, missingIsCorruption(m.path, err))
	}
	sound := soundBytes(data)
	if sound < m.synced || sound == 0 {
		return m, &CorruptionError{m.path, fmt.Sprintf("Pebble's manifest is damaged or cut short after byte %d", sound)}
	}
	m.unsynced = data[m.synced:sound]
	return m, nil
}

// A listedFS answers every listing with the same names.
type listedFS struct {
	disk.FS
	names []string
}

func (l listedFS) List(string) ([]string, error) { return l.names, nil }

// currentManifest reads Pebble's markers. A new database gets the manifest's, then the format's, and only
// then tables. Without a marker, Pebble would start an empty database and delete the tables.
func currentManifest(listed listedFS, dir string) (string, error) {
	name, nameErr := atomicfs.ReadMarker(listed, dir, "manifest")
	marker, formatErr := atomicfs.ReadMarker(listed, dir, "format-version")
	version, _ := strconv.ParseUint(marker, 10, 64)
	hasTables := slices.ContainsFunc(listed.names, func(name string) bool { return strings.HasSuffix(name, tableSuffix) })
	switch {
	case version > uint64(pebbleFormat):
		return "", fmt.Errorf("%s has Pebble's format %d and this Gantry reads format %d: %w", dir, version, uint64(pebbleFormat), command.ErrNewer)
	case nameErr != nil || formatErr != nil:
		return "", &CorruptionError{dir, "the name of a marker file is damaged"}
	case name == "" && version == 0 && !hasTables:
		return "", fs.ErrNotExist
	case name == "" || version == 0 && hasTables:
		return "", &CorruptionError{dir, "a marker file is missing"}
	}
	return name, nil
}

// soundBytes returns where a manifest's sound records end.
func soundBytes(data []byte) (end int64) {
	records := record.NewReader(bytes.NewReader(data), 0)
	for {
		r, err := records.Next()
		if err == nil {
			_, err = io.Copy(io.Discard, r)
		}
		if err != nil {
			return end
		}
		end = records.Offset()
	}
}

// settle stores the records that a killed process or a failed sync may have left in the page cache alone,
// since Pebble is about to delete the tables that they replace.
func (m manifest) settle(fsys *writeFS) error {
	if len(m.unsynced) == 0 {
		return nil
	}
	file, err := disk.OpenForWriting(fsys, m.path)
	if err != nil {
		return err
	}
	rest := &manifestFile{File: file, fs: fsys, path: m.path, synced: m.synced, unsynced: m.unsynced}
	return errors.Join(rest.Sync(), fsys.err(), rest.Close())
}
