package cluster

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func hostsOf(nodes ...*ClusterNode) (hosts []string) {
	for _, n := range nodes {
		hosts = append(hosts, n.Config.Listen)
	}
	return hosts
}

func tryRecover(n *ClusterNode, opts datadir.RecoverOptions) (plan *datadir.RecoveryPlan, _ error) {
	dir := datadir.Dir{Path: n.Config.DataDir, FS: n.Disk, Now: n.Now, Logger: n.Logger()}
	err := datadir.Recover(n.T.Context(), dir, opts, func(p *datadir.RecoveryPlan) (bool, error) {
		plan = p
		return true, nil
	})
	return plan, err
}

// recoverAndStart stops a node, recovers it, checks which groups that was, and starts it.
func recoverAndStart(n *ClusterNode, opts datadir.RecoverOptions, broker, catalog bool) *datadir.RecoveryPlan {
	n.T.Helper()
	n.Stop()
	plan, err := tryRecover(n, opts)
	Must(n.T, err)
	Want(n.T, "the recovered groups", []bool{plan.Broker.Recovered, plan.Catalog.Recovered}, []bool{broker, catalog})
	n.Disk = n.Disk.PowerLoss(0, 0)
	n.Restart()
	Eventually(n.T, "the survivor is ready", n.Ready)
	return plan
}

// joinAsVoter adds a replica to a broker, and waits until it votes there.
func joinAsVoter(c *Cluster, broker string) *ClusterNode {
	n := c.Join(broker)
	n.T.Helper()
	Eventually(n.T, "the replica votes", func() bool { return n.Self().BrokerRole == "follower" })
	return n
}

func crash(nodes ...*ClusterNode) {
	for _, n := range nodes {
		n.Crash()
	}
}

// wantKeptOut starts lost nodes with their old folders, and leaves them running for as long as they could do harm.
func wantKeptOut(t *testing.T, lost ...*ClusterNode) {
	t.Helper()
	for _, n := range lost {
		n.Restart()
	}
	time.Sleep(10 * time.Second) // several elections
	for _, n := range lost {
		Want(t, "a lost node is ready", n.Ready(), false)
		awaitDismissal(n)
	}
}

func awaitNodes(n *ClusterNode, count int) {
	n.T.Helper()
	Eventually(n.T, "the lost nodes are out", func() bool { return len(n.Status().Nodes) == count })
}

func awaitCreated(n *ClusterNode, topic string) {
	n.T.Helper()
	Eventually(n.T, "the catalog takes a change", func() bool { return n.Call(TopicRequest(topic, 1)).Code == 0 })
}

func TestSurvivorOfThreeGoesOnAndTheOthersCannotReturn(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		leader := c.Leader()
		l := leader.StartLoad("before", 100)
		l.Stop()
		c.AwaitStable()
		survivor := c.Running(leader)[0]
		lost := c.Running(survivor)
		// The others go further, in both groups and into a later term.
		survivor.Crash()
		leader.Put("only-theirs", 0, "lost")
		leader.Restart()
		c.Leader().Put("only-theirs", 0, "lost too")
		crash(lost...)

		segments := survivor.Segments()
		recoverAndStart(survivor, datadir.RecoverOptions{Lost: hostsOf(lost...)}, true, true)
		Want(t, "the log's files", survivor.Segments(), segments)
		survivor.Put("orders", 0, "after")
		epochs := strings.Count(survivor.Log.String(), "leads the broker")
		wantKeptOut(t, lost...)
		Want(t, "the survivor's epochs", strings.Count(survivor.Log.String(), "leads the broker"), epochs)
		survivor.WantNoTopic("only-theirs")

		for _, n := range lost {
			n.Disk = disktest.New()
			n.Config.Peers, n.Config.Join = nil, survivor.Internals.PeerAddr
			n.Restart()
		}
		c.AwaitStable()
		survivor.Restart() // the recovery does not remove the new nodes
		c.AwaitStable()
		survivor.Crash()
		c.Leader().WantAll(l.Acked())
		c.Leader().WantQueue("orders", 0, "after")
	})
}

