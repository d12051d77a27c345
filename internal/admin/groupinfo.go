package admin

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/suggest"
)

// A GroupDetail is all that is known of a group.
type GroupDetail struct {
	*catalog.Group
	Members  []*broker.Member
	Problems []broker.Problem
	Topics   []string // that it has a place in, without its retry topic
	Queues   []QueueLag
	Backlog
}

// A Backlog is the messages past a group's offsets, whether or not it wants them.
type Backlog struct {
	Lag      int64
	OldestAt time.Time // when the first of them was stored; zero if there is none
}

// A QueueLag is a group's place in one queue.
type QueueLag struct {
	broker.Progress
	Backlog
}

// ListGroups returns a page of the groups.
func (a *Admin) ListGroups(by catalog.Origin, q Query) (Page[GroupDetail], error) {
	found := PageOf(q, a.catalog.UnsortedGroups(), func(g *catalog.Group) string { return g.Name })
	page := Page[GroupDetail]{Total: found.Total, Next: found.Next}
	for _, g := range found.Items {
		d, err := a.describeGroup(by, g)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, d)
	}
	return page, nil
}

// DescribeGroup describes a group that exists.
func (a *Admin) DescribeGroup(by catalog.Origin, name string) (GroupDetail, error) {
	g := a.catalog.Group(name)
	if g == nil {
		return GroupDetail{}, a.noSuchGroup(name)
	}
	return a.describeGroup(by, g)
}

func (a *Admin) describeGroup(by catalog.Origin, g *catalog.Group) (GroupDetail, error) {
	d := GroupDetail{Group: g, Members: a.broker.Members(g.Name), Problems: a.broker.Problems(g.Name)}
	for _, topic := range a.broker.TopicsOf(g.Name) {
		queues, err := a.lagIn(by, g.Name, topic)
		if refusal.ReasonOf(err) == refusal.NoTopic {
			continue // it was deleted a moment ago
		} else if err != nil {
			return d, err
		}
		if d.Queues = append(d.Queues, queues...); len(queues) > 0 && topic != catalog.RetryPrefix+g.Name {
			d.Topics = append(d.Topics, topic)
		}
	}
	for _, q := range d.Queues {
		if d.Lag += q.Lag; q.Lag > 0 && (d.OldestAt.IsZero() || q.OldestAt.Before(d.OldestAt)) {
			d.OldestAt = q.OldestAt
		}
	}
	return d, nil
}

func (a *Admin) lagIn(by catalog.Origin, group, topic string) ([]QueueLag, error) {
	progress, err := a.broker.Progress(group, topic)
	queues := make([]QueueLag, len(progress))
	for i, p := range progress {
		queues[i] = QueueLag{p, Backlog{Lag: p.State.Next - p.Committed}}
		if queues[i].Lag == 0 {
			continue
		}
		millis, err := a.broker.StoredAt(by, p.Queue, p.Committed)
		if err != nil {
			return nil, err
		}
		// If it has just expired, the next is at least as new as the queue's head was.
		queues[i].OldestAt = time.UnixMilli(max(millis, p.State.HeadTime))
	}
	return queues, err
}

func (a *Admin) noSuchGroup(name string) error {
	if err := catalog.CheckGroupName(name); err != nil {
		return err
	}
	var names []string
	for _, g := range a.catalog.UnsortedGroups() {
		names = append(names, g.Name)
	}
	return refusal.NoGroup.Errorf("group %s does not exist%s", name, suggest.DidYouMean(name, slices.Values(names)))
}
