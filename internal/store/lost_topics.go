package store

import (
	"fmt"
	"math"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	rules "github.com/gantrymq/gantry/internal/meta"
)

// NamelessPrefix begins the name of a topic of which the store knows only the id, until the catalog gives it its own.
const NamelessPrefix = "%SALVAGED%"

// Unreconciled is 0 unless the log was damaged, and the topics have not been copied from the catalog anew since.
func (s *Store) Unreconciled() command.Position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.meta.Salvage.first()
}

// assumeLostChanges makes a topic take a record that follows a filler. The record was checked when it was
// proposed, so if its topic would refuse it now, the filler probably stands for a change to that topic.
func (s *Store) assumeLostChanges(r *recordCommand, pinned bool) {
	if !s.meta.Salvage.Unknown || uint32(r.Queue) >= rules.MaxQueues || r.Topic == 0 || r.Topic >= firstLightTopic {
		return
	}
	s.namesMu.Lock()
	defer s.namesMu.Unlock()
	if s.topics[r.Topic] == nil {
		s.addNamelessTopic(r.Topic)
	}
	t := s.topics[r.Topic]
	refused := s.checkTopic(t, r.Queue, r.Options.Releases != 0, pinned) != nil
	if t.Local() || !refused && r.Queue < t.MaxQueuesEver {
		return
	}
	spec := *t.Topic
	spec.ReadQueues, spec.WriteQueues = max(spec.ReadQueues, r.Queue+1), max(spec.WriteQueues, r.Queue+1)
	spec.Writable, spec.SealedFrom, s.meta.Closed = true, 0, false
	s.putTopic(spec, r.StoredAt)
}

// addNamelessTopic makes a topic of which only the id is known. The catalog will give it its name. Nothing can
// say whose a retry or dead-letter topic was, so its messages are kept as the dead letters of no real group.
func (s *Store) addNamelessTopic(id message.TopicID) {
	spec := Topic{ID: id, ReadQueues: 1, WriteQueues: 1, Readable: true, Writable: true}
	if spec.Local() {
		spec.Name = fmt.Sprintf("%ssalvaged-%d", rules.DeadLetterPrefix, id-firstLocalTopic)
		s.sizeMeter.log.Warn("the group of some retries or dead letters is no longer known", "keptIn", spec.Name)
		s.putTopic(spec, 0)
		return
	}
	// An id is a revision of the catalog, so the broker has followed it that far.
	spec.Name, spec.Revision = fmt.Sprint(NamelessPrefix, id), uint64(id)
	s.meta.CatalogRevision = max(s.meta.CatalogRevision, spec.Revision)
	// It may succeed any deleted topic, whose consumers are still at that one's ends.
	highest := s.highestOffset()
	s.putTopic(spec, 0)
	s.topics[id].Skipped -= highest
}

// highestOffset bounds the offsets that any queue has given out.
func (s *Store) highestOffset() (highest int64) {
	for _, t := range s.topics {
		for index := range t.MaxQueuesEver {
			q := s.stateOf(t, index)
			highest = max(highest, q.Next+q.Reserved)
		}
	}
	for _, g := range s.deletedTopics {
		for _, end := range g.Ends {
			highest = max(highest, end+s.meta.Skip-g.Skipped)
		}
	}
	return highest
}

// skippedOfNew returns the [topic.Skipped] of a topic that is being made. It skips the offsets of a filler
// if that may stand for an earlier making of it, which for a local topic can never be ruled out.
func (s *Store) skippedOfNew(spec *Topic) int64 {
	switch {
	case spec.Local():
		return 0
	case s.meta.Salvage.Unknown:
		return s.meta.Salvage.SkipBefore
	}
	return s.meta.Skip
}

// leastSkipped returns the [queueRow.skipped] of the queue that has the most offsets reserved.
func (t *topic) leastSkipped() int64 {
	least := int64(math.MaxInt64)
	for index := range max(t.MaxQueuesEver, 1) {
		least = min(least, t.skippedOf(index))
	}
	return least
}

func (t *topic) skippedOf(index int32) int64 {
	if q := t.used(index); q != nil {
		return q.skipped
	}
	return t.Skipped
}
