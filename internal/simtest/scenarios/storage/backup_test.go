package storage

import (
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestBackupUnderLoadHasAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t, func(cfg *node.Config) { cfg.BrokerName, cfg.Retention = "broker-q", 30*Day })
		checkpointed := s.StartLoad("early", 200)
		checkpointed.Stop()
		s.Restart()
		l := s.StartLoad("late", 200)
		s.Commit("billing", "shared", 0, 7)
		acknowledged, dir := l.Acked(), t.TempDir()
		file, data := filepath.Join(dir, "gantry.bak"), filepath.Join(dir, "new", "data")
		for range 2 { // the second replaces the first
			said, _ := RunGantry(t, 0, nil, "backup", file, "--server", s.HTTPURL)
			WantText(t, said, "Backed up the catalog and broker-q to "+file)
		}
		Want(t, "the files", NamesIn(t, dir), []string{"gantry.bak"})
		WantPrivate(t, file)
		Want(t, "the last change", s.Changes("broker-q")[0].Action, "node.backup")
		l.Stop()
		s.Stop()

		said, _ := RunGantry(t, 0, nil, "restore", file, "--data", data)
		WantText(t, said, "gantry serve --data "+data+" --broker-name broker-q --retention 30d")
		WantPrivate(t, data)
		s.Config.DataDir = data
		s.Restart()
		s.WantAll(checkpointed.Acked(), acknowledged)
		Want(t, "the offset", s.Committed("billing", "shared", 0), 7)
		Want(t, "the last change", s.Changes("broker-q")[0].Action, "node.restore")
		after := s.StartLoad("after", 50)
		after.Stop()
		s.Restart()
		s.WantAll(acknowledged, after.Acked())
	})
}

// fillMiB sends about this many MiB, which on a small volume is as many segments.
func fillMiB(s *Server, topic string, mebibytes int) {
	s.T.Helper()
	for range 4 * mebibytes {
		s.Put(topic, 0, strings.Repeat(".", 256<<10))
	}
}

// fillNoise is fillMiB with messages that do not compress, and returns them.
func fillNoise(s *Server, topic string, mebibytes int) (bodies []string) {
	s.T.Helper()
	for range 4 * mebibytes {
		body := make([]byte, 256<<10)
		_, _ = rand.Read(body)
		bodies = append(bodies, string(body))
		s.Put(topic, 0, string(body))
	}
	return bodies
}

func startSmallNode(t *testing.T) *Node {
	t.Helper()
	s := StartNode(t)
	s.SmallVolume = true
	s.Restart()
	return s
}

func TestBackupIsOfOneMomentHoweverSlowlyItIsRead(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := startSmallNode(t)
		fillNoise(s.Server, "bulk", 24) // more than the sockets hold
		s.Send("orders", 0, "before")
		client := s.APIClient()
		var backup []byte
		Must(t, client.Backup(t.Context(), api.BackupOptions{}, func(body io.Reader) (err error) {
			s.Send("orders", 0, "after")
			s.DeleteTopic("bulk")
			// Once a later message has expired, a pass has seen that the segments are dead.
			s.PutTopicWithRetention("brief", "1s")
			for expired := range int64(2) {
				s.Put("brief", 0, "gone")
				s.Advance(time.Minute)
				Eventually(t, "the message expires", func() bool { return s.MinOffset("brief", 0) > expired })
			}
			backup, err = io.ReadAll(body)
			return err
		}))
		Eventually(t, "the space comes back", func() bool { return s.LogBytes() < 4<<20 })

		// The log is now trimmed, so the state is primary data.
		later, _ := s.BackUp()
		s.Stop()
		s.Restore(backup)
		s.Restart()
		s.WantQueue("orders", 0, "before")
		Want(t, "the messages in bulk", len(s.Messages("bulk", 0)), 4*24)
		s.Stop()
		s.Restore(later)
		s.Restart()
		s.WantQueue("orders", 0, "before", "after")
		s.WantNoTopic("bulk")
	})
}

