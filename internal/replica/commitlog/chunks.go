package commitlog

import (
	"encoding/binary"
	"io"

	"github.com/gantrymq/gantry/internal/command"
)

// The replicas of a log have the same entries in different files: their salts, sync records and segment
// boundaries differ. A chunk has only what they share, so every replica makes the same chunks. It is a run
// of entries and kept frames:
//
//	(uvarint kind | uvarint term | uvarint position | uvarint checksum of the payload | bytes payload)*
//
// A hole has the kind kindHole, its number of entries in place of the term, and its length in place of the checksum.
//
// A chunk ends where the position passes a multiple of chunkSpan, so a log that has grown or been trimmed
// has the same chunks but for those at its ends. Where rewrites have left little, a chunk goes on until it
// has minChunkBytes, or until the position passes a multiple of maxChunkSpan.
const (
	chunkSpan     = 2 << 20
	maxChunkSpan  = 128 * chunkSpan
	minChunkBytes = 256 << 10

	// What is left in a larger hole would not fit in a part of a backup, and is left out.
	maxHolePayloadBytes      = 32 << 20
	kindHole            Kind = 127
)

// A Boundary is where a segment starts. A replica's state has rows for each segment, so a log that is built from
// chunks must have the same boundaries. Its JSON is part of the format of a backup.
type Boundary struct {
	Base       command.Position `json:"base"`
	FirstIndex uint64           `json:"firstIndex"`
	Rewritten  bool             `json:"rewritten,omitempty"`
}

// Boundaries returns where each of the extract's segments starts.
func (x Extract) Boundaries() (boundaries []Boundary) {
	x.log.mu.Lock()
	defer x.log.mu.Unlock()
	for _, s := range x.segments {
		boundaries = append(boundaries, Boundary{Base: s.base, FirstIndex: s.firstIndex, Rewritten: s.rewritten})
	}
	return boundaries
}

// Chunks is [Extract.Visit] for the chunks of the log. Each is valid during its visit.
func (x Extract) Chunks(corruptThrough uint64, visit func(chunk []byte) error) error {
	var chunk []byte
	var last command.Position
	add := func(p *Piece) error {
		numbers := [...]uint64{uint64(p.Kind), p.Term, uint64(p.Position), uint64(p.Sum)}
		switch {
		case p.isEmpty() || !p.isEntry() && p.Position == p.End && p.State != Missing:
			return nil
		case p.State == Missing:
			numbers = [...]uint64{uint64(kindHole), p.NextIndex - p.Index, uint64(p.Position), uint64(p.End - p.Position)}
		}
		passes := func(span command.Position) bool { return p.Position/span != last/span }
		if passes(chunkSpan) && len(chunk) >= minChunkBytes || passes(maxChunkSpan) && len(chunk) > 0 {
			if err := visit(chunk); err != nil {
				return err
			}
			chunk = chunk[:0]
		}
		for _, n := range numbers {
			chunk = binary.AppendUvarint(chunk, n)
		}
		payload := p.Payload
		if len(payload) > maxHolePayloadBytes && p.State == Missing {
			payload = nil
		}
		chunk, last = command.AppendBytes(chunk, payload), p.Position
		return nil
	}
	err := x.walk(corruptThrough, add, func(string, io.Reader) error { return nil })
	if err != nil || len(chunk) == 0 {
		return err
	}
	return visit(chunk)
}
