package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/filter"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/message/kafkabatch/batchtest"
	"github.com/gantrymq/gantry/internal/store/internal/queueindex"
	"github.com/gantrymq/gantry/internal/testkit"
)

var producerAddress = netip.MustParseAddrPort("10.0.0.1:5000")

// kafkaBatch adds a batch for the first queue, from a producer that is idempotent unless it is 0.
func kafkaBatch(sequence message.Sequence, encoded []byte) func(*Batch) {
	return func(b *Batch) {
		records := batchtest.Received(encoded)
		b.BeginProducerBatch(ProducerBatch{first, sequence, records.Count, 0, YoungerThanTopic, true})
		if err := b.AddKafkaBatch(first, 5, producerAddress, records, func(*message.Message) error { return nil }); err != nil {
			panic(err)
		}
	}
}

func (f *fixture) storeKafkaBatch(encoded []byte) Receipt {
	var b Batch
	kafkaBatch(message.Sequence{}, encoded)(&b)
	return f.store(&b)[0]
}

// A batchModel is a queue of single messages and stored batches, beside a list of them.
type batchModel struct {
	*fixture
	messages []message.Message // by offset
	refs     []message.Ref
	batches  map[int64][]byte // by first offset
	min      int64
}

func (m *batchModel) draft(t *rapid.T, count int) (messages []message.Message) {
	tags := rapid.SampledFrom([][]string{{""}, {"red"}, {"red", "blue", ""}}).Draw(t, "tags")
	padding := rapid.SampledFrom([]int{0, 20_000}).Draw(t, "padding of the last")
	for i := range count {
		offset := len(m.messages) + i
		sent := message.Message{Key: fmt.Appendf(nil, "key%d all", offset), Body: fmt.Appendf(nil, "body %d", offset), ProducedAt: int64(offset)}
		if tag := tags[offset%len(tags)]; tag != "" {
			sent.SetHeader(message.TagHeader, []byte(tag))
		}
		messages = append(messages, sent)
	}
	messages[count-1].Body = append(messages[count-1].Body, make([]byte, padding)...)
	return messages
}

func (m *batchModel) note(t *rapid.T, messages []message.Message, got Receipt) {
	if got.Err != nil || got.Offset != int64(len(m.messages)) || int(got.More) != len(messages)-1 {
		t.Fatalf("got %+v for %d messages at offset %d", got, len(messages), len(m.messages))
	}
	for i := range messages {
		m.refs = append(m.refs, got.Ref+message.Ref(i))
	}
	m.messages = append(m.messages, messages...)
}

func (m *batchModel) sendBatch(t *rapid.T) {
	messages := m.draft(t, rapid.SampledFrom([]int{1, 2, 9}).Draw(t, "count"))
	encoded := batchtest.Encode(rapid.SampledFrom([]int{batchtest.Plain, batchtest.LZ4}).Draw(t, "codec"), messages)
	m.batches[int64(len(m.messages))] = encoded
	m.note(t, messages, m.storeKafkaBatch(encoded))
}

func (m *batchModel) sendSingle(t *rapid.T) {
	var b Batch
	messages := m.draft(t, 1)
	b.Add(&message.Record{Topic: orders.ID, Message: messages[0]}, &DeliveryOptions{})
	m.note(t, messages, m.store(&b)[0])
}

func (m *batchModel) drop(t *rapid.T) {
	m.min = min(m.min+rapid.Int64Range(1, 4).Draw(t, "dropped"), int64(len(m.messages)))
	must(t, errors.Join(m.DropBefore(first, m.min), m.Expire(func(*Topic) Cutoff { return Cutoff{} }, nil)))
	rewrites, err := m.PlanRewrites()
	must(t, err)
	for _, r := range rewrites {
		must(t, m.Rewrite(r))
	}
}

func (m *batchModel) want(t *rapid.T, how string, offset int64, ref message.Ref, got *message.Record) {
	if want := &m.messages[offset]; ref != m.refs[offset] || !bytes.Equal(got.Body, want.Body) || !bytes.Equal(got.Key, want.Key) ||
		!bytes.Equal(got.Tag(), want.Tag()) || got.ProducedAt != want.ProducedAt {
		t.Fatalf("%s, offset %d has the ref %d and the key %q, want %d and %q", how, offset, ref, got.Key, m.refs[offset], want.Key)
	}
}

