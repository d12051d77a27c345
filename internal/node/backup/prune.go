package backup

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/disk"
)

// Prune drops all but the newest backups, or none if keep is 0, and returns their manifests' paths. It then
// deletes the chunks that no backup has. A manifest that was renamed is kept and not counted. So is the newest
// backup that has every broker and had a majority, if no later one does.
func (f *Folder) Prune(keep int) (dropped []string, _ error) {
	manifests, err := listManifests(f.fs, f.path)
	if err != nil {
		return nil, err
	}
	needed, kept, keptComplete := chunkSet{}, 0, false
	var old []string
	for _, m := range slices.Backward(manifests) {
		h, err := readHeader(f.fs, m.path)
		complete := err == nil && len(h.OtherBrokers) == 0 && !h.WithoutMajority
		if m.number > 0 && keep > 0 && kept >= keep && (keptComplete || !complete) {
			old = append(old, m.path)
			continue
		}
		kept, keptComplete = kept+1, keptComplete || complete
		if _, err := f.readManifest(m, needed); err != nil {
			return nil, fmt.Errorf("no old backup is dropped until %s is repaired or deleted: %w", m.path, err)
		}
	}
	for _, path := range old {
		if err := f.fs.Remove(path); err != nil {
			return dropped, err
		}
		dropped = append(dropped, path)
	}
	// A manifest that a power loss brought back would lack its chunks.
	if err := disk.SyncDir(f.fs, f.path); err != nil {
		return dropped, err
	}
	return dropped, f.eachStored(func(path string, id chunkID, staged bool) error {
		if needed[id] && !staged {
			return nil
		}
		return f.fs.Remove(path)
	})
}

// eachStored visits the files of the folder's chunks, whole or staged, and no other file.
func (f *Folder) eachStored(visit func(path string, id chunkID, staged bool) error) error {
	top := filepath.Join(f.path, chunksDir)
	dirs, err := f.fs.List(top)
	if err != nil {
		return err
	}
	for _, dir := range slices.DeleteFunc(dirs, func(name string) bool { return len(name) != 2 }) {
		names, err := f.fs.List(filepath.Join(top, dir))
		if err != nil {
			return err
		}
		for _, name := range names {
			digits, staged := strings.CutSuffix(name, disk.StagedSuffix)
			id, err := hex.DecodeString(digits)
			if err != nil || len(id) != len(chunkID{}) {
				continue
			}
			if err := visit(filepath.Join(top, dir, name), chunkID(id), staged); err != nil {
				return err
			}
		}
	}
	return nil
}
