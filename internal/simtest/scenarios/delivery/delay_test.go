package delivery

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

func TestEachOfThe18LevelsIsDueToTheMillisecond(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		levels := strings.Fields("1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h")
		for i, level := range slices.Backward(levels) {
			s.Store("orders", level, Props("DELAY", i+1))
		}
		s.Store("clamped", "level 99", Props("DELAY", 99))
		var passed time.Duration
		for i, level := range levels {
			delay, err := time.ParseDuration(level)
			Must(t, err)
			s.AdvanceDelayed(delay - passed - time.Millisecond)
			Want(t, "messages just before "+level, s.MaxOffset("orders", 0)+s.MaxOffset("clamped", 0), int64(i))
			s.AdvanceDelayed(time.Millisecond)
			s.WantQueue("orders", 0, levels[:i+1]...)
			passed = delay
		}
		s.WantQueue("clamped", 0, "level 99")
	})
}

func TestTimerPropertiesAreDueToTheMillisecondAndRankAsOnApache(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		now := s.Config.Now().UnixMilli()
		timers := map[string]Fields{
			"seconds":                   Props("TIMER_DELAY_SEC", 5),
			"milliseconds":              Props("TIMER_DELAY_MS", 5000),
			"time":                      Props("TIMER_DELIVER_MS", now+5000),
			"level over seconds":        Props("TIMER_DELAY_SEC", 1, "DELAY", 2),
			"seconds over level 0":      Props("DELAY", 0, "TIMER_DELAY_SEC", 5),
			"seconds over milliseconds": Props("TIMER_DELAY_MS", 1, "TIMER_DELAY_SEC", 5),
			"milliseconds over time":    Props("TIMER_DELIVER_MS", now+9000, "TIMER_DELAY_MS", 5000),
		}
		var sent []string
		for body, timer := range timers {
			Want(t, "the offset of "+body, Number(t, s.Call(SendRequest("orders", 0, body, timer)), "queueOffset"), -1)
			sent = append(sent, body)
		}
		s.AdvanceDelayed(4999 * time.Millisecond)
		s.WantQueue("orders", 0)
		s.AdvanceDelayed(time.Millisecond)
		s.WantQueue("orders", 0, sent...)
	})
}

func TestDelayOfNothingOrInThePastDeliversAtOnce(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		for i, timer := range []Fields{
			Props("DELAY", 0), Props("DELAY", -1), Props("TIMER_DELAY_SEC", 0), Props("TIMER_DELAY_MS", -5),
			Props("TIMER_DELIVER_MS", 0), Props("TIMER_DELIVER_MS", s.Config.Now().UnixMilli()), Props("TRAN_MSG", false),
		} {
			Want(t, "offset", Number(t, s.Call(SendRequest("orders", 0, "now", timer)), "queueOffset"), int64(i))
		}
	})
}

func TestBadDelayIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		for _, name := range []string{"DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS"} {
			for _, value := range []string{"soon", "1.5", " 1", "", "99999999999999999999"} {
				WantCode(t, s.Call(SendRequest("orders", 0, "x", Props(name, value))), remoting.MessageIllegal, name, "whole number")
			}
		}
		for _, tooFar := range []Fields{
			Delayed(366*Day + time.Millisecond), Props("TIMER_DELAY_SEC", int64(1<<63-1)), Props("TIMER_DELAY_MS", int64(1<<63-1)),
			Props("TIMER_DELIVER_MS", s.Config.Now().Add(367*Day).UnixMilli()), Props("TIMER_DELIVER_MS", s.Config.Now().UnixNano()),
		} {
			WantCode(t, s.Call(SendRequest("orders", 0, "x", tooFar)), remoting.MessageIllegal, "the limit is 366")
		}
		s.WantNoTopic("orders")
	})
}

func TestDelayedMessageIsDeliveredOnceAcrossInterruptions(t *testing.T) {
	t.Parallel()
	for name, interrupt := range Interruptions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Bubble(t, func(t *testing.T) {
				s := StartStillNode(t)
				s.Store("orders", "due while down", Delayed(time.Second))
				s.Store("orders", "later", Delayed(time.Minute))
				interrupt(s)
				s.AwaitQueue("orders", "due while down")
				interrupt(s)
				s.AdvanceDelayed(time.Minute - 2*time.Second - time.Millisecond)
				s.WantQueue("orders", 0, "due while down")
				s.AdvanceDelayed(time.Millisecond)
				interrupt(s)
				s.AdvanceDelayed(time.Hour)
				s.WantQueue("orders", 0, "due while down", "later")
			})
		})
	}
}

