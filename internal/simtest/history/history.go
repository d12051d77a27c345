// Package history judges what clients saw of a cluster against what its replicas hold in
// the end. It knows nothing of how either was learnt.
package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// An Outcome is what a client learnt of a write.
type Outcome string

// A time-out or a lost connection is Unknown: the write may take effect at any later time, or never.
const (
	Unknown      Outcome = "unknown"
	Acknowledged Outcome = "acknowledged"
	Refused      Outcome = "refused"
)

// A Span runs from before a request was sent until after its answer came, by [History.Now].
type Span struct{ Began, Ended time.Duration }

// A Queue is one queue of a topic on a broker.
type Queue struct {
	Broker, Topic string
	Index         int
}

// At returns the place of an offset.
func (q Queue) At(offset int64) Place { return Place{q, offset} }

// A Place is an offset in a queue.
type Place struct {
	Queue  Queue
	Offset int64
}

func (p Place) String() string {
	return fmt.Sprintf("%s/%s/%d@%d", p.Queue.Broker, p.Queue.Topic, p.Queue.Index, p.Offset)
}

// A Send is the attempt to store a message. Only an idempotent producer's attempt may be several requests.
type Send struct {
	Span
	ID      string
	Outcome Outcome
	Place   Place // the offset counts if the send was acknowledged and not scheduled
	// Stream names the sends whose order a queue must keep, such as those of one connection. Sequence rises along it.
	Stream   string `json:",omitempty"`
	Sequence int    `json:",omitempty"`
	// Scheduled is true of delayed messages and half messages, which get their offsets later.
	Scheduled  bool `json:",omitempty"`
	RolledBack bool `json:",omitempty"`
	// NotBefore is when a delayed message is due, or when a transaction's producer will first commit it, in Unix milliseconds.
	NotBefore int64 `json:",omitempty"`
}

// A Message is what a reader found at a place. A body that has changed must give another ID.
type Message struct {
	Place Place
	ID    string
}

// A Delivery is a message that a consumer was given.
type Delivery struct {
	Message
	At int64 // by the clock that was furthest ahead, in Unix milliseconds
}

// A Commit stores the offset of a queue's one consumer group. A queue's commits rise.
type Commit struct {
	Span
	Place        Place
	Acknowledged bool
}

// An OffsetReply is an offset that the cluster gave.
type OffsetReply struct {
	Span
	Place Place
}

// A LockHold is a span in which a client was entitled to believe that it held a queue's lock.
type LockHold struct {
	Span
	Queue  Queue
	Holder string
}

// A Salvage is a broker's report that it has set a damaged message aside, by [History.Now].
type Salvage struct {
	Broker string
	At     time.Duration
}

// A Replica is all that one node served of some queues as the leader, after the faults.
type Replica struct {
	Name     string
	Queues   []Queue
	Messages []Message
}

// A History is all that was seen in one round.
type History struct {
	Sends      []Send
	Deliveries []Delivery
	Commits    []Commit
	Resumes    []OffsetReply // where the group was told to go on
	Ends       []OffsetReply // where a queue was said to end
	LockHolds  []LockHold
	Catalog    []CatalogCall
	Replicas   []Replica // in the order of reading
	Consumed   []string  // the topics that consumers have read to the end
	Destroyed  []Message // those whose only copy was damaged on purpose
	Salvages   []Salvage

	mu      sync.Mutex // guards the lists while clients run
	began   time.Time
	lastNow atomic.Int64
}

// New returns a history that begins now.
func New() *History { return &History{began: time.Now()} }

// Now returns the time since the history began, and never the same one twice. Work takes no time in a
// synctest bubble, and the history must still tell which of two events came first.
func (h *History) Now() time.Duration {
	for {
		last := h.lastNow.Load()
		now := max(int64(time.Since(h.began)), last+1)
		if h.lastNow.CompareAndSwap(last, now) {
			return time.Duration(now)
		}
	}
}

// Since returns the span from a time until now.
func (h *History) Since(began time.Duration) Span { return Span{began, h.Now()} }

// Add appends to one of h's lists. It is safe for concurrent use.
func Add[T any](h *History, list *[]T, events ...T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*list = append(*list, events...)
}

// Copy returns one of h's lists as it is now. It is safe for concurrent use.
func Copy[T any](h *History, list *[]T) []T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(*list)
}

// IsDestroyed reports whether the message at a place was destroyed. It is safe for concurrent use.
func (h *History) IsDestroyed(at Place) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.Destroyed, func(m Message) bool { return m.Place == at })
}

// Count counts the sends that had an outcome. It is safe for concurrent use.
func (h *History) Count(outcome Outcome) (sends int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.Sends {
		if h.Sends[i].Outcome == outcome {
			sends++
		}
	}
	return sends
}

// Print writes a line for each event: its kind, and then JSON. It is safe for concurrent use.
func (h *History) Print(w io.Writer) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := errors.Join(
		printEach(w, "send", h.Sends), printEach(w, "delivery", h.Deliveries), printEach(w, "commit", h.Commits),
		printEach(w, "resume", h.Resumes), printEach(w, "end", h.Ends), printEach(w, "lock", h.LockHolds),
		printEach(w, "catalog", h.Catalog), printEach(w, "consumed", h.Consumed), printEach(w, "destroyed", h.Destroyed),
		printEach(w, "salvage", h.Salvages))
	for _, r := range h.Replicas {
		err = errors.Join(err, printEach(w, "replica "+r.Name, r.Messages))
	}
	return err
}

func printEach[T any](w io.Writer, kind string, events []T) error {
	for _, event := range events {
		line, err := json.Marshal(event)
		if err == nil {
			_, err = fmt.Fprintf(w, "%s %s\n", kind, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
