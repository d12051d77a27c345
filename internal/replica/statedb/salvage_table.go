package statedb

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/block/blockkind"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"

	"github.com/gantrymq/gantry/internal/disk"
)

// A version is one write of a key. A nil row is a deletion.
type version struct {
	key, row []byte
	written  pebble.SeqNum
}

type rangeDeletion struct {
	from, to []byte
	written  pebble.SeqNum
}

// A tableReader reads a table's data blocks one by one, since Pebble's iterators cannot pass a damaged one. It
// adds what it cannot read to the doubts.
type tableReader struct {
	tableFile
	doubts    *Doubts
	schema    *pebble.KeySchema
	table     *sstable.Reader
	blocks    []block.HandleWithProperties // that are left
	deletions []rangeDeletion
	versions  []version // the current one, and the rest of its block
}

func openTable(ctx context.Context, fsys disk.FS, t tableFile, options *pebble.Options, doubts *Doubts) *tableReader {
	r := &tableReader{tableFile: t, doubts: doubts, schema: options.KeySchemas[options.KeySchema]}
	err := r.open(ctx, fsys, options.MakeReaderOptions())
	if err == nil {
		err = r.readDeletions(ctx)
	}
	if err != nil {
		doubts.unread = append(doubts.unread, t.holds)
	}
	return r
}

func (r *tableReader) open(ctx context.Context, fsys disk.FS, options sstable.ReaderOptions) (err error) {
	defer recoverPebble(&err)
	file, err := fsys.Open(r.path)
	if err != nil {
		return err
	}
	correcting := &correctingFile{File: file}
	readable, err := sstable.NewSimpleReadable(correcting)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	correcting.bytes = readable.Size()
	r.table, err = sstable.NewReader(ctx, readable, options)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	layout, err := r.table.Layout()
	if err == nil {
		r.blocks = layout.Data
	}
	return err
}

func (r *tableReader) readDeletions(ctx context.Context) (err error) {
	defer recoverPebble(&err)
	it, err := r.table.NewRawRangeDelIter(ctx, sstable.NoFragmentTransforms, sstable.NoReadEnv)
	if it == nil {
		return err
	}
	defer it.Close()
	span, err := it.First()
	for ; span != nil; span, err = it.Next() {
		r.deletions = append(r.deletions, rangeDeletion{bytes.Clone(span.Start), bytes.Clone(span.End), span.LargestSeqNum()})
	}
	return err
}

// next moves to the next version that can be read, and reports whether there is one.
func (r *tableReader) next(ctx context.Context) bool {
	unread := r.holds
	if len(r.versions) > 0 {
		// A table has one version of each key, so what is unread starts at the key after.
		last := r.versions[0].key
		r.versions = r.versions[1:]
		if len(r.versions) > 0 {
			return true
		}
		unread.first = append(bytes.Clone(last), 0)
	}
	failed := false
	for ; len(r.versions) == 0 && len(r.blocks) > 0; r.blocks = r.blocks[1:] {
		var err error
		r.versions, err = r.readBlock(ctx, r.blocks[0].Handle)
		failed = failed || err != nil
	}
	if len(r.versions) > 0 {
		unread.last = r.versions[0].key
	}
	if failed {
		r.doubts.unread = append(r.doubts.unread, unread)
	}
	return len(r.versions) > 0
}

func (r *tableReader) readBlock(ctx context.Context, h block.Handle) (_ []version, err error) {
	defer recoverPebble(&err)
	buffer, err := r.table.BlockReader().Read(ctx, block.NoReadEnv, nil, h, blockkind.SSTableData, func(m *block.Metadata, data []byte) error {
		return colblk.InitDataBlockMetadata(r.schema, m, data)
	})
	if err != nil {
		return nil, err
	}
	var it colblk.DataBlockIter
	defer func() { _ = it.Close() }() // it only releases the buffer
	it.InitOnce(r.schema, r.table.Comparer, nil)
	if err := it.InitHandle(r.table.Comparer, buffer, sstable.NoTransforms); err != nil {
		return nil, err
	}
	var versions []version
	for kv := it.First(); kv != nil; kv = it.Next() {
		v := version{key: bytes.Clone(kv.K.UserKey), written: kv.SeqNum()}
		if kind := kv.Kind(); kind == pebble.InternalKeyKindSet || kind == pebble.InternalKeyKindSetWithDelete {
			v.row = append([]byte{}, kv.InPlaceValue()...)
		}
		versions = append(versions, v)
	}
	return versions, nil
}

func (r *tableReader) close() {
	if r.table != nil {
		_ = r.table.Close() // it was only read
	}
}
