package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
)

// BrokerSettle never passes by itself while a test runs.
const BrokerSettle = 10 * time.Minute

// StartFirstBroker returns a cluster whose one node is broker-a.
func StartFirstBroker(t *testing.T, options ...func(*node.Config)) (*Cluster, *ClusterNode) {
	t.Helper()
	c := NewCluster(t, append(options, func(cfg *node.Config) { cfg.ResizeSettle = BrokerSettle })...)
	a := c.Add(1)
	Must(t, a.Boot())
	return c, a
}

// Join adds a node to a broker, and returns once that is active and the node is ready.
func (c *Cluster) Join(broker string) *ClusterNode {
	c.t.Helper()
	via, m := c.Running()[0], c.Add(len(c.Nodes)+1)
	m.Config.BrokerName, m.Config.Join = broker, via.Internals.PeerAddr
	m.ClockOffset.Store(via.ClockOffset.Load())
	Must(c.t, m.Boot())
	c.AwaitState(broker, "active")
	Eventually(c.t, "the new node is ready", m.Ready)
	for _, n := range c.Running(m) {
		Eventually(c.t, "a poll has told "+n.Config.Listen+" of the new node", func() bool {
			return slices.Contains(n.Internals.Cluster.ClientAddresses(broker), m.BrokerAddr)
		})
	}
	return m
}

// AwaitState waits until every running node knows that a broker is in a state.
func (c *Cluster) AwaitState(broker, state string) {
	c.t.Helper()
	Eventually(c.t, broker+" is "+state, func() bool {
		return !slices.ContainsFunc(c.Running(), func(n *ClusterNode) bool {
			b, err := TryAPI[api.Broker](n.Server, http.MethodGet, api.BrokerPath(broker), nil, nil)
			return err != nil || b.State != state
		})
	})
}

// AwaitCatalogVoters waits until every running node sees this many.
func (c *Cluster) AwaitCatalogVoters(count int) {
	c.t.Helper()
	Eventually(c.t, fmt.Sprint("the catalog has ", count, " voters"), func() bool {
		return !slices.ContainsFunc(c.Running(), func(m *ClusterNode) bool {
			return count != len(slices.DeleteFunc(m.Status().Nodes, func(n cluster.Node) bool {
				return n.CatalogRole != cluster.Leader && n.CatalogRole != cluster.Follower
			}))
		})
	})
}

// RouteSummary spells a route as "broker-a:4 broker-b:4", with a ! after the count where it is not writable.
func (s *Server) RouteSummary(topic string) string {
	s.T.Helper()
	resp := s.CallNameServer(Request(remoting.GetRoute, Fields{"topic": topic}))
	if resp.Code != remoting.Success {
		return resp.Remark
	}
	var parts []string
	for _, q := range Decode[struct {
		QueueDatas []struct {
			QueueConfig
			BrokerName string
		}
	}](s.T, resp).QueueDatas {
		parts = append(parts, fmt.Sprint(q.BrokerName, ":", q.WriteQueueNums, map[bool]string{true: "!"}[q.Perm&2 == 0]))
	}
	return strings.Join(parts, " ")
}

// AwaitRoute waits until every running name server gives a route.
func (c *Cluster) AwaitRoute(topic, layout string) {
	c.t.Helper()
	for _, n := range c.Running() {
		Eventually(c.t, fmt.Sprintf("%s routes %s to %s", n.Config.Listen, topic, layout), func() bool { return n.RouteSummary(topic) == layout })
	}
}

// CreateTopic creates a topic through the HTTP API, with this many queues on each broker.
func (s *Server) CreateTopic(topic api.NewTopic, queues int32) {
	s.T.Helper()
	topic.Queues = &queues
	CallAPI[api.TopicResult](s, http.MethodPost, "/topics", topic)
}

// TryDrain asks for a broker to be drained.
func (s *Server) TryDrain(broker string, req api.DrainRequest) (api.DrainResult, error) {
	s.T.Helper()
	return TryAPI[api.DrainResult](s, http.MethodPost, api.BrokerPath(broker)+"/drain", nil, req)
}

// Drain is [Server.TryDrain] for a request that must succeed.
func (s *Server) Drain(broker string, req api.DrainRequest) api.DrainResult {
	s.T.Helper()
	result, err := s.TryDrain(broker, req)
	Must(s.T, err)
	return result
}
