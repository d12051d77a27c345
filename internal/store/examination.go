package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
)

// CheckFormat is [replica.CheckFormat] for a store.
func CheckFormat(fsys disk.FS, dir string) error {
	return replica.CheckFormat(fsys, dir, func(t command.Type, _ []byte) error {
		if appliers[t] == nil {
			return t.Unknown()
		}
		return nil
	})
}

// A Loss is the live messages of one queue, or the scheduled ones of one topic, that a fault has
// made unreadable.
type Loss struct {
	Topic       string
	TopicID     message.TopicID // set only by a repair
	Scheduled   bool
	Queue       int32
	First, Last int64 // offsets; there may be sound messages between
	Messages    int64
}

// An Examination is what a store's checkpoint says of the faults in its log.
type Examination struct {
	Losses          map[int][]Loss // by the fault's number
	CatalogRevision uint64         // once the log is replayed

	in      *replica.Inspection
	reader  *commitlog.Reader
	start   command.Position // of the log
	missing int              // the number of the fault for what lies before that, or -1
	names   map[message.TopicID]string
}

// Examine walks the indexes of a store that is not open, and tries each live message that
// corruption is near. It adds the faults that only the indexes show.
func Examine(ctx context.Context, in *replica.Inspection) (*Examination, error) {
	x := &Examination{in: in, Losses: map[int][]Loss{}, missing: -1, names: map[message.TopicID]string{}}
	if in.State == nil || in.Log == nil {
		return x, nil
	}
	x.start = in.Log.Bounds().Start
	x.reader = in.Log.NewReader()
	defer x.reader.Close()
	if err := x.walk(ctx); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil && !in.Has(replica.StatePart) {
		in.Add(replica.StatePart, in.StateDir, err)
	}
	return x, nil
}

func (x *Examination) walk(ctx context.Context) error {
	queues := map[string]QueueState{} // by the part of a key that names a queue
	for _, table := range []struct {
		id    byte
		visit func(key, row []byte) error
	}{
		{metaTable, x.readMeta},
		{topicTable, func(_, row []byte) error {
			var t topic
			err := decodeTopic(row, &t)
			if err == nil && !t.Light() { // a light message queue's losses count as its parents'
				x.names[t.ID] = t.Name
			}
			return err
		}},
		{queueTable, func(key, row []byte) error {
			q, err := decodeQueueState(row)
			queues[string(key[1:])] = q.QueueState
			return err
		}},
		{chunkTable, func(key, row []byte) error {
			id, q := message.TopicID(binary.BigEndian.Uint64(key[1:])), queues[string(key[1:queueKeyBytes])]
			index := int32(binary.BigEndian.Uint32(key[topicKeyBytes:]))
			entries, err := queueindex.DecodeChunk(nil, chunkOffset(key), row)
			for _, e := range entries {
				if live := q.Count(e.Offset, e.End()); live > 0 {
					x.try(id, e.Position, e.Size, Loss{Queue: index, First: max(e.Offset, q.Min), Last: e.End() - 1, Messages: live})
				}
			}
			return cmp.Or(err, ctx.Err())
		}},
		{scheduledTable, func(key, row []byte) error {
			p, err := decodeScheduled(lastRef(key), row)
			x.try(p.Topic, positionOf(p.Ref), p.size, Loss{Scheduled: true, Messages: 1})
			return err
		}},
	} {
		if err := x.in.State.ScanTable(table.id, table.visit); err != nil {
			return err
		}
	}
	return x.in.EachUnapplied(func(commands []byte) error {
		return command.Each(commands, func(t command.Type, body []byte) error {
			if t != changeTopicsType {
				return nil
			}
			return applyJSON(body, func(c TopicChanges) { x.CatalogRevision = max(x.CatalogRevision, c.CatalogRevision) })
		})
	})
}

func (x *Examination) readMeta(_, row []byte) error {
	return applyJSON(row, func(m meta) { x.CatalogRevision = m.CatalogRevision })
}

// try reads a message as a pull would, if a fault is near it, and counts it if that fails.
func (x *Examination) try(id message.TopicID, at command.Position, size uint32, loss Loss) {
	fault := -1
	for i := range x.in.Faults {
		// Of several faults that reach the message, take the nearest.
		if f := &x.in.Faults[i]; f.Part == replica.LogPart && f.Offset >= 0 && f.Reaches(at) && (fault < 0 || at >= x.in.Faults[fault].End) {
			fault = i
		}
	}
	if fault < 0 && at >= x.start {
		return
	}
	loss.Topic = x.names[id]
	if loss.Topic == "" {
		return
	}
	if stored, err := x.reader.Read(at, int(size), 0); err == nil {
		if _, _, _, err := command.Cut(stored); err == nil {
			return
		}
	}
	if fault < 0 {
		if x.missing < 0 {
			x.missing = x.in.MissesStart()
		}
		fault = x.missing
	}
	// A queue's messages come in order, and scheduled ones in no order of topics.
	losses := x.Losses[fault]
	i := len(losses) - 1
	if loss.Scheduled {
		i = slices.IndexFunc(losses, func(l Loss) bool { return l.Scheduled && l.Topic == loss.Topic })
	}
	if i < 0 || losses[i].Topic != loss.Topic || losses[i].Queue != loss.Queue {
		losses = append(losses, loss)
	} else {
		losses[i].Last, losses[i].Messages = loss.Last, losses[i].Messages+loss.Messages
	}
	x.Losses[fault] = losses
}
