//go:build upgrade

package upgrade

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gantrymq/gantry/e2e/internal/nodeproc"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

var releasePath = flag.String("release", "", "the gantry binary of the latest release, which .ci/upgrade.sh builds")

// A mixedNode is a process that runs the release's binary or this build's, on one data directory.
type mixedNode struct {
	*Server
	host, dataDir, binary string
	flags                 []string
}

func newMixedNode(t *testing.T, host string, flags ...string) *mixedNode {
	t.Helper()
	dataDir := t.TempDir()
	n := &mixedNode{Server: NewServer(t), host: host, dataDir: dataDir, flags: flags}
	n.NamesrvAddr, n.BrokerAddr = fmt.Sprint(host, ":", NamesrvPort), fmt.Sprint(host, ":", BrokerPort)
	n.HTTPURL, n.KafkaAddr = fmt.Sprint("http://", host, ":", HTTPPort), fmt.Sprint(host, ":", KafkaPort)
	n.Boot = func() error {
		cmd := n.command(context.Background())
		cmd.Stderr = &n.Log
		if err := cmd.Start(); err != nil {
			return err
		}
		n.Halt = func() error {
			_ = cmd.Process.Signal(syscall.SIGTERM) // if it has exited already, the status says why
			return cmd.Wait()
		}
		return nil
	}
	return n
}

func (n *mixedNode) command(ctx context.Context) *exec.Cmd {
	return exec.CommandContext(ctx, n.binary, append([]string{
		"serve", "--data", n.dataDir, "--listen", n.host, fmt.Sprint("--namesrv-port=", NamesrvPort),
		fmt.Sprint("--broker-port=", BrokerPort), fmt.Sprint("--http-port=", HTTPPort),
		fmt.Sprint("--peer-port=", PeerPort), fmt.Sprint("--kafka-port=", KafkaPort),
	}, n.flags...)...)
}

func (n *mixedNode) run(binary string) {
	n.T.Helper()
	n.binary = binary
	n.Restart()
}

