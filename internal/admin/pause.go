package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/internal/task"
)

const (
	// pauseTimeout is several times the 3 s between the heartbeats of Kafka's clients.
	pauseTimeout = 10 * time.Second
	pausePoll    = 50 * time.Millisecond
	// pauseGrace is the time that the last member gets to act on the answer to its heartbeat.
	pauseGrace = 250 * time.Millisecond
)

// awaitPause waits until the Kafka consumers of a paused group have lost their partitions, and returns a warning if
// some have not. A Kafka fetch names no group, so the broker cannot refuse it. Each consumer learns of the pause from
// its next heartbeat, which takes it out of the group.
func (a *Admin) awaitPause(ctx context.Context, group string) (warnings []string) {
	leader, err := a.broker.Leader()
	if err != nil {
		return []string{"Kafka consumers of the group, if there are any, get messages until their next heartbeat: " + err.Error()}
	}
	stopped := func() bool { return !leader.Groups.Membership(group).Live }
	if stopped() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	task.Until(ctx, pausePoll, func() bool { return stopped() || a.catalog.GroupSettings(group).Consume })
	switch {
	case a.catalog.GroupSettings(group).Consume:
		return []string{"the group has been resumed meanwhile"}
	case !stopped():
		return []string{fmt.Sprintf("a Kafka consumer has sent no heartbeat for %v, and can get messages until it sends one; "+
			"'gantry group describe %s' lists it until then", pauseTimeout, group)}
	}
	time.Sleep(pauseGrace)
	return nil
}
