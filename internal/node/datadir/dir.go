// Package datadir is a node's data directory as a whole: its layout, lock, identity and format,
// and restoring it, recovering it and verifying it.
package datadir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/store"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// A data directory holds
//
//	LOCK       held while a node runs
//	node.json  its identity
//	peers.json where the other nodes last were, if there are any
//	reserve    space that is given back when the disk is full
//	catalog/   the catalog's Raft group, and a copy of the identity
//	broker/    the broker's Raft group
//	restoring/ a data directory in the making, while a backup is being restored
//	repairing/ a backup that is unpacked for a repair
const (
	lockFile      = "LOCK"
	identityFile  = "node.json"
	addressesFile = "peers.json"
	catalogDir    = "catalog"
	brokerDir     = "broker"
	restoringDir  = "restoring"
	repairingDir  = "repairing"

	// LatestFormat is the newest format that this build reads. A directory has its cluster's version as its format.
	LatestFormat = int(meta.LatestVersion)
)

// A Dir is where a node's data is.
type Dir struct {
	Path string
	// [Restore] and [Verify] take a nil for the real disk, the real clock and [slog.Default].
	FS     disk.FS
	Now    func() time.Time
	Logger *slog.Logger
}

func (d Dir) withDefaults() Dir {
	d.Logger = cmp.Or(d.Logger, slog.Default())
	if d.FS == nil {
		d.FS = disk.OS
	}
	if d.Now == nil {
		d.Now = time.Now
	}
	return d
}

// Catalog returns the directory of the catalog's replica.
func (d Dir) Catalog() string { return d.join(catalogDir) }

// Broker returns the directory of the broker's replica.
func (d Dir) Broker() string { return d.join(brokerDir) }

func (d Dir) join(name string) string { return filepath.Join(d.Path, name) }

// ErrNoPath is the error for a [Dir] without a path.
var ErrNoPath = errors.New("no data folder is set")

// A Setup describes the node that opens a directory.
type Setup struct {
	// The names are stored in a new directory, and must match those of an existing one.
	ClusterName, BrokerName string
	// Format is given to a new directory whose node founds its cluster alone.
	Format meta.Version
	// WithPeers is set if the node is to found its cluster with others, or to join one.
	WithPeers bool
}

// The names are also those of system topics, one of them with a suffix.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)

// CheckName returns an error unless name can be that of a cluster or a broker.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q cannot name a cluster or a broker: use up to 100 ASCII letters, digits, _, - and dots", name)
	}
	return nil
}

// Open locks the data directory, setting it up if it is new.
func (d Dir) Open(s Setup) (Identity, io.Closer, error) {
	if err := disk.MakeDir(d.FS, d.Path); err != nil {
		return Identity{}, nil, fmt.Errorf("creating the data folder: %w", err)
	}
	// A directory of a newer format is left untouched: not even a lock file is made.
	if _, err := d.readIdentity(); errors.Is(err, command.ErrNewer) {
		return Identity{}, nil, err
	}
	lock, err := d.lock()
	if err != nil {
		return Identity{}, nil, err
	}
	id, err := d.readIdentity()
	var damage error
	switch {
	case errors.Is(err, fs.ErrNotExist):
		id, err = d.create(s)
	case err != nil && !isRestorable(err):
	case id.ClusterName != s.ClusterName || id.BrokerName != s.BrokerName:
		// Clients know their queues, and so their offsets, by the broker's name.
		err = fmt.Errorf("%s belongs to another broker; start it with --cluster-name %s --broker-name %s", d.Path, id.ClusterName, id.BrokerName)
	default:
		damage, err = err, d.checkFormats()
	}
	if err == nil {
		d.mendIdentity(id, damage)
		err = d.finishRecovery(&id)
	}
	if err != nil {
		return id, nil, errors.Join(err, lock.Close())
	}
	_ = d.FS.RemoveAll(d.join(repairingDir)) // an interrupted repair left it, and it only takes space
	d.makePrivate()
	return id, lock, nil
}

