package storage

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node/datadir"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestRepairLosesNothingWhereNoMessageIsDamaged(t *testing.T) {
	t.Parallel()
	for _, trimmed := range []bool{false, true} {
		t.Run(fmt.Sprint("trimmed ", trimmed), func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				l := startLedger(t, trimmed)
				l.Stop()
				stopped := l.Disk
				table, size := largestTable(l.Node, "broker")
				catalogTable, _ := largestTable(l.Node, "catalog")
				flips := map[string]int64{table: size / 3, currentManifest(l.Node, "broker"): 20}
				if !trimmed {
					maps.Copy(flips, map[string]int64{
						catalogTable: 30, "/data/catalog/log/00000000000000000000.log": 200, "/data/broker/vote": 11, l.Segments()[0]: 20,
					})
				}
				for path, offset := range flips {
					l.each(stopped, path, func() {
						Must(t, l.Disk.Flip(path, offset))
						Want(t, "whether verify finds it", len(verifyStopped(l.Node).Corruptions) > 0, true)
						report := repairStopped(l.Node, "")
						wantNothingLost(t, report)
						l.wantAllKept(report)
					})
				}
			})
		})
	}
}

func currentManifest(s *Node, group string) string {
	return filepath.Join("/data", group, "state", strings.TrimPrefix(filepath.Ext(stateFile(s, group, "marker.manifest")), "."))
}

func TestRepairKeepsEveryMessageWhateverPartOfTheStateIsLost(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		l := startLedger(t, true)
		l.Stop()
		stopped := l.Disk
		table, size := largestTable(l.Node, "broker")
		exact := 0
		for offset := int64(0); offset < size; offset += testkit.Rounds[int64](6000, 700) {
			l.each(stopped, fmt.Sprint("zeros at ", offset, " of ", size), func() {
				zeroBytes(l.Node, table, offset, 512)
				report := repairStopped(l.Node, "")
				if len(report.Warnings)+len(report.Renumbered) == 0 {
					exact++
				}
				l.wantAllKept(report)
			})
		}
		Want(t, "whether some repairs were exact", exact > 0, true)
		l.each(stopped, "no state", func() {
			Must(t, l.Disk.RemoveAll("/data/broker/state"))
			WantError(t, l.Boot(), "the log starts at entry")
			report := repairStopped(l.Node, "")
			WantText(t, fmt.Sprint(report.Renumbered), "orders: the messages of queue 1 from offset 0 on, 320 in all, now start at")
			l.wantAllKept(report)
		})
	})
}

// The repeat of an idempotent batch is in the log and has no offset, so counting records would shift the rest.
func TestRepairDoesNotGuessOffsets(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		l := startLedger(t, true)
		l.CreatePartitioned("clicks", 1)
		values := fixedBodies("click", 900)
		for i := 0; i < len(values); i += 50 {
			batch := BatchOf(values[i:i+50], func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = 7, 0, int32(i) })
			for range 2 {
				Want(t, "the batch's offset", l.ProduceRaw("clicks", batch)[0].BaseOffset, int64(i))
			}
		}
		l.Stop()
		stopped, renumbered := l.Disk, 0
		table, size := largestTable(l.Node, "broker")
		for offset := int64(0); offset < size && renumbered < 2; offset += 4000 {
			l.each(stopped, fmt.Sprint("zeros at ", offset), func() {
				zeroBytes(l.Node, table, offset, 64)
				if !strings.Contains(fmt.Sprint(repairStopped(l.Node, "").Renumbered), "clicks") {
					return
				}
				renumbered++
				l.Restart()
				seen := map[string]bool{}
				for offset, value := range bodiesByOffset(l.Node, "clicks") {
					seen[value] = true
					Want(t, fmt.Sprint("whether offset ", offset, " is new or has its own message"), offset >= 900 || values[offset] == value, true)
				}
				Want(t, "the messages", len(seen), 900)
			})
		}
		Want(t, "whether the queue was ever renumbered", renumbered > 0, true)
	})
}

// logDamage has ways to lose messages from a ledger's log.
func logDamage(l *ledger) map[string]func() {
	t, segments, orders := l.T, l.Segments(), l.acked[queueName{"orders", 1}]
	return map[string]func(){
		"a flip in an old message": func() { flipIn(l.Node, orders[3]) },
		"a flip in the last write": func() { flipIn(l.Node, orders[310]) },
		"a flip in a batch":        func() { flipIn(l.Node, l.acked[queueName{"batches", 0}][4]) },
		"the log cut short":        func() { Must(t, l.Disk.Truncate(l.Locate(orders[305]))) },
		"the first segment gone":   func() { path, _ := l.Locate(orders[0]); Must(t, l.Disk.Remove(path)) },
		"a middle segment gone":    func() { Must(t, l.Disk.Remove(segments[len(segments)-2])) },
		"the last segment gone":    func() { Must(t, l.Disk.Remove(segments[len(segments)-1])) },
	}
}

