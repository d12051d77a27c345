package storage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestDirectoryWithAPartMissingIsRefused(t *testing.T) {
	t.Parallel()
	for part, cause := range map[string]string{
		"node.json": "has no node.json", "catalog": "missing", "catalog/log": "missing", "broker": "missing", "broker/log": "missing",
	} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartNodeOnDisk(t)
				s.Send("orders", 0, "kept")
				s.Stop()
				path, aside := filepath.Join(s.Config.DataDir, part), filepath.Join(t.TempDir(), "aside")
				Must(t, os.Rename(path, aside))
				WantError(t, s.Boot(), cause, s.Config.DataDir)

				Must(t, os.Rename(aside, path))
				s.Restart()
				s.WantQueue("orders", 0, "kept")
			})
		})
	}
}

func TestStateThatIsMissingIsRebuiltFromAWholeLog(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t)
		s.Send("orders", 0, "kept")
		s.Stop()
		for _, group := range []string{"broker", "catalog"} {
			Must(t, os.RemoveAll(filepath.Join(s.Config.DataDir, group, "state")))
		}
		s.Restart()
		s.WantQueue("orders", 0, "kept")
	})
}

func TestCatalogOlderThanItsBrokerIsRefused(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t)
		s.Stop()
		catalog, backup := filepath.Join(s.Config.DataDir, "catalog"), t.TempDir()
		Must(t, os.CopyFS(backup, os.DirFS(catalog)))
		s.Restart()
		s.Send("orders", 0, "would be deleted with its topic")
		s.Stop()
		Must(t, os.RemoveAll(catalog))
		Must(t, os.Rename(backup, catalog))
		WantError(t, s.Boot(), "older than the rest")
	})
}

func TestDirectoryKeepsTheNamesThatItWasStartedWith(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Stop()
		for _, names := range [][2]string{{"Other", ""}, {"", "broker-b"}} {
			s.Config.ClusterName, s.Config.BrokerName = names[0], names[1]
			WantError(t, s.Boot(), "--cluster-name DefaultCluster --broker-name broker-a")
		}
	})
}

func TestIdentityThatIsNewerOrCorruptIsRefused(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t)
		s.Stop()
		path := filepath.Join(s.Config.DataDir, "node.json")
		data, err := os.ReadFile(path)
		Must(t, errors.Join(err, os.Remove(filepath.Join(s.Config.DataDir, "catalog", "identity"))))
		for content, cause := range map[string]string{
			strings.Replace(string(data), `"format": `, `"format": 9`, 1): "use a newer Gantry",
			`{"format": 99, "nodeId": ["of another shape"]}`:              "use a newer Gantry",
			string(data[:len(data)/2]):                                    "damage in " + path,
			"{}":                                                          "damage in " + path,
		} {
			Must(t, os.WriteFile(path, []byte(content), 0o600))
			WantError(t, s.Boot(), cause)
		}
	})
}

const identityCopy = "/data/catalog/identity"

func TestNoFlipInTheIdentityStrandsANodesData(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "kept")
		s.Stop()
		read := func(path string) string {
			data, err := disk.ReadFile(s.Disk, path)
			Must(t, err)
			return string(data)
		}
		identity, copied := read("/data/node.json"), read(identityCopy)
		wantMended := func() {
			s.Restart()
			s.WantQueue("orders", 0, "kept")
			s.Stop()
			Want(t, "the identity and its copy", []string{read("/data/node.json"), read(identityCopy)}, []string{identity, copied})
		}
		for _, before := range []string{"", `"nodeId": "`, `"brokerName": "`} {
			Must(t, s.Disk.Flip("/data/node.json", int64(strings.Index(identity, before)+len(before)+1)))
			wantMended()
		}
		Must(t, s.Disk.Flip(identityCopy, 20))
		wantMended()

		Must(t, s.Disk.Remove("/data/node.json"))
		WantError(t, s.Boot(), "gantry verify says what to do")
		report, err := datadir.Repair(t.Context(), datadir.Dir{Path: "/data", FS: s.Disk}, datadir.RepairOptions{})
		Must(t, err)
		Want(t, "what was done", report.Done, []string{"node.json: wrote it again from its copy"})
		wantMended()
	})
}
