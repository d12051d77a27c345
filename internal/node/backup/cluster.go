package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// A cluster whose queues move while it is captured is captured again, this often and after this pause.
const (
	captureAttempts   = 10
	captureRetryDelay = 200 * time.Millisecond
)

// A clusterCapture is all that one backup holds.
type clusterCapture struct {
	at       time.Time
	version  meta.Version
	replicas []*capture // the catalog's, and then at least one broker's
	leftOut  []string   // the brokers that are not captured
}

func (c *clusterCapture) close() {
	for _, r := range c.replicas {
		if r != nil {
			r.close()
		}
	}
}

var errQueuesMoved = refusal.Busy.Errorf("the cluster's brokers or queues kept changing while the backup began; try again")

func (s *Service) captureCluster(ctx context.Context, opts api.BackupOptions) (*clusterCapture, error) {
	for attempt := 1; ; attempt++ {
		c, err := s.tryCapture(ctx, opts)
		if !errors.Is(err, errQueuesMoved) || attempt == captureAttempts {
			return c, err
		}
		select {
		case <-time.After(captureRetryDelay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryCapture captures the brokers and then the catalog, which therefore has every change that a broker has
// followed. But a resize or a drain may take a step in between, on the strength of reads that the broker's
// capture lacks. A restore would strand those messages, so the attempt then fails.
func (s *Service) tryCapture(ctx context.Context, opts api.BackupOptions) (_ *clusterCapture, err error) {
	catalog := s.cfg.Catalog
	behind := catchUp(ctx, catalog.Replica())
	if behind != nil && !opts.WithoutMajority {
		return nil, errNoMajority("the catalog", behind.Error())
	}
	c := &clusterCapture{at: s.cfg.Now().UTC(), version: catalog.Version(), replicas: []*capture{nil}}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	brokers, topics := catalog.Brokers(), catalog.UnsortedTopics()
	if err := s.captureBrokers(ctx, c, opts); err != nil {
		return nil, err
	}
	if behind == nil {
		behind = catchUp(ctx, catalog.Replica())
	}
	if behind != nil && !opts.WithoutMajority {
		return nil, errNoMajority("the catalog", behind.Error())
	}
	c.replicas[0], err = s.captureLocal(catalog.Replica(), "", behind)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(brokers, catalog.Brokers()) || slices.ContainsFunc(topics, s.hasMoved) {
		return nil, errQueuesMoved
	}
	return c, ctx.Err()
}

// hasMoved reports whether a topic still exists, and one of its placements has changed since it was seen.
func (s *Service) hasMoved(seen *meta.Topic) bool {
	t := s.cfg.Catalog.Topic(seen.Name)
	return t != nil && t != seen && slices.ContainsFunc(seen.Placements, func(p meta.Placement) bool { return !t.SameOn(p.Broker, seen) })
}

func errNoMajority(group, cause string) error {
	return refusal.Busy.Errorf("a backup could lack what was acknowledged, since %s cannot confirm that with a majority of its nodes: %s. "+
		"Start the nodes that are down, or add --without-majority to copy what the others have", group, cause)
}

// captureBrokers adds every broker to a capture of the cluster, or until version 2 this node's alone.
func (s *Service) captureBrokers(ctx context.Context, c *clusterCapture, opts api.BackupOptions) error {
	names := s.cfg.Catalog.BrokerNames()
	captureOne := func(name string) (*capture, error) { return s.captureBroker(ctx, name, opts.Base) }
	if c.version < meta.Version2 {
		if opts.Base != nil {
			return c.version.Require(meta.Version2, "a backup into a folder")
		}
		own := s.cfg.Catalog.BrokerName()
		c.leftOut, names = slices.DeleteFunc(names, func(name string) bool { return name == own }), []string{own}
		captureOne = func(string) (*capture, error) { return s.captureOwnBroker(ctx) }
	}
	captures, failures := make([]*capture, len(names)), make([]error, len(names))
	var capturing sync.WaitGroup
	for i, name := range names {
		capturing.Go(func() { captures[i], failures[i] = captureOne(name) })
	}
	capturing.Wait()

	var refused error
	for i, name := range names {
		if captures[i] == nil {
			c.leftOut = append(c.leftOut, name)
			refused = cmp.Or(refused, refusal.Busy.Errorf("%s cannot be backed up: %v. Start its nodes, or add --without-majority to leave it out",
				name, failures[i]))
			continue
		}
		c.replicas = append(c.replicas, captures[i])
		if captures[i].Behind != "" {
			refused = cmp.Or(refused, errNoMajority(name, captures[i].Behind))
		}
	}
	if opts.WithoutMajority && len(c.replicas) > 1 {
		return nil
	}
	return refused
}

// captureBroker captures the first of a broker's replicas that is up to date and sound, or else the best.
func (s *Service) captureBroker(ctx context.Context, broker string, base *api.BackupBase) (best *capture, _ error) {
	var failures []string
	for _, node := range s.sourcesOf(broker, base) {
		c, err := s.captureOn(ctx, node, broker)
		if err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", s.nameOf(node), err))
			continue
		}
		if c.isBetterThan(best) {
			best, c = c, best
		}
		if c != nil {
			c.close()
		}
		if best.Behind == "" && !best.Corrupt {
			break
		}
	}
	if best == nil {
		return nil, errors.New(cmp.Or(strings.Join(failures, "; "), "it has no node"))
	}
	return best, nil
}

func (s *Service) captureOn(ctx context.Context, node peer.ID, broker string) (*capture, error) {
	if node == s.cfg.Network.ID() {
		return s.captureOwnBroker(ctx)
	}
	return s.captureRemote(ctx, node, broker)
}

// sourcesOf returns a broker's nodes in the order to try them. The one that the last backup came from is first,
// since replicas share their messages but each has its own indexes.
func (s *Service) sourcesOf(broker string, base *api.BackupBase) []peer.ID {
	var nodes []peer.ID
	add := func(id peer.ID) {
		if id != 0 && !slices.Contains(nodes, id) {
			nodes = append(nodes, id)
		}
	}
	if broker == s.cfg.Catalog.BrokerName() {
		add(s.cfg.Network.ID())
	}
	add(s.cfg.LeaderOf(broker))
	for _, row := range s.cfg.Catalog.NodesOf(broker) {
		var id peer.ID
		_ = id.UnmarshalText([]byte(row.ID)) // a malformed id is left out
		add(id)
	}
	last := slices.IndexFunc(nodes, func(id peer.ID) bool { return base != nil && slices.Contains(base.Sources, id.String()) })
	if last > 0 {
		nodes[0], nodes[last] = nodes[last], nodes[0]
	}
	return nodes
}