func (n *mixedNode) awaitReady() {
	n.T.Helper()
	Eventually(n.T, n.host+" is ready", func() bool {
		resp, err := http.Get(n.HTTPURL + "/readyz")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
}

func (n *mixedNode) lead() {
	n.T.Helper()
	Eventually(n.T, n.host+" leads", func() bool {
		result, err := TryAPI[api.NodeResult](n.Server, http.MethodPost, "/cluster/transfer", nil, api.Transfer{To: n.host})
		return err == nil && !result.Changed
	})
	n.awaitReady()
}

// operate does on a node what operators and consumers do, on a topic that both brokers have.
func (n *mixedNode) operate(group string) {
	t := n.T
	t.Helper()
	gantry := func(args ...string) string {
		t.Helper()
		out, _ := RunGantry(t, 0, nil, append(args, "--server", n.HTTPURL)...)
		return out
	}
	topic := "for-" + group
	Eventually(t, "both brokers answer", func() bool {
		_, err := TryAPI[any](n.Server, http.MethodPost, "/topics/both/purge", api.DryRun(true), nil)
		return err == nil
	})
	gantry("topic", "create", topic, "--queues", "1", "--retention", "7d")
	for _, broker := range []string{"broker-a", "broker-b"} {
		gantry("send", topic, "on-"+broker, "--broker", broker)
	}
	member := n.NewMember("client", Subscription{Group: group, Topic: topic, Tags: "*"})
	defer member.Leave()
	Want(t, "what the member reads", len(member.Read(0)), 1)
	gantry("topic", "purge", topic, "--dry-run")
	WantText(t, gantry("message", "find", topic, "--text", "on-"), "on-broker-a", "on-broker-b")
	WantText(t, gantry("group", "describe", group), topic)
	WantText(t, gantry("topic", "describe", topic), "broker-a", "broker-b")
	gantry("topic", "update", topic, "--retention", "20d")
	gantry("group", "reset", group, "--topic", topic, "--to", "earliest")
	gantry("group", "skip", group, "--topic", topic, "--broker", "broker-a", "--queue", "0", "--offset", "0")
	n.NewMember("screen", Subscription{Group: group + "-screens", Topic: topic, Tags: "*", Broadcast: true}).Close()
	n.CreatePartitioned("kafka-"+group, 2)
	for partition := range int32(2) {
		batch := []string{"from Kafka", strings.Repeat("in one compressed batch ", 20)}
		n.Produce("kafka-"+group, partition, batch...)
		Want(t, "what Kafka fetches", ValuesOf(n.FetchAll("kafka-"+group, partition, len(batch))), batch)
	}
	gantry("topic", "purge", topic)
	Want(t, "the messages after a purge", len(n.Messages(topic, 0)), 0)
}

func TestUpgradeNodeByNode(t *testing.T) {
	latest := nodeproc.Executable()
	c := NewCluster(t)
	peers := "--peers=" + strings.Join(c.Peers(1, 2, 3), ",")
	replicas := []*mixedNode{
		newMixedNode(t, c.Host(1), peers), newMixedNode(t, c.Host(2), peers, "--retention=30d"), newMixedNode(t, c.Host(3), peers),
	}
	other := newMixedNode(t, c.Host(4), "--join", c.Peers(1)[0], "--broker-name=broker-b")
	all := []*mixedNode{replicas[0], other, replicas[1], replicas[2]}
	for _, n := range all {
		n.run(*releasePath)
	}
	for _, n := range all {
		n.awaitReady()
	}
	Eventually(t, "broker-b is active", func() bool {
		return CallAPI[api.Broker](other.Server, http.MethodGet, api.BrokerPath("broker-b"), nil).State == "active"
	})
	other.CreateTopic(api.NewTopic{Name: "both"}, 1)
	version := func(n *mixedNode) int { return CallAPI[api.Cluster](n.Server, http.MethodGet, "/cluster", nil).Version }

	var ledgers []Acked
	// replace changes a node's binary under load. Then an upgraded replica leads, and one that is not.
	replace := func(n *mixedNode, binary string) {
		name := fmt.Sprint("step", len(ledgers))
		through := replicas[(slices.Index(replicas, n)+1)%len(replicas)]
		through.lead()
		load := through.StartLoad(name, 200)
		n.run(binary)
		n.awaitReady()
		load.Stop()
		ledgers = append(ledgers, load.Acked())
		for i, leader := range []*mixedNode{replicas[0], replicas[2]} {
			leader.lead()
			leader.operate(fmt.Sprint(name, "-a", i))
			other.operate(fmt.Sprint(name, "-b", i))
		}
	}
	for _, n := range all[:3] {
		replace(n, latest)
	}
	replace(replicas[1], *releasePath) // the way back is open until the last node is upgraded
	replace(replicas[1], latest)
	replicas[0].lead()
	Want(t, "the version with one node left", version(replicas[0]), 1)
	_, said := replicas[0].ClusterStatus()
	WantText(t, said, "stays at version 1", replicas[2].host)
	backup, _ := replicas[0].BackUp()
	restoreWithRelease(t, backup)

	replace(replicas[2], latest)
	for _, n := range replicas {
		n.lead()
		Eventually(t, "the version is raised", func() bool { return version(n) == datadir.LatestFormat })
		n.WantAll(ledgers...)
	}
	Want(t, "the upgrades in the audit log", len(other.Upgrades()), 1)
	WantText(t, other.RunCommand(0, "retention", "show"), "30d")
	for _, n := range all {
		Want(t, n.host+" met a command that it did not know", strings.Contains(n.Log.String(), "a newer Gantry wrote it"), false)
	}

	other.Stop()
	other.binary = *releasePath
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	out, err := other.command(ctx).CombinedOutput()
	WantError(t, err, "exit status 1")
	WantText(t, string(out), "use a newer Gantry")

	late := newMixedNode(t, c.Host(5), "--join", c.Peers(1)[0])
	late.run(*releasePath)
	Eventually(t, "the release is told why it cannot join", func() bool { return strings.Contains(late.Log.String(), "use a newer Gantry") })
	WantError(t, late.TryStop(), "exit status 1")
}

func restoreWithRelease(t *testing.T, backup []byte) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "gantry.bak")
	Must(t, os.WriteFile(file, backup, 0o600))
	out, err := exec.CommandContext(t.Context(), *releasePath, "restore", file, "--data", filepath.Join(dir, "data")).CombinedOutput()
	if err != nil {
		t.Fatalf("the release cannot restore a backup from the middle of an upgrade: %v\n%s", err, out)
	}
}
