package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"
)

// consoleLists has every list that grows with the topics or the groups, in its most expensive sort orders.
var consoleLists = []string{
	"/", "/topics", "/topics?sort=-messages", "/topics?sort=owner&page=1000", "/topics?q=42&all=on&sort=-created",
	"/groups", "/groups?sort=-age&page=100", "/messages/dead-letters", "/policy", "/audit", "/cluster/clients", "/metrics",
}

const consolePolicy = `rules:
  - {name: queues, require: topic.queues <= 128, message: too many queues}
  - {name: name, require: 'topic.name.matches("^[a-z0-9_]+$")', message: not in lower case}
`

// measureConsole repeats the spread sends while an operator opens each list in turn.
// Each is first opened before the sends, which also counts.
func (t *trial) measureConsole(ctx context.Context, many *destination, allowed int64, unwatchedRate float64) error {
	if err := t.server.ApplyPolicy(ctx, consolePolicy); err != nil {
		return err
	}
	open := func(path string, slowest *time.Duration) error {
		began := time.Now()
		_, err := t.server.Get(ctx, path)
		took := time.Since(began)
		*slowest = max(*slowest, took)
		log.Printf("  %s took %v", path, took.Round(time.Millisecond))
		return err
	}
	var idle, loaded time.Duration
	for _, path := range consoleLists {
		if err := open(path, &idle); err != nil {
			return fmt.Errorf("the console's %s: %w", path, err)
		}
	}
	sent := make(chan struct{})
	var operator errgroup.Group
	operator.Go(func() error {
		for i, turn := 0, time.Tick(t.opts.duration/time.Duration(len(consoleLists))); ; i++ {
			if err := open(consoleLists[i%len(consoleLists)], &loaded); err != nil {
				return err
			}
			select {
			case <-turn:
			case <-sent:
				return nil
			}
		}
	})
	watched, err := t.timeSends(ctx, "watched", many, allowed)
	close(sent)
	if err := errors.Join(err, operator.Wait()); err != nil {
		return err
	}
	t.record(idleList, idle.Seconds())
	t.record(loadedList, loaded.Seconds())
	t.record(watchedShare, watched.rate()/unwatchedRate)
	return nil
}
