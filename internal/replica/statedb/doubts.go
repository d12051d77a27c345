package statedb

import (
	"bytes"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// maxSureKeys bounds the memory of [Doubts]. Further keys stay in doubt.
const maxSureKeys = 1 << 17

// Doubts says which keys [Salvage] cannot vouch for. Such a key may lack its row, have an older one, or have one
// that was deleted.
type Doubts struct {
	unread []unreadRange
	sure   map[string]bool // the keys in those ranges that were written later than anything unread
}

// An unreadRange is a part of a table that could not be read. It includes both ends, and a nil end is open.
type unreadRange struct {
	first, last []byte
	newest      pebble.SeqNum
}

const anySeqNum = ^pebble.SeqNum(0)

func (r *unreadRange) has(key []byte) bool {
	return bytes.Compare(r.first, key) <= 0 && (r.last == nil || bytes.Compare(key, r.last) <= 0)
}

// Any reports whether any key is in doubt.
func (d *Doubts) Any() bool { return len(d.unread) > 0 }

// Key reports whether a key is in doubt.
func (d *Doubts) Key(key []byte) bool {
	return slices.ContainsFunc(d.unread, func(r unreadRange) bool { return r.has(key) }) && !d.sure[string(key)]
}

// Range reports whether any key from lower up to upper may be in doubt.
func (d *Doubts) Range(lower, upper []byte) bool {
	return slices.ContainsFunc(d.unread, func(r unreadRange) bool {
		return bytes.Compare(r.first, upper) < 0 && (r.last == nil || bytes.Compare(lower, r.last) <= 0)
	})
}

// Table reports whether any key that starts with a table's byte may be in doubt.
func (d *Doubts) Table(table byte) bool { return d.Range([]byte{table}, []byte{table + 1}) }

// AddAll puts every key in doubt.
func (d *Doubts) AddAll() {
	d.unread, d.sure = append(d.unread, unreadRange{newest: anySeqNum}), map[string]bool{}
}

// note takes a key out of doubt if its newest version that was read is newer than all that was not.
func (d *Doubts) note(key []byte, written pebble.SeqNum) {
	hidden := slices.ContainsFunc(d.unread, func(r unreadRange) bool { return r.has(key) && r.newest >= written })
	if !hidden && d.Key(key) && len(d.sure) < maxSureKeys {
		d.sure[string(key)] = true
	}
}
