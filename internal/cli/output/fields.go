package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/human"
)

// A Field is a name and a value as people read them; "" is unset.
type Field struct{ Name, Value string }

// TopicFields lists a topic's settings.
func TopicFields(t *api.Topic) []Field {
	queues, alike := PerBroker(t, queuesText)
	if alike && len(t.Placements) > 1 {
		queues += " on each broker"
	}
	permission, _ := PerBroker(t, func(p api.Placement) string { return human.FormatPermission(p.Permission) })
	return []Field{
		{"Brokers", strings.Join(BrokersOf(t), ", ")}, {"Queues", queues}, {"Permission", permission}, {"Ordered", YesNo(t.Ordered)},
		{"Retention", t.Retention.String()}, {"Owner", t.Owner}, {"Description", t.Description},
		{"Labels", Pairs(t.Labels)}, {"Attributes", Pairs(t.Attributes)}, {"Likely typo of", t.LikelyTypoOf},
	}
}

func queuesText(p api.Placement) string {
	text := func(c api.Counts) string {
		return If(c.Queues == c.ReadQueues, fmt.Sprint(c.Queues), fmt.Sprintf("%d write, %d read", c.Queues, c.ReadQueues))
	}
	if r := p.Resize; r != nil {
		return fmt.Sprintf("%s (%s on the way to %s)", text(p.Counts), r.Phase, text(r.To))
	}
	return text(p.Counts)
}

// GroupFields lists a group's settings.
func GroupFields(g *api.Group) []Field {
	return []Field{
		{"Paused", YesNo(!g.Consume)}, {"May broadcast", YesNo(g.Broadcast)}, {"Notify members", YesNo(g.Notify)},
		{"Skip conflicts", YesNo(g.SkipConflicts)}, {"Retry queues", fmt.Sprint(g.RetryQueues)}, {"Max retries", fmt.Sprint(g.MaxRetries)},
	}
}

// BrokersOf names the brokers that a topic is placed on.
func BrokersOf(t *api.Topic) (names []string) {
	for _, p := range t.Placements {
		names = append(names, p.Broker)
	}
	return names
}

// PerBroker describes a topic's placements: in one text if they are alike, and otherwise each with its broker.
func PerBroker(t *api.Topic, text func(api.Placement) string) (_ string, alike bool) {
	var texts, named []string
	for _, p := range t.Placements {
		texts, named = append(texts, text(p)), append(named, text(p)+" on "+p.Broker)
	}
	if len(slices.Compact(texts)) > 1 {
		return strings.Join(named, ", "), false
	}
	return cmp.Or(texts...), true
}

// PermissionFields lists a user's permissions, each with its patterns.
func PermissionFields(u *api.User) []Field {
	list := func(patterns []string) string { return strings.Join(patterns, ",") }
	return []Field{
		{"Publish", list(u.Publish)}, {"Subscribe", list(u.Subscribe)}, {"Manage", list(u.Manage)},
		{"Groups", list(u.Groups)}, {"Manage groups", list(u.ManageGroups)},
	}
}

// UserFields lists a user's settings and permissions.
func UserFields(u *api.User) []Field {
	return append([]Field{{"Role", u.Role}, {"Has password", YesNo(u.HasPassword)}}, PermissionFields(u)...)
}
