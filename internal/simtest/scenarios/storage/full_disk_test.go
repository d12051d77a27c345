package storage

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// fillDisk takes every free byte, as another program might.
func fillDisk(s *Node) { s.Disk.SetCapacity(s.Disk.UsedBytes()) }

func reserveBytes(s *Node) int64 {
	info, err := s.Disk.Stat("/data/reserve")
	Must(s.T, err)
	return info.Size()
}

func TestANodeStartsOnAFullDiskAndFreesSpace(t *testing.T) {
	t.Parallel()
	for name, free := range map[string]func(*Node){
		"by a delete":  func(s *Node) { s.DeleteTopic("bulk") },
		"by retention": func(s *Node) { s.RunCommand(0, "topic", "update", "bulk", "--retention", "1s") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := startSmallNode(t)
				fillMiB(s.Server, "bulk", 6)
				s.Send("orders", 0, "before")
				s.LosePower()
				fillDisk(s)
				s.Restart()
				s.WantQueue("orders", 0, "before")
				WantError(t, s.SendError("orders", 0), "the disk is full")

				free(s)
				Eventually(t, "the node is ready", s.Ready)
				s.Send("orders", 0, "after")
				s.WantQueue("orders", 0, "before", "after")

				Want(t, "the reserve while space is short", reserveBytes(s), 2<<20)
				s.Disk.SetCapacity(1 << 30)
				Eventually(t, "the reserve is back", func() bool { return reserveBytes(s) == 16<<20 })
			})
		})
	}
}

func TestANodeStartsAgainAfterTheReserveThatItGaveUpWasFilledToo(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "before")
		fillDisk(s)
		Eventually(t, "the reserve is given up", func() bool { return reserveBytes(s) == 2<<20 })
		for range 2 {
			s.LosePower()
			fillDisk(s)
			s.Restart()
			s.WantQueue("orders", 0, "before")
		}
	})
}

func TestANodeStopsWhileATrimOfTheCatalogWaitsForRoom(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "before")
		value := strings.Repeat(".", plan.MaxSettingBytes-100)
		for i, segments := 0, 1; segments < 2; i++ {
			WantOK(t, s.CallNameServer(Request(remoting.PutKVConfig, Fields{"namespace": "n", "key": "k", "value": fmt.Sprint(i, value)})))
			names, err := s.Disk.List("/data/catalog/log")
			Must(t, err)
			segments = strings.Count(strings.Join(names, " "), ".log")
		}
		s.Disk.SetFree(0)
		time.Sleep(61 * time.Second)
		began := time.Now()
		WantError(t, s.TryStop(), "no space left")
		Want(t, "the stop took under 5 s of virtual time", time.Since(began) < 5*time.Second, true)

		s.Disk.SetFree(1 << 40)
		s.Restart()
		s.WantQueue("orders", 0, "before")
	})
}
