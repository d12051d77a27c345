package storage

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/node/datadir"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// addRestored adds a node that has a broker from a backup, and is yet to be started. Any but the first is to join that.
func addRestored(c *Cluster, file []byte, broker string) *ClusterNode {
	n := c.Add(len(c.Nodes) + 1)
	n.T.Helper()
	if n.RestoreFrom(ReadBackup(n.T, file), datadir.RestoreOptions{Broker: broker}).Joins != "" {
		n.Config.Join = c.Peers(1)[0]
	}
	return n
}

// restoreCluster stops a cluster, and starts some of its brokers from a backup at new addresses.
func restoreCluster(t *testing.T, old *Cluster, file []byte, first, second string) (*Cluster, *ClusterNode, *ClusterNode) {
	t.Helper()
	for _, n := range old.Running() {
		n.Stop()
	}
	c := NewCluster(t, old.Options...)
	for _, broker := range []string{first, second} {
		addRestored(c, file, broker).Restart()
	}
	for _, n := range c.Nodes {
		Eventually(t, n.Config.BrokerName+" is ready", n.Ready)
	}
	return c, c.Nodes[0], c.Nodes[1]
}

func TestOneBackupRestoresEveryBroker(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		old, a, b, group := StartKafkaGroupOnBrokerB(t)
		Must(t, b.CommitRaw(CommitRequest(9, group, 0, 1, "")))
		Must(t, b.CommitRaw(CommitRequest(9, group, 1, 2, "")))
		a.CreateTopic(api.NewTopic{Name: "payments", Brokers: []string{"broker-b"}}, 2)
		CallAPI[api.GroupResult](a.Server, http.MethodPost, "/groups", Fields{"name": "billing", "maxRetries": 5})
		b.Store("payments", "paid")
		b.Store("payments", "timer", Delayed(time.Hour))
		half := b.Store("payments", "half", HalfMessage())
		b.Commit("billing", "payments", 0, 1)
		oldID := a.Status().ID
		file, said := a.BackUp()
		WantText(t, said, "Backed up the catalog and 2 brokers (broker-a, broker-b)")

		c, a, b := restoreCluster(t, old, file, "broker-a", "broker-b")
		Want(t, "the ids", []bool{a.Status().ID == oldID, a.Status().ID == b.Status().ID}, []bool{false, true})
		a.RunClusterCommand(0, "status")
		c.AwaitRoute("orders", "broker-a:1 broker-b:1")
		c.AwaitRoute("payments", "broker-b:2")
		Want(t, "the Kafka group's offsets", a.KafkaOffsets(group), "0:1 1:2")
		Want(t, "the partitions", [][]string{ValuesOf(a.FetchAll("orders", 0, 1)), ValuesOf(a.FetchAll("orders", 1, 2))}, [][]string{{"a"}, {"b1", "b2"}})
		Want(t, "the group", []any{a.DescribeGroup("billing").MaxRetries, b.Committed("billing", "payments", 0)}, []any{int32(5), int64(1)})
		WantOK(t, b.Call(EndTransaction(half, CommitOutcome)))
		c.Advance(time.Hour)
		b.AwaitQueue("payments", "paid", "half", "timer")

		replica := c.Join("broker-b")
		Eventually(t, "the replica takes the lead", func() bool {
			_, err := TryAPI[api.NodeResult](a.Server, http.MethodPost, "/cluster/transfer", nil, api.Transfer{To: replica.Config.Listen})
			return err == nil
		})
		replica.WantQueue("payments", 0, "paid", "half", "timer")
		b.Restart()
		Eventually(t, "the restored node is ready again", b.Ready)
	})
}

func TestRestorePrintsTheCommandsForEveryBroker(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		c.Join("broker-b")
		dir := t.TempDir()
		file, first, second := filepath.Join(dir, "gantry.bak"), filepath.Join(dir, "my data"), filepath.Join(dir, "b")
		a.RunCommand(0, "backup", file)
		const joining = " --broker-name broker-b --listen BROKER_B_HOST --peer-secret-file SECRET_FILE --join BROKER_A_HOST\n"

		said, notes := RunGantry(t, 0, nil, "restore", file, "--data", first)
		WantText(t, said, "gantry serve --data '"+first+"' --listen BROKER_A_HOST --peer-secret-file SECRET_FILE\n",
			"gantry restore "+file+" --broker broker-b --data '"+first+"'\n", joining)
		WantText(t, notes, "has no settings, TLS files or peer secret")
		said, _ = RunGantry(t, 0, nil, "restore", file, "--broker", "broker-b", "--data", second)
		WantText(t, said, "gantry serve --data "+second+joining)
		RunGantry(t, 0, nil, "verify", "--data", second)
		_, said = RunGantry(t, 1, nil, "restore", file, "--broker", "broker-c", "--data", filepath.Join(dir, "c"))
		WantText(t, said, "holds broker-a, broker-b, and not broker-c")
	})
}

