package e2e

import (
	"testing"
	"time"
)

func TestGrowthSkipsNothingForAGroupThatIsAwayForHours(t *testing.T) {
	t.Parallel()
	s := simulateStill(t)
	s.putTopic("orders", 2)
	s.commit("billing", "orders", 0, 0)
	s.putTopic("orders", 4)
	s.wantCounts("orders", 4, 4)
	s.put("orders", 3, "in a new queue")
	s.advance(5 * time.Hour)
	s.restart()
	want(t, "the group's messages", s.enrol("a", billing).readAll(), []string{"in a new queue"})
	want(t, "a new group's messages", s.enrol("b", subscription{Group: "newcomers", Topic: "orders", Tags: "*"}).readAll(), nil)
}

func TestGroupThatBeganWhileAQueueWasRetiredGetsJustWhatComesOnceItIsBack(t *testing.T) {
	t.Parallel()
	for name, age := range map[string]time.Duration{"young queue": 0, "old queue": 5 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := simulateStill(t)
			s.putTopic("orders", 4)
			s.put("orders", 3, "from before the group")
			s.commit("shipping", "orders", 3, 1)
			s.putTopic("orders", 2)
			s.advance(age)
			s.commit("billing", "orders", 0, 0)

			s.putTopic("orders", 4)
			s.put("orders", 3, "after growing")
			s.restart()
			want(t, "messages", s.enrol("a", billing).readAll(), []string{"after growing"})
		})
	}
}

func TestGrowthLetsBroadcastingMembersFindAQueueBeforeItIsWritten(t *testing.T) {
	t.Parallel()
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := simulateStill(t)
			s.putTopic("orders", 2)
			s.enrol("a", screens)
			s.putTopic("orders", 4)
			s.advance(settleTime - time.Second)
			interrupt(s)
			s.wantWaiting("announcing", "old routes to age out")
			s.wantCounts("orders", 4, 2)

			m := s.enrol("a", screens)
			m.read(0)
			m.read(1)
			s.put("orders", 3, "too early for the queue")
			m.readAll()
			s.advance(settleTime)
			s.awaitResized(4)
			want(t, "the queue of a send", s.put("orders", 3, "in the new queue"), 3)
			m.readAll()
			want(t, "messages", m.received, []string{"too early for the queue", "in the new queue"})
		})
	}
}
