package group

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

const (
	// maxHeadEntries bounds how far past a group's offset its head message is looked for.
	maxHeadEntries = 1 << 20
	// skipSweeps is how many sweeps a skip waits for a pull to redirect, before it is pushed to the consumer.
	skipSweeps = 3
	// redirectPause is a little longer than the 4.9 and Go clients take to drop a queue after a redirect.
	// They take it up again at their next rebalance, which unprompted is up to 20 s away.
	redirectPause = 11 * time.Second
)

// A head is the first message from a group's committed offset in a queue that the group wants.
type head struct {
	store.GroupQueue
	committed int64
	offset    int64 // of the message
}

// HeadMessage returns the first message from a group's offset in a queue that its members want, and its
// offset there. What a group that is offline wants is not known, so it is everything.
func (gm *Manager) HeadMessage(group string, queue topics.QueueName) (_ *store.Stored, offset int64, _ error) {
	h, err := gm.findHead(group, queue)
	if err != nil {
		return nil, h.offset, err
	}
	m, err := gm.reader.MessageIn(queue, h.offset)
	return m, h.offset, err
}

func (gm *Manager) findHead(group string, queue topics.QueueName) (h head, _ error) {
	t, err := gm.topics.Topic(queue.Topic)
	if err != nil {
		return h, err
	}
	if queue.Index < 0 || queue.Index >= t.ReadQueues {
		return h, topics.NoSuchQueue(t, queue.Index)
	}
	h.GroupQueue = store.GroupQueue{Group: group, QueueID: store.QueueID{Topic: t.ID, Index: queue.Index}}
	reader, err := gm.store.ReadQueue(h.QueueID, 0)
	if err != nil {
		return h, err
	}
	defer reader.Close()
	committed, hasOffset := gm.offset(h.GroupQueue)
	if !hasOffset {
		return h, refusal.NoMessage.Errorf("group %s has no offset in queue %d of topic %s", group, queue.Index, t.Name)
	}
	h.committed = committed
	wanted := gm.groupFilter(group, t.Name)
	cluster := []byte(gm.catalog.ClusterName())
	reader.SeekOffset(reader.State().Clamp(committed))
	reader.StopAt(reader.State().After(reader.Offset(), maxHeadEntries))
	reader.SkipExpired()
	budget := query.FilterBudget{LeftBytes: maxCountBytes}
	found := false
	_, fault, err := gm.reader.ScanFiltered(&budget, reader, &wanted, func(_ *store.MessageInfo, m *message.Message) bool {
		found = m != nil && wanted.Match(m, cluster)
		if !found {
			reader.Skip()
		}
		return !found
	})
	h.offset = reader.Offset()
	if err := cmp.Or(fault, err); err != nil || found {
		return h, err
	}
	return h, refusal.NoMessage.Errorf(
		"nothing blocks group %s in queue %d of topic %s: it wants no message before offset %d that it has not consumed",
		group, queue.Index, t.Name, h.offset)
}

// Skip copies a group's [Manager.HeadMessage] to its dead letters, and then moves the group past it,
// provided that it is still the message at the offset. It returns the message's id.
func (gm *Manager) Skip(by meta.Origin, group string, queue topics.QueueName, offset int64, dryRun bool) (id string, _ error) {
	unlock := gm.produce.LockDeadLetters()
	defer unlock()
	h, err := gm.checkSkip(group, queue, offset)
	if err != nil {
		return "", err
	}
	m, err := gm.reader.MessageIn(queue, offset)
	if err != nil {
		return "", err
	}
	id = string(m.ID())
	if dryRun {
		return id, nil
	}
	if err := gm.produce.StoreSkipped(by, group, queue.Topic, store.Skip{Ref: m.Ref, Topic: h.Topic}); err != nil {
		return id, err
	}
	var moved bool
	gm.withOrMakeGroup(group, func(g *Group) { moved = g.movePast(h, queue) })
	if !moved {
		return id, fmt.Errorf(
			"group %s moved by itself meanwhile and was left there, but the message is now among its dead letters too", group)
	}
	gm.store.Wake(h.Topic)
	return id, gm.FlushOffsets()
}