func TestRestoredBrokerJoinsOnlyTheClusterThatWaitsForIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		old, a := StartFirstBroker(t)
		old.Join("broker-b").Put("orders", 0, "on b")
		earlier, _ := a.BackUp()
		file, _ := a.BackUp()

		c := NewCluster(t)
		first := addRestored(c, file, "")
		first.Restart()
		WantText(t, first.RunClusterCommand(6, "status"), "down: its broker is yet to be restored",
			"1 of 2 nodes is down: "+ReadBackup(t, file).StandIn("broker-b").String())
		WantError(t, addRestored(c, earlier, "broker-b").Boot(), "Restore every broker from the same backup")
		b := addRestored(c, file, "broker-b")
		for join, cause := range map[string]string{"": "start it with --join", a.Internals.PeerAddr: "does not wait for that copy of broker-b"} {
			b.Config.Join = join
			WantError(t, b.Boot(), cause)
		}
		b.Config.Join = first.Internals.PeerAddr
		b.Restart()
		Eventually(t, "broker-b is ready", b.Ready)
		b.WantQueue("orders", 0, "on b")
		WantError(t, addRestored(c, file, "broker-b").Boot(), "has been restored already")
		Eventually(t, "each cluster has its two nodes", func() bool { return len(first.Status().Nodes) == 2 && len(a.Status().Nodes) == 2 })
	})
}

func TestRestoredBrokerServesNobodyBeforeItKnowsTheUsers(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		old, a := StartFirstBroker(t, WithPeerSecret(strings.Repeat("0123456789abcdef", 4)))
		old.Join("broker-b").Put("orders", 0, "private")
		a.CreateUser("admin", api.UserSettings{Role: new("admin")})
		file := backUpAs(a.As("admin"))

		c := NewCluster(t, old.Options...)
		first, b := addRestored(c, file, ""), addRestored(c, file, "broker-b")
		first.Restart()
		b.Disk.FailSyncs(func(path string) bool { return strings.Contains(path, "catalog/incoming/log/") })
		b.Restart()
		time.Sleep(10 * time.Second) // longer than a broker that has served before waits for the catalog
		Want(t, "ready without the catalog", b.Ready(), false)
		b.Disk.FailSyncs(nil)
		Eventually(t, "broker-b is ready", b.Ready)
		WantCode(t, b.Call(PullRequest("orders", 0, 0)), remoting.NoPermission)
		b.As("admin").WantQueue("orders", 0, "private")
	})
}

// backUpAs returns a backup that is taken with the server's login.
func backUpAs(s *Server) (file []byte) {
	s.T.Helper()
	client := s.APIClient()
	client.UsePassword(s.Login.User, s.Login.Password)
	Must(s.T, client.Backup(s.Context(), api.BackupOptions{}, func(r io.Reader) (err error) {
		file, err = io.ReadAll(r)
		return err
	}))
	return file
}

func TestResizeAndDrainGoOnAfterARestore(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		old, a := StartFirstBroker(t)
		b := old.Join("broker-b")
		a.CreateTopic(api.NewTopic{Name: "orders"}, 2)
		a.Put("orders", 1, "in a retiring queue")
		b.Put("orders", 0, "on the drained broker")
		a.Commit("billing", "orders", 1, 0)
		b.Commit("billing", "orders", 0, 0)
		a.Resize(Fields{"queues": 1, "brokers": []string{"broker-a"}})
		a.Drain("broker-b", api.DrainRequest{})
		file, _ := b.BackUp()

		c, b, a := restoreCluster(t, old, file, "broker-b", "broker-a")
		c.Advance(BrokerSettle)
		c.AwaitState("broker-b", "closed")
		a.WantCounts("orders", 2, 1)
		a.WantQueue("orders", 1, "in a retiring queue")
		b.WantQueue("orders", 0, "on the drained broker")
		a.Commit("billing", "orders", 1, 1)
		b.Commit("billing", "orders", 0, 1)
		c.Advance(BrokerSettle)
		c.AwaitState("broker-b", "drained")
		a.AwaitResized(1)

		// A broker that is drained has nothing to copy, even in a backup that its own node takes.
		file, _ = b.BackUp()
		Want(t, "the brokers", ReadBackup(t, file).Brokers, []string{"broker-a"})
	})
}

