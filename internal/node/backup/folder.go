package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// A folder of backups holds
//
//	000007-20270102T030000Z.manifest   a backup with the content of every chunk left out
//	chunks/3f/3fa9...                  a packed chunk, named by its id
//	LOCK                               held while a backup is added
//
// No backup depends on another, so any manifest can be deleted. A file never changes once it has its name, and
// a manifest gets its name only when all of its chunks are synced.
const (
	manifestSuffix = ".manifest"
	chunksDir      = "chunks"
	lockFile       = "LOCK"
)

func pathOfChunk(folder string, id chunkID) string {
	name := id.String()
	return filepath.Join(folder, chunksDir, name[:2], name)
}

type manifest struct {
	path   string
	number int // backups are ordered by this, since a clock can go back
}

// listManifests returns a folder's manifests, oldest first. One that was renamed counts as the oldest.
func listManifests(fsys disk.FS, folder string) (manifests []manifest, _ error) {
	names, err := fsys.List(folder)
	slices.Sort(names)
	for _, name := range names {
		if strings.HasSuffix(name, manifestSuffix) {
			digits, _, _ := strings.Cut(name, "-")
			number, _ := strconv.Atoi(digits)
			manifests = append(manifests, manifest{filepath.Join(folder, name), number})
		}
	}
	slices.SortStableFunc(manifests, func(a, b manifest) int { return cmp.Compare(a.number, b.number) })
	return manifests, err
}

type chunkSet map[chunkID]bool

// A Folder is a locked folder of backups. To add one, call [Folder.Base], [Folder.Add] and [Folder.Prune].
type Folder struct {
	// Damaged counts the chunks of the last backup that Base found damaged or missing, and so asks for again.
	Damaged int

	fs      disk.FS
	path    string
	lock    io.Closer
	cluster peer.ID  // of the last backup, or 0
	sound   chunkSet // known to be stored and intact
}

// OpenFolder locks a folder that is new, is empty or has backups. It must be closed.
func OpenFolder(fsys disk.FS, path string) (*Folder, error) {
	if err := disk.MakeDir(fsys, path); err != nil {
		return nil, fmt.Errorf("%s cannot be written: %w", path, err)
	}
	names, err := fsys.List(path)
	if err != nil {
		return nil, err
	}
	foreign := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == disk.LostAndFound })
	if len(foreign) > 0 && !slices.Contains(names, chunksDir) {
		slices.Sort(foreign)
		return nil, fmt.Errorf("%s is no folder of backups, and holds %s. Name a file, or a folder that is new or empty", path, human.ListSome(foreign))
	}
	if err := disk.MakeDir(fsys, filepath.Join(path, chunksDir)); err != nil {
		return nil, fmt.Errorf("%s cannot be written: %w", path, err)
	}
	lock, err := fsys.Lock(filepath.Join(path, lockFile))
	if errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("%s cannot be written: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("another backup into %s is under way (%w)", path, err)
	}
	return &Folder{fs: fsys, path: path, lock: lock, sound: chunkSet{}}, nil
}

// Close unlocks the folder.
func (f *Folder) Close() error { return f.lock.Close() }

// readManifest adds the chunks of a manifest to a set, and returns the reader that has read it.
func (f *Folder) readManifest(m manifest, chunks chunkSet) (*Reader, error) {
	data, err := disk.ReadFile(f.fs, m.path)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return r, r.eachChunk(func(p chunk) error {
		chunks[p.id] = true
		return nil
	})
}

// Base says what the next backup need not send: the chunks of the last backup, and those that an interrupted
// one has left. It reads them all, so that no backup is made to depend on a chunk that has gone bad.
func (f *Folder) Base(ctx context.Context) (*api.BackupBase, error) {
	manifests, err := listManifests(f.fs, f.path)
	if err != nil {
		return nil, err
	}
	base, listed, last := new(api.BackupBase), chunkSet{}, chunkSet{}
	for _, m := range manifests {
		chunks := chunkSet{}
		r, err := f.readManifest(m, chunks)
		if err != nil {
			continue // Prune reports it
		}
		maps.Copy(listed, chunks)
		last, f.cluster, base.Sources = chunks, r.ClusterID, nil
		for _, source := range r.replicas[min(1, len(r.replicas)):] {
			base.Sources = append(base.Sources, source.Node.String())
		}
	}
	candidates := slices.Collect(maps.Keys(last))
	err = f.eachStored(func(_ string, id chunkID, staged bool) error {
		if !staged && !listed[id] {
			candidates = append(candidates, id)
		}
		return nil
	})
	if err == nil {
		err = f.findSound(ctx, candidates)
	}
	for id := range last {
		if !f.sound[id] {
			f.Damaged++
		}
	}
	base.Held = holding(slices.Collect(maps.Keys(f.sound)))
	return base, err
}

