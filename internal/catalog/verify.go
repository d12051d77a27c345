package catalog

import (
	"cmp"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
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
		if !isChange(t) {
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

// Facts is what a catalog that is not open says.
type Facts struct {
	// Complete says that it has every change that its node's broker can have followed, up to Revision.
	Complete bool
	Revision uint64
	Nodes    []*meta.Node // that are not removed
	// TopicNames is by the id that a topic has on a broker.
	TopicNames map[message.TopicID]string
}

// Verify loads and replays a catalog in memory, and returns nil if it cannot. If the catalog's files are sound, it then
// adds the fault to the inspection.
func Verify(in *replica.Inspection, broker string) *Facts {
	if in.State == nil || in.Has(replica.StatePart) {
		return nil
	}
	s, err := loadState(func() *statedb.DB { return in.State })
	if err == nil {
		err = in.EachUnapplied(func(commands []byte) error { return s.Apply(0, commands, nil) })
	}
	if err != nil {
		if len(in.Faults) == 0 {
			in.Add(replica.StatePart, in.StateDir, err)
		}
		return nil
	}
	f := &Facts{
		Complete: !in.Has(replica.LogPart) && s.loaded.rows[paddedKey] == nil, Revision: s.revision,
		Nodes: slices.DeleteFunc(list(s, s.nodes), func(n *meta.Node) bool { return n.Removed }), TopicNames: map[message.TopicID]string{},
	}
	for _, t := range list(s, s.topics) {
		if p, placed := t.On(broker); placed {
			f.TopicNames[cmp.Or(p.ID, t.ID)] = t.Name
		}
	}
	return f
}
