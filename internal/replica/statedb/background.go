package statedb

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gantrymq/gantry/internal/task"
)

const (
	firstCompactionDelay, maxCompactionDelay = time.Second, 5 * time.Minute
	statisticsDelay                          = time.Minute
)

// A scheduler lets Pebble run one compaction at a time, and pauses after one that fails. Pebble would at
// once try a damaged table of level 0 again.
type scheduler struct {
	db       pebble.DBForCompaction
	closing  chan struct{}
	granting task.Mutex
	taken    atomic.Bool  // by a compaction, or by the pause after it
	failures atomic.Int32 // since the last compaction that worked
}

// isWorking reports whether a compaction is running, and the last one did not fail.
func (s *scheduler) isWorking() bool { return s.taken.Load() && s.failures.Load() == 0 }

func (s *scheduler) compactionEnded(info pebble.CompactionInfo) {
	switch {
	case info.Err == nil:
		s.failures.Store(0)
	case !errors.Is(info.Err, pebble.ErrCancelledCompaction):
		s.failures.Add(1)
	}
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { s.db = db }

// Unregister is the first step of Pebble's Close. No compaction may be granted once it has returned.
func (s *scheduler) Unregister() {
	s.granting.Lock()
	defer s.granting.Unlock()
	close(s.closing)
}

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	return s.taken.CompareAndSwap(false, true), s
}

// Done ends a compaction, and grants the next if Pebble has been refused one. Pebble holds no lock meanwhile.
func (s *scheduler) Done() {
	pause(backoff(s.failures.Load(), firstCompactionDelay, maxCompactionDelay), s.closing)
	s.granting.Lock()
	defer s.granting.Unlock()
	select {
	case <-s.closing:
		return
	default:
	}
	for {
		s.taken.Store(false)
		waiting, _ := s.db.GetWaitingCompaction()
		if !waiting || !s.taken.CompareAndSwap(false, true) || s.db.Schedule(s) {
			return
		}
	}
}

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}

func (db *DB) backgroundError(err error) {
	if found := db.corruptionIn(err); found != nil {
		db.corruptions.add(found)
	} else {
		db.log.Warn("background work on the applied state failed, and will be tried again", "error", err.Error())
	}
	// After a start Pebble reads each table's statistics, and repeats that without a pause until all are read.
	// Its other callers hold its lock and must not be paused, and only the stack tells them apart.
	if bytes.Contains(debug.Stack(), []byte("scanReadStateTableStats")) {
		pause(statisticsDelay, db.compactions.closing)
	}
}

type logger struct {
	log *slog.Logger
	fs  *writeFS
}

func (l logger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l logger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf is called when Pebble's memory and its files may no longer agree. That is harmless once the files
// are frozen. Any other call means a bug.
func (l logger) Fatalf(format string, args ...any) {
	if l.fs.err() == nil {
		panic(fmt.Sprintf(format, args...))
	}
}
