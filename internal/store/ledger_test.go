package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/testkit"
)

// A ledger is a store beside a list of every record that it was ever given, and
// what has become of each.
type ledger struct {
	*fixture
	specs   map[message.TopicID]Topic // of the topics that exist
	records []ledgerRecord            // in log order
	light   map[string][]int          // the records of each light message queue, by offset
}

type ledgerRecord struct {
	message.Record
	Receipt
	options   DeliveryOptions
	scheduled *Scheduled // while it is
	queued    bool       // and has not expired
	copy      int        // the record that released it, or 0
	resentAt  int64
}

func (f *ledgerRecord) hit() Hit { return Hit{QueueID{f.Topic, f.Receipt.Queue}, f.Offset, f.Ref, 0} }

func newLedger(t testkit.T, topics int) *ledger {
	l := &ledger{fixture: newFixture(t), specs: map[message.TopicID]Topic{}, light: map[string][]int{}}
	for i := range topics {
		spec := orders
		spec.ID, spec.Name = message.TopicID(i+1), fmt.Sprint("topic ", i+1)
		l.put(spec)
	}
	return l
}

// on opens a copy of the ledger on another disk.
func (l *ledger) on(fs *disktest.FS) *ledger {
	c := &ledger{&fixture{t: l.t, fs: fs}, maps.Clone(l.specs), slices.Clone(l.records), maps.Clone(l.light)}
	c.open()
	return c
}

func (l *ledger) put(spec Topic) {
	l.specs[spec.ID] = spec
	must(l.t, l.ChangeTopics(TopicChanges{Put: []Topic{spec}}))
}

func (l *ledger) drop(id message.TopicID) {
	must(l.t, l.ChangeTopics(TopicChanges{Drop: []string{l.specs[id].Name}}))
	delete(l.specs, id)
}

func (l *ledger) live(f *ledgerRecord) bool {
	_, exists := l.specs[f.Topic]
	return exists && (f.queued || f.scheduled != nil)
}

func (l *ledger) indexOf(at message.Ref) int {
	return slices.IndexFunc(l.records, func(f ledgerRecord) bool { return f.Ref == at })
}

// draft returns a record with an id of its own.
func (l *ledger) draft(topic message.TopicID, key string, bodyBytes int) message.Record {
	id := fmt.Sprint("id", len(l.records))
	r := message.Record{Topic: topic, StoredAt: int64(len(l.records) + 1)}
	r.Key, r.Body = []byte(key), []byte(id+strings.Repeat(".", bodyBytes))
	r.SetHeader(message.IDHeader, []byte(id))
	return r
}

// send stores a record some times over in one batch, and returns the index of the first.
func (l *ledger) send(r message.Record, options DeliveryOptions, times int) int {
	var b Batch
	for range times {
		b.Add(&r, &options)
	}
	for _, got := range l.store(&b) {
		f, want := ledgerRecord{Record: r, Receipt: got, options: options}, Receipt{Ref: got.Ref, Queue: r.Queue, Offset: NoOffset}
		spec, exists := l.specs[r.Topic]
		switch original := l.indexOf(options.Releases); {
		case !exists:
			want.Err = ErrTopicGone
		case original < 0 && (!spec.Writable || spec.LiveQueues() == 0):
			want.Err = errClosedToWrites
		case original >= 0 && l.records[original].scheduled == nil:
			want.Err = ErrNotScheduled
		case original >= 0:
			l.records[original].scheduled, l.records[original].copy = nil, len(l.records)
		}
		switch {
		case want.Err != nil:
		case options.CheckAt != 0:
			f.scheduled = &Scheduled{Ref: got.Ref, Kind: HalfMessage, Due: options.CheckAt, Topic: r.Topic}
		case options.NotBefore != 0:
			f.scheduled = &Scheduled{Ref: got.Ref, Kind: Delayed, Due: options.NotBefore, Topic: r.Topic}
		default:
			f.queued, want.Queue, want.Offset = true, int32(uint32(r.Queue)%uint32(max(spec.LiveQueues(), 1))), 0
			for _, earlier := range l.records {
				if earlier.Offset != NoOffset && earlier.hit().QueueID == (QueueID{r.Topic, want.Queue}) {
					want.Offset++
				}
			}
			for name := range strings.FieldsFuncSeq(string(options.LightQueues), func(c rune) bool { return c == ',' }) {
				l.light[name] = append(slices.Clip(l.light[name]), len(l.records))
			}
		}
		if got != want {
			l.t.Fatalf("got the receipt %+v, want %+v", got, want)
		}
		if options.Resends != 0 && want.Err == nil {
			l.records[l.indexOf(options.Resends)].resentAt = r.StoredAt
		}
		l.records = append(l.records, f)
	}
	return len(l.records) - times
}

