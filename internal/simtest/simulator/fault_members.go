package simulator

import (
	"context"
	"errors"

	"github.com/gantrymq/gantry/internal/admin"
)

func (f *fault) transfer() error {
	to := pick(f.draw, f.machinesBut(f.replica())...)
	f.logf("the transfer to %v: %v", to, f.transferTo(to)) // in a partition it may well be refused
	return nil
}

// replaceDisk brings a node back empty, to take its own place under a new id.
func (f *fault) replaceDisk() error {
	if err := f.awaitHealth(); err != nil {
		return err
	}
	m := f.replica()
	m.discard()
	f.hold()
	if err := f.join(m); err != nil {
		return err
	}
	return f.awaitHealth()
}

// replaceMachine adds a replica and removes another. Some node may lose its power while the new one is being added.
func (f *fault) replaceMachine() error {
	if err := f.awaitHealth(); err != nil {
		return err
	}
	old := f.replica()
	if err := f.join(f.addMachine(old.broker)); err != nil {
		return err
	}
	if f.draw.IntN(2) == 0 {
		if err := f.losePower(); err != nil {
			return err
		}
	}
	if err := f.awaitHealth(); err != nil {
		return err
	}
	defer old.discard()
	return f.remove(old)
}

func (f *fault) remove(m *machine) error {
	f.members.Store(new(f.machinesBut(m)))
	return f.await(m.IP+" is removed", func() error {
		refused := f.machines()[0].operate(func(ctx context.Context, o *admin.Operator) error {
			_, _, err := o.RemoveNode(ctx, admin.Options{}, m.IP)
			return err
		})
		if err := f.health(); err != nil {
			return errors.Join(err, refused)
		}
		return nil
	})
}
