package store

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/testkit"
)

// The ledger's topics in the tests that are not random.
const (
	short message.TopicID = iota + 1
	long
)

const everything = command.Position(math.MaxUint64)

func TestStoreAgreesWithItsLedger(t *testing.T) {
	const topics = 3
	topicIDs := rapid.Custom(func(t *rapid.T) message.TopicID { return message.TopicID(rapid.IntRange(1, topics).Draw(t, "id")) })
	times := rapid.Int64Range(1, 20)
	testkit.CheckFew(t, 20, func(t *rapid.T) {
		l := newLedger(t, topics)
		defer func() { _ = l.Close() }()
		sendOne := func(t *rapid.T, options DeliveryOptions) {
			r := l.draft(topicIDs.Draw(t, "topic"), rapid.SampledFrom([]string{"", "a", "b", "a b", "a a"}).Draw(t, "key"),
				rapid.SampledFrom([]int{0, 300, testSegmentBytes}).Draw(t, "bodyBytes"))
			r.Queue = rapid.Int32Range(-1, 2).Draw(t, "queue")
			options.LightQueues = rapid.SampledFrom([][]byte{nil, []byte("%LMQ%x"), []byte("%LMQ%x,%LMQ%y")}).Draw(t, "light")
			l.send(r, options, 1)
		}
		send := func(t *rapid.T) {
			for range rapid.IntRange(1, 4).Draw(t, "count") {
				due := times.Draw(t, "due")
				sendOne(t, rapid.SampledFrom([]DeliveryOptions{{}, {}, {NotBefore: due}, {CheckAt: due, NotBefore: 5}}).Draw(t, "route"))
			}
		}
		// anyRecord mostly picks one that suits, and otherwise one that must be refused.
		anyRecord := func(t *rapid.T, suits func(*ledgerRecord) bool) int {
			i := rapid.IntRange(0, len(l.records)-1).Draw(t, "record")
			for i > 0 && !suits(&l.records[i]) {
				i--
			}
			return i
		}
		wasScheduled := func(f *ledgerRecord) bool { return f.options.schedules() }
		release := func(t *rapid.T) {
			l.release(anyRecord(t, wasScheduled), rapid.SampledFrom([]int64{0, 0, 7}).Draw(t, "notBefore"), rapid.IntRange(1, 2).Draw(t, "times"))
		}
		expire := func(t *rapid.T) {
			before, end := map[message.TopicID]command.Position{}, l.LogEnd()
			for id := range message.TopicID(topics) {
				before[id+1] = end * command.Position(rapid.SampledFrom([]int{0, 4, 1, 2, 3}).Draw(t, "quarters")) / 4
			}
			l.expire(before)
		}
		send(t)
		t.Repeat(map[string]func(*rapid.T){
			"send": send, "send again": send, "release": release, "expire": expire, "restart": l.restart,
			"postpone or drop": func(t *rapid.T) {
				l.postpone(anyRecord(t, wasScheduled), rapid.Int64Range(0, 20).Draw(t, "due"), rapid.Int32Range(0, 3).Draw(t, "checks"))
			},
			"resend": func(t *rapid.T) {
				if f := l.records[anyRecord(t, func(f *ledgerRecord) bool { return f.queued })]; f.queued && l.live(&f) {
					sendOne(t, DeliveryOptions{Resends: f.Ref})
				}
			},
			"change a topic": func(t *rapid.T) {
				spec, exists := l.specs[topicIDs.Draw(t, "topic")]
				switch change := rapid.IntRange(0, 7).Draw(t, "change"); {
				case !exists:
				case change == 7:
					l.drop(spec.ID)
				default:
					spec.Writable, spec.ReadQueues, spec.WriteQueues = change != 6, 3, []int32{3, 2, 1, 3, 2, 0, 3}[change]
					l.put(spec)
				}
			},
			"rewrite": func(t *rapid.T) {
				expire(t)
				for _, r := range l.planRewrites() { // which may be out of date by its turn
					rapid.SampledFrom([]func(*rapid.T){func(*rapid.T) {}, send, release, expire}).Draw(t, "meanwhile")(t)
					must(t, l.Rewrite(r))
				}
				l.verify()
			},
			"": func(t *rapid.T) {
				l.verifyDue(ScheduleKind(rapid.IntRange(0, 1).Draw(t, "wait")), times.Draw(t, "now"), rapid.IntRange(1, 5).Draw(t, "limit"))
			},
		})
		l.verify()

		l.expire(map[message.TopicID]command.Position{1: everything, 2: everything, 3: everything})
		l.reclaim()
		l.verify()
		l.verifyRowsGoWithRecords()
		for _, span := range l.replica.Log().Sealed() {
			var live int64
			for _, f := range l.records {
				if f.scheduled != nil && span.Start <= positionOf(f.Ref) && positionOf(f.Ref) < span.End {
					live += int64(len(appendRecordCommand(nil, &f.Record, &f.options)))
				}
			}
			if span.End < l.lowWatermarks.Load().end && span.HeldBytes-live > span.HeldBytes/deadShare {
				t.Fatalf("%+v has only %d live bytes", span, live)
			}
		}
	})
}

