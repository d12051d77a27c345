package dataplane

import (
	"errors"
	"slices"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker/coordinator"
)

// Join waits for the rebalance that admits a member. Any refusal is in the result, and the error is the context's.
// Topics that the caller may not subscribe to are left out of the member's, or they could not be shrunk while it stays.
func (r *GroupRequest) Join(j coordinator.Join) (coordinator.Joined, error) {
	joined := coordinator.Joined{Err: r.admitMember(j.Identity)}
	if joined.Err == nil {
		j.Address = r.caller.Address
		j.Topics = slices.DeleteFunc(j.Topics, func(topic string) bool { return !r.caller.May(auth.Subscribe, topic) })
		select {
		case joined = <-r.groups.Join(j):
		case <-r.ctx.Done():
			return joined, r.ctx.Err()
		}
	}
	if joined.Err != nil && r.svc.leader.Groups.Membership(j.Group).Live && !r.groups.Has(j.Group) {
		r.groups.Publish(j.Group) // to give up the claim
	}
	return joined, nil
}

// admitMember lets the members of a paused group finish a rebalance. A cooperative consumer whose join is refused
// keeps fetching, so only [GroupRequest.Heartbeat] can stop it.
func (r *GroupRequest) admitMember(id coordinator.Identity) error {
	if err := r.admitGroup(id.Group); err != nil {
		return err
	}
	if r.isPaused(id.Group) && !r.groups.IsMember(id) {
		return ErrGroupPaused
	}
	return r.groups.Claim(id.Group)
}

func (r *GroupRequest) isPaused(group string) bool {
	return !r.svc.catalog.GroupSettings(group).Consume
}

// Sync waits for a member's assignment. Any refusal is in the result, and the error is the context's.
func (r *GroupRequest) Sync(s coordinator.Sync) (coordinator.Synced, error) {
	if err := r.checkGroup(auth.Join, s.Group); err != nil {
		return coordinator.Synced{Err: err}, nil
	}
	assigns := len(s.Assignments) > 0
	select {
	case synced := <-r.groups.Sync(s):
		if synced.Err == nil && assigns {
			r.groups.Publish(s.Group)
		}
		return synced, nil
	case <-r.ctx.Done():
		return coordinator.Synced{}, r.ctx.Err()
	}
}

// Heartbeat keeps a member in its group. If the group is paused, the member is taken out instead, and the
// answer makes it give up its partitions.
func (r *GroupRequest) Heartbeat(id coordinator.Identity, generation int32) error {
	err := r.checkGroup(auth.Join, id.Group)
	if err == nil && r.isPaused(id.Group) && r.groups.IsMember(id) {
		_ = r.groups.Leave(id) // it fails only if the member has just gone
		r.groups.Publish(id.Group)
	}
	if err == nil {
		err = r.groups.Heartbeat(id, generation)
	}
	// This is not noted on joining, for which some clients keep a connection that they never leave by.
	r.connection.stats.SetMembership(id.Group, err == nil || errors.Is(err, coordinator.ErrRebalancing))
	return err
}

// Leave takes members out of a group, and returns the outcome for each. Their own Group is ignored.
func (r *GroupRequest) Leave(group string, members []coordinator.Identity) (outcomes []error, _ error) {
	if err := r.checkGroup(auth.Join, group); err != nil {
		return nil, err
	}
	r.connection.stats.SetMembership(group, false)
	if r.groups.Has(group) {
		defer r.groups.Publish(group) // so that the group can be reset or deleted as soon as this is answered
	}
	for _, id := range members {
		id.Group = group
		outcomes = append(outcomes, r.groups.Leave(id))
	}
	return outcomes, nil
}

// A ListedGroup is a group as a listing has it. A group that has no members here is empty, and has no protocol type.
type ListedGroup struct {
	Name         string
	State        coordinator.State
	ProtocolType string
}

// List returns, by name, the groups that this broker coordinates and the caller may see.
func (r *GroupRequest) List() (listed []ListedGroup) {
	_ = r.refresh() // with no quorum, what this node knows has to do
	names := r.groups.Groups()
	for _, g := range r.svc.catalog.UnsortedGroups() {
		names = append(names, g.Name)
	}
	slices.Sort(names)
	coordinatorOf := r.svc.kafkaGroups.Coordinators()
	for _, name := range slices.Compact(names) {
		if coordinatorOf(name) == r.svc.catalog.BrokerName() && r.caller.SeesGroup(name) {
			d := r.groups.Describe(name)
			listed = append(listed, ListedGroup{Name: name, State: d.State, ProtocolType: d.ProtocolType})
		}
	}
	return listed
}

// Describe returns a group that the caller may see, without the members' topics that it may not. Their metadata and
// assignments are as clients encoded them, so the protocol handler must take those topics out there too.
func (r *GroupRequest) Describe(group string) (coordinator.Description, error) {
	if err := r.checkExistingGroup(auth.SeeGroup, group); err != nil {
		return coordinator.Description{}, err
	}
	d := r.groups.Describe(group)
	for i := range d.Members {
		m := &d.Members[i]
		m.Topics = slices.DeleteFunc(slices.Clone(m.Topics), func(topic string) bool { return !r.caller.SeesTopic(topic) })
	}
	return d, nil
}

// CheckDelete refuses a group that the caller may not manage, that another broker coordinates, or that does not exist.
func (r *GroupRequest) CheckDelete(group string) error {
	return r.checkExistingGroup(auth.ManageGroup, group)
}
