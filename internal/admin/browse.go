package admin

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
)

const (
	// A read ends with the message that takes it past this size.
	maxBrowseBytes = 4 << 20
	// A compressed body that opens to more than this is left as it is.
	maxOpenedBytes = 16 << 20
)

// A Browse asks for a topic's messages in the order in which they were stored. It
// moves no group.
type Browse struct {
	Topic string
	Queue int32 // or [broker.AnyQueue] for all
	// It starts at Cursor, else at Since, else Last messages before the end.
	Cursor *broker.Position
	Since  *time.Time
	Last   int
	Limit  int
	Wait   time.Duration // for a message, if there is none
}

// A Browsed is a message with its body decompressed, or with the reason why not.
type Browsed struct {
	broker.Delivery
	Unopened error
}

// Browse visits messages, each valid during its call, and returns the cursor to go
// on from. The end of ctx only cuts a wait short.
func (a *Admin) Browse(ctx context.Context, b Browse, visit func(Browsed)) (cursor broker.Position, err error) {
	view, err := a.broker.View(b.Topic, b.Queue)
	if err != nil {
		return 0, err
	}
	if cursor, err = b.start(view); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, b.Wait)
	defer cancel()
	for {
		found, size := false, 0
		cursor, err = view.Read(cursor, b.Limit, func(d broker.Delivery) bool {
			visit(Browsed{d, d.Decompress(maxOpenedBytes)})
			found, size = true, size+len(d.Key)+len(d.Body)
			for _, h := range d.Headers {
				size += len(h.Name) + len(h.Value)
			}
			return size < maxBrowseBytes
		})
		if err != nil || found || ctx.Err() != nil {
			return cursor, err
		}
		if err = view.Wait(ctx); err == nil {
			view, err = a.broker.View(b.Topic, b.Queue)
		}
		if err != nil {
			return 0, err
		}
	}
}

func (b *Browse) start(view *broker.View) (broker.Position, error) {
	switch {
	case b.Cursor != nil:
		return *b.Cursor, nil
	case b.Since != nil:
		return view.Since(*b.Since)
	}
	return view.Last(b.Last)
}
