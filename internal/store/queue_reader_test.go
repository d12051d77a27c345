package store

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// A sparseIndex has what format 1 never writes: gaps in the offsets, and several messages at one position.
type sparseIndex map[int32]*sparseQueue

type sparseQueue struct {
	QueueState
	messages []MessageInfo
}

// sparseStep is how many offsets the index looks at in one call, so that some calls find nothing.
const sparseStep = 7

func (x sparseIndex) state(id QueueID) (QueueState, error) { return x[id.Index].QueueState, nil }

func (x sparseIndex) list(id QueueID, from, to int64, tags *filter.Filter, into []MessageInfo) ([]MessageInfo, int64, QueueState, error) {
	q := x[id.Index]
	if from < q.Min || from >= q.Next {
		return into, from, q.QueueState, nil
	}
	to = min(to, q.Next, from+sparseStep)
	for _, m := range q.messages {
		if m.Offset < from || m.Offset >= to || !tags.MayMatch(m.TagHash) {
			continue
		}
		into = append(into, m)
		if len(into) == cap(into) {
			return into, m.Offset + 1, q.QueueState, nil
		}
	}
	return into, to, q.QueueState, nil
}

func (x sparseIndex) listBefore(id QueueID, before int64, into []MessageInfo) ([]MessageInfo, error) {
	q := x[id.Index]
	for _, m := range slices.Backward(q.messages) {
		if q.Min <= m.Offset && m.Offset < before && len(into) < cap(into) {
			into = append(into, m)
		}
	}
	return into, nil
}

// sparseBatches lists the offsets of each stored batch. The batches go to the two queues in turn. Batch i
// was stored at 10(i+1) and has the body i. The messages at even offsets have the tag "even".
var sparseBatches = [][]int64{{2, 3, 4}, {0, 1}, {30, 33}, {50, 51, 52, 53, 54, 55, 56, 57, 58, 59}, {34}}

// sparseOffsets are those of the first queue, which ends at 40.
var sparseOffsets = []int64{2, 3, 4, 30, 33, 34}

func newSparseFixture(t *testing.T) (*fixture, sparseIndex) {
	f := newFixture(t, orders)
	t.Cleanup(f.close)
	index := sparseIndex{0: {QueueState: QueueState{Next: 40}}, 1: {QueueState: QueueState{Next: 60}}}
	for i, offsets := range sparseBatches {
		id := QueueID{orders.ID, int32(i % 2)}
		stored, _, err := f.Info(id, f.append(id, int64(10*(i+1)), fmt.Sprint(i))[0].Offset)
		must(t, err)
		for _, offset := range offsets {
			stored.Offset, stored.TagHash = offset, message.HashTag([]byte([]string{"even", "odd"}[offset%2]))
			index[id.Index].messages = append(index[id.Index].messages, stored)
			stored.Ref = stored.Ref.Next()
		}
	}
	f.index = index
	return f, index
}

func (f *fixture) readFrom(offset int64) *QueueReader {
	r, err := f.ReadQueue(first, offset)
	must(f.t, err)
	return r
}

// selectAndRead returns "offset:body" for each message of one selection.
func selectAndRead(t *testing.T, r *QueueReader) string {
	t.Helper()
	_, err := r.Select()
	must(t, err)
	var got []string
	must(t, r.ReadSelected(func(m *MessageInfo, record *message.Record) bool {
		got = append(got, fmt.Sprintf("%d:%s", m.Offset, record.Body))
		return true
	}))
	return strings.Join(got, " ")
}

func TestReaderSelectsAcrossGapsAndWithinBatches(t *testing.T) {
	f, index := newSparseFixture(t)
	size := int(index[0].messages[0].Bytes)
	even, err := filter.ParseTags("even")
	must(t, err)
	for _, c := range []struct {
		name  string
		from  int64
		setUp func(*QueueReader)
		want  string
		next  int64
	}{
		{"everything", 0, func(*QueueReader) {}, "2:0 3:0 4:0 30:2 33:2 34:4", 40},
		{"from inside a batch", 4, func(*QueueReader) {}, "4:0 30:2 33:2 34:4", 40},
		{"from the last gap", 35, func(*QueueReader) {}, "", 40},
		{"from past the end", 41, func(*QueueReader) {}, "", 41},
		{"by count", 3, func(r *QueueReader) { r.LimitSelection(3, math.MaxInt) }, "3:0 4:0 30:2", 31},
		{"by bytes", 3, func(r *QueueReader) { r.LimitSelection(9, 2*size) }, "3:0 4:0", 30},
		{"the first fits always", 0, func(r *QueueReader) { r.LimitSelection(9, 1) }, "2:0", 3},
		{"up to a gap", 0, func(r *QueueReader) { r.StopAt(20) }, "2:0 3:0 4:0", 20},
		{"by tag", 0, func(r *QueueReader) { r.MatchTags(even) }, "2:0 4:0 30:2 34:4", 40},
	} {
		r := f.readFrom(c.from)
		c.setUp(r)
		if got := selectAndRead(t, r); got != c.want || r.Offset() != c.next {
			t.Errorf("%s: read %q and came to %d, want %q and %d", c.name, got, r.Offset(), c.want, c.next)
		}
		r.Close()
	}
}

