package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFolderWithAPartMissingIsRefused(t *testing.T) {
	t.Parallel()
	for part, cause := range map[string]string{
		"node.json": "has no node.json", "catalog": "missing", "catalog/log": "missing", "broker": "missing", "broker/log": "missing",
	} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			s.send("orders", 0, "kept")
			s.stop()
			path, aside := filepath.Join(s.cfg.DataDir, part), filepath.Join(t.TempDir(), "aside")
			must(t, os.Rename(path, aside))
			wantError(t, s.boot(), cause, s.cfg.DataDir)

			must(t, os.Rename(aside, path))
			s.restart()
			s.wantQueue("orders", 0, "kept")
		})
	}
}

func TestStateThatIsMissingIsRebuiltFromAWholeLog(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.send("orders", 0, "kept")
	s.stop()
	for _, group := range []string{"broker", "catalog"} {
		must(t, os.RemoveAll(filepath.Join(s.cfg.DataDir, group, "state")))
	}
	s.restart()
	s.wantQueue("orders", 0, "kept")
}

func TestCatalogOlderThanItsBrokerIsRefused(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.stop()
	catalog, backup := filepath.Join(s.cfg.DataDir, "catalog"), t.TempDir()
	must(t, os.CopyFS(backup, os.DirFS(catalog)))
	s.restart()
	s.send("orders", 0, "would be deleted with its topic")
	s.stop()
	must(t, os.RemoveAll(catalog))
	must(t, os.Rename(backup, catalog))
	wantError(t, s.boot(), "older than the rest")
}

func TestFolderKeepsTheNamesThatItWasStartedWith(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.stop()
	for _, names := range [][2]string{{"Other", ""}, {"", "broker-b"}} {
		s.cfg.ClusterName, s.cfg.BrokerName = names[0], names[1]
		wantError(t, s.boot(), "--cluster-name DefaultCluster --broker-name broker-a")
	}
}

func TestIdentityThatIsNewerOrDamagedIsRefused(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.stop()
	path := filepath.Join(s.cfg.DataDir, "node.json")
	data, err := os.ReadFile(path)
	must(t, err)
	for content, cause := range map[string]string{
		strings.Replace(string(data), `"format": 1`, `"format": 2`, 1): "use a newer Gantry",
		`{"format": 2, "nodeId": ["of another shape"]}`:                "use a newer Gantry",
		string(data[:len(data)/2]):                                     "damage in " + path,
		"{}":                                                           "damage in " + path,
	} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		wantError(t, s.boot(), cause)
	}
}
