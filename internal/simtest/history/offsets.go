package history

import "slices"

// checkResumes requires a group to resume at an offset that it has committed, or at 0. The offset may be below
// an acknowledged commit only where an unacknowledged one may have landed late.
func (c *checker) checkResumes() {
	for _, reply := range c.Resumes {
		if c.IsDestroyed(reply.Place) {
			continue // the queue may have ended there for a while
		}
		var floor Commit
		committed, mayBeLate := reply.Place.Offset == 0, false
		for _, commit := range c.Commits {
			if commit.Place == reply.Place && commit.Began < reply.Ended {
				committed = true
				mayBeLate = mayBeLate || !commit.Acknowledged
			}
			if commit.Acknowledged && commit.Place.Queue == reply.Place.Queue && commit.Ended < reply.Began && commit.Place.Offset > floor.Place.Offset &&
				!c.mayBeDropped(commit, reply) {
				floor = commit
			}
		}
		if reply.Place.Offset < floor.Place.Offset && !mayBeLate {
			c.report(WentBack, "the group was given %+v after the commit %+v", reply, floor)
		} else if !committed {
			c.report(JumpedAhead, "the group was given %+v", reply)
		}
	}
}

// mayBeDropped reports whether a commit lay between a destroyed message and a salvage that preceded a reply. The
// broker drops such a commit, since the lost message may have been the retry of one that the commit passes over.
func (c *checker) mayBeDropped(commit Commit, reply OffsetReply) bool {
	broker := commit.Place.Queue.Broker
	return slices.ContainsFunc(c.Salvages, func(s Salvage) bool { return s.Broker == broker && commit.Began < s.At && s.At < reply.Ended }) &&
		slices.ContainsFunc(c.Destroyed, func(m Message) bool { return m.Place.Queue.Broker == broker && c.sends[m.ID].Began < commit.Ended })
}

// checkEnds requires a queue's end to lie beyond every message that had been acknowledged.
func (c *checker) checkEnds() {
	for _, reply := range c.Ends {
		for i := range c.Sends {
			s := &c.Sends[i]
			if s.Ended < reply.Began && s.Place.Offset >= reply.Place.Offset && s.Place.Queue == reply.Place.Queue &&
				s.Outcome == Acknowledged && !s.Scheduled && !c.isDestroyed(s.ID) {
				c.report(WentBack, "a queue's end was given as %+v after the send %+v", reply, *s)
				break
			}
		}
	}
}

func (c *checker) checkLocks() {
	for i, a := range c.LockHolds {
		for _, b := range c.LockHolds[:i] {
			if a.Queue == b.Queue && a.Holder != b.Holder && a.Began < b.Ended && b.Began < a.Ended {
				c.report(TwoHolders, "%+v and %+v", b, a)
			}
		}
	}
}