func TestReaderGoesBackToAMessageThatIsDeclined(t *testing.T) {
	f, _ := newSparseFixture(t)
	r := f.readFrom(0)
	defer r.Close()
	_, err := r.Select()
	must(t, err)
	must(t, r.ReadSelected(func(m *MessageInfo, _ *message.Record) bool { return m.Offset < 33 }))
	if got := selectAndRead(t, r); got != "33:2 34:4" {
		t.Errorf("the second read gave %q", got)
	}
}

func TestReaderChoosesByRecords(t *testing.T) {
	f, _ := newSparseFixture(t)
	r := f.readFrom(0)
	defer r.Close()
	for {
		next, err := r.Peek(2)
		must(t, err)
		if len(next) == 0 {
			break
		}
		must(t, r.ReadPeeked(len(next), func(_ *MessageInfo, record *message.Record) bool {
			if string(record.Body) == "2" {
				return r.Take()
			}
			r.Skip()
			return true
		}))
	}
	if got := selectAndRead(t, r); got != "30:2 33:2" {
		t.Errorf("chose %q", got)
	}
}

func TestSeeksLandOnMessagesAndNotInGaps(t *testing.T) {
	f, index := newSparseFixture(t)
	r := f.readFrom(0)
	defer r.Close()
	for millis, want := range map[int64]int64{0: 2, 10: 2, 11: 30, 30: 30, 31: 34, 51: 40} {
		if got, err := f.OffsetAtTime(first, millis); got != want || err != nil {
			t.Errorf("time %d is at offset %d (%v), want %d", millis, got, err, want)
		}
	}
	for i, m := range index[0].messages {
		if err := r.SeekRef(m.Ref); r.Offset() != m.Offset || err != nil {
			t.Errorf("the ref of offset %d led to %d (%v)", m.Offset, r.Offset(), err)
		}
		want := []int64{2, 2, 2, 30, 30, 34}[i]
		if got, err := f.OffsetFrom(first, m.position); got != want || err != nil {
			t.Errorf("the position of offset %d led to %d (%v), want %d", m.Offset, got, err, want)
		}
	}
	for offset := range int64(42) {
		i, exact := slices.BinarySearch(sparseOffsets, offset)
		if m, found, err := f.FirstFrom(first, offset); err != nil || found != (i < len(sparseOffsets)) || found && m.Offset != sparseOffsets[i] {
			t.Errorf("the first from %d is %d (%v, %v)", offset, m.Offset, found, err)
		}
		if m, found, err := f.LastBefore(first, offset); err != nil || found != (i > 0) || found && m.Offset != sparseOffsets[i-1] {
			t.Errorf("the last before %d is %d (%v, %v)", offset, m.Offset, found, err)
		}
		if _, found, err := f.Info(first, offset); err != nil || found != exact {
			t.Errorf("offset %d has a message: %v (%v)", offset, found, err)
		}
	}
}

func TestMergedReaderKeepsTheOrderOfTheLog(t *testing.T) {
	f, index := newSparseFixture(t)
	all := slices.Concat(sparseBatches...)
	for _, backwards := range []bool{false, true} {
		for within, want := range map[Range][]int64{
			{To: math.MaxUint64, Backwards: backwards}: all,
			// Both bounds lie inside a batch.
			{From: index[0].messages[1].Ref, To: index[1].messages[11].Ref, Backwards: backwards}: all[1 : len(all)-2],
		} {
			m, err := f.ReadMerged(orders.ID, []int32{0, 1}, within)
			must(t, err)
			var got []int64
			for m.More() {
				next, err := m.Next()
				must(t, err)
				got = append(got, next.Offset)
			}
			if backwards {
				slices.Reverse(got)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%+v gave the offsets %v, want %v", within, got, want)
			}
		}
	}
}

