package catalog

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/catalog/policy"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/replica/replicatest"
	"github.com/gantrymq/gantry/internal/testkit"
)

// together lets some requests queue up in order, and returns their answers and how many entries they took.
func together(c *Catalog, requests ...func() error) (answers []error, entries uint64) {
	answers = make([]error, len(requests))
	before := c.replica.Log().Bounds().NextIndex
	var asking sync.WaitGroup
	c.admission.Lock()
	for i, request := range requests {
		asking.Go(func() { answers[i] = request() })
		synctest.Wait()
	}
	c.admission.Unlock()
	asking.Wait()
	return answers, c.replica.Log().Bounds().NextIndex - before
}

func creating(c *Catalog, req Request, name string) func() error {
	return func() error {
		o, err := c.PutTopic(req, plan.TopicChange{Name: name, MustBeNew: true})
		if err == nil && !reflect.DeepEqual(o.After, c.Topic(name)) {
			return fmt.Errorf("the answer has %+v, and the catalog %+v", o.After, c.Topic(name))
		}
		return err
	}
}

func creatingGroup(c *Catalog, name string) func() error {
	return func() error { return c.PutGroup(Request{}, name, func(*meta.GroupSettings) {}) }
}

// wantAnswers takes a part of each error's text, or "" for none.
func wantAnswers(t *testing.T, answers []error, want ...string) {
	t.Helper()
	for i, err := range answers {
		if want[i] == "" {
			testkit.Must(t, err)
		} else {
			testkit.WantError(t, err, want[i])
		}
	}
}

// tickless is a single node whose clock stands still, so that several goroutines can read it.
func tickless(t *testing.T) *singleNode {
	node := newSingleNode(t)
	now := node.cfg.Now()
	node.cfg.Now = func() time.Time { return now }
	return node
}

func TestCreationsShareAnEntryOnAnyNode(t *testing.T) {
	withThreeNodes(t, func(t *testing.T, _ *replicatest.Network, nodes []*Catalog) {
		testkit.Must(t, nodes[0].SetFirstVersion(meta.Version2, nil))
		for _, c := range nodes {
			testkit.Must(t, c.catchUp())
			first, names := c.Revision()+1, subjects(20)
			var requests []func() error
			for i := range names {
				names[i] += fmt.Sprint("-", c.cfg.NodeID)
				requests = append(requests, creating(c, Request{}, names[i]))
			}
			answers, entries := together(c, append(requests, creatingGroup(c, names[0]))...)
			testkit.Must(t, errors.Join(answers...))
			if entries != 1 {
				t.Errorf("node %d took %d entries", c.cfg.NodeID, entries)
			}
			for i, name := range names {
				revision := first + uint64(i)
				line := lookup(c.state, c.state.changes, fmt.Sprintf("%016x", revision))
				if uint64(c.Topic(name).ID) != revision || line == nil || !reflect.DeepEqual(line.TopicAfter, c.Topic(name)) {
					t.Errorf("revision %d has %+v and %+v", revision, c.Topic(name), line)
				}
			}
		}
	})
}

func TestCreationsOnAllNodesAtOnceKeepToTheLimit(t *testing.T) {
	withThreeNodes(t, func(t *testing.T, _ *replicatest.Network, nodes []*Catalog) {
		const limit = 25
		names := subjects(60)
		answers := make([]error, len(names))
		for _, c := range nodes {
			c.cfg.Limits.Topics = limit
		}
		var asking sync.WaitGroup
		for i, name := range names {
			asking.Go(func() { answers[i] = creating(nodes[i%len(nodes)], Request{}, name)() })
		}
		asking.Wait()
		for _, c := range nodes {
			testkit.Must(t, c.catchUp())
			for i, name := range names {
				if c.Topic(name) == nil {
					testkit.WantError(t, answers[i], "which is the limit")
				} else {
					testkit.Must(t, answers[i])
				}
			}
			if got := len(c.Topics()); got != limit {
				t.Errorf("node %d has %d topics", c.cfg.NodeID, got)
			}
		}
	})
}

