package store

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/task"
)

const (
	// sizesWait is the longest that a caller waits for a measurement. It then gets the previous one, unless
	// that is older than maxSizesAge.
	sizesWait   = time.Second
	maxSizesAge = 5 * time.Minute
	// A measurement that took longer than cheapSizes is reused for sizesRest times as long as it took, so
	// measuring takes a twentieth of a core at most however often a large store is asked.
	cheapSizes = 20 * time.Millisecond
	sizesRest  = 20
)

// TopicSizes has the bytes that each topic's messages take in this replica's log. A topic that takes none is
// absent. A nil map means that the sizes are unknown. Callers share the map, and must not change it.
type TopicSizes map[message.TopicID]int64

// Of returns a topic's size, or nil if the sizes are unknown.
func (sizes TopicSizes) Of(id message.TopicID) *int64 {
	if sizes == nil {
		return nil
	}
	return new(sizes[id])
}

// A sizeMeter measures the topics' sizes when they are asked for, from what applying notes anyway.
type sizeMeter struct {
	tasks *task.Group
	log   *slog.Logger
	heads map[QueueID]queueHead // only the goroutine that measures uses it

	mu         sync.Mutex
	running    chan struct{} // is closed when the measurement under way ends; nil if there is none
	sizes      TopicSizes
	measuredAt time.Time
	reuseUntil time.Time
}

// A queueHead is the sum of the sizes of a queue's oldest messages. It is kept between measurements, so that
// the index is read again only for a queue that has changed.
type queueHead struct {
	from, to int64            // offsets
	through  command.Position // no message from the offset to on lies at or before it
	bytes    int64
}

// TopicSizes measures the messages in each topic's queues, and its scheduled messages. A light message queue
// has no size, since its messages are its parents'.
//
// A message that was dropped from one queue still counts if it lies in a later segment than the topic's oldest
// live message. No rewrite gives its space back until then either.
func (s *Store) TopicSizes() TopicSizes { return s.sizeMeter.latest(s.measureSizes) }

