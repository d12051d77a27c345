package storage

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func tryRepair(s *Node, opts datadir.RepairOptions) (*datadir.RepairReport, error) {
	return datadir.Repair(s.T.Context(), datadir.Dir{Path: s.Config.DataDir, FS: s.Disk, Now: s.Config.Now}, opts)
}

// repairStopped repairs a node that is down, cuts the power, and checks that no damage is left.
func repairStopped(s *Node, backup string) *datadir.RepairReport {
	s.T.Helper()
	report, err := tryRepair(s, datadir.RepairOptions{Backup: backup})
	Must(s.T, err)
	s.T.Logf("the repair: %q\nlost: %v\nrenumbered: %v\nwarnings: %q", report.Done, report.Lost, report.Renumbered, report.Warnings)
	s.Disk = s.Disk.PowerLoss(0, 0)
	wantCorruption(s)
	Want(s.T, "the doubts", len(verifyStopped(s).Doubts), 0)
	return report
}

// backUpToDisk leaves a backup on the node's own disk, and returns its path.
func backUpToDisk(s *Node) string {
	s.T.Helper()
	backup, _ := s.BackUp()
	Must(s.T, disk.WriteFile(s.Disk, "/gantry.bak", backup))
	return "/gantry.bak"
}

func wantNothingLost(t *testing.T, r *datadir.RepairReport) {
	t.Helper()
	Want(t, "the losses, renumberings and warnings", fmt.Sprint(r.Lost, r.Renumbered, r.Warnings), "[] [] []")
}

type queueName struct {
	topic string
	index int
}

// A ledger is a node whose log is trimmed and has several segments, with what it has acknowledged.
type ledger struct {
	*Node
	acked map[queueName][]string // by offset
}

func startLedger(t *testing.T, trimmed bool) *ledger {
	t.Helper()
	l := &ledger{startSmallNode(t), map[queueName][]string{}}
	l.PutTopic("orders", 2)
	l.PutTopic("payments", 1)
	l.PutTopic("blobs", 1)
	l.CreatePartitioned("batches", 1)
	if trimmed {
		fillMiB(l.Server, "bulk", 2)
		l.DeleteTopic("bulk")
		Eventually(t, "the log is trimmed", func() bool { return l.LogBytes() < 1<<20 })
	}
	l.Store("keyed", "found by key", Props("KEYS", "the-key"))
	l.Store("reminders", "a timer", Delayed(Day))
	WantOK(t, l.Call(EndTransaction(l.Store("transfers", "committed", HalfMessage(MultiDispatch, LampQueue)), CommitOutcome)))
	WantOK(t, l.Call(EndTransaction(l.Store("transfers", "rolled back", HalfMessage()), RollbackOutcome)))
	for range 2 {
		l.write(150)
		l.send(queueName{"blobs", 0}, []string{fmt.Sprint(len(l.acked[queueName{"blobs", 0}]), strings.Repeat(".", 1<<20))})
	}
	l.Commit("billing", "orders", 0, 3)
	l.write(20)
	l.Commit("billing", "orders", 0, 7)
	return l
}

func (l *ledger) send(q queueName, bodies []string) {
	acked := pipeline(l.Node, q.topic, q.index, bodies)
	for _, offset := range slices.Sorted(maps.Keys(acked)) {
		Want(l.T, "the offset", int(offset), len(l.acked[q]))
		l.acked[q] = append(l.acked[q], acked[offset])
	}
}

func (l *ledger) write(each int) {
	for range each / 10 {
		q := queueName{"batches", 0}
		bodies := fixedBodies(fmt.Sprint(q, len(l.acked[q])), 3)
		Want(l.T, "the offset", int(l.ProduceRaw(q.topic, BatchOf(bodies))[0].BaseOffset), len(l.acked[q]))
		l.acked[q] = append(l.acked[q], bodies...)
	}
	for _, q := range []queueName{{"orders", 0}, {"payments", 0}, {"orders", 1}} {
		l.send(q, fixedBodies(fmt.Sprint(q, len(l.acked[q])), each))
	}
}

