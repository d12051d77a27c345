package meta

import (
	"reflect"
	"time"
)

// A Phase is what a resize is waiting for. Which phases it goes through depends on
// the topic; most growth needs none.
type Phase string

// The phases.
const (
	// SingleQueue is an ordered topic's first phase. While producers may hold either
	// route, and so disagree on where a key belongs, all sends go to queue 0.
	SingleQueue Phase = "funnelling"
	// ReadQueuesAdded has raised only the read count. Broadcasting consumers start a
	// new queue at its end, so they must find it before anything is written there.
	ReadQueuesAdded Phase = "announcing"
	// Draining has lowered only the write count, until the retiring queues are read.
	Draining Phase = "draining"
)

// A Resize is a change of counts that is under way. Its JSON is part of the disk format.
type Resize struct {
	From  Counts `json:"from" row:"1"`
	To    Counts `json:"to" row:"2"`
	Phase Phase  `json:"phase" row:"3"`
	// RoutesChangedAt is when routes last changed in a way that clients must learn
	// of before the resize goes on; zero if they have not.
	RoutesChangedAt time.Time `json:"routesChangedAt,omitzero" row:"4"`
	Force           bool      `json:"force,omitempty" row:"5"`
	StartedAt       time.Time `json:"startedAt" row:"6"`
	StartedBy       Origin    `json:"startedBy" row:"7"`

	// AcceptReorder ends the [SingleQueue] phase once routes have settled, whatever may still be sent by an old route.
	AcceptReorder bool `json:"acceptReorder,omitempty" row:"8"`
	// WidestOldRoute is the highest write count that a producer's old route can have, or 0 if that is not known.
	WidestOldRoute int32 `json:"widestOldRoute,omitempty" row:"9"`
	// Sealed closes the retiring queues to Kafka's producers, for the last count of what is unread there.
	Sealed bool `json:"sealed,omitempty" row:"10"`
}

// WithResizeDone returns a copy of the topic as it is when its resize on a broker is over.
func (t *Topic) WithResizeDone(broker string) *Topic {
	p, _ := t.On(broker)
	target := p.Target()
	p.ReadQueues, p.WriteQueues = target.Read, target.Write
	p.Resize = nil
	return t.WithPlacement(p)
}

// SameOn reports whether a topic, which may be nil, still has the placement on a broker that it had when seen.
func (t *Topic) SameOn(broker string, seen *Topic) bool {
	is, placed := t.On(broker)
	was, _ := seen.On(broker)
	return placed && t.ID == seen.ID && reflect.DeepEqual(is, was)
}
