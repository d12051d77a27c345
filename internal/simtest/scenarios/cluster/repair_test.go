package cluster

import (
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

func TestLeaderThatCannotBeRepairedHandsOverAndRemembersIt(t *testing.T) {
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
