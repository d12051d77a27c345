package datadir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// Verify checks all of a data directory, and changes nothing. Corruption is in the report, and an error means
// that the directory could not be checked.
func Verify(ctx context.Context, d Dir) (*Report, error) {
	d = d.withDefaults()
	if _, err := d.readIdentity(); errors.Is(err, command.ErrNewer) {
		return nil, err
	}
	// A directory that cannot be locked is on a read-only volume, or is a copy that never ran.
	if lockable, _ := disk.Exists(d.FS, d.join(lockFile)); lockable {
		if lock, err := d.lock(); err == nil {
			defer func() { _ = lock.Close() }() // nothing was written
		} else if !errors.As(err, new(*fs.PathError)) {
			return nil, fmt.Errorf("%w; stop it first", err)
		}
	}
	in, err := d.inspect(ctx)
	if err != nil {
		return nil, err
	}
	in.close()
	return in.report, nil
}

var errWrongID = errors.New("its nodeId has changed")

// An inspection is a data directory that has been checked. Its replicas are open for reading.
type inspection struct {
	report          *Report
	id              Identity
	idErr           error
	addressErr      error
	catalog, broker inspectedGroup
	facts           *catalog.Facts // nil if the catalog cannot be read
}

type inspectedGroup struct {
	*replica.Inspection
	name string
	// alone says that no other node has a replica of the group. It is false when in doubt.
	alone bool
}

func (in *inspection) close() {
	for _, g := range []*inspectedGroup{&in.catalog, &in.broker} {
		if g.Inspection != nil {
			g.Close()
			g.Inspection = nil
		}
	}
}

func (d Dir) inspect(ctx context.Context) (_ *inspection, err error) {
	d.FS = disk.ReadOnly(d.FS)
	in := &inspection{catalog: inspectedGroup{name: catalogDir}, broker: inspectedGroup{name: brokerDir}}
	in.id, in.idErr = d.readIdentity()
	in.report = &Report{Data: d.Path, Format: in.id.Format, Corruptions: []Corruption{}}
	if err := in.report.measure(d); err != nil {
		return nil, err
	}
	if err := d.checkFormats(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			in.close()
		}
	}()
	in.catalog.Inspection, err = d.inspectReplica(ctx, in.id, d.Catalog(), in.id.CatalogPeers(nil))
	if err != nil {
		return nil, err
	}
	in.broker.Inspection, err = d.inspectReplica(ctx, in.id, d.Broker(), in.id.BrokerPeers(nil))
	if err != nil {
		return nil, err
	}
	in.facts = catalog.Verify(in.catalog.Inspection, in.id.BrokerName)
	messages, err := store.Examine(ctx, in.broker.Inspection)
	if err != nil {
		return nil, err
	}
	var addresses map[peer.ID]string
	addresses, in.addressErr = d.ReadAddresses()
	inCluster := len(addresses) > 0 || in.addressErr != nil || len(in.id.Founders) > 1 || in.id.Joined || in.id.Forming ||
		in.catalog.Members > 1 || in.broker.Members > 1
	in.findWhoIsAlone(inCluster)
	// An identity without a copy has no checksum, but the state of a node that is alone repeats its id.
	if own := peer.ID(in.broker.Sole); !inCluster && in.idErr == nil && own != 0 && own != in.id.NodeID {
		in.idErr = fmt.Errorf("%w: the broker's state has %s", errWrongID, own)
	}
	in.describe(d, messages)
	return in, nil
}

func (d Dir) inspectReplica(ctx context.Context, id Identity, dir string, peers replica.Peers) (*replica.Inspection, error) {
	peers.Joined = peers.Joined || id.Forming
	return replica.Inspect(ctx, replica.Config{FS: d.FS, Dir: dir, NodeID: uint64(id.NodeID), Peers: peers})
}

// findWhoIsAlone believes each group's own state, and does without that if it is damaged.
func (in *inspection) findWhoIsAlone(inCluster bool) {
	for _, g := range []*inspectedGroup{&in.catalog, &in.broker} {
		g.alone = g.Sole == uint64(in.id.NodeID) && g.Sole != 0 || !inCluster
	}
	if in.broker.Members == 0 && in.facts != nil && len(in.facts.Nodes) > 0 && !in.id.Forming {
		in.broker.alone = !slices.ContainsFunc(in.facts.Nodes, func(n *meta.Node) bool {
			return n.Broker == in.id.BrokerName && n.ID != in.id.NodeID.String()
		}) && slices.ContainsFunc(in.facts.Nodes, func(n *meta.Node) bool { return n.ID == in.id.NodeID.String() })
	}
}

// describe fills in the report.
func (in *inspection) describe(d Dir, messages *store.Examination) {
	r := in.report
	if cause := in.idErr; cause != nil {
		remedy, advice := RestoreBackup, restoreAdvice
		switch {
		case isRestorable(cause):
			remedy, advice = Rebuild, "Run gantry verify --repair, which writes it again from its copy"
		case errors.Is(cause, errWrongID):
			remedy, advice = Rebuild, "Put that id back in the file"
		case !in.broker.alone:
			remedy, advice = Refill, replaceAdvice
		}
		if errors.Is(cause, fs.ErrNotExist) {
			cause = errors.New("the file is missing")
		}
		r.add(Corruption{File: d.join(identityFile)}, cause, remedy, advice)
	}
	if cause := in.addressErr; cause != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](cause); ok {
			cause = syntax
		}
		path := d.join(addressesFile)
		r.add(Corruption{File: path}, cause, Rebuild, "Delete "+path+". The catalog and the other nodes say where they are")
	}
	if f := in.facts; f != nil && f.Complete && in.catalog.alone && messages.CatalogRevision > f.Revision {
		r.add(Corruption{File: d.Catalog()},
			fmt.Errorf("the catalog ends at revision %d, and the broker has seen revision %d", f.Revision, messages.CatalogRevision),
			RestoreBackup, restoreAdvice)
	}
	r.addGroup(in.catalog, nil)
	r.addGroup(in.broker, messages.Losses)
}

// measure counts the files. It fails if this user may not read one, which would otherwise be reported as
// corrupt.
func (r *Report) measure(d Dir) error {
	found := false
	for _, name := range []string{identityFile, addressesFile, catalogDir, brokerDir} {
		err := disk.Walk(d.FS, d.join(name), func(path string, info fs.FileInfo) error {
			found = true
			if info.IsDir() {
				return nil
			}
			r.Files, r.Bytes = r.Files+1, r.Bytes+info.Size()
			file, err := d.FS.Open(path)
			if err != nil {
				return err
			}
			return file.Close()
		})
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w; run this as the folder's owner", err)
		}
	}
	if !found {
		return fmt.Errorf("%s is not a data folder: it has no %s", d.Path, identityFile)
	}
	return nil
}
