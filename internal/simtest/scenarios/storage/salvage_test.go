package storage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
	"github.com/gantrymq/gantry/internal/testkit"
)

// killNode leaves a node down as kill -9 would.
func killNode(s *Node) {
	left := s.Disk.Kill()
	_ = s.TryStop() // what it does from here on happens to a disk that is thrown away
	s.Disk = left
}

// pipeline sends without waiting, so that many messages share a write, and returns their bodies by offset.
func pipeline(s *Node, topic string, queue int, bodies []string) map[int64]string {
	conn, acked := s.Connect(), map[int64]string{}
	defer conn.Close()
	var requests []*remoting.Command
	for _, body := range bodies {
		requests = append(requests, conn.Post(SendRequest(topic, queue, body)))
	}
	for i, req := range requests {
		acked[Number(s.T, WantOK(s.T, conn.Response(req)), "queueOffset")] = bodies[i]
	}
	return acked
}

func bodiesByOffset(s *Node, topic string) map[int64]string {
	found := map[int64]string{}
	for _, m := range s.Messages(topic, 0) {
		found[m.QueueOffset] = string(m.Body)
	}
	return found
}

func fixedBodies(prefix string, count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprintf("<%s %03d>", prefix, i))
	}
	return bodies
}

func editStored(s *Node, path string, edit func(data []byte)) {
	data, err := disk.ReadFile(s.Disk, path)
	Must(s.T, err)
	edit(data)
	Must(s.T, disk.WriteFile(s.Disk, path, data))
}

func zeroText(s *Node, path, text string) {
	editStored(s, path, func(data []byte) { clear(data[bytes.LastIndex(data, []byte(text)):][:len(text)]) })
}

func TestAFlippedByteInTheUnappliedLogCostsOneMessage(t *testing.T) {
	t.Parallel()
	for name, damaged := range map[string]int64{"in an early write": 3, "in the last write": 150, "in the last message": 199} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s, bodies := StartNode(t), fixedBodies("order", 200)
				s.PutTopic("orders", 1)
				pipeline(s, "orders", 0, bodies[:100])
				pipeline(s, "orders", 0, bodies[100:])
				acked := bodiesByOffset(s, "orders")
				killNode(s)
				Must(t, s.Disk.Flip(s.Locate(bodies[damaged])))

				s.Restart()
				WantText(t, s.Log.String(), fmt.Sprint("topic=orders queue=0 offset=", damaged))
				delete(acked, damaged)
				Want(t, "the messages", bodiesByOffset(s, "orders"), acked)
				Want(t, "the next offset", s.Send("orders", 0, "next").QueueOffset, 200)
				killNode(s)
				s.Restart()
				acked[200] = "next"
				Want(t, "the messages after another kill", bodiesByOffset(s, "orders"), acked)
			})
		})
	}
}

func TestConsumersGoOnAfterTheLogWasCutShort(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s, bodies := StartNode(t), fixedBodies("order", 400)
		s.PutTopic("orders", 2)
		pipeline(s, "orders", 0, bodies[:1])
		pipeline(s, "orders", 0, bodies[1:])
		killNode(s)
		Must(t, s.Disk.Truncate(s.Locate(bodies[10])))

		s.Restart()
		s.WantQueue("orders", 0, bodies[:10]...)
		// These consumers had read everything, and must be neither reset nor answered in a loop.
		resp := WantCode(t, s.Call(PullRequest("orders", 0, 400)), remoting.PullNotFound)
		Want(t, "where the pull goes on", Number(t, resp, "nextBeginOffset"), 400)
		fetched, _ := s.FetchRaw(FetchRequest(11, 400))
		Want(t, "the fetch's error and end", []int64{int64(fetched.ErrorCode), fetched.HighWatermark}, []int64{0, 10})
		ahead := s.Kafka(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"orders": {0: kgo.NewOffset().At(400)}}))
		s.Commit("billing", "orders", 0, 10)
		Want(t, "the lag", s.DescribeGroup("billing").Lag, 0)

		next := s.Send("orders", 0, "next").QueueOffset
		Want(t, "whether the next offset is new", next >= 400, true)
		Want(t, "the lag", s.DescribeGroup("billing").Lag, 1)
		WantText(t, strings.Join(strings.Fields(s.RunCommand(0, "topic", "describe", "orders")), " "), fmt.Sprint(" 0 11 0 ", next+1))
		for _, from := range []int64{10, 400} {
			Want(t, "the pull", Pulled(t, s.Call(PullRequest("orders", 0, from))), []string{"next"})
		}
		all := s.FetchAll("orders", 0, 11)
		Want(t, "the fetched offsets", []int64{all[9].Offset, all[10].Offset}, []int64{9, next})
		Want(t, "the fetch from past the loss", ValuesOf(s.Poll(ahead, 1)), []string{"next"})
	})
}

func TestMessagesOutliveTheLostCreationOfTheirTopic(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartNode(t)
		s.PutTopic("payments", 2)
		s.Send("payments", 1, "paid")
		s.PutTopic("idle", 1)
		s.PutTopic("last", 1)
		killNode(s)
		zeroText(s, s.Segments()[0], "payments")
		zeroText(s, s.Segments()[0], "idle")

		s.Restart()
		s.WantQueue("payments", 1, "paid")
		s.Send("idle", 0, "first")
		Want(t, "whether the next offset is new", s.Send("payments", 0, "next").QueueOffset > 0, true)
		s.PutTopic("new", 1)
		Want(t, "a new topic's first offset", s.Send("new", 0, "first").QueueOffset, 0)
	})
}

