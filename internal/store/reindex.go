package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	rules "github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// A reindexer builds a state from the rows of another, some of which may be lost or out of date, and from a log that
// may have lost records. It copies the rows that only the lost part of the log could give, and builds the rest anew.
//
// A record does not carry its offset. Where the old queue index has an entry for it, that gives the offset. The records
// between two entries get the offsets between them if they are exactly as many. If not, the queue's messages from there
// on get offsets that no queue has ever given out, so consumers read them again and miss none.
type reindexer struct {
	*replica.Reindexing
	ctx    context.Context
	store  *Store
	report *Repaired

	queues   map[QueueID]*reindexedQueue
	nameless map[message.TopicID]bool // the topics whose rows are lost
	holes    [][2]command.Position    // what is damaged in the log
	// fresh is above every offset that has been given out. With skipAll, no queue goes on below it.
	fresh   int64
	skipAll bool
}

func reindex(ctx context.Context, s *Store, from *replica.Reindexing, report *Repaired, now time.Time) error {
	x := &reindexer{
		Reindexing: from, ctx: ctx, store: s, report: report, queues: map[QueueID]*reindexedQueue{}, nameless: map[message.TopicID]bool{},
	}
	for _, step := range []func() error{s.reset, x.loadRows, x.planQueues, x.countRecords} {
		if err := step(); err != nil {
			return err
		}
	}
	x.chooseFreshOffsets(now)
	// The rules for what follows damage must not hold while old commands are applied again: they drop commits.
	salvaged := s.meta.Salvage
	s.meta.Salvage = salvageState{}
	if err := x.build(); err != nil {
		return err
	}
	s.meta.Salvage = salvaged
	if at := max(x.End, 1); x.skipAll {
		// This has the topics copied from the catalog anew, and lets the replay take records that old rows would refuse.
		s.meta.Salvage = salvageState{Damaged: [][2]command.Position{{at, at}}, Until: x.Replica.Log().Bounds().End, Unknown: true, Acknowledged: true}
	}
	return x.Save((*machine)(s), true)
}

// doubts reports whether a row may be lost, out of date or deleted.
func (x *reindexer) doubts(key []byte) bool { return !x.Checkpointed || x.Doubts.Key(key) }

func (x *reindexer) doubtsAny(tables ...byte) bool {
	return !x.Checkpointed || slices.ContainsFunc(tables, x.Doubts.Table)
}

func topicOfKey(key []byte) message.TopicID { return message.TopicID(binary.BigEndian.Uint64(key[1:])) }

func queueOfKey(key []byte) QueueID {
	return QueueID{topicOfKey(key), int32(binary.BigEndian.Uint32(key[topicKeyBytes:]))}
}

func (x *reindexer) loadRows() error {
	s, out := x.store, statedb.NewWriter(x.Replica.State())
	keep := func(key, row []byte) error { //nolint:unparam // it is a visitor
		out.Set(key, row)
		return nil
	}
	for _, table := range []struct {
		id   byte
		load func(key, row []byte) error
	}{
		{metaTable, func(_, row []byte) error { return json.Unmarshal(row, &s.meta) }},
		{topicTable, x.loadTopic},
		{deletedTopicTable, func(key, row []byte) error {
			return applyJSON(row, func(g deletedTopic) { s.setDeletedTopic(string(key[1:]), &g) })
		}},
		{offsetsTable, x.loadGroup},
		{subscriptionTable, keep},
		{resentTable, keep},
		{skipTable, keep},
		{producerTable, func(key, row []byte) error {
			if x.doubts(key) {
				return nil // an old row would refuse the producer's next batch
			}
			return keep(key, row)
		}},
	} {
		if err := x.Found.ScanTable(table.id, table.load); err != nil {
			return err
		}
	}
	s.meta.Orphans = 0
	if x.doubtsAny(metaTable) {
		// Local topics are numbered as they are made, and one that is made now must not take another's records.
		s.meta.LocalTopics += uint64(x.End)
		for id := range s.topics {
			x.passLocalID(id)
		}
	}
	return out.Flush()
}

func (x *reindexer) passLocalID(id message.TopicID) {
	if id >= firstLocalTopic {
		number := uint64(id-firstLocalTopic) % uint64(firstLightTopic-firstLocalTopic)
		x.store.meta.LocalTopics = max(x.store.meta.LocalTopics, number+1)
	}
}

