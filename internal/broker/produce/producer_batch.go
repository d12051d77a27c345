package produce

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/gantrymq/gantry/internal/broker/stats"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

const (
	// maxProducerBatchBytes bounds what one producer batch takes once its records are apart, and in the log.
	maxProducerBatchBytes = kafkabatch.MaxInflatedBytes
	// perRecordBytes is about what a record gains when it is stored or read apart from its batch.
	perRecordBytes = 24
	// maxStoredBatchRecords bounds the columns of tags and sizes that the index has for one batch.
	maxStoredBatchRecords = 1 << 16
)

var errBatchTooLarge = refusal.TooLarge.Errorf("the batch would take more than %d bytes once stored", maxProducerBatchBytes)

// producerRandomBits is the number of random low bits in a producer id. The high bits are the second in which
// it was issued. So no id need be stored, and an id shows its age.
const producerRandomBits = 30

// NewProducerID returns the id of an idempotent producer, which fits an int64.
func (svc *Service) NewProducerID() uint64 {
	return uint64(svc.now().Unix())<<producerRandomBits | rand.Uint64N(1<<producerRandomBits)
}

// PrepareProducerBatch copies a Kafka producer's records, which must be inflated, into a batch. All or none will
// take consecutive offsets in the partition, and the first receipt that the batch gains says which. If they name a
// producer, a duplicate of earlier records is not stored again.
func (svc *Service) PrepareProducerBatch(
	p *topics.Partition, batch *Batch, from *stats.Connection, origin netip.AddrPort, records *kafkabatch.Batch,
) (err error) {
	svc.catalog.MarkUsedByKafka(*p.Origin, p.Row)
	if !p.Topic.Writable {
		return topics.NotWritable(p.Topic)
	}
	pinned := svc.catalog.Version() >= meta.Version2
	if err := svc.checkWritable(p, pinned); err != nil {
		return err
	}
	// A count that is plainly false is left for reading the records to name.
	if size := records.UnreadBytes(); size+min(records.Count, size)*perRecordBytes > maxProducerBatchBytes {
		return errBatchTooLarge
	}
	if batch.storedAt == 0 {
		batch.storedAt = svc.now().UnixMilli()
	}
	savepoint := batch.records.Savepoint()
	if pinned || records.Sequence.Producer != 0 {
		batch.records.BeginProducerBatch(store.ProducerBatch{
			QueueID: p.ID, Sequence: records.Sequence, Count: records.Count, At: batch.storedAt,
			Age: svc.producerAge(p, records.Sequence.Producer, batch.storedAt), Pinned: pinned,
		})
	}
	// A lone record gains nothing from staying in its batch, and a fetch can put many such into one.
	if pinned && (records.Count > 1 || records.WasCompressed()) && records.Count <= maxStoredBatchRecords {
		err = batch.records.AddKafkaBatch(p.ID, batch.storedAt, origin, records, svc.checkValue)
	} else {
		err = svc.addRecords(p, batch, origin, records)
	}
	if err == nil && batch.Bytes()-savepoint.Bytes > maxProducerBatchBytes {
		err = errBatchTooLarge
	}
	if err == nil {
		err = svc.admitSend(batch.Bytes() - savepoint.Bytes)
	}
	if err != nil {
		batch.records.RollBack(savepoint)
		return err
	}
	from.RecordSend(p.ID.Topic, "", records.Count, batch.storedAt)
	return nil
}

// addRecords adds each record as a command of its own.
func (svc *Service) addRecords(p *topics.Partition, batch *Batch, origin netip.AddrPort, records *kafkabatch.Batch) error {
	r := &batch.record
	*r = message.Record{Topic: p.ID.Topic, Queue: p.ID.Index, StoredAt: batch.storedAt, Message: message.Message{Origin: origin}}
	defer func() { *r = message.Record{} }()
	for range records.Count {
		if err := records.Next(&r.Message); err != nil {
			return err
		}
		if err := svc.checkValue(&r.Message); err != nil {
			return err
		}
		batch.records.Add(r, &store.DeliveryOptions{})
	}
	return nil
}

func (svc *Service) checkValue(m *message.Message) error {
	if len(m.Body) > svc.maxBodyBytes {
		return refusal.TooLarge.Errorf("a record's value has %d bytes, and the limit is %d", len(m.Body), svc.maxBodyBytes)
	}
	return nil
}

// checkWritable refuses a producer batch that could not be stored in the partition's own queue, or might be
// left unread there.
func (svc *Service) checkWritable(p *topics.Partition, pinned bool) error {
	t := p.Topic
	retiring := p.ID.Index >= t.LiveQueues()
	switch {
	case p.Unassigned:
		return refusal.NoTopic.Errorf("the partition is vacant, and has no leader until topic %s is given more queues", t.Name)
	case !pinned && (retiring || t.SingleQueue && p.ID.Index != 0):
		return svc.catalog.Require(meta.Version2, "writing to a partition that RocketMQ's producers are kept from")
	case !retiring || p.Row.Kafka:
		return nil
	}
	// A shrink only seals the retiring queues of a topic that is marked as Kafka's.
	if row := svc.catalog.Topic(t.Name); row == nil || !row.Kafka {
		return refusal.Busy.Errorf("the catalog cannot note now that Kafka clients use topic %s", t.Name)
	}
	return nil
}

// producerAge says whether a producer for which the partition has no state can have written to it before.
func (svc *Service) producerAge(p *topics.Partition, producer uint64, nowMillis int64) store.ProducerAge {
	// If the partition moved here, or the topic's numbering says that it may have, its producers' state is on another broker.
	placement, _ := p.Row.On(svc.catalog.BrokerName())
	_, moved := placement.FirstOffsets[p.ID.Index]
	switch createdAt := time.Unix(int64(producer>>producerRandomBits), 0); {
	case time.UnixMilli(nowMillis).Sub(createdAt) >= store.ProducerMemory || moved || p.Row.Numbering != nil:
		return store.Old
	case createdAt.After(p.Row.CreatedAt) && p.Topic.ID == p.Row.ID:
		return store.YoungerThanTopic
	}
	return store.Young
}