func TestShrinkThatEndsWhileTheBrokersAreCapturedStrandsNothing(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b := c.Join("broker-b")
		c.Join("broker-b")
		c.AwaitCatalogVoters(3)
		a.CreateTopic(api.NewTopic{Name: "orders", Brokers: []string{"broker-a"}}, 2)
		a.Put("orders", 1, "in a retiring queue")
		a.Commit("billing", "orders", 1, 0)
		a.Resize(Fields{"queues": 1})
		c.Advance(BrokerSettle)
		time.Sleep(time.Second) // for the second replica of broker-b to get its vote
		b.Crash()
		Eventually(t, "the catalog has a leader", func() bool { return a.Call(TopicRequest("other", 1)).Code == 0 })

		// broker-a is captured at once, and broker-b only after it has waited for a majority.
		taken := make(chan []byte, 1)
		go func() {
			defer close(taken)
			file, _ := a.BackUp("--without-majority")
			taken <- file
		}()
		time.Sleep(time.Second)
		a.Commit("billing", "orders", 1, 1)
		a.AwaitResized(1)
		Want(t, "backups that have ended", len(taken), 0)

		_, a, _ = restoreCluster(t, c, <-taken, "broker-a", "broker-b")
		a.WantCounts("orders", 1, 1)
		a.Resize(Fields{"queues": 2})
		a.AwaitResized(2)
		Want(t, "where the group is in the queue that was retired", a.Committed("billing", "orders", 1), 1)
	})
}

func TestBackupFailsIfABrokerCannotBeCopied(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		a := c.Leader()
		b1, b2 := c.Join("broker-b"), c.Join("broker-b")
		c.AwaitCatalogVoters(5)
		Eventually(t, "broker-b has two voters", func() bool { return b2.Self().BrokerRole == "follower" })
		b1.Put("orders", 0, "on b")

		b1.Crash()
		WantText(t, a.RunCommand(5, "backup", "-"), "broker-b cannot confirm that with a majority", "add --without-majority")
		file, said := a.BackUp("--without-majority")
		WantText(t, said, "2 brokers", "could reach no majority")
		b2.Crash()
		WantText(t, a.RunCommand(5, "backup", "-"), "broker-b cannot be backed up", b1.Config.Listen, b2.Config.Listen)
		_, said = a.BackUp("--without-majority")
		WantText(t, said, "does not hold the messages of broker-b")

		_, _, b := restoreCluster(t, c, file, "broker-a", "broker-b")
		b.WantQueue("orders", 0, "on b")
	})
}

func TestBackupEndsWhenABrokerStopsUnderIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b := c.Join("broker-b")
		fillNoise(b.Server, "bulk", 24) // more than the sockets hold
		err := a.APIClient().Backup(t.Context(), api.BackupOptions{}, func(body io.Reader) error {
			b.Stop()
			file, _ := io.ReadAll(body) // the node breaks the connection
			return ReadBackup(t, file).Check()
		})
		WantError(t, err, "could not finish the backup: copying broker-b from "+b.Config.Listen)
	})
}

func TestBackupInTheMiddleOfAnUpgradeIsOfTheOldFormat(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t, ReadsVersion1)
		c.Join("broker-b")
		a.Put("orders", 0, "kept")
		a.Config.Reads = node.Config{}.Reads
		a.Restart()
		Eventually(t, "broker-a is ready", a.Ready)

		WantText(t, a.RunCommand(5, "backup", t.TempDir()), "a backup into a folder needs cluster version 2")
		file, said := a.BackUp()
		WantText(t, said, "does not hold the messages of broker-b; until the cluster is upgraded")
		Want(t, "the header's kind and version", string(file[16:18]), "H\x01")
		a.Stop()
		a.Restore(file)
		a.Restart()
		a.WantQueue("orders", 0, "kept")
		Want(t, "the route", a.RouteSummary("orders"), "broker-a:4")
	})
}