func TestRepairNamesExactlyWhatIsLost(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		l := startLedger(t, true)
		l.Stop()
		stopped := l.Disk
		lost := map[string]string{
			"a flip in an old message": "[orders: the message at offset 3 of queue 1]",
			"a flip in the last write": "[orders: the message at offset 310 of queue 1]",
			"a flip in a batch":        "[batches: 3 messages at offsets 3 to 5 of queue 0]",
			"the log cut short":        "[orders: 15 messages at offsets 305 to 319 of queue 1]",
			"the first segment gone":   "orders: 150 messages at offsets 0 to 149 of queue 1 payments: 150 messages at offsets 0 to 149 of queue 0 reminders: 1 message waiting",
			"a middle segment gone":    "blobs: the message at offset 1 of queue 0 orders: 150 messages at offsets 150 to 299 of queue 0",
			"the last segment gone":    "payments: 20 messages at offsets 300 to 319 of queue 0]",
		}
		for name, damage := range logDamage(l) {
			l.each(stopped, name, func() {
				damage()
				before := Fingerprint(t, l.Disk, "/data")
				planned, err := tryRepair(l.Node, datadir.RepairOptions{DryRun: true})
				Must(t, err)
				Want(t, "the folder after a dry run", Fingerprint(t, l.Disk, "/data"), before)

				report := repairStopped(l.Node, "")
				WantText(t, fmt.Sprint(report.Lost), lost[name])
				Want(t, "what the dry run said", fmt.Sprint(planned.Lost), fmt.Sprint(report.Lost))
				Want(t, "the renumberings and warnings", fmt.Sprint(report.Renumbered, report.Warnings), "[] []")
				WantText(t, fmt.Sprint(verifyStopped(l.Node).EarlierLosses), report.Lost[0].String())
				l.wantAsReported(report)
				Want(t, "the last offset", l.MaxOffset("orders", 1), 321)
				l.FetchAll("orders", 1, len(l.Messages("orders", 1)))
			})
		}
	})
}

func TestRepairAfterAKillKeepsAllThatIsSound(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		l := startLedger(t, false)
		killNode(l.Node)
		killed := l.Disk
		for name, damage := range logDamage(l) {
			l.each(killed, name, func() {
				damage()
				Want(t, "whether verify finds it", len(verifyStopped(l.Node).Corruptions) > 0, true)
				report := repairStopped(l.Node, "")
				Want(t, "whether a loss is reported", len(report.Lost)+len(report.Warnings) > 0, true)
				l.wantAsReported(report)
				kept := len(l.Messages("orders", 1)) - 1
				Want(t, "the messages kept", kept, map[string]int{
					"a flip in an old message": 319, "a flip in the last write": 319, "a flip in a batch": 320, "the log cut short": 305,
					"the first segment gone": 170, "a middle segment gone": 170, "the last segment gone": 300,
				}[name])
				if kept == 319 {
					WantText(t, fmt.Sprint(report.Lost), "[orders: the message at offset 3")
				}
			})
		}
	})
}

func TestRepairTakesWhatIsLostFromABackup(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		l := startLedger(t, true)
		backup := backUpToDisk(l.Node)
		killed := l.Disk.Kill()
		l.Stop()
		stopped, cases := l.Disk, logDamage(l)
		cases["no state"] = func() { Must(t, l.Disk.RemoveAll("/data/broker/state")) }
		for name, damage := range cases {
			for _, from := range []*disktest.FS{stopped, killed} {
				l.each(from, fmt.Sprint(name, ", killed ", from == killed), func() {
					damage()
					report := repairStopped(l.Node, backup)
					wantNothingLost(t, report)
					for _, path := range filesOf(l.Node, "/data") {
						Want(t, "whether the repair has left "+path, strings.Contains(path, "ing/") || strings.Contains(path, "damaged"), false)
					}
					l.wantAllKept(report)
				})
			}
		}
	})
}

