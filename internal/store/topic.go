package store

import (
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
)

// Topics that the broker makes for itself are numbered from here, out of the way
// of the catalog's.
const firstLocalTopic message.TopicID = 1 << 62

// A Topic is what a broker needs to know of a topic. It is never changed, only
// replaced. Its JSON and its numbers are part of the disk format.
type Topic struct {
	// ID is the catalog's. To make a topic of the broker's own, leave it 0.
	ID          message.TopicID `json:"id" row:"1"`
	Name        string          `json:"name" row:"2"`
	Revision    uint64          `json:"revision,omitempty" row:"3"` // the catalog's
	ReadQueues  int32           `json:"read" row:"4"`
	WriteQueues int32           `json:"write" row:"5"`
	Readable    bool            `json:"readable,omitempty" row:"6"`
	Writable    bool            `json:"writable,omitempty" row:"7"`
	Retention   time.Duration   `json:"retention,omitempty" row:"8"`
	// SingleQueue stores every message in queue 0, whichever queue it was sent to.
	SingleQueue bool `json:"funnel,omitempty" row:"9"`
	// InitialGroups are groups that are given the start of each queue when the topic is made.
	InitialGroups []string `json:"heirs,omitempty" row:"10"`
	// SealedFrom, unless 0, is the first of the readable queues that refuse pinned batches.
	SealedFrom int32 `json:"sealedFrom,omitempty" row:"11"`
	// FirstOffsets has the offsets at which some queues start when they are added. InitialGroups are given those too.
	FirstOffsets map[int32]int64 `json:"firstOffsets,omitempty" row:"12"`
	// Broadcasters can be given when the topic is made. From then on the store keeps them.
	Broadcasters []*Broadcaster `json:"broadcasters,omitempty" row:"13,json"`

	// The store sets the rest. MaxQueuesEver counts the queues that a topic of this name has
	// ever had, and that clients with old routes may still name.
	MaxQueuesEver int32             `json:"span,omitempty" row:"14"`
	Barriers      []Barrier         `json:"barriers,omitempty" row:"15"` // oldest first
	Parents       []message.TopicID `json:"parents,omitempty" row:"16"`  // of a light message queue
}

// A Barrier cuts across a topic's queues where a single-queue phase began or ended, which is
// where a key's messages may change queues. To keep their order, a group must
// finish all that is before it, in every queue, before it reads anything after.
type Barrier struct {
	Revision uint64  `json:"revision" row:"1"` // of the change that made it
	Ends     []int64 `json:"ends" row:"2"`
}

// End returns a queue's first offset after the barrier.
func (b Barrier) End(index int32) int64 {
	if int(index) < len(b.Ends) {
		return b.Ends[index]
	}
	return 0
}

// Local reports whether the broker made the topic for itself.
func (t *Topic) Local() bool { return t.ID >= firstLocalTopic }

// LiveQueues counts the queues that take messages. A queue that cannot be read
// takes none, or they would be stranded.
func (t *Topic) LiveQueues() int32 { return min(t.ReadQueues, t.WriteQueues) }

// checkPinned returns why a pinned batch cannot be stored in a queue, or nil.
func (t *Topic) checkPinned(index int32) error {
	switch {
	case index < 0 || index >= t.ReadQueues:
		return ErrQueueRetired
	case t.SealedFrom != 0 && index >= t.SealedFrom:
		return ErrQueueSealed
	}
	return nil
}

type topic struct {
	*Topic `row:"1"`
	// Starts has the queues' first offsets: where a deleted topic of this name ended, or a partition
	// that moved here. Queues past its length start at 0.
	Starts    []int64  `json:"starts,omitempty" row:"2"`
	Skipped   int64    `json:"skipped,omitempty" row:"3"` // the [queueRow.skipped] of a queue that is not yet used
	Scheduled [2]int64 `json:"waiting,omitzero" row:"4"`  // its scheduled records, by [ScheduleKind]
	taken     Counts   // see [TopicCounts]
	queues    []*queue // nil until first used
	groups    map[string]*groupOffsets
	watches   watchList
}

// A deletedTopic is what is left of a deleted topic. Running clients know a topic by
// name and keep their offsets, so its successor's queues start where its own ended.
type deletedTopic struct {
	Ends      []int64 `json:"ends"`
	DeletedAt int64   `json:"deletedAt"`         // Unix milliseconds
	Skipped   int64   `json:"skipped,omitempty"` // the least [queueRow.skipped] of its queues
}

