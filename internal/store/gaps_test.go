package store

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
	"github.com/gantrymq/gantry/internal/testkit"
)

// A gapModel is one queue beside a list of its live messages. A message's body is its offset, and its time ten times that.
type gapModel struct {
	*fixture
	live    []int64
	next    int64 // the offset that the next message must get
	punched bool  // the log alone no longer gives the state
}

func (m *gapModel) send(t *rapid.T) {
	var b Batch
	for i := range rapid.SampledFrom([]int64{1, 3, queueindex.ChunkEntries + 1}).Draw(t, "count") {
		body := message.Message{Body: fmt.Append(nil, m.next+i)}
		b.Add(&message.Record{Topic: first.Topic, StoredAt: 10 * (m.next + i), Message: body}, &DeliveryOptions{})
	}
	for _, receipt := range m.store(&b) {
		if receipt.Offset != m.next {
			t.Fatalf("got the receipt %+v, want offset %d", receipt, m.next)
		}
		m.live = append(m.live, m.next)
		m.next++
	}
}

func (m *gapModel) lose(t *rapid.T) {
	must(t, m.commit(lostType, lostRecord{reach: 1, queue: first}.encode()))
	m.next++
}

func (m *gapModel) skip(t *rapid.T) {
	offsets := rapid.SampledFrom([]int64{1, 5, 3_000_000_000}).Draw(t, "offsets")
	must(t, m.commit(fillerType, encodeFiller(uint64(offsets), true)))
	m.next += offsets
}

// anyOffset returns an offset at or beside a message, or at the end.
func (m *gapModel) anyOffset(t *rapid.T) int64 {
	return rapid.SampledFrom(append(slices.Clip(m.live), m.next)).Draw(t, "near") + rapid.Int64Range(-1, 1).Draw(t, "beside")
}

func (m *gapModel) state() QueueState {
	q, err := m.Queue(first)
	must(m.t, err)
	return q
}

// index counts the live messages before an offset.
func (m *gapModel) index(offset int64) int {
	i, _ := slices.BinarySearch(m.live, offset)
	return i
}

func (m *gapModel) punch(t *rapid.T) {
	gap := Gap{m.anyOffset(t), m.anyOffset(t)}
	if m.state().Next == 0 || gap.From >= gap.To {
		return
	}
	m.close()
	state, err := statedb.Open(m.fs, testDir+"/state", 1<<20, slog.New(slog.DiscardHandler))
	must(t, err)
	must(t, removeOffsets(state, map[QueueID][]Gap{first: {gap}}))
	must(t, state.Close())
	m.open()
	m.live, m.punched = slices.Delete(m.live, m.index(gap.From), m.index(gap.To)), true
}

func (m *gapModel) expire(t *rapid.T) {
	before, oldMin := m.anyOffset(t), m.state().Min
	must(t, m.Expire(func(*Topic) Cutoff { return Cutoff{Time: 10 * before} }, nil))
	expired := m.index(before)
	if expired > 0 && m.state().Min != m.live[expired-1]+1 {
		t.Fatalf("the minimum went from %d to %d, and the last message to expire was at %d", oldMin, m.state().Min, m.live[expired-1])
	}
	m.live = m.live[expired:]
}

func (m *gapModel) drop(t *rapid.T) {
	before := m.state().Clamp(m.anyOffset(t))
	must(t, m.DropBefore(first, before))
	m.live = m.live[m.index(before):]
}

