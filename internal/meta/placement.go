package meta

import (
	"cmp"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A Placement is a topic's queues on one broker. Its JSON is part of the disk format.
type Placement struct {
	Broker      string  `json:"broker" row:"1"`
	ReadQueues  int32   `json:"read" row:"2"`
	WriteQueues int32   `json:"write" row:"3"`
	Perm        Perm    `json:"perm" row:"4"`
	Resize      *Resize `json:"resize,omitempty" row:"5"`

	// The rest is for a placement that is younger than its topic.

	// ID, unless 0, is the broker's id for the topic. The topic's own id would bring back the messages
	// of an earlier placement, if the broker was down while that was deleted.
	ID message.TopicID `json:"id,omitempty" row:"6"`
	// InitialGroups are the groups that were reading the topic. They read this placement from its start,
	// however long they are away.
	InitialGroups []string `json:"heirs,omitempty" row:"7"`
	// AnnouncedAt is set if a group was broadcasting; see [ReadQueuesAdded].
	AnnouncedAt time.Time `json:"announcedAt,omitzero" row:"8"`
	// Broadcasters are the broadcasting members that were reading the topic. They too read this
	// placement from its start.
	Broadcasters []Broadcaster `json:"broadcasters,omitempty" row:"9"`
	// FirstOffsets has, for each queue that took over a drained broker's partition, the offset at which the old queue ended.
	FirstOffsets map[int32]int64 `json:"firstOffsets,omitempty" row:"10"`
}

// A Broadcaster names a member that reads a topic in broadcast mode.
type Broadcaster struct {
	Group    string `json:"group" row:"1"`
	ClientID string `json:"clientId" row:"2"`
}

// Compare orders broadcasters by group, and then by client id.
func (b Broadcaster) Compare(other Broadcaster) int {
	return cmp.Or(cmp.Compare(b.Group, other.Group), cmp.Compare(b.ClientID, other.ClientID))
}

// Counts returns the counts that are in force.
func (p Placement) Counts() Counts { return Counts{p.ReadQueues, p.WriteQueues} }

// Target returns the counts that will be in force when any resize is over.
func (p Placement) Target() Counts {
	if p.Resize != nil {
		return p.Resize.To
	}
	return p.Counts()
}

// In reports whether a resize is in the given phase.
func (p Placement) In(phase Phase) bool { return p.Resize != nil && p.Resize.Phase == phase }

// TakesWrites reports whether the topic is writable on any broker.
func (t *Topic) TakesWrites() bool {
	return slices.ContainsFunc(t.Placements, func(p Placement) bool { return p.Perm.Has(PermWrite) })
}

// On returns the topic's placement on a broker. A nil topic has none.
func (t *Topic) On(broker string) (Placement, bool) {
	if t != nil {
		for _, p := range t.Placements {
			if p.Broker == broker {
				return p, true
			}
		}
	}
	return Placement{}, false
}

// Brokers names the brokers that hold the topic, in order.
func (t *Topic) Brokers() (names []string) {
	for _, p := range t.Placements {
		names = append(names, p.Broker)
	}
	return names
}

// ReadQueues counts the topic's read queues on all brokers.
func (t *Topic) ReadQueues() (queues int32) {
	for _, p := range t.Placements {
		queues += p.ReadQueues
	}
	return queues
}

// WriteQueues counts the topic's write queues on all brokers.
func (t *Topic) WriteQueues() (queues int32) {
	for _, p := range t.Placements {
		queues += p.WriteQueues
	}
	return queues
}

// UniformOn reports whether the topic is on each of some brokers, with the same permission
// and, once any resize is over, the same counts.
func (t *Topic) UniformOn(brokers []string) bool {
	first, _ := t.On(brokers[0])
	return !slices.ContainsFunc(brokers, func(name string) bool {
		p, placed := t.On(name)
		return !placed || p.Target() != first.Target() || p.Perm != first.Perm
	})
}

// WithPlacement returns a copy of the topic with a placement added, or replacing the one on that broker.
func (t *Topic) WithPlacement(p Placement) *Topic {
	changed := t.WithoutBroker(p.Broker)
	changed.Placements = append(changed.Placements, p)
	slices.SortFunc(changed.Placements, func(a, b Placement) int { return cmp.Compare(a.Broker, b.Broker) })
	return changed
}

// WithoutBroker returns a copy of the topic with no placement on a broker.
func (t *Topic) WithoutBroker(broker string) *Topic {
	changed := *t
	changed.Placements = slices.DeleteFunc(slices.Clone(t.Placements), func(p Placement) bool { return p.Broker == broker })
	return &changed
}

// Counts is how many queues a topic has on one broker.
type Counts struct {
	Read  int32 `json:"read" row:"1"`
	Write int32 `json:"write" row:"2"`
}

// Check refuses a count that is out of range. The topic's name is for the message.
func (c Counts) Check(topic string) error {
	check := func(use string, count int32) error {
		if count < 1 || count > MaxQueues {
			return refusal.Invalid.Errorf("topic %s cannot have %d %s queues: the count must be from 1 to %d", topic, count, use, MaxQueues)
		}
		return nil
	}
	return cmp.Or(check("write", c.Write), check("read", c.Read))
}
