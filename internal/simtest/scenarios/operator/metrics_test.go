package operator

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestMetricsCountAMessageOnceWhateverBecomesOfIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t, func(cfg *node.Config) { cfg.DelayLevels = []time.Duration{Day} })
		s.PutTopic("orders", 1)
		s.Commit("billing", "orders", 0, 0)
		s.Store("orders", "timer", Delayed(time.Hour))
		half, failed := s.Store("orders", "half", HalfMessage()), s.Store("orders", "failed")
		s.WantMetric(1, "rocketmq_timing_messages", "topic", "orders")
		s.WantMetric(1, "rocketmq_half_messages", "topic", "orders")
		sequenced := BatchOf([]string{"twice"}, func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 7, 0, 0 })
		s.ProduceRaw("orders", sequenced, sequenced)

		WantOK(t, s.Call(EndTransaction(half, CommitOutcome)))
		WantOK(t, s.Call(SendBack(failed)))
		s.WantMetric(0, "rocketmq_send_to_dlq_messages_total", "consumer_group", "billing")
		WantOK(t, s.Call(SendBack(failed, Fields{"delayLevel": -1})))
		s.Advance(2 * time.Hour)
		s.WantMetric(NoSeries, "rocketmq_timing_messages", "topic", "orders")
		s.WantMetric(NoSeries, "rocketmq_half_messages")
		s.WantMetric(4, MessagesIn)
		s.WantMetric(1, "rocketmq_send_to_dlq_messages_total", "consumer_group", "billing")
		s.WantMetric(1, "gantry_dead_letters", "consumer_group", "billing")

		s.Commit("billing", BillingRetryTopic, 0, 0)
		s.Advance(Day)
		s.WantMetric(4, LagMessages, "consumer_group", "billing", "topic", "orders")
		s.WantMetric(1, LagMessages, "consumer_group", "billing", "topic", "(other)")
		s.LosePower()
		s.Restart()
		s.WantMetric(0, MessagesIn)
	})
}

func TestMetricsTellOfRefusalsAndOfAFullDisk(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t, func(cfg *node.Config) { cfg.DisableAutoCreateTopics, cfg.MaxMessageBytes = true, 1024 })
		s.PutTopic("orders", 1)
		s.PutTopic("closed", 1, Fields{"perm": 4})
		s.Call(SendRequest("closed", 0, "refused"))
		s.Call(SendRequest("orders", 0, strings.Repeat("x", 2000)))
		s.ProduceRaw("orders", BatchOf([]string{strings.Repeat("x", 100_000)}))
		s.ProduceRaw("missing", BatchOf([]string{"refused"}))
		s.Call(TopicRequest("no spaces", 1))
		s.Disk.SetFree(12_345_678)
		Want(t, "ready", s.Ready(), false)
		WantCode(t, s.Call(SendRequest("orders", 0, "refused")), remoting.ServiceNotAvailable)

		all := s.Scrape()
		for reason, count := range map[string]int64{"denied": 1, "too-large": 2, "no-topic": 1, "disk-full": 1, "other": 0} {
			Want(t, "refused as "+reason, all.Sum("gantry_refused_sends_total", "reason", reason), count)
		}
		Want(t, "refused changes", all.Sum("gantry_refused_changes_total"), 1)
		Want(t, "ready, and messages in", []int64{all.Sum("gantry_ready"), all.Sum(MessagesIn)}, []int64{0, 0})
		Want(t, "the disk is down to the reserve", all.Sum("gantry_disk_free_bytes") < all.Sum("gantry_disk_reserve_bytes"), true)
	})
}

func TestMetricsTellOfCorruption(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Put("orders", 0, "damaged")
		Must(t, s.Disk.Flip(s.Locate("damaged")))
		s.WantMetric(0, "gantry_damaged")
		WantCode(t, s.Call(PullRequest("orders", 0, 0)), remoting.SystemError, "damage in ")
		s.WantMetric(1, "gantry_damaged")
	})
}

