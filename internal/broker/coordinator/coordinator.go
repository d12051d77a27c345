// Package coordinator runs groups whose members divide the work among themselves, by Kafka's
// classic protocol. It lives in memory, starts no goroutine, and reads none of what it passes on.
//
// In a rebalance every member joins, one of them is told of all the others and works out
// their assignments, and every member syncs to get its own:
//
//	          a join             all have joined          the leader syncs
//	Empty ------------> Preparing --------------> Completing ------------> Stable
//	                        ^                          |                      |
//	                        +---- a member comes, goes or changes ------------+
package coordinator

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// The errors that requests fail with. Each is one of the protocol's error codes.
var (
	ErrUnknownMember  = errors.New("the group has no such member")
	ErrIDRequired     = errors.New("the member must join again with the id that it was given")
	ErrFenced         = errors.New("a newer member has the same instance id")
	ErrGeneration     = errors.New("the group is in another generation")
	ErrRebalancing    = errors.New("the group is rebalancing")
	ErrProtocol       = errors.New("the member shares no protocol with its group")
	ErrSessionTimeout = errors.New("the session time-out must be from 6 seconds to 30 minutes")
	ErrGroupFull      = errors.New("the group has as many members as one may have")
	ErrTooLarge       = errors.New("a member may have 16 protocols, 1 MiB of metadata and 1 MiB of assignment")
	ErrFull           = errors.New("the coordinator holds as many groups, members or bytes as it may")
	ErrDropped        = errors.New("the group is no longer coordinated here")
)

const (
	minSession, maxSession = 6 * time.Second, 30 * time.Minute
	// initialDelay is how long a new group waits for one more member. It is also the usual time
	// between heartbeats, in which members learn that their last coordinator is gone.
	initialDelay = 3 * time.Second
	// pendingMemberWait is how long a rebalance waits for a new member to join again with the id that it
	// was given.
	pendingMemberWait = 10 * time.Second

	maxProtocols = 16
	// MaxMemberBytes bounds what a member joins with, and also its assignment.
	MaxMemberBytes = 1 << 20
)

type limits struct{ groups, groupMembers, members, bytes int }

// A Coordinator is safe for concurrent use. It keeps the slices that it is given and hands
// them out again, so nobody may change them.
type Coordinator struct {
	now    func() time.Time
	log    *slog.Logger
	limits limits

	mu       sync.Mutex // guards the rest, and every group and member
	groups   map[string]*group
	members  int // in all groups, including pending members
	bytes    int // the sum of the members' sizes
	revision uint64
	commits  map[string]map[chan struct{}]struct{} // under way, by group; each is closed when done
}

// New returns a coordinator of no groups. Its owner must call [Coordinator.Tick].
func New(now func() time.Time, log *slog.Logger) *Coordinator {
	return &Coordinator{
		now: now, log: log, limits: limits{groups: 20_000, groupMembers: 2_000, members: 100_000, bytes: 256 << 20},
		groups: map[string]*group{}, commits: map[string]map[chan struct{}]struct{}{},
	}
}

// An Identity is who a request says it is from.
type Identity struct {
	Group, Member string
	Instance      string // of a static member, which keeps it across restarts
}

// find returns the member that an identity stands for.
func (c *Coordinator) find(id Identity) (*group, *member, error) {
	g := c.groups[id.Group]
	if g == nil {
		return nil, nil, ErrUnknownMember
	}
	m := g.members[id.Member]
	if id.Instance != "" {
		m = g.static[id.Instance]
	}
	switch {
	case m == nil:
		return nil, nil, ErrUnknownMember
	case m.ID != id.Member:
		return nil, nil, ErrFenced
	}
	return g, m, nil
}

// findAndTouch is find for a request that names a generation. It checks the generation, and renews the
// member's session.
func (c *Coordinator) findAndTouch(id Identity, generation int32) (*group, *member, error) {
	g, m, err := c.find(id)
	if err != nil {
		return nil, nil, err
	}
	if generation != g.generation {
		return nil, nil, ErrGeneration
	}
	m.heardAt = c.now()
	return g, m, nil
}

// IsMember reports whether an identity stands for a member of its group.
func (c *Coordinator) IsMember(id Identity) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _, err := c.find(id)
	return err == nil
}

// Heartbeat keeps a member in its group, and tells it of a rebalance.
func (c *Coordinator) Heartbeat(id Identity, generation int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, _, err := c.findAndTouch(id, generation)
	if err == nil && g.state == Preparing {
		return ErrRebalancing
	}
	return err
}

// Leave takes a member out of its group. A static one may be named by its instance alone.
func (c *Coordinator) Leave(id Identity) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groups[id.Group]; g != nil {
		if g.removePending(id.Member) {
			g.advance()
			return nil
		}
		if m := g.static[id.Instance]; m != nil && id.Member == "" {
			id.Member = m.ID
		}
	}
	g, m, err := c.find(id)
	if err != nil {
		return err
	}
	g.remove(m, ErrUnknownMember)
	g.rebalance("a member left")
	g.advance()
	return nil
}

// Tick acts on the timeouts that have passed, and returns the groups that lost members to them.
func (c *Coordinator) Tick() (shrunk []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, g := range c.groups {
		before := g.size()
		g.expire()
		g.advance()
		if g.size() < before {
			shrunk = append(shrunk, name)
		}
	}
	return shrunk
}

// Drop forgets a group, and fails the joins and syncs that are waiting.
func (c *Coordinator) Drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groups[name]; g != nil {
		for id := range g.pending {
			g.removePending(id)
		}
		for _, m := range g.members {
			g.remove(m, ErrDropped)
		}
		g.advance()
	}
}

// Groups names the groups that have members, or expect one, in no order.
func (c *Coordinator) Groups() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.groups))
}

// Has reports whether a group is among [Coordinator.Groups].
func (c *Coordinator) Has(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.groups[name] != nil
}

// A Description is a group at one instant. An unknown group is Empty.
type Description struct {
	State                  State
	ProtocolType, Protocol string
	Members                []Member // oldest first
	Expecting              bool     // somebody was given an id to join with
	Revision               uint64   // a later description has a higher one
}

// Describe describes a group.
func (c *Coordinator) Describe(name string) Description {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision++
	g := c.groups[name]
	if g == nil {
		return Description{State: Empty, Revision: c.revision}
	}
	return Description{
		State: g.state, ProtocolType: g.protocolType, Protocol: g.protocol,
		Members: g.memberList(), Expecting: len(g.pending) > 0, Revision: c.revision,
	}
}
