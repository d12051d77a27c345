package storage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/node"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestAllThatWasAcknowledgedSurvivesPowerLosses(t *testing.T) {
	t.Parallel()
	// The seed chooses which unsynced blocks reach the disk.
	for seed, keepPercent := range []int{0, 30, 60, 90} {
		t.Run(fmt.Sprintf("seed %d keeps %d%%", seed, keepPercent), func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartNode(t, WithSmallSegments)
				var acked []Acked
				for i, round := range Numbered("round", 3) {
					l := s.StartLoad(round, 300)
					acked = append(acked, l.Acked())
					left := s.Disk.PowerLoss(uint64(seed), keepPercent)
					l.Stop()
					s.Stop()
					s.Disk = left
					s.Restart()
					if i == 0 {
						s.Restart() // so that later rounds recover from a checkpoint
					}
				}
				s.WantAll(acked...)
			})
		})
	}
}

func TestAsyncFlushKeepsTopicsAtOnceAndMessagesSoonAfter(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t, func(cfg *node.Config) { cfg.AsyncFlush = true })
		s.PutTopic("orders", 3)
		s.LosePower()
		s.Restart()
		Want(t, "shape", s.QueueConfig("orders"), QueueConfig{ReadQueueNums: 3, WriteQueueNums: 3, Perm: 6})

		s.Send("orders", 0, "synced in the background")
		Eventually(t, "the message is synced", func() bool {
			synced, err := disk.ReadFile(s.Disk.PowerLoss(0, 0), s.Segments()[0])
			Must(t, err)
			return strings.Contains(string(synced), "synced in the background")
		})
		s.LosePower()
		s.Restart()
		s.WantQueue("orders", 0, "synced in the background")
	})
}

func TestTornTailIsTrimmed(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "whole")
		const mark = "/data/broker/log/acknowledged"
		beforeTheWrite, err := disk.ReadFile(s.Disk, mark)
		Must(t, err)
		s.Send("orders", 0, "torn in the middle")
		killNode(s)
		path, offset := s.Locate("the middle")
		Must(t, s.Disk.Truncate(path, offset))
		Must(t, disk.WriteFile(s.Disk, mark, beforeTheWrite))

		s.Restart()
		WantText(t, s.Log.String(), "trimming", path)
		s.WantMetric(0, "gantry_losses_total")
		Want(t, "next offset", s.Send("orders", 0, "next").QueueOffset, 1)
		s.Restart()
		s.WantQueue("orders", 0, "whole", "next")
	})
}
