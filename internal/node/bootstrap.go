package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node/datadir"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/task"
)

// bootstrapTimeout outlasts an election.
const bootstrapTimeout = 3 * time.Second

// A bootstrap puts a node's settings, first admin and policy file in force, which must come before the node
// admits any change to a topic. That takes a quorum of the catalog, so in a cluster it may have to wait.
type bootstrap struct {
	cfg     *Config
	id      datadir.Identity
	began   time.Time
	problem atomic.Pointer[error] // nil once it is done
}

// start returns a fault of the policy file at once. A node that is alone is then bootstrapped, or has failed,
// before start returns. In a cluster, a goroutine of tasks keeps trying.
func (b *bootstrap) start(tasks *task.Group, c *catalog.Catalog, authorizer *auth.Authorizer) error {
	rules, err := readPolicy(b.cfg.PolicyFile)
	if err != nil {
		return fmt.Errorf("loading the policy: %w", err)
	}
	alone := c.Replica().Status().LeaderEpoch != 0
	b.began = time.Now()
	if alone {
		return b.apply(c, authorizer, rules, alone)
	}
	b.problem.Store(&refusal.ErrNoQuorum)
	tasks.Go(func(ctx context.Context) {
		task.Until(ctx, retryInterval, func() bool {
			err := b.apply(c, authorizer, rules, alone)
			b.record(err)
			return err == nil
		})
	})
	return nil
}

// readPolicy returns the content of a policy file that is valid, or nil if there is no file.
func readPolicy(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	rules, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	_, err = catalog.ParsePolicy(path, rules)
	return rules, err
}

func (b *bootstrap) apply(c *catalog.Catalog, authorizer *auth.Authorizer, rules []byte, alone bool) error {
	cfg, id := b.cfg, b.id
	// The catalog records what was last loaded, and a stale row would hide a change.
	if err := c.ReadBarrier(time.Second); err != nil {
		return err
	}
	if err := cluster.SetVersion(c, id.NodeID, id.Founders, meta.Version(id.Format), cfg.Reads); err != nil {
		return err
	}
	if err := c.Prepare(); err != nil {
		return err
	}
	if err := loadFirstAdmin(cfg, id, authorizer, alone); err != nil {
		return err
	}
	if cfg.PolicyFile == "" {
		return nil
	}
	if err := c.LoadPolicy(cfg.PolicyFile, rules); err != nil {
		return fmt.Errorf("loading the policy: %w", err)
	}
	return nil
}

// record keeps the result of a try, and logs a new problem unless that is the wait for a quorum.
func (b *bootstrap) record(err error) {
	if err == nil {
		b.problem.Store(nil)
		return
	}
	last := *b.problem.Swap(&err)
	if !errors.Is(err, refusal.ErrNoQuorum) && last.Error() != err.Error() {
		b.cfg.Logger.Error("this node's settings are not in force yet", "error", err)
	}
}

func (b *bootstrap) err() error {
	if problem := b.problem.Load(); problem != nil {
		return fmt.Errorf("the node is starting: %w", *problem)
	}
	return nil
}

// notReady returns why the node may not serve as its broker's leader yet. A broker that has served before waits
// only for bootstrapTimeout, since sending and pulling need no catalog. But an empty one would let everybody in.
func (b *bootstrap) notReady(own *broker.Broker, c *catalog.Catalog) error {
	if own.HasLed() && c.Revision() > 0 && time.Since(b.began) > bootstrapTimeout {
		return nil
	}
	return b.err()
}
