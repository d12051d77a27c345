package storage

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// useVersion2 does all that version 2 stores in a new way, but for expiry. The topic orders must exist.
func useVersion2(s *Node, round string) {
	topic := "tagged-" + round
	s.PutTopic(topic, 2)
	s.NewMember("worker", Subscription{Group: "workers-" + round, Topic: topic, Tags: "a || b"}).Leave()
	s.NewMember("screen-1", Subscription{Group: "screens-" + round, Topic: topic, Tags: "*", Broadcast: true}).Leave()
	s.Put(topic, 0, "poison")
	s.Put(topic, 1, "for the screen")
	skipFirst(s, round)
	Must(s.T, s.CommitRaw(CommitRequest(9, "rewound-"+round, 0, -2, "")))
}

func skipFirst(s *Node, round string) {
	s.Commit("stuck-"+round, "tagged-"+round, 0, 0)
	CallAPI[api.SkipResult](s.Server, http.MethodPost, "/groups/stuck-"+round+"/skip", api.SkipRequest{Topic: "tagged-" + round})
}

func expireUnread(s *Node) {
	s.PutTopicWithRetention("brief", "1s")
	s.Put("brief", 0, "unread")
	s.Commit("late", "brief", 0, 0)
	s.Advance(2 * time.Second)
	awaitExpiry(s.Server, "brief")
}

func wantVersion2(s *Node) {
	t := s.T
	WantText(t, s.DescribeGroup("late").Problems[0].Message, "1 message of brief expired unread")
	Want(t, "the cluster's retention", time.Duration(CallAPI[api.Retention](s.Server, http.MethodGet, "/retention", nil).Retention), 30*Day)
	for _, round := range fixtureRounds {
		Want(t, "the stored subscription", s.DescribeGroup("workers-" + round).AbsentSubscriptions[0].Filter, "a || b")
		Want(t, "the negative offset", s.CommittedRaw(8, "rewound-"+round, 0).Offset, -2)
		skipFirst(s, round)
		s.WantQueue("%DLQ%stuck-"+round, 0, "poison")
		shrink := CallAPI[api.TopicResult](s.Server, http.MethodPost, "/topics/tagged-"+round+"/resize", Fields{"queues": 1})
		WantText(t, shrink.ResizeStatus.Waiting, "screen-1 is offline")
	}
}

// commandKinds returns the kinds of command in the broker's log, in order.
func commandKinds(s *Node) []uint8 {
	s.T.Helper()
	kinds := map[uint8]bool{}
	Must(s.T, commitlog.Skim(s.Disk, "/data/broker/log", 0, func(e commitlog.Entry) error {
		return command.Each(e.Payload, func(t command.Type, _ []byte) error {
			kinds[t.Kind] = true
			return nil
		})
	}))
	return slices.Sorted(maps.Keys(kinds))
}

func TestNoCommandIsWrittenBeforeItsVersion(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		const lastKindOfVersion1 = 10
		for version, wanted := range map[meta.Version][]uint8{
			meta.Version1: {},
			meta.Version2: {11, 13, 14, 15, 16, 17, 18, 21},
		} {
			s := StartNode(t, func(cfg *node.Config) { cfg.Reads = version })
			s.CreatePartitioned("orders", 1)
			s.WantProduced([]any{0}, BatchOf([]string{"from", "Kafka"}))
			useVersion2(s, "now")
			expireUnread(s)
			s.Stop()
			newer := slices.DeleteFunc(commandKinds(s), func(kind uint8) bool { return kind <= lastKindOfVersion1 })
			Want(t, "the kinds that came after version 1", newer, wanted)
		}
	})
}
