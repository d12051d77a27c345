package replica

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/replica/replicatest"
)

// A testGroup is a Raft group of test replicas. Its clock moves only while all of them wait.
type testGroup struct {
	replicatest.Network
	t        *testing.T
	founders []uint64
	async    bool
	members  map[uint64]*testReplica
}

func withGroup(t *testing.T, founders int, test func(*testing.T, *testGroup)) {
	synctest.Test(t, func(t *testing.T) {
		g := &testGroup{t: t, members: map[uint64]*testReplica{}}
		defer g.Close()
		defer func() {
			for _, rep := range g.members {
				_ = rep.Close() // some tests stop a replica
			}
		}()
		for id := range uint64(founders) {
			g.founders = append(g.founders, id+1)
		}
		for _, id := range g.founders {
			g.create(id)
		}
		test(t, g)
	})
}

func (g *testGroup) create(id uint64) *testReplica {
	fs := disktest.New()
	must(g.t, Create(fs, testDir))
	return g.start(id, fs)
}

func (g *testGroup) open(id uint64, fs *disktest.FS, transport Transport) (*testReplica, error) {
	if slices.Contains(g.founders, id) {
		return openReplica(fs, id, g.async, Peers{Founders: g.founders, Transport: transport})
	}
	return openReplica(fs, id, g.async, Peers{Joined: true, Transport: transport})
}

// start runs a replica on a disk, in the place of any that has its id.
func (g *testGroup) start(id uint64, fs *disktest.FS) *testReplica {
	g.t.Helper()
	g.stop(id)
	rep, err := g.open(id, fs, replicatest.Transport{Network: &g.Network, From: id})
	must(g.t, err)
	g.members[id] = rep
	g.Attach(id, rep)
	return rep
}

func (g *testGroup) stop(id uint64) {
	if rep := g.members[id]; rep != nil {
		_ = rep.Close()
		delete(g.members, id)
	}
}

// inspect starts a replica that can reach nobody, and closes it once it has done what it can.
func (g *testGroup) inspect(id uint64, fs *disktest.FS) *testReplica {
	g.t.Helper()
	rep, err := g.open(id, fs, replicatest.Transport{Network: new(replicatest.Network)})
	must(g.t, err)
	synctest.Wait()
	must(g.t, rep.Close())
	return rep
}

func (rep *testReplica) id() uint64 { return rep.cfg.NodeID }

func (g *testGroup) await(what string, holds func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(tickInterval) {
		if time.Now().After(deadline) {
			g.t.Fatalf("waited a minute until %s", what)
		}
	}
}

// others returns the members but for some, by id.
func (g *testGroup) others(but ...*testReplica) (others []*testReplica) {
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		if !slices.Contains(but, g.members[id]) {
			others = append(others, g.members[id])
		}
	}
	return others
}

func (g *testGroup) leader(but ...*testReplica) (leader *testReplica) {
	g.t.Helper()
	synctest.Wait() // a leader that steps down answers its proposals before it publishes its status
	g.await("there is a leader", func() bool {
		for _, rep := range g.others(but...) {
			if rep.Status().LeaderEpoch != 0 {
				leader = rep
			}
		}
		return leader != nil
	})
	synctest.Wait()
	return leader
}

func (g *testGroup) setDesiredMembers(w DesiredMembers) {
	for _, rep := range g.members {
		rep.SetDesiredMembers(w)
	}
}

func (g *testGroup) want(words string) {
	g.t.Helper()
	for _, rep := range g.others() {
		g.await("a replica has as many words as "+words, func() bool { return len(rep.words()) >= len(strings.Fields(words)) })
		rep.want(g.t, words)
	}
}

func (g *testGroup) wantMembers(voters, learners int) {
	g.t.Helper()
	for _, rep := range g.others() {
		g.await("the members have changed", func() bool { return len(rep.Status().Voters) == voters && len(rep.Status().Learners) == learners })
	}
}

// loseAppends keeps entries from some replicas, which still get heartbeats.
func (g *testGroup) loseAppends(to ...*testReplica) {
	g.Filter(func(_, id uint64, encoded []byte) bool {
		m := new(raftpb.Message)
		return proto.Unmarshal(encoded, m) != nil || m.GetType() != raftpb.MsgApp ||
			!slices.ContainsFunc(to, func(rep *testReplica) bool { return rep.id() == id })
	})
}

// crashesDuring returns what a power loss would leave before each step that a disk takes.
func crashesDuring(fs *disktest.FS, run func()) (crashes []*disktest.FS) {
	var mu sync.Mutex
	fs.BeforeEachStep(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, keepPercent := range keptPercents {
			crashes = append(crashes, fs.PowerLoss(uint64(len(crashes)), keepPercent))
		}
	})
	run()
	synctest.Wait()
	fs.BeforeEachStep(nil)
	return crashes
}

func wantIs(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
