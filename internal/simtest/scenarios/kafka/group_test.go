package kafka

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestKafkaGroupHandsPartitionsOver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		balancer kgo.GroupBalancer
		revoked  int
	}{"eager": {kgo.RangeBalancer(), 4}, "cooperative": {kgo.CooperativeStickyBalancer(), 2}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartNode(t)
				s.CreatePartitioned("orders", 4)
				fill := func(prefix string) (values []string) {
					for p := range int32(4) {
						values = append(values, fmt.Sprint(prefix, p))
						s.Produce("orders", p, values[p])
					}
					return values
				}
				a := s.KafkaMember("billing", kgo.Balancers(c.balancer))
				a.Consume(fill("first")...)

				b := s.KafkaMember("billing", kgo.Balancers(c.balancer))
				s.AwaitShares(2, a, b)
				owned, revoked := a.Assignment()
				Want(t, "enough was revoked, and by a cooperative member no more", revoked == c.revoked || revoked > c.revoked && name == "eager", true)
				second := fill("second")
				a.Consume(second[owned[0]], second[owned[1]])

				a.Close()
				s.AwaitShares(4, b)
				b.Consume(slices.DeleteFunc(slices.Clone(second), func(v string) bool { return v == second[owned[0]] || v == second[owned[1]] })...)
				Want(t, "the offsets", s.KafkaOffsets("billing"), "0:2 1:2 2:2 3:2")
			})
		})
	}
}

func TestKafkaStaticMemberKeepsItsPartitionsAndFencesItsDouble(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.CreatePartitioned("orders", 4)
		a, b := s.KafkaMember("billing", kgo.InstanceID("a")), s.KafkaMember("billing", kgo.InstanceID("b"))
		s.AwaitShares(2, a, b)
		owned, _ := a.Assignment()
		_, revoked := b.Assignment()

		a.Close() // which for a static member is not leaving
		successor := s.KafkaMember("billing", kgo.InstanceID("a"))
		s.AwaitShares(2, successor, b)
		inherited, _ := successor.Assignment()
		_, revokedSince := b.Assignment()
		Want(t, "the heir's partitions", inherited, owned)
		Want(t, "what the other member gave up", revokedSince, revoked)

		double := JoinRequest(9, "billing", "")
		double.InstanceID, double.Protocols[0].Name = new("a"), kgo.CooperativeStickyBalancer().ProtocolName()
		Must(t, s.JoinError(double))
		successor.AwaitKafkaError(kerr.FencedInstanceID)
		successor.Close()

		left, err := s.KafkaAdmin().LeaveGroup(s.Context(), kadm.LeaveGroup("billing").InstanceIDs("a"))
		Must(t, errors.Join(err, left.Error()))
		s.AwaitShares(4, b)
	})
}

func TestKafkaGroupAsOperatorsSeeIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		const group = "billing.eu/west 1"
		s := StartNode(t)
		s.CreatePartitioned("orders", 1)
		s.Produce("orders", 0, "a")
		m, admin := s.KafkaMember(group), s.KafkaAdmin()
		m.Consume("a")
		s.Produce("orders", 0, "b", "c")

		d := s.DescribeGroup(group)
		Want(t, "members, lag and topics", fmt.Sprint(d.Online, d.Lag, d.Topics), "1 2 [orders]")
		Want(t, "the member", d.Members[0].Protocol+" "+d.Members[0].Subscriptions[0].Topic, "kafka orders")
		Want(t, "members in the list", ListAPI[api.GroupSummary](s.Server, "/groups", url.Values{})[0].Online, 1)
		Want(t, "it is online in the topic", s.DescribeTopic("orders").Groups[0].Online, true)
		lags, err := admin.Lag(s.Context(), group)
		Must(t, errors.Join(err, lags.Error()))
		Want(t, "Kafka's view", fmt.Sprint(lags[group].State, " ", lags[group].Lag.Total()), "Stable 2")

		reset := func() error {
			_, err := TryAPI[api.ResetResult](s.Server, http.MethodPost, api.GroupPath(group)+"/reset", nil, api.ResetRequest{Topic: "orders", To: "earliest"})
			return err
		}
		deleteOffset := func() error {
			deleted, err := admin.DeleteOffsets(s.Context(), group, kadm.TopicsSet{"orders": {0: {}}})
			return errors.Join(err, deleted.Error())
		}
		WantError(t, reset(), "cannot be reset while Kafka consumers are in it")
		_, err = TryAPI[api.GroupResult](s.Server, http.MethodDelete, api.GroupPath(group), nil, nil)
		WantError(t, err, "cannot be deleted while consumers are in it")
		_, err = admin.DeleteGroup(s.Context(), group)
		WantError(t, err, "NON_EMPTY_GROUP")
		WantError(t, deleteOffset(), "GROUP_SUBSCRIBED_TO_TOPIC")
		WantError(t, s.CommitRaw(CommitRequest(9, group, 0, 3, "")), "UNKNOWN_MEMBER_ID")
		WantCode(t, s.Call(PullRequest("orders", 0, 0, Fields{"consumerGroup": group})), remoting.InvalidParameter, "group name")

		m.Close()
		Must(t, reset())
		Want(t, "the offsets after a reset", s.KafkaOffsets(group), "0:0")
		Must(t, deleteOffset())
		Want(t, "the topic's groups", len(s.DescribeTopic("orders").Groups), 0)
		Must(t, s.CommitRaw(CommitRequest(9, group, 0, 3, "")))
		_, err = admin.DeleteGroup(s.Context(), group)
		Must(t, err)
		Want(t, "the offsets of a deleted group", s.KafkaOffsets(group), "")
		_, err = admin.DeleteGroup(s.Context(), group)
		WantError(t, err, "GROUP_ID_NOT_FOUND")
	})
}

func TestKafkaGroupRefusals(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t, func(cfg *node.Config) { cfg.DisableAutoCreateGroups = true })
		s.CreatePartitioned("orders", 1)
		s.KafkaMember("billing").AwaitKafkaError(kerr.GroupAuthorizationFailed)
		WantError(t, s.CommitRaw(CommitRequest(9, "billing", 0, 0, "")), "GROUP_AUTHORIZATION_FAILED")
		Eventually(t, "the refusal is in the audit log", func() bool { return len(s.Refusals("billing")) > 0 })
		WantText(t, s.Refusals("billing")[0].Message, "--auto-create-groups=false")

		const group = "billing.v2"
		CallAPI[api.GroupResult](s.Server, http.MethodPost, "/groups", api.NewGroup{Name: group})
		Must(t, s.CommitRaw(CommitRequest(9, group, 0, 0, strings.Repeat("m", 4096))))
		WantError(t, s.CommitRaw(CommitRequest(9, group, 0, 0, strings.Repeat("m", 4097))), "OFFSET_METADATA_TOO_LARGE")
		WantError(t, s.CommitRaw(CommitRequest(9, group, 1, 0, "")), "UNKNOWN_TOPIC_OR_PARTITION")
		for _, name := range []string{"", "a\nb", "\xff", strings.Repeat("g", 256)} {
			WantError(t, s.JoinError(JoinRequest(9, name, "")), "INVALID_GROUP_ID")
		}
		hasty := JoinRequest(9, group, "")
		hasty.SessionTimeoutMillis = 1000
		WantError(t, s.JoinError(hasty), "INVALID_SESSION_TIMEOUT")
		CallAPI[api.GroupResult](s.Server, http.MethodDelete, api.GroupPath(group), nil) // a refused join holds nothing

		WantError(t, s.Kafka(kgo.TransactionalID("payments")).BeginTransaction(), "UNSUPPORTED_VERSION")
		found := KafkaCall[*kmsg.FindCoordinatorResponse](s.Server, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "payments", CoordinatorType: 1})
		WantText(t, *found.ErrorMessage, "transactions are not supported")
	})
}

