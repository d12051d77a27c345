package history

import (
	"errors"
	"fmt"
)

// A Kind is a promise that was broken.
type Kind string

// The kinds of violation.
const (
	Lost            Kind = "lost message"
	Undelivered     Kind = "message that its consumer never got"
	Changed         Kind = "message that nobody sent"
	Collision       Kind = "two messages at one offset"
	Duplicate       Kind = "one message at two offsets"
	Forbidden       Kind = "refused or rolled-back message that appears"
	Early           Kind = "early delivery"
	Reordered       Kind = "messages out of order"
	WentBack        Kind = "offset going back"
	JumpedAhead     Kind = "offset that nobody committed"
	TwoHolders      Kind = "two holders of a lock"
	NotLinearizable Kind = "catalog that is not linearizable"
)

// A Violation is one case of a broken promise.
type Violation struct {
	Kind   Kind
	Detail string
}

func (v Violation) Error() string { return string(v.Kind) + ": " + v.Detail }

// maxReported keeps one fault with many victims from filling the screen.
const maxReported = 3

type checker struct {
	*History
	sends      map[string]*Send
	occupants  map[Place]string
	places     map[string]Place
	counts     map[Kind]int
	violations []error
}

// Check returns the first few violations of each kind, joined, in a history that nothing adds to any more.
func Check(h *History) error {
	c := checker{
		History: h, counts: map[Kind]int{},
		sends: make(map[string]*Send, len(h.Sends)), occupants: make(map[Place]string, len(h.Sends)), places: make(map[string]Place, len(h.Sends)),
	}
	for i := range h.Sends {
		c.sends[h.Sends[i].ID] = &h.Sends[i]
	}
	c.checkMessages()
	c.checkDeliveries()
	c.checkOrder()
	c.checkResumes()
	c.checkEnds()
	c.checkLocks()
	c.checkCatalog()
	for kind, count := range c.counts {
		if count > maxReported {
			c.violations = append(c.violations, Violation{kind, fmt.Sprintf("%d more", count-maxReported)})
		}
	}
	return errors.Join(c.violations...)
}

func (c *checker) report(kind Kind, format string, args ...any) {
	c.counts[kind]++
	if c.counts[kind] <= maxReported {
		c.violations = append(c.violations, Violation{kind, fmt.Sprintf(format, args...)})
	}
}