func (x *reindexer) loadTopic(_, row []byte) error {
	s, t := x.store, &topic{Topic: new(Topic)}
	if err := s.loadTopicRow(row, t); err != nil {
		return err
	}
	t.Scheduled = [2]int64{} // they are counted anew
	// The row of a deleted topic may have come back. Ids rise, so the later row is its successor's.
	if old := s.names[t.Name]; old != nil {
		delete(s.topics, old.ID)
		for group := range s.groups {
			delete(s.groups[group], old.ID)
		}
	}
	s.topics[t.ID], s.names[t.Name] = t, t.Topic
	s.unsaved.addTopic(t.ID)
	return nil
}

func (x *reindexer) loadGroup(key, row []byte) error {
	t := x.topic(topicOfKey(key))
	if t == nil {
		return nil
	}
	c := x.store.changeOffsets(string(key[topicKeyBytes:]), t, 0)
	*c = groupOffsets{}
	return json.Unmarshal(row, c)
}

// topic returns nil for a topic that is deleted. For one whose row may be lost, it makes one that the catalog will name.
func (x *reindexer) topic(id message.TopicID) *topic {
	s := x.store
	if s.topics[id] == nil && id != 0 && id < firstLightTopic && x.doubts(topicKey(topicTable, id)) {
		s.addNamelessTopic(id)
		x.passLocalID(id)
		x.nameless[id], x.report.Topics = true, true
	}
	return s.topics[id]
}

// widen gives a topic whose row is in doubt a queue that it turns out to have.
func (x *reindexer) widen(t *topic, index int32) {
	if index >= t.MaxQueuesEver && index < rules.MaxQueues && x.doubts(topicKey(topicTable, t.ID)) {
		t.MaxQueuesEver, t.ReadQueues, t.WriteQueues = index+1, index+1, index+1
	}
}

// eachCommand visits the sound commands of the log, with the record of each that has one.
func (x *reindexer) eachCommand(visit func(logCommand, *recordCommand) error) error {
	var record recordCommand
	x.holes = nil
	return x.EachRun(x.ctx, func(at, end command.Position, commands []byte) error {
		if commands == nil {
			x.holes = append(x.holes, [2]command.Position{at, end})
		}
		for len(commands) > 0 && at < end {
			t, body, rest, err := command.Cut(commands)
			c, r := logCommand{Type: t, at: at, size: len(commands) - len(rest), body: body}, &record
			if err == nil {
				if r.decode(t, body) != nil {
					r = nil
				}
				err = visit(c, r)
			}
			if err != nil {
				return fmt.Errorf("at log position %d: %w", at, err)
			}
			at, commands = c.end(), rest
		}
		return nil
	})
}

func (x *reindexer) damagedBetween(from, to command.Position) bool {
	return slices.ContainsFunc(x.holes, func(hole [2]command.Position) bool { return hole[0] < to && from < hole[1] })
}

// chooseFreshOffsets finds an offset that no queue has reached, and decides whether all must skip to it.
func (x *reindexer) chooseFreshOffsets(now time.Time) {
	s, logEnd := x.store, x.Replica.Log().Bounds().End
	highest := s.highestOffset()
	for _, q := range x.queues {
		highest = max(highest, q.old.Next+q.old.Reserved, q.indexedTo)
	}
	// The rows that would give a bound may be lost. The time is one even then, and after an earlier repair too, unless a
	// queue has averaged a million messages a second.
	x.fresh = max(now.UnixMicro(), highest+int64(logEnd)+1)

	// Applying decides by these rows which records get offsets, and a replay is to follow.
	hasTail := logEnd > x.End
	x.skipAll = x.doubts([]byte{metaTable}) || x.doubtsAny(topicTable, deletedTopicTable, queueTable) ||
		hasTail && x.doubtsAny(producerTable, scheduledTable)
	if !x.skipAll {
		return
	}
	x.report.SkipsTo, x.report.RenumberedTail = x.fresh, hasTail
	s.meta.Skip = x.fresh
	for _, t := range s.topics {
		t.Skipped = 0
	}
	for _, g := range s.deletedTopics {
		g.Skipped = 0
	}
}

// offsetCommands set a group's offsets.
var offsetCommands = []command.Type{commitType, commitWithMetadataType, verbatimType, forgetGroupType}

