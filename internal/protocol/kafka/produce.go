package kafka

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/dataplane"
	"github.com/gantrymq/gantry/internal/message/kafkabatch"
	"github.com/gantrymq/gantry/internal/refusal"
)

const (
	// submitBytes is the size at which what has been gathered is submitted, even if the request has more.
	submitBytes = 256 << 10
	// batchSlackBytes is what a batch may take beyond the largest value.
	batchSlackBytes = 64 << 10
	// maxProduceEntries bounds a request's topics and partitions together.
	maxProduceEntries = 1 << 16
	maxTopicBytes     = 249
)

// A produceRequest is a produce request that has not been answered yet.
type produceRequest struct {
	header
	acks    int16
	topics  []topicResults
	appends sync.WaitGroup // the results must not be read until it is done
}

type topicResults struct {
	name    string
	results []*partitionResult
}

// A partitionResult is what became of one partition's record batch.
type partitionResult struct {
	writer  dataplane.PartitionWriter
	number  int32
	receipt int // which of its appendBatch's receipts is that of its first record
	offset  int64
	err     error
}

// An appendBatch is the record batches that are submitted together.
type appendBatch struct {
	dataplane.Batch
	results []*partitionResult
}

var (
	appendBatches = sync.Pool{New: func() any { return new(appendBatch) }}
	batchBuffers  = sync.Pool{New: func() any { return new([]byte) }}
)

// A produceDecoder reads one produce request as it arrives, and submits its record batches.
type produceDecoder struct {
	*session
	*produceRequest
	in         *stream
	open       *appendBatch // nil if nothing is gathered
	requestErr error        // refuses every partition from here on
}

func (s *session) produce(h header, in *stream) error {
	p := &produceDecoder{session: s, produceRequest: &produceRequest{header: h}, in: in}
	transaction := in.text("")
	p.acks = in.int16()
	in.int32() // the timeout, which is the client's to keep
	if transaction != "" {
		p.requestErr = kafkabatch.ErrTransactional
	} else if p.acks < -1 || p.acks > 1 {
		p.requestErr = codedError{kerr.InvalidRequiredAcks, fmt.Errorf("acks must be -1, 0 or 1, not %d", p.acks)}
	}
	entries := 0
	more := func() bool {
		entries++
		if entries > maxProduceEntries {
			in.err = fmt.Errorf("a produce request has more than %d topics and partitions", maxProduceEntries)
		}
		return in.err == nil
	}
	for topics := in.length(); topics > 0 && more(); topics-- {
		t := topicResults{name: in.text("")}
		if len(t.name) > maxTopicBytes {
			in.err = fmt.Errorf("a produce request names a topic of %d bytes", len(t.name))
		}
		for partitions := in.length(); partitions > 0 && more(); partitions-- {
			r := &partitionResult{number: in.int32(), offset: -1}
			// Once a batch is gathered, its result is set when it is stored.
			if err := p.readPartition(t.name, r); err != nil {
				r.err = err
			}
			t.results = append(t.results, r)
			in.tags()
		}
		p.topics = append(p.topics, t)
		in.tags()
	}
	p.submit()
	if in.err == nil {
		in.tags()
		in.skip(in.left)
	}
	if in.err != nil {
		return in.err
	}
	s.unanswered.Add(1)
	s.produceQueue <- p.produceRequest
	// If a batch found no memory, later batches must not be stored before it. On a new
	// connection the client sends them all again, in order.
	if refusal.ReasonOf(p.requestErr) == refusal.Busy {
		return p.requestErr
	}
	return nil
}

// readPartition reads a partition's record batch into the open appendBatch.
func (p *produceDecoder) readPartition(topic string, r *partitionResult) (err error) {
	size := p.in.length()
	r.writer, err = p.data.PartitionWriter(&p.caller, topic, r.number)
	if p.requestErr != nil {
		err = p.requestErr
	} else if limit := p.DataPlane.MaxBodyBytes() + batchSlackBytes; size > limit {
		err = fmt.Errorf("%w: it has %d bytes, and the limit is %d", kafkabatch.ErrTooLarge, size, limit)
	}
	if err != nil {
		p.in.skip(size)
		return err
	}
	if size <= streamBytes {
		return p.add(r, p.in.peek(size))
	}
	claim, err := p.claimMemory(p.in, size)
	if err != nil {
		p.in.skip(size)
		p.requestErr = err
		return err
	}
	defer claim.Release()
	buffer := batchBuffers.Get().(*[]byte)
	defer batchBuffers.Put(buffer)
	if cap(*buffer) < size {
		*buffer = make([]byte, size)
	}
	p.setDeadline(p.conn.SetReadDeadline, stallTimeout)
	p.in.fill(claim, (*buffer)[:size])
	return p.add(r, (*buffer)[:size])
}

