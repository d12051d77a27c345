package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// errNeedsRefill means that entries alone cannot bring a log up to date.
var errNeedsRefill = errors.New("the replica must be refilled")

// pull copies a source's entries, as if it were the leader, until the log is as up to date as the source's was.
func (r *Replica) pull(ctx context.Context, source peerState) error {
	own, err := r.reloadLog()
	if err != nil || !own.last.Before(source.Last) {
		return err
	}
	first := max(own.applied.Index+1, min(own.last.Index+1, source.Last.Index))
	for own.last.Before(source.Last) {
		m, err := r.peer(source.id).entries(ctx, first, source.Last.Index)
		if err != nil {
			return err
		}
		var follows bool
		if !m.GetReject() {
			err = r.do(func() (err error) {
				follows, err = r.appendPulled(m, source.Commit)
				return err
			})
		}
		switch {
		case err != nil:
			return err
		case follows:
			first += uint64(len(m.Entries))
		case first == own.applied.Index+1:
			return errNeedsRefill
		default:
			first = own.applied.Index + 1 // the logs differ somewhere after what is applied
		}
		own, err = r.view()
		if err != nil {
			return err
		}
	}
	r.recordRepair("copied the log up to entry %d from node %016x", own.last.Index, source.id)
	return nil
}

// appendPulled writes the entries of a message, if they follow an entry that the log has.
func (r *Replica) appendPulled(m *raftpb.Message, commit uint64) (follows bool, _ error) {
	s := r.storage
	has := func(index, term uint64) bool {
		own, err := s.term(index)
		return err == nil && own == term
	}
	if len(m.Entries) == 0 || !has(m.GetIndex(), m.GetLogTerm()) {
		return false, nil
	}
	if err := r.raiseTerm(m.GetTerm()); err != nil {
		return false, err
	}
	for _, e := range m.Entries {
		if has(e.GetIndex(), e.GetTerm()) {
			continue
		}
		if err := r.write(e, commit); err != nil {
			return false, err
		}
	}
	return true, s.log.Sync()
}

// refill replaces the state and the log with a sound replica's checkpoint. The replica stays in its group
// while that is copied. It then recovers, to get back the entries after the checkpoint.
func (r *Replica) refill(ctx context.Context, own *view, peers peerStates) error {
	sound := slices.DeleteFunc(slices.Clone(peers), func(p peerState) bool { return p.Damaged || p.Recovering || !p.Members.has(own.id) })
	if len(sound) == 0 {
		return errors.New("no sound replica answers")
	}
	donor := slices.MaxFunc(sound, func(a, b peerState) int { return cmp.Compare(a.Applied, b.Applied) })
	if _, err := coverWithout(own, peers); err != nil {
		return err
	}
	if !r.receiving.TryLock() {
		return errReceiving
	}
	defer r.receiving.Unlock()
	dir := filepath.Join(r.cfg.Dir, incomingDir)
	defer func() { _ = r.cfg.FS.RemoveAll(dir) }() // or else the next refill or start does
	staged, err := r.stageFrom(ctx, r.peer(donor.id), dir)
	if err != nil {
		return err
	}
	if err := r.call(func() { r.leaveGroup(errors.New("its files are being replaced")) }); err != nil {
		return err
	}
	own, err = r.view()
	if err != nil {
		return err
	}
	peers = r.ask(ctx, own, askTimeout)
	floor, err := coverWithout(own, peers)
	if err == nil {
		err = commitlog.Promise(r.cfg.FS, filepath.Join(dir, logDir), floor)
	}
	if err != nil {
		return err
	}
	return r.do(func() error {
		if err := r.raiseTerm(max(peers.term(own), staged.Term)); err != nil {
			return err
		}
		if err := r.replaceFiles(); err != nil {
			return err
		}
		r.recordRepair("replaced the state and the log with those of node %016x", donor.id)
		if r.recovering != nil || r.machine == nil || r.full != nil {
			return nil
		}
		return r.startRaft()
	})
}

// coverWithout returns the end of another replica's log that has all that this one may have promised.
func coverWithout(own *view, peers peerStates) (commitlog.EntryID, error) {
	without := *own
	if without.recovery == nil {
		without.recovery = &recovery{floor: own.last}
	}
	source, err := peers.choose(&without, false)
	switch {
	case err != nil:
	case source.Recovering:
		err = fmt.Errorf("node %016x has the most entries, and is recovering too", source.id)
	case isSoleVoter(source.Members.Voters, own.id) && (source.Last.Before(own.last) || source.Last.Before(without.recovery.acknowledged)):
		err = errors.New("no other replica has the latest entries; " + repairAdvice)
	}
	return source.Last, err
}

func (r *Replica) stageFrom(ctx context.Context, donor peer, dir string) (staged appliedState, err error) {
	err = donor.request(ctx, snapshotRequest, nil, func(in *stream) error {
		in.timeout = partTimeout
		return stage(&r.cfg, dir, in.read, r.checkRoomToStage, func(t command.Type, end []byte, state *statedb.DB) (err error) {
			if err := donor.endOf(t, end); err != nil {
				return err
			}
			staged, err = readAppliedState(state, nil)
			return err
		})
	})
	return staged, err
}

// Load calls a function that loads a state machine from [Replica.State], and must come before [Replica.Start].
// If the state turns out to be damaged, it is replaced with another replica's and loaded again.
func (r *Replica) Load(load func() error) error {
	err := load()
	if !IsCorruption(err) {
		return err
	}
	if err := r.refillBeforeStart(err); err != nil {
		return err
	}
	return load()
}

// refillBeforeStart waits until files that cannot be used at all have been replaced. It fails at once if
// there is nobody to wait for.
func (r *Replica) refillBeforeStart(cause error) error {
	if r.cfg.Transport == nil || len(r.cfg.Transport.Nodes()) == 0 || r.files.Load() != nil && r.soleMember() {
		return fmt.Errorf("%w; run gantry verify --repair", cause)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-r.cfg.Abort:
			cancel()
		case <-ctx.Done():
		}
	}()
	voteLost := r.recovering != nil && r.recovering.voteLost
	acknowledged, _ := commitlog.ReadAcknowledged(r.cfg.FS, filepath.Join(r.cfg.Dir, logDir))
	r.recovering = &recovery{cause: cause, floor: r.anyEntry(voteLost), acknowledged: acknowledged.EntryID, voteLost: voteLost}
	for delay := askInterval; ; delay = min(2*delay, 10*time.Second) {
		own, err := r.view()
		if err != nil {
			return err
		}
		all := r.askAll(ctx, askTimeout)
		peers := all.inGroupOf(own)
		if len(peers) == 0 && len(all) == len(r.cfg.Transport.Nodes()) {
			return fmt.Errorf("%w; no other node can refill this one, so run gantry verify, which says what to do", cause)
		}
		err = r.refill(ctx, own, peers)
		if err == nil {
			return nil
		}
		r.setWaiting(fmt.Sprintf("%v; %v", cause, err))
		if sleep(ctx, delay) != nil {
			return fmt.Errorf("%w; stopped while waiting to be refilled: %w", cause, err)
		}
	}
}

func (r *Replica) soleMember() bool {
	m := r.latestMembers()
	return isSoleVoter(m.Voters, r.cfg.NodeID) && len(m.Learners) == 0
}