// A replay from that backup would take back the offsets that the first repair has given out.
func TestRepairDoesNotReplayABackupFromBeforeARenumbering(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		l := startLedger(t, true)
		backup := backUpToDisk(l.Node)
		var last int64
		for _, path := range []string{"", backup} {
			l.Stop()
			Must(t, l.Disk.RemoveAll("/data/broker/state"))
			time.Sleep(time.Second)
			repairStopped(l.Node, path)
			l.Restart()
			first := l.Messages("payments", 0)[0].QueueOffset
			Want(t, "whether the first offset is new", first > last, true)
			last = l.Send("payments", 0, "next").QueueOffset
		}
	})
}

func TestRepairCommand(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, backups := StartNodeOnDisk(t), t.TempDir()
		s.Send("orders", 1, "before", "backed up")
		RunGantry(t, 0, nil, "backup", backups, "--server", s.HTTPURL)
		s.Send("orders", 1, "damaged", "after")
		verify := func(status int, flags ...string) string {
			out, said := RunGantry(t, status, nil, append([]string{"verify", "--data", s.Config.DataDir}, flags...)...)
			return out + said
		}
		WantText(t, verify(1, "--repair"), "in use by another Gantry")
		s.Stop()
		WantText(t, verify(0, "--repair"), "no damage")
		WantText(t, verify(1, "--backup", backups), "need --repair")

		path := filepath.Join(s.Config.DataDir, "broker", "log", "00000000000000000000.log")
		data, err := os.ReadFile(path)
		Must(t, err)
		Must(t, os.WriteFile(path, []byte(strings.NewReplacer("backed up", "bAcked up", "damaged", "dAmaged").Replace(string(data))), 0o600))
		WantText(t, verify(0, "--repair", "--dry-run"), "Lost from orders: 2 messages at offsets 1 to 2 of queue 1", "changed nothing")
		WantText(t, verify(0, "--repair", "--backup", backups), "Lost from orders: the message at offset 2 of queue 1", "The folder is repaired: 1 message lost")
		WantPrivate(t, s.Config.DataDir)
		out := verify(0)
		WantText(t, out, "lost from orders: the message at offset 2 of queue 1", "earlier damage has cost data")
		Want(t, "whether it says no damage", strings.Contains(out, "no damage"), false)
		s.Restart()
		s.Consume("billing", "orders").Expect("before", "backed up", "after")
	})
}

func TestRepairRefusesAnotherClustersBackup(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, other := StartNode(t), StartNode(t)
		s.Send("orders", 0, "ours")
		other.Send("orders", 0, "them")
		backup, _ := other.BackUp()
		s.Stop()
		Must(t, disk.WriteFile(s.Disk, "/gantry.bak", backup))
		flipIn(s, "ours")
		before := Fingerprint(t, s.Disk, "/data")
		for path, phrase := range map[string]string{"/gantry.bak": "a backup of another cluster", "/absent.bak": "absent.bak"} {
			_, err := tryRepair(s, datadir.RepairOptions{Backup: path})
			WantError(t, err, "nothing was changed", phrase)
			Want(t, "the folder", Fingerprint(t, s.Disk, "/data"), before)
		}
	})
}

func TestRepairMendsEveryMemberFromABackup(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		leader := c.AwaitStable()
		leader.Send("orders", 0, "damaged", "after")
		backup, _ := leader.BackUp()
		c.AwaitStable()
		nodes := c.Running()
		for _, n := range nodes {
			n.Stop()
			flipIn(n.Node, "damaged")
		}
		mended := nodes[0]
		Must(t, disk.WriteFile(mended.Disk, "/gantry.bak", backup))
		wantNothingLost(t, repairStopped(mended.Node, "/gantry.bak"))
		var starts []<-chan error
		for _, n := range nodes {
			starts = append(starts, n.StartAsync(t.Context()))
		}
		for _, started := range starts {
			Must(t, <-started)
		}
		c.AwaitStable()
		c.MakeLeader(nodes[1])
		nodes[1].WantQueue("orders", 0, "damaged", "after")
	})
}

func TestRepairGoesOnWithoutALostChangeToTheCatalog(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.PutTopic("payments", 2)
		s.Send("payments", 1, "paid")
		s.PutTopic("later", 1)
		s.Send("later", 0, "kept")
		killNode(s)
		const segment = "/data/catalog/log/00000000000000000000.log"
		log, err := disk.ReadFile(s.Disk, segment)
		Must(t, err)
		zeroBytes(s, segment, int64(bytes.Index(log, []byte("payments"))), 8)
		WantError(t, s.Boot(), "gantry verify --repair")

		report := repairStopped(s, "")
		WantText(t, fmt.Sprint(report.Warnings), "catalog: a change is lost", "dropped a change to topic later")
		s.Restart()
		s.PutTopic("next", 2)
		s.WantQueue("next", 1)
		s.WantQueue("payments", 1, "paid")
		s.WantQueue("later", 0, "kept")
	})
}

