package commitlog

import (
	"sync"
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/disk"
)

// A queue's messages lie between those of other queues, so a pull is many small reads, and their system
// calls were nearly half of its cost. Once a block of a file has had some, from whichever readers, the rest
// go through a memory mapping instead. For fewer, checking which pages are resident and the page faults
// would cost more than the calls.
const (
	mappedBlockBytes   = 1 << 20
	readsBeforeMapping = 8
	// maxMappedReadBytes is the size from which the system call no longer matters.
	maxMappedReadBytes = 64 << 10
)

// A fileMapping serves the small reads of the parts of a segment's file that are both busy and in memory.
type fileMapping struct {
	file   disk.File
	blocks []mappedBlock

	mapOnce sync.Once
	memory  *disk.Mapping // made for the first block that is busy
	// idleCalls is 0 while the mapping holds no pages, 1 after a use, and then counts
	// the calls of Log.ShedIdleMappings.
	idleCalls atomic.Int32
}

type mappedBlock struct {
	reads      atomic.Int32 // that the mapping has not served
	residentTo atomic.Int64 // the block's bytes before this offset in the file were lately in memory
}

// newFileMapping is for a file that may grow to a size.
func newFileMapping(file disk.File, bytes int64) *fileMapping {
	return &fileMapping{file: file, blocks: make([]mappedBlock, bytes/mappedBlockBytes+1)}
}

// copy fills p from an offset of the file, which has fileBytes, or reports false if that is for a read to do.
func (m *fileMapping) copy(p []byte, offset, fileBytes int64) bool {
	number, end := offset/mappedBlockBytes, offset+int64(len(p))
	if len(p) > maxMappedReadBytes || number >= int64(len(m.blocks)) {
		return false
	}
	block := &m.blocks[number]
	if end > block.residentTo.Load() {
		if block.reads.Add(1)%readsBeforeMapping != 0 {
			return false
		}
		m.mapOnce.Do(func() { m.memory = disk.Map(m.file, int64(len(m.blocks))*mappedBlockBytes) })
		m.idleCalls.Store(1)
		residentTo := m.memory.ResidentUntil(number*mappedBlockBytes, fileBytes)
		block.residentTo.Store(residentTo)
		if end > residentTo {
			return false
		}
	}
	return m.memory.Copy(p, offset)
}

// age forgets what is busy and resident, and reports whether the mapping has now been idle for more than a
// number of calls.
func (m *fileMapping) age(calls int32) (idle bool) {
	for i := range m.blocks {
		m.blocks[i].reads.Store(0)
		m.blocks[i].residentTo.Store(0)
	}
	idle = m.idleCalls.Load() > 0 && m.idleCalls.Add(1) > calls
	if idle {
		m.idleCalls.Store(0)
	}
	return idle
}

// mapped returns the handle's mapping, given a size that the file will not grow past.
func (h *handle) mapped(bytes int64) *fileMapping {
	if h.mapping.Load() == nil {
		h.mapping.CompareAndSwap(nil, newFileMapping(h.File, bytes))
	}
	return h.mapping.Load()
}

// ShedIdleMappings unmaps the pages of the segments that have not been read during the given number of
// calls. The pages stay in the page cache either way, but while mapped they count as the process's
// resident memory.
func (l *Log) ShedIdleMappings(calls int32) {
	var idle []*handle
	l.mu.Lock()
	for _, s := range l.segments {
		if h := s.open; h != nil && h.mapping.Load() != nil && h.mapping.Load().age(calls) {
			h.users++
			idle = append(idle, h)
		}
	}
	l.mu.Unlock()
	for _, h := range idle {
		h.mapping.Load().memory.Shed()
		l.closeView(view{file: h})
	}
}
