package node

import (
	"fmt"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

// mayHaveUsers reports whether the node could have users, as far as can be told before the catalog is read.
func (c *Config) mayHaveUsers() bool {
	_, err := c.FS.Stat(c.dir().Catalog())
	return c.AdminPassword != "" || c.Join != "" || err == nil
}

// errExposed is the error for listening beyond loopback with no users.
func (c *Config) errExposed() error {
	return fmt.Errorf("listening on %s would let anyone who can reach it read and delete every topic, since this node has no users: %s",
		c.Listen, auth.NoUsers)
}

// loadFirstAdmin runs once the catalog has caught up. A node that is alone does not start without the users that
// it needs. A node of a cluster rejects every client until it has them.
func loadFirstAdmin(cfg *Config, id datadir.Identity, authorizer *auth.Authorizer, alone bool) error {
	if id.Joined || len(id.Founders) > 1 {
		ignored, err := authorizer.JoinWithAdmin(cfg.AdminPassword)
		if err != nil {
			return fmt.Errorf("making the first admin: %w", err)
		}
		if ignored {
			cfg.Logger.Warn("this node's admin password differs from the cluster's and is ignored, because joining changes no user; " +
				"to reset the password of admin, give a node a new one and restart it")
		}
	}
	if cfg.AdminPassword != "" {
		if err := authorizer.LoadAdmin(cfg.AdminPassword); err != nil {
			return fmt.Errorf("making the first admin: %w", err)
		}
	}
	switch {
	case authorizer.HasUsers() || !authorizer.Enabled():
	case alone:
		return cfg.errExposed()
	default:
		cfg.Logger.Error("no client is served", "error", cfg.errExposed())
	}
	return nil
}
