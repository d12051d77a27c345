package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// RecoverOptions say what a cluster has lost.
type RecoverOptions struct {
	// Lost names the nodes that are gone for good, each by its id, a prefix of that, its address or its host.
	Lost []string
	// Catalog allows the catalog to be recovered although other nodes survive, on which it could be recovered too.
	Catalog bool
}

// A pendingRecovery is stored in the identity before any replica is changed. So a recovery that is interrupted is
// finished when the directory is next opened.
type pendingRecovery struct {
	Broker  bool      `json:"broker,omitempty"`
	Catalog bool      `json:"catalog,omitempty"`
	Lost    []peer.ID `json:"lost"`
}

// Recover makes a stopped node the only voter of the Raft groups that have lost their majority, with every entry that
// it has. It changes nothing unless approve, which is given the plan, returns true.
func Recover(ctx context.Context, d Dir, opts RecoverOptions, approve func(*RecoveryPlan) (bool, error)) (err error) {
	d = d.withDefaults()
	if _, err := d.readIdentity(); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a data folder: it has no %s", d.Path, identityFile)
	} else if err != nil {
		return err
	}
	lock, err := d.lock()
	if err != nil {
		return fmt.Errorf("%w; stop it first", err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	id, err := d.readIdentity()
	if isRestorable(err) {
		err = nil // the recovery writes the identity anyway
	}
	if err == nil {
		err = d.checkFormats()
	}
	if err != nil {
		return err
	}
	plan, err := d.planRecovery(ctx, id, opts)
	if err != nil {
		return err
	}
	approved, err := approve(plan)
	if !approved || err != nil {
		return err
	}
	id.Recovering = &pendingRecovery{Broker: plan.Broker.Recovered, Catalog: plan.Catalog.Recovered}
	for _, m := range plan.Removed {
		id.Recovering.Lost = append(id.Recovering.Lost, m.ID)
	}
	if plan.Broker.Recovered {
		id.BrokerRecovery = newID()
	}
	if err := d.WriteIdentity(id); err != nil {
		return err
	}
	return d.finishRecovery(&id)
}

// finishRecovery carries out the recovery that an identity has pending, if there is one.
func (d Dir) finishRecovery(id *Identity) (err error) {
	pending := id.Recovering
	if pending == nil {
		return nil
	}
	if pending.Broker {
		err = d.detachBroker(*id, func(*broker.Broker) error { return nil })
	}
	if err == nil && pending.Catalog {
		var lost []string
		for _, node := range pending.Lost {
			lost = append(lost, node.String())
		}
		err = d.detachCatalog(*id, true, func(c *catalog.Catalog) error {
			return c.RemoveLostNodes(lost, func() string { return newID().String() })
		})
	}
	if err != nil {
		return fmt.Errorf("the recovery is not finished, and goes on when the node is next started: %w", err)
	}
	id.Recovering = nil
	return d.WriteIdentity(*id)
}
