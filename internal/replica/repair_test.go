package replica

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/testkit"
)

// find returns the first file of a directory that has a text, and the offset of the text's last byte.
func find(t *testing.T, fs *disktest.FS, dir string, text []byte) (path string, offset int64) {
	t.Helper()
	names, err := fs.List(filepath.Join(testDir, dir))
	must(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		path = filepath.Join(testDir, dir, name)
		content, err := disk.ReadFile(fs, path)
		must(t, err)
		if at := bytes.Index(content, text); at >= 0 {
			return path, int64(at + len(text) - 1)
		}
	}
	t.Fatalf("%s has no %q", dir, text)
	return "", 0
}

func flipWord(t *testing.T, fs *disktest.FS, text string) {
	t.Helper()
	must(t, fs.Flip(find(t, fs, logDir, word(text))))
}

func flipState(t *testing.T, fs *disktest.FS) {
	t.Helper()
	must(t, fs.Flip(find(t, fs, stateDir, []byte(`"Words"`))))
}

// crash takes a replica out of the group, and returns its disk as a power loss leaves it.
func (g *testGroup) crash(rep *testReplica) *disktest.FS {
	synctest.Wait()
	fs := rep.fs.PowerLoss(0, 0)
	g.stop(rep.id())
	return fs
}

// wantRepaired waits until every replica has made some repair, if it is among the given, and has no damage.
func (g *testGroup) wantRepaired(ids ...uint64) {
	g.t.Helper()
	for _, rep := range g.others() {
		g.await("a replica is repaired", func() bool {
			h := rep.Health()
			return len(h.Damage) == 0 && h.Waiting == "" && (h.Repairs > 0 || !slices.Contains(ids, rep.id()))
		})
		in, err := Inspect(g.t.Context(), Config{FS: rep.fs.Kill(), Dir: testDir, NodeID: rep.id(), Peers: rep.cfg.Peers})
		must(g.t, err)
		in.Close()
		if len(in.Faults) > 0 || rep.Health().Losses > 0 {
			g.t.Fatalf("replica %d has %+v and %+v", rep.id(), in.Faults, rep.Health())
		}
	}
}

func TestScrubFindsAndRepairsDamageOnEveryReplica(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		epoch := leader.Status().LeaderEpoch
		leader.add(t, "a b c d e f")
		g.want("a b c d e f")
		for i, rep := range g.others() {
			flipWord(t, rep.fs, []string{"a", "b", "f"}[i])
			must(t, rep.fs.Flip(testDir+"/vote", 10))
		}
		time.Sleep(minScrubRest)
		g.wantRepaired(1, 2, 3)
		if leader.Status().LeaderEpoch != epoch || leader.Health().ScrubbedAt.IsZero() {
			t.Errorf("the leader has %+v and %+v", leader.Status(), leader.Health())
		}
	})
}

func TestLeaderMendsWhatALaggingReplicaNeeds(t *testing.T) {
	for name, behind := range map[string]func(*testGroup, *testReplica) *testReplica{
		"entries": func(g *testGroup, leader *testReplica) *testReplica { return g.others(leader)[0] },
		"a snapshot": func(g *testGroup, _ *testReplica) *testReplica {
			defer g.setDesiredMembers(DesiredMembers{Members: []uint64{4}, MaxVoters: 3})
			return g.create(4)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 3, func(t *testing.T, g *testGroup) {
				leader := g.leader()
				g.Isolate(behind(g, leader).id())
				leader.add(t, "a b c d e f")
				flipWord(t, leader.fs, "a")
				g.Filter(nil)
				g.want("a b c d e f")
				g.wantRepaired(leader.id())
			})
		})
	}
}

func TestReplaysMendEachOtherWithoutALeader(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		g.leader().add(t, "a b c d e f")
		g.want("a b c d e f")
		disks := map[uint64]*disktest.FS{}
		for i, rep := range g.others() {
			disks[rep.id()] = g.crash(rep)
			flipWord(t, disks[rep.id()], []string{"a", "d", "f"}[i])
		}
		for id, fs := range disks {
			g.start(id, fs)
		}
		g.want("a b c d e f")
		g.wantRepaired(1, 2, 3)
	})
}

