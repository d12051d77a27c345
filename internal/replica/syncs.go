package replica

import (
	"cmp"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// stalledSync is how long the loop carries on beside a sync. Then it waits, and so falls silent. A leader whose
// disk hangs would otherwise keep its followers from electing another.
const stalledSync = 10 * tickInterval

// syncs syncs the log in the background, and holds back Raft's responses until what they vouch for is on disk.
// Those include the replica's responses to itself, so nothing is committed by its vote, or applied, before that.
type syncs struct {
	running, next heldResponses // for the sync that runs, and for the one after it
	begunAt       time.Time
	done          chan error // the result of the running sync; nil if none is running
}

type heldResponses struct {
	last      commitlog.Point // the last entry that the sync is to cover; zero if there is none
	responses []*raftpb.Message
}

func (s *syncs) pending() bool { return s.done != nil || s.next.last.Index != 0 }

// logEnd returns where the log ends, given its last entry.
func (r *Replica) logEnd(last *raftpb.Entry) commitlog.Point {
	return commitlog.Point{EntryID: commitlog.EntryID{Index: last.GetIndex(), Term: last.GetTerm()}, End: r.Log().Bounds().End}
}

// respondWhenSynced delivers responses once all that is written has been synced, after those of earlier calls.
func (r *Replica) respondWhenSynced(responses []*raftpb.Message) {
	switch s := &r.syncs; {
	case s.next.last.Index != 0:
		s.next.responses = append(s.next.responses, responses...)
	case s.done != nil:
		s.running.responses = append(s.running.responses, responses...)
	default:
		r.send(responses)
	}
}

// beginSync starts a sync if one is needed and none is running.
func (r *Replica) beginSync() {
	s := &r.syncs
	if s.done != nil || s.next.last.Index == 0 {
		return
	}
	log, done := r.Log(), make(chan error, 1)
	*s = syncs{running: s.next, begunAt: time.Now(), done: done}
	go func() { done <- log.Sync() }()
}

// endSync takes the result of the running sync.
func (r *Replica) endSync(result error) error {
	synced := r.syncs.running
	r.syncs.running, r.syncs.done = heldResponses{}, nil
	if result == nil {
		r.Log().Acknowledge(synced.last)
		r.send(synced.responses)
	}
	return result
}

// finishSyncs returns once all that is written has been synced, and responded to.
func (r *Replica) finishSyncs() error {
	for r.syncs.pending() {
		r.beginSync()
		if err := r.endSync(<-r.syncs.done); err != nil {
			return err
		}
	}
	return nil
}

// abandonSyncs drops the responses, for a Raft instance that is being discarded. It still syncs, since the
// next instance assumes that all it finds in the log is on disk.
func (r *Replica) abandonSyncs() error {
	s := r.syncs
	if !s.pending() {
		return nil
	}
	r.syncs = syncs{}
	var err error
	if s.done != nil {
		err = <-s.done
	}
	if err = cmp.Or(err, r.Log().Sync()); err == nil {
		r.Log().Acknowledge(cmp.Or(s.next.last, s.running.last))
	}
	return err
}
