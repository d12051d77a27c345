package cli_test

import (
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
)

func TestAGroupIsPausedResetAndDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startBacklog(t)
		s.wantOutput("group update billing --consume=false --skip-conflicts", "", "Updated group billing\n  paused: no -> yes\n  skip conflicts: no -> yes\n")
		s.run(0, "group list", "", "billing        0    1", "orders  paused")
		s.wantOutput("group reset billing --queue 3 --offset 1", "", `Reset group billing in topic orders: 0 messages to read again, 1 skipped

QUEUE  FROM  TO  LAG
    3     0   1    0
`)
		s.run(0, "group reset billing --to 1h --dry-run", "", "Would reset", "1 message to read again")
		s.run(0, "group describe billing", "", "Lag:             0\n")

		s.dial(s.BrokerAddr).call(remoting.SendMessage, "topic=%DLQ%billing queueId=0", "a")
		s.dial(s.BrokerAddr).call(remoting.SendMessage, "topic=%RETRY%billing queueId=0", "a")
		s.run(0, "topic purge %RETRY%billing", "", "giving up 1 message")
		s.run(0, "group delete billing", "", "Deleted group billing", "warning: topic %DLQ%billing stays")
		s.wantOutput("topic list billing --all", "", "NAME          QUEUES  MESSAGES  SIZE  OWNER  NOTES\n%DLQ%billing       1         1  85 B  -      group\n")
	})
}

func TestAGroupShowsItsConflictAndTheQueueThatIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSite(t, node.Config{})
		s.run(0, "topic create orders --queues 2", "")
		old := s.join("old", "a")
		s.join(`new\u001b[2J`, "a || b")
		s.run(0, "send orders x --tag b --queue 0", "")
		old.pull()

		s.run(0, "group list", "", "billing        2    1", "subscription-conflict")
		s.run(0, "group describe billing", "", "members subscribe to orders differently", `new\x1b[2J  127.0.0.1:`, "orders (a || b)", "held: its reader would drop")
		s.run(3, "group delete billing", "", "stop them first (2 online")
	})
}

func TestAMessageIsSkippedOnceAndCanBeResent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSite(t, node.Config{})
		s.run(0, "topic create orders --queues 1", "")
		s.run(0, "send orders --tag paid", "Poison\nfine\n")
		s.join("reader-1", "*").pull()
		s.run(0, "group describe billing", "", "OLDEST  READER\n", "  reader-1\n")
		s.run(0, "message find orders --tag paid --text poison", "", "tag=paid  Poison\n")
		s.run(0, "message find orders --newest-first --limit 1", "", "tag=paid  fine\n")
		s.run(0, "message find orders --tag other", "", "There are no such messages")

		s.run(1, "group skip billing --queue 0", "", "--queue with --dry-run finds the offset")
		s.run(0, "group skip billing --queue 0 --dry-run", "", "Would move group billing past offset 0 in queue 0 of topic orders", "tag=paid  Poison\n")
		s.run(0, "dlq list billing", "", "has no dead letters")
		s.run(0, "group skip billing --queue 0 --offset 0", "", "Moved group billing past offset 0")
		s.run(3, "group skip billing --queue 0 --offset 0", "", "nothing was skipped: group billing is at offset 1")
		s.run(0, "message show orders --queue 0 --offset 0", "", "billing  dead")
		s.run(0, "audit --action group.skip", "", "REFUSED", `in orders: queue 0, offset 0, id "`)
		s.run(0, "dlq resend billing --all", "", "Resent 1 dead letter")
	})
}