// build reads the log, and indexes each record that has a place.
func (x *reindexer) build() error {
	s, redoOffsets := x.store, x.doubtsAny(offsetsTable)
	lose := func(q *reindexedQueue, e *queueindex.Entry) {
		// Otherwise it has expired, and the row that said so is lost.
		if q.sure || x.damagedBetween(e.Position, e.Position+1) {
			x.report.lose(q.topic.Topic, q.id.Index, max(e.Offset, q.old.Min), e.End())
		}
	}
	err := x.walk(lose, func(c logCommand, r *recordCommand, places []place) (err error) {
		switch {
		case r != nil:
			err = x.indexRecord(c, r, places)
		case c.Type == rescheduleType:
			if d := command.NewDecoder(c.body); x.doubts(refKey(scheduledTable, message.Ref(d.Uint()))) {
				err = s.applyReschedule(c)
			}
		case redoOffsets && slices.Contains(offsetCommands, c.Type):
			_, err = appliers[c.Type](s, c)
		}
		if err != nil {
			return err
		}
		return x.Save((*machine)(s), false)
	})
	if err != nil {
		return err
	}
	x.finishQueues()
	if x.doubtsAny(queueTable, scheduledTable) {
		for _, hole := range x.holes {
			x.report.UnknownBytes += int64(hole[1] - hole[0])
		}
	}
	if err := x.reportScheduled(); err != nil || !redoOffsets {
		return err
	}
	x.report.Offsets = true
	return x.restoreSureGroups()
}

func (x *reindexer) indexRecord(c logCommand, r *recordCommand, places []place) error {
	s, t := x.store, x.store.topics[r.Topic]
	if err := s.openBuffer(c.at); err != nil {
		return err
	}
	if ref := r.Options.Releases; ref != 0 && x.doubts(refKey(scheduledTable, ref)) {
		if _, err := s.reschedule(ref, 0, 0); err != nil {
			return err
		}
	}
	switch {
	case t == nil:
		return nil
	case r.Options.schedules():
		s.indexKeys(r, Hit{QueueID: QueueID{r.Topic, r.Queue}, Offset: NoOffset, Ref: refOf(c.at)})
		return x.schedule(t, c, r)
	}
	s.buffer.usage.add(t.ID, c.at, c.size)
	for _, p := range places {
		offset := x.enqueue(p, c, r)
		if light := p.queue.topic; !light.Light() {
			s.indexKeys(r, Hit{QueueID: p.queue.id, Offset: offset, Ref: refOf(c.at)})
		} else if !slices.Contains(light.Parents, t.ID) {
			light.Parents = append(light.Parents, t.ID)
			s.unsaved.addTopic(light.ID)
		}
	}
	return nil
}

// schedule schedules a record as its row has it. If that is in doubt, it is scheduled until the log says otherwise,
// since delivering it twice is better than never.
func (x *reindexer) schedule(t *topic, c logCommand, r *recordCommand) error {
	s, key := x.store, positionKey(scheduledTable, c.at)
	if x.doubts(key) {
		x.report.Schedule = true
		return s.schedule(t, refOf(c.at), c.size, &r.Options)
	}
	row, err := x.Found.Get(key)
	if row == nil {
		return err
	}
	p, err := decodeScheduled(refOf(c.at), row)
	if err != nil {
		return err
	}
	p.segment = s.buffer.segment
	s.putScheduled(&p)
	return s.countScheduled(&p, 1)
}

// reportScheduled reports the scheduled records that the log has lost.
func (x *reindexer) reportScheduled() error {
	return x.Found.ScanTable(scheduledTable, func(key, row []byte) error {
		p, err := decodeScheduled(lastRef(key), row)
		t := x.store.topics[p.Topic]
		if err != nil || t == nil || x.doubts(key) {
			return err
		}
		_, found, err := x.store.findScheduled(p.Ref)
		if !found {
			x.report.loseScheduled(t.Topic)
		}
		return err
	})
}

// restoreSureGroups undoes the log's commits for the groups whose rows are not in doubt. A later commit may have been
// rewritten away.
func (x *reindexer) restoreSureGroups() error {
	for _, t := range x.store.topics {
		for group := range t.groups {
			key := append(topicKey(offsetsTable, t.ID), group...)
			if x.doubts(key) {
				continue
			}
			row, err := x.Found.Get(key)
			if row == nil {
				x.store.dropGroup(group, t)
			} else {
				err = x.loadGroup(key, row)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// lightQueuesOf returns the light message queues that a record names, and makes those whose rows may be lost.
func (x *reindexer) lightQueuesOf(r *recordCommand) (queues []*reindexedQueue) {
	if len(r.Options.LightQueues) == 0 {
		return nil
	}
	for name := range bytes.SplitSeq(r.Options.LightQueues, []byte(",")) {
		known := x.store.names[string(name)] != nil
		if !known && !x.doubtsAny(topicTable) {
			continue
		}
		t := x.store.lightQueue(string(name))
		if !known { // it has a new id, so no row is about it
			x.nameless[t.ID] = true
			q := x.newQueue(t, 0, nil)
			q.sure, q.unindexed = false, []*unindexedRun{q.runUpTo(q.old.Next, x.End)}
		}
		queues = append(queues, x.queue(t, 0))
	}
	return queues
}
