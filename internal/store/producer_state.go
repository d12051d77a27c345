package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A ProducerBatch announces that the next records of a [Batch], or its next stored batch, come from one producer. Applying
// takes all of them or none. If the producer is idempotent, a producer batch that is sent again is stored
// once, whichever replica leads by then. Its command is of one kind if it is pinned and of another if not:
//
//	uvarint topic | uvarint queue | uvarint producer | varint epoch | varint first number |
//	uvarint count | varint at | uvarint producer age
type ProducerBatch struct {
	QueueID // as the records name it
	message.Sequence
	Count int
	At    int64 // Unix milliseconds
	Age   ProducerAge
	// Pinned stores the records in the queue that they name or refuses them, where a resize would
	// send others to another queue. Only a pinned batch may have the producer 0, which is not idempotent.
	Pinned bool
}

// ProducerAge says whether missing producer state may have expired. If it cannot have, the first batch
// must have sequence 0; otherwise batch 2 could be stored while batch 1 is being retried.
type ProducerAge uint8

// The numbers are part of the disk format.
const (
	Old ProducerAge = iota // its state may have expired
	// A Young producer's state cannot have expired, but it may have begun in a deleted topic of the same name.
	Young
	YoungerThanTopic
)

const (
	// ProducerMemory is how long an idle producer is remembered at least, and half of how long at most.
	// Its row is keyed by the period in which it last wrote, so forgetting is deleting a range.
	ProducerMemory = 24 * time.Hour
	// rememberedBatches is as many as Kafka's producers have in flight.
	rememberedBatches = 5
)

// The refusals of a producer batch.
var (
	ErrOutOfOrder = refusal.BadMessage.Errorf("the records do not follow on those that their producer last stored")
	ErrStaleEpoch = refusal.BadMessage.Errorf("the records are from an epoch that their producer has left")
)

// BeginProducerBatch adds a producer batch's announcement, which gets no receipt.
func (b *Batch) BeginProducerBatch(r ProducerBatch) {
	kind := producerBatchType
	if r.Pinned {
		kind = pinnedProducerBatchType
	}
	b.add(func(buffer []byte) []byte {
		buffer = binary.AppendUvarint(r.append(command.Begin(buffer, kind)), r.Producer)
		buffer = binary.AppendVarint(binary.AppendVarint(buffer, int64(r.Epoch)), int64(r.Number))
		buffer = binary.AppendVarint(binary.AppendUvarint(buffer, uint64(r.Count)), r.At)
		return append(buffer, byte(r.Age))
	})
	b.count--
}

func decodeProducerBatch(kind command.Type, body []byte) (ProducerBatch, error) {
	d := command.NewDecoder(body)
	r := ProducerBatch{QueueID: decodeQueueID(&d), Pinned: kind == pinnedProducerBatchType}
	r.Sequence = message.Sequence{Producer: d.Uint(), Epoch: int32(d.Int()), Number: int32(d.Int())}
	r.Count = int(d.Uint())
	r.At = d.Int()
	r.Age = ProducerAge(d.Uint())
	return r, d.Finish()
}

// producerState is what is remembered of a producer in one queue. Its row:
//
//	varint epoch | (varint first number | uvarint count | varint offset)*, oldest first
type producerState struct {
	epoch   int32
	batches []rememberedBatch
}

type rememberedBatch struct {
	number int32
	count  int
	offset int64 // of its first record, or [NoOffset] if that went to another queue
}

func (p producerState) encode() []byte {
	b := binary.AppendVarint(make([]byte, 0, 64), int64(p.epoch))
	for _, r := range p.batches[max(0, len(p.batches)-rememberedBatches):] {
		b = binary.AppendVarint(binary.AppendUvarint(binary.AppendVarint(b, int64(r.number)), uint64(r.count)), r.offset)
	}
	return b
}

func (s *Store) loadProducer(r *ProducerBatch, space []rememberedBatch) (p producerState, err error) {
	if r.Producer == 0 {
		return p, nil
	}
	row, err := s.rows.Get(producerKey(s.meta.ProducerPeriod, r))
	if row == nil && err == nil {
		row, err = s.rows.Get(producerKey(s.meta.ProducerPeriod-1, r))
	}
	p.batches = space
	if row == nil {
		return p, err
	}
	d := command.NewDecoder(row)
	for p.epoch = int32(d.Int()); d.More(); {
		p.batches = append(p.batches, rememberedBatch{int32(d.Int()), int(d.Uint()), d.Int()})
	}
	return p, d.Finish()
}

