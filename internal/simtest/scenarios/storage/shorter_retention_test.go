package storage

import (
	"net/http"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func applyStarterPolicy(s *Server) {
	s.T.Helper()
	source, err := os.ReadFile("../../../../examples/policies/starter.yaml")
	Must(s.T, err)
	s.ApplyPolicy(string(source))
}

func trySetRetention(s *Server, retention time.Duration, query url.Values) (api.TopicResult, error) {
	s.T.Helper()
	return TryAPI[api.TopicResult](s, http.MethodPatch, api.TopicPath("orders"), query, api.TopicSettings{Retention: new(api.Duration(retention))})
}

// weekOfOrders starts a node whose topic orders keeps messages for 7 days. It has three that are 4 days
// old and two that are new. The group billing has read one of them, and the group shipping all.
func weekOfOrders(t *testing.T) *Node {
	s := StartNode(t)
	s.PutTopic("orders", 1, Fields{"attributes": "+reserve.time=168"})
	s.Send("orders", 0, "a", "b", "c")
	s.Advance(96 * time.Hour)
	s.Send("orders", 0, "d", "e")
	for group, offset := range map[string]int64{"billing": 1, "shipping": 5} {
		CallAPI[api.GroupResult](s.Server, http.MethodPost, "/groups", api.NewGroup{Name: group})
		s.Commit(group, "orders", 0, offset)
	}
	return s
}

func TestAShorterRetentionIsJudgedAsAPurgeOnEveryPath(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := weekOfOrders(t)
		applyStarterPolicy(s.Server)
		const rule = "2 messages are still to be read by billing"

		for _, retention := range []time.Duration{time.Hour, 0} {
			_, err := trySetRetention(s.Server, retention, nil)
			WantError(t, err, rule, "drops 3 messages", "billing (2)")
		}
		for _, attributes := range []string{"+reserve.time=1", "+reserve.time=-1", "-reserve.time"} {
			WantCode(t, s.Call(TopicRequest("orders", 1, Fields{"attributes": attributes})), remoting.InvalidParameter, rule)
		}
		for _, file := range []string{"topics: [{name: orders, queues: 1, retention: 1h}]", "topics: [{name: orders, queues: 1}]"} {
			_, err := TryAPI[api.Plan](s.Server, http.MethodPost, "/apply", nil, api.ApplyRequest{File: api.TextFile{Name: "t.yaml", Content: file}})
			WantError(t, err, rule)
		}
		const apache = `{"topicConfigTable": {"orders": {"topicName": "orders", "readQueueNums": 1, "writeQueueNums": 1, "perm": 6, "attributes": {"reserve.time": "1"}}}}`
		_, err := TryAPI[api.Plan](s.Server, http.MethodPost, "/import", nil, api.ImportRequest{Files: []api.TextFile{{Name: "topics.json", Content: apache}}})
		WantError(t, err, rule)

		kafka := s.KafkaAdmin()
		wantViolation := func(answers kadm.AlterConfigsResponses, err error) {
			t.Helper()
			Must(t, err)
			Want[error](t, "Kafka's error", answers[0].Err, kerr.PolicyViolation)
			WantText(t, answers[0].ErrMessage, rule)
		}
		anHour := []kadm.AlterConfig{{Name: "retention.ms", Value: new("3600000")}}
		wantViolation(kafka.AlterTopicConfigs(s.Context(), anHour, "orders"))
		wantViolation(kafka.ValidateAlterTopicConfigs(s.Context(), anHour, "orders"))
		wantViolation(kafka.AlterTopicConfigs(s.Context(), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "retention.ms"}}, "orders"))
		wantViolation(kafka.AlterTopicConfigsState(s.Context(), anHour, "orders"))
		wantViolation(kafka.AlterTopicConfigsState(s.Context(), nil, "orders"))

		s.Console().Open("/topics/orders/edit").Press("Check", "retention=1h").Says(http.StatusOK, "verdict", "would refuse", rule)

		Want(t, "retention", s.DescribeTopic("orders").Retention, api.Duration(168*time.Hour))
		Want(t, "the rule in the audit log", s.Refusals("orders")[0].Rules, []string{"nothing-unread"})
		s.WantQueue("orders", 0, "a", "b", "c", "d", "e")
	})
}

func TestAShorterRetentionIsJudgedByTheMessagesThatItDrops(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := weekOfOrders(t)
		applyStarterPolicy(s.Server)
		result, err := trySetRetention(s.Server, 120*time.Hour, nil)
		Must(t, err)
		Want(t, "dropped by a retention that all are younger than", result.Dropped, 0)

		s.Commit("billing", "orders", 0, 3)
		_, err = trySetRetention(s.Server, time.Minute, nil)
		WantError(t, err, "drops 5 messages", "2 messages are still to be read") // they have a minute left

		result, err = trySetRetention(s.Server, time.Hour, nil)
		Must(t, err)
		Want(t, "dropped, all of them read", result.Dropped, 3)
	})
}

