package catalog

import (
	"slices"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
)

// totals counts the users' topics and their queues, as they will be once any resize is over.
type totals struct {
	topics    int64
	queues    int64 // write queues
	allQueues int64 // the queues that are read or written
}

func (sum *totals) replace(old, t *meta.Topic) {
	sum.add(old, -1)
	sum.add(t, 1)
}

func (sum *totals) add(t *meta.Topic, sign int64) {
	if t == nil || t.System {
		return
	}
	sum.topics += sign
	for _, p := range t.Placements {
		sum.queues += sign * int64(p.Target().Write)
		sum.allQueues += sign * int64(max(p.Target().Read, p.Target().Write))
	}
}

// A topicIndex answers, without a scan, what admission asks about all topics.
type topicIndex struct {
	totals   totals
	resizing map[string]*meta.Topic
	byID     map[message.TopicID]*meta.Topic
	names    plan.NameIndex
}

func newTopicIndex() topicIndex {
	return topicIndex{resizing: map[string]*meta.Topic{}, byID: map[message.TopicID]*meta.Topic{}}
}

func (x *topicIndex) replace(name string, old, t *meta.Topic) {
	if old != nil {
		delete(x.byID, old.ID)
	}
	if t != nil {
		t.Name = name // one copy of it will do
		x.byID[t.ID] = t
	}
	x.totals.replace(old, t)
	delete(x.resizing, name)
	if t != nil && slices.ContainsFunc(t.Placements, func(p meta.Placement) bool { return p.Resize != nil }) {
		x.resizing[name] = t
	}
	x.names.Set(name, t)
}
