package node

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/task"
)

// keepReserve lets the node start, and free space, on a disk that is completely full.
func (s *startup) keepReserve() {
	dir := s.cfg.dir()
	if err := dir.MakeRoomToStart(); err != nil {
		s.cfg.Logger.Warn("the reserve file could not be prepared", "error", err)
	}
	s.node.newTasks().Repeat(s.cfg.Logger, task.Periodic{
		Name: "keeping the reserve file", Interval: time.Second, Do: func(context.Context) error { return dir.KeepReserve() },
	})
}

// stopWaitingForRoom is the first step of a stop. The parts stop before the replicas do, and any of them may
// be waiting for a checkpoint that the disk has no room for.
func (s *startup) stopWaitingForRoom() {
	for _, r := range []*replica.Replica{s.replica, s.catalog.Replica()} {
		r.State().StopWaiting()
	}
}
