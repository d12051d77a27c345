package remoting

import (
	"context"
	"sync"
)

// A budget bounds the memory of all frames that outgrew a pooled buffer. It is
// charged as bytes arrive, not as they are announced, so a length alone buys
// nothing.
//
// Readers that each hold part of the budget could all wait for the rest. So one
// reader at a time may overdraw it, by at most its own frame.
type budget struct {
	mu         sync.Mutex
	free       int
	overdrawer *frameReader
	refunded   chan struct{} // closed by the next refund; nil while nobody waits
}

func (b *budget) charge(ctx context.Context, r *frameReader, n int) error {
	for {
		b.mu.Lock()
		if b.free < n && b.overdrawer == nil {
			b.overdrawer = r
		}
		if b.free >= n || b.overdrawer == r {
			b.free -= n
			b.mu.Unlock()
			return nil
		}
		if b.refunded == nil {
			b.refunded = make(chan struct{})
		}
		refunded := b.refunded
		b.mu.Unlock()

		select {
		case <-refunded:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// refund returns all that r was charged.
func (b *budget) refund(r *frameReader, n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += n
	if b.overdrawer == r {
		b.overdrawer = nil
	}
	if b.refunded != nil {
		close(b.refunded)
		b.refunded = nil
	}
}
