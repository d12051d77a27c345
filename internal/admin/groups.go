package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/refusal"
)

// PutGroup creates a group or updates it; see [catalog.Catalog.PutGroup].
func (a *Admin) PutGroup(req catalog.Request, name string, edit func(*catalog.GroupSettings)) error {
	if err := a.catalog.PutGroup(req, name, edit); err != nil || req.DryRun != nil {
		return err
	}
	// A retry topic that exists grows to the new count.
	if _, err := a.broker.Topic(catalog.RetryPrefix + name); refusal.ReasonOf(err) == refusal.NoTopic {
		return nil
	}
	_, err := a.broker.GroupTopic(req.By, catalog.RetryPrefix+name)
	return err
}

// DeleteGroup deletes a group's settings, and if asked its offsets.
func (a *Admin) DeleteGroup(req catalog.Request, name string, withOffsets bool) error {
	hadRow := a.catalog.Group(name) != nil
	if err := a.catalog.DeleteGroup(req, name); err != nil || !withOffsets || req.DryRun != nil {
		return err
	}
	if err := a.broker.ForgetOffsets(name); err != nil || hadRow {
		return err
	}
	return a.record(req, catalog.Event{Action: catalog.DeleteGroup, Subject: name, Message: "any offsets that it had left"}, nil)
}

// A Reset moves a group within a topic.
type Reset struct {
	Group, Topic string
	Queue        *int32 // nil is every queue
	// The target is Offset, else the first message stored at or after Time, else the end.
	Offset *int64
	Time   *time.Time
	// OnlyBack leaves a queue alone where the reset would skip messages.
	OnlyBack bool
}

// A Move is what a reset does in one queue.
type Move struct {
	broker.Progress // before it
	To              int64
}

// ResetOffsets carries out a reset.
func (a *Admin) ResetOffsets(req catalog.Request, r Reset) ([]Move, error) {
	moves, err := a.resetOffsets(req, r)
	var told []string
	for _, m := range moves {
		told = append(told, fmt.Sprintf("queue %d from %d to %d", m.Queue.Index, m.Committed, m.To))
	}
	e := catalog.Event{Action: catalog.ResetGroup, Subject: r.Group, Message: "in " + r.Topic + ": " + strings.Join(told, ", ")}
	return moves, a.record(req, e, err)
}

func (a *Admin) resetOffsets(req catalog.Request, r Reset) (moves []Move, err error) {
	t, err := a.broker.Topic(r.Topic)
	if err != nil {
		return nil, err
	}
	if a.catalog.Group(r.Group) == nil {
		return nil, a.noSuchGroup(r.Group)
	}
	progress, err := a.broker.Progress(r.Group, r.Topic)
	if err != nil {
		return nil, err
	}
	if r.Queue != nil {
		if *r.Queue < 0 || int(*r.Queue) >= len(progress) {
			return nil, refusal.Invalid.Errorf("topic %s has no queue %d: it has %d read queues", r.Topic, *r.Queue, len(progress))
		}
		progress = progress[*r.Queue:][:1]
	}
	offsets := map[int32]int64{}
	for _, p := range progress {
		target, err := a.resetTarget(req.By, r, p)
		if err != nil {
			return nil, err
		}
		if r.OnlyBack {
			target = min(target, p.Committed)
		}
		offsets[p.Queue.Index] = target
		moves = append(moves, Move{p, target})
	}
	if req.DryRun != nil {
		return moves, nil
	}
	return moves, a.broker.ResetOffsets(r.Group, t, offsets)
}

func (a *Admin) resetTarget(by catalog.Origin, r Reset, p broker.Progress) (int64, error) {
	switch {
	case r.Offset != nil && p.State.Clamp(*r.Offset) != *r.Offset:
		return 0, refusal.Invalid.Errorf("offset %d is outside queue %d of topic %s, which runs from %d to %d",
			*r.Offset, p.Queue.Index, r.Topic, p.State.Min, p.State.Next)
	case r.Offset != nil:
		return *r.Offset, nil
	case r.Time != nil:
		return a.broker.OffsetAt(by, p.Queue, *r.Time)
	}
	return p.State.Next, nil
}
