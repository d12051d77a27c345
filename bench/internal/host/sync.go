package host

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"time"
)

// BareSyncs appends messages to a new file at an even rate a second for about span, with no server. Each
// append takes all that are due, and is synced. It returns how long each append and its sync took, and how
// long each message waited from when it was due, both shortest first.
func BareSyncs(ctx context.Context, path string, messageBytes, rate int, span time.Duration) (syncs, waits []time.Duration, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(path)) }()
	interval := time.Second / time.Duration(rate)
	messages := max(int(span/interval), 1)
	noise := make([]byte, rate*messageBytes) // one append takes at most a second's worth
	_, _ = rand.Read(noise)                  // documented never to fail

	start := time.Now()
	due := func(message int) time.Time { return start.Add(time.Duration(message) * interval) }
	for len(waits) < messages && ctx.Err() == nil {
		SleepUntil(due(len(waits)))
		began := time.Now()
		n := min(int(began.Sub(start)/interval)+1, messages, len(waits)+rate) - len(waits)
		if _, err := file.Write(noise[:n*messageBytes]); err != nil {
			return nil, nil, err
		}
		if err := file.Sync(); err != nil {
			return nil, nil, err
		}
		synced := time.Now()
		syncs = append(syncs, synced.Sub(began))
		for range n {
			waits = append(waits, synced.Sub(due(len(waits))))
		}
	}
	slices.Sort(syncs)
	slices.Sort(waits)
	return syncs, waits, context.Cause(ctx)
}
