package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store/internal/keyindex"
)

// The rows of a checkpoint. Numbers in keys are big-endian, so that they sort.
//
//	m                                     meta, JSON
//	t u64 topic                           topic, binary (package rowformat); JSON before cluster version 2
//	d name                                deletedTopic, JSON
//	c u64 topic, group                    groupOffsets, JSON
//	b bytes group, topic                  SubscriptionSet, JSON
//	q u64 topic, u32 queue                queueRow
//	i u64 topic, u32 queue, u64 offset    the entries that end at that offset
//	p u64 ref                             Scheduled
//	w u8 kind, u64 due, u64 ref           Scheduled again, in the order of due times
//	r u64 ref                             when that dead letter was sent again, a varint
//	y u64 ref                             the dead letters that skips of that message made
//	k u64 segment, u16 bucket, u64 first  the hits of the index buffer that starts at first
//	u u64 segment                         segmentUsage
//	v u64 segment                         its scheduled bytes, a varint
//	s u64 period, u64 topic, u32 queue, u64 id   producerState
//
// A segment is named by its first position.
const (
	metaTable           = 'm'
	topicTable          = 't'
	deletedTopicTable   = 'd'
	offsetsTable        = 'c'
	queueTable          = 'q'
	chunkTable          = 'i'
	scheduledTable      = 'p'
	dueTable            = 'w'
	resentTable         = 'r'
	skipTable           = 'y'
	keyTable            = 'k'
	usageTable          = 'u'
	scheduledBytesTable = 'v'
	producerTable       = 's'

	subscriptionTable = 'b'

	topicKeyBytes = 1 + 8
	queueKeyBytes = topicKeyBytes + 4
	chunkKeyBytes = queueKeyBytes + 8
)

func topicKey(table byte, id message.TopicID) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, chunkKeyBytes), table), uint64(id))
}

func queueKey(table byte, id QueueID) []byte {
	return binary.BigEndian.AppendUint32(topicKey(table, id.Topic), uint32(id.Index))
}

func chunkKey(id QueueID, lastOffset int64) []byte {
	return binary.BigEndian.AppendUint64(queueKey(chunkTable, id), uint64(lastOffset))
}

func chunkOffset(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[queueKeyBytes:])) }

func positionKey(table byte, at command.Position) []byte {
	return binary.BigEndian.AppendUint64([]byte{table}, uint64(at))
}

// refKey is for the tables that have a row for a message. They sort as the log does, so
// a part of the log is a range of their keys, between two of [positionKey].
func refKey(table byte, ref message.Ref) []byte { return positionKey(table, positionOf(ref)) }

func lastRef(key []byte) message.Ref { return refOf(lastPosition(key)) }

func firstPosition(key []byte) command.Position {
	return command.Position(binary.BigEndian.Uint64(key[1:]))
}
func lastPosition(key []byte) command.Position {
	return command.Position(binary.BigEndian.Uint64(key[len(key)-8:]))
}

// dueKey counts a time before 1970 as 1970.
func dueKey(kind ScheduleKind, due int64, ref message.Ref) []byte {
	key := binary.BigEndian.AppendUint64([]byte{dueTable, byte(kind)}, uint64(max(due, 0)))
	return binary.BigEndian.AppendUint64(key, uint64(ref))
}

func dueTime(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[2:])) }

func periodKey(period int64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 32), producerTable), uint64(period))
}

func producerKey(period int64, r *ProducerBatch) []byte {
	be := binary.BigEndian
	return be.AppendUint64(be.AppendUint32(be.AppendUint64(periodKey(period), uint64(r.Topic)), uint32(r.Index)), r.Producer)
}

func bucketKey(segment command.Position, bucket uint16) []byte {
	return binary.BigEndian.AppendUint16(positionKey(keyTable, segment), bucket)
}

func hitsKey(segment command.Position, bucket uint16, first command.Position) []byte {
	return binary.BigEndian.AppendUint64(bucketKey(segment, bucket), uint64(first))
}

func bucketOf(key []byte) uint16 { return binary.BigEndian.Uint16(key[9:]) % keyindex.Buckets }

// append appends the row, which is all varints. A queue that has never had a gap ends it early:
//
//	first | min | next | first position | head position | head time | last time | [most ahead | [skipped | (from | to)*]]
func (q queueRow) append(b []byte) []byte {
	for _, v := range [...]int64{q.First, q.Min, q.Next, int64(q.FirstPosition), int64(q.HeadPosition), q.HeadTime, q.LastTime} {
		b = binary.AppendVarint(b, v)
	}
	dense := q.skipped == 0 && q.Gaps == nil
	if q.MostAhead != 0 || !dense {
		b = binary.AppendVarint(b, q.MostAhead)
	}
	if !dense {
		b = binary.AppendVarint(b, q.skipped)
	}
	for _, g := range q.gaps() {
		b = binary.AppendVarint(binary.AppendVarint(b, g.From), g.To)
	}
	return b
}

func decodeQueueState(row []byte) (q queueRow, _ error) {
	d := command.NewDecoder(row)
	q.QueueState = QueueState{
		First: d.Int(), Min: d.Int(), Next: d.Int(),
		FirstPosition: command.Position(d.Int()), HeadPosition: command.Position(d.Int()), HeadTime: d.Int(), LastTime: d.Int(),
	}
	if d.More() {
		q.MostAhead = d.Int()
	}
	if d.More() {
		q.skipped = d.Int()
	}
	var gaps Gaps
	for d.More() {
		gaps = append(gaps, Gap{d.Int(), d.Int()})
	}
	q.setGaps(gaps)
	return q, d.Finish()
}

var errOrphanRow = errors.New("the row belongs to no topic")

// load reads the tables that are kept in memory.
func (s *Store) load() error {
	owner := func(key []byte) *topic { return s.topics[message.TopicID(binary.BigEndian.Uint64(key[1:]))] }
	for _, table := range []struct {
		id   byte
		load func(key, row []byte) error
	}{
		{metaTable, func(_, row []byte) error { return json.Unmarshal(row, &s.meta) }},
		{topicTable, func(_, row []byte) error {
			t := new(topic)
			if err := s.loadTopicRow(row, t); err != nil {
				return err
			}
			s.topics[t.ID], s.names[t.Name] = t, t.Topic
			if t.Light() {
				s.lightQueues.Add(1)
			}
			return nil
		}},
		{deletedTopicTable, func(key, row []byte) error {
			g := new(deletedTopic)
			s.deletedTopics[string(key[1:])] = g
			return json.Unmarshal(row, g)
		}},
		{offsetsTable, func(key, row []byte) error {
			t, c := owner(key), new(groupOffsets)
			if t == nil {
				return errOrphanRow
			}
			s.addGroup(string(key[topicKeyBytes:]), t, c)
			return json.Unmarshal(row, c)
		}},
		{queueTable, func(key, row []byte) (err error) {
			t := owner(key)
			if t == nil {
				return errOrphanRow
			}
			q := t.queue(int32(binary.BigEndian.Uint32(key[topicKeyBytes:])))
			q.queueRow, err = decodeQueueState(row)
			q.savedTo = q.Next
			return err
		}},
	} {
		if err := s.replica.State().ScanTable(table.id, table.load); err != nil {
			return err
		}
	}
	return nil
}
