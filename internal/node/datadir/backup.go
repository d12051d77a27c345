package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

const (
	maxBackups = 4
	// quorumTimeout outlasts an election.
	quorumTimeout = 3 * time.Second
)

// BackupConfig is the running node that [Backups] copies.
type BackupConfig struct {
	Identity      Identity
	Catalog       *catalog.Catalog
	Broker        *broker.Broker
	BrokerReplica *replica.Replica
	// RetentionGiven is set if the node was started with a retention, which holds until the catalog stores one.
	RetentionGiven bool
	Now            func() time.Time
	Logger         *slog.Logger
}

// Backups copies a running node, whether or not it leads. A backup holds a snapshot of the
// node's catalog, and then one of its broker.
type Backups struct {
	cfg   BackupConfig
	slots chan struct{} // a token for each backup under way
}

// NewBackups returns what takes a node's backups.
func NewBackups(cfg BackupConfig) *Backups {
	return &Backups{cfg: cfg, slots: make(chan struct{}, maxBackups)}
}

// Begin fixes what a backup will hold, and returns what writes it, which must be called once.
func (b *Backups) Begin(ctx context.Context, by meta.Origin, opts api.BackupOptions) (func(io.Writer) error, error) {
	select {
	case b.slots <- struct{}{}:
	default:
		return nil, refusal.Busy.Errorf("%d backups of this node are under way, which is the limit", maxBackups)
	}
	var copies []*replica.Backup
	release := func() {
		for _, c := range copies {
			c.Close()
		}
		<-b.slots
	}
	h := BackupHeader{
		TakenAt: b.cfg.Now().UTC(), ClusterName: b.cfg.Identity.ClusterName, BrokerName: b.cfg.Identity.BrokerName,
	}
	if inForce, stored := b.cfg.Catalog.Retention(); stored || b.cfg.RetentionGiven {
		h.Retention = human.FormatDuration(inForce.Age)
	}
	// Copy the broker first, so that the catalog's copy has every change that the broker has followed.
	for _, g := range []*replica.Replica{b.cfg.BrokerReplica, b.cfg.Catalog.Replica()} {
		behind := b.catchUp(ctx, g)
		if behind != nil && !opts.WithoutMajority {
			release()
			return nil, refusal.Busy.Errorf("this node cannot tell whether it has all that was acknowledged: %v. "+
				"To copy what it has, ask with gantry backup and --without-majority", behind)
		}
		c, err := g.Backup(behind != nil)
		err = cmp.Or(err, ctx.Err())
		if c != nil {
			copies = append(copies, c)
		}
		if err != nil {
			release()
			return nil, err
		}
		h.WithoutMajority = h.WithoutMajority || behind != nil
	}
	h.Format = int(b.cfg.Catalog.Version()) // after the copies, which hold nothing newer
	h.OtherBrokers = slices.DeleteFunc(b.cfg.Catalog.BrokerNames(), func(name string) bool { return name == h.BrokerName })
	b.record(by, h)
	return func(w io.Writer) error {
		defer release()
		return writeBackup(w, h, func(part func(command.Type, []byte) error) error {
			err := copies[1].Write(part, opts.AllowCorruption)
			if err == nil {
				err = copies[0].Write(part, opts.AllowCorruption)
			}
			if errors.As(err, new(*commitlog.CorruptionError)) && !opts.AllowCorruption {
				err = fmt.Errorf("%w. gantry verify says what is lost, and --allow-damage copies what a node can start with", err)
			}
			return err
		})
	}, nil
}

func (b *Backups) catchUp(ctx context.Context, g *replica.Replica) error {
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	err := g.ReadBarrier(ctx)
	if err == nil && g == b.cfg.BrokerReplica {
		if leader, err := b.cfg.Broker.Leader(); err == nil {
			_ = leader.Groups.FlushOffsets() // or else the latest commits are lost, as in a crash
		}
	}
	return err
}

// record audits a backup before its first byte is sent, since even an interrupted backup has given data away.
func (b *Backups) record(by meta.Origin, h BackupHeader) {
	b.cfg.Logger.Info("taking a backup", "for", by.Address, "user", by.User)
	err := b.cfg.Catalog.Stalled()
	if err == nil {
		err = b.cfg.Catalog.Record(catalog.Event{By: by, Action: catalog.BackUpNode, Subject: h.BrokerName}, nil)
	}
	if err != nil {
		b.cfg.Logger.Warn("the backup is not in the audit log", "error", err)
	}
}
