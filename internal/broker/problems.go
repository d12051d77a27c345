package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/catalog"
)

// The kinds of [Problem].
const (
	SubscriptionConflict = "subscription-conflict"
	DifferentTopics      = "different-topics"
	DuplicateClientID    = "duplicate-client-id"
	IdleMembers          = "idle-members"
)

// A Problem is something about a group's members that its operator should know.
type Problem struct {
	Kind    string
	Topic   string   // "" if it concerns none
	Clients []string // by id
	Text    string   // names the clients, and says what follows from it
}

// Problems returns what is amiss among a group's members now.
func (b *Broker) Problems(group string) (problems []Problem) {
	// Broadcasting members share nothing, so they cannot get in each other's way.
	members := slices.DeleteFunc(b.groups.members(group), func(m *Member) bool { return m.Broadcast })
	addresses, topics := map[string][]string{}, map[string]bool{}
	for _, m := range members {
		addresses[m.ClientID] = append(addresses[m.ClientID], m.Address)
		for topic := range m.Subscriptions {
			topics[topic] = !strings.HasPrefix(topic, catalog.RetryPrefix)
		}
	}
	ids := slices.Sorted(maps.Keys(addresses))
	for _, id := range ids {
		if len(addresses[id]) > 1 {
			problems = append(problems, Problem{DuplicateClientID, "", []string{id}, fmt.Sprintf(
				"the client id %s is in use from %s; they read the same queues, so each message is handled more than once",
				id, nameSome(addresses[id]))})
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		if topics[topic] {
			problems = append(problems, b.topicProblems(group, topic, members, ids)...)
		}
	}
	return problems
}

func (b *Broker) topicProblems(group, topic string, members []*Member, ids []string) (problems []Problem) {
	var with, without []string
	byFilter := map[string][]string{}
	for _, m := range members {
		if sub, subscribes := m.Subscriptions[topic]; subscribes {
			with = append(with, m.ClientID)
			byFilter[sub.Tags.String()] = append(byFilter[sub.Tags.String()], m.ClientID)
		} else {
			without = append(without, m.ClientID)
		}
	}
	if len(byFilter) > 1 {
		var wishes []string
		for _, tags := range slices.Sorted(maps.Keys(byFilter)) {
			wishes = append(wishes, fmt.Sprintf("%.200q by %s", tags, nameSome(byFilter[tags])))
		}
		effect := "a queue is held at a message that its reader would drop and another member wants"
		if b.catalog.GroupSettings(group).SkipConflicts {
			effect = "a message that its queue's reader does not want is skipped"
		}
		problems = append(problems, Problem{SubscriptionConflict, topic, with, fmt.Sprintf(
			"members subscribe to %s differently: %s; %s", topic, nameSome(wishes), effect)})
	}
	if len(without) > 0 {
		problems = append(problems, Problem{DifferentTopics, topic, without, fmt.Sprintf(
			"%s is not subscribed to by %s; the queues that fall to them are not read", topic, nameSome(without))})
	}
	// The clients' default is to deal the queues out in the order of their ids.
	if t := b.store.Topic(topic); t != nil && len(ids) > int(t.ReadQueues) {
		idle := ids[t.ReadQueues:]
		problems = append(problems, Problem{IdleMembers, topic, idle, fmt.Sprintf(
			"%s has %d queues for %d members, which leaves none for %s", topic, t.ReadQueues, len(ids), nameSome(idle))})
	}
	return problems
}

func nameSome(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// logProblems logs each problem when it appears.
func (b *Broker) logProblems() {
	var names []string
	b.groups.mu.Lock()
	for name, g := range b.groups.byName {
		if g.unreviewed {
			names, g.unreviewed = append(names, name), false
		}
	}
	b.groups.mu.Unlock()

	for _, name := range names {
		problems, current := b.Problems(name), map[string]bool{}
		for _, p := range problems {
			current[p.Text] = true
		}
		var logged map[string]bool
		b.groups.update(name, func(g *group) { logged, g.logged = g.logged, current })
		for _, p := range problems {
			if !logged[p.Text] {
				b.cfg.Logger.Warn(p.Text, "group", name, "problem", p.Kind)
			}
		}
	}
}
