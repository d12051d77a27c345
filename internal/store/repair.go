package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica"
)

// Repaired is what the repair of a store could not make as it was.
type Repaired struct {
	// Lost has fewer messages than offsets only where the index was lost too, and the rest are renumbered.
	Lost []Loss
	// Renumbered has the queues whose messages from some offset on have new offsets.
	Renumbered []Renumbering
	// SkipsTo, unless 0, is the least offset that any queue gives out from now on.
	SkipsTo int64
	// RenumberedTail says that the messages after the last checkpoint have such offsets too.
	RenumberedTail bool
	// UnknownBytes of the log are lost, and may have held messages that no index names.
	UnknownBytes int64
	// These say which rows may have been lost, and were made again from as much as the log has.
	Offsets, Schedule, Topics bool
}

// A Renumbering is the messages of a queue from an offset on, which now have the offsets from To on.
type Renumbering struct {
	Topic    string
	TopicID  message.TopicID
	Queue    int32
	From, To int64
	Messages int64
}

// lose adds the messages from one offset up to another. Neighbours are joined later.
func (r *Repaired) lose(t *Topic, queue int32, from, to int64) {
	if t.Light() { // its losses count as its parents'
		return
	}
	// A few queues at most take turns in one stretch of the log.
	for i := len(r.Lost) - 1; i >= max(0, len(r.Lost)-64); i-- {
		if l := &r.Lost[i]; !l.Scheduled && l.TopicID == t.ID && l.Queue == queue && l.Last+1 == from {
			l.Last, l.Messages = to-1, l.Messages+to-from
			return
		}
	}
	r.Lost = append(r.Lost, Loss{Topic: t.Name, TopicID: t.ID, Queue: queue, First: from, Last: to - 1, Messages: to - from})
}

func (r *Repaired) loseScheduled(t *Topic) {
	i := slices.IndexFunc(r.Lost, func(l Loss) bool { return l.Scheduled && l.TopicID == t.ID })
	if i < 0 {
		i, r.Lost = len(r.Lost), append(r.Lost, Loss{Topic: t.Name, TopicID: t.ID, Scheduled: true})
	}
	r.Lost[i].Messages++
}

// Losses returns [Repaired.Lost] in order, with neighbours joined.
func (r *Repaired) Losses() (joined []Loss) {
	slices.SortFunc(r.Lost, func(a, b Loss) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(flagOf(a.Scheduled), flagOf(b.Scheduled)), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.First, b.First))
	})
	for _, l := range r.Lost {
		if n := len(joined) - 1; n >= 0 && !l.Scheduled && joined[n].TopicID == l.TopicID && joined[n].Queue == l.Queue && joined[n].Last+1 == l.First {
			joined[n].Last, joined[n].Messages = l.Last, joined[n].Messages+l.Messages
		} else {
			joined = append(joined, l)
		}
	}
	return joined
}

// StageRepair is [replica.StageRepair] for a store. It sets the options' repairer.
func StageRepair(ctx context.Context, cfg Config, in *replica.Inspection, opts replica.RepairOptions, now time.Time) (*replica.StagedRepair, *Repaired, error) {
	report := new(Repaired)
	var s *Store
	opts.Repairer = replica.Repairer{
		Machine: func(r *replica.Replica) replica.StateMachine {
			s = newStore(cfg, r)
			s.repaired = report
			return (*machine)(s)
		},
		Salvage:   salvage,
		NeedsFrom: func() (command.Position, error) { return s.oldestNeeded() },
		Reindex: func(ctx context.Context, from *replica.Reindexing) error {
			return reindex(ctx, newStore(cfg, from.Replica), from, report, now)
		},
	}
	staged, err := replica.StageRepair(ctx, cfg.replicaConfig(), in, opts)
	return staged, report, err
}

// oldestNeeded returns the position of the oldest message, or how far the log is applied if there is none.
func (s *Store) oldestNeeded() (command.Position, error) {
	oldest, err := s.oldestScheduled()
	if err != nil {
		return 0, err
	}
	for _, t := range s.Topics() {
		for id, q := range s.liveQueues(t) {
			head, found, err := s.FirstFrom(id, q.Min)
			if err != nil {
				return 0, err
			}
			if found && !t.Light() {
				oldest = min(oldest, head.position)
			}
		}
	}
	return oldest, nil
}
