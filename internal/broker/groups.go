package broker

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// memberTimeout is four missed heartbeats.
const memberTimeout = 120 * time.Second

// groups is what the broker knows, in memory only, of the groups that have members.
type groups struct {
	mu     sync.RWMutex // guards byName, every group, and every Session.joined
	byName map[string]*group
}

type group struct {
	members map[*Session]*Member // never empty
	resets  map[store.QueueID]*reset
	pulled  map[store.QueueID]int64 // where the last pull of each queue ended
	fetched meter
}

// join reports whether the group's queues have to be divided again.
func (gs *groups) join(name string, s *Session, m *Member) (changed bool, err error) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if _, joined := s.joined[name]; !joined && len(s.joined) == maxGroupsPerSession {
		return false, refusal.Busy.Errorf("this connection is in %d groups, which is the limit", maxGroupsPerSession)
	}
	g := gs.byName[name]
	if g == nil {
		g = &group{members: map[*Session]*Member{}, resets: map[store.QueueID]*reset{}, pulled: map[store.QueueID]int64{}}
		g.fetched.sample(m.seenAt)
		gs.byName[name] = g
	}
	if s.joined == nil {
		s.joined = map[string]struct{}{}
	}
	old := g.members[s]
	g.members[s], s.joined[name] = m, struct{}{}
	sameTopics := func(Subscription, Subscription) bool { return true }
	return old == nil || old.ClientID != m.ClientID || !maps.EqualFunc(old.Subscriptions, m.Subscriptions, sameTopics), nil
}

// leave returns the groups that were left.
func (gs *groups) leave(s *Session, chosen func(group string) bool) (left []string) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for name := range s.joined {
		if chosen(name) {
			gs.remove(name, s)
			left = append(left, name)
		}
	}
	return left
}

func (gs *groups) remove(name string, s *Session) {
	delete(s.joined, name)
	g := gs.byName[name]
	if delete(g.members, s); len(g.members) == 0 {
		delete(gs.byName, name)
	}
}

// sweep drops the members that have gone silent, and returns their groups.
func (gs *groups) sweep(now time.Time) (changed []string) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for name, g := range gs.byName {
		g.fetched.sample(now)
		for s, m := range g.members {
			if now.Sub(m.seenAt) >= memberTimeout {
				gs.remove(name, s)
				changed = append(changed, name)
			}
		}
	}
	return slices.Compact(changed)
}

func (gs *groups) member(name string, s *Session) *Member {
	gs.mu.RLock()
	defer gs.mu.RUnlock()
	if g := gs.byName[name]; g != nil {
		return g.members[s]
	}
	return nil
}

func (gs *groups) members(name string) []*Member {
	gs.mu.RLock()
	defer gs.mu.RUnlock()
	g := gs.byName[name]
	if g == nil {
		return nil
	}
	return slices.SortedFunc(maps.Values(g.members), func(a, b *Member) int {
		return cmp.Or(cmp.Compare(a.ClientID, b.ClientID), cmp.Compare(a.Address, b.Address))
	})
}

// subscribers names the groups with a member that subscribes to a topic.
func (gs *groups) subscribers(topic string) (names []string) {
	gs.mu.RLock()
	defer gs.mu.RUnlock()
	for name, g := range gs.byName {
		for _, m := range g.members {
			if _, subscribes := m.Subscriptions[topic]; subscribes {
				names = append(names, name)
				break
			}
		}
	}
	return names
}

func (gs *groups) notePull(q store.GroupQueue, next int64, messages int) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if g := gs.byName[q.Group]; g != nil {
		g.pulled[q.QueueID] = next
		g.fetched.add(messages)
	}
}

func (gs *groups) pulled(q store.GroupQueue) int64 {
	gs.mu.RLock()
	defer gs.mu.RUnlock()
	if g := gs.byName[q.Group]; g != nil {
		return g.pulled[q.QueueID]
	}
	return 0
}

// GroupTraffic measures what a group has fetched since it last had no members.
func (b *Broker) GroupTraffic(name string) Traffic {
	b.groups.mu.RLock()
	defer b.groups.mu.RUnlock()
	if g := b.groups.byName[name]; g != nil {
		return g.fetched.read(b.cfg.Now())
	}
	return Traffic{}
}
