package broker

import (
	"math"
	"slices"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/store"
)

// A reader has yet to read what matches its tags from its offset on.
//
// Only matching messages count. Some consumers never commit past the others, and
// would hold up a barrier or a shrink for ever.
type reader struct {
	offset int64
	tags   filter.Tags
}

// countUnread counts the live messages before an offset that any of the readers
// has yet to read. Once the count reaches enough, it may stop.
func (b *Broker) countUnread(id store.QueueID, before, enough int64, readers ...reader) (unread int64, err error) {
	q, err := b.store.Queue(id)
	if err != nil {
		return 0, err
	}
	// From where the first unfiltered reader is, there is nothing to look at.
	before = q.Clamp(before)
	from, allFrom := before, before
	for _, r := range readers {
		if from = min(from, q.Clamp(r.offset)); r.tags.All() {
			allFrom = min(allFrom, q.Clamp(r.offset))
		}
	}
	unread = before - allFrom
	var window []store.Entry
	for from < allFrom && unread < enough {
		window = slices.Grow(window[:0], 512)[:min(512, allFrom-from)]
		if window, q, err = b.store.Entries(id, from, window); err != nil {
			return 0, err
		}
		for _, e := range window {
			if slices.ContainsFunc(readers, func(r reader) bool { return from >= r.offset && r.tags.MayMatch(e.TagHash) }) {
				unread++
			}
			from++
		}
		from = max(from, q.Min)
	}
	return unread, nil
}

// A Backlog is what one group has yet to read.
type Backlog struct {
	Group     string
	Unread    int64
	Online    bool
	Broadcast bool
}

// groupsOf returns the groups that are owed a topic's messages: those that have a
// member reading it, and those that have offsets in it and were not deleted.
func (b *Broker) groupsOf(t *Topic) (groups []Backlog) {
	for _, name := range b.Readers(t.Name) {
		subscribes := func(m *Member) bool {
			_, ok := m.Subscriptions[t.Name]
			return ok
		}
		_, shared := b.groups.wants(name, t.Name)
		online := slices.ContainsFunc(b.groups.members(name), subscribes)
		if online || b.catalog.Group(name) != nil {
			groups = append(groups, Backlog{Group: name, Online: online, Broadcast: online && !shared})
		}
	}
	return groups
}

// readersOf returns how a group reads a queue. What a group that is offline wants
// is not known, so it is everything; broadcasting members count one by one, as far
// as they have been given messages.
func (b *Broker) readersOf(of Backlog, topic string, id store.QueueID) (readers []reader) {
	if !of.Broadcast {
		offset, _ := b.offset(store.GroupQueue{Group: of.Group, QueueID: id})
		tags, _ := b.groups.wants(of.Group, topic)
		return []reader{{offset, tags}}
	}
	b.groups.read(of.Group, func(g *group) {
		for s, m := range g.members {
			if sub, subscribes := m.Subscriptions[topic]; subscribes {
				readers = append(readers, reader{g.received[s][id], sub.Tags})
			}
		}
	})
	return readers
}

func (g *group) noteReceived(s *Session, id store.QueueID, offset int64) {
	if g.members[s] == nil {
		return
	}
	if g.received[s] == nil {
		g.received[s] = map[store.QueueID]int64{}
	}
	g.received[s][id] = offset
}

// Unread counts, in a topic's readable queues from an index up, the messages that
// some group has yet to read, and what each group has. If the topic has no group,
// all its messages are unread. With quick, a count only tells none from some.
func (b *Broker) Unread(t *Topic, fromQueue int32, quick bool) (total int64, groups []Backlog, err error) {
	enough := int64(math.MaxInt64)
	if quick {
		enough = 1
	}
	groups = b.groupsOf(t)
	for index := fromQueue; index < t.ReadQueues; index++ {
		id := store.QueueID{Topic: t.ID, Index: index}
		var all []reader
		for i := range groups {
			readers := b.readersOf(groups[i], t.Name, id)
			unread, err := b.countUnread(id, math.MaxInt64, enough, readers...)
			if err != nil {
				return 0, nil, err
			}
			groups[i].Unread += unread
			all = append(all, readers...)
		}
		if len(groups) == 0 {
			all = []reader{{}}
		}
		unread, err := b.countUnread(id, math.MaxInt64, enough, all...)
		if err != nil {
			return 0, nil, err
		}
		total += unread
	}
	return total, groups, nil
}

// Messages counts a topic's live messages.
func (b *Broker) Messages(t *Topic) (messages int64) {
	for index := range t.Span {
		q, _ := b.store.Queue(store.QueueID{Topic: t.ID, Index: index}) // a topic that is gone has none
		messages += q.Next - q.Min
	}
	return messages
}

// Usage gathers what the catalog needs to know to judge a change to a topic.
func (b *Broker) Usage(t *Topic) (u catalog.Usage, err error) {
	var groups []Backlog
	u.Unread, groups, err = b.Unread(t, 0, false)
	for _, g := range groups {
		u.Groups, u.GroupNames = u.Groups+1, append(u.GroupNames, g.Group)
		if g.Broadcast {
			u.Broadcasting = append(u.Broadcasting, g.Group)
		}
		if b.store.Orderly(g.Group, t.ID) {
			u.Orderly = append(u.Orderly, g.Group)
		}
	}
	return u, err
}
