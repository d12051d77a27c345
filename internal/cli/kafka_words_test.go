package cli_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gantrymq/gantry/internal/cli"
	"github.com/gantrymq/gantry/internal/node"
)

func TestKafkasWordsWorkOrNameWhatToType(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSite(t, node.Config{})
		s.wantOutput("topic create orders --partitions 3", "", "Created topic orders with 3 queues\n")
		s.run(0, "topic resize orders --partitions 5", "", "5 queues")
		s.run(1, "topic create stock --partitions 3 --queues 3", "", "either --queues or --partitions")
		s.run(1, "topic update orders --partitions 3", "", "gantry topic resize")
		s.run(0, "produce orders hello", "", "Sent to orders")
		s.run(0, "consume orders --no-follow", "", "hello")
		s.run(4, "plan -f -", "topics:\n  - name: a\n    partitions: 3", "stdin:3: write queues in place of partitions")
		s.run(4, "policy apply -", "rules: [{name: a, require: topic.partitions > 1, message: b}]", "write topic.queues")
	})
}

func TestPartitionsAreNotMultipliedByTheBrokers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := startTwoBrokers(t)
		s.run(1, "topic create orders --partitions 5", "", "--queues 3 on 2 brokers makes 6 partitions")
	})
}

func TestAGroupIsPausedAndResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startOrders(t)
		s.run(0, "send orders hello", "")
		member := s.join("a", "*")
		s.wantOutput("group pause billing --dry-run", "", "Would pause group billing\n")
		s.wantOutput("group pause billing", "", "Paused group billing\n")
		s.run(0, "group pause billing", "", "paused already")
		s.run(0, "group describe billing", "", "Paused:          yes")
		if strings.Contains(member.pull(), "hello") {
			t.Error("a paused group got the message")
		}
		s.wantOutput("group resume billing", "", "Resumed group billing\n")
		if !strings.Contains(member.pull(), "hello") {
			t.Error("a resumed group did not get the message")
		}
		s.run(3, "group pause nobody", "", "nobody")
	})
}

func TestHelpMentionsKafkaAndGroupsTheCommands(t *testing.T) {
	var out strings.Builder
	cli.Run(t.Context(), []string{"--help"}, cli.Streams{Out: &out, Err: &out})
	for _, want := range []string{"Kafka", "Messages:\n  dlq", "Topics and consumer groups:\n  apply"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the help lacks %q:\n%s", want, &out)
		}
	}
}
