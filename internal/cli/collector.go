package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// Most of the heap is topics and indexes that stay, and sending allocates next to nothing, so collecting
	// sooner than Go's default saves memory and costs little.
	gcPercent = 50
	// Nearly all that a node allocates as it loads its topics stays, and collecting meanwhile would take half of
	// its time. At this percentage, Go's first collection comes when the heap is 128 MiB.
	startingGCPercent = 3200
)

// tunedKey marks the context of a process whose collector is Gantry's to tune.
type tunedKey struct{}

// tuneCollector sets the pace of garbage collection for the process, unless GOGC does.
func tuneCollector(ctx context.Context) context.Context {
	if os.Getenv("GOGC") != "" {
		return ctx
	}
	debug.SetGCPercent(gcPercent)
	return context.WithValue(ctx, tunedKey{}, true)
}

// delayCollection puts off the next collection while a node starts. The usual pace returns after that collection,
// or when resume is called.
func delayCollection(ctx context.Context) (resume func()) {
	if ctx.Value(tunedKey{}) == nil {
		return func() {}
	}
	resume = func() { debug.SetGCPercent(gcPercent) }
	debug.SetGCPercent(startingGCPercent)
	runtime.AddCleanup(new(*byte), func(f func()) { f() }, resume)
	return resume
}
