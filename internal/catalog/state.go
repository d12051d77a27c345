package catalog

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/meta/rowformat"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// The catalog's main command writes rows, on condition that no other change came
// after the revision at which it was decided. Its body:
//
//	uvarint revision | (uvarint table, bytes name, bytes row)*
//
// A null row deletes. In version 1 a row is JSON. In version 2, which belongs to cluster version 2, a topic,
// a group and a line of the audit log are binary; see package rowformat. In a checkpoint, a row's key is its
// table's byte and then its name, and the row has either form.
var (
	jsonChangeType = command.Type{Kind: 1, Version: 1}
	changeType     = command.Type{Kind: 1, Version: 2}
)

func isChange(t command.Type) bool { return t == changeType || t == jsonChangeType }

var revisionKey = []byte("#revision")

// recentChanges is how many rows back [Catalog.ChangedSince] can see.
const recentChanges = 1 << 15

// unsavedRowBytes is a guess at what a changed row costs beyond its own bytes, in maps and in Pebble, until it is saved.
const unsavedRowBytes = 192

// state is the catalog's state machine.
type state struct {
	mu         sync.RWMutex // guards the fields down to changeKeys, and the tables' rows
	revision   uint64       // counts the changes
	recent     []changedTopic
	recentFrom uint64 // recent has every topic changed after this revision
	tables     map[byte]anyTable
	topics     *table[meta.Topic]
	tombstones *table[tombstone]
	groups     *table[meta.Group]
	settings   *table[string]
	policies   *table[StoredPolicy]
	loaded     *table[string] // what the node's settings last said, to tell when they change; see also [uncheckedKey]
	changes    *table[Event]
	refusals   *table[Event]
	nodes      *table[meta.Node]
	brokers    *table[meta.Broker]
	users      *table[meta.User]
	retention  *table[Retention]
	version    *table[meta.Version]
	index      topicIndex
	awaited    *proposal
	changeKeys []string // oldest first

	db           func() *statedb.DB
	usersVersion atomic.Uint64

	// Used by the replica's goroutine alone.
	unsaved      map[string][]byte // rows by key, nil for those deleted
	unsavedBytes int64
}

type changedTopic struct {
	revision uint64
	name     string
}

func loadState(db func() *statedb.DB) (*state, error) {
	s := newState(db)
	return s, s.Reload()
}

func newState(db func() *statedb.DB) *state {
	s := &state{db: db, tables: map[byte]anyTable{}, unsaved: map[string][]byte{}}
	s.topics = addTable[meta.Topic](s, 't')
	s.tombstones = addTable[tombstone](s, 'd')
	s.groups = addTable[meta.Group](s, 'g')
	s.settings = addTable[string](s, 's')
	s.policies = addTable[StoredPolicy](s, 'p')
	s.loaded = addTable[string](s, 'l')
	s.changes = addTable[Event](s, 'a')
	s.refusals = addTable[Event](s, 'r')
	s.nodes = addTable[meta.Node](s, 'n')
	s.brokers = addTable[meta.Broker](s, 'b')
	s.retention = addTable[Retention](s, 'k')
	s.users = addTable[meta.User](s, 'u')
	s.version = addTable[meta.Version](s, 'v')
	s.users.replaced = func(string, *meta.User, *meta.User) { s.usersVersion.Add(1) }
	s.index = newTopicIndex()
	s.topics.replaced = s.index.replace
	s.changes.replaced = s.noteChange
	return s
}

// Reload implements [replica.StateMachine].
func (s *state) Reload() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.db()
	s.unsaved, s.unsavedBytes = map[string][]byte{}, 0
	if s.awaited != nil {
		s.awaited.outcome <- errUndecided
		s.awaited = nil
	}
	for id, t := range s.tables {
		// Row by row, so that the indexes follow.
		for _, name := range t.names() {
			if err := t.set(name, nil); err != nil {
				return err
			}
		}
		if err := db.ScanTable(id, func(key, row []byte) error { return t.set(string(key[1:]), row) }); err != nil {
			return err
		}
	}
	revision, err := db.Get(revisionKey)
	s.revision, _ = binary.Uvarint(revision)
	s.recent = nil
	s.recentFrom = s.revision
	return err
}