func TestNodesThatWereOnlyCutOffStopServingWhenTheyAreHeard(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		leader := c.Leader()
		leader.Put("orders", 0, "before")
		c.AwaitStable()
		survivor := c.Running(leader)[0]
		others := c.Running(survivor)
		heal := survivor.Isolate()
		recoverAndStart(survivor, datadir.RecoverOptions{Lost: hostsOf(others...)}, true, true)
		leader.Put("orders", 0, "on the other side")
		survivor.Put("orders", 0, "after")

		heal()
		for _, n := range others {
			Eventually(t, "the node stops serving", func() bool { return !n.Ready() })
		}
		Eventually(t, "its clients are gone", func() bool {
			_, err := TryAPI[any](leader.Server, http.MethodPost, "/topics/orders/messages", nil, Fields{"body": "x", "queue": 0})
			return err != nil
		})
		survivor.Put("orders", 0, "later")
		survivor.WantQueue("orders", 0, "before", "after", "later")
	})
}

func TestBrokerIsRecoveredWhileTheRestOfTheClusterRuns(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		a := c.Leader()
		b1 := c.Join("broker-b")
		b2, survivor := joinAsVoter(c, "broker-b"), joinAsVoter(c, "broker-b")
		a.CreateTopic(api.NewTopic{Name: "orders"}, 1)
		b1.Put("orders", 0, "before")
		time.Sleep(time.Second) // for the third replica, which the acknowledgement did not wait for
		survivor.Crash()
		b1.Put("orders", 0, "only theirs")
		crash(b1, b2)
		a.Put("orders", 0, "meanwhile")

		recoverAndStart(survivor, datadir.RecoverOptions{Lost: hostsOf(b1, b2)}, true, false)
		survivor.Put("orders", 0, "after")
		awaitNodes(a, 4)
		wantKeptOut(t, b1, b2)
		c.AwaitRoute("orders", "broker-a:1 broker-b:1")
		a.WantQueue("orders", 0, "meanwhile")
		Want(t, "the last change", a.Changes(survivor.Self().ID.String())[0].Action, "node.recover")
		joinAsVoter(c, "broker-b").WantQueue("orders", 0, "before", "after")
	})
}

func TestCatalogOfTwoVotersThatLosesOneIsRecovered(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b, third := c.Join("broker-b"), joinAsVoter(c, "broker-a")
		c.AwaitCatalogVoters(3)
		a.RunClusterCommand(0, "remove", third.Config.Listen)
		awaitDismissal(third)
		c.AwaitCatalogVoters(2)
		a.CreateTopic(api.NewTopic{Name: "orders"}, 1)
		b.Put("orders", 0, "on b")
		a.Crash()

		plan := recoverAndStart(b, datadir.RecoverOptions{Lost: hostsOf(a)}, false, true)
		Want(t, "the lost brokers", plan.LostBrokers, []string{"broker-a"})
		awaitCreated(b, "afterwards")
		wantKeptOut(t, a)
		WantText(t, b.RunClusterCommand(6, "status"), a.Config.Listen)
		b.RunClusterCommand(0, "drain", "broker-a", "--force")
		b.RunClusterCommand(0, "remove", a.Config.Listen)
		b.RunClusterCommand(0, "status")
		c.AwaitRoute("orders", "broker-b:1")
		joinAsVoter(c, "broker-b").WantQueue("orders", 0, "on b")
	})
}

