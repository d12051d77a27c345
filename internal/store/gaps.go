package store

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// A Gap is the offsets from one up to another that have no message.
type Gap struct {
	From int64 `json:"From"`
	To   int64 `json:"To"`
}

// Gaps lists a queue's gaps in order, with a message after each. So a queue never ends in a gap,
// and a consumer that has read its last message is at its end. A list is never changed, only replaced.
type Gaps []Gap

func (q QueueState) gaps() Gaps {
	if q.Gaps == nil {
		return nil
	}
	return *q.Gaps
}

// gapsAfter returns the gaps that end after an offset.
func (q QueueState) gapsAfter(offset int64) Gaps {
	gaps := q.gaps()
	return gaps[sort.Search(len(gaps), func(i int) bool { return gaps[i].To > offset }):]
}

func (q *QueueState) setGaps(gaps Gaps) {
	q.Gaps = nil
	if len(gaps) > 0 {
		q.Gaps = new(gaps)
	}
}

// addGaps takes offsets out of the queue. They may overlap its gaps and each other.
func (q *QueueState) addGaps(more ...Gap) {
	all := slices.Concat(q.gaps(), more)
	slices.SortFunc(all, func(a, b Gap) int { return cmp.Compare(a.From, b.From) })
	var merged Gaps
	for _, g := range all {
		g = Gap{q.Clamp(g.From), q.Clamp(g.To)}
		switch last := len(merged) - 1; {
		case g.From >= g.To:
		case last >= 0 && g.From <= merged[last].To:
			merged[last].To = max(merged[last].To, g.To)
		default:
			merged = append(merged, g)
		}
	}
	q.setGaps(merged)
}

// run returns the first stretch of offsets from one up to another that has no gap. It is empty, and
// lies at to, if a gap takes them all.
func (q QueueState) run(from, to int64) (start, end int64) {
	for _, g := range q.gapsAfter(from) {
		if g.From > from {
			to = min(to, g.From)
			break
		}
		from = g.To
	}
	return min(from, to), to
}

// Has reports whether a live message has an offset.
func (q QueueState) Has(offset int64) bool { return q.Count(offset, offset+1) == 1 }

// AtEnd reports whether a consumer at an offset has read all there is, and will get the next message.
func (q QueueState) AtEnd(offset int64) bool { return q.Next <= offset && offset <= q.Next+q.Reserved }

// InRange reports whether a consumer may go on from an offset.
func (q QueueState) InRange(offset int64) bool { return q.Min <= offset && offset <= q.Next+q.Reserved }

// After returns the offset that is a number of messages past another, or the queue's end.
func (q QueueState) After(offset, messages int64) int64 {
	if q.Gaps != nil {
		for _, g := range q.gapsAfter(offset) {
			if offset+messages <= g.From {
				break
			}
			messages -= max(0, g.From-offset)
			offset = g.To
		}
	}
	return min(offset+messages, q.Next)
}

// Before returns the offset that is a number of messages before another, or the queue's minimum.
func (q QueueState) Before(offset, messages int64) int64 {
	for _, g := range slices.Backward(q.gaps()) {
		if offset-messages >= g.To {
			break
		}
		if g.From < offset {
			messages -= max(0, offset-g.To)
			offset = g.From
		}
	}
	return max(offset-messages, q.Min)
}

// Offsets yields the offsets of the live messages from one offset up to another.
func (q QueueState) Offsets(from, to int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for offset, end := q.Clamp(from), q.Clamp(to); ; offset++ {
			offset, _ = q.run(offset, end)
			if offset == end || !yield(offset) {
				return
			}
		}
	}
}

// skippedBetween counts the offsets from one up to another that lie in gaps.
func (q QueueState) skippedBetween(from, to int64) (offsets int64) {
	for _, g := range q.gapsAfter(from) {
		if g.From >= to {
			break
		}
		offsets += min(g.To, to) - max(g.From, from)
	}
	return offsets
}

// gapUpTo returns the gap that has the offset before the given one.
func (q QueueState) gapUpTo(offset int64) (_ Gap, found bool) {
	if gaps := q.gapsAfter(offset - 1); len(gaps) > 0 && gaps[0].From < offset {
		return gaps[0], true
	}
	return Gap{}, false
}
