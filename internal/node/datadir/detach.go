package datadir

import (
	"errors"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/replica"
)

// detachBroker makes the node the only voter of its broker, with every entry of its log committed. It calls change
// while the broker is open. After a failure it can be called again.
func (d Dir) detachBroker(id Identity, change func(*broker.Broker) error) error {
	if err := replica.MakeSoleVoter(d.replicaConfig(brokerDir, uint64(id.NodeID))); err != nil {
		return err
	}
	b, r, err := OpenBroker(broker.Config{FS: d.FS, Dir: d.Broker(), Now: d.Now, Logger: d.Logger}, id, replica.Peers{Restored: true})
	if err != nil {
		return err
	}
	r.State().StopWaiting() // for disk space, which nothing would free
	return errors.Join(change(b), r.Checkpoint(), b.Close())
}

// detachCatalog is detachBroker for the catalog. mayLackChanges says that another replica, or a broker, may have seen
// changes that this replica has not.
func (d Dir) detachCatalog(id Identity, mayLackChanges bool, change func(*catalog.Catalog) error) error {
	stopped := d.replicaConfig(catalogDir, uint64(id.NodeID))
	if err := replica.MakeSoleVoter(stopped); err != nil {
		return err
	}
	c, err := catalog.Open(catalog.Config{
		FS: d.FS, Dir: d.Catalog(), NodeID: uint64(id.NodeID), NodeName: id.NodeID.String(), Peers: replica.Peers{Restored: true},
		ClusterName: id.ClusterName, BrokerName: id.BrokerName, Now: d.Now, Logger: d.Logger,
	})
	if err != nil {
		return err
	}
	c.Replica().State().StopWaiting()
	if mayLackChanges {
		err = c.SkipLostChanges()
	}
	if err == nil {
		err = change(c)
	}
	err = errors.Join(err, c.Replica().Checkpoint(), c.Close())
	if err != nil || !mayLackChanges {
		return err
	}
	return replica.RestartLog(stopped)
}