// checkSkip returns a group's head in a queue, if that is at the offset and may be skipped now.
func (gm *Manager) checkSkip(group string, queue topics.QueueName, offset int64) (head, error) {
	if err := gm.checkWritable(); err != nil {
		return head{}, err
	}
	if err := gm.Membership(group).Forbids("moved past a message"); err != nil {
		return head{}, err
	}
	h, err := gm.findHead(group, queue)
	switch {
	case refusal.ReasonOf(err) == refusal.NoMessage:
		return h, refusal.Denied.Errorf("nothing was skipped: %v", err)
	case err != nil:
		return h, err
	case h.offset != offset:
		return h, refusal.Denied.Errorf("nothing was skipped: group %s is at offset %d in queue %d of topic %s, not at %d",
			group, h.offset, queue.Index, queue.Topic, offset)
	}
	gm.withGroup(group, func(g *Group) { err = g.refuseDisconnectedHolder(h.QueueID) })
	return h, err
}

// refuseDisconnectedHolder refuses a skip in a queue whose lock's holder could not be told of it.
// The holder's next commit would undo the skip.
func (g *Group) refuseDisconnectedHolder(id store.QueueID) error {
	holder, locked := g.holder(id)
	if !locked || g.hasMember(func(m *Member) bool { return m.ClientID == holder }) {
		return nil
	}
	return refusal.Busy.Errorf(
		"nothing was skipped: %.200s holds the queue and is not connected; within a minute it is back or its lock ends", holder)
}

// movePast resets the group to just past its head, unless it has gone on or back since the head was found.
func (g *Group) movePast(h head, queue topics.QueueName) (moved bool) {
	current, committed := g.offset(h.QueueID)
	if !committed || current < h.committed || current > h.offset || g.hasKafkaMembers() {
		return false
	}
	g.setOffset(h.QueueID, h.offset+1)
	if g.hasSharingMember() {
		r := &reset{target: h.offset + 1, isSkip: true}
		if old := g.resets[h.QueueID]; old != nil && old.justDelivered() {
			r.pushedAt = time.Now() // the consumer has let go of its messages already
		} else {
			r.stuckIn = &queue
		}
		g.beginReset(h.QueueID, r)
	}
	return true
}

// A skipPush tells a member of a skip without waiting for its pull.
type skipPush struct {
	client Client
	queue  topics.QueueName
	target int64
}

func (p skipPush) send(group string) {
	p.client.OffsetsReset(group, p.queue.Topic, map[int32]int64{p.queue.Index: p.target})
}

// overdueSkips counts a sweep, and returns the pushes for the skips that no pull has come for. A client
// stops pulling a queue once it has about a thousand of its messages, as it soon does behind one that
// it cannot finish. A push is the last resort, since a client that is also redirected rewinds twice.
func (g *Group) overdueSkips() (pushes []skipPush) {
	for id, r := range g.resets {
		if r.stuckIn == nil {
			continue
		}
		r.sweeps++
		if r.sweeps < skipSweeps {
			continue
		}
		holder, _ := g.holder(id)
		for _, m := range g.members {
			if !m.Broadcast && (holder == "" || holder == m.ClientID) {
				pushes = append(pushes, skipPush{client: m.Client, queue: *r.stuckIn, target: r.target})
			}
		}
		r.stuckIn = nil
		r.pushedAt = time.Now()
	}
	return pushes
}

// skipNeedsRebalance reports whether a member that was redirected for a skip has by now dropped its
// queue, and should be prompted to take it up again.
func (g *Group) skipNeedsRebalance() bool {
	for _, r := range g.resets {
		if since := time.Since(r.redirectedAt); r.isSkip && redirectPause <= since && since < staleCommitWindow {
			return true
		}
	}
	return false
}
