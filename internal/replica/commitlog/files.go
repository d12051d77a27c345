package commitlog

import (
	"bytes"
	"math"

	"github.com/gantrymq/gantry/internal/command"
)

// maxComparedEntries bounds the search for an entry that two logs can both read.
const maxComparedEntries = 1 << 12

// Compare reports whether the files have the same history as a log, by the last entry with a payload that both
// can read. If there is none, known is false.
func (f Files) Compare(l *Log) (same, known bool, _ error) {
	rec, err := loadReadOnly(Options{FS: f.FS, Dir: f.Dir})
	defer rec.closeFiles()
	if err != nil || len(rec.segments) == 0 {
		return false, false, err
	}
	own, other := l.Bounds(), rec.Bounds()
	next := min(own.NextIndex, other.NextIndex)
	for index := next - 1; index >= max(own.FirstIndex, other.FirstIndex, 1) && next-index <= maxComparedEntries; index-- {
		a, errA := l.Entries(index, index+1, math.MaxInt64)
		b, errB := rec.Entries(index, index+1, math.MaxInt64)
		if errA == nil && errB == nil && len(a[0].Payload)+len(b[0].Payload) > 0 {
			return a[0].Term == b[0].Term && a[0].Position == b[0].Position && bytes.Equal(a[0].Payload, b[0].Payload), true, nil
		}
	}
	return false, false, nil
}

// SegmentsBetween returns the paths of the segments that have entries after one position, and end by another.
func (f Files) SegmentsBetween(from, to command.Position) (paths []string, _ error) {
	rec, err := loadReadOnly(Options{FS: f.FS, Dir: f.Dir})
	defer rec.closeFiles()
	for _, s := range rec.segments {
		if !s.missing && s.base < to && from <= s.end && s.end <= to {
			paths = append(paths, s.path)
		}
	}
	return paths, err
}
