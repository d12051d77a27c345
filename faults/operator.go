package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cluster"
)

// callAPI calls a node's HTTP API, as an operator would.
func callAPI[Answer any](c *processes, node int, method, path string, body any) (none Answer, _ error) {
	client, err := api.NewClient(c.address(node, httpPort), "")
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), recoveryTimeout/4)
	defer cancel()
	return api.Call[Answer](ctx, client, method, path, nil, body)
}

func (c *processes) status(node int) (api.Cluster, error) {
	return callAPI[api.Cluster](c, node, http.MethodGet, "/cluster", nil)
}

func (c *processes) createTopics() error {
	for name, retention := range map[string]time.Duration{ledger[0].Topic: 24 * time.Hour, filler.Topic: time.Second} {
		if _, err := callAPI[api.TopicDetail](c, 0, http.MethodGet, "/topics/"+name, nil); err == nil {
			continue
		}
		topic := api.NewTopic{Name: name}
		topic.Queues, topic.Retention = new(int32(len(ledger))), new(api.Duration(retention))
		if _, err := callAPI[api.TopicResult](c, 0, http.MethodPost, "/topics", topic); err != nil {
			return err
		}
	}
	return nil
}

// resumeExpiry ends the pause that a few seconds with no leader begin, so that segments are rewritten again.
func (c *processes) resumeExpiry() error {
	_, err := callAPI[api.RetentionResult](c, 0, http.MethodPost, api.RetentionPath+"/resume", nil)
	return err
}

// leader returns the broker's leader, if every node is live and has no problem.
func (c *processes) leader() (int, error) {
	status, err := c.status(0)
	if err != nil {
		return 0, err
	}
	// The nodes are listed by address, and so by number.
	leader := slices.IndexFunc(status.Nodes, func(n api.Node) bool { return n.BrokerRole == cluster.Leader })
	if leader < 0 || len(status.Nodes) != nodeCount || slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return !n.Live || n.Problem != "" }) {
		return 0, fmt.Errorf("the cluster has %+v", status.Nodes)
	}
	return leader, nil
}

// leads returns nil if a node leads the broker.
func (c *processes) leads(node int) error {
	if leader, err := c.leader(); err != nil || leader != node {
		return errors.Join(fmt.Errorf("node %d does not lead", node), err)
	}
	return nil
}

func (c *processes) transfer(to int) error {
	_, err := callAPI[api.NodeResult](c, to, http.MethodPost, "/cluster/transfer", api.Transfer{To: c.host(to)})
	return err
}
