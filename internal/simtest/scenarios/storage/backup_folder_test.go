package storage

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node/backup"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

type folderBackup struct {
	File    string
	Bytes   int64
	Dropped []string
}

func backUpInto(s *Server, folder string, flags ...string) (taken folderBackup) {
	s.T.Helper()
	out, _ := RunGantry(s.T, 0, nil, append([]string{"backup", folder + "/", "--server", s.HTTPURL, "-o", "json"}, flags...)...)
	Must(s.T, json.Unmarshal([]byte(out), &taken))
	return taken
}

func restorePath(s *Node, fsys disk.FS, path string) {
	s.T.Helper()
	source, err := backup.Open(s.T.Context(), fsys, path)
	Must(s.T, err)
	s.RestoreFrom(source, datadir.RestoreOptions{})
}

// chunksIn returns the files of a folder's chunks, smallest first, and their size in all.
func chunksIn(t *testing.T, folder string) (paths []string, bytes int64) {
	t.Helper()
	sizes := map[string]int64{}
	Must(t, disk.Walk(disk.OS, filepath.Join(folder, "chunks"), func(path string, info fs.FileInfo) error {
		if !info.IsDir() {
			paths, sizes[path], bytes = append(paths, path), info.Size(), bytes+info.Size()
		}
		return nil
	}))
	slices.SortFunc(paths, func(a, b string) int { return int(sizes[a] - sizes[b]) })
	return paths, bytes
}

func wantMiB(t *testing.T, what string, bytes int64, least, most float64) {
	t.Helper()
	if mebibytes := float64(bytes) / (1 << 20); mebibytes < least || mebibytes > most {
		t.Fatalf("%s is %.2f MiB, want from %v to %v", what, mebibytes, least, most)
	}
}

func TestBackupIsCompressed(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		fillMiB(s.Server, "bulk", 2)
		file, _ := s.BackUp()
		wantMiB(t, "the backup", int64(len(file)), 0, 0.1)
	})
}

func TestFolderGetsOnlyWhatIsNewFromWhicheverReplica(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, folder := StartCluster(t), filepath.Join(t.TempDir(), "new", "backups")
		leader := c.Leader()
		bodies := fillNoise(leader.Server, "bulk", 6)
		first := backUpInto(leader.Server, folder)
		wantMiB(t, "the first backup", first.Bytes, 6, 6.2)
		WantPrivate(t, filepath.Dir(folder))

		leader.Stop()
		other := c.Leader()
		more := fillNoise(other.Server, "bulk", 1)
		second := backUpInto(other.Server, folder)
		wantMiB(t, "the second backup", second.Bytes, 1, 1.2)
		_, stored := chunksIn(t, folder)
		wantMiB(t, "the folder", stored, 7, 7.3)

		leader.Config.Peers = nil
		for path, wanted := range map[string][]string{first.File: bodies, folder: slices.Concat(bodies, more)} {
			restorePath(leader.Node, disk.OS, path)
			leader.Restart()
			leader.WantQueue("bulk", 0, wanted...)
			leader.Stop()
		}
	})
}

func TestFolderFollowsRewritesAndDropsOldBackups(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, folder := startSmallNode(t), t.TempDir()
		s.Put("orders", 0, "in a segment that is rewritten")
		fillNoise(s.Server, "brief", 4)
		bodies := fillNoise(s.Server, "bulk", 6)
		first := backUpInto(s.Server, folder)
		s.DeleteTopic("brief")
		Eventually(t, "the segments are rewritten", func() bool { return s.LogBytes() < 13<<19 })

		second := backUpInto(s.Server, folder, "--keep", "2")
		wantMiB(t, "the backup after the rewrite", second.Bytes, 0, 2.2)
		Want(t, "dropped", len(second.Dropped), 0)
		third := backUpInto(s.Server, folder, "--keep", "2")
		wantMiB(t, "the backup of an idle node", third.Bytes, 0, 0.1)
		Want(t, "dropped", third.Dropped, []string{first.File})
		_, stored := chunksIn(t, folder)
		wantMiB(t, "the folder", stored, 6, 6.3)

		s.Stop()
		restorePath(s, disk.OS, second.File)
		wantCorruption(s)
		s.Restart()
		s.WantQueue("orders", 0, "in a segment that is rewritten")
		s.WantQueue("bulk", 0, bodies...)
	})
}

func TestRenamedBackupCanBeTheNewest(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, folder := StartNode(t), t.TempDir()
		backUpInto(s.Server, folder)
		s.Put("orders", 0, "later")
		s.Advance(Day)
		Must(t, os.Rename(backUpInto(s.Server, folder).File, filepath.Join(folder, "before-upgrade.manifest")))
		s.Stop()
		restorePath(s, disk.OS, folder)
		s.Restart()
		s.WantQueue("orders", 0, "later")
	})
}