func TestOtherBrokersGoOnAfterARecoveryThatLosesChangesToTheCatalog(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		leader := c.Leader()
		b := c.Join("broker-b")
		c.AwaitCatalogVoters(4)
		leader.CreateTopic(api.NewTopic{Name: "orders"}, 1)
		leader.Put("orders", 0, "on a")
		time.Sleep(time.Second) // for the third replica, which the acknowledgement did not wait for
		survivor := c.Running(leader, b)[0]
		lost := c.Running(survivor, b)
		// broker-b has topics, and its node has entries of the catalog, of which the survivor knows nothing.
		survivor.Crash()
		awaitCreated(b, "late")
		b.Put("late", 0, "kept")
		b.PutTopic("orders", 3)
		b.Put("orders", 2, "in a new queue")
		crash(lost...)

		heal := b.Isolate()
		opts := datadir.RecoverOptions{Lost: hostsOf(lost...)}
		recoverAndStart(survivor, opts, true, false)
		survivor.Stop()
		_, err := tryRecover(survivor, opts)
		WantError(t, err, "exactly one of them", "--catalog")
		opts.Catalog = true
		recoverAndStart(survivor, opts, false, true)
		for _, topic := range Numbered("next", 5) {
			survivor.CreateTopic(api.NewTopic{Name: topic}, 1)
		}
		heal()

		c.AwaitRoute("late", "broker-b:1")
		c.AwaitRoute("orders", "broker-a:1 broker-b:3")
		wantKeptOut(t, lost...)
		b.WantQueue("late", 0, "kept")
		b.WantQueue("orders", 2, "in a new queue")
		survivor.WantQueue("orders", 0, "on a")
		for _, topic := range Numbered("next", 5) {
			b.WantQueue(topic, 0)
		}
		awaitCreated(b, "afterwards")
		b.Restart()
		joinAsVoter(c, "broker-a")
		c.AwaitCatalogVoters(3)
	})
}

func TestTwoBrokersThatEachLoseAMajorityAreRecoveredInTurn(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b := c.Join("broker-b")
		lost := []*ClusterNode{joinAsVoter(c, "broker-a"), joinAsVoter(c, "broker-b")}
		c.AwaitCatalogVoters(4)
		a.CreateTopic(api.NewTopic{Name: "orders"}, 1)
		a.Put("orders", 0, "on a")
		b.Put("orders", 0, "on b")
		crash(lost...)

		recoverAndStart(a, datadir.RecoverOptions{Lost: hostsOf(lost...), Catalog: true}, true, true)
		awaitNodes(b, 3)
		recoverAndStart(b, datadir.RecoverOptions{Lost: hostsOf(lost...)}, true, false)
		c.AwaitRoute("orders", "broker-a:1 broker-b:1")
		wantKeptOut(t, lost...)
		a.WantQueue("orders", 0, "on a")
		b.WantQueue("orders", 0, "on b")
		a.RunClusterCommand(0, "status")
	})
}

// startPairAndLoseOne returns the stopped survivor of a broker with two replicas, and the other.
func startPairAndLoseOne(t *testing.T) (survivor, lost *ClusterNode) {
	t.Helper()
	c, lost := StartFirstBroker(t)
	survivor = joinAsVoter(c, "broker-a")
	c.AwaitCatalogVoters(2)
	lost.Put("orders", 0, "kept")
	crash(lost, survivor)
	return survivor, lost
}

func TestSurvivorThatIsDamagedKeepsAllThatIsSound(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, lost := StartFirstBroker(t)
		survivor := joinAsVoter(c, "broker-a")
		c.AwaitCatalogVoters(2)
		for _, body := range []string{"first", "the damaged one", "last"} {
			lost.Put("orders", 0, body)
		}
		crash(lost, survivor)
		segment := survivor.Segments()[0]
		data, err := disk.ReadFile(survivor.Disk, segment)
		Must(t, err)
		at := int64(strings.Index(string(data), "the damaged one"))
		for i := range int64(8) {
			Must(t, survivor.Disk.Flip(segment, at+i))
		}
		Must(t, errors.Join(survivor.Disk.Flip("/data/broker/vote", 11), survivor.Disk.Flip("/data/catalog/vote", 11)))

		recoverAndStart(survivor, datadir.RecoverOptions{Lost: hostsOf(lost)}, true, true)
		survivor.Put("orders", 0, "after")
		survivor.WantQueue("orders", 0, "first", "last", "after")
	})
}