func TestKafkaGroupRequestsWorkInEveryVersion(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t).Server
		s.CreatePartitioned("orders", 1)
		s.Produce("orders", 0, Numbered("m", 20)...)
		served := map[kmsg.Key]int16{}
		for _, key := range KafkaCall[*kmsg.ApiVersionsResponse](s, &kmsg.ApiVersionsRequest{}).ApiKeys {
			served[kmsg.Key(key.ApiKey)] = key.MaxVersion
		}
		member := ""
		for round := range slices.Max([]int16{served[kmsg.JoinGroup], served[kmsg.OffsetCommit], served[kmsg.OffsetFetch]}) + 1 {
			v := func(key kmsg.Key) int16 { return min(round, served[key]) }
			check := func(what string, got ...any) func(wanted ...any) {
				return func(wanted ...any) {
					t.Helper()
					Want(t, fmt.Sprint(what, " in round ", round), fmt.Sprintln(got...), fmt.Sprintln(wanted...))
				}
			}
			found := KafkaCall[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{Version: v(kmsg.FindCoordinator), CoordinatorKey: "g", CoordinatorKeys: []string{"g"}})
			if round >= 4 {
				found.Host, found.Port = found.Coordinators[0].Host, found.Coordinators[0].Port
			}
			check("the coordinator", fmt.Sprint(found.Host, ":", found.Port))(s.KafkaAddr)

			joined := KafkaCall[*kmsg.JoinGroupResponse](s, JoinRequest(v(kmsg.JoinGroup), "g", member))
			member = joined.MemberID
			check("the join", joined.ErrorCode, joined.Generation, joined.LeaderID, *joined.Protocol, len(joined.Members))(0, round+1, member, "range", 1)
			share := fmt.Append(nil, "share ", round)
			synced := KafkaCall[*kmsg.SyncGroupResponse](s, &kmsg.SyncGroupRequest{
				Version: v(kmsg.SyncGroup), Group: "g", Generation: joined.Generation, MemberID: member,
				GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member, MemberAssignment: share}},
			})
			check("the sync", synced.ErrorCode, synced.MemberAssignment)(0, share)
			for stale, code := range []int16{0, kerr.IllegalGeneration.Code} {
				beat := &kmsg.HeartbeatRequest{Version: v(kmsg.Heartbeat), Group: "g", Generation: joined.Generation - int32(stale), MemberID: member}
				check("the heartbeat", KafkaCall[*kmsg.HeartbeatResponse](s, beat).ErrorCode)(code)
			}
			described := KafkaCall[*kmsg.DescribeGroupsResponse](s, &kmsg.DescribeGroupsRequest{Version: v(kmsg.DescribeGroups), Groups: []string{"g", "none"}}).Groups
			check("the description", described[0].State, described[0].Members[0].MemberAssignment, described[1].State, described[1].ErrorCode != 0)(
				"Stable", share, "Dead", round >= 6)

			Must(t, s.CommitRaw(CommitRequest(v(kmsg.OffsetCommit), "idle", 0, int64(round), string(share))))
			fetched := s.CommittedRaw(v(kmsg.OffsetFetch), "idle", 0)
			check("the offset", fetched.ErrorCode, fetched.Offset, *fetched.Metadata, s.CommittedRaw(v(kmsg.OffsetFetch), "g", 0).Offset)(0, round, string(share), -1)
			listed := KafkaCall[*kmsg.ListGroupsResponse](s, &kmsg.ListGroupsRequest{Version: v(kmsg.ListGroups), StatesFilter: []string{"stable"}}).Groups
			check("the list", listed[0].Group, listed[0].ProtocolType, len(listed) == 1)("g", "consumer", round >= 4)

			guest := KafkaCall[*kmsg.JoinGroupResponse](s, JoinRequest(4, "idle", "")).MemberID
			left := KafkaCall[*kmsg.LeaveGroupResponse](s, &kmsg.LeaveGroupRequest{
				Version: v(kmsg.LeaveGroup), Group: "idle", MemberID: guest, Members: []kmsg.LeaveGroupRequestMember{{MemberID: guest}},
			})
			deleted := KafkaCall[*kmsg.DeleteGroupsResponse](s, &kmsg.DeleteGroupsRequest{Version: v(kmsg.DeleteGroups), Groups: []string{"idle", "g"}}).Groups
			check("leaving and deleting", left.ErrorCode, deleted[0].ErrorCode, deleted[1].ErrorCode)(0, 0, kerr.NonEmptyGroup.Code)
		}
	})
}
