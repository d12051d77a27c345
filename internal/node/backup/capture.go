package backup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// quorumTimeout outlasts an election.
const quorumTimeout = 3 * time.Second

// A capture is a replica as it was at one moment, which its node keeps until the capture is closed.
type capture struct {
	description
	broker string // empty for the catalog

	// One of these is set.
	local  *replica.Backup
	remote net.Conn
}

// A description is what a node says of a capture.
type description struct {
	replicaInfo
	// Behind is why the node cannot tell whether it has all that was acknowledged, or is empty if it has.
	Behind  string `json:"behind,omitempty"`
	Corrupt bool   `json:"damaged,omitempty"` // as far as the node knows
}

func (c *capture) close() {
	if c.local != nil {
		c.local.Close()
	} else {
		_ = c.remote.Close() // all that matters has been read
	}
}

// send writes the part of each chunk, and may be called once.
func (c *capture) send(ctx context.Context, o order, write replica.PartWriter) error {
	if c.local == nil {
		return relayChunks(ctx, c.remote, o, write)
	}
	p, err := newPacker(o)
	if err != nil {
		return err
	}
	err = c.local.WriteChunks(func(t command.Type, content []byte) error {
		return write(chunkPart, p.pack(t, content))
	}, o.AllowCorruption)
	return adviseOnCorruption(err, o.AllowCorruption)
}

func adviseOnCorruption(err error, allowed bool) error {
	if errors.As(err, new(*commitlog.CorruptionError)) && !allowed {
		return fmt.Errorf("%w. gantry verify says what is lost, and --allow-damage copies what a node can start with", err)
	}
	return err
}

// catchUp returns once a replica has all that was acknowledged before the call.
func catchUp(ctx context.Context, r *replica.Replica) error {
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	return r.ReadBarrier(ctx)
}

// captureOwnBroker captures this node's replica of its broker.
func (s *Service) captureOwnBroker(ctx context.Context) (*capture, error) {
	behind := catchUp(ctx, s.cfg.BrokerReplica)
	leader, notLeading := s.cfg.Broker.Leader()
	if behind == nil && notLeading == nil {
		_ = leader.Groups.FlushOffsets() // or else the latest commits are lost, as in a crash
	}
	return s.captureLocal(s.cfg.BrokerReplica, s.cfg.Catalog.BrokerName(), behind)
}

// captureLocal captures one of this node's replicas, given why it could not catch up, or nil.
func (s *Service) captureLocal(r *replica.Replica, broker string, behind error) (*capture, error) {
	pinned, err := r.Backup(behind != nil)
	if err != nil {
		return nil, err
	}
	c := &capture{broker: broker, local: pinned}
	c.Node, c.Layout, c.Corrupt = s.cfg.Network.ID(), pinned.Layout(), r.Corruption() != nil
	if behind != nil {
		c.Behind = behind.Error()
	}
	return c, nil
}

// isBetterThan reports whether a capture of a broker is to be preferred to another, which may be nil.
func (c *capture) isBetterThan(other *capture) bool {
	switch {
	case other == nil:
		return true
	case (c.Behind == "") != (other.Behind == ""):
		return c.Behind == ""
	case c.Behind == "":
		return other.Corrupt && !c.Corrupt
	}
	return c.LastTerm > other.LastTerm || c.LastTerm == other.LastTerm && c.LastIndex > other.LastIndex
}