// A deletedTopic older than deletedTopicLife is forgotten with a change to some topic, at most once
// in deletedTopicSweep, and not while expiry is paused.
const (
	deletedTopicLife  = 30 * 24 * time.Hour
	deletedTopicSweep = 24 * time.Hour
)

// Topic returns a topic, or nil.
func (s *Store) Topic(name string) *Topic {
	s.namesMu.RLock()
	defer s.namesMu.RUnlock()
	return s.names[name]
}

// TopicByID returns a topic, or nil.
func (s *Store) TopicByID(id message.TopicID) *Topic {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.topics[id]; t != nil {
		return t.Topic
	}
	return nil
}

// Topics returns every topic, in no order.
func (s *Store) Topics() []*Topic {
	s.namesMu.RLock()
	defer s.namesMu.RUnlock()
	return slices.AppendSeq(make([]*Topic, 0, len(s.names)), maps.Values(s.names))
}

// CatalogRevision returns how far the topics reflect the catalog.
func (s *Store) CatalogRevision() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.meta.CatalogRevision
}

// TopicChanges is the body of a command. Drops come first.
type TopicChanges struct {
	Drop            []string `json:"drop,omitempty"` // with their messages, offsets and locks
	Put             []Topic  `json:"put,omitempty"`
	AddLight        []string `json:"addLight,omitempty"`  // light message queues, unless they exist
	DropLight       []string `json:"dropLight,omitempty"` // unless they are in use
	At              int64    `json:"at"`                  // Unix milliseconds
	CatalogRevision uint64   `json:"catalogRevision,omitempty"`
	// Closed closes the catalog's topics to producers. It takes effect only with a newer CatalogRevision, or with Reconciles.
	Closed bool `json:"closed,omitempty"`
	// Reconciles is what [Store.Unreconciled] returned, and says that every topic is again as the catalog has it.
	Reconciles command.Position `json:"reconciles,omitempty"`
	// BinaryRows says that the cluster is at version 2, so that checkpoints may have binary rows.
	BinaryRows bool `json:"binaryRows,omitempty"`
}

// ChangeTopics creates, updates and deletes topics.
func (s *Store) ChangeTopics(changes TopicChanges) error {
	return s.commitJSON(changeTopicsType, changes)
}

func (s *Store) applyTopicChanges(changes TopicChanges) {
	s.namesMu.Lock()
	defer s.namesMu.Unlock()
	s.unsaved.topicRows.binary = s.unsaved.topicRows.binary || changes.BinaryRows
	for _, name := range changes.Drop {
		s.dropTopic(name, changes.At)
	}
	for _, name := range changes.DropLight {
		if t := s.names[name]; t != nil && s.topics[t.ID].unused() {
			s.dropTopic(name, changes.At)
		}
	}
	for _, name := range changes.AddLight {
		s.addLightQueue(name, changes.At)
	}
	for _, t := range changes.Put {
		s.putTopic(t, changes.At)
	}
	if changes.At-s.meta.DeletedTopicsSweptAt >= deletedTopicSweep.Milliseconds() && len(s.meta.Expiry.Pauses) == 0 {
		s.meta.DeletedTopicsSweptAt = changes.At
		s.forgetDeletedTopics(changes.At - deletedTopicLife.Milliseconds())
	}
	if changes.CatalogRevision > s.meta.CatalogRevision {
		s.meta.CatalogRevision, s.meta.Closed = changes.CatalogRevision, changes.Closed
	}
	if changes.Reconciles != 0 && changes.Reconciles == s.meta.Salvage.first() {
		s.meta.Salvage, s.meta.Closed = salvageState{}, changes.Closed
	}
}

