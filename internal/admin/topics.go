package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/refusal"
)

// Topic describes any topic that has a route, or returns nil. That includes every
// possible retry topic: a consumer that found none at first would not look again
// for 30 s.
func (a *Admin) Topic(name string) *catalog.Topic {
	group, ofGroup := catalog.OwningGroup(name)
	if !ofGroup {
		return a.catalog.Topic(name)
	}
	_, err := a.broker.Topic(name)
	if err != nil && (!strings.HasPrefix(name, catalog.RetryPrefix) || catalog.CheckGroupName(group) != nil) {
		return nil
	}
	queues := a.broker.GroupTopicQueues(name)
	return &catalog.Topic{Name: name, Placements: []catalog.Placement{
		{Broker: a.catalog.BrokerName(), ReadQueues: queues, WriteQueues: queues, Perm: catalog.PermRead | catalog.PermWrite},
	}}
}

// Topics returns the catalog's topics and the groups' own, by name.
func (a *Admin) Topics() []*catalog.Topic {
	topics := a.catalog.Topics()
	for _, name := range a.broker.GroupTopics() {
		if t := a.Topic(name); t != nil {
			topics = append(topics, t)
		}
	}
	slices.SortFunc(topics, func(a, b *catalog.Topic) int { return strings.Compare(a.Name, b.Name) })
	return topics
}

// PutTopic creates or updates a topic, and returns once that is in force on the broker.
func (a *Admin) PutTopic(by catalog.Origin, change catalog.TopicChange) error {
	if group, ofGroup := catalog.OwningGroup(change.Name); ofGroup {
		return a.putGroupTopic(by, group, change)
	}
	if _, err := a.catalog.PutTopic(by, change); err != nil {
		return err
	}
	return a.follow()
}

func (a *Admin) follow() error {
	if err := a.broker.FollowCatalog(); err != nil {
		return fmt.Errorf("the change is stored, and will take effect when the broker can write again: %w", err)
	}
	return nil
}

// putGroupTopic accepts only what a group's topic is anyway, which lets through
// the scripts that open a dead-letter topic for reading.
func (a *Admin) putGroupTopic(by catalog.Origin, group string, change catalog.TopicChange) error {
	queues := a.broker.GroupTopicQueues(change.Name)
	if differs(change.ReadQueues, queues) || differs(change.WriteQueues, queues) ||
		differs(change.Perm, catalog.PermRead|catalog.PermWrite) || differs(change.Ordered, false) || len(change.Attributes) > 0 {
		return refusal.Denied.Errorf("%s belongs to group %s and cannot be changed: it has %d read and write queues and permission 6",
			change.Name, group, queues)
	}
	_, err := a.broker.GroupTopic(by, change.Name)
	return err
}

func differs[T comparable](asked *T, is T) bool { return asked != nil && *asked != is }

// DeleteTopic deletes a topic with its messages and offsets.
func (a *Admin) DeleteTopic(by catalog.Origin, name string) error {
	if _, ofGroup := catalog.OwningGroup(name); ofGroup {
		return a.broker.DeleteGroupTopic(name)
	}
	if err := a.catalog.DeleteTopic(by, name); err != nil {
		return err
	}
	return a.follow()
}

// Queues returns the state of each of a topic's read and write queues.
func (a *Admin) Queues(by catalog.Origin, topic string) ([]broker.QueueState, error) {
	t, err := a.broker.Topic(topic)
	if err != nil {
		return nil, err
	}
	states := make([]broker.QueueState, max(t.ReadQueues, t.WriteQueues))
	for i := range states {
		if states[i], err = a.broker.Queue(by, broker.QueueName{Topic: topic, Index: int32(i)}); err != nil {
			return nil, err
		}
	}
	return states, nil
}