func TestEachCreationCountsThoseBeforeIt(t *testing.T) {
	for want, limit := range map[string]func(*Config){
		"which is the limit":  func(cfg *Config) { cfg.Limits.Topics = len(meta.SystemTopics("cluster", "broker")) + 2 },
		"and the limit is 16": func(cfg *Config) { cfg.Limits.Queues = 2 * meta.DefaultQueues },
		"it would have {3 24 1 1}": func(cfg *Config) {
			cfg.Veto = func(change policy.Change) error {
				if c := change.Cluster; c.Topics > 2 || c.Groups != 1 {
					return fmt.Errorf("it would have {%d %d %d %d}", c.Topics, c.Queues, c.Groups, c.Brokers)
				}
				return nil
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := tickless(t).Catalog
			c.cfg.Limits.Groups = 1
			limit(&c.cfg)
			answers, _ := together(c, creatingGroup(c, "g"), creating(c, Request{}, "a"), creating(c, Request{}, "b"),
				creating(c, Request{}, "c"), creatingGroup(c, "h"))
			wantAnswers(t, answers, "", "", "", want, "there are 1 groups")
			if lines := c.Audit(); len(lines) != 5 || c.Topic("c") != nil || c.Group("h") != nil {
				t.Errorf("there are %d audit lines, and the topics %v", len(lines), c.Topics())
			}
		})
	}
}

func TestAChangeThatDependsOnACreationSeesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := tickless(t).Catalog
		c.cfg.AutoCreateTopics = true
		put := func(change plan.TopicChange) func() error {
			return func() error {
				_, err := c.PutTopic(Request{}, change)
				return err
			}
		}
		sending := func(name string, from Template) func() error {
			return func() error { return c.AutoCreate(meta.Origin{}, name, from) }
		}
		answers, _ := together(c,
			put(plan.TopicChange{Name: "payments", ReadQueues: new(int32(2)), WriteQueues: new(int32(2)), Perm: new(meta.Perm(7))}),
			creating(c, Request{}, "payments"),
			put(plan.TopicChange{Name: "payments", Owner: new("shop")}),
			sending("paymetns", Template{}),
			sending("refunds", Template{Topic: "payments"}),
		)
		wantAnswers(t, answers, "", "already exists", "", "", "")
		if got := c.Topic("payments"); got.Owner != "shop" || got.WriteQueues() != 2 {
			t.Errorf("the update made %+v", got)
		}
		if got := c.Topic("paymetns").LikelyTypoOf; got != "payments" {
			t.Errorf("the typo is of %q", got)
		}
		if got := c.Topic("refunds").WriteQueues(); got != 2 {
			t.Errorf("the template gave %d queues", got)
		}
	})
}

func TestACreationWhoseCallerLeavesIsLeftOutOfItsEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := tickless(t).Catalog
		waiting, leaveWaiting := context.WithCancel(t.Context())
		decided, leaveDecided := context.WithCancel(t.Context())
		defer leaveWaiting()
		defer leaveDecided()
		c.cfg.Veto = func(change policy.Change) error {
			if change.Topic.Name == "last" {
				leaveDecided()
			}
			return nil
		}
		answers, entries := together(c, creating(c, Request{}, "first"), creating(c, Request{Caller: waiting}, "waiting"),
			creating(c, Request{Caller: decided}, "decided"), func() error { leaveWaiting(); return nil }, creating(c, Request{}, "last"))
		if !slices.Equal(answers, []error{nil, ErrCallerGone, ErrCallerGone, nil, nil}) || entries != 1 {
			t.Errorf("got %v in %d entries", answers, entries)
		}
		if topics, _ := c.CountTopics(); topics != 2 || c.Topic("last").ID != c.Topic("first").ID+1 {
			t.Errorf("there are %d topics, with %+v and %+v", topics, c.Topic("first"), c.Topic("last"))
		}
	})
}