func TestRecoveryThatLosesPowerIsFinishedAtTheStartOrNotBegun(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		survivor, lost := startPairAndLoseOne(t)
		opts := datadir.RecoverOptions{Lost: hostsOf(lost)}
		fsys, images := survivor.Disk, make(chan *disktest.FS, 4096)
		fsys.BeforeEachStep(func() { images <- fsys.PowerLoss(0, 0) })
		_, err := tryRecover(survivor, opts)
		Must(t, err)
		close(images)
		// One image for each state that the files outside Pebble's go through.
		seen := map[string]bool{}
		for left := range images {
			stage := ""
			for _, path := range []string{"node.json", "broker/vote", "catalog/vote"} {
				data, _ := disk.ReadFile(left, filepath.Join("/data", path))
				stage += string(data)
			}
			for _, dir := range []string{"catalog", "catalog/installing"} {
				names, _ := left.List(filepath.Join("/data", dir))
				stage += strings.Join(slices.Sorted(slices.Values(names)), " ")
			}
			if seen[stage] {
				continue
			}
			seen[stage], survivor.Disk = true, left
			if !strings.Contains(stage, "brokerRecovery") {
				_, err := tryRecover(survivor, opts)
				Must(t, err)
			}
			survivor.Restart()
			awaitCreated(survivor, "afterwards")
			survivor.WantQueue("orders", 0, "kept")
			survivor.Stop()
		}
		Want(t, "there are several stages", len(seen) > 8, true)
	})
}

func TestRecoverCommandSaysWhatIsLostAndRefusesMistakes(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, dir := StartCluster(t), t.TempDir()
		c.Leader().Put("orders", 0, "kept")
		c.AwaitStable()
		survivor, second, third := c.Nodes[0], c.Host(2), c.Host(3)
		crash(c.Nodes...)
		Must(t, disk.Walk(survivor.Disk, "/data", func(path string, info fs.FileInfo) error {
			if info.IsDir() {
				return os.MkdirAll(filepath.Join(dir, path), 0o700)
			}
			data, err := disk.ReadFile(survivor.Disk, path)
			return errors.Join(err, os.WriteFile(filepath.Join(dir, path), data, 0o600))
		}))
		run := func(status int, args ...string) string {
			t.Helper()
			out, errs := RunGantry(t, status, nil, append([]string{"recover", "--data", filepath.Join(dir, "data")}, args...)...)
			return out + errs
		}
		WantText(t, run(1), "name the nodes that are gone for good with --lost", second, third)
		before := Fingerprint(t, disk.OS, dir)
		WantText(t, run(1, "--lost", c.Host(1)), "must name exactly one of the other nodes")
		WantText(t, run(1, "--lost", second), "still have a majority", "gantry cluster remove")
		_, said := RunGantry(t, 1, nil, "recover", "--data", dir)
		WantText(t, said, "is not a data folder")
		WantText(t, run(0, "--lost", second+","+third, "--dry-run"),
			"broker-a has lost 2 of 3 voters", "The catalog has lost 2 of 3 voters", "even if they were acknowledged", third, "nothing was changed")
		Want(t, "the folder", Fingerprint(t, disk.OS, dir), before)

		WantText(t, run(0, "--lost", second, "--lost", third), "Recovered.")
		WantText(t, run(1, "--lost", second+","+third), "alone in its cluster")
		RunGantry(t, 0, nil, "verify", "--data", filepath.Join(dir, "data"))
		s := NewNode(t, nil)
		s.Config = survivor.Config
		s.Config.DataDir, s.Config.Listen, s.Config.Peers = filepath.Join(dir, "data"), "", nil
		s.Restart()
		defer s.Stop()
		s.WantQueue("orders", 0, "kept")
		WantText(t, run(1, "--lost", second), "in use by another Gantry")
	})
}