func (d Dir) lock() (io.Closer, error) {
	lock, err := d.FS.Lock(d.join(lockFile))
	if errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("the data folder cannot be written: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the data folder %s is in use by another Gantry (%w)", d.Path, err)
	}
	return lock, nil
}

// makePrivate takes other users' access away from files that were made by hand, or copied. A directory that also
// holds other things, such as /tmp, keeps its own mode.
func (d Dir) makePrivate() {
	names, err := d.FS.List(d.Path)
	shared := false
	for _, name := range names {
		switch strings.TrimSuffix(name, disk.StagedSuffix) {
		case lockFile, identityFile, addressesFile, reserveFile, catalogDir, brokerDir:
			err = errors.Join(err, disk.Walk(d.FS, d.join(name), func(path string, info fs.FileInfo) error {
				return disk.MakePrivate(d.FS, path, info)
			}))
		case disk.LostAndFound, peer.SecretFile: // neither is a sign of other uses, and neither is Gantry's to change
		default:
			shared = true
		}
	}
	if info, statErr := d.FS.Stat(d.Path); statErr == nil && !shared {
		err = errors.Join(err, disk.MakePrivate(d.FS, d.Path, info))
	}
	if err != nil {
		d.Logger.Warn("other users may be able to read the data folder", "error", err)
	}
}

func errNewerFormat(what string, format int) error {
	return needsNewer(fmt.Errorf("%s has format %d and this Gantry reads up to format %d: %w", what, format, LatestFormat, command.ErrNewer))
}

func needsNewer(err error) error {
	return fmt.Errorf("%w. Nothing was changed; use a newer Gantry", err)
}

// checkFormats looks at both replicas before either is opened, since opening writes.
func (d Dir) checkFormats() error {
	err := cmp.Or(
		catalog.CheckFormat(d.FS, d.Catalog()),
		store.CheckFormat(d.FS, d.Broker()),
	)
	if err != nil {
		return needsNewer(err)
	}
	return nil
}

func (d Dir) halfRestored() bool {
	found, _ := disk.Exists(d.FS, d.join(restoringDir))
	return found
}

func (d Dir) create(s Setup) (Identity, error) {
	id := Identity{Format: int(s.Format), NodeID: newID(), ClusterName: s.ClusterName, BrokerName: s.BrokerName}
	if d.halfRestored() {
		return id, fmt.Errorf("a restore into %s was interrupted; run gantry restore again, or empty the folder", d.Path)
	}
	id.Forming = s.WithPeers
	if id.Forming {
		id.Format = int(meta.Version1) // until its cluster says otherwise
	} else {
		id.ClusterID = newID()
	}
	err := errors.Join(
		catalog.Create(d.FS, d.Catalog()),
		broker.Create(d.FS, d.Broker()),
	)
	if err != nil {
		return id, fmt.Errorf("%s has no %s and cannot be set up afresh: %w; gantry verify says what to do", d.Path, identityFile, err)
	}
	return id, d.WriteIdentity(id)
}

func (d Dir) writeJSON(name string, content any) error {
	data, err := json.MarshalIndent(content, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(d.FS, d.join(name), append(data, '\n'))
}

// ReadAddresses returns where the other nodes last were, or nil if there were none.
func (d Dir) ReadAddresses() (addresses map[peer.ID]string, err error) {
	path := d.join(addressesFile)
	data, err := disk.ReadFile(d.FS, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &addresses); err != nil {
		return nil, fmt.Errorf("damage in %s: %w; it can be deleted, since the other nodes will say where they are", path, err)
	}
	return addresses, nil
}

// WriteAddresses replaces the stored addresses of the other nodes.
func (d Dir) WriteAddresses(addresses map[peer.ID]string) error {
	return d.writeJSON(addressesFile, addresses)
}