func TestDamageInTheCatalogsLastChange(t *testing.T) {
	t.Parallel()
	const segment = "/data/catalog/log/00000000000000000000.log"
	start := func(t *testing.T) *Node {
		s := StartNode(t)
		s.PutTopic("payments", 2)
		s.Send("payments", 1, "paid")
		return s
	}
	t.Run("one byte is restored", func(t *testing.T) {
		Bubble(t, func(t *testing.T) {
			s := start(t)
			killNode(s)
			editStored(s, segment, func(data []byte) { data[bytes.LastIndex(data, []byte("payments"))] ^= 1 })
			s.Restart()
			s.WantQueue("payments", 1, "paid")
			Want(t, "the audit lines", len(s.Changes("payments")), 1)
		})
	})
	t.Run("more stops the node", func(t *testing.T) {
		Bubble(t, func(t *testing.T) {
			s := start(t)
			killNode(s)
			zeroText(s, segment, "payments")
			WantError(t, s.Boot(), "catalog", "gantry verify --repair")
		})
	})
	t.Run("what passes for a torn write is taken from the broker", func(t *testing.T) {
		Bubble(t, func(t *testing.T) {
			s := start(t)
			s.LosePower()
			zeroText(s, segment, "payments")
			s.Config.TemplateQueues = 3 // starting then makes changes of its own
			s.Restart()
			s.PutTopic("next", 2)
			s.WantQueue("next", 1)
			s.WantQueue("payments", 1, "paid")
			Want(t, "the queues", s.QueueConfig("payments").ReadQueueNums, 2)
		})
	})
}

// damageAnywhere flips a byte, zeroes a sector or cuts a file, and returns the bytes that it may have changed.
func damageAnywhere(s *Node, path string, random *rand.Rand) (from, to int) {
	info, err := s.Disk.Stat(path)
	Must(s.T, err)
	size := int(info.Size())
	from = random.IntN(size)
	switch random.IntN(3) {
	case 0:
		to = from + 1
		editStored(s, path, func(data []byte) { data[from] ^= byte(1 + random.IntN(255)) })
	case 1:
		from -= from % 512
		to = min(from+512, size)
		editStored(s, path, func(data []byte) { clear(data[from:to]) })
	default:
		to = size
		Must(s.T, s.Disk.Truncate(path, int64(from)))
	}
	return from, to
}

func TestAllThatIsSoundOutlivesDamageAnywhereInTheUnappliedLog(t *testing.T) {
	t.Parallel()
	for seed := range testkit.Rounds[uint64](12, 600) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) { salvageRound(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func TestANodeStartsWithoutTheHeaderAndFirstEntriesOfItsLog(t *testing.T) {
	t.Parallel()
	for _, checkpointed := range []bool{false, true} {
		t.Run(fmt.Sprint("checkpointed ", checkpointed), func(t *testing.T) {
			Bubble(t, func(t *testing.T) {
				s := StartNode(t)
				s.PutTopic("orders", 2)
				if checkpointed {
					s.Restart()
				}
				s.Send("orders", 0, "wiped out")
				s.Send("orders", 1, "first kept")
				last := s.Send("orders", 1, "last kept")
				killNode(s)
				editStored(s, s.Segments()[0], func(data []byte) { clear(data[:bytes.Index(data, []byte("wiped out"))+1]) })

				s.Restart()
				if next := s.Send("orders", 1, "next"); next.QueueOffset <= last.QueueOffset {
					t.Errorf("the next message got the offset %d again", next.QueueOffset)
				}
				var kept []string
				for _, m := range s.Messages("orders", 1) {
					kept = append(kept, string(m.Body))
				}
				Want(t, "the messages", kept, []string{"first kept", "last kept", "next"})
			})
		})
	}
}

// maxRecordHeadBytes bounds what lies before a test message's body in its command.
const maxRecordHeadBytes = 100

func salvageRound(t *testing.T, random *rand.Rand) {
	type queue struct {
		topic string
		index int
	}
	s, acked := StartNode(t), map[queue][]string{}
	for round := range 12 {
		q := queue{fmt.Sprint("topic-", random.IntN(3)), random.IntN(2)}
		if !slices.Contains(s.Topics(), q.topic) {
			s.PutTopic(q.topic, 2)
		}
		bodies := fixedBodies(fmt.Sprint(round, strings.Repeat("-", random.IntN(100))), 1+random.IntN(15))
		pipeline(s, q.topic, q.index, bodies)
		acked[q] = append(acked[q], bodies...)
		s.Commit("billing", q.topic, q.index, int64(random.IntN(len(acked[q]))))
	}
	killNode(s)
	path := s.Segments()[0]
	log, err := disk.ReadFile(s.Disk, path)
	Must(t, err)
	from, to := damageAnywhere(s, path, random)
	t.Logf("bytes %d to %d of %d are damaged", from, to, len(log))

	s.Restart()
	for q, bodies := range acked {
		next := s.Send(q.topic, q.index, "next").QueueOffset
		var kept []string
		for _, m := range s.Messages(q.topic, q.index) {
			body := string(m.Body)
			if m.QueueOffset < int64(len(bodies)) && bodies[m.QueueOffset] != body || to == from+1 && body != "next" && m.QueueOffset >= int64(len(bodies)) {
				t.Errorf("%v has %s at offset %d", q, body, m.QueueOffset)
			}
			kept = append(kept, body)
		}
		want := slices.DeleteFunc(slices.Clone(bodies), func(body string) bool {
			at := bytes.Index(log, []byte(body))
			return at-maxRecordHeadBytes < to && from < at+len(body) && !slices.Contains(kept, body)
		})
		Want(t, fmt.Sprint("the messages of ", q, " up to offset ", next), kept, append(want, "next"))
	}
}