// encodeChange returns a command that every node of a cluster at a version can read.
func encodeChange(version meta.Version, revision uint64, writes []write) ([]byte, error) {
	t := jsonChangeType
	if version >= meta.Version2 {
		t = changeType
	}
	body := binary.AppendUvarint(nil, revision)
	for _, w := range writes {
		var row []byte
		var err error
		switch {
		case w.row == nil:
		case t == changeType && rowformat.HasNumbers(reflect.TypeOf(w.row)):
			row, err = rowformat.Append(make([]byte, 0, 256), w.row)
		default:
			row, err = json.Marshal(w.row)
		}
		if err != nil {
			return nil, err
		}
		body = binary.AppendUvarint(body, uint64(w.table))
		body = command.AppendBytes(command.AppendString(body, w.name), row)
	}
	return command.Append(nil, t, body), nil
}

// Apply implements [replica.StateMachine].
func (s *state) Apply(_ command.Position, commands []byte, _ replica.Proposal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.resolveProposal(commands)
	for len(commands) > 0 {
		t, body, rest, err := command.Cut(commands)
		if err != nil {
			return err
		}
		if t == paddingType {
			return s.applyPadding()
		}
		if !isChange(t) {
			return t.Unknown()
		}
		commands = rest
		d := command.NewDecoder(body)
		if d.Uint() != s.revision {
			return nil // an entry holds one series, so the rest came too late as well
		}
		if err := s.applyChange(&d); err != nil {
			return err
		}
	}
	return nil
}

func (s *state) applyChange(d *command.Decoder) error {
	s.revision++
	s.unsaved[string(revisionKey)] = binary.AppendUvarint(nil, s.revision)
	for d.More() {
		id := byte(d.Uint())
		name := d.Text()
		row := slices.Clone(d.Bytes())
		t, known := s.tables[id]
		if !known {
			return unknownTable(id)
		}
		if err := t.set(name, row); err != nil {
			return err
		}
		s.unsaved[string([]byte{id})+name] = row
		s.unsavedBytes += int64(len(name)+len(row)) + unsavedRowBytes
		if id == s.topics.id {
			s.recent = append(s.recent, changedTopic{s.revision, name})
		}
	}
	if excess := len(s.recent) - recentChanges; excess > 0 {
		s.recentFrom = s.recent[excess-1].revision
		s.recent = s.recent[excess:]
	}
	return d.Finish()
}

func unknownTable(id byte) error { return fmt.Errorf("unknown table %q: %w", id, command.ErrNewer) }

// UnsavedBytes implements [replica.StateMachine].
func (s *state) UnsavedBytes() int64 { return s.unsavedBytes }

// Capture implements [replica.StateMachine]. The first checkpoint at cluster version 2 also rewrites the rows that
// were saved as JSON.
func (s *state) Capture() replica.Checkpoint {
	captured := checkpoint{rows: s.unsaved}
	s.unsaved, s.unsavedBytes = map[string][]byte{}, 0
	if s.clusterVersion() >= meta.Version2 {
		for _, t := range s.tables {
			if rewrite := t.captureRewrite(); rewrite != nil {
				captured.rewrites = append(captured.rewrites, rewrite)
			}
		}
	}
	return captured
}

type checkpoint struct {
	rows     map[string][]byte // by key, nil for those deleted
	rewrites []func(statedb.Batch) error
}

func (c checkpoint) Write(b statedb.Batch) error {
	for key, row := range c.rows {
		if row == nil {
			b.Delete([]byte(key))
		} else {
			b.Set([]byte(key), row)
		}
	}
	for _, rewrite := range c.rewrites {
		if err := rewrite(b); err != nil {
			return err
		}
	}
	return nil
}

func (checkpoint) Saved() {}