func (l *ledger) release(i int, notBefore int64, times int) int {
	f := l.records[i]
	return l.send(f.Record, DeliveryOptions{Releases: f.Ref, NotBefore: notBefore, LightQueues: f.options.LightQueues}, times)
}

// postpone drops the record if due is 0.
func (l *ledger) postpone(i int, due int64, checks int32) {
	var b Batch
	f := &l.records[i]
	b.Reschedule(f.Ref, due, checks)
	switch got := l.store(&b)[0]; {
	case errors.Is(got.Err, ErrNotScheduled) != (f.scheduled == nil):
		l.t.Fatalf("postponing %+v gave %+v", f.scheduled, got)
	case f.scheduled == nil || due == 0:
		f.scheduled = nil
	default:
		f.scheduled = &Scheduled{Ref: f.Ref, Kind: f.scheduled.Kind, Due: due, Checks: checks, Topic: f.Topic}
	}
}

func (l *ledger) expire(before map[message.TopicID]command.Position) {
	must(l.t, l.Expire(func(t *Topic) Cutoff { return Cutoff{Position: before[t.ID]} }, nil))
	for i := range l.records {
		f := &l.records[i]
		f.queued = f.queued && positionOf(f.Ref) >= before[f.Topic]
	}
}

func (l *ledger) planRewrites() []Rewrite {
	rewrites, err := l.PlanRewrites()
	must(l.t, err)
	return rewrites
}

// reclaim wants one round of rewrites to leave nothing for the next.
func (l *ledger) reclaim() {
	for _, r := range l.planRewrites() {
		must(l.t, l.Rewrite(r))
	}
	if left := l.planRewrites(); len(left) > 0 || len(l.unshrinkable) > 0 {
		l.t.Fatalf("after a round of rewrites, %+v are left and %v are stuck", left, l.unshrinkable)
	}
}

// find pages through the live messages that have a key or an id.
func (l *ledger) find(key string) (found []Hit) {
	const pageHits = 3
	for before, more := message.Ref(math.MaxUint64), true; more; {
		more = false
		must(l.t, l.Hits([]byte(key), before, func(hit Hit) error {
			m, err := l.Load(hit)
			if errors.Is(err, ErrNoMessage) {
				return nil
			}
			must(l.t, err)
			l.wantRecord(m, &l.records[l.indexOf(hit.Ref)])
			found = append(found, hit)
			if len(found)%pageHits == 0 {
				before, more = hit.Ref, true
				return ErrStop
			}
			return nil
		}))
	}
	return found
}

// public leaves out what a ledger does not know.
func public(p *Scheduled) Scheduled {
	if p == nil {
		return Scheduled{}
	}
	return Scheduled{Ref: p.Ref, Kind: p.Kind, Due: p.Due, Checks: p.Checks, Topic: p.Topic}
}

func (l *ledger) wantRecord(got *Stored, want *ledgerRecord) {
	if (Hit{QueueID{got.Topic, got.Queue}, got.Offset, got.Ref, 0}) != want.hit() || !bytes.Equal(got.Body, want.Body) ||
		got.TopicName != l.specs[want.Topic].Name || public(got.Scheduled) != public(want.scheduled) {
		l.t.Fatalf("got %+v, want %+v", got, want)
	}
}

func (l *ledger) verify() {
	l.verifyRefs()
	l.verifyKeys()
	l.verifyLightQueues()
	for _, wait := range []ScheduleKind{Delayed, HalfMessage} {
		l.verifyDue(wait, math.MaxInt64-1, math.MaxInt)
	}
}

func (l *ledger) verifyRefs() {
	for i := range l.records {
		f, inLog := &l.records[i], true // of the copies between it and the last
		got, err := l.LoadRef(f.Ref)
		for ; f.copy != 0; f = &l.records[f.copy] {
			_, err := l.read(f.Ref)
			inLog = inLog && (err == nil || f == &l.records[i])
		}
		switch reason := refusal.ReasonOf(err); {
		case err == nil && l.live(f):
			l.wantRecord(got, f)
		case l.live(f) && inLog || reason != refusal.NoMessage && reason != refusal.NoTopic:
			l.t.Fatalf("position %d gave %+v and %v; it has become %+v", l.records[i].Ref, got, err, f)
		}
		if resentAt, err := l.ResentAt(f.Ref); err != nil || l.live(f) && resentAt != f.resentAt {
			l.t.Fatalf("%+v was sent again at %d (%v)", f, resentAt, err)
		}
	}
}