func TestExpiryStopsAReaderUnlessItSkips(t *testing.T) {
	for _, selectedFirst := range []bool{false, true} {
		f := newFixture(t, orders)
		large := strings.Repeat("x", testSegmentBytes)
		for storedAt, body := range []string{large, large, "live"} {
			f.append(first, int64(storedAt), body)
		}
		stops, skips := f.readFrom(0), f.readFrom(0)
		skips.SkipExpired()
		if selectedFirst {
			for _, r := range []*QueueReader{stops, skips} {
				_, err := r.Select()
				must(t, err)
			}
		}
		must(t, f.Expire(func(*Topic) Cutoff { return Cutoff{Time: 2} }, nil))

		_, err := stops.Select()
		if err == nil {
			err = stops.ReadSelected(func(*MessageInfo, *message.Record) bool { return true })
		}
		if !errors.Is(err, ErrExpired) || stops.Offset() != 0 {
			t.Errorf("selected first %v: stopped at %d with %v", selectedFirst, stops.Offset(), err)
		}
		if got := selectAndRead(t, skips); got != "2:live" {
			t.Errorf("selected first %v: skipping gave %q", selectedFirst, got)
		}
		f.close()
	}
}

func TestReaderCrossesChunksAndTheTailWithoutAllocating(t *testing.T) {
	f := newFixture(t, orders)
	defer f.close()
	const saved, total = queueindex.ChunkEntries + 5, queueindex.ChunkEntries + 15
	f.append(first, 1, make([]string, saved)...)
	f.reopen()
	f.append(first, 2, make([]string, total-saved)...)

	m, err := f.ReadMerged(orders.ID, []int32{0, 1}, Range{To: math.MaxUint64, Backwards: true})
	must(t, err)
	for want := int64(total - 1); want >= 0; want-- {
		if next, err := m.Next(); next.Offset != want || err != nil || m.More() != (want > 0) {
			t.Fatalf("going backwards gave offset %d (%v), want %d", next.Offset, err, want)
		}
	}

	r := f.readFrom(0)
	defer r.Close()
	allocations := testing.AllocsPerRun(10, func() {
		must(t, r.open(f.Store, first, saved-3))
		if _, err := r.Select(); err != nil || len(r.Selected()) != total-saved+3 {
			t.Fatalf("selected %d messages (%v)", len(r.Selected()), err)
		}
	})
	if allocations > 0 {
		t.Errorf("selecting took %v allocations", allocations)
	}
}

func TestRareTagIsSelectedAcrossChunksOfAnySize(t *testing.T) {
	f := newFixture(t, orders)
	defer f.close()
	var want []int64
	var next int64
	for _, count := range []int{3*queueindex.ChunkEntries + 7, 1, 90, queueindex.ChunkEntries, 200} {
		f.reopen() // which ends a chunk, and leaves the last messages in the tail
		var b Batch
		for range count {
			var m message.Message
			if next%83 == 0 || next%queueindex.ChunkEntries == queueindex.ChunkEntries-1 {
				m.SetHeader(message.TagHeader, []byte("rare"))
				want = append(want, next)
			}
			b.Add(&message.Record{Topic: first.Topic, Queue: first.Index, Message: m}, &DeliveryOptions{})
			next++
		}
		f.store(&b)
	}
	rare, err := filter.ParseTags("rare")
	must(t, err)
	for _, atOnce := range []int{1, 4, 100} {
		var got []int64
		for offset := int64(0); offset < next; {
			r := f.readFrom(offset)
			r.MatchTags(rare)
			r.LimitSelection(atOnce, math.MaxInt)
			_, err := r.Select()
			must(t, err)
			for _, m := range r.Selected() {
				got = append(got, m.Offset)
			}
			offset = r.Offset()
			r.Close()
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d at once: selected %v, want %v", atOnce, got, want)
		}
	}
}

func TestCountKeepsWithinTheQueue(t *testing.T) {
	q := QueueState{Min: 10, Next: 20}
	got := []int64{q.Messages(), q.Count(0, 12), q.Count(15, 12), q.CountFrom(18), q.CountFrom(25)}
	if want := []int64{10, 2, 0, 2, 0}; !slices.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}
