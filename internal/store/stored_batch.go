package store

import (
	"encoding/binary"
	"net/netip"
	"sync"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/store/internal/keyindex"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// A storedBatch is a Kafka producer's record batch as it came, compressed if it was, behind all that applying
// needs to know of its records. So only the leader opens it, once. The body of its command:
//
//	uvarint topic | uvarint queue | varint stored at | varint latest produced at | bytes origin address | uvarint origin port |
//	bytes summary | bytes keys | bytes padding | the batch
//
// The ref of its i-th message is the command's position plus i. A batch can compress to fewer bytes than it has
// messages, and the padding then makes up the difference, so that no two messages share a ref.
type storedBatch struct {
	summary queueindex.Batch // has a count of 0 if the command holds a single record
	keys    keyindex.BatchKeys
	encoded []byte
}

// decodeBatch leaves in the record only what the batch's messages have in common.
func (r *recordCommand) decodeBatch(body []byte) (err error) {
	d := command.NewDecoder(body)
	id := decodeQueueID(&d)
	r.Record = message.Record{Topic: id.Topic, Queue: id.Index, StoredAt: d.Int(), Message: message.Message{
		ProducedAt: d.Int(), Headers: r.Headers[:0], Unbounded: true,
	}}
	address, _ := netip.AddrFromSlice(d.Bytes())
	r.Origin = netip.AddrPortFrom(address, uint16(d.Uint()))
	r.batch.summary, err = queueindex.DecodeBatch(d.Bytes())
	r.batch.keys = d.Bytes()
	d.Bytes()
	r.batch.encoded = d.Rest()
	if err != nil || len(r.batch.encoded) != int(r.batch.summary.EncodedBytes) || len(r.batch.encoded) < kafkabatch.HeaderBytes ||
		r.messages() > int64(len(body)) {
		d.Fail()
	}
	return d.Finish()
}

// A batchSummarizer notes what the indexes need of a batch's records.
type batchSummarizer struct {
	tags, sizes queueindex.Column
	keys        keyindex.BatchKeys
	largest     int
	latest      int64
	message     message.Message
	encoded     []byte // of the summary
}

var batchSummarizers = sync.Pool{New: func() any { return new(batchSummarizer) }}

func (x *batchSummarizer) read(records *kafkabatch.Batch, check func(*message.Message) error) error {
	x.tags, x.sizes, x.keys, x.largest, x.latest = x.tags[:0], x.sizes[:0], x.keys[:0], 0, 0
	m := &x.message
	defer func() { *m = message.Message{} }()
	for i := range uint32(records.Count) {
		left := records.UnreadBytes()
		if err := records.Next(m); err != nil {
			return err
		}
		if err := check(m); err != nil {
			return err
		}
		size := left - records.UnreadBytes()
		x.tags, x.sizes = x.tags.Add(message.HashTag(m.Tag())), x.sizes.Add(uint32(size))
		x.largest, x.latest = max(x.largest, size), max(x.latest, m.ProducedAt)
		eachIndexedKey(m, func(key []byte) { x.keys = x.keys.Add(i, key) })
	}
	return nil
}

// A reader reserves memory by the sizes, so they are listed unless the largest can stand for them all: it is
// small, or within this factor of their mean.
const smallRecordBytes, similarSizeFactor = 4 << 10, 4

// AddKafkaBatch copies a Kafka producer's batch into b, to be stored whole in a queue or refused. It must follow
// the announcement of a pinned [ProducerBatch], and gets one receipt. The records, which must be inflated and
// unread, are each passed to check, and an error leaves b as it was.
func (b *Batch) AddKafkaBatch(id QueueID, storedAt int64, origin netip.AddrPort, records *kafkabatch.Batch, check func(*message.Message) error) error {
	x := batchSummarizers.Get().(*batchSummarizer)
	defer batchSummarizers.Put(x)
	recordBytes := records.UnreadBytes()
	if err := x.read(records, check); err != nil {
		return err
	}
	encoded, compressed := records.ForConsumers()
	summary := queueindex.Batch{Count: uint32(records.Count), EncodedBytes: uint32(len(encoded)), Tags: x.tags.Compact(), Sizes: x.sizes}
	if compressed {
		summary.InflatedBytes = uint32(recordBytes)
	}
	if x.largest <= max(smallRecordBytes, similarSizeFactor*recordBytes/records.Count) {
		summary.Sizes = x.sizes[:0].Add(uint32(x.largest))
	}
	x.encoded = summary.Append(x.encoded[:0])
	b.add(func(c []byte) []byte {
		c = binary.AppendVarint(binary.AppendVarint(id.append(command.Begin(c, kafkaBatchType)), storedAt), x.latest)
		c = binary.AppendUvarint(command.AppendBytes(c, origin.Addr().AsSlice()), uint64(origin.Port()))
		c = command.AppendBytes(command.AppendBytes(c, x.encoded), x.keys)
		return append(command.AppendBytes(c, make([]byte, max(0, records.Count-len(encoded)))), encoded...)
	})
	return nil
}