func (l *ledger) verifyKeys() {
	want := map[string][]Hit{}
	for i := range slices.Backward(l.records) {
		f := &l.records[i]
		for _, key := range slices.Compact(append(strings.Fields(string(f.Key)), string(f.ID()))) {
			hits := want[key]
			if l.live(f) {
				hits = append(hits, f.hit())
			}
			want[key] = hits
		}
	}
	for key, want := range want {
		if got := l.find(key); !slices.Equal(got, want) {
			l.t.Fatalf("key %s finds %v, want %v", key, got, want)
		}
	}
}

func (l *ledger) verifyLightQueues() {
	for name, records := range l.light {
		id := QueueID{Topic: l.Topic(name).ID}
		state, err := l.Queue(id)
		if err != nil || state.Next != int64(len(records)) {
			l.t.Fatalf("%s is %+v (%v), want it to end at %d", name, state, err, len(records))
		}
		bodies := make([][]byte, len(records))
		must(l.t, l.readAll(id, func(m *MessageInfo, r *message.Record) bool {
			bodies[m.Offset] = bytes.Clone(r.Body)
			return true
		}))
		for offset, i := range records {
			// Until the first pass of expiry after a start, what has expired may still be read.
			switch f, got := &l.records[i], bodies[offset]; {
			case got == nil && !l.live(f):
			case bytes.Equal(got, f.Body) && (l.live(f) || l.lowWatermarks.Load() == nil):
			default:
				l.t.Fatalf("offset %d of %s has %q for %+v", offset, name, got, f)
			}
		}
	}
}

func (l *ledger) verifyDue(wait ScheduleKind, now int64, limit int) {
	var want []Scheduled
	waiting := map[message.TopicID]int64{}
	for _, f := range l.records {
		if f.scheduled != nil && f.scheduled.Kind == wait {
			want = append(want, *f.scheduled)
			waiting[f.Topic]++
		}
	}
	for id := range l.specs {
		if timers, halves := l.ScheduledCounts(id); [...]int64{timers, halves}[wait] != waiting[id] {
			l.t.Fatalf("topic %d has %d timers and %d half messages, want %d of kind %d", id, timers, halves, waiting[id], wait)
		}
	}
	slices.SortStableFunc(want, func(a, b Scheduled) int { return cmp.Compare(a.Due, b.Due) })
	wantNext := int64(math.MaxInt64)
	for len(want) > limit || len(want) > 0 && want[len(want)-1].Due > now {
		want, wantNext = want[:len(want)-1], want[len(want)-1].Due
	}
	got, next, err := l.Due(wait, now, limit)
	if err != nil || !slices.EqualFunc(got, want, func(got, want Scheduled) bool { return public(&got) == want }) ||
		next != wantNext && (len(got) > 0 || next <= now || next > wantNext) { // with none due, it may wake early
		l.t.Fatalf("by %d, %+v are due and the next at %d (%v), want %+v and %d", now, got, next, err, want, wantNext)
	}
}

// verifyRowsGoWithRecords wants no row about a record that the log no longer has,
// and none of a queue's index that has only expired entries.
func (l *ledger) verifyRowsGoWithRecords() {
	must(l.t, l.replica.Checkpoint())
	inLog := func(table byte, at command.Position) {
		if _, err := l.read(refOf(at)); err != nil {
			l.t.Fatalf("table %c still has position %d: %v", table, at, err)
		}
	}
	state := l.replica.State()
	must(l.t, errors.Join(
		state.ScanTable(keyTable, func(_, row []byte) error {
			return eachHit(row, func(_ uint32, hit Hit, _ []byte) { inLog(keyTable, positionOf(hit.Ref)) })
		}),
		state.ScanTable(resentTable, func(key, _ []byte) error {
			inLog(resentTable, firstPosition(key))
			return nil
		}),
		state.ScanTable(chunkTable, func(key, _ []byte) error {
			q, err := l.Queue(QueueID{message.TopicID(firstPosition(key)), int32(key[queueKeyBytes-1])})
			if err == nil && chunkOffset(key) < q.Min {
				err = fmt.Errorf("its queue starts at %d", q.Min)
			}
			return err
		})))
}
