package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica"
)

// StageRepair is [replica.StageRepair] for a catalog. It sets the options' repairer.
func StageRepair(ctx context.Context, cfg Config, in *replica.Inspection, opts replica.RepairOptions) (*replica.StagedRepair, error) {
	m := new(repairedState)
	opts.Repairer = replica.Repairer{
		Machine: func(r *replica.Replica) replica.StateMachine {
			m.state = newState(r.State)
			return m
		},
		Salvage: salvage,
		GiveUp:  m.giveUp,
	}
	staged, err := replica.StageRepair(ctx, cfg.replicaConfig(), in, opts)
	if errors.Is(err, errChangeLost) {
		err = errors.New("the catalog's state and its log are both damaged; give a backup with --backup, or restore one")
	}
	if err != nil || !m.gaveUp {
		return staged, err
	}
	staged.Note(true, "a change is lost. The broker gives back its topics, but check the users, the groups and the policy")
	slices.Sort(m.dropped)
	for _, row := range slices.Compact(m.dropped) {
		staged.Note(true, "dropped a change to %s, which came with or after the lost one", row)
	}
	return staged, nil
}

// A repairedState notes the sound changes that it drops because they share an entry with a lost one, or follow it.
type repairedState struct {
	*state
	gaveUp  bool
	dropped []string // the rows that they wrote
}

// giveUp is [salvage] that goes on without a change that was acknowledged.
func (m *repairedState) giveUp(e replica.DamagedEntry) (replica.Salvaged, error) {
	e.Acknowledged = false
	damaged := slices.Clone(e.Payload)
	result, err := salvage(e)
	if result.Unknown == 0 {
		return result, err
	}
	m.gaveUp = true
	for len(damaged) > 0 {
		t, body, rest, notSound := command.Cut(damaged)
		if notSound != nil {
			rest = damaged[command.DamagedBytes(damaged):]
		} else {
			m.noteDropped(t, body)
		}
		damaged = rest
	}
	return result, err
}

// Apply implements [replica.StateMachine].
func (m *repairedState) Apply(at command.Position, commands []byte, origin replica.Proposal) error {
	before := m.revision
	if err := m.state.Apply(at, commands, origin); err != nil || m.revision != before || m.loaded.rows[paddedKey] == nil {
		return err
	}
	return command.Each(commands, func(t command.Type, body []byte) error {
		m.noteDropped(t, body)
		return nil
	})
}

func (m *repairedState) noteDropped(t command.Type, body []byte) {
	s := newState(nil) // only for the ids of its tables
	kinds := map[byte]string{
		s.topics.id: "topic", s.groups.id: "group", s.users.id: "user", s.policies.id: "policy", s.settings.id: "setting",
		s.retention.id: "retention", s.nodes.id: "node", s.brokers.id: "broker",
	}
	d := command.NewDecoder(body)
	for d.Uint(); isChange(t) && d.More(); d.Bytes() {
		if kind, name := kinds[byte(d.Uint())], d.Text(); kind != "" {
			m.dropped = append(m.dropped, kind+" "+name)
		}
	}
}