// wantAsReported starts the node. Each message must be where it was, unless the report says otherwise, and no offset
// may have another.
func (l *ledger) wantAsReported(r *datadir.RepairReport) {
	t := l.T
	t.Helper()
	l.Restart()
	unnamed := len(r.Warnings) > 0
	for q, bodies := range l.acked {
		next := l.Send(q.topic, q.index, "next").QueueOffset
		Want(t, fmt.Sprint("whether offset ", next, " of ", q, " is new"), next >= int64(len(bodies)), true)
		found := map[string]int64{}
		var order []string
		for _, m := range l.Messages(q.topic, q.index) {
			body := string(m.Body)
			if m.QueueOffset < int64(len(bodies)) && bodies[m.QueueOffset] != body {
				t.Fatalf("offset %d of %v has %.40s", m.QueueOffset, q, body)
			}
			found[body], order = m.QueueOffset, append(order, body)
		}
		var kept []string
		for i, body := range bodies {
			offset := int64(i)
			lost := slices.ContainsFunc(r.Lost, func(loss datadir.Loss) bool {
				return loss.Topic == q.topic && int(*loss.Queue) == q.index && *loss.FirstOffset <= offset && offset <= *loss.LastOffset
			})
			renumbered := slices.ContainsFunc(r.Renumbered, func(n datadir.Renumbering) bool {
				return n.Topic == q.topic && int(n.Queue) == q.index && n.FromOffset <= offset
			})
			switch at, has := found[body]; {
			case has && lost && !renumbered, !has && !lost && !unnamed, has && at != offset && !renumbered && !unnamed:
				t.Fatalf("offset %d of %v: found %v at %d, reported lost %v and renumbered %v", offset, q, has, at, lost, renumbered)
			case has:
				kept = append(kept, body)
			}
		}
		Want(t, fmt.Sprint("whether ", q, " is in order"), slices.Equal(order, append(kept, "next")), true)
	}
}

// wantAllKept is wantAsReported for a repair that has lost no message, and checks the other indexes too.
func (l *ledger) wantAllKept(r *datadir.RepairReport) {
	l.T.Helper()
	l.wantAsReported(r)
	for q, bodies := range l.acked {
		Want(l.T, fmt.Sprint("the messages of ", q), len(l.Messages(q.topic, q.index)), len(bodies)+1)
	}
	Want(l.T, "the group's offset", l.Committed("billing", "orders", 0), 7)
	Want(l.T, "the message with the key", l.ByKey("keyed", "the-key"), []string{"found by key"})
	l.WantQueue("transfers", 0, "committed")
	l.WantQueue(LampQueue, 0, "committed")
	Want(l.T, "the open transactions", l.DescribeTopic("transfers").HalfMessages, 0)
	Want(l.T, "the timers that are delivered early", len(l.Stored("reminders")), 0)
	l.AdvanceDelayed(Day + time.Second)
	l.AwaitQueue("reminders", "a timer")
}

// each runs a case on a copy of a stopped node's disk.
func (l *ledger) each(from *disktest.FS, name string, run func()) {
	l.T.Log("=== ", name)
	l.Disk = from.PowerLoss(0, 100)
	l.ClockOffset.Store(0)
	run()
	_ = l.TryStop() // it may be down already
}

func zeroBytes(s *Node, path string, offset, count int64) {
	data, err := disk.ReadFile(s.Disk, path)
	Must(s.T, err)
	clear(data[offset:min(offset+count, int64(len(data)))])
	Must(s.T, disk.WriteFile(s.Disk, path, data))
}

func filesOf(s *Node, dir string) (paths []string) {
	Must(s.T, disk.Walk(s.Disk, dir, func(path string, info fs.FileInfo) error {
		if !info.IsDir() && info.Size() > 0 {
			paths = append(paths, path)
		}
		return nil
	}))
	slices.Sort(paths)
	return paths
}

func largestTable(s *Node, group string) (largest string, size int64) {
	for _, path := range filesOf(s, "/data/"+group+"/state") {
		if info, err := s.Disk.Stat(path); err == nil && filepath.Ext(path) == ".sst" && info.Size() > size {
			largest, size = path, info.Size()
		}
	}
	return largest, size
}
