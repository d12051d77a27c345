package admin

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/routing"
)

// checkGroupOrDeadLetters refuses a group that does not exist, unless it was deleted and left its dead letters.
func (a *Admin) checkGroupOrDeadLetters(group string) error {
	_, err := a.existingGroup(group)
	if topic := meta.DeadLetterPrefix + group; refusal.ReasonOf(err) == refusal.NoGroup && a.router.GroupTopicBrokers(topic)[topic] != nil {
		return nil
	}
	return err
}

// DeadLetters returns a page of a group's dead letters on one broker, or with "" on all, oldest first.
func (o *Operator) DeadLetters(
	ctx context.Context, group, onBroker string, from brokerrpc.Cursor, limit int,
) (p Page[brokerrpc.BrowsedMessage], err error) {
	if err := o.CheckDeadLetters(group); err != nil {
		return p, err
	}
	brokers, err := o.router.TargetBrokers("", onBroker)
	err = cmp.Or(err, o.checkGroupOrDeadLetters(group))
	if err != nil {
		return p, err
	}
	page, err := o.cfg.Searcher.DeadLetters(ctx, brokers, brokerrpc.DeadLettersRequest{Group: group, Cursor: from, Limit: limit})
	return Page[brokerrpc.BrowsedMessage]{Items: page.Messages, Total: page.Total, Next: page.Next.String()}, err
}

// resendDeadLetters carries out a resend; see [produce.Service.Resend]. If an offset has
// no dead letter, none is sent. If it fails or ctx ends midway, the result, the error
// and the audit log say how far it came.
func (a *Admin) resendDeadLetters(
	ctx context.Context, req catalog.Request, r brokerrpc.Resend, ends logEnds,
) (result brokerrpc.ResendResult, err error) {
	r.Offsets = slices.Compact(slices.Sorted(slices.Values(r.Offsets)))
	e := catalog.Event{Action: catalog.ResendGroup, Subject: r.Group}
	brokers, err := a.brokersOfResend(r)
	if err != nil {
		return result, a.record(req, e, err)
	}
	requestFor := func(broker string) brokerrpc.ResendRequest {
		return brokerrpc.ResendRequest{Resend: r, By: req.By, DryRun: req.DryRun != nil, End: ends.on(broker)}
	}
	for _, part := range brokerrpc.ResendDeadLetters.OnEach(ctx, a.rpc, brokers, requestFor) {
		did := part.Value
		result.Sent += did.Sent
		result.Skipped += did.Skipped
		result.Expired += did.Expired
		result.Warnings = brokerrpc.Union(result.Warnings, did.Warnings)
		err = cmp.Or(err, part.Err)
	}
	if reason := refusal.ReasonOf(err); reason == refusal.NoMessage || reason == refusal.Forbidden && result.Sent == 0 {
		return result, a.record(req, e, err)
	}
	e.Message = fmt.Sprintf("%d sent, %d skipped, %d expired", result.Sent, result.Skipped, result.Expired)
	if err != nil {
		err = fmt.Errorf("the resend stopped with %s: %w", e.Message, err)
		if result.Sent == 0 {
			return result, a.record(req, e, err)
		}
		e.Message = err.Error()
	}
	if r.All {
		e.Message += "; asked for all"
	} else {
		e.Message += "; " + a.router.PrefixBroker(brokers[0], "asked for offsets "+strings.Trim(fmt.Sprint(r.Offsets), "[]"))
	}
	if result.Sent == 0 {
		return result, nil
	}
	if unrecorded := a.record(req, e, nil); unrecorded != nil && err == nil {
		err = fmt.Errorf("%s: %w", e.Message, unrecorded)
	}
	return result, err
}