func (p *produceDecoder) add(r *partitionResult, encoded []byte) error {
	if p.in.err != nil {
		return p.in.err
	}
	batch, err := kafkabatch.Read(encoded)
	if err != nil {
		return err
	}
	if batch.Compressed() {
		p.inflating <- struct{}{}
		inflater := p.inflaters.Get().(*kafkabatch.Inflater)
		defer func() {
			p.inflaters.Put(inflater)
			<-p.inflating
		}()
		if err := inflater.Inflate(&batch); err != nil {
			return err
		}
	}
	if p.open == nil {
		p.open = appendBatches.Get().(*appendBatch)
	}
	r.receipt = p.open.Len()
	if err := r.writer.Append(&p.open.Batch, p.peer, &batch); err != nil {
		return err
	}
	// A large batch is submitted while its memory is still claimed, since submitting may have to wait.
	p.open.results = append(p.open.results, r)
	if p.open.Bytes() >= submitBytes {
		p.submit()
	}
	return nil
}

func (p *produceDecoder) submit() {
	sent := p.open
	appends := &p.appends
	if sent == nil || len(sent.results) == 0 {
		return
	}
	p.open = nil
	appends.Add(1)
	p.data.Submit(&sent.Batch, func(receipts []broker.Receipt) {
		for _, r := range sent.results {
			r.err = receipts[r.receipt].Err
			if r.err == nil {
				r.offset = r.writer.BaseOffset(receipts[r.receipt])
			}
		}
		clear(sent.results)
		sent.results = sent.results[:0]
		appendBatches.Put(sent)
		appends.Done()
	})
}

// writeProduceResponses answers the connection's produce requests in order, each once it is stored. It is the
// connection's only writer while any is unanswered.
func (s *session) writeProduceResponses() {
	failed := false
	for p := range s.produceQueue {
		p.appends.Wait()
		if !failed {
			failed = s.respondToProduce(p) != nil
			if failed {
				s.cancel()
			}
		}
		s.unanswered.Done()
	}
}

func (s *session) respondToProduce(p *produceRequest) error {
	resp := &kmsg.ProduceResponse{Version: p.version, Topics: make([]kmsg.ProduceResponseTopic, len(p.topics))}
	for i, t := range p.topics {
		partitions := make([]kmsg.ProduceResponseTopicPartition, len(t.results))
		for j, r := range t.results {
			partitions[j].Default()
			partitions[j].Partition, partitions[j].BaseOffset = r.number, r.offset
			if r.err == nil {
				partitions[j].LogStartOffset = r.writer.LogStartOffset()
				continue
			}
			s.data.CountRefusedSend(r.err)
			// A closed connection is how a producer that asked for no answer learns of a refusal,
			// and how any producer learns that the outcome is unknown.
			if p.acks == 0 {
				s.warn("refused a batch that asked for no answer", r.err)
				return r.err
			} else if errors.Is(r.err, refusal.ErrUnknown) {
				return r.err
			}
			partitions[j].ErrorCode, partitions[j].ErrorMessage = partitionCodeOf(r.err), new(r.err.Error())
		}
		resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.name, Partitions: partitions}
	}
	if p.acks == 0 {
		return nil
	}
	return s.respond(p.header, resp)
}

// initProducerID gives a new id also to a producer that asks for its own to be renewed, as Kafka does.
func (s *session) initProducerID(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) error {
	if req.TransactionalID != nil {
		resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = kerr.UnsupportedVersion.Code, -1, -1
		return nil
	}
	id, err := s.data.NewProducerID(&s.caller)
	resp.ProducerID, resp.ProducerEpoch = int64(id), 0
	return err
}
