package replica

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// DefaultScrubBytesPerSecond is the rate of a scrub unless [Config] gives one.
const DefaultScrubBytesPerSecond = 8 << 20

const (
	// Between passes, and before the first, a scrub rests for at least minScrubRest, and for scrubRestFactor
	// times as long as the last pass took.
	minScrubRest    = time.Minute
	scrubRestFactor = 5
	// A scrub's progress is stored this often, so that restarts do not keep it from the end of a long log.
	scrubSaveInterval = 10 * time.Minute
	// A scrub reads this much between pauses.
	scrubBurstBytes = 256 << 10
)

// A scrubber reads all of a replica's files over and over, so that damage is found while the other
// replicas still have their copies.
type scrubber struct {
	*Replica
	owedBytes int64 // read since the last pause
	savedAt   time.Time
}

func (r *Replica) scrub(ctx context.Context) {
	s := &scrubber{Replica: r, savedAt: time.Now()}
	for rest := minScrubRest; sleep(ctx, rest) == nil; {
		began := time.Now()
		if err := s.pass(ctx); err != nil && ctx.Err() == nil {
			r.cfg.Logger.Warn("a scrub could not read everything", "error", err)
		}
		rest = max(minScrubRest, scrubRestFactor*time.Since(began))
	}
}

func (s *scrubber) pass(ctx context.Context) error {
	pace := func(bytes int64) error { return s.pace(ctx, bytes) }
	log, state := s.Files()
	s.checkVote()
	corruption, stateErr := state.Check(ctx, pace)
	if corruption != nil {
		s.ReportCorruption(corruption)
	}
	// What is appended meanwhile is left to the next pass, which would otherwise never come under load.
	for at, end := s.Health().ScrubbedTo, log.Bounds().End; ; {
		checked, err := log.Check(ctx, at, pace)
		switch {
		case s.Log() != log:
			return nil // a snapshot has replaced the files
		case errors.Is(err, commitlog.ErrTrimmed):
		case err != nil:
			return err
		case len(checked.Faults) > 0:
			s.ReportCorruption(&checked.Faults[0].CorruptionError)
		}
		if checked.Last || checked.End > end {
			break
		}
		at = checked.End
		s.recordProgress(func(h *Health) { h.ScrubbedTo = at })
	}
	s.recordProgress(func(h *Health) {
		h.ScrubbedTo = 0
		if stateErr == nil {
			h.ScrubbedAt = time.Now().UTC()
		}
	})
	return stateErr
}

// checkVote writes the vote again if its file has been damaged.
func (s *scrubber) checkVote() {
	_ = s.do(func() error {
		v, err := readVote(s.cfg.FS, s.cfg.Dir)
		if s.recovering != nil || err == nil && v == s.storage.vote || err != nil && !errors.Is(err, errVoteLost) {
			return nil
		}
		if s.writeVote(s.storage.vote) == nil { // or else the next pass tries again
			s.recordRepair("wrote the %s file again, which was damaged", voteFile)
			signal(s.repairNow)
		}
		return nil
	})
}

func (s *scrubber) recordProgress(edit func(*Health)) {
	h := &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	edit(&h.Health)
	if time.Since(s.savedAt) >= scrubSaveInterval {
		s.savedAt, h.unsaved = time.Now(), true
		signal(s.repairNow)
	}
}

func (s *scrubber) pace(ctx context.Context, bytes int64) error {
	s.owedBytes += bytes
	if s.owedBytes < scrubBurstBytes {
		return nil
	}
	seconds := float64(s.owedBytes) / float64(cmp.Or(s.cfg.ScrubBytesPerSecond, DefaultScrubBytesPerSecond))
	s.owedBytes = 0
	return sleep(ctx, time.Duration(seconds*float64(time.Second)))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
