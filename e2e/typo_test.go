package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/api"
)

func TestRefusalOfANearMissSaysWhatWasMeant(t *testing.T) {
	t.Parallel()
	withoutAutoCreate := start(t, noAutoCreate).server
	for _, s := range []*server{withoutAutoCreate, governed(t, fivePartitions).server} {
		s.putTopic("order_topic", 8)
		s.putTopic("store_10001", 8)
		wantRefused(t, s.call(sendRequest("order_topc", 0, "lost")), "did you mean order_topic?")
		sibling := s.call(sendRequest("store_10002", 0, "lost"))
		wantRefused(t, sibling)
		want(t, "a numbered sibling gets a suggestion", strings.Contains(sibling.Remark, "did you mean"), false)
	}
}

func TestAutoCreatedNearMissIsFlaggedUntilSomebodyUpdatesIt(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	for _, topic := range []string{"order_topic", "order_topc", "store_10001", "store_10002"} {
		s.put(topic, 0, "first")
	}
	s.restart()
	want(t, "the typo's flag", s.describeTopic("order_topc").LikelyTypoOf, "order_topic")
	want(t, "the original's flag", s.describeTopic("order_topic").LikelyTypoOf, "")
	want(t, "a numbered sibling's flag", s.describeTopic("store_10002").LikelyTypoOf, "")

	s.putTopic("order_topc", 4)
	want(t, "the flag after an update", s.describeTopic("order_topc").LikelyTypoOf, "")
}

func (s *server) unknownTopics() []api.UnknownTopic {
	s.t.Helper()
	return listAPI[api.UnknownTopic](s, "/unknown-topics", url.Values{})
}

func TestLookUpsOfAnUnknownTopicAreCountedUntilItExists(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	s.putTopic("order_topic", 8)
	for range 3 {
		s.wantNoTopic("order_topc")
		s.wantNoTopic("%DLQ%billing")
	}
	unknown := s.unknownTopics()
	want(t, "unknown topics", len(unknown), 1)
	u := unknown[0]
	want(t, "the entry", []any{u.Name, u.Lookups, u.LastHost, u.DidYouMean}, []any{"order_topc", int64(3), "127.0.0.1", "order_topic"})

	s.putTopic("order_topc", 8)
	want(t, "unknown topics", len(s.unknownTopics()), 0)
}

func TestFloodOfUnknownTopicsIsBoundedAndKeepsOneThatIsStillAskedFor(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	for i, topic := range numbered("flood", 1600) {
		s.wantNoTopic(topic)
		if i%100 == 0 {
			s.wantNoTopic("persistent")
		}
	}
	unknown := s.unknownTopics()
	want(t, "within the bound", len(unknown) <= 1000, true)
	want(t, "the persistent one has its whole count",
		slices.ContainsFunc(unknown, func(u api.UnknownTopic) bool { return u.Name == "persistent" && u.Lookups == 16 }), true)
}
