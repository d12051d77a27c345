package statedb

import (
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/disk"
)

// Salvage copies the rows that can still be read from a damaged database, which it does not change. It reads the
// tables block by block and merges them by sequence number. It corrects one wrong byte in a block, or in a record of
// the manifest, and returns the keys that worse damage has left in doubt.
func Salvage(ctx context.Context, fsys disk.FS, dir string, into *DB) (*Doubts, error) {
	s := &Doubts{sure: map[string]bool{}}
	tables, err := listedTables(fsys, dir)
	if err != nil || len(tables) == 0 {
		s.AddAll() // nothing shows whether a table has gone
		if tables, err = presentTables(fsys, dir); err != nil {
			return nil, err
		}
	}
	options := readOnlyOptions(fsys, dir)
	options.EnsureDefaults()
	var readers tableHeap
	var deletions []rangeDeletion
	for _, table := range tables {
		r := openTable(ctx, fsys, table, options, s)
		defer r.close()
		deletions = append(deletions, r.deletions...)
		if r.next(ctx) {
			readers = append(readers, r)
		}
	}
	return s, s.merge(ctx, readers, deletions, NewWriter(into))
}

// merge writes the newest version of each key, unless that is deleted.
func (d *Doubts) merge(ctx context.Context, readers tableHeap, deletions []rangeDeletion, w *Writer) error {
	heap.Init(&readers)
	slices.SortFunc(deletions, func(a, b rangeDeletion) int { return bytes.Compare(a.from, b.from) })
	var last []byte
	var begun []rangeDeletion // those that reach the current key
	for len(readers) > 0 && ctx.Err() == nil {
		v := readers[0].versions[0]
		if !bytes.Equal(v.key, last) {
			last = v.key
			for ; len(deletions) > 0 && bytes.Compare(deletions[0].from, v.key) <= 0; deletions = deletions[1:] {
				begun = append(begun, deletions[0])
			}
			begun = slices.DeleteFunc(begun, func(r rangeDeletion) bool { return bytes.Compare(r.to, v.key) <= 0 })
			d.note(v.key, v.written)
			if v.row != nil && !slices.ContainsFunc(begun, func(r rangeDeletion) bool { return r.written > v.written }) {
				w.Set(v.key, v.row)
			}
		}
		if readers[0].next(ctx) {
			heap.Fix(&readers, 0)
		} else {
			heap.Pop(&readers)
		}
	}
	return cmp.Or(ctx.Err(), w.Flush())
}

// recoverPebble turns a panic into an error. Pebble panics at some damage that its checksums do not cover.
func recoverPebble(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// A tableHeap has at its top the reader with the lowest key, and of those the newest version.
type tableHeap []*tableReader

func (h tableHeap) Len() int      { return len(h) }
func (h tableHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *tableHeap) Push(r any)   { *h = append(*h, r.(*tableReader)) }

func (h tableHeap) Less(i, j int) bool {
	a, b := &h[i].versions[0], &h[j].versions[0]
	return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(b.written, a.written)) < 0
}

func (h *tableHeap) Pop() any {
	r := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return r
}
