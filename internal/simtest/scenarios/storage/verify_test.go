package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// verifyStopped checks the directory of a node that is down, and that this changes nothing.
func verifyStopped(s *Node) *datadir.Report {
	s.T.Helper()
	before := Fingerprint(s.T, s.Disk, s.Config.DataDir)
	report, err := datadir.Verify(s.T.Context(), datadir.Dir{Path: s.Config.DataDir, FS: s.Disk})
	Must(s.T, err)
	Want(s.T, "the folder", Fingerprint(s.T, s.Disk, s.Config.DataDir), before)
	return report
}

// wantCorruption checks what verify finds, each spelt as the file, the remedy and any losses.
func wantCorruption(s *Node, wanted ...string) []datadir.Corruption {
	s.T.Helper()
	var got []string
	found := verifyStopped(s).Corruptions
	for _, d := range found {
		text := fmt.Sprint(d.File, " ", d.Remedy)
		for _, l := range d.Losses {
			text += fmt.Sprintf(" %s*%d", l.Topic, l.Messages)
			if l.Queue != nil {
				text += fmt.Sprintf(":%d@%d-%d", *l.Queue, *l.FirstOffset, *l.LastOffset)
			}
		}
		got = append(got, text)
	}
	if !slices.Equal(got, wanted) {
		s.T.Fatalf("verify found %q, want %q:\n%+v", got, wanted, found)
	}
	return found
}

// stateFile returns the last of a group's Pebble files whose name has a text.
func stateFile(s *Node, group, text string) string {
	s.T.Helper()
	dir := filepath.Join(s.Config.DataDir, group, "state")
	names, err := s.Disk.List(dir)
	Must(s.T, err)
	return filepath.Join(dir, slices.Max(slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, text) })))
}

func flipIn(s *Node, body string) (path string) {
	s.T.Helper()
	path, offset := s.Locate(body)
	Must(s.T, s.Disk.Flip(path, offset))
	return path
}

func TestVerifyCommandSaysWhatIsLost(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t)
		s.Send("orders", 1, "before", "damaged", "after")
		_, said := RunGantry(t, 1, nil, "verify", "--data", s.Config.DataDir)
		WantText(t, said, "in use by another Gantry")
		s.Stop()
		out, _ := RunGantry(t, 0, nil, "verify", "--data", s.Config.DataDir)
		WantText(t, out, "no damage")
		_, said = RunGantry(t, 1, nil, "verify", "--data", filepath.Join(s.Config.DataDir, "absent"))
		WantText(t, said, "is not a data folder")

		path := filepath.Join(s.Config.DataDir, "broker", "log", "00000000000000000000.log")
		data, err := os.ReadFile(path)
		Must(t, err)
		Must(t, os.WriteFile(path, []byte(strings.Replace(string(data), "damaged", "dAmaged", 1)), 0o600))
		before := Fingerprint(t, disk.OS, s.Config.DataDir)
		out, said = RunGantry(t, 1, nil, "verify", "--data", s.Config.DataDir)
		WantText(t, out, path+", byte ", "log position", "Lost from orders: the message at offset 1 of queue 1", "gantry verify --repair --backup")
		WantText(t, said, "is damaged in 1 place")
		out, _ = RunGantry(t, 1, nil, "verify", "--data", s.Config.DataDir, "-o", "json")
		var report struct{ Damage []Fields }
		Must(t, json.Unmarshal([]byte(out), &report))
		Want(t, "the losses", fmt.Sprint(report.Damage[0]["losses"]), "[map[firstOffset:1 lastOffset:1 messages:1 queue:1 topic:orders]]")
		Want(t, "the folder", Fingerprint(t, disk.OS, s.Config.DataDir), before)
	})
}

func TestVerifyTakesNoCrashForCorruption(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := startSmallNode(t)
		s.PutTopicWithRetention("brief", "1s")
		for range 3 {
			s.Put("orders", 0, "kept")
			fillMiB(s.Server, "brief", 1)
		}
		// Through rolls, checkpoints and rewrites, with half of what was not synced.
		running, crashes := s.Disk, make(chan *disktest.FS, 60)
		running.BeforeEachStep(func() {
			select {
			case crashes <- running.PowerLoss(uint64(len(crashes)), 50):
			default:
			}
		})
		s.Advance(Day)
		Eventually(t, "segments are rewritten", func() bool { return s.LogBytes() < 2<<20 })
		fillMiB(s.Server, "orders", 1)
		s.Stop()
		wantCorruption(s)
		for len(crashes) > 0 {
			s.Disk = <-crashes
			wantCorruption(s)
		}

		last := slices.Max(s.Segments())
		data, err := disk.ReadFile(s.Disk, last)
		Must(t, err)
		Must(t, disk.WriteFile(s.Disk, last, append(data, "torn"...)))
		wantCorruption(s)
		WantText(t, fmt.Sprint(verifyStopped(s).Notes), "the next start trims")
	})
}

