package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"reflect"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// An Identity is the content of node.json. It is written last when a directory is set up, again once a node that
// started with others has its cluster, and when the format is raised. Addresses are no part of it.
type Identity struct {
	Format      int     `json:"format"`
	NodeID      peer.ID `json:"nodeId"`
	ClusterID   peer.ID `json:"clusterId"`
	ClusterName string  `json:"clusterName"`
	BrokerName  string  `json:"brokerName"`

	// With none of these, the node founded its cluster alone.
	Forming  bool      `json:"forming,omitempty"` // it has no cluster yet
	Founders []peer.ID `json:"founders,omitempty"`
	Joined   bool      `json:"joined,omitempty"`
	// FoundedBroker is set if the node joined the cluster as the first replica of its broker.
	FoundedBroker bool `json:"foundedBroker,omitempty"`

	// StandIn is set until a node that was restored with a broker's data has joined. It is the id whose place it takes.
	StandIn peer.ID `json:"standIn,omitempty"`
	// BrokerRecovery identifies the last time that [Recover] made the node the only voter of its broker.
	BrokerRecovery peer.ID          `json:"brokerRecovery,omitempty"`
	Recovering     *pendingRecovery `json:"recovering,omitempty"`
}

// newID stays clear of 0 and of the largest numbers, which Raft reserves.
func newID() peer.ID { return peer.ID(rand.Uint64()>>1 | 1) }

// identityCopyFile lies in the catalog's directory. It is one command, so unlike node.json it has a checksum.
const identityCopyFile = "identity"

var (
	identityCopyType   = command.Type{Kind: 'I', Version: 1}
	errIdentityDiffers = errors.New("it differs from its copy, whose checksum is right")
)

// readIdentity reads node.json. If only that file is damaged or missing, the error is a [restorableError], and the
// identity is that of the copy.
func (d Dir) readIdentity() (Identity, error) {
	id, err := d.readIdentityFile()
	copied, sound := d.readIdentityCopy()
	switch {
	case !sound || errors.Is(err, fs.ErrPermission) || err != nil && d.halfRestored():
		return id, err
	case errors.Is(err, command.ErrNewer) && copied.Format <= LatestFormat:
		return id, fmt.Errorf("%w. If none has run here, %s is damaged: delete it, and run gantry verify --repair", err, identityFile)
	case errors.Is(err, command.ErrNewer):
		return id, err
	case err == nil && reflect.DeepEqual(id, copied):
		return id, nil
	case err == nil:
		err = fmt.Errorf("damage in %s: %w", d.join(identityFile), errIdentityDiffers)
	}
	return copied, restorableError{err}
}

type restorableError struct{ error }

func (e restorableError) Unwrap() error { return e.error }

func isRestorable(err error) bool { return errors.As(err, new(restorableError)) }

func (d Dir) readIdentityFile() (id Identity, err error) {
	path := d.join(identityFile)
	data, err := disk.ReadFile(d.FS, path)
	if err != nil {
		return id, err
	}
	switch err := json.Unmarshal(data, &id); {
	case id.Format > LatestFormat:
		return id, errNewerFormat(d.Path, id.Format)
	case err != nil:
		return id, fmt.Errorf("damage in %s: %w", path, err)
	case id.Format < 1 || id.NodeID == 0 || id.ClusterID == 0 && !id.Forming:
		return id, fmt.Errorf("damage in %s: its format or an id is missing", path)
	case !namePattern.MatchString(id.ClusterName) || !namePattern.MatchString(id.BrokerName):
		return id, fmt.Errorf("damage in %s: a name is missing or not valid", path)
	}
	return id, nil
}

func (d Dir) readIdentityCopy() (id Identity, sound bool) {
	data, _ := disk.ReadFile(d.FS, filepath.Join(d.Catalog(), identityCopyFile)) // no data is no command
	t, body, _, err := command.Cut(data)
	return id, err == nil && t == identityCopyType && json.Unmarshal(body, &id) == nil
}

// WriteIdentity replaces node.json. The copy goes first, since it is believed where the two differ.
func (d Dir) WriteIdentity(id Identity) error {
	if err := d.writeIdentityCopy(id); err != nil {
		return err
	}
	return d.writeJSON(identityFile, id)
}

// writeIdentityCopy leaves out a node that has no cluster yet. The last release may be the one to find it a cluster,
// and would not update the copy.
func (d Dir) writeIdentityCopy(id Identity) error {
	encoded, err := json.Marshal(id)
	if err != nil || id.Forming {
		return err
	}
	return disk.WriteFile(d.FS, filepath.Join(d.Catalog(), identityCopyFile), command.Append(nil, identityCopyType, encoded))
}

// mendIdentity writes again whichever of node.json and its copy is damaged. A start can do with one, so it goes on
// if the disk is full.
func (d Dir) mendIdentity(id Identity, damage error) {
	var err error
	if damage != nil {
		d.Logger.Warn("writing the node's identity again from its copy", "cause", damage)
		err = d.writeJSON(identityFile, id)
	} else if _, sound := d.readIdentityCopy(); !sound {
		err = d.writeIdentityCopy(id)
	}
	if err != nil {
		d.Logger.Warn("the node's identity is stored only once for now", "error", err)
	}
}

// CatalogPeers returns how the catalog's replica comes by its first members.
func (id *Identity) CatalogPeers(transport replica.Transport) replica.Peers {
	p := replica.Peers{Joined: id.Joined, Transport: transport, OldFormat: id.Format == 1}
	for _, founder := range id.Founders {
		p.Founders = append(p.Founders, uint64(founder))
	}
	return p
}

// BrokerPeers returns how the broker's replica comes by its first members.
func (id *Identity) BrokerPeers(transport replica.Transport) replica.Peers {
	if id.FoundedBroker {
		return replica.Peers{Transport: transport, OldFormat: id.Format == 1}
	}
	return id.CatalogPeers(transport)
}