func TestAShorterRetentionIsPreviewedAndAuditedWithTheCountAndTheGroups(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := weekOfOrders(t)
		preview, err := trySetRetention(s.Server, time.Hour, api.DryRun(true))
		Must(t, err)
		Want(t, "dropped", preview.Dropped, 3)
		const sentence = "a retention of 1h drops 3 messages, at once or within 10m; 2 are unread, by billing (2)"
		Want(t, "warnings", preview.Warnings, []string{sentence})

		_, err = trySetRetention(s.Server, time.Hour, url.Values{"maxDropped": {"2"}})
		WantError(t, err, "drops 3 messages", "more than the 2")
		_, err = trySetRetention(s.Server, time.Hour, url.Values{"maxDropped": {"3"}})
		Must(t, err)
		Want(t, "the audit line", s.Changes("orders")[0].Message, sentence)
	})
}

func TestAShorterRetentionCountsOnEveryBrokerAndNeedsThemAll(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c, a := StartFirstBroker(t)
		b := c.Join("broker-b")
		c.AwaitState("broker-b", "active")
		a.CreateTopic(api.NewTopic{Name: "orders"}, 1)
		CallAPI[api.GroupResult](a.Server, http.MethodPost, "/groups", api.NewGroup{Name: "billing"})
		for _, n := range []*ClusterNode{a, b, b} {
			WantOK(t, n.Call(SendRequest("orders", 0, "unread")))
			n.Commit("billing", "orders", 0, 0)
		}
		preview, err := trySetRetention(a.Server, time.Minute, api.DryRun(true))
		Must(t, err)
		Want(t, "dropped", preview.Dropped, 3)
		WantText(t, preview.Warnings[0], "billing (3)")

		b.Crash()
		_, err = trySetRetention(a.Server, time.Minute, nil)
		WantError(t, err, "cannot be counted", "broker-b")
		_, err = trySetRetention(a.Server, 720*time.Hour, nil)
		Must(t, err)
	})
}

func TestTheConsoleAsksBeforeARetentionThatDropsMessages(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := weekOfOrders(t)
		asking := s.Console().Open("/topics/orders/edit").Press("Save", "retention=1h")
		asking.Says(http.StatusOK, "main", "Nothing is saved yet", "3 messages would be lost", "billing (2)", "Type orders to confirm")
		asking.Press("Save").Says(http.StatusOK, "main", "Nothing is saved yet")
		asking.Press("Save", "confirm=orders", "retention=1m").Says(http.StatusOK, "main", "Nothing is saved yet", "5 messages would be lost")

		s.Advance(2 * time.Hour)
		asking = asking.Press("Save", "confirm=orders").Says(http.StatusOK, "main", "Nothing is saved yet", "5 messages would be lost")
		Want(t, "retention", s.DescribeTopic("orders").Retention, api.Duration(168*time.Hour))

		asking.Press("Save", "confirm=orders").Says(http.StatusOK, "main", "Saved topic orders")
		Want(t, "retention", s.DescribeTopic("orders").Retention, api.Duration(time.Hour))
	})
}

func TestOnlyTheAuditLogNamesAGroupThatTheAskerMayNotSee(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNodeWithAdmin(t)
		s.CreateUser("shop", AllPermissions("orders", "shipping"))
		s.PutTopic("orders", 1)
		WantOK(t, s.Call(SendRequest("orders", 0, "a")))
		for _, group := range []string{"fraud", "shipping"} {
			CallAPI[api.GroupResult](s.Server, http.MethodPost, "/groups", api.NewGroup{Name: group})
			s.Commit(group, "orders", 0, 0)
		}
		result, err := trySetRetention(s.As("shop"), time.Minute, nil)
		Must(t, err)
		WantText(t, result.Warnings[0], "unread, by shipping (1)")
		WantText(t, s.As("admin").Changes("orders")[0].Message, "unread, by fraud (1), shipping (1)")
	})
}

func TestAShorterRetentionIsRefusedIfItDropsFarMoreThanWasConfirmed(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "shown", "new", "newer")
		_, err := trySetRetention(s.Server, 9*time.Minute, url.Values{"maxDropped": {"1"}})
		WantError(t, err, "would lose 3 messages")
		_, err = trySetRetention(s.Server, 9*time.Minute, url.Values{"maxDropped": {"2"}})
		Must(t, err)
	})
}