func (m *gapModel) verify(t *rapid.T) {
	q := m.state()
	var read []int64
	must(t, m.readAll(first, func(info *MessageInfo, r *message.Record) bool {
		read = append(read, info.Offset)
		return string(r.Body) == fmt.Sprint(info.Offset)
	}))
	if !slices.Equal(read, m.live) || !slices.Equal(slices.Collect(q.Offsets(0, m.next)), m.live) || q.Next+q.Reserved != m.next {
		t.Fatalf("the queue %+v has %v, want %v and then %d", q, read, m.live, m.next)
	}
	if n := len(m.live); q.Empty() != (n == 0) || n > 0 && q.Next != m.live[n-1]+1 {
		t.Fatalf("the queue %+v does not end with its last message: %v", q, m.live)
	}
	offset := max(m.anyOffset(t), 0)
	before, after := m.live[:m.index(offset)], m.live[m.index(offset):]
	byTime, err := m.OffsetAtTime(first, 10*offset)
	must(t, err)
	last, found, err := m.LastBefore(first, offset)
	must(t, err)
	switch {
	case q.CountFrom(offset) != int64(len(after)) || q.Has(offset) != slices.Contains(m.live, offset):
		t.Fatalf("from %d the queue counts %d, want %v", offset, q.CountFrom(offset), after)
	case byTime != append(slices.Clip(after), q.Next)[0]:
		t.Fatalf("the time of %d leads to %d, want the first of %v", offset, byTime, after)
	case found != (len(before) > 0) || found && last.Offset != before[len(before)-1]:
		t.Fatalf("before %d is %d (%v), want the last of %v", offset, last.Offset, found, before)
	case len(after) > 2 && q.After(q.Clamp(offset), 2) != after[1]+1:
		t.Fatalf("two messages after %d is %d, in %v", offset, q.After(q.Clamp(offset), 2), after)
	}
	m.verifyBackwards(t)
}

func (m *gapModel) verifyBackwards(t *rapid.T) {
	merged, err := m.ReadMerged(first.Topic, []int32{0}, Range{To: m.AppliedRef(), Backwards: true})
	must(t, err)
	var read []int64
	for merged.More() {
		info, err := merged.Next()
		must(t, err)
		read = append(read, info.Offset)
	}
	if slices.Reverse(read); !slices.Equal(read, m.live) {
		t.Fatalf("backwards the queue has %v, want %v", read, m.live)
	}
}

func TestAQueueWithGapsAgreesWithItsModel(t *testing.T) {
	testkit.CheckFew(t, 12, func(t *rapid.T) {
		m := &gapModel{fixture: newFixture(t, orders)}
		defer func() { _ = m.Close() }()
		t.Repeat(map[string]func(*rapid.T){
			"send": m.send, "send again": m.send, "send more": m.send,
			"lose": m.lose, "skip": m.skip, "punch": m.punch, "expire": m.expire, "drop": m.drop,
			"checkpoint": func(t *rapid.T) { must(t, m.replica.Checkpoint()) },
			"restart": func(t *rapid.T) {
				if !m.punched {
					m.restart(t)
				}
			},
			"": m.verify,
		})
	})
}

func TestFormatsOfGapsAreUnchanged(t *testing.T) {
	row := queueRow{QueueState{Min: 1, Next: 9, Gaps: &Gaps{{2, 3}, {5, 8}}}, -1}
	testkit.WantBytes(t, row.append(nil), "00 02 12 00 00 00 00 00 01 0406 0a10")
	testkit.WantBytes(t, lostRecord{300, QueueID{7, 2}, true, 9, []byte("a"), 3}.encode(), "ac02 07 02 01 09 0261 03")
	testkit.WantBytes(t, encodeFiller(300, false), "ac02 01")
}

// removeOffsets makes gaps of some offsets, in the state of a store that is not open. No other message
// gets them. Their entries stay in the index until they expire, and nothing reads them.
func removeOffsets(state *statedb.DB, lost map[QueueID][]Gap) error {
	return state.Save(func(b statedb.Batch) error {
		for id, gaps := range lost {
			key := queueKey(queueTable, id)
			encoded, err := state.Get(key)
			if err != nil {
				return err
			}
			row, err := decodeQueueState(encoded)
			if err != nil {
				return fmt.Errorf("the row of queue %d of topic %d: %w", id.Index, id.Topic, err)
			}
			row.remove(gaps)
			b.Set(key, row.append(nil))
		}
		return nil
	})
}

// remove makes gaps, and reserves the offsets of one that would end the queue.
func (q *queueRow) remove(gaps []Gap) {
	q.addGaps(gaps...)
	if last, found := q.gapUpTo(q.Next); found {
		q.setGaps(q.gaps()[:len(q.gaps())-1])
		q.Next = last.From
		q.skipped -= last.To - last.From
	}
}
