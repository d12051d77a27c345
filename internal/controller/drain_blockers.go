package controller

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// maxDrainBlockers is more than are ever shown.
const maxDrainBlockers = 100

func (c *controller) serveListDrainBlockers(ctx context.Context, _ struct{}) ([]string, error) {
	return c.drainBlockers(ctx, maxDrainBlockers, anyBacklog)
}

func anyBacklog(group.Backlog) bool { return true }

func offlineBacklog(b group.Backlog) bool { return !b.Online }

// drainBlockers describes what would be lost with this node's broker, and stops once it has about limit
// entries. Each entry begins with its count of messages, which callers parse. A group's backlog is listed
// only if blocks returns true for it.
func (c *controller) drainBlockers(ctx context.Context, limit int, blocks func(group.Backlog) bool) (blockers []string, err error) {
	leader, err := c.broker.Leader()
	if err != nil {
		return nil, err
	}
	for _, t := range c.router.LocalTopics() {
		found, err := c.drainBlockersIn(ctx, t, blocks)
		err = cmp.Or(ctx.Err(), err)
		if err != nil && refusal.ReasonOf(err) != refusal.NoTopic {
			return nil, err
		}
		blockers = append(blockers, found...)
		if len(blockers) >= limit {
			return blockers, nil
		}
	}
	if unread := leader.Groups.UnreadLight(); unread > 0 {
		blockers = append(blockers, fmt.Sprintf("%d messages in light queues", unread))
	}
	return blockers, ctx.Err()
}

// drainBlockersIn is drainBlockers for one topic.
func (c *controller) drainBlockersIn(ctx context.Context, topic *meta.Topic, blocks func(group.Backlog) bool) (blockers []string, err error) {
	leader, err := c.broker.Leader()
	if err != nil {
		return nil, err
	}
	if groupName, dead := strings.CutPrefix(topic.Name, meta.DeadLetterPrefix); dead {
		dryRun := brokerrpc.ResendRequest{Resend: brokerrpc.Resend{Group: groupName, All: true}, By: systemOrigin, DryRun: true}
		unsent, err := brokerrpc.ResendDeadLetters.On(ctx, c.rpc, c.localBroker, dryRun)
		if unsent.Sent > 0 {
			blockers = []string{fmt.Sprintf("%d dead letters of group %s that were never sent again", unsent.Sent, groupName)}
		}
		return blockers, err
	}
	t, err := c.broker.Topics.Topic(topic.Name)
	if err != nil {
		return nil, err
	}
	if waiting := brokerrpc.CountsOf(c.broker, t.Name).Waiting; waiting > 0 {
		blockers = append(blockers, fmt.Sprintf("%d delayed and half messages of %s", waiting, t.Name))
	}
	unread, groups, err := leader.Groups.Unfinished(t, 0, false)
	for _, g := range groups {
		if g.Unread > 0 && blocks(g) {
			backlog := fmt.Sprintf("%d messages of %s that group %s has yet to read", g.Unread, t.Name, g.Group)
			blockers = append(blockers, backlog+c.describeBroadcasters(leader, g, t, 0))
		}
	}
	// Traces and replies are kept for no particular reader, so of the system's topics only the undecided
	// transactions block.
	if len(groups) == 0 && unread > 0 && (!topic.System || t.Name == meta.UndecidedTopic) {
		blockers = append(blockers, fmt.Sprintf("%d messages of %s, which no group reads", unread, t.Name))
	}
	return blockers, err
}
