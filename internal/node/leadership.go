package node

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/dataplane"
	"github.com/gantrymq/gantry/internal/protocol/kafka"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/task"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// retryInterval is the pause between tries at what needs a leader.
const retryInterval = 50 * time.Millisecond

// A leadership serves the broker's clients whenever this node is the leader. When a leader epoch ends, their
// connections are closed, and all that was known of them goes with the connections.
type leadership struct {
	catalog  *catalog.Catalog
	broker   *broker.Broker
	replica  *replica.Replica // the broker's
	services *services
	rocketmq *rocketmq.Server
	kafka    kafka.Config
	log      *slog.Logger
	// removed is closed once the node is out of its cluster. It may still lead others that were left out of a recovery.
	removed <-chan struct{}
	// beforeServing runs at the start of each epoch, until it has succeeded once.
	beforeServing func() error
	// whileServing, if set, runs in each epoch, with a context that ends with it.
	whileServing func(context.Context)

	serving   atomic.Pointer[protocolServers]  // nil between epochs
	calls     atomic.Pointer[brokerrpc.Server] // likewise
	transfers chan transferRequest
}

// protocolServers has the server of each protocol for one leader epoch, by peer purpose.
type protocolServers map[string]interface {
	// Admit takes over a connection, and returns a channel that is closed when it is done with it. If the epoch is
	// ending it returns nil, and the connection stays the caller's.
	Admit(net.Conn) <-chan struct{}
	Close()
}

// isServing reports whether this node serves clients as the leader.
func (l *leadership) isServing() bool { return l.serving.Load() != nil }

// admit hands a connection to the current epoch's server. It returns nil between epochs.
func (l *leadership) admit(purpose string, conn net.Conn) <-chan struct{} {
	if current := l.serving.Load(); current != nil {
		return (*current)[purpose].Admit(conn)
	}
	return nil
}

type transferRequest struct {
	to   peer.ID
	done chan error
}

// A leaderEpoch is one spell of serving as the broker's leader.
type leaderEpoch struct {
	number uint64
	end    func()
}

func (l *leadership) beginEpoch(number uint64) (*leaderEpoch, error) {
	leader, err := l.broker.Lead(number)
	if err != nil {
		return nil, err
	}
	if l.beforeServing != nil {
		if err := l.beforeServing(); err != nil {
			leader.Close()
			return nil, err
		}
		l.beforeServing = nil
	}
	dataPlane := dataplane.New(dataplane.Config{
		Catalog: l.catalog, Broker: l.broker, Leader: leader, Router: l.services.router, KafkaGroups: l.services.kafkaGroups,
	})
	kafkaConfig := l.kafka
	kafkaConfig.DataPlane = dataPlane
	stopController := l.services.controller.Lead()
	stopMonitor := l.services.monitor.Lead()
	calls := l.services.rpc.NewServer()
	l.calls.Store(calls)
	serving := protocolServers{clientPurpose: l.rocketmq.ServeBroker(dataPlane), kafkaPurpose: kafka.NewServer(kafkaConfig)}
	l.serving.Store(&serving)
	tasks := task.NewGroup(context.Background())
	if l.whileServing != nil {
		tasks.Go(l.whileServing)
	}
	return &leaderEpoch{number: number, end: func() {
		l.serving.Store(nil)
		tasks.Cancel()
		defer tasks.Stop()
		// Calls under way are cancelled now and awaited last, so that a slow one keeps no client here.
		l.calls.Store(nil)
		calls.Stop()
		// Resizes stop before connections close. Closing drops group members that have not really left, and a shrink
		// that waits for them must not go ahead.
		stopController()
		var closing sync.WaitGroup
		for _, server := range serving {
			closing.Go(server.Close)
		}
		closing.Wait()
		stopMonitor()
		calls.Wait()
		leader.Close()
	}}, nil
}

// run follows the replica's leadership until ctx ends. It takes over the current epoch, if one
// has begun, and begins no other until ready reports true.
func (l *leadership) run(ctx context.Context, current *leaderEpoch, ready func() bool) {
	for ctx.Err() == nil {
		current = l.step(ctx, current, ready)
	}
	if current != nil {
		current.end()
	}
}

// step brings what is served in line with the replica, and waits for a reason to look again.
func (l *leadership) step(ctx context.Context, current *leaderEpoch, ready func() bool) *leaderEpoch {
	status := l.replica.Status()
	if current != nil && current.number != status.LeaderEpoch {
		l.log.Warn("this node no longer leads the broker")
		current.end()
		return nil
	}
	var retry <-chan time.Time
	if current == nil && status.LeaderEpoch != 0 {
		retry = time.After(retryInterval)
		if ready() {
			var err error
			current, err = l.beginEpoch(status.LeaderEpoch)
			if err == nil {
				l.log.Info("this node leads the broker")
				return current
			}
			l.log.Warn("cannot lead the broker yet", "error", err)
			retry = time.After(time.Second)
		}
	}
	select {
	case <-status.Changed:
	case <-retry:
	case <-ctx.Done():
	case <-l.removed:
		if current != nil {
			current.end()
		}
		<-ctx.Done()
		return nil
	case request := <-l.transfers:
		// Every request that was read is answered first, so none is left in doubt.
		if current != nil {
			current.end()
		}
		request.done <- l.replica.TransferLeadership(ctx, uint64(request.to))
		return nil
	}
	return current
}

// transfer moves the broker's leadership to a node, or with 0 to any.
func (l *leadership) transfer(ctx context.Context, to peer.ID) error {
	request := transferRequest{to, make(chan error, 1)}
	select {
	case l.transfers <- request:
		return <-request.done
	case <-ctx.Done():
		return refusal.ErrNotLeader
	}
}
