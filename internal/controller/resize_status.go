package controller

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
)

// resizeStatus says what a topic's resize waits for, or returns nil if the topic has none on this node's
// broker. For quick, see [group.Manager.Unread].
func (c *controller) resizeStatus(t *meta.Topic, quick bool) (*brokerrpc.ResizeStatus, error) {
	p, _ := t.On(c.localBroker)
	if p.Resize == nil {
		return nil, nil
	}
	leader, err := c.broker.Leader()
	if err != nil {
		return nil, err
	}
	s := &brokerrpc.ResizeStatus{Resize: *p.Resize}
	s.SettlesAt = c.settlesAt(leader, t.Name, p.Resize)
	local, err := c.broker.Topics.Topic(t.Name)
	if err != nil {
		return s, err
	}
	if s.Phase == meta.SingleQueue && !s.AcceptReorder {
		s.StaleProducers = c.staleProducers(t, local, p.Resize)
		s.OldScheduled = c.hasOldScheduled(local)
	}
	s.Unread, s.HeldBy, err = leader.Groups.Unfinished(local, s.To.Read, quick)
	s.HeldBy = slices.DeleteFunc(s.HeldBy, func(b group.Backlog) bool { return b.Unread == 0 })
	s.Waiting = c.router.PrefixBroker(c.localBroker, c.describeWait(leader, t, local, s))
	return s, err
}

// settlesAt returns when clients will have acted on a resize's routes, or the zero time if they have.
func (c *controller) settlesAt(leader *broker.Leader, topic string, r *meta.Resize) time.Time {
	// A new leader starts the wait again. While the node was down, nobody could fetch a route. And until
	// their next heartbeats, it does not know which members broadcast or which tags they want.
	servingSince := leader.Expiry.ServingSince()
	if r.RoutesChangedAt.IsZero() && !r.StartedAt.Before(servingSince) {
		return time.Time{}
	}
	changes := []time.Time{r.RoutesChangedAt, servingSince}
	if r.Phase == meta.SingleQueue && !r.AcceptReorder {
		changes = append(changes, leader.Produce.LastStaleSend(topic))
	}
	latest := slices.MaxFunc(changes, time.Time.Compare)
	if c.settled(latest) {
		return time.Time{}
	}
	return latest.Add(c.cfg.Settle)
}

// describeWait puts a resize's status into a sentence for the operator.
func (c *controller) describeWait(leader *broker.Leader, t *meta.Topic, local *broker.Topic, s *brokerrpc.ResizeStatus) string {
	var waits []string
	if !s.SettlesAt.IsZero() {
		wait := fmt.Sprintf("old routes to age out (%v more)", s.SettlesAt.Sub(c.cfg.Now()).Round(time.Second))
		if stale := leader.Produce.LastStaleSend(t.Name); s.Phase == meta.SingleQueue && stale.Sub(s.RoutesChangedAt) > c.cfg.Settle {
			wait += ", since a producer still sends by the old one"
		}
		waits = append(waits, wait)
	}
	// Until routes have settled, it is no news that a producer has the old one.
	const override = " (--accept-reorder ends this wait)"
	if len(s.StaleProducers) > 0 && s.SettlesAt.IsZero() {
		waits = append(waits, "the producers at "+human.ListSome(s.StaleProducers)+" to fetch the new route"+override)
	}
	if s.OldScheduled {
		waits = append(waits, "the delayed and half messages that were sent by the old route"+override)
	}
	for _, b := range s.HeldBy {
		wait := fmt.Sprintf("group %s to read %d messages", b.Group, b.Unread)
		remark := c.describeBroadcasters(leader, b, local, s.To.Read)
		if remark == "" && !b.Online {
			remark = " (it is offline)"
		}
		waits = append(waits, wait+remark)
	}
	if len(s.HeldBy) == 0 && s.Unread > 0 {
		waits = append(waits, fmt.Sprintf("%d messages to be read or to expire (the topic has no group)", s.Unread))
	}
	if len(waits) == 0 {
		return "about to go on"
	}
	text := "waiting for " + strings.Join(waits, ", and for ")
	switch {
	case s.Sealed:
		text += "; the retiring partitions refuse Kafka producers meanwhile"
	case t.Kafka && s.Unread > 0:
		text += "; Kafka producers can write to the retiring partitions until running groups have nearly caught up"
	}
	return text
}

// describeBroadcasters returns a remark on why a group's broadcasting members have not finished the queues
// from fromQueue up, or "".
func (c *controller) describeBroadcasters(leader *broker.Leader, backlog group.Backlog, t *broker.Topic, fromQueue int32) string {
	offline := leader.Groups.OfflineBroadcasters(backlog.Group, t, fromQueue)
	switch {
	case len(offline) == 1:
		return fmt.Sprintf(" (its broadcasting member %s is offline)", offline[0])
	case len(offline) > 1:
		return fmt.Sprintf(" (its broadcasting members %s are offline)", human.ListSome(offline))
	case backlog.Broadcast:
		return " (a broadcasting member has not reported them as consumed)"
	}
	return ""
}
