package admin

import (
	"context"
	"io"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/cluster"
)

// ClusterStatus fetches a report from every node. Any user may ask, since every client is told the nodes.
// The warnings are those of [Operator.Retention], if the caller may see that.
func (o *Operator) ClusterStatus(ctx context.Context) (status cluster.Status, warnings []string, _ error) {
	if err := o.caller.Check(auth.AnyUser, ""); err != nil {
		return status, nil, err
	}
	status = o.cfg.Cluster.Status(ctx)
	if o.caller.May(auth.Observe, "") {
		warnings = o.retentionStatus(ctx).Warnings
	}
	return status, warnings, nil
}

// RemoveNode takes a node out of the cluster permanently; see [cluster.Cluster.Remove].
func (o *Operator) RemoveNode(ctx context.Context, opts Options, name string) (n *cluster.Node, done bool, _ error) {
	req, err := o.begin(ctx, opts, auth.Administer, "")
	if err != nil {
		return nil, false, err
	}
	return o.cfg.Cluster.Remove(ctx, req, name)
}

// TransferLeadership makes another node its broker's leader; see [cluster.Cluster.Transfer].
func (o *Operator) TransferLeadership(ctx context.Context, opts Options, broker, node string) (to *cluster.Node, changed bool, _ error) {
	req, err := o.begin(ctx, opts, auth.Administer, "")
	if err != nil {
		return nil, false, err
	}
	return o.cfg.Cluster.Transfer(ctx, req, broker, node)
}

// AdvertiseWrites has this node's routes show a broker as writable or as read-only, and returns how many topics it has.
func (o *Operator) AdvertiseWrites(broker string, writable bool) (topics int, _ error) {
	if err := o.caller.Check(auth.Administer, ""); err != nil {
		return 0, err
	}
	return o.router.AdvertiseWrites(o.caller.Origin, broker, writable)
}

// BackUp fixes what a backup of the cluster will hold. The function that it returns must be called once.
func (o *Operator) BackUp(ctx context.Context, opts api.BackupOptions) (write func(io.Writer) error, _ error) {
	if err := o.caller.Check(auth.Administer, ""); err != nil {
		return nil, err
	}
	return o.cfg.Backup(ctx, o.caller.Origin, opts)
}