func TestBackupNeedsNoWrite(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*disktest.FS){
		"full disk":   func(fsys *disktest.FS) { fsys.SetFree(0) },
		"failed sync": func(fsys *disktest.FS) { fsys.FailSyncs(func(string) bool { return true }) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartNode(t)
				s.Send("orders", 0, "kept")
				fault(s.Disk)
				if name == "failed sync" { // the send that meets it gets no answer
					producer := s.Connect()
					producer.Post(SendRequest("orders", 0, "in doubt"))
					producer.WantClosed()
				}
				WantError(t, s.SendError("orders", 0), "CODE")
				backup, _ := s.BackUp()
				s.LosePower()
				s.Restore(backup)
				s.Restart()
				s.WantQueue("orders", 0, "kept")
			})
		})
	}
}

func TestBackupThatFailsLeavesTheLastOne(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "damaged")
		dir := t.TempDir()
		file, notes := filepath.Join(dir, "gantry.bak"), filepath.Join(dir, "notes.txt")
		RunGantry(t, 0, nil, "backup", file, "--server", s.HTTPURL)
		Must(t, os.WriteFile(notes, []byte("mine"), 0o600))
		before := Fingerprint(t, disk.OS, dir)

		segment, offset := s.Locate("damaged")
		s.Stop()
		Must(t, s.Disk.Flip(segment, offset))
		s.Restart()
		for target, cause := range map[string]string{
			file: "could not finish the backup: damage in " + segment, notes: "is no backup", dir: "is no folder of backups",
			filepath.Join(dir, "absent", "a.bak"): "cannot be written",
		} {
			_, said := RunGantry(t, 1, nil, "backup", target, "--server", s.HTTPURL)
			WantText(t, said, cause)
		}
		Want(t, "the folder", Fingerprint(t, disk.OS, dir), before)

		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.HTTPURL+"/api/v1/backup", nil)
		Must(t, err)
		resp, err := s.HTTPClient.Do(req)
		Must(t, err)
		defer func() { _ = resp.Body.Close() }()
		_, err = io.ReadAll(resp.Body)
		WantError(t, err, "unexpected EOF")

		s.Send("orders", 0, "sound")
		backup, _ := s.BackUp("--allow-damage")
		s.Stop()
		s.Restore(backup)
		s.Restart()
		WantText(t, s.Call(PullRequest("orders", 0, 0)).Remark, "damage in")
		Want(t, "pulled", Pulled(t, s.Call(PullRequest("orders", 0, 1))), []string{"sound"})
	})
}

func TestBadBackupIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "a message")
		good, _ := s.BackUp()
		var parts [][]byte // the header first and the seal last
		for rest := good[8:]; len(rest) > 0; rest = rest[command.Size(rest):] {
			parts = append(parts, rest[:command.Size(rest)])
		}
		joined := func(parts ...[]byte) []byte { return slices.Concat(good[:8], slices.Concat(parts...)) }
		header := func(version uint8, from, to string) []byte {
			body := strings.Replace(string(parts[0][command.HeaderBytes:]), from, to, 1)
			return joined(command.Append(nil, command.Type{Kind: 'H', Version: version}, []byte(body)), slices.Concat(parts[1:]...))
		}
		flipped, changedChunk := slices.Clone(good), slices.Clone(parts[1])
		flipped[len(good)-len(parts[len(parts)-1])-1]++
		changedChunk[len(changedChunk)-1]++
		command.End(changedChunk) // as if it had changed in the node's memory, before the part's checksum was made
		for name, c := range map[string]struct {
			content []byte
			cause   string
		}{
			"empty":            {nil, "cut short"},
			"half":             {good[:len(good)/2], "cut short"},
			"one byte short":   {good[:len(good)-1], "cut short"},
			"no seal":          {joined(parts[:len(parts)-1]...), "cut short"},
			"a changed byte":   {flipped, "checksum does not match"},
			"a changed chunk":  {joined(parts[0], changedChunk, slices.Concat(parts[2:]...)), "does not match its SHA-256"},
			"a part left out":  {joined(slices.Delete(slices.Clone(parts), 1, 2)...), "SHA-256 does not match"},
			"more after it":    {slices.Concat(good, good), "goes on after its end"},
			"text":             {[]byte(`{"status": 401}`), "not a Gantry backup"},
			"compressed":       {[]byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00"), "unpack it first"},
			"a newer envelope": {header(3, "", ""), "use a newer Gantry"},
			"a newer folder":   {header(2, `"format":2`, `"format":9`), "use a newer Gantry"},
		} {
			Step(t, name, func(t *testing.T) {
				dir := t.TempDir()
				before := Fingerprint(t, disk.OS, dir)
				for _, data := range []string{dir, filepath.Join(dir, "new", "data")} {
					_, said := RunGantry(t, 1, c.content, "restore", "-", "--data", data)
					WantText(t, said, "nothing was restored", c.cause)
					Want(t, "the folder", Fingerprint(t, disk.OS, dir), before)
				}
			})
		}
	})
}