func TestBackupsThatLackABrokerDoNotPushOutTheLastThatHasIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b, folder := c.Join("broker-b"), t.TempDir()
		backUpInto(a.Server, folder)
		b.Crash()
		partial := backUpInto(a.Server, folder, "--keep", "1", "--without-majority")
		Want(t, "dropped", len(partial.Dropped), 0)
		Want(t, "dropped next", backUpInto(a.Server, folder, "--keep", "1", "--without-majority").Dropped, []string{partial.File})
	})
}

func TestDamagedFolderIsNamedAndTheNextBackupIsWhole(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, folder, data := StartNode(t), t.TempDir(), filepath.Join(t.TempDir(), "data")
		bodies := fillNoise(s.Server, "bulk", 3)
		first := backUpInto(s.Server, folder)
		wantRefused := func(stdin []byte, path string, causes ...string) {
			t.Helper()
			_, said := RunGantry(t, 1, stdin, "restore", path, "--data", data)
			WantText(t, said, append(causes, "nothing was restored")...)
		}
		manifest, err := os.ReadFile(first.File)
		Must(t, err)
		wantRefused(manifest, "-", "only the manifest")
		wantRefused(nil, t.TempDir(), "has no backup")

		chunks, _ := chunksIn(t, folder)
		largest := chunks[len(chunks)-1]
		Must(t, os.Truncate(largest, 1000))
		wantRefused(nil, folder, "the backup is damaged, in "+largest)
		Must(t, os.Remove(largest))
		wantRefused(nil, folder, largest+" is missing")
		WantText(t, s.RunCommand(0, "backup", folder), "has lost 1 chunk")

		Must(t, os.Truncate(first.File, int64(len(manifest)-1)))
		wantRefused(nil, first.File, "cut short")
		WantText(t, s.RunCommand(1, "backup", folder), "Backed up", "until "+first.File+" is repaired or deleted")
		Want(t, "dropped", len(backUpInto(s.Server, folder, "--keep", "1").Dropped), 3)

		s.Stop()
		restorePath(s, disk.OS, folder)
		s.Restart()
		s.WantQueue("bulk", 0, bodies...)
		before := Fingerprint(t, disk.OS, folder)
		WantText(t, s.RunCommand(1, "backup", folder, "--keep", "1"), "has the backups of cluster", "Name another folder")
		Want(t, "the folder", Fingerprint(t, disk.OS, folder), before)
		WantText(t, s.RunCommand(1, "backup", filepath.Join(folder, "file"), "--keep", "1"), "--keep is for a folder")
		WantText(t, s.RunCommand(1, "backup", folder, "--keep", "0"), "at least 1")
	})
}

// addToFolder adds a backup to the folder /backups, and keeps no other. It reads at most limit bytes of it.
func addToFolder(s *Server, fsys disk.FS, limit int64) (copied int64, _ error) {
	s.T.Helper()
	folder, err := backup.OpenFolder(fsys, "/backups")
	Must(s.T, err)
	defer func() { Must(s.T, folder.Close()) }()
	base, err := folder.Base(s.Context())
	Must(s.T, err)
	client := s.APIClient()
	if s.Login.User != "" {
		client.UsePassword(s.Login.User, s.Login.Password)
	}
	err = client.Backup(s.Context(), api.BackupOptions{Base: base}, func(body io.Reader) error {
		source, err := backup.NewReader(io.LimitReader(body, limit))
		Must(s.T, err)
		_, err = folder.Add(source)
		copied = source.Bytes
		return err
	})
	if err == nil {
		_, err = folder.Prune(1)
	}
	return copied, err
}

const noLimit = 1 << 40

func TestInterruptedBackupIsContinued(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, fsys := StartNode(t), disktest.New()
		fillNoise(s.Server, "bulk", 3)
		_, err := addToFolder(s.Server, fsys, 5<<19)
		WantError(t, err, "cut short")
		_, err = backup.Open(t.Context(), fsys, "/backups")
		WantError(t, err, "has no backup")
		copied, err := addToFolder(s.Server, fsys, noLimit)
		Must(t, err)
		wantMiB(t, "the rest", copied, 1, 1.1)
	})
}

func TestFolderThatLosesPowerHasOnlyWholeBackups(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, fsys := StartNode(t), disktest.New()
		s.Put("orders", 0, "first")
		_, err := addToFolder(s.Server, fsys, noLimit)
		Must(t, err)
		s.Put("orders", 0, "second")
		var crashes []*disktest.FS
		fsys.BeforeEachStep(func() { crashes = append(crashes, fsys.PowerLoss(uint64(len(crashes)), 50)) })
		_, err = addToFolder(s.Server, fsys, noLimit)
		Must(t, err)
		for _, left := range crashes {
			names, err := left.List("/backups")
			Must(t, err)
			names = slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) != ".manifest" })
			Want(t, "a backup is left", len(names) > 0, true)
			for _, name := range names {
				source, err := backup.Open(t.Context(), left, filepath.Join("/backups", name))
				Must(t, err)
				Must(t, source.Check())
				source.Close()
			}
		}
	})
}
