package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Main runs the process's command line, and exits with its status.
func Main() {
	ctx, stop := signal.NotifyContext(tuneCollector(context.Background()), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, os.Args[1:], Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
