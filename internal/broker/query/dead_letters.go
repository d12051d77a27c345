package query

import (
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// A DeadLetter is a message that a group has given up on.
type DeadLetter struct {
	*store.Stored
	ResentAt int64 // when it was last resent, in Unix milliseconds, or 0
}

// DeadLetterQueue returns the offsets that a group's dead letters have.
func (rd *Reader) DeadLetterQueue(group string) (store.QueueState, error) {
	t := rd.store.Topic(meta.DeadLetterPrefix + group)
	if t == nil {
		return store.QueueState{}, meta.CheckAnyGroupName(group)
	}
	return rd.store.Queue(store.QueueID{Topic: t.ID})
}

// DeadLetter returns a group's dead letter by its offset.
func (rd *Reader) DeadLetter(group string, offset int64) (DeadLetter, error) {
	m, err := rd.MessageIn(topics.QueueName{Topic: meta.DeadLetterPrefix + group}, offset)
	if isGone(err) {
		err = refusal.NoMessage.Errorf("group %.120s has no dead letter at offset %d", group, offset)
	}
	if err != nil {
		return DeadLetter{}, err
	}
	resentAt, err := rd.store.ResentAt(m.Ref)
	return DeadLetter{Stored: m, ResentAt: resentAt}, err
}

// maxResentScan bounds the dead letters that one call of [Reader.FirstNotResent] looks at.
const maxResentScan = 10_000

// FirstNotResent returns the offset of a group's first dead letter, from an offset on, that has not been
// resent. It may stop short, and can be called again with its result.
func (rd *Reader) FirstNotResent(group string, from int64) int64 {
	t := rd.store.Topic(meta.DeadLetterPrefix + group)
	if t == nil {
		return 0
	}
	reader, err := rd.store.ReadQueue(store.QueueID{Topic: t.ID}, from)
	if err != nil {
		return 0
	}
	defer reader.Close()
	if q := reader.State(); from != q.Clamp(from) {
		reader.SeekOffset(q.Min)
	}
	reader.StopAt(reader.State().After(reader.Offset(), maxResentScan))
	// After an error, the reader is at the first dead letter that is not known to have been resent.
	_ = reader.Each(func(m *store.MessageInfo) bool {
		at, _ := rd.store.ResentAt(m.Ref)
		return at != 0
	})
	return reader.Offset()
}