func TestVerifyNamesEachCorruptMessageAndTheRestCanBeRead(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.SendBatch("orders", 0, []string{"before", "damaged", "after"})
		s.Store("reminders", "a timer", Delayed(Day))
		s.Send("purged", 0, "not needed")
		CallAPI[api.Result](s.Server, http.MethodPost, api.TopicPath("purged")+"/purge", nil)
		s.Commit("billing", "orders", 0, 1)
		s.Stop()
		var path string
		for _, body := range []string{"damaged", "a timer", "not needed"} {
			path = flipIn(s, body)
		}
		wantCorruption(s, path+" restore orders*1:0@1-1", path+" restore reminders*1", path+" none")

		s.Restart()
		RunGantry(t, 0, nil, "group", "reset", "billing", "--topic", "orders", "--queue", "0", "--offset", "2", "--server", s.HTTPURL)
		s.Consume("billing", "orders").Expect("after")
	})
}

func TestVerifyFindsEachKindOfDamage(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := startSmallNode(t)
		fillMiB(s.Server, "orders", 3)
		s.Put("orders", 0, "the last but one")
		s.Put("orders", 0, "the last")
		killed := s.Disk.Kill()
		s.Stop()
		stopped, segments := s.Disk, s.Segments()
		last, header := s.Locate("the last but one")
		info, err := s.Disk.Stat(segments[0])
		Must(t, err)
		table := stateFile(s, "broker", ".sst")
		write := func(path string) func() error {
			return func() error { return disk.WriteFile(s.Disk, path, []byte("{")) }
		}
		changeID := func() error {
			var id datadir.Identity
			data, err := disk.ReadFile(s.Disk, "/data/node.json")
			Must(t, errors.Join(err, json.Unmarshal(data, &id)))
			id.NodeID ^= 2
			return errors.Join(datadir.Dir{Path: "/data", FS: s.Disk}.WriteIdentity(id), s.Disk.Remove(identityCopy))
		}
		for name, c := range map[string]struct {
			from    *disktest.FS
			corrupt func() error
			found   string
		}{
			"first segment":  {stopped, func() error { return s.Disk.Remove(segments[0]) }, "/data/broker/log restore orders*4:0@0-3"},
			"middle segment": {stopped, func() error { return s.Disk.Remove(segments[1]) }, segments[1] + " restore orders*4:0@4-7"},
			"last segment":   {stopped, func() error { return s.Disk.Remove(last) }, segments[2] + " restore orders*2:0@12-13"},
			"log's end":      {stopped, func() error { return s.Disk.Truncate(last, header) }, last + " restore orders*1:0@12-12|" + last + " restore orders*1:0@13-13"},
			"segment header": {stopped, func() error { return s.Disk.Flip(segments[1], 20) }, segments[1] + " none"},
			"seal":           {stopped, func() error { return s.Disk.Flip(segments[0], info.Size()-6) }, segments[0] + " none"},
			"replay":         {killed, func() error { return s.Disk.Flip(segments[1], 1000) }, segments[1] + " restore"},
			"last write":     {killed, func() error { return s.Disk.Flip(s.Locate("the last")) }, last + " restore"},
			"cut short":      {killed, func() error { return s.Disk.Truncate(last, header) }, last + " restore|" + last + " restore"},
			"log":            {stopped, func() error { return s.Disk.RemoveAll("/data/catalog/log") }, "/data/catalog/log restore"},
			"table":          {stopped, func() error { return s.Disk.Flip(table, 10) }, table + " rebuild"},
			"state":          {stopped, func() error { return s.Disk.RemoveAll("/data/broker/state") }, "/data/broker/state rebuild"},
			"vote":           {stopped, func() error { return s.Disk.Flip("/data/broker/vote", 11) }, "/data/broker/vote rebuild"},
			"no vote":        {stopped, func() error { return s.Disk.Remove("/data/broker/vote") }, "/data/broker/vote rebuild"},
			"identity":       {stopped, func() error { return s.Disk.Flip("/data/node.json", 0) }, "/data/node.json rebuild"},
			"and its copy":   {stopped, func() error { return errors.Join(write("/data/node.json")(), write(identityCopy)()) }, "/data/node.json restore"},
			"node id":        {stopped, changeID, "/data/node.json rebuild"},
			"addresses":      {stopped, write("/data/peers.json"), "/data/peers.json rebuild"},
			"health":         {stopped, write("/data/broker/damage.json"), "/data/broker/damage.json rebuild"},
		} {
			t.Log(name)
			s.Disk = c.from.PowerLoss(0, 100)
			Must(t, c.corrupt())
			wantCorruption(s, strings.Split(c.found, "|")...)
		}
	})
}