// findSound checks some chunks on all cores, and notes those that are intact.
func (f *Folder) findSound(ctx context.Context, ids []chunkID) error {
	intact, workers := make([]bool, len(ids)), min(runtime.GOMAXPROCS(0), 8, len(ids))
	var checks errgroup.Group
	for worker := range workers {
		checks.Go(func() error {
			u, err := newUnpacker()
			for i := worker; i < len(ids) && err == nil; i += workers {
				packed, fault := disk.ReadFile(f.fs, pathOfChunk(f.path, ids[i]))
				if fault == nil {
					_, _, fault = u.unpack(ids[i], packed)
				}
				intact[i], err = fault == nil, ctx.Err()
			}
			return err
		})
	}
	err := checks.Wait()
	for i, id := range ids {
		if intact[i] {
			f.sound[id] = true
		}
	}
	return err
}

// Add stores the backup that was asked for with the folder's base, and returns the path of its manifest.
func (f *Folder) Add(r *Reader) (path string, _ error) {
	// Otherwise the backups of a new and empty cluster could push out those of the cluster that was lost.
	if f.cluster != 0 && f.cluster != r.ClusterID {
		return "", fmt.Errorf("%s has the backups of cluster %v, and this is cluster %v. Name another folder; a restored cluster needs one of its own too",
			f.path, f.cluster, r.ClusterID)
	}
	u, err := newUnpacker()
	if err != nil {
		return "", err
	}
	var listing bytes.Buffer
	err = write(&listing, chunksHeaderPart, contents{r.Header, r.replicas}, func(part replica.PartWriter) error {
		return r.eachChunk(func(p chunk) error {
			if err := f.store(u, p); err != nil {
				return err
			}
			return part(chunkPart, chunk{replica: p.replica, id: p.id}.append(nil))
		})
	})
	if err != nil {
		return "", err
	}
	manifests, err := listManifests(f.fs, f.path)
	if err != nil {
		return "", err
	}
	number := 1
	if len(manifests) > 0 {
		number += manifests[len(manifests)-1].number
	}
	path = filepath.Join(f.path, fmt.Sprintf("%06d-%s%s", number, r.TakenAt.UTC().Format("20060102T150405Z"), manifestSuffix))
	if err := f.syncChunkDirs(); err != nil {
		return "", err
	}
	return path, disk.WriteFile(f.fs, path, listing.Bytes())
}

func (f *Folder) store(u *unpacker, p chunk) error {
	if f.sound[p.id] {
		return nil
	}
	if len(p.packed) == 0 {
		return fmt.Errorf("the node left out the chunk %v, which %s does not have", p.id, f.path)
	}
	if _, _, err := u.unpack(p.id, p.packed); err != nil {
		return fmt.Errorf("the chunk %v arrived damaged: %w", p.id, err)
	}
	path := pathOfChunk(f.path, p.id)
	if err := disk.MakeDir(f.fs, filepath.Dir(path)); err != nil {
		return err
	}
	if err := disk.Stage(f.fs, path, p.packed); err != nil {
		return err
	}
	f.sound[p.id] = true
	return f.fs.Rename(path+disk.StagedSuffix, path)
}

// syncChunkDirs makes the names of the sound chunks durable, including those that an interrupted backup has left.
func (f *Folder) syncChunkDirs() error {
	dirs := map[string]bool{filepath.Join(f.path, chunksDir): true}
	for id := range f.sound {
		dirs[filepath.Dir(pathOfChunk(f.path, id))] = true
	}
	for dir := range dirs {
		if err := disk.SyncDir(f.fs, dir); err != nil {
			return err
		}
	}
	return nil
}
