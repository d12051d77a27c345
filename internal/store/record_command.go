package store

import (
	"encoding/binary"
	"errors"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// DeliveryOptions says what is done with a record besides, or instead of, adding it to its
// queue. The zero value says nothing. Times are Unix milliseconds.
//
// The command of a record with options has this before the record:
//
//	uvarint releases | uvarint resends | varint check at | varint not before | bytes light message queues
type DeliveryOptions struct {
	// Releases is the ref of the scheduled record that this one is a copy of. It
	// is refused unless that is still scheduled, which is why nothing is delivered twice.
	Releases message.Ref
	// Resends is the ref of the dead letter that this one is a copy of.
	Resends message.Ref
	// CheckAt schedules the record as a half message, whose producer is to be asked about it then.
	CheckAt int64
	// NotBefore schedules it as a delayed message, unless it is a half message.
	NotBefore int64
	// LightQueues names the light message queues that it also goes to, with commas between.
	LightQueues []byte
}

func (r *DeliveryOptions) isZero() bool {
	return r.Releases == 0 && r.Resends == 0 && !r.schedules() && r.LightQueues == nil
}

func (r *DeliveryOptions) schedules() bool { return r.CheckAt != 0 || r.NotBefore != 0 }

// A recordCommand is the body of any command that holds messages.
type recordCommand struct {
	message.Record
	Options DeliveryOptions
	batch   storedBatch
}

func (r *recordCommand) isBatch() bool { return r.batch.summary.Count > 0 }

func (r *recordCommand) messages() int64 { return max(1, int64(r.batch.summary.Count)) }

// indexEntry returns the entry of the command at a position, without its offset.
func (r *recordCommand) indexEntry(at command.Position, size int) queueindex.Entry {
	e := queueindex.Entry{Position: at, StoredAt: r.StoredAt, Size: uint32(size)}
	if r.isBatch() {
		e.Batch = r.batch.summary.Clone()
	} else {
		e.TagHash = message.HashTag(r.Tag())
	}
	return e
}

func appendRecordCommand(b []byte, r *message.Record, options *DeliveryOptions) []byte {
	if options.isZero() {
		return r.Append(command.Begin(b, recordType))
	}
	b = binary.AppendUvarint(command.Begin(b, recordWithOptionsType), uint64(options.Releases))
	b = binary.AppendUvarint(b, uint64(options.Resends))
	b = binary.AppendVarint(b, options.CheckAt)
	b = binary.AppendVarint(b, options.NotBefore)
	return r.Append(command.AppendBytes(b, options.LightQueues))
}

var errNoRecord = errors.New("the command holds no record")

// decode leaves r pointing into the body.
func (r *recordCommand) decode(t command.Type, body []byte) error {
	r.Options, r.batch = DeliveryOptions{}, storedBatch{}
	switch t {
	case recordType:
		return r.Decode(body)
	case kafkaBatchType:
		return r.decodeBatch(body)
	case recordWithOptionsType:
		d := command.NewDecoder(body)
		r.Options = DeliveryOptions{
			Releases: message.Ref(d.Uint()), Resends: message.Ref(d.Uint()), CheckAt: d.Int(), NotBefore: d.Int(), LightQueues: d.Bytes(),
		}
		return r.Decode(d.Rest())
	}
	return errNoRecord
}
