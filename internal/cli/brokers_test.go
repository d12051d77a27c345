package cli_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/testkit"
)

// startTwoBrokers returns broker-a, which alone votes in the catalog, and what stops broker-b.
func startTwoBrokers(t *testing.T) (a site, stopB func()) {
	cfg := node.Config{ResizeSettle: time.Millisecond}
	a = startSite(t, cfg)
	cfg.BrokerName = "broker-b"
	b := a.Sim.Join(cfg)
	joined := regexp.MustCompile(`(?s)broker-b +leader.*broker-b +active`)
	testkit.Eventually(t, "broker-b is active", func() bool { return joined.MatchString(a.run(0, "cluster status", "")) })
	return a, b.Stop
}

func TestSeveralBrokersAreNamedAndCanBeChosen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stopB := startTwoBrokers(t)
		s.run(0, "topic create orders --queues 1", "", "1 queue on each of broker-a, broker-b")
		s.run(0, "topic create stock --queues 2", "")
		s.run(0, "topic create solo --queues 3 --broker broker-b", "", "3 queues on broker-b")
		s.run(3, "topic create other --broker brokerb", "", "did you mean broker-b?")
		s.run(0, "topic resize orders --queues 2 --broker broker-b", "", "to 1 queue on broker-a, 2 queues on broker-b")
		s.run(0, "audit orders", "", "queues: 1 on each broker -> 1 on broker-a, 2 on broker-b")

		s.run(3, "send orders x --queue 0", "", "name one of broker-a, broker-b")
		s.run(0, "send orders first --key k --broker broker-a", "", "Sent to orders on broker-a, queue 0")
		s.run(0, "send orders second --key k --broker broker-b --queue 1", "", "Sent to orders on broker-b, queue 1")
		s.wantOutput("topic list", "", `NAME    BROKERS   QUEUES  MESSAGES  SIZE   OWNER  NOTES
orders  all       1+2            2  175 B  -
solo    broker-b  3              0  0 B    -
stock   all       2x2            0  0 B    -
`)
		if out := s.run(0, "topic describe orders", "", "broker-b      1         1"); strings.Contains(out, "takes no sends") {
			t.Errorf("broker-b's queues are judged by broker-a's count:\n%s", out)
		}
		for _, line := range []string{"tail orders --no-follow", "message find --key k"} {
			s.run(0, line, "", "broker-a/0@0", "broker-b/1@0")
			if out := s.run(0, line+" --broker broker-b", "", "second"); strings.Contains(out, "first") {
				t.Errorf("%s --broker printed:\n%s", line, out)
			}
		}
		s.run(0, "message show orders --queue 1 --offset 0 --broker broker-b", "", "Broker:    broker-b", "second")

		s.run(0, "group create billing", "")
		s.run(0, "group reset billing --topic orders --to earliest", "", "broker-a      0")
		s.run(0, "group reset billing --to latest --broker broker-b", "", "1 skipped")
		s.run(0, "group describe billing", "", "orders  broker-a      0       0", "orders  broker-b      1       1")
		for _, line := range []string{"dlq list billing", "dlq export billing", "dlq resend billing --all", "cluster transfer"} {
			s.run(3, line+" --broker broker-z", "", `there is no broker "broker-z"`)
		}

		stopB()
		for _, line := range []string{"topic list", "topic describe orders", "group list", "group describe billing"} {
			s.run(0, line, "", "warning: a broker's share is left out: broker-b")
		}
		s.run(6, "cluster status", "", "warning: broker-b has no leader")
		s.run(0, "cluster drain broker-b --force", "", "giving up whatever it holds", "Drained broker-b by force", "and remove them:\n", "which is down")
	})
}

func TestTheAdviceOnDrainingADeadBrokerCanBeFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stopB := startTwoBrokers(t)
		s.run(0, "topic create devices --queues 1 --ordered", "")
		s.run(0, "topic create events --queues 1", "")
		s.produce(&kgo.Record{Topic: "events"})
		s.run(3, "cluster drain broker-b --drop-partitions", "", "until their groups have caught up", "broker-b --drop-partitions --accept-reorder")
		stopB()
		s.run(5, "cluster drain broker-b", "", "If broker-b is lost for good, add --force")
		const advised = "cluster drain broker-b --force --drop-partitions --accept-reorder"
		s.run(3, "cluster drain broker-b --force", "", "events. To go ahead, run gantry "+advised)
		s.run(3, "cluster drain broker-b --force --drop-partitions", "", "devices. To go ahead, run gantry "+advised)
		s.run(0, advised, "", "Drained broker-b by force")
	})
}

func TestADrainIsFollowedUntilItsNodesCanGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := startTwoBrokers(t)
		s.run(0, "topic create orders --queues 1", "")
		s.run(0, "group create billing", "")
		s.run(0, "send orders a --broker broker-b", "")
		s.run(0, "group reset billing --topic orders --to earliest", "")
		s.run(0, "cluster drain broker-b --dry-run", "", "Would start draining broker-b")
		s.run(3, "cluster drain broker-b --cancel", "", "is not being drained")

		cancelled := s.start("cluster drain broker-b")
		cancelled.await("Following it")
		s.run(0, "cluster drain broker-b --no-wait", "", "broker-b is being drained", "group billing has yet to read")
		s.run(0, "cluster drain broker-b --cancel", "", "Cancelled the drain of broker-b")
		cancelled.wantEnd(1, "the drain was cancelled")

		drain := s.start("cluster drain broker-b")
		drain.await("Following it")
		s.run(0, "group reset billing --to latest", "")
		drain.wantEnd(0, "while they still run:\n  gantry cluster remove ")
		s.run(0, "cluster status", "", "drained", "remove its nodes")
	})
}

func TestATopicsFileSaysWhereTopicsAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := startTwoBrokers(t)
		const file = `topics:
  - name: orders
    queues: 2
  - name: solo
    queues: 1
    brokers: [broker-b]

groups: []
`
		s.run(0, "apply -f -", file, "2 created")
		s.wantOutput("export", "", file)
		s.run(0, "plan -f -", file, "nothing to do")
		s.run(0, "plan -f -", strings.Replace(file, "    brokers: [broker-b]\n", "", 1), "nothing to do")
		s.run(3, "apply --prune -f -", strings.Replace(file, "broker-b", "broker-a", 1), "topic solo is also on broker-b")
		s.wantOutput("export", "", file)

		s.run(0, "topic resize orders --queues 1 --broker broker-b", "")
		s.run(0, "export", "", "queues: 2\n    # It differs between brokers", "broker-b has queues: 1")
		both := strings.Replace(file, "broker-b", "broker-b, broker-a", 1)
		s.run(0, "apply -f -", both, "queues on broker-b: 1 -> 2", "brokers: [broker-b] -> [broker-a, broker-b]")
		s.run(0, "plan -f -", both, "nothing to do")
	})
}
