//go:build !linux

package disk

// Map returns nil: only on Linux are files mapped.
func Map(File, int64) *Mapping { return nil }

// ResidentUntil returns the offset, since nothing is mapped.
func (*Mapping) ResidentUntil(offset, _ int64) int64 { return offset }

// Shed does nothing.
func (*Mapping) Shed() {}

// Close does nothing.
func (*Mapping) Close() {}
