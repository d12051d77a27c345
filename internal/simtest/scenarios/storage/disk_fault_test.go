package storage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestLossInTheWayOfRecoveryIsReportedAndItsBytesAreKept(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "before", "damaged", "after")
		s.LosePower()
		Must(t, s.Disk.Flip(s.Locate("damaged")))
		s.Restart()
		Want(t, "the messages", bodiesByOffset(s, "orders"), map[int64]string{0: "before", 2: "after"})
		s.WantMetric(1, "gantry_losses_total")

		kept, err := s.Disk.List("/data/broker/damaged")
		Must(t, err)
		path := "/data/broker/damaged/" + kept[0]
		WantText(t, s.RunClusterCommand(0, "status"), "loss", "an acknowledged write", "1 message in queue 0", path)
		content, err := disk.ReadFile(s.Disk, path)
		Must(t, err)
		WantText(t, string(content), "amaged")
	})
}

func TestCorruptMessageFailsThePullsThatReachIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "before", "damaged", "after")
		s.Stop()
		path, offset := s.Locate("damaged")
		Must(t, s.Disk.Flip(path, offset))
		s.Restart()

		first := s.Call(PullRequest("orders", 0, 0))
		Want(t, "pulled", Pulled(t, first), []string{"before"})
		Want(t, "next offset", Number(t, first, "nextBeginOffset"), 1)
		WantCode(t, s.Call(PullRequest("orders", 0, 1)), remoting.SystemError, "damage in "+path, "at byte", "log position")
		WantText(t, s.Log.String(), "cannot read a message", "topic=orders", "offset=1")
		Want(t, "pulled by an operator's choice", Pulled(t, s.Call(PullRequest("orders", 0, 2))), []string{"after"})
	})
}

func TestFullDiskRefusesSendsServesReadsAndRecovers(t *testing.T) {
	t.Parallel()
	for name, freeBytes := range map[string]int64{"down to the reserve": 12_345_678, "to the last byte": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartNode(t)
				s.PutTopic("orders", 1)
				s.Send("orders", 0, "before")
				s.Disk.SetFree(freeBytes)
				free := fmt.Sprintf(" %d bytes are free", freeBytes)
				ready, why := s.Readiness()
				Want(t, "ready", ready, false)
				WantText(t, why, free)
				WantError(t, s.SendError("orders", 0), "CODE: 14", free)

				in := s.Consume("newcomers", "orders")
				in.Expect("before")

				s.Disk.SetFree(1 << 40)
				Eventually(t, "the node is ready", s.Ready)
				s.Send("orders", 0, "after")
				in.Expect("before", "after")
				Eventually(t, "the catalog takes changes", func() bool { return s.Call(TopicRequest("later", 1)).Code == remoting.Success })
				s.LosePower()
				s.Restart()
				s.WantQueue("orders", 0, "before", "after")
			})
		})
	}
}

func TestWriteThatTheDiskCutsShortLeavesNoTrace(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		l := s.StartLoad("filling", 200)
		s.Disk.SetFree(100) // before the broker next measures it
		WantError(t, s.SendError("shared", 0), "CODE: 14", "100 bytes are free")
		l.Wait()
		s.Disk.SetFree(1 << 40)
		Eventually(t, "the node is ready", s.Ready)
		s.Send("shared", 0, "after")
		s.LosePower()
		s.Restart()
		s.WantAll(l.Acked())
	})
}

func TestReserveLeavesRoomToCommitAndToDeleteATopic(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "a")
		s.Disk.SetFree(10 << 20)
		Want(t, "ready", s.Ready(), false)
		s.Commit("billing", "orders", 0, 1)
		s.Restart()
		Want(t, "offset", s.Committed("billing", "orders", 0), 1)
		s.DeleteTopic("orders")
	})
}

func TestFailedSyncStopsWritesUntilARestart(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "before")
		s.Disk.FailSyncs(func(path string) bool { return strings.Contains(path, "broker/log") })
		// A start without a power loss would find this message, so it must not be rejected.
		producer := s.Connect()
		producer.Post(SendRequest("orders", 0, "in doubt"))
		producer.WantClosed()

		s.Disk.FailSyncs(nil) // a second sync might succeed without having written anything
		WantError(t, s.SendError("orders", 0), disktest.ErrSync.Error())
		Want(t, "ready", s.Ready(), false)
		s.WantQueue("orders", 0, "before")

		s.LosePower()
		s.Restart()
		s.Send("orders", 0, "after")
		s.WantQueue("orders", 0, "before", "after")
	})
}

func TestMessagesFlowWhileTheCatalogCannotBeWritten(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.PutTopic("orders", 1)
		s.Disk.FailSyncs(func(path string) bool { return strings.Contains(path, "catalog/log") })
		WantCode(t, s.Call(TopicRequest("fresh", 1)), remoting.SystemError, "catalog", disktest.ErrSync.Error())
		s.WantNoTopic("fresh")

		s.Send("orders", 0, "a")
		s.Consume("newcomers", "orders").Expect("a")
		WantError(t, s.TryStop(), disktest.ErrSync.Error())
	})
}