func TestRepairOfACatalogWhoseLogCannotBeReplayed(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		l := &ledger{Node: StartNode(t)}
		l.PutTopic("payments", 2)
		l.Stop()
		// Dropping this leaves the log as a trim would.
		zeroBytes(l.Node, "/data/catalog/log/00000000000000000000.log", 200, 8)
		wantNothingLost(t, repairStopped(l.Node, ""))
		l.Restart()
		backup := backUpToDisk(l.Node)
		l.PutTopic("later", 3)
		l.Stop()
		stopped := l.Disk
		table, _ := largestTable(l.Node, "catalog")
		wantTopics := func(r *datadir.RepairReport) {
			wantNothingLost(t, r)
			l.Restart()
			l.WantCounts("payments", 2, 2)
			l.WantCounts("later", 3, 3)
		}
		l.each(stopped, "one byte", func() {
			Must(t, l.Disk.Flip(table, 30))
			wantTopics(repairStopped(l.Node, ""))
		})
		l.each(stopped, "more", func() {
			zeroBytes(l.Node, table, 30, 100)
			before := Fingerprint(t, l.Disk, "/data")
			_, err := tryRepair(l.Node, datadir.RepairOptions{})
			WantError(t, err, "nothing was changed", "some rows of /data/catalog/state are lost", "--backup")
			Want(t, "the folder", Fingerprint(t, l.Disk, "/data"), before)
			wantTopics(repairStopped(l.Node, backup))
		})
	})
}

func TestARepairThatIsInterruptedCanBeRunAgain(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.Send("orders", 0, "before", "damaged", "after")
		s.Restart()
		s.Send("orders", 0, "unsaved", "last")
		killNode(s)
		flipIn(s, "damaged")
		flipIn(s, "unsaved")
		Must(t, s.Disk.Flip("/data/broker/vote", 11))
		Must(t, s.Disk.RemoveAll("/data/catalog/state"))

		var mu sync.Mutex
		var images []*disktest.FS
		running := s.Disk.PowerLoss(0, 100)
		running.BeforeEachStep(func() {
			mu.Lock()
			defer mu.Unlock()
			images = append(images, running.PowerLoss(uint64(len(images)), len(images)%3*50))
		})
		s.Disk = running
		repairStopped(s, "")
		for step, image := range images {
			// The last steps put the copies in place.
			if step%testkit.Rounds(40, 1) != 0 && (step < len(images)-60 || step%4 != 0) {
				continue
			}
			t.Log("crash at disk operation ", step)
			s.Disk = image
			repairStopped(s, "")
			WantText(t, fmt.Sprint(verifyStopped(s).EarlierLosses), "orders: the message at offset 1 of queue 0", "orders: the message at offset 3 of queue 0")
			s.Restart()
			s.Send("orders", 0, "next")
			Want(t, "the messages", bodiesByOffset(s, "orders"), map[int64]string{0: "before", 2: "after", 4: "last", 5: "next"})
			s.Stop()
		}
	})
}

func TestRepairAfterDamageAnywhere(t *testing.T) {
	t.Parallel()
	for seed := range testkit.Rounds[uint64](2, 60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) { repairRounds(t, rand.New(rand.NewPCG(seed, 0)), seed%2 == 0) })
		})
	}
}

func repairRounds(t *testing.T, random *rand.Rand, kill bool) {
	l := startLedger(t, random.IntN(4) > 0)
	l.Restart()
	backup := backUpToDisk(l.Node)
	l.write(10)
	if kill {
		killNode(l.Node)
	} else {
		l.Stop()
	}
	left := l.Disk
	for round := range 6 {
		l.each(left, fmt.Sprint("round ", round), func() {
			for range 1 + random.IntN(2) {
				paths := slices.DeleteFunc(filesOf(l.Node, "/data/broker"), func(path string) bool {
					return filepath.Ext(path) != ".sst" && !strings.Contains(path, "/log/0") && !strings.Contains(path, "MANIFEST")
				})
				path := paths[random.IntN(len(paths))]
				if random.IntN(5) == 0 {
					t.Log(path, " is removed")
					Must(t, l.Disk.Remove(path))
				} else {
					from, to := damageAnywhere(l.Node, path, random)
					t.Logf("bytes %d to %d of %s are damaged", from, to, path)
				}
			}
			l.wantAsReported(repairStopped(l.Node, []string{"", "", backup}[random.IntN(3)]))
		})
	}
}
