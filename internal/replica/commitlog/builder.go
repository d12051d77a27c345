package commitlog

import (
	"bufio"
	"math/rand/v2"
	"path/filepath"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// stagedName is the file that a rewrite or a mend fills before it takes a segment's name.
const stagedName = "rewrite" + disk.StagedSuffix

func (l *Log) stagedPath() string { return filepath.Join(l.opts.Dir, stagedName) }

func (l *Log) discardStaged() {
	_ = l.opts.FS.Remove(l.stagedPath()) // or else the next rewrite or start does
}

// A builder writes the whole file of a segment. The caller closes the file.
type builder struct {
	*segment
	file   disk.File
	w      *bufio.Writer // it keeps an error until it is flushed
	header []byte
}

func (l *Log) newBuilder(first *segment) (*builder, error) {
	return beginSegment(l.opts.FS, l.stagedPath(), first.path, Boundary{Base: first.base, FirstIndex: first.firstIndex})
}

// beginSegment creates a file for the segment that will be at a path.
func beginSegment(fsys disk.FS, create, path string, at Boundary) (*builder, error) {
	file, err := disk.Create(fsys, create)
	if err != nil {
		return nil, err
	}
	s := &segment{path: path, segmentHeader: segmentHeader{salt: rand.Uint32(), base: at.Base, firstIndex: at.FirstIndex}}
	s.extent = s.emptyExtent()
	b := &builder{segment: s, file: file, w: bufio.NewWriterSize(file, 256<<10)}
	_, _ = b.w.Write(s.encode())
	return b, nil
}

func (b *builder) write(f frame, payload []byte) {
	f.syncedBytes, f.payloadBytes = max(f.syncedBytes, segmentHeaderBytes), int64(len(payload))
	b.header = f.append(b.header[:0], b.salt, b.bytes)
	_, _ = b.w.Write(b.header)
	_, _ = b.w.Write(payload)
	if f.kind != kindSeal {
		b.extend(&b.extent, &f)
	}
}

// add writes the next piece as it is, so damage stays damage.
func (b *builder) add(p *Piece) {
	if p.State != Missing {
		b.write(frame{kind: p.Kind, term: p.Term, index: p.Index, position: p.Position, payloadSum: p.Sum}, p.Payload)
		return
	}
	_, _ = b.w.Write(make([]byte, frameHeaderBytes))
	_, _ = b.w.Write(p.Payload)
	b.extendOverHole(&b.extent, b.bytes+frameHeaderBytes+int64(len(p.Payload)), p.End, p.NextIndex)
}

// keep writes commands into a rewritten segment, which ends before the entry with nextIndex.
func (b *builder) keep(at command.Position, commands []byte, nextIndex uint64) {
	if len(commands) > 0 {
		b.write(frame{kind: kindKept, index: nextIndex, position: at, payloadSum: checksum(commands)}, commands)
	}
}

// dropTo leaves out all that has not been kept before a position.
func (b *builder) dropTo(end command.Position, nextIndex uint64) {
	b.write(frame{kind: kindKept, index: nextIndex, position: end}, nil)
}

func (b *builder) seal() {
	f := frame{kind: kindSeal, index: b.nextIndex, position: b.end}
	if b.rewritten {
		f.term = uint64(max(b.dropped, 1))
	}
	payload := encodeSeal(b.marks, b.bytes)
	f.payloadSum = checksum(payload)
	b.write(f, payload)
	b.marks = nil
}

func (b *builder) sync() error {
	if err := b.w.Flush(); err != nil {
		return err
	}
	return b.file.Sync()
}
