package storage

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestRestoredReplicaStaysOutOfItsLivingCluster(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		leader := c.Leader()
		follower := c.Running(leader)[0]
		leader.Send("orders", 0, "before")
		backup, _ := follower.BackUp()
		old := follower.Self().ID
		follower.Stop()

		// At the member's own address, and at first with its own flags.
		follower.Restore(backup)
		WantError(t, follower.Boot(), "holds a cluster of its own")
		follower.Config.Peers = nil
		follower.Restart()
		follower.Send("orders", 0, "in the copy")
		leader.Send("orders", 0, "in the cluster")
		Eventually(t, "the cluster has met the stranger", func() bool {
			for _, n := range leader.Status().Nodes {
				if n.ID == old {
					return !n.Live && strings.Contains(n.Problem, follower.Self().ID.String())
				}
			}
			return false
		})
		follower.WantQueue("orders", 0, "before", "in the copy")
		leader.WantQueue("orders", 0, "before", "in the cluster")
		Want(t, "the nodes", []int{len(follower.Status().Nodes), len(leader.Status().Nodes)}, []int{1, 3})
		Want(t, "the same cluster", follower.Status().ID == leader.Status().ID, false)
	})
}

func TestSurvivorOfALostMajorityIsRestoredAndGrowsAgain(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		// The first has changes of members in the part of its log that no checkpoint covers.
		c, survivor := StartFirstBroker(t)
		c.Join("broker-a")
		c.Join("broker-a")
		c.AwaitStable()
		l := survivor.StartLoad("before", 100)
		l.Stop()
		c.AwaitStable()
		for _, n := range slices.Backward(c.Nodes) {
			n.Crash()
		}
		survivor.Restart() // with no leader, it applies nothing

		_, said := RunGantry(t, 5, nil, "backup", "-", "--server", survivor.HTTPURL)
		WantText(t, said, "cannot confirm that with a majority", "add --without-majority")
		backup, said := survivor.BackUp("--without-majority")
		WantText(t, said, "warning: a node could reach no majority")
		survivor.Stop()
		survivor.Restore(backup)
		survivor.Restart()
		survivor.WantAll(l.Acked())

		for _, n := range c.Nodes[1:] {
			n.Disk = disktest.New()
			n.Restart()
		}
		c.AwaitStable()
		survivor.Crash()
		c.Leader().WantAll(l.Acked())
	})
}

func TestRestoreKeepsATopicThatOnlyTheSurvivorsBrokerHadHeardOf(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		survivor := c.Running(c.Leader())[0]
		survivor.Disk.FailSyncs(func(path string) bool { return strings.Contains(path, "catalog/log") })
		Eventually(t, "its catalog has stopped", func() bool {
			c.Leader(survivor).Call(TopicRequest("early", 1))
			return !survivor.Ready()
		})
		leader := c.Leader(survivor)
		Eventually(t, "the topic is made", func() bool { return leader.Call(TopicRequest("late", 3)).Code == 0 })
		leader.Put("late", 2, "kept")
		backup, _ := survivor.BackUp("--without-majority")
		survivor.LosePower()

		survivor.Restore(backup)
		survivor.Config.Peers = nil
		survivor.Restart()
		for _, topic := range Numbered("next", 5) {
			survivor.PutTopic(topic, 3)
			survivor.WantQueue(topic, 2)
		}
		Want(t, "its queues", survivor.QueueConfig("late"), QueueConfig{ReadQueueNums: 3, WriteQueueNums: 3, Perm: 6})
		Want(t, "its origin", survivor.DescribeTopic("late").CreatedBy.Via, "system")
		survivor.WantQueue("late", 2, "kept")
	})
}

func TestOneBrokerOfSeveralComesBackAlone(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b := c.Join("broker-b")
		a.CreateTopic(api.NewTopic{Name: "orders"}, 2)
		for _, topic := range []string{"first", "second"} {
			a.CreateTopic(api.NewTopic{Name: topic, Brokers: []string{"broker-a"}}, 3)
		}
		a.Put("orders", 1, "on a")
		b.Put("orders", 1, "on b")
		backup, _ := a.BackUp()
		b.Stop()
		a.Stop()

		restored := b.RestoreFrom(ReadBackup(t, backup), datadir.RestoreOptions{Broker: "broker-b", Alone: true})
		Want(t, "the emptied topics", restored.Emptied, []string{"first", "second"})
		b.Config.Join = ""
		b.Restart()
		Want(t, "the layouts", []string{b.RouteSummary("orders"), b.RouteSummary("first"), b.RouteSummary("TBW102")}, []string{"broker-b:2", "broker-b:3", "broker-b:8"})
		Want(t, "the brokers", len(CallAPI[api.Cluster](b.Server, http.MethodGet, "/cluster", nil).Brokers), 1)
		b.WantQueue("orders", 1, "on b")
		b.Put("first", 0, "new")
		b.WantQueue("first", 0, "new")
		b.WantQueue("second", 0)

		c.Join("broker-a")
		c.AwaitRoute("orders", "broker-a:2 broker-b:2")
	})
}
