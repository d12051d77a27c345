package store

import (
	"bytes"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/store/internal/keyindex"
)

// The key index has a hit for a message's id, for each of its keys, and for the [releaseKey] of a
// released copy. A row has the hits of one [indexBuffer] in one bucket; see package keyindex.

// maxKeyWords bounds how many words are indexed of a key whose length has no limit, and which may have
// come compressed.
const maxKeyWords = 16

// A Hit is a message that may have the key that was looked for, and may be gone.
type Hit struct {
	QueueID
	Offset int64 // [NoOffset] if it was scheduled
	Ref    message.Ref
	number uint32 // of the message in its command, from 0
}

func (h Hit) position() command.Position { return positionOf(h.Ref) - command.Position(h.number) }

// releaseKey finds the copy that released the scheduled record that a ref names.
func releaseKey(ref message.Ref) []byte { return refKey(0, ref) }

// indexKeys indexes the messages of a command, given the hit of the first.
func (s *Store) indexKeys(r *recordCommand, first Hit) {
	var space [keyindex.MaxEntryBytes]byte
	hit := keyindex.Hit{Topic: first.Topic, Queue: first.Index, Offset: first.Offset, Ref: first.Ref}
	entry := hit.Encode(&space)
	add := func(bucket uint16, hash uint32) {
		s.buffer.keys.Add(bucket, hash, entry)
		s.unsaved.bytes += int64(len(entry))
	}
	eachIndexedKey(&r.Message, func(key []byte) { add(keyindex.Hash(key)) })
	if r.Options.Releases != 0 {
		add(keyindex.Hash(releaseKey(r.Options.Releases)))
	}
	r.batch.keys.Each(func(number uint32, bucket uint16, hash uint32) {
		hit.Offset, hit.Ref, hit.Number = first.Offset+int64(number), first.Ref+message.Ref(number), number
		entry = hit.Encode(&space)
		add(bucket, hash)
	})
}

// eachIndexedKey visits a message's id and keys.
func eachIndexedKey(m *message.Message, visit func(key []byte)) {
	if id := m.ID(); len(id) > 0 {
		visit(id)
	}
	words := 0
	for key := range m.Keys {
		words++
		if m.Unbounded && words > maxKeyWords {
			break
		}
		visit(key)
	}
}

// eachHit visits a row's hits, and the bytes of each.
func eachHit(row []byte, visit func(hash uint32, hit Hit, entry []byte)) error {
	return keyindex.Each(row, func(hash uint32, h keyindex.Hit, entry []byte) {
		visit(hash, Hit{QueueID{h.Topic, h.Queue}, h.Offset, h.Ref, h.Number}, entry)
	})
}

// Hits visits the hits for a key or an id that lie before a ref, newest first, until visit
// returns an error. If that is [ErrStop], Hits returns nil.
func (s *Store) Hits(key []byte, before message.Ref, visit func(Hit) error) error {
	return s.hitsBetween(key, 0, before, visit)
}

// hitsBetween is [Store.Hits] for the hits at or after a ref.
func (s *Store) hitsBetween(key []byte, from, before message.Ref, visit func(Hit) error) error {
	bucket, wanted := keyindex.Hash(key)
	var hits []Hit
	search := func(row []byte) error {
		hits = hits[:0]
		err := eachHit(row, func(hash uint32, hit Hit, _ []byte) {
			if hash == wanted && hit.Ref >= from {
				hits = append(hits, hit)
			}
		})
		for i := len(hits) - 1; i >= 0 && err == nil; i-- {
			// This also passes over an index buffer that is both in memory and saved by now.
			if hits[i].Ref < before {
				before = hits[i].Ref
				err = visit(hits[i])
			}
		}
		return err
	}
	// Memory first: what leaves it after this is in the database by then.
	unsaved, savedBefore := s.unsavedHits(bucket)
	return s.replica.State().Browse([]byte{keyTable}, []byte{keyTable + 1}, func(c statedb.Cursor) error {
		for _, row := range slices.Backward(unsaved) {
			if err := search(row); err != nil {
				return err
			}
		}
		for before = min(before, message.FirstRef(savedBefore)); before > from && c.Before(refKey(keyTable, before)); {
			segment := firstPosition(c.Key())
			prefix := bucketKey(segment, bucket)
			for found := c.Before(bucketKey(segment, bucket+1)); found && bytes.HasPrefix(c.Key(), prefix); found = c.Back() {
				if err := search(c.Value()); err != nil {
					return err
				}
			}
			before = min(before, message.FirstRef(segment))
		}
		return nil
	})
}

// ErrStop ends a search early.
var ErrStop = statedb.ErrStop

// unsavedHits returns a bucket's rows that are in memory, which are only ever
// appended to, and the position before which all hits are saved.
func (s *Store) unsavedHits(bucket uint16) (rows [][]byte, savedBefore command.Position) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	savedBefore = s.applied
	for _, buffer := range s.buffers {
		rows = append(rows, buffer.keys[bucket])
		savedBefore = min(savedBefore, buffer.first)
	}
	return rows, savedBefore
}

func (buffer *indexBuffer) writeKeys(b statedb.Batch) {
	for bucket, row := range &buffer.keys {
		if len(row) > 0 {
			b.Set(hitsKey(buffer.segment, uint16(bucket), buffer.first), row)
		}
	}
}

// maxCompactedKeyBytes bounds the memory of compactKeys. With more live hits than that, as of
// messages with hundreds of keys, the rows stay as they are until fewer are left.
const maxCompactedKeyBytes = 32 << 20

// compactKeys rewrites the key index of a part of the log as one row for each bucket, with only the
// live hits. That part must be behind the last checkpoint, and be one segment, since a trim takes a
// segment's rows with it.
func (s *Store) compactKeys(b statedb.Batch, from, to command.Position, live func(Hit) bool) error {
	lower, upper := positionKey(keyTable, from), positionKey(keyTable, to)
	kept, keptBytes := &indexBuffer{segment: from, first: from}, 0
	err := s.replica.State().Scan(lower, upper, func(key, row []byte) error {
		if keptBytes > maxCompactedKeyBytes {
			return ErrStop
		}
		bucket := &kept.keys[bucketOf(key)]
		return eachHit(row, func(_ uint32, hit Hit, entry []byte) {
			if live(hit) {
				*bucket = append(*bucket, entry...)
				keptBytes += len(entry)
			}
		})
	})
	if keptBytes <= maxCompactedKeyBytes {
		b.DeleteRange(lower, upper)
		kept.writeKeys(b)
	}
	return err
}
