package catalog

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
)

// paddingType fills an entry that may be a torn write. Its body is zeros. It belongs to cluster version 2.
var paddingType = command.Type{Kind: 2, Version: 1}

// paddedKey names the row that has the revision before the first padding, until [Catalog.AdoptAfterPadding].
const paddedKey = "padded-after"

var errChangeLost = errors.New("a change to the catalog was acknowledged and is now damaged beyond one byte; " +
	"starting without it could bring back a deleted user or lose a topic, so run gantry verify --repair")

// salvage implements [replica.Config.Salvage]. An entry is a series of changes that apply all together or not at all.
func salvage(e replica.DamagedEntry) (replica.Salvaged, error) {
	switch {
	case restoreChanges(e.Payload):
		return replica.Salvaged{}, nil
	case e.Acknowledged:
		return replica.Salvaged{}, errChangeLost
	}
	clear(e.Payload)
	copy(e.Payload, command.Begin(nil, paddingType))
	command.End(e.Payload)
	return replica.Salvaged{Unknown: int64(len(e.Payload))}, nil
}

// restoreChanges mends each command of which one byte has changed, and reports whether all are now sound.
func restoreChanges(payload []byte) bool {
	for len(payload) > 0 {
		_, _, rest, err := command.Cut(payload)
		if err != nil {
			original := command.GuessOriginal(payload[:command.DamagedBytes(payload)])
			if !plausible(original) {
				return false
			}
			rest = payload[copy(payload, original):]
		}
		payload = rest
	}
	return true
}

// plausible reports whether a guessed command is well formed. Damage that only passes for one byte seldom leaves rows
// that can be read.
func plausible(guess []byte) bool {
	t, body, _, err := command.Cut(guess)
	if err != nil || !isChange(t) {
		return err == nil && t == paddingType
	}
	d := command.NewDecoder(body)
	d.Uint() // the revision
	return newState(nil).applyChange(&d) == nil
}

// applyPadding leaves the revision as it is, so any change that was decided after the padded one is dropped too.
func (s *state) applyPadding() error {
	if s.loaded.rows[paddedKey] != nil {
		return nil
	}
	row := strconv.AppendQuote(nil, strconv.FormatUint(s.revision, 10))
	s.unsaved[string([]byte{s.loaded.id})+paddedKey] = row
	return s.loaded.set(paddedKey, row)
}

// AdoptAfterPadding is for a padded entry that was no torn write after all, so that this node's broker has
// followed it. It takes the topics of the lost changes from the broker, and moves the revision past their ids.
// followed returns the broker's revision and topics. It must be called before the broker follows the catalog.
func (c *Catalog) AdoptAfterPadding(followed func(broker string) (uint64, []BrokerTopic)) error {
	row := lookup(c.state, c.state.loaded, paddedKey)
	if row == nil || !c.IsLeader() {
		return nil
	}
	padded, err := strconv.ParseUint(*row, 10, 64)
	if err != nil {
		return err
	}
	revision, held := followed(c.cfg.BrokerName)
	for i, t := range held {
		if t.Revision > padded {
			c.cfg.Logger.Warn("the catalog lost a change to a topic, and takes its queues and retention from the broker", "topic", t.Name)
			held[i].Revision = max(t.Revision, c.Revision()+1) // starting may have used the lost revisions again
		}
	}
	if err := c.adoptBrokerTopics(revision, held); err != nil {
		return err
	}
	return c.change(func(uint64) ([]write, error) { return []write{c.state.loaded.remove(paddedKey)}, nil })
}

// adoptBrokerTopics makes up for the changes that the broker has followed and the catalog has lost. Following the
// catalog as it is would delete the topics of those changes, and give their ids to other topics.
func (c *Catalog) adoptBrokerTopics(followed uint64, held []BrokerTopic) error {
	known := c.Revision()
	var changes []func(revision uint64) []write
	for _, h := range held {
		followed = max(followed, h.Revision)
		if h.Revision <= known {
			continue
		}
		changes = append(changes, func(revision uint64) []write {
			t := &meta.Topic{ID: h.ID, Name: h.Name, CreatedAt: c.now(), CreatedBy: meta.Origin{Via: meta.ViaSystem}}
			before := c.Topic(h.Name)
			if p, placed := before.On(h.Broker); before != nil && (!placed || cmp.Or(p.ID, before.ID) == h.ID) {
				t = before
			} else {
				before = nil
			}
			t = t.WithPlacement(h.Placement)
			t.Retention = h.Retention
			return c.topicWrites(revision, h.Name, &Outcome{Action: UpdateTopic, Before: before, After: t})
		})
	}
	// Empty changes bring the revision up to the broker's.
	skipped := slices.Repeat([]func(uint64) []write{func(uint64) []write { return nil }}, int(max(followed, known)-known))
	return c.changeEach(append(skipped, changes...))
}