func (s *Store) putTopic(spec Topic, at int64) {
	old := s.names[spec.Name]
	switch {
	case spec.ID == 0 && old != nil:
		spec.ID = old.ID
	case spec.ID == 0:
		spec.ID = firstLocalTopic + message.TopicID(s.meta.LocalTopics)
		s.meta.LocalTopics++
	case old != nil && old.ID != spec.ID:
		s.dropTopic(spec.Name, at)
	}
	t, initialGroups := s.topics[spec.ID], spec.InitialGroups
	if t != nil {
		initialGroups, spec.Broadcasters = nil, t.Broadcasters
		delete(s.names, t.Name) // a topic that salvage made is about to get its own name
	} else {
		t = &topic{Topic: &Topic{}, Skipped: s.skippedOfNew(&spec)}
		if g := s.deletedTopics[spec.Name]; g != nil {
			t.Starts, t.MaxQueuesEver = g.Ends, int32(len(g.Ends))
			t.Skipped = min(t.Skipped, g.Skipped)
			s.setDeletedTopic(spec.Name, nil)
		}
		s.topics[spec.ID] = t
	}
	s.startMovedQueues(t, &spec)
	spec.InitialGroups, spec.FirstOffsets = nil, nil
	spec.Broadcasters = t.withNewQueues(spec.Broadcasters, spec.ReadQueues)
	spec.MaxQueuesEver = max(t.MaxQueuesEver, spec.ReadQueues, spec.WriteQueues)
	spec.Parents = t.Parents
	spec.Barriers = slices.DeleteFunc(slices.Clone(t.Barriers), t.expiredUpTo)
	if spec.SingleQueue != t.SingleQueue {
		spec.Barriers = append(spec.Barriers, Barrier{spec.Revision, t.ends()})
	}
	for index := t.ReadQueues; index < min(spec.ReadQueues, t.MaxQueuesEver); index++ {
		s.reopenQueue(t, index)
	}
	t.Topic, s.names[spec.Name] = &spec, &spec
	for _, group := range initialGroups {
		c := s.changeOffsets(group, t, 0)
		for index := range t.ReadQueues {
			c.Offsets = put(c.Offsets, index, t.state(index).Next)
		}
	}
	s.unsaved.addTopic(spec.ID)
	t.watches.wakeAll()
}

// startMovedQueues sets the first offsets of the queues that a topic gains, and gives its groups an
// offset there. A queue that the topic has had before keeps its own offsets.
func (s *Store) startMovedQueues(t *topic, spec *Topic) {
	if len(spec.FirstOffsets) == 0 || spec.ReadQueues <= t.ReadQueues || t.ID == 0 {
		return
	}
	starts := make([]int64, max(t.MaxQueuesEver, spec.ReadQueues))
	copy(starts, t.Starts)
	for index := t.MaxQueuesEver; index < spec.ReadQueues; index++ {
		starts[index] = spec.FirstOffsets[index]
	}
	t.Starts = starts
	for _, group := range slices.Concat(spec.InitialGroups, slices.Collect(maps.Keys(t.groups))) {
		for index := t.ReadQueues; index < spec.ReadQueues; index++ {
			if _, moved := spec.FirstOffsets[index]; moved {
				c := s.changeOffsets(group, t, 0)
				c.Offsets = put(c.Offsets, index, t.state(index).Next)
			}
		}
	}
}

// reopenQueue gives an offset in a retired queue to the groups that began without the queue.
// Left to choose, they would skip what comes next, or read what is there out of order.
func (s *Store) reopenQueue(t *topic, index int32) {
	for group, c := range t.groups {
		if _, placed := c.Offsets[index]; !placed && len(c.Offsets) > 0 {
			c.Offsets[index] = t.state(index).Next
			s.unsaved.addGroup(t.ID, group)
		}
	}
}

func (s *Store) dropTopic(name string, at int64) {
	spec := s.names[name]
	if spec == nil {
		return
	}
	t := s.topics[spec.ID]
	if t.Light() {
		s.lightQueues.Add(-1)
	}
	if skipped := t.leastSkipped(); !t.Light() || t.state(0).Next > 0 || skipped < 0 {
		s.setDeletedTopic(name, &deletedTopic{Ends: t.ends(), DeletedAt: at, Skipped: skipped})
	}
	for group := range t.groups {
		s.dropGroup(group, t)
	}
	s.meta.Orphans += t.Scheduled[Delayed] + t.Scheduled[HalfMessage]
	delete(s.topics, spec.ID)
	delete(s.names, name)
	s.unsaved.addTopic(spec.ID)
	t.watches.wakeAll()
}

func (t *topic) ends() []int64 {
	ends := make([]int64, t.MaxQueuesEver)
	for i := range t.MaxQueuesEver {
		ends[i] = t.state(i).Next
	}
	return ends
}

// expiredUpTo reports whether no message is left before a barrier.
func (t *topic) expiredUpTo(b Barrier) bool {
	for i, end := range b.Ends {
		if t.state(int32(i)).Count(0, end) > 0 {
			return false
		}
	}
	return true
}

func (s *Store) setDeletedTopic(name string, g *deletedTopic) {
	s.deletedTopics[name] = g
	if g == nil {
		delete(s.deletedTopics, name)
	}
	s.unsaved.addDeletedTopic(name)
}

func (s *Store) forgetDeletedTopics(before int64) {
	for name, g := range s.deletedTopics {
		if g.DeletedAt < before {
			s.setDeletedTopic(name, nil)
		}
	}
}
