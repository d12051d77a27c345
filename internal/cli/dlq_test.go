package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/testkit"
)

const (
	noMoreTries = -1
	twoHours    = 18
)

// fail sends a message to the topic orders, and back as a consumer of billing does.
func (p peer) fail(key string, delayLevel int) api.Message {
	var m api.Message
	testkit.Must(p, json.Unmarshal([]byte(p.run(0, "send orders body -o json --key "+key, "")), &m))
	testkit.Must(p, json.Unmarshal([]byte(p.run(0, "message show -o json "+m.ID, "")), &m))
	p.call(remoting.ConsumerSendMessageBack, fmt.Sprintf("group=billing offset=%d delayLevel=%d", m.Position, delayLevel), "")
	return m
}

func TestDeadLettersAreResentOnceUnlessAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		member := s.join("a", "*")
		s.run(0, "dlq list billing", "", "has no dead letters")
		s.wantOutput("dlq resend billing --all", "", "Resent 0 dead letters to group billing\n")
		first := member.fail("k0", noMoreTries)
		member.fail("k1", noMoreTries)
		member.fail("k2", noMoreTries)
		s.run(0, "dlq list billing --limit 2", "", "orders         1  -       "+first.ID+"  k0\n", "Showing 2 of 3")
		s.run(0, "message show "+first.ID, "", "billing  dead", "%DLQ%billing  0@0")

		s.run(3, "dlq resend billing --offset 0,3", "", "no dead letter at offset 3, so nothing was sent: they run from 0 to 2")
		s.wantOutput("dlq resend billing --all --dry-run", "", "Would resend 3 dead letters to group billing\n")
		s.run(0, "group describe billing", "", "Retries:         0\n", "Dead letters:    3\n")
		s.run(0, "dlq resend billing --offset 0,0 --offset 0", "", "Resent 1 dead letter to", "no consumer reads %RETRY%billing")
		s.run(0, "message show "+first.ID, "", "billing  retrying")
		s.run(0, "dlq resend billing --all", "", "Resent 2 dead letters", "1 skipped")
		s.run(0, "dlq resend billing --offset 1 --again", "", "Resent 1 dead letter")
		s.run(0, "group describe billing", "", "Retries:         4\n", "Dead letters:    3\n")
		s.run(0, "topic describe orders", "", "Messages:    3\n")
		if listed := s.run(0, "dlq list billing", ""); strings.Contains(listed, " - ") {
			t.Errorf("one is not marked as resent:\n%s", listed)
		}
		s.run(0, "audit --action group.resend", "", "REFUSED", "1 sent, 0 skipped, 0 expired; asked for offsets 0\n", "2 sent, 1 skipped, 0 expired; asked for all")
	})
}

func TestAnExportGoesOnPastOnePageAndOutlastsTheGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		producer := s.dial(s.BrokerAddr)
		const letters = 5
		for i := range letters {
			producer.call(remoting.SendMessage, "topic=%DLQ%billing queueId=0", strings.Repeat("\xff", 1<<20)+fmt.Sprint(i))
		}
		s.run(0, "group delete billing", "", "%DLQ%billing stays")
		lines := strings.Split(strings.TrimSpace(s.run(0, "dlq export billing", "", "Exported 5 dead letters")), "\n")
		for i := range max(len(lines), letters) {
			var letter api.DeadLetter
			testkit.Must(t, json.Unmarshal([]byte(lines[i]), &letter))
			if string(letter.BodyBase64) != strings.Repeat("\xff", 1<<20)+fmt.Sprint(i) {
				t.Errorf("line %d has another body", i)
			}
		}
	})
}

func TestAWaitingRetryIsShownAndOutlastsItsGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startBacklog(t)
		m := s.dial(s.BrokerAddr).fail("k", twoHours)
		s.run(0, "message show "+m.ID, "", "billing  retrying         1  next try at 2", "%RETRY%billing  position ")
		s.run(0, "group describe billing", "", "Retries:         1\n")
		s.run(0, "topic describe %RETRY%billing", "", "Waiting:     1 delayed message\n")
		s.run(0, "group delete billing", "", "%RETRY%billing stays, since retries are waiting for their time (waiting: 1")
		s.run(0, "topic delete %RETRY%billing", "", "giving up 1 message")
	})
}

func TestWhatFindPrintsLeadsToShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		s.run(0, "send orders --key k --header a=\x1b --file -", "one\nGROUP\x1b[2J\n")
		s.run(0, "send orders later --key k --delay 1h", "", "queue 0, waiting until 2")
		s.run(0, "message find orders --key k --limit 1", "", "key=k  later\n", "Showing 1; --limit 0 shows all")
		s.run(0, "message find orders --key other", "", "There are no such messages")
		s.run(0, "message find orders --since 1h", "", "orders  0@0  id=")
		s.run(0, "message show orders --queue 0 --offset 0", "", `a=\x1b`, "Body:\n  one\n  GROUP\\x1b[2J\n")
		_, rest, _ := strings.Cut(s.run(0, "message find --key k", "", "(waits until "), "orders  position ")
		s.run(0, "message show --position "+strings.Fields(rest)[0], "", "Waiting:   until 2", "  later\n")
	})
}
