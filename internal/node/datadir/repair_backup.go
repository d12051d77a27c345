package datadir

import (
	"context"
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/internal/node/backup"
)

// unpack unpacks a backup inside the data directory, and refuses one whose positions may mean other bytes.
func (r *repair) unpack(ctx context.Context, path string) error {
	id, unpacked := r.in.id, r.dir
	source, err := backup.Open(ctx, r.dir.FS, path)
	if err != nil {
		return err
	}
	defer source.Close()
	if source.ClusterID != 0 && source.ClusterID != id.ClusterID {
		return fmt.Errorf("%s is a backup of another cluster. A cluster that was restored is a new one, and needs a backup of its own", path)
	}
	unpacked.Path = r.dir.join(repairingDir)
	if err := unpacked.FS.RemoveAll(unpacked.Path); err != nil {
		return err
	}
	if err := Unpack(unpacked, source, id.BrokerName); err != nil {
		return fmt.Errorf("unpacking %s: %w", path, err)
	}
	for _, g := range []inspectedGroup{r.in.catalog, r.in.broker} {
		same, known, err := g.CompareHistory(unpacked.join(g.name))
		switch {
		case err != nil:
			return err
		case known && !same:
			return fmt.Errorf("the %s in %s has another history than this node's", g.name, path)
		case !known && source.ClusterID == 0 && len(g.Faults) > 0:
			return errors.New("the backup does not name its cluster, and has no entry in common with this node that would show it")
		}
	}
	r.backup = &unpacked
	return nil
}
