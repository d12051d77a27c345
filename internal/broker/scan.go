package broker

import (
	"sync"

	"github.com/gantrymq/gantry/internal/store"
)

// A scan walks a queue's index for the entries whose tag hash may match.
type scan struct {
	pull        *Pull
	maxMessages int
	maxBytes    int

	next  int64 // the first offset not looked at
	queue QueueState
	interest
	held    string // why it stopped at next, if for the group's sake
	entries []store.Entry
	offsets []int64 // of the entries
	window  [512]store.Entry
}

var scans = sync.Pool{New: func() any { return new(scan) }}

func newScan(p *Pull, maxMessages int) *scan {
	s := scans.Get().(*scan)
	s.pull, s.next, s.held = p, p.offset, ""
	if s.maxMessages, s.maxBytes = maxMessages, maxPullBytes; p.req.MaxBytes > 0 {
		s.maxBytes = min(p.req.MaxBytes, maxPullBytes)
	}
	s.entries, s.offsets = s.entries[:0], s.offsets[:0]
	return s
}

func (s *scan) release() {
	s.pull = nil
	scans.Put(s)
}

func (s *scan) run() (err error) {
	b := s.pull.session.broker
	if s.queue, err = b.store.Queue(s.pull.id); err != nil || s.queue.Clamp(s.next) != s.next {
		return err
	}
	// The end is fixed first. A message that comes later may lie past a barrier, or
	// be wanted by a member, that also came later.
	end := min(s.queue.Next, s.next+maxScanEntries)
	if s.interest, err = s.pull.interest(); err != nil {
		return err
	}
	barrier, why, err := s.pull.barrier()
	if err != nil {
		return err
	}
	for bytes := 0; s.next < end; {
		window := s.window[:min(int64(len(s.window)), end-s.next)]
		if s.sent.All() {
			window = window[:min(len(window), s.maxMessages-len(s.entries))]
		}
		if window, s.queue, err = b.store.Entries(s.pull.id, s.next, window); err != nil || len(window) == 0 {
			return err
		}
		for _, e := range window {
			if s.next >= barrier {
				s.held = why
			} else if s.conflict {
				s.held, err = s.pull.conflictAt(e, &s.interest)
			}
			if s.held != "" || err != nil {
				return err
			}
			if s.sent.MayMatch(e.TagHash) {
				if bytes += int(e.Size); bytes > s.maxBytes && len(s.entries) > 0 {
					return nil
				}
				s.entries, s.offsets = append(s.entries, e), append(s.offsets, s.next)
			}
			if s.next++; len(s.entries) == s.maxMessages {
				return nil
			}
		}
	}
	return nil
}
