// Package delayed delivers delayed messages when they are due, and settles transactions.
package delayed

import (
	"context"
	"log/slog"
	"time"

	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/broker/space"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/task"
)

// Config is what a [Scheduler] needs.
type Config struct {
	Store                    *store.Store
	Topics                   *topics.Manager
	Produce                  *produce.Service
	Space                    *space.Guard
	Now                      func() time.Time
	Logger                   *slog.Logger
	ServedFor                func() time.Duration // how long this leader has served, whatever the wall clock says
	TransactionCheckInterval time.Duration
	TransactionChecks        int // before a transaction is given up
}

// A Scheduler acts on the scheduled messages during one leader epoch. It is safe for concurrent use.
type Scheduler struct {
	store                    *store.Store
	topics                   *topics.Manager
	produce                  *produce.Service
	space                    *space.Guard
	now                      func() time.Time
	log                      *slog.Logger
	servedFor                func() time.Duration
	transactionCheckInterval time.Duration
	transactionChecks        int
}

// New returns a scheduler that does nothing before [Scheduler.Start].
func New(cfg Config) *Scheduler {
	return &Scheduler{
		store:                    cfg.Store,
		topics:                   cfg.Topics,
		produce:                  cfg.Produce,
		space:                    cfg.Space,
		now:                      cfg.Now,
		log:                      cfg.Logger,
		servedFor:                cfg.ServedFor,
		transactionCheckInterval: cfg.TransactionCheckInterval,
		transactionChecks:        cfg.TransactionChecks,
	}
}

// Start delivers delayed messages and checks transactions until tasks is stopped.
func (sch *Scheduler) Start(tasks *task.Group) {
	for _, h := range []dueHandler{
		{name: "delivering delayed messages", kind: store.Delayed, handle: sch.deliver},
		{name: "checking transactions", kind: store.HalfMessage, handle: sch.check, pause: checkPause},
	} {
		tasks.Go(func(ctx context.Context) { sch.runDue(ctx, h) })
	}
	tasks.Repeat(sch.log, task.Periodic{
		Name: "dropping the delayed messages of deleted topics", Interval: time.Second, Throttled: true,
		Do: func(context.Context) error { return sch.store.DropOrphans() },
	})
}
