package kafka

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gantrymq/gantry/internal/api"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// setPaused pauses or resumes the group billing, and returns the warnings that come with the answer.
func setPaused(s *Server, paused bool) string {
	s.T.Helper()
	result := CallAPI[api.GroupResult](s, http.MethodPatch, api.GroupPath("billing"), api.GroupSettings{Consume: new(!paused)})
	return strings.Join(result.Warnings, "; ")
}

func wantNothingConsumed(s *Server, members ...*KafkaMember) {
	s.T.Helper()
	for _, m := range members {
		ctx, cancel := context.WithTimeout(s.T.Context(), 5*time.Second)
		for ctx.Err() == nil { // a poll also returns to report the lost session
			Want(s.T, "the records that a paused group got", m.PollFetches(ctx).NumRecords(), 0)
		}
		cancel()
	}
}

func TestAPauseHoldsForKafkaConsumersOnceItIsAnswered(t *testing.T) {
	t.Parallel()
	for name, balancer := range map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()} {
		t.Run(name, func(t *testing.T) {
			Bubble(t, func(t *testing.T) {
				s := StartNode(t).Server
				s.CreatePartitioned("orders", 2)
				member := func(group string, heartbeat time.Duration) *KafkaMember {
					return s.KafkaMember(group, kgo.Balancers(balancer), kgo.HeartbeatInterval(heartbeat))
				}
				quick, slow, other := member("billing", time.Second), member("billing", 3*time.Second), member("audit", time.Second)
				s.AwaitShares(1, quick, slow)
				s.AwaitShares(2, other)

				Want(t, "the warnings", setPaused(s, true), "")
				s.Produce("orders", 0, "a")
				s.Produce("orders", 1, "b")
				other.Consume("a", "b")
				wantNothingConsumed(s, quick, slow)

				slow.Close()
				setPaused(s, false)
				Want(t, "what is consumed after resuming", quick.CatchUp("billing", "0:1 1:1"), []string{"a", "b"})
			})
		})
	}
}

func TestAPauseWarnsOfAKafkaConsumerThatHasNotLearnedOfIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t).Server
		s.CreatePartitioned("orders", 1)
		m := s.KafkaMember("billing", kgo.HeartbeatInterval(18*time.Second))
		s.AwaitShares(1, m)
		time.Sleep(time.Second) // the first heartbeat comes early
		WantText(t, setPaused(s, true), "has sent no heartbeat for 10s")
		Want(t, "the warnings of a second pause, which waits again", setPaused(s, true), "")
		owned, _ := m.Assignment()
		Want(t, "the partitions that it keeps", len(owned), 0)
	})
}
