package catalog

import (
	"maps"
	"reflect"
	"slices"

	"github.com/gantrymq/gantry/internal/meta/rowformat"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A table is one kind of row. A row is never changed, only replaced, so it can
// be handed out and read without the lock.
type table[Row any] struct {
	id   byte
	rows map[string]*Row
	// replaced, if set, keeps an index up to date. Either row may be nil.
	replaced func(name string, old, row *Row)

	decoder rowformat.Decoder
	binary  bool // its rows have a binary form
	anyJSON bool // some of them may be saved as JSON all the same
}

type anyTable interface {
	set(name string, row []byte) error
	has(name string) bool
	names() []string
	captureRewrite() func(statedb.Batch) error
}

func addTable[Row any](s *state, id byte) *table[Row] {
	t := &table[Row]{id: id, rows: map[string]*Row{}, binary: rowformat.HasNumbers(reflect.TypeFor[Row]())}
	s.tables[id] = t
	return t
}

func (t *table[Row]) set(name string, encoded []byte) error {
	old := t.rows[name]
	var row *Row
	if encoded == nil {
		delete(t.rows, name)
	} else {
		row = new(Row)
		if err := t.decoder.Decode(encoded, row); err != nil {
			return err
		}
		t.rows[name] = row
		t.anyJSON = t.anyJSON || t.binary && !rowformat.IsBinary(encoded)
	}
	if t.replaced != nil {
		t.replaced(name, old, row)
	}
	return nil
}

// captureRewrite returns what saves all rows in binary, or nil if they are so already or stay JSON.
func (t *table[Row]) captureRewrite() func(statedb.Batch) error {
	if !t.anyJSON {
		return nil
	}
	t.anyJSON = false
	rows := maps.Clone(t.rows)
	return func(b statedb.Batch) (err error) {
		var encoded []byte
		for name, row := range rows {
			if encoded, err = rowformat.Append(encoded[:0], row); err != nil {
				return err
			}
			b.Set(append([]byte{t.id}, name...), encoded)
		}
		return nil
	}
}

func (t *table[Row]) has(name string) bool { return t.rows[name] != nil }

func (t *table[Row]) names() []string { return slices.Collect(maps.Keys(t.rows)) }

// A write is one row of a change.
type write struct {
	table byte
	name  string
	row   any // nil deletes
}

func (t *table[Row]) put(name string, row *Row) write { return write{t.id, name, row} }

func (t *table[Row]) remove(name string) write { return write{t.id, name, nil} }

func lookup[Row any](s *state, t *table[Row], name string) *Row {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return t.rows[name]
}

func count[Row any](s *state, t *table[Row]) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(t.rows)
}

func snapshot[Row any](s *state, t *table[Row]) map[string]*Row {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(t.rows)
}

// list returns a table's rows in the order of their names.
func list[Row any](s *state, t *table[Row]) []*Row {
	byName := snapshot(s, t)
	rows := make([]*Row, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		rows = append(rows, byName[name])
	}
	return rows
}

func unsorted[Row any](s *state, t *table[Row]) []*Row {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.AppendSeq(make([]*Row, 0, len(t.rows)), maps.Values(t.rows))
}