func TestEachNodeReportsItselfSoThatSumsAreRight(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		follower := c.Running(c.Leader())[0]
		follower.PutTopic("orders", 1)
		follower.Commit("billing", "orders", 0, 0)
		sums := func() (in, lag, leaders, positions int64) {
			for _, n := range c.Running() {
				all := n.Scrape()
				in, lag = in+max(0, all.Sum(MessagesIn)), lag+max(0, all.Sum(LagMessages))
				leaders, positions = leaders+all.Sum("gantry_role", "raft_group", "broker", "role", "leader"), positions+all.Sum("gantry_log_position_bytes")
			}
			return in, lag, leaders, positions
		}
		for sent := int64(1); sent <= 2; sent++ {
			follower.Put("orders", 0, "sold")
			Eventually(t, "the nodes add up", func() bool {
				in, lag, leaders, positions := sums()
				return in == sent && lag == sent && leaders == 1 && positions == 3*follower.Scrape().Sum("gantry_log_position_bytes")
			})
			c.MakeLeader(follower)
		}

		lost := c.Running(follower)[0]
		lost.WantMetric(1, "gantry_role", "raft_group", "broker", "role", "follower")
		lost.WantMetric(NoSeries, "rocketmq_topic_number")
		lost.Isolate()
		lost.WantMetric(0, "gantry_ready")
		lost.WantMetric(0, "gantry_has_leader")
		c.Leader(lost).Put("orders", 0, "unseen")
		Eventually(t, "the leader tells of the replica that is cut off", func() bool {
			all := c.Leader(lost).Scrape()
			return all.Sum("gantry_replica_live", "address", lost.Internals.PeerAddr) == 0 && all.Sum("gantry_replica_lag_entries", "address", lost.Internals.PeerAddr) > 0
		})
	})
}

func TestLabelSetsBeyondTheCapAreSummed(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		const shown, extra = 1000, 20
		topics := Numbered("topic-", shown+extra)
		s := StartNode(t, WithTopics(t, topics))
		s.Scrape() // which gives every place to a topic that is idle
		l := s.Connect()
		l.CallEach(topics, func(topic string) *remoting.Command { return SendRequest(topic, 0, "sold") })
		l.CallEach(topics, func(topic string) *remoting.Command {
			return PullRequest(topic, 0, 0, Fields{"sysFlag": PullSubscription | PullCommits, "commitOffset": 0})
		})
		last := topics[len(topics)-1]
		WantOK(t, l.Call(SendRequest(last, 0, "more")))
		WantOK(t, l.Call(Heartbeat("reader", "readers", last, "*")))
		s.WantMetric(shown+extra+1, LagMessages)

		all := s.Scrape()
		for name, total := range map[string]int64{MessagesIn: shown + extra + 1, MessagesOut: shown + extra, LagMessages: shown + extra + 1} {
			Want(t, "the series of "+name, len(all[name]), shown+1)
			Want(t, "their sum", all.Sum(name), total)
			Want(t, "those folded", all.Sum("gantry_folded_series", "metric", name), extra)
		}
		Want(t, "the rest of the lag", all.Sum(LagMessages, "topic", "(other)", "consumer_group", "(other)"), extra)
		Want(t, "the greatest lag", all.Sum(LagMessages, "topic", last), 2)
	})
}

func TestAGroupWhoseLagIsShownHasItsMembersShown(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "topics.yaml")
		Must(t, os.WriteFile(path, []byte("groups: [{name: "+strings.Join(Numbered("idle", 1000), "}, {name: ")+"}]"), 0o600))
		s := StartNode(t, func(cfg *node.Config) { cfg.TopicsFile = path })
		s.Put("orders", 0, "sold")
		s.Commit("ledger", "orders", 0, 0)
		s.WantMetric(1, LagMessages, "consumer_group", "ledger")
		all := s.Scrape()
		Want(t, "its members", all.Sum("rocketmq_consumer_connections", "consumer_group", "ledger"), 0)
		Want(t, "the groups that are folded", all.Sum("gantry_folded_series", "metric", "rocketmq_consumer_connections"), 1)
	})
}

func TestMetricsAreBehindTheGuardOfTheAPI(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.HTTPURL+"/metrics", nil)
		Must(t, err)
		req.Host = "elsewhere.example"
		resp, err := s.HTTPClient.Do(req)
		Must(t, err)
		Must(t, resp.Body.Close())
		Want(t, "the status", resp.StatusCode, http.StatusForbidden)
	})
}
