package replica

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

const (
	// A read waits this long for a repair, which is less than a client waits for the read.
	repairWait = 2 * time.Second
	// While something is unrepaired the other replicas are asked how they are at this interval. A repair is
	// tried again when that changes, and otherwise after a delay that doubles up to maxRepairDelay.
	askInterval    = 500 * time.Millisecond
	maxRepairDelay = 2 * time.Minute
	// The first attempt does not wait long for a replica that may be down.
	firstAskTimeout, askTimeout = 250 * time.Millisecond, 2 * time.Second
	// After this many attempts at a log that a sound replica should be able to mend, it is refilled instead.
	attemptsBeforeRefill = 4

	repairAdvice = "stop the node and run gantry verify --repair"
)

var (
	errNoReplica   = errors.New("there is no other replica; " + repairAdvice)
	errNoSoundCopy = errors.New("no replica has a sound copy")
)

// repair is the goroutine that repairs damage, and brings a replica that is recovering back into its group.
func (r *Replica) repair(ctx context.Context) {
	var attempts int
	var retryAt time.Time
	var lastPeers string
	for {
		var again <-chan time.Time
		own, err := r.view()
		if err != nil {
			return
		}
		if own.recovery != nil || len(r.Health().Damage) > 0 {
			timeout := askTimeout
			if attempts == 0 {
				timeout = firstAskTimeout
			}
			peers := r.ask(ctx, own, timeout)
			fresh := slices.ContainsFunc(r.Health().Damage, func(d Damage) bool { return d.attempted != nil })
			if summary := peers.summary(own); fresh || summary != lastPeers {
				lastPeers, attempts = summary, 0
			}
			if attempts == 0 || time.Now().After(retryAt) {
				r.repairOnce(ctx, own, peers, attempts)
				retryAt = time.Now().Add(min(askInterval<<min(attempts, 16), maxRepairDelay))
				attempts++
			}
			again = time.After(askInterval)
		} else {
			attempts = 0
		}
		if r.saveHealth() != nil && again == nil {
			again = time.After(maxRepairDelay)
		}
		select {
		case <-r.repairNow:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func (r *Replica) repairOnce(ctx context.Context, own *view, peers peerStates, attempts int) {
	_ = r.call(func() { r.damagedPeers = peers.damaged() })
	_ = r.saveHealth() // before a repair that may take long; a failure is tried again
	if own.recovery != nil {
		if err := r.recoverOnce(ctx, own, peers); err != nil && ctx.Err() == nil {
			r.setWaiting(fmt.Sprintf("%v; %v", own.recovery.cause, err))
		}
	}
	for _, d := range r.Health().Damage {
		own, err := r.view()
		switch {
		case err != nil || !slices.ContainsFunc(r.Health().Damage, d.sameFile): // a refill repairs everything
			continue
		case d.InState:
			err = r.repairState(ctx, own, peers)
		default:
			err = r.repairLog(ctx, own, peers, d.Position, attempts)
		}
		if ctx.Err() == nil {
			r.endAttempt(d, err)
		}
	}
}

// repairLog mends the segment that holds a position, if it is indeed damaged.
func (r *Replica) repairLog(ctx context.Context, own *view, peers peerStates, at command.Position, attempts int) error {
	if at < own.log.Bounds().Start {
		return nil // it has expired meanwhile
	}
	left, shared, err := r.mend(ctx, own, peers, at)
	if errors.Is(err, commitlog.ErrNotCheckpointed) && own.recovery == nil {
		own, err = r.view() // the mend may have sealed the segment after more entries
		if err == nil {
			err = r.Checkpoint()
		}
		if err != nil {
			return err
		}
		own.checkpointed = own.applied.Index
		left, shared, err = r.mend(ctx, own, peers, at)
	}
	switch {
	case err != nil && !errors.Is(err, commitlog.ErrTooLarge):
		return err
	case err == nil && len(left) == 0:
		return nil
	case own.alone():
		return errNoReplica
	case !shared && attempts >= attemptsBeforeRefill && own.recovery == nil && !own.leads && len(peers.damaged()) < len(peers):
		return r.refill(ctx, own, peers)
	case peers.complete(own):
		return errNoSoundCopy
	}
	return errors.New("no replica that answers has a sound copy")
}

// mend checks the segment that holds a position, mends what it can, and returns the faults that are left.
// Shared says that another replica has the same damage.
func (r *Replica) mend(ctx context.Context, own *view, peers peerStates, at command.Position) (left []commitlog.Fault, shared bool, _ error) {
	checked, err := own.log.Check(ctx, at, nil)
	if err != nil || len(checked.Faults) == 0 {
		return nil, false, err
	}
	r.describeDamage(&checked.Faults[0].CorruptionError)
	repair := own.repair(r.sources(peers))
	if len(repair.Sources) == 0 && slices.ContainsFunc(checked.Faults, func(f commitlog.Fault) bool { return !f.Whole }) {
		return checked.Faults, false, nil
	}
	mended, err := own.log.Mend(ctx, at, repair)
	if mended.Repaired > 0 && (err == nil || errors.Is(err, commitlog.ErrNotCheckpointed)) {
		r.recordRepair("repaired %s: %s", filepath.Base(checked.Faults[0].Path), checked.Faults[0].Reason)
	}
	if err != nil || mended.Left == 0 {
		return checked.Faults[:min(len(checked.Faults), mended.Left)], mended.Shared, err
	}
	checked, err = own.log.Check(ctx, at, nil)
	return checked.Faults, mended.Shared, err
}

// repairState replaces a state that is indeed damaged. Its rows depend on how the log is divided into
// segments, which differs between replicas, so the log is replaced with it.
func (r *Replica) repairState(ctx context.Context, own *view, peers peerStates) error {
	if own.recovery != nil {
		return errors.New("the replica is recovering")
	}
	corruption, err := own.state.Check(ctx, func(int64) error { return nil })
	switch {
	case err != nil || corruption == nil:
		return err
	case isSoleVoter(own.members.Voters, own.id):
		return errNoReplica
	case own.leads:
		return errors.New("this replica leads, and is replaced once a sound one has taken over")
	}
	return r.refill(ctx, own, peers)
}

// A view is what the goroutine that repairs knows of its replica at one moment.
type view struct {
	*files
	id           uint64
	vote         vote
	applied      commitlog.Point
	checkpointed uint64
	last         commitlog.EntryID // the last entry whose term can be read
	members      members
	leads        bool
	recovery     *recovery // a copy; nil unless the replica is recovering
}

type members struct {
	Voters   []uint64 `json:"voters,omitempty"`
	Learners []uint64 `json:"learners,omitempty"`
}

func (m members) has(id uint64) bool {
	return slices.Contains(m.Voters, id) || slices.Contains(m.Learners, id)
}

func (v *view) alone() bool {
	return isSoleVoter(v.members.Voters, v.id) && len(v.members.Learners) == 0
}

func (v *view) repair(sources []commitlog.Source) commitlog.Repair {
	return commitlog.Repair{Sources: sources, Committed: v.applied, Last: v.last, Checkpointed: v.checkpointed}
}

func (r *Replica) view() (v *view, err error) {
	err = r.call(func() {
		s := r.storage
		v = &view{
			files: r.files.Load(), id: r.cfg.NodeID, vote: s.vote, applied: s.applied.point(), checkpointed: r.checkpoints.finished,
			members: members{s.applied.Voters, s.applied.Learners}, leads: r.isLeader(),
		}
		if s.log != nil {
			v.last = s.lastKnown(s.lastIndex)
		}
		if r.recovering != nil {
			v.recovery, v.members = new(*r.recovering), r.recovering.members
		}
	})
	return v, err
}
