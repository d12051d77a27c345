package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strconv"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/disk"
)

// A data folder holds
//
//	LOCK       held while a node runs
//	node.json  its identity
//	catalog/   the catalog's Raft group
//	broker/    the broker's Raft group
const (
	lockFile     = "LOCK"
	identityFile = "node.json"
	catalogDir   = "catalog"
	brokerDir    = "broker"

	folderFormat = 1
)

// An identity is written last when a folder is set up, and never again.
type identity struct {
	Format      int    `json:"format"`
	NodeID      hexID  `json:"nodeId"`
	ClusterID   hexID  `json:"clusterId"`
	ClusterName string `json:"clusterName"`
	BrokerName  string `json:"brokerName"`
}

// A hexID is random, so that it is never used again. It stays clear of 0 and of
// the largest numbers, which Raft reserves.
type hexID uint64

func newID() hexID { return hexID(rand.Uint64()>>1 | 1) }

func (id hexID) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(id)), nil }

func (id *hexID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = hexID(n)
	return err
}

// openFolder locks the data folder, setting it up if it is new.
func openFolder(cfg *Config) (identity, io.Closer, error) {
	if err := disk.MakeDir(cfg.FS, cfg.DataDir); err != nil {
		return identity{}, nil, fmt.Errorf("creating the data folder: %w", err)
	}
	lock, err := cfg.FS.Lock(filepath.Join(cfg.DataDir, lockFile))
	if errors.As(err, new(*fs.PathError)) {
		return identity{}, nil, fmt.Errorf("the data folder cannot be written: %w", err)
	} else if err != nil {
		return identity{}, nil, fmt.Errorf("the data folder %s is in use by another Gantry (%w)", cfg.DataDir, err)
	}
	id, err := readIdentity(cfg)
	if errors.Is(err, fs.ErrNotExist) {
		id, err = foundFolder(cfg)
	}
	if err != nil {
		return id, nil, errors.Join(err, lock.Close())
	}
	return id, lock, nil
}

func readIdentity(cfg *Config) (id identity, err error) {
	path := filepath.Join(cfg.DataDir, identityFile)
	data, err := disk.ReadFile(cfg.FS, path)
	if err != nil {
		return id, err
	}
	switch err := json.Unmarshal(data, &id); {
	case id.Format > folderFormat:
		return id, fmt.Errorf("%s has format %d and this Gantry reads up to format %d; use a newer Gantry", cfg.DataDir, id.Format, folderFormat)
	case err != nil:
		return id, fmt.Errorf("damage in %s: %w", path, err)
	case id.Format < 1 || id.NodeID == 0 || id.ClusterID == 0:
		return id, fmt.Errorf("damage in %s: its format or an id is missing", path)
	case id.ClusterName != cfg.ClusterName || id.BrokerName != cfg.BrokerName:
		// Clients know their queues, and so their offsets, by the broker's name.
		return id, fmt.Errorf("%s belongs to another broker; start it with --cluster-name %s --broker-name %s",
			cfg.DataDir, id.ClusterName, id.BrokerName)
	}
	return id, nil
}

func foundFolder(cfg *Config) (identity, error) {
	id := identity{folderFormat, newID(), newID(), cfg.ClusterName, cfg.BrokerName}
	err := errors.Join(
		catalog.Create(cfg.FS, filepath.Join(cfg.DataDir, catalogDir)),
		broker.Create(cfg.FS, filepath.Join(cfg.DataDir, brokerDir)),
	)
	if err != nil {
		return id, fmt.Errorf("%s has no %s and cannot be set up afresh: %w", cfg.DataDir, identityFile, err)
	}
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return id, err
	}
	return id, disk.WriteFile(cfg.FS, filepath.Join(cfg.DataDir, identityFile), append(data, '\n'))
}
