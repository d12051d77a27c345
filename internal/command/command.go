// Package command frames the commands that a log entry's payload is made of. A
// command checks itself, so a message can be read without the entry around it.
//
// A command, little-endian like all of Gantry's own formats:
//
//	u32 length of the whole | u32 CRC-32C of what follows | u8 kind | u8 version | body
//
// Kinds and versions belong to the state machine that applies them.
package command

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

// HeaderBytes is what a command takes beyond its body.
const HeaderBytes = 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Type is a command's kind and the version of that kind's body.
type Type struct {
	Kind, Version uint8
}

// ErrNewer is in every error about a format that this build does not know.
var ErrNewer = errors.New("a newer Gantry wrote it")

// Unknown returns the error with which applying stops at a command of this type.
func (t Type) Unknown() error {
	return fmt.Errorf("unknown command (kind %d, version %d): %w", t.Kind, t.Version, ErrNewer)
}

// Begin starts a command at the end of b. The caller appends the body, then
// calls [End].
func Begin(b []byte, t Type) []byte {
	return append(b, 0, 0, 0, 0, 0, 0, 0, 0, t.Kind, t.Version)
}

// End completes a command, given all of it from where [Begin] started.
func End(command []byte) {
	binary.LittleEndian.PutUint32(command, uint32(len(command)))
	binary.LittleEndian.PutUint32(command[4:], crc32.Checksum(command[8:], castagnoli))
}

// Append appends a whole command.
func Append(b []byte, t Type, body []byte) []byte {
	start := len(b)
	b = append(Begin(b, t), body...)
	End(b[start:])
	return b
}

// Size returns the length that a command's header claims for it.
func Size(header []byte) int { return int(binary.LittleEndian.Uint32(header) & math.MaxInt32) }

// TypeOf returns the type that a command's header claims for it.
func TypeOf(header []byte) Type { return Type{header[8], header[9]} }

// Read reads and checks the next command of a stream into a buffer, which it grows.
func Read(r io.Reader, buffer *[]byte, limitBytes int) (t Type, body []byte, err error) {
	b := slices.Grow((*buffer)[:0], HeaderBytes)[:HeaderBytes]
	if _, err := io.ReadFull(r, b); err != nil {
		return t, nil, err
	}
	size := Size(b)
	if size < HeaderBytes || size > limitBytes {
		return t, nil, fmt.Errorf("the command claims %d bytes, and the limit is %d", size, limitBytes)
	}
	*buffer = slices.Grow(b, size-HeaderBytes)[:size]
	if _, err := io.ReadFull(r, (*buffer)[HeaderBytes:]); err != nil {
		return t, nil, err
	}
	t, body, _, err = Cut(*buffer)
	return t, body, err
}

// Each visits whole commands, and stops with no error at the first that is not valid.
func Each(b []byte, visit func(t Type, body []byte) error) error {
	for t, body, rest, err := Cut(b); err == nil; t, body, rest, err = Cut(rest) {
		if err := visit(t, body); err != nil {
			return err
		}
	}
	return nil
}

// Cut checks the first command in b and splits it off.
func Cut(b []byte) (t Type, body, rest []byte, err error) {
	if len(b) < HeaderBytes {
		return t, nil, nil, errors.New("the command is cut short")
	}
	n := binary.LittleEndian.Uint32(b)
	if n < HeaderBytes || uint64(n) > uint64(len(b)) {
		return t, nil, nil, fmt.Errorf("the command claims %d bytes of the %d there are", n, len(b))
	}
	if crc32.Checksum(b[8:n], castagnoli) != binary.LittleEndian.Uint32(b[4:]) {
		return t, nil, nil, errors.New("the command's checksum does not match")
	}
	return TypeOf(b), b[HeaderBytes:n:n], b[n:], nil
}
