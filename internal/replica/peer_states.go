package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// A peerState is what a replica tells another that needs a repair.
type peerState struct {
	Term    uint64            `json:"term"`
	Leads   bool              `json:"leads,omitempty"`
	LedTerm uint64            `json:"ledTerm,omitempty"` // in which it last led, since it started
	Last    commitlog.EntryID `json:"last"`
	Commit  uint64            `json:"commit"`
	Applied uint64            `json:"applied"`
	Members members           `json:"members"`
	// Damaged says that it knows of damage to its files, and Recovering that it is out of the group.
	Damaged    bool `json:"damaged,omitempty"`
	Recovering bool `json:"recovering,omitempty"`

	id uint64
	// old says that it runs a release that serves no repairs, so that nothing else is known of it.
	old bool
}

// peerStates are the answers of a group's other replicas.
type peerStates []peerState

func (r *Replica) ownState() (p peerState, err error) {
	err = r.do(func() error {
		// Another replica relies on what this one says that it has.
		if err := r.finishSyncs(); err != nil {
			return err
		}
		s := r.storage
		p = peerState{
			Term: s.vote.Term, Leads: r.isLeader(), LedTerm: r.ledTerm, Last: s.lastKnown(s.lastIndex),
			Commit: max(s.applied.Index, min(s.vote.Commit, s.lastIndex)), Applied: s.applied.Index, Members: members{s.applied.Voters, s.applied.Learners},
			Damaged: r.Corruption() != nil, Recovering: r.recovering != nil,
		}
		if p.Recovering {
			p.Members = r.recovering.members
		}
		return nil
	})
	return p, err
}

// ask returns the states of the group's other replicas that answer in time.
func (r *Replica) ask(ctx context.Context, own *view, timeout time.Duration) peerStates {
	if own.alone() {
		return nil
	}
	return r.askAll(ctx, timeout).inGroupOf(own)
}

// askAll asks every known node, since this replica may not know who the members are by now.
func (r *Replica) askAll(ctx context.Context, timeout time.Duration) peerStates {
	if r.cfg.Transport == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	nodes := r.cfg.Transport.Nodes()
	answers := make(peerStates, len(nodes))
	var asking sync.WaitGroup
	for i, id := range nodes {
		asking.Go(func() {
			p, err := r.peer(id).state(ctx)
			p.old = errors.Is(err, errors.ErrUnsupported)
			if err == nil || p.old {
				p.id = id
				answers[i] = p
			}
		})
	}
	asking.Wait()
	slices.SortFunc(answers, func(a, b peerState) int { return cmp.Compare(a.id, b.id) })
	return slices.DeleteFunc(answers, func(p peerState) bool { return p.id == 0 })
}

func (peers peerStates) inGroupOf(own *view) peerStates {
	return slices.DeleteFunc(slices.Clone(peers), func(p peerState) bool { return !own.members.has(p.id) && !p.Members.has(own.id) })
}

// summary changes when an attempt that has failed may now succeed.
func (peers peerStates) summary(own *view) string {
	text := fmt.Sprint(own.leads)
	if own.recovery != nil {
		text += own.recovery.cause.Error()
	}
	for _, p := range peers {
		text += fmt.Sprint(p.id, p.old, p.Leads, p.Damaged, p.Recovering)
	}
	return text
}

// complete reports whether every other member has answered.
func (peers peerStates) complete(own *view) bool {
	return !slices.ContainsFunc(slices.Concat(own.members.Voters, own.members.Learners), func(id uint64) bool {
		return id != own.id && !slices.ContainsFunc(peers, func(p peerState) bool { return p.id == id && !p.old })
	})
}

func (peers peerStates) damaged() (ids []uint64) {
	for _, p := range peers {
		if p.Damaged || p.Recovering {
			ids = append(ids, p.id)
		}
	}
	return ids
}

func (peers peerStates) recovering() bool {
	return slices.ContainsFunc(peers, func(p peerState) bool { return p.Recovering })
}

// term returns the highest term that any replica is known to have reached.
func (peers peerStates) term(own *view) uint64 {
	term := max(own.vote.Term, own.last.Term)
	for _, p := range peers {
		term = max(term, p.Term, p.Last.Term)
	}
	return term
}

func (r *Replica) sources(peers peerStates) (sources []commitlog.Source) {
	for _, p := range peers {
		if !p.old {
			sources = append(sources, r.peer(p.id))
		}
	}
	return sources
}

// choose returns the replica whose log a recovering one must reach before it may vote again, or an error if
// the answers do not settle that. Its id is 0 if nobody answered. Any of these settles it:
//
//   - A leader of the current term answers, or one that led in the floor's term or later and has lost nothing
//     since. It has all that was committed by then, and all that it has sent.
//   - Some log is as up to date as the floor. The replica's own counts if ownLogCounts is set.
//   - Every other voter answers. An entry that none of them has was never committed.
//
// A lost vote also needs a majority to answer, one of whom took part in any election that it decided.
func (peers peerStates) choose(own *view, ownLogCounts bool) (best peerState, _ error) {
	rec, group := own.recovery, own.members
	newest := own.applied.Index
	for _, p := range peers {
		if (p.Applied > newest || len(group.Voters) == 0) && p.Members.has(own.id) {
			newest, group = p.Applied, p.Members
		}
		if best.id == 0 || best.Last.Before(p.Last) || best.Last == p.Last && (p.Leads || best.Recovering) {
			best = p
		}
	}
	term := peers.term(own)
	best.Leads = slices.ContainsFunc(peers, func(p peerState) bool { return p.Leads && p.Term >= term })
	hasLed := slices.ContainsFunc(peers, func(p peerState) bool { return !p.Recovering && p.LedTerm >= max(rec.floor.Term, 1) })
	needed := group.Voters
	if isSoleVoter(group.Voters, own.id) && !rec.maybeTorn {
		needed = group.Learners // none of them may be left with an entry that this replica replaces
	}
	absent := slices.DeleteFunc(slices.Clone(needed), func(id uint64) bool {
		// With the last release's replicas, a torn write is trimmed as they would trim it.
		return id == own.id || slices.ContainsFunc(peers, func(p peerState) bool { return p.id == id && (!p.old || rec.maybeTorn) })
	})
	answered := len(slices.DeleteFunc(slices.Clone(needed), func(id uint64) bool { return id == own.id })) - len(absent)
	switch {
	case len(group.Voters) == 0:
		return best, errors.New("no other replica answers")
	case len(absent) == 0:
		return best, nil
	case rec.voteLost && answered <= len(group.Voters)/2:
	case best.Leads || hasLed || !best.Last.Before(rec.floor) || ownLogCounts && !own.last.Before(rec.floor):
		return best, nil
	}
	names := make([]string, len(absent))
	for i, id := range absent {
		names[i] = fmt.Sprintf("%016x", id)
	}
	return best, fmt.Errorf("waiting for a leader, or for an answer from node %s", strings.Join(names, " and node "))
}