// interleave sends rounds of two large messages that will expire and small ones that will not.
func (l *ledger) interleave(rounds int) {
	for round := range rounds {
		switch round % 3 {
		case 0:
			l.send(l.draft(long, "a", 0), DeliveryOptions{LightQueues: []byte("%LMQ%x")}, 1)
		case 1:
			l.send(l.draft(short, "a", 0), DeliveryOptions{NotBefore: int64(100 - round)}, 1)
		}
		letter := l.send(l.draft(short, "a b", 500), DeliveryOptions{LightQueues: []byte("%LMQ%x")}, 1)
		l.send(l.draft(short, "b", 500), DeliveryOptions{Resends: l.records[letter].Ref}, 1)
	}
}

func (l *ledger) countRows(table byte) (rows int) {
	must(l.t, l.replica.State().ScanTable(table, func(_, _ []byte) error {
		rows++
		return nil
	}))
	return rows
}

func TestShortRetentionFreesTheDiskAmongLongLivedMessages(t *testing.T) {
	const rounds = 60
	l := newLedger(t, 2)
	defer l.close()
	for range rounds / 3 {
		l.interleave(3)
		l.expire(map[message.TopicID]command.Position{short: everything})
		l.reclaim()
	}
	l.verify()
	l.verifyRowsGoWithRecords()
	var live, held int64
	for _, f := range l.records {
		if l.live(&f) {
			live += int64(len(appendRecordCommand(nil, &f.Record, &f.options)))
		}
	}
	spans := l.replica.Log().Sealed()
	for _, span := range spans {
		held += span.HeldBytes
	}
	names, err := l.fs.List(testDir + "/log")
	must(t, err)
	if held > live || int64(len(names)) > 2+live/(testSegmentBytes/smallShare) || len(names) > rounds/3+2 {
		t.Errorf("%d files hold %d bytes, for %d that are live", len(names), held, live)
	}
	if rows := l.countRows(usageTable); rows > rounds/3+2 {
		t.Errorf("%d segments have a row of usage, and %d have a message in a queue", rows, rounds/3)
	}

	for i := range l.records {
		l.postpone(i, 0, 0)
	}
	l.expire(map[message.TopicID]command.Position{short: everything, long: everything})
	l.verifyRowsGoWithRecords()
	if spans := l.replica.Log().Sealed(); len(spans) > 0 {
		t.Errorf("with nothing live, the log has %+v", spans)
	}
	for table, most := range map[byte]int{usageTable: 1, chunkTable: 0, scheduledTable: 0, dueTable: 0, scheduledBytesTable: 0} {
		if rows := l.countRows(table); rows > most {
			t.Errorf("with nothing live, table %c has %d rows", table, rows)
		}
	}
}

// trimFirstSegment lets go of what a ledger's first round kept, and wants the rest to stay.
func (l *ledger) trimFirstSegment() {
	l.expire(map[message.TopicID]command.Position{short: everything, long: positionOf(l.records[0].Ref) + 1})
	must(l.t, l.replica.Checkpoint())
	l.verify()
}