func TestVerifyTellsOfALossThatAStartHasAccepted(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "before", "damaged")
		s.LosePower()
		flipIn(s, "damaged")
		wantCorruption(s)
		WantText(t, fmt.Sprint(verifyStopped(s).Doubts), "in the last write")

		s.Restart()
		s.Stop()
		report := verifyStopped(s)
		Want(t, "the doubts and the losses", []int{len(report.Doubts), int(report.EarlierLossCount)}, []int{0, 1})
		WantText(t, report.EarlierLosses[0].Text, "lost 1 message")
	})
}

func TestVerifyFindsACatalogThatIsOlderThanItsBroker(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeOnDisk(t)
		s.Stop()
		catalog, aside := filepath.Join(s.Config.DataDir, "catalog"), t.TempDir()
		Must(t, os.CopyFS(aside, os.DirFS(catalog)))
		s.Restart()
		s.PutTopic("orders", 1)
		s.Stop()
		Must(t, os.RemoveAll(catalog))
		Must(t, os.Rename(aside, catalog))
		out, _ := RunGantry(t, 1, nil, "verify", "--data", s.Config.DataDir)
		WantText(t, out, catalog+": the catalog ends at revision")
	})
}

func TestCorruptionAtTheEndOfPebblesManifestIsNoEmptyState(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "kept")
		s.Restart()
		s.LosePower()
		manifest := stateFile(s, "catalog", "marker.manifest")
		manifest = "/data/catalog/state/" + strings.TrimPrefix(filepath.Ext(manifest), ".")
		info, err := s.Disk.Stat(manifest)
		Must(t, err)
		Must(t, s.Disk.Flip(manifest, info.Size()-1))
		wantCorruption(s, "/data/catalog/state rebuild")
		WantError(t, s.Boot(), "manifest is damaged")
		repairStopped(s, "")
		s.Restart()
		s.WantQueue("orders", 0, "kept")
	})
}

func TestTheOnlyNodeOfABrokerIsRepairedAlthoughItHasACluster(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, first := StartFirstBroker(t)
		first.Send("orders", 0, "kept")
		c.Join("broker-b")
		first.Stop()
		Must(t, first.Disk.RemoveAll("/data/broker/state"))
		wantCorruption(first.Node, "/data/broker/state rebuild")
		wantNothingLost(t, repairStopped(first.Node, ""))
		first.Restart()
		Eventually(t, "the node is ready", first.Ready)
		first.WantQueue("orders", 0, "kept")
	})
}

func TestVerifyAdvisesAMemberToStartAsItIs(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, first := StartFirstBroker(t)
		first.Send("orders", 0, "damaged")
		c.Join("broker-a")
		joiner := c.Join("broker-a")
		c.AwaitStable()
		joiner.Stop()
		wantCorruption(joiner.Node)
		joiner.Restart()
		c.AwaitStable()

		first.Stop()
		wantCorruption(first.Node)
		Must(t, first.Disk.RemoveAll("/data/catalog/state"))
		for _, d := range wantCorruption(first.Node, "/data/catalog/state refill", flipIn(first.Node, "damaged")+" refill orders*1:0@0-0") {
			WantText(t, d.Advice, "Start the node with its folder as it is", "Do not empty the folder")
		}
		before := Fingerprint(t, first.Disk, first.Config.DataDir)
		for _, dryRun := range []bool{true, false} {
			report, err := tryRepair(first.Node, datadir.RepairOptions{DryRun: dryRun})
			Must(t, err)
			Want(t, "the damage that a repair leaves", report.Left, 2)
		}
		Want(t, "the folder", Fingerprint(t, first.Disk, first.Config.DataDir), before)

		first.Restart()
		c.AwaitStable()
		c.MakeLeader(first)
		first.WantQueue("orders", 0, "damaged")
	})
}
