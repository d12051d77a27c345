package statedb

import (
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gantrymq/gantry/internal/disk"
)

const (
	// lastingFailure is how long a save's writes may fail before it reports that.
	lastingFailure = 30 * time.Second
	// A save lets compactions catch up once a read has to look at this many tables of level 0.
	maxSublevels = 12
)

// A Batch collects the changes of one checkpoint. It copies what it is given.
// Pebble's batches fail only if they are indexed, which this one is not.
type Batch struct{ b *pebble.Batch }

// Set writes a row.
func (b Batch) Set(key, value []byte) { _ = b.b.Set(key, value, nil) }

// Delete removes a row.
func (b Batch) Delete(key []byte) { _ = b.b.Delete(key, nil) }

// DeleteRange removes the rows from lower up to upper.
func (b Batch) DeleteRange(lower, upper []byte) { _ = b.b.DeleteRange(lower, upper, nil) }

// Save stores what fill adds to a batch, all of it or none, and returns once it is on disk. On a full disk
// it waits for room, and it outlasts any other failure that passes. A save that has failed may yet be stored.
func (db *DB) Save(fill func(Batch) error) error {
	if !db.acquire() {
		return errClosed
	}
	defer db.users.Done()
	b := Batch{db.pebble.NewBatch()}
	defer func() { _ = b.b.Close() }()
	b.Set(formatKey, []byte(format))
	if err := fill(b); err != nil {
		return err
	}
	db.saving.Lock()
	defer db.saving.Unlock()
	db.awaitCompactions()
	select {
	case <-db.fs.failures: //nolint:errcheck // it is from before this save
	default:
	}
	if err := b.b.Commit(pebble.NoSync); err != nil {
		return db.describe(err)
	}
	return db.describe(db.flush())
}

// awaitCompactions takes the place of Pebble's write stall, which would never end if a table of level 0
// were damaged.
func (db *DB) awaitCompactions() {
	deadline := time.Now().Add(lastingFailure)
	for db.compactions.isWorking() && db.pebble.Metrics().Levels[0].Sublevels >= maxSublevels && time.Now().Before(deadline) {
		time.Sleep(retryDelay)
	}
}

func (db *DB) flush() error {
	flushed, err := db.pebble.AsyncFlush()
	if err != nil {
		return err
	}
	var failingSince time.Time
	for tries := 1; ; tries++ {
		select {
		case <-flushed:
			return db.fs.err()
		case err = <-db.fs.failures:
		}
		if failingSince.IsZero() || disk.IsNoSpace(err) {
			failingSince = time.Now()
		}
		if db.fs.givesUp(err, tries) || time.Since(failingSince) >= lastingFailure {
			return err
		}
	}
}

// StopWaiting makes writes fail on a full disk instead of waiting for room, and soon after any other failure.
func (db *DB) StopWaiting() { db.fs.patient.Store(false) }
