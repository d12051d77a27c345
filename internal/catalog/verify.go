package catalog

import (
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// CheckFormat is [replica.CheckFormat] for a catalog.
func CheckFormat(fsys disk.FS, dir string) error {
	tables := newState(nil).tables
	return replica.CheckFormat(fsys, dir, func(t command.Type, body []byte) error {
		if t == paddingType {
			return nil
		}
		if t != changeType {
			return t.Unknown()
		}
		d := command.NewDecoder(body)
		d.Uint() // the revision
		for d.More() {
			id := byte(d.Uint())
			d.Bytes() // the row's name
			d.Bytes() // the row
			if tables[id] == nil {
				return unknownTable(id)
			}
		}
		return nil
	})
}

// Verify loads and replays, in memory, a catalog whose files are sound, and returns its revision.
// If that fails it adds the fault to the inspection.
func Verify(in *replica.Inspection) (revision uint64, loaded bool) {
	if in.State == nil || len(in.Faults) > 0 {
		return 0, false
	}
	s, err := loadState(func() *statedb.DB { return in.State })
	if err == nil {
		err = in.EachUnapplied(func(commands []byte) error { return s.Apply(0, commands, nil) })
	}
	if err != nil {
		in.Add(replica.StatePart, in.StateDir, err)
	}
	return s.revision, err == nil
}
