package gantry_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry"
	"github.com/gantrymq/gantry/internal/api"
)

// change asks a node for a change to a topic, by a route such as "POST /topics".
func change(t *testing.T, node *gantry.Node, route string, body any) error {
	t.Helper()
	client, err := api.NewClient(node.HTTPAddr(), "")
	if err != nil {
		t.Fatal(err)
	}
	method, path, _ := strings.Cut(route, " ")
	_, err = api.Call[api.TopicResult](t.Context(), client, method, path, nil, body)
	return err
}

func TestPolicyIsShownEachChange(t *testing.T) {
	t.Parallel()
	shown := make(chan gantry.Change, 1)
	node := start(t, gantry.Config{DataDir: t.TempDir(), Policy: gantry.PolicyFunc(func(c gantry.Change) error {
		c.Topic.Attributes, c.Old.Attributes = nil, nil // they repeat the other fields
		shown <- c
		return nil
	})})
	topic := func(queues int64) gantry.Topic {
		return gantry.Topic{
			Name: "orders", Queues: queues, QueuesPerBroker: queues, ReadQueues: queues, Replicas: 1, Type: "NORMAL",
			Permission: 6, Retention: 72 * time.Hour, Owner: "payments", Labels: map[string]string{"tier": "gold"},
		}
	}
	by := func(operation string) gantry.Request {
		return gantry.Request{Operation: operation, Via: "http", Protocol: "http", Address: "127.0.0.1"}
	}
	for _, step := range []struct {
		route string
		body  any
		want  gantry.Change
	}{
		{
			"POST /topics", map[string]any{"name": "orders", "owner": "payments", "labels": topic(8).Labels},
			gantry.Change{Topic: topic(8), Request: by("create"), Cluster: gantry.Cluster{Topics: 1, Queues: 8, Brokers: 1}},
		},
		{
			"POST /topics/orders/resize", map[string]any{"queues": 4},
			gantry.Change{Topic: topic(4), Old: topic(8), Request: by("update"), Cluster: gantry.Cluster{Topics: 1, Queues: 4, Brokers: 1}},
		},
		{
			"DELETE /topics/orders", nil,
			gantry.Change{Topic: topic(4), Old: topic(4), Request: by("delete"), Cluster: gantry.Cluster{Brokers: 1}},
		},
	} {
		if err := change(t, node, step.route, step.body); err != nil {
			t.Fatal(err)
		}
		if len(shown) == 0 {
			t.Fatalf("%s: the policy was not asked", step.route)
		}
		if got := <-shown; !reflect.DeepEqual(got, step.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", step.route, got, step.want)
		}
	}
}

func TestPolicyDeniesByAnErrorOrAPanicBesideTheStoredOne(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(file, []byte(`rules: [{name: short, require: size(topic.name) < 8, message: too long}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	node := start(t, gantry.Config{DataDir: t.TempDir(), PolicyFile: file, Policy: gantry.PolicyFunc(func(c gantry.Change) error {
		if c.Topic.Name == "panics" {
			panic("the registry is down")
		}
		if strings.HasPrefix(c.Topic.Name, "tmp") {
			return errors.New("no temporary topics")
		}
		return nil
	})})
	short, temporary := api.Finding{Rule: "short", Message: "too long", Denies: true}, api.Finding{Rule: "embedded", Message: "no temporary topics", Denies: true}
	for name, want := range map[string][]api.Finding{
		"panics":      {{Rule: "embedded", Message: "the rule could not be evaluated: the registry is down", Denies: true}},
		"tmp":         {temporary},
		"long_orders": {short},
		"tmp_orders":  {short, temporary},
	} {
		err := change(t, node, "POST /topics", api.NewTopic{Name: name})
		if refused, ok := errors.AsType[*api.Error](err); !ok || !reflect.DeepEqual(refused.Findings, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	if err := change(t, node, "POST /topics", api.NewTopic{Name: "orders"}); err != nil {
		t.Errorf("a topic that both allow: %v", err)
	}
}