func TestReplicaWithADoubtfulTailHelpsElectNobodyWhoLacksIt(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *disktest.FS){
		"a flipped byte": func(t *testing.T, fs *disktest.FS) { flipWord(t, fs, "last") },
		"a file cut short": func(t *testing.T, fs *disktest.FS) {
			must(t, fs.Truncate(find(t, fs, logDir, word("last"))))
		},
		"an entry cut off": func(t *testing.T, fs *disktest.FS) {
			path, end := find(t, fs, logDir, word("last"))
			must(t, fs.Truncate(path, end+1-int64(len(word("last")))-44))
		},
		"a missing segment": func(t *testing.T, fs *disktest.FS) {
			path, _ := find(t, fs, logDir, word("last"))
			must(t, fs.Remove(path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 3, func(t *testing.T, g *testGroup) {
				leader := g.leader()
				witness, behind := g.others(leader)[0], g.others(leader)[1]
				leader.add(t, "a b c d")
				g.want("a b c d")
				g.Isolate(behind.id())
				leader.add(t, "last")
				witnessDisk, leaderDisk := witness.fs.Kill(), g.crash(leader)
				harm(t, witnessDisk)
				g.Filter(nil)
				witness = g.start(witness.id(), witnessDisk)
				for range 2 { // a restart does not end the doubt
					time.Sleep(30 * time.Second)
					if behind.Status().LeaderEpoch != 0 || !strings.Contains(witness.Health().Waiting, "waiting for a leader") {
						t.Fatalf("one replica has %+v, and the other %+v", behind.Status(), witness.Health())
					}
					witness = g.start(witness.id(), g.crash(witness))
				}
				g.start(leader.id(), leaderDisk)
				g.want("a b c d last")
				g.wantRepaired(witness.id())
			})
		})
	}
}

// tearHeader zeroes the frame header of the entry that starts with a word.
func tearHeader(t *testing.T, fs *disktest.FS, text string) {
	t.Helper()
	path, end := find(t, fs, logDir, word(text))
	file, err := disk.OpenForWriting(fs, path)
	must(t, err)
	_, err = file.WriteAt(make([]byte, 44), end+1-int64(len(word(text)))-44)
	must(t, errors.Join(err, file.Sync(), file.Close()))
}

func TestSoleVoterWithATornWriteAgreesWithItsLearner(t *testing.T) {
	for name, c := range map[string]struct {
		learnerIsUp bool
		want        string
	}{"that answers": {true, "a torn b"}, "that is down": {false, "a b"}} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 1, func(t *testing.T, g *testGroup) {
				voter := g.leader()
				learner := g.create(2)
				g.setDesiredMembers(DesiredMembers{Members: []uint64{2}, MaxVoters: 1})
				voter.add(t, "a")
				g.want("a")
				voter.Log().SetSegmentBytes(1 << 20)
				voter.fs.FailSyncs(isSegment) // so the learner gets an entry that is never committed
				voter.Propose(word("torn"), NewWaiter())
				synctest.Wait()
				fs := voter.fs.Kill()
				tearHeader(t, fs, "torn")
				if !c.learnerIsUp {
					g.Isolate(learner.id())
				}
				g.start(voter.id(), fs)
				g.leader().add(t, "b")
				g.Filter(nil)
				g.want(c.want)
			})
		})
	}
}

func TestFormerLeaderSettlesATornWriteWhileTheThirdReplicaIsDown(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		follower := g.others(leader)[0]
		g.stop(g.others(leader)[1].id())
		leader.add(t, "a last")
		fs := g.crash(follower)
		tearHeader(t, fs, "last")
		g.await("the leader steps down", func() bool { return leader.Status().LeaderEpoch == 0 })
		g.start(follower.id(), fs)
		g.leader().add(t, "b")
		g.want("a last b")
	})
}

func TestKillWhileEntriesAreReplacedIsNoLoss(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		deposed := g.leader()
		g.Isolate(deposed.id())
		deposed.Propose(word("uncommitted"), NewWaiter())
		g.leader(deposed).add(t, "a")
		var mu sync.Mutex
		var kills []*disktest.FS
		deposed.fs.BeforeEachStep(func() {
			mu.Lock()
			defer mu.Unlock()
			kills = append(kills, deposed.fs.Kill())
		})
		g.Filter(nil)
		g.want("a")
		synctest.Wait()
		deposed.fs.BeforeEachStep(nil)
		for i, fs := range kills {
			if waiting := g.inspect(deposed.id(), fs).Health().Waiting; waiting != "" {
				t.Errorf("after a kill at step %d of %d: %s", i, len(kills), waiting)
			}
		}
	})
}

func TestTornWriteThatNobodyElseHasIsCutOff(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		leader.add(t, "a")
		g.want("a")
		g.Isolate(leader.id())
		leader.Propose(word("torn"), NewWaiter())
		fs := g.crash(leader)
		flipWord(t, fs, "torn")
		g.leader().add(t, "b")
		g.Filter(nil)
		g.start(leader.id(), fs)
		g.want("a b")
		g.wantRepaired(leader.id())
	})
}

func TestOldCopyOfADirectoryCatchesUp(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		follower := g.others(leader)[0]
		backup := follower.fs.PowerLoss(0, 100)
		leader.add(t, "a b")
		g.want("a b")
		g.start(follower.id(), backup)
		g.want("a b")
		leader.add(t, "c")
		g.want("a b c")
	})
}