func TestManyDelayedMessagesDueTogetherKeepTheirOrder(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		bodies, l := Numbered(strings.Repeat(".", 1200), 3000), s.Connect()
		for chunk := range slices.Chunk(bodies, 100) {
			for _, body := range chunk {
				l.Post(SendRequest("orders", 0, body, Delayed(time.Minute)))
			}
			for range chunk {
				WantOK(t, l.Read())
			}
		}
		s.Restart()
		s.AdvanceDelayed(time.Minute)
		s.WantQueue("orders", 0, bodies...)
	})
}

func TestLongestDelayOutlastsRetentionWhichThenCountsFromDelivery(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t, WithSmallSegments)
		s.Store("orders", "next year", Delayed(366*Day))
		FillTopic(s.Server, "orders", 3)
		s.AdvanceDelayed(365 * Day)
		Eventually(t, "the rest has left the disk", func() bool { return s.LogBytes() < 3<<19 })
		s.LosePower()
		s.Restart()
		s.WantQueue("orders", 0)

		s.AdvanceDelayed(Day)
		s.AdvanceDelayed(71 * time.Hour)
		s.WantQueue("orders", 0, "next year")
		s.Advance(2 * time.Hour)
		Eventually(t, "it expires", func() bool { return s.MinOffset("orders", 0) == 13 })
	})
}

func TestJumpsOfTheClockLoseNoDelayedMessageAndRepeatNone(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		s.Store("orders", "first", Delayed(time.Minute))
		s.Store("orders", "third", Delayed(time.Hour))
		s.AdvanceDelayed(time.Minute)

		s.Advance(-10 * Day)
		s.Store("orders", "second", Delayed(time.Minute))
		s.AdvanceDelayed(time.Hour)
		s.WantQueue("orders", 0, "first", "second")
		s.Restart()
		s.AdvanceDelayed(10*Day - 2*time.Minute)
		Want(t, "messages a minute before the third", s.MaxOffset("orders", 0), 2)

		s.AdvanceDelayed(300 * Day)
		Want(t, "messages", s.MaxOffset("orders", 0), 3)
		Want(t, "by offset", Pulled(t, s.Call(PullRequest("orders", 0, 2))), []string{"third"})
	})
}

func TestPendingDelayedMessageCanBeCancelledOnce(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		cancel := func(topic, id string) *remoting.Command {
			return s.Call(SendRequest(topic, 0, "cancel", Delayed(time.Minute, "TIMER_DEL_UNIQKEY", id)))
		}
		for _, id := range []string{"A", "B", "C"} {
			s.Store("orders", id, Delayed(time.Minute, "UNIQ_KEY", id, "KEYS", "key"))
		}
		s.Store("refunds", "A", Delayed(time.Minute, "UNIQ_KEY", "A"))
		half := s.Store("orders", "H", HalfMessage("UNIQ_KEY", "H"))
		WantOK(t, cancel("orders", "A"))
		s.Restart()
		WantOK(t, cancel("orders", "orders+B"))
		s.LosePower()
		s.Restart()
		for _, id := range []string{"A", "H", "key", "unknown", ""} {
			WantCode(t, cancel("orders", id), remoting.MessageIllegal, "no pending delayed message")
		}
		s.AdvanceDelayed(time.Minute)
		WantCode(t, cancel("orders", "C"), remoting.MessageIllegal, "no pending delayed message")
		WantOK(t, s.Call(EndTransaction(half, CommitOutcome)))
		s.WantQueue("orders", 0, "C", "H")
		s.WantQueue("refunds", 0, "A")
	})
}

func TestCancellingADelayedMessageThatWasSentTwiceDropsBoth(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t)
		for range 2 { // as a producer does when it misses the answer
			s.Store("orders", "timeout", Delayed(time.Minute, "UNIQ_KEY", "A"))
		}
		l := s.Connect()
		cancel, next := SendRequest("orders", 0, "cancel", Props("TIMER_DEL_UNIQKEY", "A")), SendRequest("orders", 0, "next")
		cancel.Opaque, next.Opaque = 1, 2
		l.Write(next.Append(cancel.Append(nil)))
		WantOK(t, l.Response(cancel))
		Want(t, "offset of a send in the same write", Number(t, l.Response(next), "queueOffset"), 0)
		s.AdvanceDelayed(time.Minute)
		s.WantQueue("orders", 0, "next")
	})
}

func TestDeletingATopicFreesTheSpaceOfItsLongDelayedMessages(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		s := StartStillNode(t, WithSmallSegments)
		for range 8 {
			s.Store("orders", strings.Repeat("x", 512<<10), Delayed(300*Day))
		}
		s.DeleteTopic("orders")
		s.Restart()
		Eventually(t, "one segment is left", func() bool { return len(s.Segments()) == 1 })
	})
}
