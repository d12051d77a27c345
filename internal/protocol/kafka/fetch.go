package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/dataplane"
	"github.com/gantrymq/gantry/internal/message"
)

const (
	maxFetchWait      = 30 * time.Second
	maxThrottleMillis = 500     // the fetch wait that clients ask for by default
	maxFetchBytes     = 2 << 20 // but the first message or batch always fits
	// A client that asks in an earlier version may not know zstd, so it gets every record uncompressed.
	storedBatchesVersion = 10
)

func (s *session) fetch(req *kmsg.FetchRequest, resp *kmsg.FetchResponse) error {
	if req.SessionID != 0 {
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return nil
	}
	f := s.openFetch(req, resp)
	if !f.refused {
		ctx, cancel := context.WithTimeout(s.ctx, min(time.Duration(req.MaxWaitMillis)*time.Millisecond, maxFetchWait))
		defer cancel()
		notWaited, err := f.fetch.Wait(ctx, min(int(req.MinBytes), maxFetchBytes))
		if err != nil {
			return err // a client that is cut off asks again, and is then told why
		}
		// With too many fetches waiting, the client waits by itself. Any error would have it ask again at once.
		if notWaited != nil {
			resp.ThrottleMillis = min(req.MaxWaitMillis, maxThrottleMillis)
			s.warn("did not hold a Kafka fetch", notWaited)
		}
	}
	m := &fetchMemory{account: s.replies, decompressing: s.decompressing, likelyBytes: s.fetchedBytes}
	s.afterResponse = m.release
	for {
		if err := f.read(s.ctx, m, min(max(int(req.MaxBytes), 0), maxFetchBytes)); err != nil {
			return err
		}
		if len(m.B) > 0 || m.neededBytes == 0 {
			s.fetchedBytes = len(m.B)
			m.releaseSurplus()
			return nil
		}
		if f.takesStoredBatches { // a few of a batch's records may fit where it does not
			f.takesStoredBatches, m.neededBytes = false, 0
		} else if err := m.awaitMemory(s.ctx); err != nil {
			return err
		}
	}
}

// A fetchRequest is the partitions of a request that can be read here, and where their answers go.
type fetchRequest struct {
	fetch              dataplane.Fetch
	limits             []int
	answers            []*kmsg.FetchResponseTopicPartition
	takesStoredBatches bool
	refused            bool // another partition was refused, which the client should hear of at once
}

func (s *session) openFetch(req *kmsg.FetchRequest, resp *kmsg.FetchResponse) (f fetchRequest) {
	f.fetch, f.takesStoredBatches = s.data.NewFetch(&s.caller), req.Version >= storedBatchesVersion
	seen := map[topics.QueueName]bool{}
	resp.Topics = make([]kmsg.FetchResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		resp.Topics[i] = kmsg.FetchResponseTopic{Topic: t.Topic, Partitions: make([]kmsg.FetchResponseTopicPartition, len(t.Partitions))}
		for j, asked := range t.Partitions {
			answer := &resp.Topics[i].Partitions[j]
			name := topics.QueueName{Topic: t.Topic, Index: asked.Partition}
			answer.Default()
			answer.Partition, answer.HighWatermark, answer.RecordBatches = asked.Partition, -1, []byte{}
			if seen[name] {
				answer.ErrorCode = kerr.InvalidRequest.Code
			} else {
				answer.ErrorCode = partitionCodeOf(f.fetch.Add(t.Topic, asked.Partition, asked.FetchOffset))
			}
			if answer.ErrorCode != 0 {
				f.refused = true
				continue
			}
			seen[name] = true
			f.limits = append(f.limits, int(asked.PartitionMaxBytes))
			f.answers = append(f.answers, answer)
		}
	}
	return f
}

// read fills in the answers. It may be called again if it has added no records.
func (f *fetchRequest) read(ctx context.Context, w *fetchMemory, roomBytes int) error {
	ends := make([]int, len(f.answers))
	for i, answer := range f.answers {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		left := roomBytes - len(w.B)
		q, full, err := f.readBatch(i, w, min(f.limits[i], left))
		// Each further partition would read a message only to find that it does not fit.
		if full && left <= f.limits[i] {
			roomBytes = 0
		}
		ends[i] = len(w.B)
		answer.ErrorCode = partitionCodeOf(err)
		if err == nil {
			answer.HighWatermark, answer.LastStableOffset, answer.LogStartOffset = q.Next, q.Next, q.Min
		}
	}
	// The records are sliced out only now, since the buffer moves as it grows.
	start := 0
	for i, end := range ends {
		if end > start {
			f.answers[i].RecordBatches = w.B[start:end]
			start = end
		}
	}
	return nil
}

// readBatch adds as many of the i-th partition's records as fit in roomBytes. A response's first message or batch is added
// whatever its size, or its reader would never get past it.
func (f *fetchRequest) readBatch(i int, w *fetchMemory, roomBytes int) (q broker.QueueState, full bool, err error) {
	if w.neededBytes > 0 {
		roomBytes = 0 // the response ends where its memory did
	} else if len(w.B) == 0 {
		roomBytes = max(roomBytes, 1)
	}
	w.Begin()
	defer w.End()
	end := len(w.B) + roomBytes
	// fits makes room for the response to grow to a size.
	fits := func(size int) bool {
		full = len(w.B) > 0 && size > end || !w.grow(size)
		return !full
	}
	read := query.PartitionRead{MaxBytes: roomBytes, AtLeastOne: len(w.B) == 0, MayRead: w.mayRead}
	read.Record = func(offset int64, r *message.Record) bool {
		full = r.Codec != message.Uncompressed && !w.decompress(r) || !w.Reaches(offset)
		if !full && fits(w.SizeWith(offset, &r.Message)) {
			w.Add(offset, &r.Message)
		}
		return !full
	}
	if f.takesStoredBatches {
		read.Batch = func(offset int64, encoded []byte) bool {
			if fits(len(w.B) + len(encoded)) {
				w.AppendStored(offset, encoded)
			}
			return !full
		}
	}
	q, err = f.fetch.Read(i, read)
	return q, full, err
}
