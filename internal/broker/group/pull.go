package group

import (
	"context"
	"errors"
	"time"

	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

const (
	maxPullMessages = 1024
	maxPullBytes    = 256 << 10 // but the first message always fits
	// These bound how far one pull looks for a match: in the index, and in the messages.
	maxScanEntries = 16384
	maxScanBytes   = 4 << 20
	// Clients give up on a pull after 30 s.
	maxLongPoll = 25 * time.Second
	// A blocked pull waits for its group and not for a message, so it looks again this often.
	blockedRecheck = 100 * time.Millisecond
)

// A PullRequest asks for a queue's messages from an offset on.
type PullRequest struct {
	Group       string
	Queue       topics.QueueName
	Offset      int64
	MaxMessages int
	MaxBytes    int // 0 leaves it to the broker
	// Filter, if nil, is that of the session's heartbeat, provided that it is
	// SubscriptionVersion or newer, and has the Expression if one is given.
	Filter              *filter.Filter
	SubscriptionVersion int64
	Expression          string
	// ChecksTags says that the consumer filters by tag, and checks tags itself.
	ChecksTags bool
	// Commit, unless negative, is stored as the group's offset.
	Commit int64
}

// PullStatus is how a pull ended.
type PullStatus int

// The ways for a pull to end.
const (
	Found       PullStatus = iota
	NothingNew             // the offset is the queue's end, or the queue is blocked there
	NoMatch                // messages were passed over, and there may be more
	OffsetMoved            // the offset is outside the queue, or the group has been reset
)

// A PullResult says where to go on.
type PullResult struct {
	Status     PullStatus
	NextOffset int64
	Queue      store.QueueState
}

// A Pull is a request that has been checked. It may [Pull.Wait], and then reads once.
//
// A pull is blocked at a message for one of two reasons: its consumer would drop the message and
// another member wants it, even an absent one; or the message lies past a barrier that the group has
// not reached in some other queue. A blocked pull waits, and if time runs out is answered as if
// nothing had come.
type Pull struct {
	session *Session
	req     PullRequest
	id      store.QueueID
	offset  int64 // nothing from req.Offset up to here matches

	inNewQueue bool // the queue is new to a broadcasting member
}

// OpenPull checks a pull and takes the offset that it commits.
func (s *Session) OpenPull(req PullRequest) (*Pull, error) {
	gm := s.manager
	if err := gm.catalog.AdmitsGroup(req.Group); err != nil {
		return nil, err
	}
	if req.MaxMessages < 1 {
		return nil, refusal.Invalid.Errorf("a pull must ask for at least 1 message, not %d", req.MaxMessages)
	}
	t, id, err := gm.topics.ResolveQueue(s.origin, req.Queue)
	if err != nil {
		return nil, err
	}
	if err := s.checkReadable(req.Group, t); err != nil {
		return nil, err
	}
	p := &Pull{session: s, req: req, id: id, offset: req.Offset}
	if _, err := p.filters(); err != nil {
		return nil, err
	}
	if err := p.startInNewQueue(t); err != nil {
		return nil, err
	}
	var member *Member
	gm.withGroup(req.Group, func(g *Group) { member = g.notePullStart(p) })
	switch {
	case req.Commit >= 0:
		err = gm.commit(s.origin, p.groupQueue(), req.Commit)
	case member != nil && !member.Broadcast:
		// A member that starts at the end of a quiet queue may never commit there.
		// That would read as not having begun, and hold up barriers and shrinks.
		if _, committed := gm.offset(p.groupQueue()); !committed {
			err = gm.commit(s.origin, p.groupQueue(), req.Offset)
		}
	}
	return p, err
}

// notePullStart returns the member that a pull is from, or nil. A queue changes hands at the start of a
// pull and not at its end, since a long poll can outlast its member's turn at the queue.
func (g *Group) notePullStart(p *Pull) *Member {
	m := g.members[p.session]
	switch {
	case m == nil:
		return nil
	case !m.Broadcast:
		g.queue(p.id).puller = p.session
	case p.req.Commit < 0:
		m.pulledFrom = put(m.pulledFrom, p.id, p.offset)
	}
	return m.Member
}

func (s *Session) checkReadable(group string, t *store.Topic) error {
	member := s.memberOf(group)
	switch settings := s.manager.catalog.GroupSettings(group); {
	case !t.Readable:
		return topics.NotReadable(t)
	case !settings.Consume:
		return refusal.NoPermission.Errorf("group %s is paused: its consumeEnable is false", group)
	case !settings.Broadcast && member != nil && member.Broadcast:
		return refusal.NoPermission.Errorf("group %s may not broadcast: its consumeBroadcastEnable is false", group)
	}
	return nil
}

func (p *Pull) groupQueue() store.GroupQueue {
	return store.GroupQueue{Group: p.req.Group, QueueID: p.id}
}

// Ready is a quick test that [Pull.Wait] would return at once.
func (p *Pull) Ready() bool {
	q, err := p.session.manager.store.Queue(p.id)
	return err != nil || !q.AtEnd(p.offset) && !p.mayBeBlocked()
}

// mayBeBlocked is a quick test that spares most pulls a look at the queue.
func (p *Pull) mayBeBlocked() bool {
	f, _ := p.filters()
	_, barriers := p.barriersAhead()
	return f.conflict || len(barriers) > 0
}

// Wait is the long poll of a pull that would come back with nothing. It returns once a message that the
// pull may have is there, the group is reset, the time is up, or ctx ends.
func (p *Pull) Wait(ctx context.Context, limit time.Duration) error {
	gm := p.session.manager
	if p.Ready() {
		return nil
	}
	// Having passed over messages is news: only an answer lets the client commit that.
	ready, blocked, err := p.advance()
	if err != nil || ready || p.offset > p.req.Offset {
		return err
	}
	if err := gm.reader.BeginLongPoll(); err != nil {
		return err
	}
	defer gm.reader.EndLongPoll()
	timeUp := time.NewTimer(min(limit, maxLongPoll))
	defer timeUp.Stop()
	grown := gm.store.NewWaiter()
	defer grown.Close()
	for err == nil && !ready {
		grown.Reset()
		var recheck <-chan time.Time
		if blocked {
			recheck = time.After(blockedRecheck)
		} else {
			grown.Watch(p.id, p.offset)
		}
		// Watching starts before this, so that no reset can come in between.
		if p.needsRedirect() {
			return nil
		}
		select {
		case <-grown.Ready():
		case <-recheck:
		case <-timeUp.C:
			return nil
		case <-ctx.Done():
			return nil
		}
		ready, blocked, err = p.advance()
	}
	return err
}

// advance moves the pull past the messages that it does not want. The pull is ready unless all that it
// has to report is that it is blocked, or at the queue's end.
func (p *Pull) advance() (ready, blocked bool, _ error) {
	s, err := p.scan(1)
	if err != nil {
		return false, false, err
	}
	defer s.release()
	if selected := s.reader.Selected(); len(selected) > 0 {
		p.offset = selected[0].Offset
		return true, false, nil
	}
	p.offset = s.reader.Offset()
	p.session.manager.withOnlineGroup(p.req.Group, func(g *Group) { g.noteBlocked(p.id, s.blockedWhy) })
	blocked = s.blockedWhy != ""
	return !blocked && !s.reader.State().AtEnd(p.offset), blocked, nil
}

func (g *Group) noteBlocked(id store.QueueID, why string) {
	if why == "" {
		delete(g.blocked, id)
	} else {
		g.blocked[id] = why
	}
}

// forgetBlocked stops reporting as blocked the queues that a member pulled last, since it may never pull
// them again, and nor may anybody else. A pull that is still blocked notes its reason again.
func (g *Group) forgetBlocked(s *Session) {
	for id := range g.blocked {
		if q := g.queues[id]; q != nil && q.puller == s {
			delete(g.blocked, id)
		}
	}
}

// Read hands the matching messages to deliver, each valid during its call. Before it reads
// any it calls makeRoom, and if that reports false it returns [query.ErrNoMemory] and may be called again.
func (p *Pull) Read(makeRoom func(query.ReadSize) bool, deliver func(query.Delivery)) (PullResult, error) {
	gm := p.session.manager
	// The permission may have been taken away during the long poll.
	if t := gm.store.Topic(p.req.Queue.Topic); t != nil {
		if err := p.session.checkReadable(p.req.Group, t); err != nil {
			return PullResult{}, err
		}
	}
	if target, redirected := p.redirect(); redirected {
		q, err := gm.store.Queue(p.id)
		return PullResult{Status: OffsetMoved, NextOffset: q.Clamp(target), Queue: q}, err
	}
	s, err := p.scan(min(p.req.MaxMessages, maxPullMessages))
	if err != nil {
		return PullResult{}, err
	}
	defer s.release()
	selected, q := s.reader.Selected(), s.reader.State()
	if !q.InRange(p.offset) && len(selected) == 0 {
		return PullResult{Status: OffsetMoved, NextOffset: q.Clamp(p.offset), Queue: q}, gm.verifyLeader()
	}
	if len(selected) > 0 && !makeRoom(query.ReadSizeOf(selected)) {
		return PullResult{}, query.ErrNoMemory
	}

	var delivered store.Counts
	err = gm.reader.ReadForClient(s.reader, func(m *store.MessageInfo, r *message.Record) bool {
		if s.exact || s.delivered.Match(&r.Message, nil) {
			delivered.Messages++
			delivered.Bytes += m.DiskBytes()
			deliver(gm.reader.NewDelivery(p.id.Topic, m, r))
		}
		return true
	})
	if err != nil {
		s.readErr = err
	}
	next := s.reader.Offset()
	// What came before an unreadable message is delivered, and the next pull meets that message again.
	if s.readErr != nil && delivered.Messages == 0 {
		if errors.Is(s.readErr, store.ErrExpired) {
			return PullResult{Status: NoMatch, NextOffset: next, Queue: q}, nil
		}
		gm.log.Error("cannot read a message", "topic", p.req.Queue.Topic, "queue", p.id.Index, "offset", next, "error", s.readErr)
		gm.store.ReportCorruption(s.readErr)
		return PullResult{}, s.readErr
	}

	gm.stats.CountFetched(p.req.Group, p.req.Queue.Topic, p.id.Topic, delivered)
	gm.withOnlineGroup(p.req.Group, func(g *Group) {
		g.notePullEnd(p, next)
		g.noteBlocked(p.id, s.blockedWhy)
		g.fetched.Add(int(delivered.Messages))
	})
	switch {
	case delivered.Messages > 0:
		return PullResult{Status: Found, NextOffset: next, Queue: q}, nil
	case next > p.req.Offset:
		return PullResult{Status: NoMatch, NextOffset: next, Queue: q}, nil
	}
	return PullResult{Status: NothingNew, NextOffset: next, Queue: q}, nil
}

func (g *Group) notePullEnd(p *Pull, next int64) {
	g.queue(p.id).pulledTo = next
	if !p.inNewQueue {
		return
	}
	if m := g.members[p.session]; m != nil {
		m.newQueueEnds = put(m.newQueueEnds, p.id, next)
	}
}

// Shorten lowers what the pull asks for. Its first message still comes whatever its size.
func (p *Pull) Shorten(messages, bytes int) {
	p.req.MaxMessages = min(p.req.MaxMessages, messages)
	if p.req.MaxBytes <= 0 || p.req.MaxBytes > bytes {
		p.req.MaxBytes = bytes
	}
}
