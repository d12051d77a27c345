package broker

import (
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/disk"
)

const (
	minSegmentBytes = 1 << 20
	maxSegmentBytes = 128 << 20
)

// chooseSegmentBytes scales segments down for a small disk or a small cap, since
// space is given back a segment at a time.
func chooseSegmentBytes(volume disk.Usage, capBytes int64) int64 {
	bytes := volume.TotalBytes / 32
	if capBytes > 0 {
		bytes = min(bytes, capBytes/8)
	}
	return min(max(bytes, minSegmentBytes), maxSegmentBytes)
}

// reserveFor returns the free space at which sends stop. It is what freeing space
// needs: room for commands and a checkpoint, and for rewriting a segment.
func reserveFor(segmentBytes int64) int64 { return 2*segmentBytes + 16<<20 }

// space keeps sends out of the reserve without asking the disk each time.
type space struct {
	usage        func() disk.Usage
	reserveBytes int64
	room         atomic.Int64 // above the reserve when last measured, less what was admitted since
}

func (s *space) admit(bytes int) error {
	if s.room.Add(-int64(bytes)) >= 0 {
		return nil
	}
	return s.measure()
}

func (s *space) measure() error {
	free := s.usage().FreeBytes
	s.room.Store(free - s.reserveBytes)
	if free <= s.reserveBytes {
		return &disk.FullError{FreeBytes: free, ReserveBytes: s.reserveBytes}
	}
	return nil
}
