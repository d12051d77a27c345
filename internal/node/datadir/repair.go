package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/store"
)

// RepairOptions say how to repair a data directory.
type RepairOptions struct {
	// Backup, if set, is the path of a backup of this cluster.
	Backup string
	// DryRun works out the whole repair, and then throws it away.
	DryRun bool
}

// Repair repairs the data directory of a node that is stopped. It builds a repaired copy of each damaged replica, and
// puts those in place only once all are complete. A replica that has other members is left for them to repair, apart
// from what a backup has.
func Repair(ctx context.Context, d Dir, opts RepairOptions) (_ *RepairReport, err error) {
	d = d.withDefaults()
	d.Logger = slog.New(slog.DiscardHandler) // the report says it all
	switch _, err := d.readIdentity(); {
	case err == nil || isRestorable(err):
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s has no %s, and cannot be repaired; gantry verify says what to do", d.Path, identityFile)
	case errors.Is(err, command.ErrNewer):
		return nil, err
	default:
		return nil, fmt.Errorf("%w. That cannot be repaired; gantry verify says what to do", err)
	}
	lock, err := d.lock()
	if err != nil {
		return nil, fmt.Errorf("%w; stop it first", err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	in, err := d.inspect(ctx)
	if err != nil {
		return nil, err
	}
	r := &repair{dir: d, in: in, report: &RepairReport{Data: d.Path, DryRun: opts.DryRun, Found: in.report.Corruptions}}
	defer func() { err = errors.Join(err, r.discard()) }()
	err = r.stage(ctx, opts.Backup)
	if err == nil && opts.DryRun {
		err = r.countLeft(ctx)
	}
	in.close()
	if err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	if opts.DryRun {
		return r.report, nil
	}
	if err := r.commit(); err != nil {
		return nil, fmt.Errorf("the repair is not finished, so run it again: %w", err)
	}
	if len(r.report.Done) > 0 || len(r.staged) > 0 {
		if in, err = d.inspect(ctx); err != nil {
			return nil, fmt.Errorf("checking the repaired folder: %w", err)
		}
		in.close()
	}
	r.report.After, r.report.Left = in.report, len(in.report.Corruptions)
	return r.report, nil
}

// A repair is one run of [Repair].
type repair struct {
	dir    Dir
	in     *inspection
	report *RepairReport
	backup *Dir // unpacked
	staged []*replica.StagedRepair
	groups []inspectedGroup // of which those are the copies
}

func (r *repair) stage(ctx context.Context, backupPath string) (err error) {
	d, in := r.dir, r.in
	if isRestorable(in.idErr) {
		r.report.Done = append(r.report.Done, identityFile+": wrote it again from its copy")
	} else if in.idErr != nil {
		return fmt.Errorf("damage in %s: %w", d.join(identityFile), in.idErr)
	}
	if in.addressErr != nil {
		r.report.Done = append(r.report.Done, addressesFile+": deleted it")
	}
	if backupPath != "" && len(in.catalog.Faults)+len(in.broker.Faults) > 0 {
		if err := r.unpack(ctx, backupPath); err != nil {
			return err
		}
	}
	if opts, wanted := r.optionsFor(in.catalog); wanted {
		if err := r.stageCatalog(ctx, opts); err != nil {
			return err
		}
	}
	opts, wanted := r.optionsFor(in.broker)
	if !wanted {
		return nil
	}
	cfg := broker.Config{FS: d.FS, Dir: d.Broker(), Now: d.Now, Logger: d.Logger}
	staged, repaired, err := store.StageRepair(ctx, cfg.StoreConfig(uint64(in.id.NodeID)), in.broker.Inspection, opts, d.Now())
	if err != nil {
		return err
	}
	r.add(in.broker, staged)
	for _, text := range r.report.addMessages(repaired, in.facts) {
		staged.Note(true, "%s", text)
	}
	return nil
}

func (r *repair) optionsFor(g inspectedGroup) (_ replica.RepairOptions, wanted bool) {
	opts := replica.RepairOptions{Alone: g.alone}
	if r.backup != nil {
		opts.Backup = r.backup.join(g.name)
	}
	return opts, g.alone && len(g.Faults) > 0 || r.backup != nil && g.MayMendAsMember()
}

func (r *repair) stageCatalog(ctx context.Context, opts replica.RepairOptions) error {
	d, in := r.dir, r.in
	cfg := catalog.Config{FS: d.FS, Dir: d.Catalog(), NodeID: uint64(in.id.NodeID), Logger: d.Logger}
	staged, err := catalog.StageRepair(ctx, cfg, in.catalog.Inspection, opts)
	if err != nil {
		return err
	}
	r.add(in.catalog, staged)
	// The report on the broker needs the names of its topics.
	repaired, err := d.inspectReplica(ctx, in.id, staged.Dir(), in.id.CatalogPeers(nil))
	if err != nil {
		return err
	}
	defer repaired.Close()
	in.facts = catalog.Verify(repaired, in.id.BrokerName)
	return nil
}

func (r *repair) add(g inspectedGroup, staged *replica.StagedRepair) {
	r.staged, r.groups = append(r.staged, staged), append(r.groups, g)
	if g.Has(replica.HealthPart) {
		staged.Note(true, "the record of earlier repairs and losses was damaged, and starts again")
	}
	for _, e := range staged.Events {
		list := &r.report.Done
		if e.Lost {
			list = &r.report.Warnings
		}
		*list = append(*list, g.name+": "+e.Text)
	}
}

// countLeft is for a dry run, which cannot check the result.
func (r *repair) countLeft(ctx context.Context) error {
	for _, d := range r.report.Found {
		if d.Remedy == Refill || d.File == r.dir.Catalog() {
			r.report.Left++
		}
	}
	for i, staged := range r.staged {
		if g := r.groups[i]; !g.alone {
			mended, err := r.dir.inspectReplica(ctx, r.in.id, staged.Dir(), replica.Peers{Joined: true})
			if err != nil {
				return err
			}
			mended.Close()
			r.report.Left -= len(g.Faults) - len(mended.Faults)
		}
	}
	return nil
}

func (r *repair) commit() error {
	d := r.dir
	for _, staged := range r.staged {
		if err := staged.Commit(); err != nil {
			return err
		}
	}
	if r.in.idErr != nil {
		if err := d.writeJSON(identityFile, r.in.id); err != nil {
			return err
		}
	}
	if r.in.addressErr == nil {
		return nil
	}
	return errors.Join(d.FS.Remove(d.join(addressesFile)), disk.SyncDir(d.FS, d.Path))
}

// discard removes what has not been put in place.
func (r *repair) discard() error {
	err := errors.Join(r.dir.FS.RemoveAll(r.dir.join(repairingDir)), disk.SyncDir(r.dir.FS, r.dir.Path))
	for _, staged := range r.staged {
		err = errors.Join(err, staged.Discard())
	}
	return err
}
