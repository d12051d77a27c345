package statedb

import "bytes"

// writerBytes is how much a [Writer] gathers for one save.
const writerBytes = 8 << 20

// A Writer fills a database with more rows than fit in memory. They are not stored as one checkpoint, so it is
// only for a database that is thrown away if the writing is interrupted.
type Writer struct {
	db    *DB
	rows  [][2][]byte
	bytes int
	err   error
}

// NewWriter returns a writer, which must be flushed.
func NewWriter(db *DB) *Writer { return &Writer{db: db} }

// Set copies a row, or with nil deletes one. An error is kept for [Writer.Flush].
func (w *Writer) Set(key, row []byte) {
	w.rows = append(w.rows, [2][]byte{bytes.Clone(key), bytes.Clone(row)})
	w.bytes += len(key) + len(row) + changeBytes
	if w.bytes >= writerBytes {
		_ = w.Flush() // the next call returns the error again
	}
}

// Flush saves the rows that were set, and returns the first error so far.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.rows) > 0 {
		w.err = w.db.Save(func(b Batch) error {
			for _, r := range w.rows {
				if r[1] == nil {
					b.Delete(r[0])
				} else {
					b.Set(r[0], r[1])
				}
			}
			return nil
		})
	}
	w.rows, w.bytes = nil, 0
	return w.err
}