// checkSequence reports whether a batch is to be stored, and if not, the receipt that it gets instead.
func (p producerState) checkSequence(r *ProducerBatch, mustBeginAtZero bool) (instead Receipt, take bool) {
	var next int32
	switch {
	case r.Producer == 0 || len(p.batches) == 0 && !mustBeginAtZero:
		return instead, true
	case len(p.batches) == 0 || r.Epoch > p.epoch:
	case r.Epoch < p.epoch:
		return Receipt{Offset: NoOffset, Err: ErrStaleEpoch}, false
	default:
		for _, stored := range p.batches {
			if stored.number == r.Number && stored.count == r.Count {
				return Receipt{Queue: r.Index, Offset: stored.offset, Repeated: true}, false
			}
			next = int32((int64(stored.number) + int64(stored.count)) & math.MaxInt32)
		}
	}
	return Receipt{Offset: NoOffset, Err: ErrOutOfOrder}, r.Number == next
}

// applyProducerBatch applies the records that the command announces, and returns the commands after them.
// Records that are refused stay in the log, and no index points to them.
func (s *Store) applyProducerBatch(c logCommand) (rest []byte, err error) {
	at, commands, origin := c.end(), c.rest, c.origin
	r, err := decodeProducerBatch(c.Type, c.body)
	if err != nil {
		return nil, err
	}
	s.meta.ProducerPeriod = max(s.meta.ProducerPeriod, r.At/ProducerMemory.Milliseconds(), 1)
	var space [rememberedBatches + 1]rememberedBatch
	p, err := s.loadProducer(&r, space[:0])
	if err != nil {
		return nil, err
	}
	t := s.topics[r.Topic]
	first, take := p.checkSequence(&r, r.Age == YoungerThanTopic || r.Age == Young && t != nil && t.state(r.Index).First == 0)
	if errors.Is(first.Err, ErrOutOfOrder) && s.meta.Salvage.covers(at) && s.meta.Salvage.Acknowledged {
		take = true // the batches between may be the ones that were lost
	}
	// A batch that follows one which a closed queue refused is out of order only for that reason, and can be
	// sent again.
	if !take && errors.Is(first.Err, ErrOutOfOrder) && t != nil {
		if s.meta.Closed && !t.Local() {
			first.Err = ErrDraining
		} else if r.Pinned {
			first.Err = cmp.Or(t.checkPinned(r.Index), first.Err)
		}
	}
	for i := 0; i < r.Count; {
		kind, body, after, err := command.Cut(commands)
		size, receipt := len(commands)-len(after), first
		switch isRecord := err == nil && (kind == recordType || kind == kafkaBatchType || kind == lostType); {
		case !isRecord && (kind == fillerType || s.meta.Salvage.covers(at)):
			// The batch is not remembered, so that it is stored in full if it is sent again.
			return commands, nil
		case !isRecord:
			return nil, errors.Join(errors.New("a run lacks some of its records"), err)
		case take:
			receipt, err = s.applyRecord(at, size, kind, body, origin != nil, r.Pinned)
			if err != nil {
				return nil, err
			}
		default:
			s.buffer.usage.add(r.Topic, at, size)
		}
		origin.give(receipt)
		if i == 0 {
			first = receipt
		}
		commands, at, i = after, at+command.Position(size), i+messagesIn(kind, body, r.Count)
	}
	if take && first.Err == nil && r.Producer != 0 {
		if r.Epoch != p.epoch {
			p = producerState{epoch: r.Epoch}
		}
		if first.Queue != r.Index {
			first.Offset = NoOffset
		}
		p.batches = append(p.batches, rememberedBatch{r.Number, r.Count, first.Offset})
		s.rows.Set(producerKey(s.meta.ProducerPeriod, &r), p.encode())
	}
	return commands, nil
}

// messagesIn counts the messages of a command that belongs to a producer batch of a count.
func messagesIn(kind command.Type, body []byte, count int) int {
	switch kind {
	case kafkaBatchType:
		return count
	case lostType:
		l, _ := decodeLostRecord(body) // one that is malformed counts as a single record
		return 1 + int(l.more)
	}
	return 1
}
