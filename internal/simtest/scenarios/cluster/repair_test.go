package cluster

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/disk/disktest"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// flipInState damages every table of a group's state.
func flipInState(n *ClusterNode, group string) {
	dir := filepath.Join("/data", group, "state")
	names, err := n.Disk.List(dir)
	Must(n.T, err)
	tables := slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".sst") })
	if len(tables) == 0 {
		n.T.Fatalf("%s has no table", dir)
	}
	for _, name := range tables {
		Must(n.T, n.Disk.Flip(filepath.Join(dir, name), 40))
	}
}

func awaitNoDamage(c *Cluster) {
	for _, n := range c.Running() {
		Eventually(n.T, "the damage is repaired", func() bool { return n.Self().Problem == "" })
	}
}

func TestReadThatMeetsDamageGoesOnWithAnotherReplicasCopy(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		bodies := []string{"first", "second", "third"}
		c.Leader().SendBatch("orders", 0, bodies)
		c.AwaitStable()
		for i, n := range c.Nodes {
			Must(t, n.Disk.Flip(n.Locate(bodies[i])))
		}
		for _, n := range c.Nodes {
			c.MakeLeader(n)
			n.WantQueue("orders", 0, bodies...)
			WantText(t, n.Log.String(), "repaired 00000000000000000000.log")
		}
		awaitNoDamage(c)
	})
}

func TestDamageIsRememberedUntilASoundReplicaReturns(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		c.Leader().Send("orders", 0, "before", "damaged", "after")
		leader := c.AwaitStable()
		damaged, sound := c.Running(leader)[0], c.Running(leader)[1]
		sound.Stop()
		path, offset := leader.Locate("damaged")
		Must(t, leader.Disk.Flip(path, offset))
		Must(t, damaged.Disk.Flip(damaged.Locate("damaged")))
		time.Sleep(time.Minute + time.Second) // for the scrub
		damaged.Restart()
		WantText(t, damaged.Self().Problem, "damage in "+path)
		WantText(t, leader.Self().Problem, "damage in "+path)

		sound.Restart()
		awaitNoDamage(c)
		c.AwaitStable().WantQueue("orders", 0, "before", "damaged", "after")
	})
}

func TestScrubsRepairIsShownInTheStatusTheMetricsAndTheConsole(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		c.Leader().Send("orders", 0, "unread")
		leader := c.AwaitStable()
		follower := c.Running(leader)[0]
		Must(t, follower.Disk.Flip(follower.Locate("unread")))
		Want(t, "series of the scrub", len(follower.Scrape().Matching("gantry_scrub_completed_timestamp_seconds")), 0)
		time.Sleep(time.Minute + time.Second)

		follower.WantMetric(1, "gantry_repairs_total")
		follower.WantMetric(0, "gantry_losses_total")
		follower.WantMetric(0, "gantry_damaged")
		scrubbed := time.Unix(follower.Scrape().Sum("gantry_scrub_completed_timestamp_seconds"), 0)
		Want(t, "the scrub is recent", time.Since(scrubbed) < time.Minute, true)
		const event = "repaired 00000000000000000000.log"
		WantText(t, leader.RunClusterCommand(0, "status"), "EVENT", event)
		leader.Console().Open("/cluster").Says(http.StatusOK, "brokers", "Checked for damage", "Repairs and losses", event)
		follower.Restart()
		follower.WantMetric(1, "gantry_repairs_total")
	})
}

func TestOnlySoundReplicaGetsTheLeadAndIsNotGivenUp(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		c.Leader().Send("orders", 0, "first", "second")
		leader := c.AwaitStable()
		damaged, sound := c.Running(leader)[0], c.Running(leader)[1]
		for n, body := range map[*ClusterNode]string{leader: "first", damaged: "second"} {
			n.Disk.FailSyncs(func(path string) bool { return strings.Contains(path, "rewrite") }) // so no repair succeeds
			Must(t, n.Disk.Flip(n.Locate(body)))
		}
		time.Sleep(time.Minute + 15*time.Second)
		Want(t, "the sound replica leads", c.Leader() == sound, true)
		sound.WantQueue("orders", 0, "first", "second")
		WantText(t, damaged.Self().Problem, "damage in ", "not repaired yet", disktest.ErrSync.Error())
		damaged.WantMetric(1, "gantry_damaged")
		WantText(t, sound.RunClusterCommand(3, "transfer", damaged.Config.Listen), "cannot take the lead", "damage in ")
		WantText(t, sound.RunClusterCommand(3, "remove", sound.Config.Listen), "other live voters are damaged")

		leader.Disk.FailSyncs(nil)
		damaged.Disk.FailSyncs(nil)
		time.Sleep(30 * time.Second)
		awaitNoDamage(c)
	})
}

func TestDamagedStateIsReplacedWhileAnotherNodeIsRefilled(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		bodies := Numbered("order", 600)
		c.Leader().SendBatch("orders", 0, bodies)
		c.AwaitStable()
		time.Sleep(31 * time.Second) // for a checkpoint
		leader := c.Leader()
		flipInState(leader, "broker")

		emptied := c.Running(leader)[0]
		emptied.Stop()
		emptied.Disk, emptied.Config.Peers, emptied.Config.Join = disktest.New(), nil, leader.Internals.PeerAddr
		emptied.Restart()
		Eventually(t, "the scrub or a snapshot finds the damage", func() bool {
			time.Sleep(5 * time.Second)
			return strings.Contains(leader.Log.String(), "replaced the state and the log")
		})
		awaitNoDamage(c)
		c.AwaitStable()
		for _, n := range c.Nodes {
			c.MakeLeader(n)
			n.WantQueue("orders", 0, bodies...)
		}
	})
}

func TestNodeWhoseFilesCannotBeOpenedIsRefilledAsItStarts(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		c.Leader().Send("orders", 0, "before")
		n := c.AwaitStable()
		id := n.Self().ID
		n.Stop()
		flipInState(n, "catalog")
		flipInState(n, "broker")
		Must(t, n.Disk.Flip("/data/broker/vote", 11))
		c.Leader().Send("orders", 0, "meanwhile")
		n.Restart()
		c.AwaitStable()
		c.MakeLeader(n)
		n.WantQueue("orders", 0, "before", "meanwhile")
		Want(t, "id", n.Self().ID, id)
	})
}
