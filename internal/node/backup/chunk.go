package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"sort"

	"github.com/klauspost/compress/zstd"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/command"
)

// A chunk is one of the parts of [replica.Backup.WriteChunks]. The body of its part in a backup is
//
//	uvarint which of the header's replicas | bytes id | packed
//
// The id is the SHA-256 of the chunk's kind, version and content, as the node that stores it read them.
// Packed is
//
//	u8 kind | u8 version | the content in zstd
//
// or is left out if the reader has the chunk already. A folder keeps each packed chunk in a file.
type chunk struct {
	replica int
	id      chunkID
	packed  []byte
}

type chunkID [sha256.Size]byte

func (id chunkID) String() string { return hex.EncodeToString(id[:]) }

func idOf(t command.Type, content []byte) chunkID {
	sum := sha256.New()
	sum.Write([]byte{t.Kind, t.Version})
	sum.Write(content)
	return chunkID(sum.Sum(nil))
}

func (p chunk) append(b []byte) []byte {
	return append(command.AppendBytes(binary.AppendUvarint(b, uint64(p.replica)), p.id[:]), p.packed...)
}

// decodeChunk returns a chunk that refers to the body.
func decodeChunk(t command.Type, body []byte, replicas int) (chunk, error) {
	d := command.NewDecoder(body)
	number, id, packed := d.Uint(), d.Bytes(), d.Rest()
	if t != chunkPart || d.Finish() != nil || number >= uint64(replicas) || len(id) != sha256.Size {
		return chunk{}, errors.New("the backup is damaged: it has a part that is no chunk of it")
	}
	return chunk{replica: int(number), id: chunkID(id), packed: packed}, nil
}

// A packer makes the parts for the chunks of one replica.
type packer struct {
	order   order
	encoder *zstd.Encoder
	body    []byte
}

// An order asks for the chunks of a replica.
type order struct {
	Replica         int  `json:"replica"` // its number in the header
	AllowCorruption bool `json:"allowDamage,omitempty"`

	held heldChunks
}

func newPacker(o order) (*packer, error) {
	// The node serves its clients meanwhile, so it spends little time and memory on compression.
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
	return &packer{order: o, encoder: encoder}, err
}

// pack returns the body of a chunk's part, which is valid until the next call.
func (p *packer) pack(t command.Type, content []byte) []byte {
	id := idOf(t, content)
	p.body = chunk{replica: p.order.Replica, id: id}.append(p.body[:0])
	if !p.order.held.has(id) {
		p.body = p.encoder.EncodeAll(content, append(p.body, t.Kind, t.Version))
	}
	return p.body
}

// An unpacker checks and decompresses chunks.
type unpacker struct {
	decoder *zstd.Decoder
	content []byte
}

func newUnpacker() (*unpacker, error) {
	// A decoder that is given no stream starts no goroutine, and need not be closed.
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxPartBytes))
	return &unpacker{decoder: decoder}, err
}

var errWrongContent = errors.New("its content does not match its SHA-256")

// unpack returns a chunk's content, which is valid until the next call.
func (u *unpacker) unpack(id chunkID, packed []byte) (t command.Type, content []byte, err error) {
	if len(packed) < 2 {
		return t, nil, errWrongContent
	}
	t = command.Type{Kind: packed[0], Version: packed[1]}
	u.content, err = u.decoder.DecodeAll(packed[2:], u.content[:0])
	if err != nil || idOf(t, u.content) != id {
		return t, nil, errWrongContent
	}
	return t, u.content, nil
}

// heldChunks is [api.BackupBase.Held]. If that is out of order, chunks are only sent again.
type heldChunks []byte

// holding lists as many of some chunks as one request may.
func holding(ids []chunkID) (held heldChunks) {
	ids = ids[:min(len(ids), api.MaxHeldBytes/api.HeldIDBytes)]
	slices.SortFunc(ids, func(a, b chunkID) int { return bytes.Compare(a[:], b[:]) })
	for _, id := range ids {
		held = append(held, id[:api.HeldIDBytes]...)
	}
	return held
}

func (h heldChunks) has(id chunkID) bool {
	_, found := sort.Find(len(h)/api.HeldIDBytes, func(i int) int {
		return bytes.Compare(id[:api.HeldIDBytes], h[i*api.HeldIDBytes:][:api.HeldIDBytes])
	})
	return found
}
