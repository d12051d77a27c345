package backup

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/task"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

const maxBackups = 4

// Config is the running node that a [Service] belongs to.
type Config struct {
	Network       *peer.Network
	Catalog       *catalog.Catalog
	Broker        *broker.Broker
	BrokerReplica *replica.Replica
	// LeaderOf returns a broker's leader, or 0.
	LeaderOf func(broker string) peer.ID
	// RetentionGiven is set if the node was started with a retention, which holds until the catalog stores one.
	RetentionGiven bool
	Now            func() time.Time
	Logger         *slog.Logger
}

// A Service takes backups of the cluster, whether or not its node leads, and copies the node's broker for the
// backups that other nodes take.
type Service struct {
	cfg     Config
	slots   chan struct{} // a token for each backup under way
	running context.Context
	stop    context.CancelFunc
}

// NewService begins to serve the other nodes.
func NewService(cfg Config) *Service {
	s := &Service{cfg: cfg, slots: make(chan struct{}, maxBackups)}
	s.running, s.stop = context.WithCancel(context.Background())
	s.servePeers()
	return s
}

// Close ends the backups that are under way, which would keep the replicas from closing.
func (s *Service) Close() error {
	s.stop()
	for range maxBackups {
		s.slots <- struct{}{}
	}
	return nil
}

func (s *Service) takeSlot() error {
	select {
	case s.slots <- struct{}{}:
		return nil
	default:
		return refusal.Busy.Errorf("%d backups of this node are under way, which is the limit", maxBackups)
	}
}

// Begin fixes what a backup will hold, and returns what writes it, which must be called once.
func (s *Service) Begin(ctx context.Context, by meta.Origin, opts api.BackupOptions) (func(io.Writer) error, error) {
	if err := s.takeSlot(); err != nil {
		return nil, err
	}
	c, err := s.captureCluster(ctx, opts)
	if err != nil {
		<-s.slots
		return nil, err
	}
	h := s.header(c)
	s.record(by, h)
	return func(out io.Writer) error {
		defer func() { <-s.slots }()
		defer c.close()
		if c.version < meta.Version2 {
			return writeSnapshots(out, h, c, opts)
		}
		return s.writeChunks(out, h, c, opts)
	}, nil
}

func (s *Service) header(c *clusterCapture) Header {
	h := Header{
		Format:  int(s.cfg.Catalog.Version()), // after the captures, which hold nothing newer
		TakenAt: c.at, ClusterName: s.cfg.Catalog.ClusterName(), ClusterID: s.cfg.Network.Cluster(),
		BrokerName: c.replicas[1].broker, OtherBrokers: c.leftOut,
	}
	for _, r := range c.replicas {
		h.WithoutMajority = h.WithoutMajority || r.Behind != ""
		if r.broker == s.cfg.Catalog.BrokerName() {
			h.BrokerName = r.broker
		}
	}
	if inForce, stored := s.cfg.Catalog.Retention(); stored || s.cfg.RetentionGiven {
		h.Retention = human.FormatDuration(inForce.Age)
	}
	return h
}

// record audits a backup before its first byte is sent, since even an interrupted backup has given data away.
func (s *Service) record(by meta.Origin, h Header) {
	s.cfg.Logger.Info("taking a backup", "for", by.Address, "user", by.User)
	err := s.cfg.Catalog.Stalled()
	if err == nil {
		err = s.cfg.Catalog.Record(catalog.Event{By: by, Action: catalog.BackUpNode, Subject: h.BrokerName}, nil)
	}
	if err != nil {
		s.cfg.Logger.Warn("the backup is not in the audit log", "error", err)
	}
}

// writeSnapshots writes version 1, which the release that the cluster may go back to can restore.
func writeSnapshots(out io.Writer, h Header, c *clusterCapture, opts api.BackupOptions) error {
	return write(out, snapshotsHeaderPart, h, func(part replica.PartWriter) error {
		for _, r := range c.replicas {
			if err := r.local.WriteSnapshot(part, opts.AllowCorruption); err != nil {
				return adviseOnCorruption(err, opts.AllowCorruption)
			}
		}
		return nil
	})
}

// writeChunks copies all replicas at once, so that each node works on its own share and none is kept waiting.
func (s *Service) writeChunks(out io.Writer, h Header, c *clusterCapture, opts api.BackupOptions) error {
	all := contents{Header: h}
	all.ID = peer.ID(rand.Uint64() | 1)
	for number, r := range c.replicas {
		all.Replicas = append(all.Replicas, r.replicaInfo)
		if number > 0 {
			all.Brokers = append(all.Brokers, r.broker)
		}
	}
	var held heldChunks
	if opts.Base != nil {
		held = opts.Base.Held
	}
	return write(out, chunksHeaderPart, all, func(part replica.PartWriter) error {
		var writing task.Mutex
		copies, ctx := errgroup.WithContext(s.running)
		inTurn := func(t command.Type, body []byte) error {
			writing.Lock()
			defer writing.Unlock()
			if ctx.Err() != nil {
				return replica.ErrClosed // or another copy has failed, whose error comes first
			}
			return part(t, body)
		}
		for number, r := range c.replicas {
			copies.Go(func() error {
				err := r.send(ctx, order{Replica: number, AllowCorruption: opts.AllowCorruption, held: held}, inTurn)
				if err != nil && r.local == nil {
					err = fmt.Errorf("copying %s from %s: %w", r.broker, s.nameOf(r.Node), err)
				}
				return err
			})
		}
		return copies.Wait()
	})
}

func (s *Service) nameOf(node peer.ID) string {
	if node == s.cfg.Network.ID() {
		return "this node"
	}
	if address := s.cfg.Network.AddressBook().Address(node); address != "" {
		return address
	}
	return "node " + node.String()
}