func TestRestoreRefusesADirectoryThatIsNotEmpty(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t)
		s.Send("orders", 0, "kept")
		backup, _ := s.BackUp()
		_, said := RunGantry(t, 1, backup, "restore", "-", "--data", s.Config.DataDir)
		WantText(t, said, "in use by another Gantry")
		s.Stop()

		other := t.TempDir()
		Must(t, os.WriteFile(filepath.Join(other, "notes.txt"), nil, 0o600))
		for dir, holding := range map[string]string{s.Config.DataDir: "broker", other: "notes.txt"} {
			before := Fingerprint(t, disk.OS, dir)
			_, said = RunGantry(t, 1, backup, "restore", "-", "--data", dir)
			WantText(t, said, "is not empty", holding)
			Want(t, "the folder", Fingerprint(t, disk.OS, dir), before)
		}

		s.Config.DataDir = t.TempDir() // as the top of a volume
		Must(t, os.Mkdir(filepath.Join(s.Config.DataDir, "lost+found"), 0o700))
		RunGantry(t, 0, backup, "restore", "-", "--data", s.Config.DataDir)
		s.Restart()
		s.WantQueue("orders", 0, "kept")
	})
}

func TestRestoreThatLosesPowerIsWholeOrNotADirectory(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "kept")
		backup, _ := s.BackUp()
		s.Stop()
		restore := func(fsys *disktest.FS) error {
			_, err := datadir.Restore(datadir.Dir{Path: "/data", FS: fsys, Logger: slog.New(slog.DiscardHandler)},
				ReadBackup(t, backup), datadir.RestoreOptions{})
			return err
		}
		// One crash image for each set of names that the top of the directory goes through.
		fsys, crashes := disktest.New(), make(chan *disktest.FS, 4096)
		fsys.BeforeEachStep(func() { crashes <- fsys.PowerLoss(0, 0) })
		Must(t, restore(fsys))
		close(crashes)
		byNames := map[string]*disktest.FS{}
		for left := range crashes {
			if names, _ := left.List("/data"); slices.Contains(names, "restoring") {
				byNames[strings.Join(slices.Sorted(slices.Values(names)), " ")] = left
			}
		}
		Want(t, "the stages", len(byNames), 4)
		for names, left := range byNames {
			s.Disk = left
			if !strings.Contains(names, "node.json") {
				WantError(t, s.Boot(), "was interrupted")
				Must(t, restore(left))
			}
			s.Restart()
			s.WantQueue("orders", 0, "kept")
			s.Stop()
		}
	})
}

func TestRestoreThatRunsOutOfRoomLeavesNothing(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		fillMiB(s.Server, "bulk", 1)
		backup, _ := s.BackUp()
		fsys := disktest.New()
		fsys.SetCapacity(512 << 10)
		_, err := datadir.Restore(datadir.Dir{Path: "/data", FS: fsys, Logger: s.Logger()}, ReadBackup(t, backup), datadir.RestoreOptions{})
		WantError(t, err, "no space")
		left, err := fsys.List("/")
		Must(t, err)
		Want(t, "what is left", len(left), 0)
	})
}

func TestBackupsAreBoundedAndOneThatIsDroppedLetsGo(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := startSmallNode(t)
		fillNoise(s.Server, "bulk", 24) // more than the sockets hold
		client := s.APIClient()
		var hold func(more int) error
		hold = func(more int) error {
			return client.Backup(t.Context(), api.BackupOptions{}, func(io.Reader) error {
				if more == 0 {
					return nil
				}
				return hold(more - 1)
			})
		}
		WantError(t, hold(4), "4 backups of this node are under way")
		Eventually(t, "all four are free", func() bool { return hold(3) == nil })
		s.DeleteTopic("bulk")
		Eventually(t, "the space comes back", func() bool { return s.LogBytes() < 4<<20 })
	})
}
