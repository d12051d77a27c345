package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
)

// A Reader reads a backup once, and checks it as it goes. Nothing is known to be whole before
// [Reader.Check] or [Reader.Unpack] has returned nil.
type Reader struct {
	Header
	Bytes int64 // read so far
	// Path is the file or the manifest that [Open] chose.
	Path string

	replicas []replicaInfo // nil in version 1
	// fetch returns a packed chunk that the backup only names, and the file that has it.
	fetch func(chunkID) (packed []byte, path string, err error)
	close func()

	source *source
	in     *bufio.Reader
	sum    hash.Hash
	buffer []byte
}

// A source remembers a read error, so that it is not reported as corruption of the backup.
type source struct {
	io.Reader
	failure error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.failure = err
	}
	return n, err
}

// NewReader reads the header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{source: &source{Reader: in}, sum: sha256.New(), close: func() {}}
	r.in = bufio.NewReader(r.source)
	mark := make([]byte, len(Magic))
	switch n, err := io.ReadFull(r.in, mark); {
	case bytes.HasPrefix(mark, []byte("\x1f\x8b")) || bytes.HasPrefix(mark, []byte("\x28\xb5\x2f\xfd")):
		return nil, errors.New("this is a compressed file; unpack it first")
	case string(mark[:n]) != Magic[:n]:
		return nil, errors.New("this is not a Gantry backup")
	case err != nil:
		return nil, r.explain(err)
	}
	r.sum.Write(mark)
	r.Bytes = int64(len(mark))
	if err := r.readHeader(); err != nil {
		return nil, err
	}
	return r, nil
}

var errNoHeader = errors.New("the backup is damaged: it has no header")

func (r *Reader) readHeader() error {
	var c contents
	switch t, body, err := r.next(); {
	case err != nil:
		return err
	case t.Kind == chunksHeaderPart.Kind && t.Version > chunksHeaderPart.Version:
		return fmt.Errorf("the backup has format %d and this Gantry reads format %d; use a newer Gantry", t.Version, chunksHeaderPart.Version)
	case json.Unmarshal(body, &c) != nil:
		return errNoHeader
	case t == snapshotsHeaderPart:
		c.Brokers, c.Replicas = []string{c.BrokerName}, nil
	case t != chunksHeaderPart || len(c.Replicas) != 1+len(c.Brokers) || !slices.Contains(c.Brokers, c.BrokerName):
		return errNoHeader
	}
	r.Header, r.replicas = c.Header, c.Replicas
	return nil
}

var errSealed = errors.New("the backup is damaged: it is sealed before its end")

// next returns a part, which is valid until the next call.
func (r *Reader) next() (command.Type, []byte, error) {
	t, body, err := command.Read(r.in, &r.buffer, maxPartBytes)
	switch {
	case err != nil:
		return t, nil, r.explain(err)
	case t == failurePart:
		return t, nil, fmt.Errorf("the node could not finish the backup: %s", body)
	case t != sealPart:
		r.sum.Write(r.buffer)
	case bytes.Equal(body, r.sum.Sum(nil)):
		err = errSealed
	default:
		err = errors.New("the backup is damaged: its SHA-256 does not match, so a part is missing or out of place")
	}
	r.Bytes += int64(len(r.buffer))
	return t, body, err
}

func (r *Reader) explain(err error) error {
	switch {
	case r.source.failure != nil:
		return fmt.Errorf("the backup broke off after %d bytes: %w", r.Bytes, r.source.failure)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the backup is cut short, in the part that starts at byte %d", r.Bytes)
	}
	return fmt.Errorf("the backup is damaged, in the part that starts at byte %d: %w", r.Bytes, err)
}

// eachPart visits the parts up to the seal, and returns nil if the backup is whole.
func (r *Reader) eachPart(visit func(command.Type, []byte) error) error {
	for {
		t, body, err := r.next()
		if errors.Is(err, errSealed) {
			break
		}
		if err == nil {
			err = visit(t, body)
		}
		if err != nil {
			return err
		}
	}
	switch _, err := r.in.ReadByte(); {
	case err == nil:
		return fmt.Errorf("the backup is damaged: it goes on after its end at byte %d", r.Bytes)
	case r.source.failure != nil:
		return r.explain(err)
	}
	return nil
}

// eachChunk is eachPart for version 2.
func (r *Reader) eachChunk(visit func(chunk) error) error {
	return r.eachPart(func(t command.Type, body []byte) error {
		p, err := decodeChunk(t, body, len(r.replicas))
		if err != nil {
			return err
		}
		return visit(p)
	})
}

// content returns what a chunk holds, which is valid until the unpacker is next used.
func (r *Reader) content(u *unpacker, p chunk) (t command.Type, content []byte, err error) {
	name := "the chunk " + p.id.String()
	if len(p.packed) == 0 {
		if r.fetch == nil {
			return t, nil, errors.New("this is only the manifest of a backup; name its folder, or the manifest in its folder")
		}
		p.packed, name, err = r.fetch(p.id)
		if err != nil {
			return t, nil, err
		}
	}
	t, content, err = u.unpack(p.id, p.packed)
	if err != nil {
		return t, nil, fmt.Errorf("the backup is damaged, in %s: %w", name, err)
	}
	return t, content, nil
}

// Check reads on to the seal, and returns nil if the backup is whole.
func (r *Reader) Check() error {
	if r.replicas == nil {
		return r.eachPart(func(command.Type, []byte) error { return nil })
	}
	u, err := newUnpacker()
	if err != nil {
		return err
	}
	return r.eachChunk(func(p chunk) error {
		_, _, err := r.content(u, p)
		return err
	})
}

// Close releases what [Open] or [OpenStream] has opened.
func (r *Reader) Close() { r.close() }
