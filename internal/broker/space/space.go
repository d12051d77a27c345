// Package space keeps a reserve of disk space, so that a broker whose disk is full can still free some.
package space

import (
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/store"
)

const (
	minSegmentBytes = 1 << 20
	maxSegmentBytes = 128 << 20
)

// CommandReserveBytes is the part of the reserve that is kept for commands and a checkpoint.
const CommandReserveBytes = 16 << 20

// SegmentBytes returns the size of a log segment. It is smaller on a small disk or under a small size cap,
// since space is freed a segment at a time.
func SegmentBytes(volume disk.Usage, capBytes int64) int64 {
	bytes := min(volume.TotalBytes/32, capBytes/8)
	return min(max(bytes, minSegmentBytes), maxSegmentBytes)
}

// A Guard keeps sends out of the reserve without asking the disk each time. The reserve is what freeing space
// needs: room for commands, for rewriting a segment, and for delivering a segment's worth of scheduled
// messages. It is safe for concurrent use.
type Guard struct {
	store        *store.Store
	volume       disk.Usage // when the broker was opened
	uncapped     int64      // the size of a segment under no size cap
	segmentBytes atomic.Int64
	available    atomic.Int64 // bytes above the reserve at the last measurement, less those admitted since
}

// New returns the guard of a store that was opened on a volume with the segments for no size cap.
func New(s *store.Store, volume disk.Usage, segmentBytes int64) *Guard {
	g := &Guard{store: s, volume: volume, uncapped: segmentBytes}
	g.segmentBytes.Store(segmentBytes)
	return g
}

// FitSegments sizes the segments, and so the reserve, for the cluster's size cap, which is not known when the
// log is opened.
func (g *Guard) FitSegments(capBytes int64) {
	bytes := min(SegmentBytes(g.volume, capBytes), g.uncapped)
	g.store.SetSegmentBytes(bytes)
	g.segmentBytes.Store(bytes)
}

// ReserveBytes returns the free space at which sends are refused.
func (g *Guard) ReserveBytes() int64 { return 2*g.segmentBytes.Load() + CommandReserveBytes }

// Admit accounts for a write, and returns a [disk.FullError] if only the reserve is free.
func (g *Guard) Admit(bytes int) error { return g.admit(bytes, 0) }

// AdmitCopy is [Guard.Admit] for a copy that frees its original, which may use one segment of the reserve.
// Otherwise a disk that is full of delayed messages would stay full.
func (g *Guard) AdmitCopy(bytes int) error { return g.admit(bytes, g.segmentBytes.Load()) }

// admit asks the disk only once the estimate has run out. The write may use borrowBytes of the reserve.
func (g *Guard) admit(bytes int, borrowBytes int64) error {
	if g.available.Add(-int64(bytes)) >= -borrowBytes {
		return nil
	}
	return g.measure(borrowBytes)
}

// Measure renews the estimate of free space, and returns a [disk.FullError] if sends are being refused.
func (g *Guard) Measure() error { return g.measure(0) }

func (g *Guard) measure(borrowBytes int64) error {
	free := g.store.Usage().FreeBytes
	g.available.Store(free - g.ReserveBytes())
	if reserve := g.ReserveBytes() - borrowBytes; free <= reserve {
		return &disk.FullError{FreeBytes: free, ReserveBytes: reserve}
	}
	return nil
}