// latest starts a measurement unless one is under way or can be reused, and waits for it up to sizesWait.
func (m *sizeMeter) latest(measure func(context.Context) (TopicSizes, error)) TopicSizes {
	m.mu.Lock()
	if m.running == nil && !time.Now().Before(m.reuseUntil) && m.tasks.Context().Err() == nil {
		m.running = make(chan struct{})
		m.tasks.Go(func(ctx context.Context) { m.refresh(ctx, measure) })
	}
	running := m.running
	m.mu.Unlock()
	if running != nil {
		select {
		case <-running:
		case <-time.After(sizesWait):
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.measuredAt) > maxSizesAge {
		return nil
	}
	return m.sizes
}

func (m *sizeMeter) refresh(ctx context.Context, measure func(context.Context) (TopicSizes, error)) {
	began := time.Now()
	sizes, err := measure(ctx)
	if err != nil && ctx.Err() == nil {
		m.log.Warn("cannot measure the topics' sizes", "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sizes, m.measuredAt = sizes, time.Now()
	if took := time.Since(began); took > cheapSizes {
		m.reuseUntil = m.measuredAt.Add(min(sizesRest*took, maxSizesAge))
	}
	close(m.running)
	m.running = nil
}

func (m *sizeMeter) stop() {
	m.mu.Lock() // so that no measurement starts from here on
	m.tasks.Cancel()
	m.mu.Unlock()
	m.tasks.Stop()
}

// A topicExtent says where a topic's live messages start.
type topicExtent struct {
	topic  *Topic
	oldest command.Position
	// partial means that the segment of the oldest live message may hold expired ones of the topic too.
	partial bool
	// headEnd is then the last position of that segment, and 0 until the segment is found.
	headEnd command.Position
}

// measureSizes takes whole segments from their usage rows. It reads a topic's index only within the one segment
// in which the topic's expired messages end and its live ones begin.
func (s *Store) measureSizes(ctx context.Context) (TopicSizes, error) {
	extents, sizes := s.topicExtents(), TopicSizes{}
	err := s.eachSegmentUsage(ctx, func(id message.TopicID, last command.Position, bytes int64) {
		switch e := extents[id]; {
		case e == nil || last < e.oldest:
		case e.partial && e.headEnd == 0:
			e.headEnd = last
		default:
			sizes[id] += bytes
		}
	})
	if err != nil {
		return nil, err
	}
	heads := map[QueueID]queueHead{}
	for _, e := range extents {
		if e.headEnd == 0 {
			continue
		}
		for id, q := range s.liveQueues(e.topic) {
			head, err := s.measureHead(id, q, e.headEnd)
			if errors.Is(err, ErrTopicGone) {
				break
			} else if err := errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			heads[id] = head
			sizes[id.Topic] += head.bytes
		}
	}
	s.sizeMeter.heads = heads
	if err := s.addScheduledSizes(ctx, sizes); err != nil {
		return nil, err
	}
	return sizes, nil
}

// topicExtents returns the extent of each topic that has messages in its queues.
func (s *Store) topicExtents() map[message.TopicID]*topicExtent {
	extents := map[message.TopicID]*topicExtent{}
	for _, spec := range s.Topics() {
		if spec.Light() {
			continue
		}
		e := topicExtent{topic: spec, oldest: math.MaxInt64}
		s.mu.RLock()
		if t := s.topics[spec.ID]; t != nil {
			for _, q := range t.queues {
				if q == nil {
					continue
				}
				e.partial = e.partial || q.Min > q.First
				if !q.Empty() {
					e.oldest = min(e.oldest, q.HeadPosition)
				}
			}
		}
		s.mu.RUnlock()
		if e.oldest != math.MaxInt64 {
			extents[spec.ID] = &e
		}
	}
	return extents
}

// eachSegmentUsage visits the bytes of each topic in each segment, oldest segment first.
func (s *Store) eachSegmentUsage(ctx context.Context, visit func(id message.TopicID, last command.Position, bytes int64)) error {
	// The open buffer is newer than its segment's row.
	var open segmentUsage
	end := command.Position(math.MaxInt64)
	s.mu.RLock()
	if s.buffer != nil {
		end = s.buffer.segment
		open = segmentUsage{last: s.buffer.usage.last, bytes: maps.Clone(s.buffer.usage.bytes)}
	}
	s.mu.RUnlock()
	err := s.eachRow(usageTable, 0, end, func(_ command.Position, row []byte) error {
		return errors.Join(decodeSegmentUsage(row, visit), ctx.Err())
	})
	for id, bytes := range open.bytes {
		visit(id, open.last, bytes)
	}
	return err
}

// measureHead adds up a queue's live messages that lie at or before a position.
func (s *Store) measureHead(id QueueID, q QueueState, through command.Position) (queueHead, error) {
	head := s.sizeMeter.heads[id]
	if head.from != q.Min || head.through > through || head.to < q.Min {
		head = queueHead{from: q.Min, to: q.Min}
	}
	known := head.through == through || head.to == q.Next || q.HeadPosition > through
	head.through = through
	if known {
		return head, nil
	}
	r, err := s.ReadQueue(id, head.to)
	if err != nil {
		return head, err
	}
	defer r.Close()
	r.SkipExpired()
	err = r.Each(func(m *MessageInfo) bool {
		if m.position > through {
			return false
		}
		head.bytes += m.DiskBytes()
		return true
	})
	head.to = r.Offset()
	return head, err
}

func (s *Store) addScheduledSizes(ctx context.Context, sizes TopicSizes) error {
	s.mu.RLock()
	oldest := s.due.oldest
	s.mu.RUnlock()
	return s.eachRow(scheduledTable, oldest, math.MaxInt64, func(at command.Position, row []byte) error {
		p, err := decodeScheduled(refOf(at), row)
		sizes[p.Topic] += int64(p.size)
		return errors.Join(err, ctx.Err())
	})
}
