package kafkagroups

import (
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/broker/coordinator"
	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/task"
)

const tickInterval = 100 * time.Millisecond

// An AssignmentDecoder yields the topics and partitions of a member's assignment, as a client encoded it.
type AssignmentDecoder func(protocolType string, assignment []byte) iter.Seq2[string, int32]

// A Coordinator runs the groups of this node's broker for one leader epoch, and keeps every broker informed
// of their members.
type Coordinator struct {
	*coordinator.Coordinator
	service      *Service
	id           string // distinguishes its membership updates from any other coordinator's
	partitionsOf AssignmentDecoder
	tasks        *task.Group
}

// StartCoordinator returns a running coordinator that has no groups yet.
func (s *Service) StartCoordinator(partitionsOf AssignmentDecoder) *Coordinator {
	c := &Coordinator{
		// Members time out by their own clocks, so the coordinator uses the real one.
		Coordinator:  coordinator.New(time.Now, s.cfg.Logger),
		service:      s,
		id:           rand.Text(),
		partitionsOf: partitionsOf,
		tasks:        task.NewGroup(context.Background()),
	}
	c.tasks.Go(c.run)
	return c
}

// Cancel ends the coordinator's loop, and does not wait for it.
func (c *Coordinator) Cancel() { c.tasks.Cancel() }

// Stop ends the coordinator's loop and waits for it.
func (c *Coordinator) Stop() { c.tasks.Stop() }

// run drives the groups' timeouts and republishes their members, until ctx ends.
func (c *Coordinator) run(ctx context.Context) {
	tick := time.NewTicker(tickInterval)
	defer tick.Stop()
	repeat := time.NewTicker(group.MembershipInterval)
	defer repeat.Stop()
	for {
		select {
		case <-tick.C:
			c.Publish(c.Tick()...)
		case <-repeat.C:
			c.republish()
		case <-ctx.Done():
			return
		}
	}
}

// republish drops the groups that another broker now coordinates, and publishes all of them. The brokers
// so learn that a dropped group has no members here.
func (c *Coordinator) republish() {
	names := c.Groups()
	coordinatorOf := c.service.Coordinators()
	for _, name := range names {
		if coordinatorOf(name) != c.service.localBroker {
			c.Drop(name)
		}
	}
	c.Publish(names...)
}

// Membership returns a group's members, in the form that is sent to the brokers.
func (c *Coordinator) Membership(name string) group.Membership {
	state := c.Describe(name)
	membership := group.Membership{Group: name, Coordinator: c.id, Revision: state.Revision, Live: len(state.Members) > 0 || state.Expecting}
	var lastTopics []string
	for _, m := range state.Members {
		membership.Members = append(membership.Members, group.KafkaMember{
			ID: m.ID, Address: m.Address, Topics: m.Topics, Partitions: c.partitionsOf(state.ProtocolType, m.Assignment),
		})
		// Members usually subscribe alike, so skip a repeat instead of sorting it out below.
		if !slices.Equal(m.Topics, lastTopics) {
			membership.Topics = append(membership.Topics, m.Topics...)
			lastTopics = m.Topics
		}
	}
	slices.Sort(membership.Topics)
	membership.Topics = slices.Compact(membership.Topics)
	return membership
}

// Publish sends the current members of some groups to the brokers, and logs a failure.
func (c *Coordinator) Publish(names ...string) {
	var memberships []group.Membership
	for _, name := range names {
		memberships = append(memberships, c.Membership(name))
	}
	if len(memberships) == 0 {
		return
	}
	if err := c.service.publishMemberships(memberships...); err != nil {
		c.service.cfg.Logger.Warn("a broker did not take note of a Kafka group's members", "error", err)
	}
}

// Claim keeps RocketMQ's consumers out of a group that is about to get its first member.
func (c *Coordinator) Claim(name string) error {
	if c.Has(name) {
		return nil
	}
	membership := c.Membership(name)
	membership.Live = true
	return c.service.publishMemberships(membership)
}
