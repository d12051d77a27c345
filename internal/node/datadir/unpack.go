package datadir

import (
	"github.com/gantrymq/gantry/internal/node/backup"
	"github.com/gantrymq/gantry/internal/replica"
)

// Unpack writes the catalog's replica and one broker's from a backup of any format to [Dir.Catalog] and
// [Dir.Broker], which must not exist. Their entries, positions, segment boundaries and rows are those that were
// copied, and nothing is replayed. It writes no identity: the source's header says whose backup it is.
func Unpack(d Dir, source *backup.Reader, broker string) error {
	d = d.withDefaults()
	if source.Format > LatestFormat {
		return errNewerFormat("the backup", source.Format)
	}
	return source.Unpack(broker, d.replicaConfig(catalogDir, 0), d.replicaConfig(brokerDir, 0))
}

// replicaConfig describes a replica of the directory to the functions that work on one that is not open.
func (d Dir) replicaConfig(group string, node uint64) replica.Config {
	return replica.Config{FS: d.FS, Dir: d.join(group), NodeID: node, Logger: d.Logger}
}
