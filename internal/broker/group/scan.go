package group

import (
	"errors"
	"sync"

	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store"
)

// A scan selects the messages of a queue that a pull may want. Tags' hashes mostly settle that. For
// a filter on properties, or while members disagree, it has to read the messages, and the ones that
// are delivered are read twice.
type scan struct {
	pull   *Pull
	reader *store.QueueReader // has the selection, and the offset to go on from

	pullFilters
	blockedWhy string // why the reader stopped, if the pull is blocked there
	readErr    error  // why it stopped, if the message there cannot be read
	exact      bool   // the selected messages are known to match, and not just by their tags' hashes
}

var scans = sync.Pool{New: func() any { return new(scan) }}

// scan selects up to a number of messages. The caller releases the result.
func (p *Pull) scan(maxMessages int) (*scan, error) {
	reader, err := p.session.manager.store.ReadQueue(p.id, p.offset)
	if err != nil {
		return nil, err
	}
	maxBytes := maxPullBytes
	if p.req.MaxBytes > 0 {
		maxBytes = min(p.req.MaxBytes, maxPullBytes)
	}
	reader.LimitSelection(maxMessages, maxBytes)
	s := scans.Get().(*scan)
	s.pull = p
	s.reader = reader
	// If messages expire under the scan, the reader's offset and the queue's state say so.
	if err := s.run(); err != nil && !errors.Is(err, store.ErrExpired) {
		s.release()
		return nil, err
	}
	return s, nil
}

func (s *scan) release() {
	s.reader.Close()
	*s = scan{}
	scans.Put(s)
}

func (s *scan) run() (err error) {
	r := s.reader
	if r.State().Clamp(r.Offset()) != r.Offset() {
		return nil
	}
	// The end is fixed first. A message that comes later may lie past a barrier, or
	// be wanted by a member, that also came later.
	end := r.State().After(r.Offset(), maxScanEntries)
	s.pullFilters, err = s.pull.filters()
	if err != nil {
		return err
	}
	barrier, why, err := s.pull.barrier()
	if err != nil {
		return err
	}
	r.StopAt(min(end, barrier))
	s.exact = s.conflict || s.delivered.ByProperties()
	var stopped bool
	if s.exact {
		stopped, err = s.selectByRecords()
	} else {
		r.MatchTags(s.delivered)
		stopped, err = r.Select()
	}
	if !stopped && barrier <= r.Offset() && r.Offset() < end {
		s.blockedWhy = why
	}
	return err
}

// selectByRecords reads messages to select them, and reports whether it stopped before the reader's end.
func (s *scan) selectByRecords() (stopped bool, err error) {
	gm := s.pull.session.manager
	wanted := s.delivered
	cluster := []byte(gm.catalog.ClusterName())
	if s.conflict {
		wanted = wanted.Or(&s.group)
	}
	budget := query.FilterBudget{LeftBytes: maxScanBytes}
	stopped, s.readErr, err = gm.reader.ScanFiltered(&budget, s.reader, &wanted, func(_ *store.MessageInfo, m *message.Message) bool {
		if m != nil {
			s.blockedWhy = s.conflictAt(m, cluster)
			if s.blockedWhy != "" {
				return false
			}
			if s.delivered.Match(m, cluster) {
				return s.reader.Take()
			}
		}
		s.reader.Skip()
		return true
	})
	return stopped, err
}