func TestPowerLossAtAnyStepOfARewriteLosesNothing(t *testing.T) {
	l := newLedger(t, 2)
	defer l.close()
	l.interleave(6)
	l.expire(map[message.TopicID]command.Position{short: everything})
	// No checkpoint has this yet, and the rewrite drops the delayed message that it releases.
	l.release(3, 0, 1)
	var mu sync.Mutex // Pebble takes its steps in the background
	var disks []*disktest.FS
	l.fs.BeforeEachStep(func() {
		mu.Lock()
		defer mu.Unlock()
		disks = append(disks, l.fs.PowerLoss(uint64(len(disks)), []int{0, 50, 100}[len(disks)%3]))
	})
	l.reclaim()
	l.fs.BeforeEachStep(nil)
	mu.Lock()
	defer mu.Unlock()

	files := map[int]bool{}
	for _, fs := range disks {
		after := l.on(fs)
		files[len(after.replica.Log().Sealed())] = true
		after.verify()
		after.release(3, 0, 1)
		after.trimFirstSegment()
		after.reclaim()
		after.verify()
		after.verifyRowsGoWithRecords()
		after.close()
	}
	if len(files) < 2 {
		t.Errorf("%d power losses all left the same number of segments: %v", len(disks), files)
	}
}

func TestFailedRewriteLeavesEachSegmentItsKeys(t *testing.T) {
	l := newLedger(t, 2)
	defer l.close()
	l.interleave(6)
	l.expire(map[message.TopicID]command.Position{short: everything})
	l.fs.FailSyncs(func(path string) bool { return strings.HasSuffix(path, "rewrite"+disk.StagedSuffix) })
	testkit.WantError(t, l.Rewrite(l.planRewrites()[0]), disktest.ErrSync.Error())
	l.fs.FailSyncs(nil)
	l.trimFirstSegment()
	l.reclaim()
	l.verify()
}

func TestCorruptSegmentIsReportedOnceAndTheOthersAreRewritten(t *testing.T) {
	l := newLedger(t, 2)
	defer l.close()
	l.interleave(6)
	l.close()
	corrupt := l.replica.Log().Sealed()[2]
	path := fmt.Sprintf("%s/log/%020d.log", testDir, corrupt.Start)
	segment, err := disk.ReadFile(l.fs, path)
	must(t, errors.Join(err, l.fs.Flip(path, int64(strings.Index(string(segment), "...")))))
	l.open()

	l.expire(map[message.TopicID]command.Position{short: everything})
	testkit.WantError(t, l.Rewrite(l.planRewrites()[0]), path, "checksum")
	for _, r := range l.planRewrites() {
		must(t, l.Rewrite(r))
	}
	if spans := l.replica.Log().Sealed(); len(spans) != 3 || spans[1] != corrupt || len(l.planRewrites()) > 0 {
		t.Errorf("the log has %+v around %+v, and %+v are left", spans, corrupt, l.planRewrites())
	}
	l.verify()
}

func TestLostFirstSegmentIsNotTakenForATrim(t *testing.T) {
	for name, options := range map[string]DeliveryOptions{"in a queue": {}, "parked": {NotBefore: 1}} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t, 2)
			l.send(l.draft(long, "", testSegmentBytes), options, 1)
			l.interleave(3)
			l.expire(map[message.TopicID]command.Position{short: everything})
			l.reclaim()
			l.close()
			must(t, l.fs.Remove(testDir+"/log/00000000000000000000.log"))
			l.open()
			defer l.close()
			testkit.WantError(t, l.replica.Corruption(), testDir+"/log/", fmt.Sprintf("(log position %d)", l.records[0].Ref), "missing") // in the words of the start, or of the check that follows
		})
	}
}

func TestQueriesRaceSendsExpiryAndRewrites(t *testing.T) {
	l := newLedger(t, 2)
	defer l.close()
	l.interleave(9)
	l.expire(map[message.TopicID]command.Position{short: everything})
	want, end := len(l.find("a")), l.AppliedRef()

	done := make(chan struct{})
	var others sync.WaitGroup
	defer others.Wait()
	defer close(done)
	others.Go(func() {
		for {
			found := 0
			err := l.Hits([]byte("a"), end, func(hit Hit) error {
				_, err := l.Load(hit)
				if errors.Is(err, ErrNoMessage) {
					return nil
				}
				found++
				_, atErr := l.LoadRef(hit.Ref)
				return errors.Join(err, atErr)
			})
			if err != nil || found != want {
				t.Errorf("found %d messages (%v), want %d", found, err, want)
				return
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for range 8 {
		l.reclaim()
		l.interleave(2)
		l.expire(map[message.TopicID]command.Position{short: everything})
	}
	l.verify()
}