func (m *batchModel) verifyReads(t *rapid.T) {
	for _, tag := range []string{"*", "blue"} {
		tags, err := filter.ParseTags(tag)
		must(t, err)
		r := m.readFrom(m.min)
		r.MatchTags(tags)
		_, err = r.Select()
		must(t, err)
		foreseen := slices.Clone(r.Selected())
		var got, want []int64
		must(t, r.ReadSelected(func(info *MessageInfo, record *message.Record) bool {
			m.want(t, "in a read", info.Offset, info.Ref, record)
			if size := foreseen[len(got)].Bytes; size < info.Bytes {
				t.Fatalf("offset %d has %d bytes, and the index says %d", info.Offset, info.Bytes, size)
			}
			got = append(got, info.Offset)
			return true
		}))
		r.Close()
		for offset := m.min; offset < int64(len(m.messages)); offset++ {
			if tags.Match(&m.messages[offset], nil) {
				want = append(want, offset)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the tag %s selects %v, want %v", tag, got, want)
		}
	}
}

func (m *batchModel) verifyWholeBatches(t *rapid.T) {
	r := m.readFrom(m.min)
	defer r.Close()
	for next, _ := r.Peek(1); len(next) > 0; next, _ = r.Peek(1) {
		if r.BatchAhead() > 0 {
			r.TakeBatch()
		} else {
			r.Take()
		}
	}
	offset := m.min
	must(t, r.ReadSelected(func(info *MessageInfo, record *message.Record) bool {
		if sent := m.batches[offset]; info.Offset != offset || (sent != nil) != (info.WholeBatch() > 0) || sent != nil && !bytes.Equal(record.Body, sent) {
			t.Fatalf("at offset %d got %+v", offset, info)
		}
		offset += max(1, info.WholeBatch())
		return true
	}))
	if offset != int64(len(m.messages)) {
		t.Fatalf("the read ended at offset %d of %d", offset, len(m.messages))
	}
}

func (m *batchModel) verifyLookups(t *rapid.T) {
	for offset, ref := range m.refs {
		got, err := m.LoadRef(ref)
		if live := int64(offset) >= m.min; live != (err == nil) || live && got.Offset != int64(offset) {
			t.Fatalf("the ref of offset %d gave %+v and %v", offset, got, err)
		} else if live {
			m.want(t, "by its ref", got.Offset, got.Ref, &got.Record)
		}
	}
	next := int64(len(m.messages))
	must(t, m.Hits([]byte("all"), math.MaxUint64, func(hit Hit) error {
		if got, err := m.Load(hit); !errors.Is(err, ErrNoMessage) {
			must(t, err)
			next--
			m.want(t, "by its key", next, got.Ref, &got.Record)
		}
		return nil
	}))
	if next != m.min {
		t.Fatalf("the key finds the offsets from %d on, want %d", next, m.min)
	}
}

func TestStoredBatchesReadLikeSingleMessages(t *testing.T) {
	testkit.CheckFew(t, 25, func(t *rapid.T) {
		m := &batchModel{fixture: newFixture(t, orders), batches: map[int64][]byte{}}
		defer func() { m.close() }()
		t.Repeat(map[string]func(*rapid.T){
			"batch": m.sendBatch, "single": m.sendSingle, "drop": m.drop,
			"checkpoint": func(t *rapid.T) { must(t, m.replica.Checkpoint()) },
			"crash": func(*rapid.T) {
				left := m.fs.PowerLoss(0, 0)
				m.close()
				m.fs = left
				m.open()
			},
			"": func(t *rapid.T) {
				m.verifyReads(t)
				m.verifyWholeBatches(t)
			},
		})
		m.verifyLookups(t)
	})
}

func TestABatchWithMoreMessagesThanBytesGivesEachItsOwnRef(t *testing.T) {
	const count = 60_000
	f := newFixture(t, orders)
	defer f.close()
	encoded := batchtest.Encode(batchtest.Zstd, make([]message.Message, count))
	if len(encoded) >= count {
		t.Fatalf("the batch takes %d bytes, which does not test the padding", len(encoded))
	}
	batch, after := f.storeKafkaBatch(encoded), f.append(first, 6, "after")[0]
	last, err := f.LoadRef(batch.Ref + count - 1)
	must(t, err)
	if last.Offset != count-1 || last.Origin != producerAddress || after.Ref <= last.Ref {
		t.Errorf("the batch ends with %+v, and is followed by %+v", last, after)
	}
}

func TestOneLargeRecordDoesNotMakeTheRestOfItsBatchSeemLarge(t *testing.T) {
	f := newFixture(t, orders)
	defer f.close()
	messages := make([]message.Message, 10)
	messages[3].Body = make([]byte, 100_000)
	f.storeKafkaBatch(batchtest.Encode(batchtest.LZ4, messages))
	var shares int64
	for i, m := range f.listAll(first) {
		if shares += m.DiskBytes(); int(m.Bytes)-len(messages[i].Body) > 20 {
			t.Errorf("message %d is said to have %d bytes", i, m.Bytes)
		}
	}
	if size := f.listAll(first)[0].size; shares != int64(size) {
		t.Errorf("the shares of %d bytes add up to %d", size, shares)
	}
}

func TestADamagedBatchIsNeverRead(t *testing.T) {
	f := newFixture(t, orders)
	defer f.close()
	f.storeKafkaBatch(batchtest.Encode(batchtest.Plain, batchtest.WithBodies("sound", "damaged")))
	path := testDir + "/log/" + strings.Repeat("0", 20) + ".log"
	data, err := disk.ReadFile(f.fs, path)
	must(t, errors.Join(err, f.fs.Flip(path, int64(bytes.Index(data, []byte("damaged"))))))
	for name, take := range map[string]func(*QueueReader){"whole": (*QueueReader).TakeBatch, "in part": func(r *QueueReader) { r.Take() }} {
		r := f.readFrom(0)
		_, err := r.Peek(1)
		must(t, err)
		take(r)
		testkit.WantError(t, r.ReadSelected(func(*MessageInfo, *message.Record) bool {
			t.Errorf("it was read %s", name)
			return true
		}), "checksum")
		r.Close()
	}
}

func TestALostBatchKeepsAllItsOffsets(t *testing.T) {
	batch := func(number int32, bodies ...string) func(*Batch) {
		return kafkaBatch(message.Sequence{Producer: 7, Number: number}, batchtest.Encode(batchtest.Plain, batchtest.WithBodies(bodies...)))
	}
	for torn, want := range map[bool]string{false: "3:four 4:five", true: "+:one +:two +:three +:four +:five"} {
		l := newTail(t)
		sent := []func(*Batch){batch(0, "one", "two", "three"), batch(3, "four", "five")}
		l.add(sent[0])
		l.add(sent[1])
		l.torn = torn
		l.flip("two")
		if report := l.replay(); !torn && report.Messages != 3 {
			t.Errorf("the report is %+v", report)
		}
		l.reconcile()
		for _, again := range sent {
			var b Batch
			again(&b)
			must(t, l.store(&b)[0].Err)
		}
		l.want(first, want)
	}
}

func TestFormatsOfAStoredBatchAreUnchanged(t *testing.T) {
	messages := batchtest.WithBodies("a", "b")
	messages[1].Key = []byte("k")
	messages[1].SetHeader(message.TagHeader, []byte("t"))
	f := newFixture(t, orders)
	var b Batch
	kafkaBatch(message.Sequence{}, batchtest.Encode(batchtest.Plain, messages))(&b)
	got := []string{fmt.Sprintf("%x", *b.commands)}
	f.store(&b)
	f.append(first, 6, "c")
	f.reopen()
	defer f.close()
	for _, table := range []byte{chunkTable, keyTable} {
		must(t, f.replica.State().ScanTable(table, func(key, row []byte) error {
			got = append(got, fmt.Sprintf("%c%x %x", key[0], key[1:], row))
			return nil
		}))
	}
	wantLines(t, got, `
12000000d29c6a5e0d01010000000002000285000000f9813acb150101000a00050a00000188271202550009c59d1c81a33d0cf105100000000863032219d3c30101`+
		`0000000000000000000000490000000002701a93cb00000000000100000000000000000000000000000000ffffffffffffffffffffffffffff`+
		`000000020e000000010261001e000002026b02620208544147530274
i0000000000000001000000000000000000000002 ffffffffffffffff00f0010a8501001202550009c59d1c81a33d0cf10510000000008a020218c5bbf2880800
k000000000000000003630000000000000000 2219d3c30100057901`)
}

// Whatever decodes as a stored batch can be indexed and listed.
func FuzzStoredBatch(f *testing.F) {
	var b Batch
	must(f, b.AddKafkaBatch(first, 5, producerAddress, batchtest.Received(batchtest.Encode(batchtest.Plain, batchtest.WithBodies("a", "b"))),
		func(*message.Message) error { return nil }))
	f.Add((*b.commands)[command.HeaderBytes:])
	f.Fuzz(func(t *testing.T, body []byte) {
		var r recordCommand
		if r.decode(kafkaBatchType, body) != nil {
			return
		}
		row, _ := queueindex.AppendChunk(nil, []queueindex.Entry{r.indexEntry(1, len(body))})
		entries, err := queueindex.DecodeChunk(nil, r.messages()-1, row)
		must(t, err)
		if listed, next := listEntries(first, entries, 0, math.MaxInt64, &everyTag, make([]MessageInfo, 0, 8)); next != min(8, r.messages()) {
			t.Errorf("listed %+v of %d messages", listed, r.messages())
		}
	})
}
