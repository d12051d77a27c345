package cluster

import (
	"context"
	"fmt"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// A node that was restored with a broker's data has its own way to join. As an ordinary new replica it would be a
// second leader of that broker.
const joinRestoredPurpose = "joinRestored"

type restoredRequest struct {
	joinRequest
	StandIn peer.ID `json:"standIn"` // whose place the node takes
}

type restoredResponse struct {
	joinResponse
	Refusal string `json:"refusal,omitempty"` // why asking again is of no use
}

// JoinRestored is [Bootstrapper.Join] for a node that has its broker's data from a backup. The cluster must have been
// restored from the same backup, and so have a stand-in for the node.
func (b *Bootstrapper) JoinRestored(ctx context.Context, address string, standIn peer.ID) (Membership, error) {
	own := b.own.Load()
	return b.retry(ctx, "waiting to join", func() (Membership, error) {
		if err := b.checkOtherNode(ctx, address); err != nil {
			return Membership{}, err
		}
		limited, cancel := context.WithTimeout(ctx, joinTimeout)
		defer cancel()
		var w restoredResponse
		id, err := b.network.CallAddress(limited, address, joinRestoredPurpose, restoredRequest{joinRequest{own.Names, own.Reads}, standIn}, &w)
		switch {
		case err != nil:
			return Membership{}, fmt.Errorf("%s: %w", address, err)
		case w.Refusal != "":
			return Membership{}, configErrorf("%s: %s", address, w.Refusal)
		}
		return b.enter(id, address, w.joinResponse), nil
	})
}

func (c *Cluster) admitRestored(_ context.Context, h peer.Hello, request restoredRequest) (restoredResponse, error) {
	if err := checkIsNew(h, c.self, c.isRemoved(h.From)); err != nil {
		return restoredResponse{}, err
	}
	by := meta.Origin{Via: meta.ViaSystem, Address: h.Address}
	row := meta.Node{ID: h.From.String(), Broker: request.Broker, Address: h.Address}
	err := c.cfg.Catalog.AddRestoredNode(by, row, readableVersion(request.Reads), request.StandIn.String())
	if refusal.ReasonOf(err) == refusal.Denied {
		return restoredResponse{Refusal: err.Error()}, nil
	}
	if err != nil {
		return restoredResponse{}, err
	}
	c.reconcileMembers()
	return restoredResponse{joinResponse: joinResponse{
		Cluster: c.cfg.Network.Cluster(), Addresses: c.addressBook.All(), Version: c.cfg.Catalog.Version(), FoundsBroker: true,
	}}, nil
}
