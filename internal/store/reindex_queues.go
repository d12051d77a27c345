package store

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// A reindexedQueue is what a [reindexer] knows of one queue.
type reindexedQueue struct {
	id    QueueID
	topic *topic
	old   QueueState // as its row has it, or as if it were unused
	sure  bool       // that the row, or the lack of one, is not out of date

	// The old index has entries for some offsets before indexedTo, the last of which lies before indexedEnd.
	indexed    bool
	indexedTo  int64
	indexedEnd command.Position
	unindexed  []*unindexedRun // in order
	start      int64           // the new minimum

	// During a walk, these are the next entries of the old index. The chunks before scannedTo have been read.
	entries   []queueindex.Entry
	scannedTo int64

	begun      bool
	renumbered *Renumbering // once the messages get fresh offsets
}

// An unindexedRun is some offsets of a queue for which the old index has lost the entries.
type unindexedRun struct {
	offsets  QueueState       // from its Min up to its Next, without its gaps
	from, to command.Position // their records lie between
	records  int64            // that lie there, and may be the queue's; a batch counts as its messages
	exact    bool             // those are the messages
	next     int64            // the offset after the last that a record has taken
}

// A place is a queue that has a record: at an offset, or somewhere in a run.
type place struct {
	queue  *reindexedQueue
	offset int64
	run    *unindexedRun
}

// had reports whether an entry's last offset was neither expired nor in a gap, as far as the old row says.
func (q *reindexedQueue) had(e *queueindex.Entry) bool {
	last := e.End() - 1
	return q.old.Has(last) || !q.sure && last >= q.old.Next
}

// newQueue starts the plan for a queue, given its row or nil.
func (x *reindexer) newQueue(t *topic, index int32, row *queueRow) *reindexedQueue {
	x.widen(t, index)
	q := &reindexedQueue{id: QueueID{t.ID, index}, topic: t, old: x.store.stateOf(t, index)}
	q.sure = !x.doubts(queueKey(queueTable, q.id))
	if row != nil {
		q.old = row.QueueState
		q.old.Reserved = max(0, x.store.meta.Skip-row.skipped)
	}
	q.indexedTo, q.indexedEnd, q.start = q.old.Min, q.old.HeadPosition, q.old.Min
	x.queues[q.id] = q
	return q
}

// queue is for the time after planQueues.
func (x *reindexer) queue(t *topic, index int32) *reindexedQueue {
	q := x.queues[QueueID{t.ID, index}]
	if q == nil {
		q = x.newQueue(t, index, nil)
		x.planEnd(q)
	}
	return q
}