func TestFilesThatCannotBeOpenedAreReplaced(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *disktest.FS){
		"the state":         flipState,
		"the state is gone": func(t *testing.T, fs *disktest.FS) { must(t, fs.RemoveAll(testDir+"/state")) },
		"the log is gone":   func(t *testing.T, fs *disktest.FS) { must(t, fs.RemoveAll(testDir+"/log")) },
		"the vote":          func(t *testing.T, fs *disktest.FS) { must(t, fs.Flip(testDir+"/vote", 10)) },
		"the vote and the state": func(t *testing.T, fs *disktest.FS) {
			flipState(t, fs)
			must(t, fs.Flip(testDir+"/vote", 10))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 3, func(t *testing.T, g *testGroup) {
				rep := g.leader()
				rep.add(t, "a b c d e f")
				time.Sleep(time.Second) // until the leader no longer retains the log for the others
				must(t, rep.Trim(rep.Log().Bounds().End))
				rep.add(t, "g")
				fs := g.crash(rep)
				harm(t, fs)
				g.start(rep.id(), fs)
				g.leader().add(t, "h")
				g.want("a b c d e f g h")
				g.wantRepaired(rep.id())
			})
		})
	}
}

func TestLeaderWithDamagedStateHandsOverToTheSoundReplicaAndIsRefilled(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		damaged, sound := g.others(leader)[0], g.others(leader)[1]
		leader.add(t, "a b c")
		g.want("a b c")
		for _, rep := range []*testReplica{leader, damaged} {
			must(t, rep.Checkpoint())
			flipState(t, rep.fs)
		}
		time.Sleep(minScrubRest)
		g.wantRepaired(leader.id(), damaged.id())
		if leader.Status().LeaderEpoch != 0 {
			t.Errorf("the damaged replica still leads, and not %d", sound.id())
		}
		g.leader().add(t, "d")
		g.want("a b c d")
	})
}

func TestDamageThatCannotBeRepairedIsRememberedAndStopsNoElection(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *testGroup) {
		leader := g.leader()
		leader.add(t, "a b c d e f")
		g.want("a b c d e f")
		for _, rep := range g.others() {
			must(t, rep.Checkpoint())
			flipWord(t, rep.fs, "a")
		}
		time.Sleep(minScrubRest + time.Second)
		for _, rep := range g.others() {
			rep = g.start(rep.id(), g.crash(rep))
			testkit.WantError(t, rep.Corruption(), "00000000000000000000.log", "checksum")
		}
		g.leader().add(t, "g")
		g.create(4)
		g.setDesiredMembers(DesiredMembers{Members: []uint64{4}, MaxVoters: 3})
		g.want("a b c d e f g")
	})
}

func TestSoleVoterKeepsAllThatIsSound(t *testing.T) {
	for name, c := range map[string]struct {
		harm   func(*testing.T, *disktest.FS)
		want   string
		losses uint64
	}{
		"the last write":    {func(t *testing.T, fs *disktest.FS) { flipWord(t, fs, "f") }, "a b c d e ? g", 1},
		"a sealed segment":  {func(t *testing.T, fs *disktest.FS) { flipWord(t, fs, "a") }, "? b c d e f g", 1},
		"a file cut short":  {func(t *testing.T, fs *disktest.FS) { must(t, fs.Truncate(find(t, fs, logDir, word("g")))) }, "a b c d e f ?", 1},
		"the vote":          {func(t *testing.T, fs *disktest.FS) { must(t, fs.Flip(testDir+"/vote", 10)) }, "a b c d e f g", 0},
		"the vote is gone":  {func(t *testing.T, fs *disktest.FS) { must(t, fs.Remove(testDir+"/vote")) }, "a b c d e f g", 0},
		"an entry's header": {func(t *testing.T, fs *disktest.FS) { flipBefore(t, fs, "e", 20) }, "a b c d e f g", 0},
	} {
		t.Run(name, func(t *testing.T) {
			rep := newTestReplica(t, false)
			rep.add(t, "a b c d")
			must(t, rep.Commit(slices.Concat(word("e"), word("f"), word("g"))))
			fs := rep.fs.Kill()
			must(t, rep.Close())
			c.harm(t, fs)
			for range 2 {
				after := recovered(t, fs)
				after.want(t, c.want)
				if h := after.Health(); h.Losses != c.losses || h.Losses+h.Repairs == 0 {
					t.Fatalf("its health is %+v", h)
				}
			}
		})
	}
}

func flipBefore(t *testing.T, fs *disktest.FS, text string, bytes int64) {
	path, end := find(t, fs, logDir, word(text))
	must(t, fs.Flip(path, end-bytes))
}

func TestSoleVoterWaitsForAMissingFileThatReplayNeeds(t *testing.T) {
	rep := newTestReplica(t, false)
	rep.add(t, "a b c d e f g h")
	fs := rep.fs.Kill()
	path, _ := find(t, fs, logDir, word("d"))
	must(t, errors.Join(rep.Close(), fs.Rename(path, "/aside")))
	_, err := openSoleVoter(fs, false)
	testkit.WantError(t, err, path, "missing", "verify --repair")
	must(t, fs.Rename("/aside", path))
	recovered(t, fs).want(t, "a b c d e f g h")
}
