package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node/backup"
)

// RestoreOptions say what to make of a backup that holds several brokers.
type RestoreOptions struct {
	// Broker is the one to restore. By default it is the backup's first.
	Broker string
	// Alone makes a cluster of that broker only.
	Alone bool
}

// Restored describes a backup that has been restored. BrokerName is the broker that was, and OtherBrokers those
// that the new cluster lacks.
type Restored struct {
	backup.Header
	// Joins names the broker whose node this one must join, unless this one has the catalog.
	Joins string `json:"joins,omitempty"`
	// Awaited names the brokers that are to be restored elsewhere, and to join this node.
	Awaited []string `json:"awaitedBrokers,omitempty"`
	// Emptied names the topics that were on other brokers only, and are back without messages.
	Emptied []string `json:"emptiedTopics,omitempty"`
}

func planRestore(h backup.Header, opts RestoreOptions) (Restored, error) {
	r := Restored{Header: h}
	r.BrokerName = cmp.Or(opts.Broker, h.BrokerName)
	others := slices.DeleteFunc(slices.Clone(h.Brokers), func(name string) bool { return name == r.BrokerName })
	switch {
	case opts.Alone:
		r.OtherBrokers = slices.Concat(h.OtherBrokers, others)
	case r.BrokerName == h.BrokerName:
		r.Awaited = others
	default:
		r.Joins = h.BrokerName
	}
	if h.Format > LatestFormat {
		return r, errNewerFormat("the backup", h.Format)
	}
	return r, cmp.Or(h.CheckHolds(r.BrokerName), CheckName(r.ClusterName), CheckName(r.BrokerName))
}

// Restore makes the data directory of one broker from a backup. The node is a new one, of a new cluster, so no node of
// the old cluster takes it for a member. The backup's first broker gets the catalog, and the others' nodes join it.
func Restore(d Dir, source *backup.Reader, opts RestoreOptions) (r Restored, err error) {
	d = d.withDefaults()
	r, err = planRestore(source.Header, opts)
	if err != nil {
		return r, err
	}
	if d.Path == "" {
		return r, ErrNoPath
	}
	leave, err := d.claimEmpty()
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, leave(err == nil)) }()

	staging := d
	staging.Path = d.join(restoringDir)
	if err := staging.rebuild(source, &r); err != nil {
		return r, err
	}
	// The identity comes last, and makes it a data directory.
	for _, name := range []string{catalogDir, brokerDir, identityFile} {
		if err := d.FS.Rename(staging.join(name), d.join(name)); err != nil {
			return r, err
		}
		if err := disk.SyncDir(d.FS, d.Path); err != nil {
			return r, err
		}
	}
	return r, errors.Join(d.FS.RemoveAll(staging.Path), disk.SyncDir(d.FS, d.Path))
}

// rebuild unpacks a backup, replays its logs, and detaches them from their cluster.
func (d Dir) rebuild(source *backup.Reader, r *Restored) error {
	if err := Unpack(d, source, r.BrokerName); err != nil {
		return err
	}
	id := Identity{Format: LatestFormat, NodeID: newID(), ClusterName: r.ClusterName, BrokerName: r.BrokerName}
	if err := d.detachBroker(id, (*broker.Broker).PauseForRestore); err != nil {
		return err
	}
	var err error
	if r.Joins == "" {
		id.ClusterID = newID()
		err = d.restoreCatalog(id, r)
	} else {
		id.Forming, id.StandIn = true, r.StandIn(r.BrokerName)
		err = errors.Join(d.FS.RemoveAll(d.Catalog()), catalog.Create(d.FS, d.Catalog()))
	}
	if err != nil {
		return err
	}
	return d.WriteIdentity(id)
}

func (d Dir) restoreCatalog(id Identity, r *Restored) error {
	standIns := map[string]string{}
	for _, name := range r.Awaited {
		standIns[name] = r.StandIn(name).String()
	}
	note := "from a backup of " + r.TakenAt.Format(time.RFC3339)
	if len(r.OtherBrokers) > 0 {
		note += ", without " + human.ListSome(r.OtherBrokers)
	}
	return d.detachCatalog(id, r.WithoutMajority, func(c *catalog.Catalog) (err error) {
		r.Emptied, err = c.BeginRestoredCluster(standIns, note)
		if err != nil {
			return err
		}
		return restoreRetention(c, id, r.Header)
	})
}

// claimEmpty locks a directory that is empty, makes one, or clears what an interrupted restore left. The leave
// function unlocks it, and unless the restore is done, removes all that was made.
func (d Dir) claimEmpty() (leave func(done bool) error, err error) {
	var made []string // deepest first
	for dir := d.Path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := d.FS.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		made = append(made, dir)
	}
	if err := disk.MakeDir(d.FS, d.Path); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w", err)
	}
	lockPath := d.join(lockFile)
	// Locking would leave a file in a directory that is not ours.
	if locked, _ := disk.Exists(d.FS, lockPath); !locked {
		if err := d.checkEmpty(); err != nil {
			return nil, err
		}
	}
	lock, err := d.lock()
	if err != nil {
		return nil, err
	}
	if err := d.checkEmpty(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// The staging directory goes last, since it shows that the rest is half made.
	clearOut := func() error {
		for _, name := range []string{identityFile, catalogDir, brokerDir, restoringDir} {
			if err := errors.Join(d.FS.RemoveAll(d.join(name)), disk.SyncDir(d.FS, d.Path)); err != nil {
				return err
			}
		}
		return nil
	}
	if err := clearOut(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func(done bool) error {
		if done {
			d.makePrivate()
			return lock.Close()
		}
		err := errors.Join(clearOut(), lock.Close())
		for _, path := range append([]string{lockPath}, made...) {
			err = errors.Join(err, d.FS.Remove(path))
		}
		return err
	}, nil
}

func (d Dir) checkEmpty() error {
	names, err := d.FS.List(d.Path)
	if err != nil {
		return err
	}
	leftovers := []string{lockFile, disk.LostAndFound}
	if slices.Contains(names, restoringDir) {
		leftovers = append(leftovers, restoringDir, catalogDir, brokerDir)
	}
	if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(leftovers, name) }) {
		slices.Sort(names)
		return fmt.Errorf("%s is not empty: it holds %s. Restore into a new folder, or move this one aside", d.Path, human.ListSome(names))
	}
	return nil
}

// restoreRetention gives a restored catalog that has no retention the one in the backup's header.
func restoreRetention(c *catalog.Catalog, id Identity, h backup.Header) error {
	if h.Retention == "" {
		return nil
	}
	age, err := human.ParseDuration(h.Retention)
	if err != nil {
		return fmt.Errorf("the backup's retention: %w", err)
	}
	if err := c.SetFirstVersion(meta.Version(id.Format), nil); err != nil {
		return err
	}
	return c.InitRetention(map[string]catalog.Retention{id.NodeID.String(): {Age: age}}, "that of the node that was backed up")
}
