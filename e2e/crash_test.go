package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/node"
)

func TestAllThatWasAcknowledgedSurvivesKill9(t *testing.T) {
	t.Parallel()
	for _, flush := range []string{"sync", "async"} {
		t.Run(flush, func(t *testing.T) {
			t.Parallel()
			p := spawn(t, "--flush", flush)
			var acked []ledger
			for _, round := range numbered("round", 3) {
				l := p.startLoad(round, 300)
				p.kill()
				l.stop()
				acked = append(acked, l.ledger())
				p.restart()
			}
			p.wantAll(acked...)
		})
	}
}

func TestAllThatWasAcknowledgedSurvivesPowerLosses(t *testing.T) {
	t.Parallel()
	// The seed chooses which unsynced blocks reach the disk.
	for seed, keepPercent := range []int{0, 30, 60, 90} {
		t.Run(fmt.Sprintf("seed %d keeps %d%%", seed, keepPercent), func(t *testing.T) {
			t.Parallel()
			s := simulate(t, smallSegments)
			var acked []ledger
			for i, round := range numbered("round", 3) {
				l := s.startLoad(round, 300)
				acked = append(acked, l.ledger())
				left := s.disk.PowerLoss(uint64(seed), keepPercent)
				l.stop()
				s.stop()
				s.disk = left
				s.restart()
				if i == 0 {
					s.restart() // so that later rounds recover from a checkpoint
				}
			}
			s.wantAll(acked...)
		})
	}
}

func TestAsyncFlushKeepsTopicsAtOnceAndMessagesSoonAfter(t *testing.T) {
	t.Parallel()
	s := simulate(t, func(cfg *node.Config) { cfg.AsyncFlush = true })
	s.putTopic("orders", 3)
	s.losePower()
	s.restart()
	want(t, "shape", s.shape("orders"), shape{3, 3, 6})

	s.send("orders", 0, "synced in the background")
	eventually(t, "the message is synced", func() bool {
		synced, err := disk.ReadFile(s.disk.PowerLoss(0, 0), s.segments()[0])
		must(t, err)
		return strings.Contains(string(synced), "synced in the background")
	})
	s.losePower()
	s.restart()
	s.wantQueue("orders", 0, "synced in the background")
}

func TestTornTailIsTrimmed(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	s.send("orders", 0, "whole", "torn in the middle")
	s.losePower()
	path, offset := s.locate("the middle")
	must(t, s.disk.Truncate(path, offset))

	s.restart()
	wantText(t, s.log.String(), "trimming", path)
	want(t, "next offset", s.send("orders", 0, "next").QueueOffset, 1)
	s.restart()
	s.wantQueue("orders", 0, "whole", "next")
}