// planQueues finds where the old index has lost entries.
func (x *reindexer) planQueues() error {
	err := x.Found.ScanTable(queueTable, func(key, encoded []byte) error {
		row, err := decodeQueueState(encoded)
		if t := x.topic(topicOfKey(key)); t != nil && err == nil {
			x.newQueue(t, queueOfKey(key).Index, &row)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = x.Found.ScanTable(chunkTable, func(key, row []byte) error {
		id := queueOfKey(key)
		t, q := x.topic(id.Topic), x.queues[id]
		if t == nil {
			return nil
		} else if q == nil {
			q = x.newQueue(t, id.Index, nil)
		}
		entries, err := queueindex.DecodeChunk(nil, chunkOffset(key), row)
		for _, e := range queueindex.From(entries, q.indexedTo) {
			if q.had(&e) {
				x.planEntry(q, &e)
			}
		}
		return cmp.Or(err, x.ctx.Err())
	})
	for _, q := range x.queues {
		x.planEnd(q)
	}
	return err
}

func (x *reindexer) planEntry(q *reindexedQueue, e *queueindex.Entry) {
	offset, at := max(e.Offset, q.indexedTo), e.Position // the start of a batch may have expired
	switch {
	case offset == q.indexedTo:
	case q.sure || x.Doubts.Range(chunkKey(q.id, q.indexedTo), chunkKey(q.id, offset)):
		if run := q.runUpTo(offset, at); run.offsets.Messages() > 0 {
			q.unindexed = append(q.unindexed, run)
		}
	case !q.indexed:
		q.start = offset // the messages before it have expired
	}
	q.indexed, q.indexedTo, q.indexedEnd = true, e.End(), at+1
}

func (x *reindexer) planEnd(q *reindexedQueue) {
	run := q.runUpTo(max(q.indexedTo, q.old.Next), x.End)
	switch {
	case q.sure && run.offsets.Messages() == 0:
	case q.sure || !x.Checkpointed || x.Doubts.Range(chunkKey(q.id, q.indexedTo), chunkKey(q.id, math.MaxInt64)):
		q.unindexed = append(q.unindexed, run)
	case !q.indexed:
		q.start = q.old.Next // all its messages have expired
	}
}

func (q *reindexedQueue) runUpTo(offset int64, at command.Position) *unindexedRun {
	return &unindexedRun{offsets: QueueState{Min: q.indexedTo, Next: offset, Gaps: q.old.Gaps}, from: q.indexedEnd, to: at, next: q.indexedTo}
}

func (q *reindexedQueue) runAt(at command.Position) *unindexedRun {
	i, _ := slices.BinarySearchFunc(q.unindexed, at+1, func(run *unindexedRun, end command.Position) int { return cmp.Compare(run.to, end) })
	if i < len(q.unindexed) && q.unindexed[i].from <= at {
		return q.unindexed[i]
	}
	return nil
}

// mayRedirect reports whether a resize may have put one of the topic's records in another queue than it names.
func (t *Topic) mayRedirect() bool {
	return t.SingleQueue || len(t.Barriers) > 0 || t.LiveQueues() != t.MaxQueuesEver
}

// countRecords decides for each run whether its records are exactly its messages. A record that was refused, as the
// repeat of an idempotent batch is, makes them too many.
func (x *reindexer) countRecords() error {
	needed := x.Doubts.Any() || !x.Checkpointed
	for _, q := range x.queues {
		needed = needed || len(q.unindexed) > 0
	}
	if !needed {
		return nil
	}
	err := x.walk(func(*reindexedQueue, *queueindex.Entry) {}, func(_ logCommand, r *recordCommand, places []place) error {
		for _, p := range places {
			if p.run != nil {
				p.run.records += r.messages()
			}
		}
		return nil
	})
	for _, q := range x.queues {
		for _, run := range q.unindexed {
			run.exact = run.records == run.offsets.Messages() && !x.nameless[q.id.Topic] && !q.topic.mayRedirect() && !x.damagedBetween(run.from, run.to)
		}
	}
	return err
}

// walk visits the log's commands, and gives each record its places. It passes the old index's entries that have no
// record to lose.
func (x *reindexer) walk(lose func(*reindexedQueue, *queueindex.Entry), visit func(logCommand, *recordCommand, []place) error) error {
	var entries entryHeap
	for _, q := range x.queues {
		q.entries, q.scannedTo = nil, q.old.Min
		if found, err := x.seekEntry(q); err != nil {
			return err
		} else if found {
			heap.Push(&entries, q)
		}
	}
	var places []place
	// takeEntries takes those up to a command, and leaves in places the ones that are for its record.
	takeEntries := func(c logCommand, r *recordCommand) error {
		places = places[:0]
		for len(entries) > 0 && entries[0].entry().Position <= c.at {
			q := entries[0]
			if e := q.entry(); r != nil && e.Position == c.at && int(e.Size) == c.size && (q.id.Topic == r.Topic || q.topic.Light()) {
				places = append(places, place{queue: q, offset: e.Offset})
			} else {
				lose(q, e)
			}
			q.entries = q.entries[1:]
			if found, err := x.seekEntry(q); err != nil {
				return err
			} else if found {
				heap.Fix(&entries, 0)
			} else {
				heap.Pop(&entries)
			}
		}
		return nil
	}
	err := x.eachCommand(func(c logCommand, r *recordCommand) error {
		if err := takeEntries(c, r); err != nil {
			return err
		}
		if r != nil && x.topic(r.Topic) != nil && !r.Options.schedules() {
			places = x.addRuns(places, c.at, r)
		}
		return visit(c, r, places)
	})
	if err != nil {
		return err
	}
	return takeEntries(logCommand{at: math.MaxInt64}, nil)
}

// addRuns adds the places of a record in the queues whose old index has no entry for it.
func (x *reindexer) addRuns(places []place, at command.Position, r *recordCommand) []place {
	add := func(q *reindexedQueue) (has bool) {
		if slices.ContainsFunc(places, func(p place) bool { return p.queue.topic == q.topic }) {
			return true
		}
		run := q.runAt(at)
		if run != nil {
			places = append(places, place{queue: q, run: run})
		}
		return run != nil
	}
	t := x.store.topics[r.Topic]
	x.widen(t, r.Queue)
	has := uint32(r.Queue) < uint32(t.MaxQueuesEver) && add(x.queue(t, r.Queue))
	if r.isBatch() { // it is pinned to its queue
		return places
	}
	if !has && t.MaxQueuesEver > 0 {
		has = add(x.queue(t, t.queueFor(r.Queue, false)))
	}
	for index := int32(0); !has && t.mayRedirect() && index < t.MaxQueuesEver; index++ {
		has = add(x.queue(t, index))
	}
	if has {
		for _, q := range x.lightQueuesOf(r) {
			add(q)
		}
	}
	return places
}

func (q *reindexedQueue) entry() *queueindex.Entry { return &q.entries[0] }

// seekEntry moves to the old index's next live entry, and reports whether there is one.
func (x *reindexer) seekEntry(q *reindexedQueue) (found bool, err error) {
	seek := func() bool {
		for len(q.entries) > 0 && !q.had(q.entry()) {
			q.entries = q.entries[1:]
		}
		return len(q.entries) > 0
	}
	if found = seek(); found || !q.indexed {
		return found, nil
	}
	err = x.Found.Scan(chunkKey(q.id, q.scannedTo), chunkKey(q.id, math.MaxInt64), func(key, row []byte) error {
		entries, err := queueindex.DecodeChunk(nil, chunkOffset(key), row)
		q.entries, q.scannedTo = queueindex.From(entries, q.scannedTo), chunkOffset(key)+1
		if found = seek(); found {
			return statedb.ErrStop
		}
		return err
	})
	return found, err
}

// An entryHeap has at its top the queue whose next entry comes first in the log.
type entryHeap []*reindexedQueue

func (h entryHeap) Len() int           { return len(h) }
func (h entryHeap) Less(i, j int) bool { return h[i].entry().Position < h[j].entry().Position }
func (h entryHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *entryHeap) Push(q any)        { *h = append(*h, q.(*reindexedQueue)) }

func (h *entryHeap) Pop() any {
	q := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return q
}

// begin returns the new queue, which starts empty at its minimum.
func (q *reindexedQueue) begin() *queue {
	built := q.topic.queue(q.id.Index)
	if !q.begun {
		q.begun, built.savedTo = true, q.start
		built.QueueState = QueueState{
			First: min(q.old.First, q.start), Min: q.start, Next: q.start,
			FirstPosition: q.old.FirstPosition, HeadPosition: q.old.HeadPosition, HeadTime: q.old.HeadTime, MostAhead: q.old.MostAhead,
		}
	}
	return built
}

// enqueue adds a record to the new queue, and returns its offset.
func (x *reindexer) enqueue(p place, c logCommand, r *recordCommand) int64 {
	q, built, offset := p.queue, p.queue.begin(), p.offset
	switch {
	case p.run == nil:
	case p.run.exact:
		offset, _ = p.run.offsets.run(p.run.next, p.run.offsets.Next)
		p.run.next = offset + r.messages()
	case q.renumbered == nil:
		q.renumbered = &Renumbering{Topic: q.topic.Name, TopicID: q.id.Topic, Queue: q.id.Index, From: p.run.offsets.Min, To: x.fresh}
	}
	if q.renumbered != nil {
		offset = x.fresh + q.renumbered.Messages
		q.renumbered.Messages += r.messages()
	}
	built.skipped = x.store.meta.Skip - (offset - built.Next)
	built.MostAhead = max(built.MostAhead, r.ProducedAt-r.StoredAt)
	return x.store.enqueue(q.topic, q.id.Index, built, r.indexEntry(c.at, c.size))
}

// finishQueues reserves in each queue the offsets that it may have given out after its last message.
func (x *reindexer) finishQueues() {
	s := x.store
	for _, q := range x.queues {
		built, next := q.begin(), q.old.Next+q.old.Reserved
		if x.skipAll {
			next = x.fresh
		}
		built.skipped = s.meta.Skip - max(0, next-built.Next)
		built.LastTime = max(built.LastTime, q.old.LastTime)
		s.unsaved.addQueue(q.id, built)
		if q.renumbered != nil {
			x.report.Renumbered = append(x.report.Renumbered, *q.renumbered)
		}
		for _, run := range q.unindexed {
			lacking := run.offsets.Messages() - run.records
			if lacking > 0 && !q.topic.Light() && (q.sure || x.damagedBetween(run.from, run.to)) {
				x.report.Lost = append(x.report.Lost, Loss{
					Topic: q.topic.Name, TopicID: q.id.Topic, Queue: q.id.Index, First: run.offsets.Min, Last: run.offsets.Next - 1, Messages: lacking,
				})
			}
		}
	}
	slices.SortFunc(x.report.Renumbered, func(a, b Renumbering) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Queue, b.Queue))
	})
}
