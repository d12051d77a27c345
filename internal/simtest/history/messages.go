package history

import (
	"cmp"
	"maps"
	"slices"
)

// checkMessages requires each replica to have all that was acknowledged, delivered, or served by a replica that was
// read before it. It may have more, since a write of unknown outcome can land at any time.
func (c *checker) checkMessages() {
	owed := make(map[string]Queue, len(c.Sends))
	for _, s := range c.Sends {
		if s.Outcome == Acknowledged && !s.RolledBack {
			owed[s.ID] = s.Place.Queue
			if !s.Scheduled {
				c.place(Message{s.Place, s.ID}, "an acknowledgement")
			}
		}
	}
	for _, d := range c.Deliveries {
		owed[d.ID] = d.Place.Queue
		c.place(d.Message, "a consumer")
	}
	for _, r := range c.Replicas {
		held := make(map[string]Queue, len(r.Messages))
		for _, m := range r.Messages {
			held[m.ID] = m.Place.Queue
			c.place(m, r.Name)
		}
		for id, queue := range owed {
			if _, has := held[id]; !has && slices.Contains(r.Queues, queue) && !c.isDestroyed(id) {
				c.report(Lost, "%s lacks %s: %+v", r.Name, id, c.sends[id])
			}
		}
		maps.Copy(owed, held)
	}
}

func (c *checker) isDestroyed(id string) bool {
	return slices.ContainsFunc(c.Destroyed, func(m Message) bool { return m.ID == id })
}

// place notes where a witness found a message, and checks that against what the others found.
func (c *checker) place(m Message, witness string) {
	first, placed := c.places[m.ID]
	if placed && first == m.Place {
		return
	}
	if other, taken := c.occupants[m.Place]; !taken {
		c.occupants[m.Place] = m.ID
	} else if other != m.ID {
		c.report(Collision, "%v has %.60q, but by %s it has %.60q", m.Place, other, witness, m.ID)
	}
	if placed {
		c.report(Duplicate, "%s is at %v, and by %s at %v", m.ID, first, witness, m.Place)
		return
	}
	c.places[m.ID] = m.Place
	switch s := c.sends[m.ID]; {
	case s == nil:
		c.report(Changed, "by %s, %v has %.200q", witness, m.Place, m.ID)
	case s.Outcome == Refused || s.RolledBack:
		c.report(Forbidden, "by %s, %v has %+v", witness, m.Place, *s)
	}
}

// checkDeliveries requires that nothing comes early, and that a consumer which has reached the end has missed
// nothing. For a queue that a shrink has removed, no replica can show that.
func (c *checker) checkDeliveries() {
	delivered := make(map[string]bool, len(c.Deliveries))
	for _, d := range c.Deliveries {
		delivered[d.ID] = true
		if s := c.sends[d.ID]; s != nil && d.At < s.NotBefore {
			c.report(Early, "%s came %d ms before its time", d.ID, s.NotBefore-d.At)
		}
	}
	for _, s := range c.Sends {
		if s.Outcome == Acknowledged && !s.RolledBack && !delivered[s.ID] &&
			slices.Contains(c.Consumed, s.Place.Queue.Topic) && !c.isDestroyed(s.ID) {
			c.report(Undelivered, "%+v", s)
		}
	}
}

// checkOrder requires a queue to have a message after those that preceded it in its stream, and after
// all that were acknowledged before it was sent.
func (c *checker) checkOrder() {
	type queueStream struct {
		queue  Queue
		stream string
	}
	byOffset := func(a, b Place) int { return cmp.Compare(a.Offset, b.Offset) }
	lastOfStream, youngest := map[queueStream]*Send{}, map[Queue]*Send{}
	for _, at := range slices.SortedFunc(maps.Keys(c.occupants), byOffset) {
		s := c.sends[c.occupants[at]]
		if s == nil || s.Scheduled {
			continue
		}
		stream := queueStream{at.Queue, s.Stream}
		last, young := lastOfStream[stream], youngest[at.Queue]
		if last != nil && last.Sequence > s.Sequence {
			c.report(Reordered, "%s at %v was sent before %s in the stream %s", s.ID, at, last.ID, s.Stream)
		} else if young != nil && s.Outcome == Acknowledged && s.Ended < young.Began {
			c.report(Reordered, "%s at %v was acknowledged before %s was sent", s.ID, at, young.ID)
		}
		lastOfStream[stream] = s
		if young == nil || s.Began > young.Began {
			youngest[at.Queue] = s
		}
	}
}
