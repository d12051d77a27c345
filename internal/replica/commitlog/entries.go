package commitlog

import (
	"bytes"
	"fmt"
	"sort"

	"github.com/gantrymq/gantry/internal/command"
)

// find opens the segment that has an entry, and returns the entry's frame and offset.
func (r *Reader) find(index uint64) (f frame, offset int64, err error) {
	v := &r.view
	if v.file == nil || index < v.firstIndex || index >= v.nextIndex {
		if err := r.open(func(s *segment) bool { return s.firstIndex > index }); err != nil {
			return f, 0, err
		}
	}
	switch {
	case v.rewritten:
		return f, 0, ErrTrimmed
	case index >= v.nextIndex:
		return f, 0, fmt.Errorf("entry %d is past the end of the log, %d", index, v.nextIndex-1)
	}
	m := v.marks[sort.Search(len(v.marks), func(i int) bool { return v.firstIndex+uint64(v.marks[i].index) > index })-1]
	for offset, at := int64(m.offset), v.base+command.Position(m.position); ; {
		f, err = r.frameAt(offset, at, markSpacing)
		if err != nil || f.isEntry() && f.index == index {
			return f, offset, err
		}
		offset, at = offset+frameHeaderBytes+f.payloadBytes, f.position+command.Position(f.payloadBytes)
	}
}

// Term returns the term of an entry.
func (l *Log) Term(index uint64) (uint64, error) {
	r := l.NewReader()
	defer r.Close()
	f, _, err := r.find(index)
	return f.term, err
}

// Entries reads and verifies the entries in [lo, hi). It stops early once their payloads reach limitBytes,
// but returns at least one. The caller owns the result.
func (l *Log) Entries(lo, hi uint64, limitBytes int64) (entries []Entry, err error) {
	r := l.NewReader()
	defer r.Close()
	for index := lo; index < hi && (index == lo || limitBytes > 0); index++ {
		f, offset, err := r.find(index)
		if err != nil {
			return nil, err
		}
		payload, err := r.fetch(offset+frameHeaderBytes, f.payloadBytes, 0)
		if err != nil {
			return nil, err
		}
		if checksum(payload) != f.payloadSum {
			return nil, r.view.corruption(offset, f.position, badPayload)
		}
		entries = append(entries, f.entry(bytes.Clone(payload)))
		limitBytes -= f.payloadBytes
	}
	return entries, nil
}
