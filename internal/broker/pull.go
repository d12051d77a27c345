package broker

import (
	"context"
	"errors"
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

const (
	maxPullMessages = 1024
	maxPullBytes    = 256 << 10 // but the first message always fits
	// maxScanEntries bounds how far one pull looks for a match.
	maxScanEntries = 16384
	// Clients give up on a pull after 30 s.
	maxHold      = 25 * time.Second
	maxHeldPulls = 32768
)

// A PullRequest asks for a queue's messages from an offset on.
type PullRequest struct {
	Group       string
	Queue       QueueName
	Offset      int64
	MaxMessages int
	MaxBytes    int // 0 leaves it to the broker
	// Filter, if nil, is that of the session's heartbeat, provided that it is
	// SubscriptionVersion or newer.
	Filter              *filter.Tags
	SubscriptionVersion int64
	// ChecksTags says that the reader filters by tag, and checks tags itself.
	ChecksTags bool
	// Commit, unless negative, is stored as the group's offset.
	Commit int64
}

// PullStatus is how a pull ended.
type PullStatus int

// The ways for a pull to end.
const (
	Found       PullStatus = iota
	NothingNew             // the offset is the queue's end
	NoMatch                // messages were passed over, and there may be more
	OffsetMoved            // the offset is outside the queue, or the group has been reset
)

// A PullResult says where to go on.
type PullResult struct {
	Status     PullStatus
	NextOffset int64
	Queue      QueueState
}

// A Delivery is one message of a pull.
type Delivery struct {
	*message.Record
	Offset   int64
	Position Position
}

// A Pull is a request that has been checked. It may [Pull.Wait], and then reads once.
type Pull struct {
	session *Session
	req     PullRequest
	id      store.QueueID
	offset  int64 // nothing from req.Offset up to here matches
}

// OpenPull checks a pull and stores the offset that it commits.
func (s *Session) OpenPull(req PullRequest) (*Pull, error) {
	b := s.broker
	if err := catalog.CheckGroupName(req.Group); err != nil {
		return nil, err
	}
	if req.MaxMessages < 1 {
		return nil, refusal.Invalid.Errorf("a pull must ask for at least 1 message, not %d", req.MaxMessages)
	}
	t, id, err := b.queue(s.origin, req.Queue)
	if err != nil {
		return nil, err
	}
	if err := s.mayRead(req.Group, t); err != nil {
		return nil, err
	}
	p := &Pull{session: s, req: req, id: id, offset: req.Offset}
	if _, err := p.filter(); err != nil {
		return nil, err
	}
	if req.Commit >= 0 {
		if err := b.commit(s.origin, store.GroupQueue{Group: req.Group, QueueID: id}, req.Commit); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (s *Session) mayRead(group string, t *Topic) error {
	member := s.broker.groups.member(group, s)
	switch settings := s.broker.catalog.GroupSettings(group); {
	case !t.Readable:
		return refusal.NoPermission.Errorf("topic %s is not readable: its permission lacks read (4)", t.Name)
	case !settings.Consume:
		return refusal.NoPermission.Errorf("group %s may not consume: its consumeEnable is false", group)
	case !settings.Broadcast && member != nil && member.Broadcast:
		return refusal.NoPermission.Errorf("group %s may not broadcast: its consumeBroadcastEnable is false", group)
	}
	return nil
}

// filter returns what the reader wants now. When the broker cannot be sure, as
// after a restart and before the next heartbeat, a reader that checks tags gets
// everything. That costs only traffic, where a guess could skip messages.
func (p *Pull) filter() (filter.Tags, error) {
	if p.req.Filter != nil {
		return *p.req.Filter, nil
	}
	if m := p.session.broker.groups.member(p.req.Group, p.session); m != nil {
		if sub, ok := m.Subscriptions[p.req.Queue.Topic]; ok && sub.Version >= p.req.SubscriptionVersion {
			return sub.Tags, sub.Err
		}
	}
	if p.req.ChecksTags {
		return filter.Tags{}, nil
	}
	return filter.Tags{}, refusal.NoSubscription.Errorf(
		"no heartbeat on this connection has said what group %s wants of topic %s", p.req.Group, p.req.Queue.Topic)
}

func (p *Pull) groupQueue() store.GroupQueue {
	return store.GroupQueue{Group: p.req.Group, QueueID: p.id}
}

// Wait holds a pull that is at the end of its queue until a message that may
// match arrives, the group is reset, the time is up, or ctx ends.
func (p *Pull) Wait(ctx context.Context, limit time.Duration) error {
	b := p.session.broker
	if q, err := b.store.Queue(p.id); err != nil || q.Next != p.offset {
		return err
	}
	defer b.heldPulls.Add(-1)
	if b.heldPulls.Add(1) > maxHeldPulls {
		return refusal.Busy.Errorf("the broker already holds %d pulls, which is the limit", maxHeldPulls)
	}
	timeUp := time.NewTimer(min(limit, maxHold))
	defer timeUp.Stop()
	for {
		// Watching starts before looking, so that nothing can come in between.
		changed := b.store.Watch(p.id, p.offset)
		if b.groups.resetAwaits(p.groupQueue(), p.req.Offset) {
			return nil
		}
		select {
		case <-changed:
		case <-timeUp.C:
			return nil
		case <-ctx.Done():
			return nil
		}
		s := newScan(p, 1)
		err := s.run()
		idle := len(s.entries) == 0 && s.next == s.queue.Next
		if p.offset = s.next; len(s.entries) > 0 {
			p.offset = s.offsets[0]
		}
		s.release()
		if err != nil || !idle {
			return err
		}
	}
}

// Read hands the matching messages to deliver, each valid during its call.
func (p *Pull) Read(deliver func(Delivery)) (PullResult, error) {
	b := p.session.broker
	// The permission may have been taken away while the pull was held.
	if t := b.store.Topic(p.req.Queue.Topic); t != nil {
		if err := p.session.mayRead(p.req.Group, t); err != nil {
			return PullResult{}, err
		}
	}
	if target, moved := b.groups.takeReset(p.groupQueue(), p.req.Offset, b.cfg.Now()); moved {
		q, err := b.store.Queue(p.id)
		return PullResult{OffsetMoved, q.Clamp(target), q}, err
	}
	s := newScan(p, min(p.req.MaxMessages, maxPullMessages))
	defer s.release()
	if err := s.run(); err != nil {
		return PullResult{}, err
	}
	if nearest := s.queue.Clamp(p.offset); nearest != p.offset && len(s.entries) == 0 {
		return PullResult{OffsetMoved, nearest, s.queue}, nil
	}

	delivered, read := 0, 0
	err := b.store.Read(p.id.Topic, s.entries, func(i int, r *message.Record) bool {
		if read++; s.filter.All() || s.filter.Match(r.Tag()) {
			delivered++
			deliver(Delivery{r, s.offsets[i], s.entries[i].Position})
		}
		return true
	})
	if err != nil {
		// What came before is delivered, and the next pull meets the fault again.
		if s.next = s.offsets[read]; delivered == 0 {
			if errors.Is(err, store.ErrTrimmed) && b.hasExpired(p.id, s.next) {
				return PullResult{NoMatch, s.next, s.queue}, nil
			}
			b.cfg.Logger.Error("cannot read a message", "topic", p.req.Queue.Topic, "queue", p.id.Index, "offset", s.next, "error", err)
			return PullResult{}, err
		}
	}

	b.fetched.add(delivered)
	b.groups.notePull(p.groupQueue(), s.next, delivered)
	switch {
	case delivered > 0:
		return PullResult{Found, s.next, s.queue}, nil
	case s.next > p.req.Offset:
		return PullResult{NoMatch, s.next, s.queue}, nil
	}
	return PullResult{NothingNew, s.next, s.queue}, nil
}

func (b *Broker) hasExpired(id store.QueueID, offset int64) bool {
	q, err := b.store.Queue(id)
	return err != nil || offset < q.Min
}