func (a *Admin) brokersOfResend(r brokerrpc.Resend) ([]string, error) {
	if r.All == (len(r.Offsets) > 0) {
		return nil, refusal.Invalid.Errorf("a resend takes either offsets or all")
	}
	brokers, err := a.router.TargetBrokers("", r.Broker)
	err = cmp.Or(err, a.checkGroupOrDeadLetters(r.Group))
	if err != nil || r.All || len(brokers) == 1 {
		return brokers, err
	}
	got, err := brokerrpc.ListGroupTopics.OnAll(context.Background(), a.rpc, brokers, meta.DeadLetterPrefix+r.Group).RequireAll()
	if refusal.ReasonOf(err) == refusal.NoTopic {
		return brokers[:1], nil // that broker will report that there are no dead letters
	} else if err == nil {
		_, err = routing.SingleBroker(got.Brokers(), "offsets of dead letters")
	}
	return got.Brokers(), err
}

// resentUntil returns the time up to which an earlier resend of a dead letter does not stop it from being resent.
func resentUntil(r *brokerrpc.ResendRequest) (millis int64) {
	switch {
	case !r.Again:
		return 0
	case r.End != nil:
		return r.End.Millis
	}
	return math.MaxInt64
}

func (a *Admin) serveResendDeadLetters(ctx context.Context, r brokerrpc.ResendRequest) (result brokerrpc.ResendResult, _ error) {
	leader, err := a.broker.Leader()
	if err != nil {
		return result, err
	}
	chosen, err := a.chooseDeadLetters(r)
	if err != nil {
		return result, err
	}
	var interrupted error
	offsets := func(yield func(int64) bool) {
		for offset := range chosen {
			interrupted = ctx.Err()
			if interrupted != nil || !yield(offset) {
				return
			}
		}
	}
	// Every dead letter is checked before any is sent, by the permission to the topic that it first came from.
	if caller := a.cfg.Authorizer.Trusted(r.By); r.DryRun || !caller.May(auth.Administer, "") {
		result.Resent, err = leader.Produce.DryRunResend(r.Group, offsets, resentUntil(&r), func(letter *broker.Stored) error {
			return caller.CheckUnnamed(auth.Subscribe, cmp.Or(string(letter.Header(message.RetryTopicHeader)), letter.TopicName))
		})
		err = cmp.Or(err, interrupted)
		if err != nil {
			return brokerrpc.ResendResult{}, err
		}
	}
	if !r.DryRun {
		result.Resent, err = leader.Produce.Resend(r.By, r.Group, offsets, resentUntil(&r))
	}
	if result.Sent > 0 {
		result.Warnings = a.retryWarnings(r.Group)
	}
	return result, cmp.Or(err, interrupted)
}

// chooseDeadLetters checks a resend, whose offsets must be sorted, and returns the offsets to send.
func (a *Admin) chooseDeadLetters(r brokerrpc.ResendRequest) (iter.Seq[int64], error) {
	q, err := a.broker.Query.DeadLetterQueue(r.Group)
	if err != nil {
		return nil, err
	}
	for _, offset := range r.Offsets {
		if !q.Has(offset) {
			has := fmt.Sprintf("they run from %d to %d", q.Min, q.Next-1)
			if q.Min == q.Next {
				has = "it has none"
			}
			return nil, refusal.NoMessage.Errorf("group %s has no dead letter at offset %d, so nothing was sent: %s", r.Group, offset, has)
		}
	}
	if !r.All {
		return slices.Values(r.Offsets), nil
	}
	end := q.Next
	if r.End != nil && q.Min < q.Next {
		end, err = a.broker.Topics.OffsetFrom(r.By, topics.QueueName{Topic: meta.DeadLetterPrefix + r.Group}, r.End.Position)
		if err != nil {
			return nil, err
		}
	}
	// A message that fails again meanwhile lands past this end, so the resend cannot loop for ever.
	return q.Offsets(q.Min, end), nil
}

func (a *Admin) retryWarnings(groupName string) []string {
	leader, err := a.broker.Leader()
	if err != nil {
		return nil
	}
	topic := meta.RetryPrefix + groupName
	reads := func(m *group.Member) bool {
		_, subscribes := m.Subscriptions[topic]
		return subscribes && !m.Broadcast
	}
	if slices.ContainsFunc(leader.Groups.Members(groupName), reads) {
		return nil
	}
	return []string{"no consumer reads " + topic + " now, so they wait there for a push consumer of the group"}
}
