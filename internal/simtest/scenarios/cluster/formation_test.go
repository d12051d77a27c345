package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/cluster"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/node"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
	"github.com/gantrymq/gantry/internal/simtest/simnode"
)

func awaitLog(n *ClusterNode, phrase string) {
	n.T.Helper()
	Eventually(n.T, "the log says "+phrase, func() bool { return strings.Contains(n.Log.String(), phrase) })
}

func TestFoundersWaitForTheOneThatIsMissingAndNameIt(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		f := NewCluster(t)
		a, b, c := f.Add(1), f.Add(2), f.Add(3)
		for _, n := range f.Nodes {
			n.Config.Peers = f.Peers(1, 2, 3)
		}
		c.Config.Peers = f.Peers(3, 1, 2) // the order does not matter
		ctx, giveUp := context.WithCancel(t.Context())
		first, second := a.StartAsync(ctx), b.StartAsync(t.Context())
		awaitLog(a, "waiting for the other founders")
		starting := NewServer(t)
		starting.HTTPURL = fmt.Sprint("http://", f.Host(1), ":", HTTPPort)
		ready, why := starting.Readiness()
		Want(t, "ready", ready, false)
		WantText(t, why, "waiting for the others")
		giveUp()
		WantError(t, <-first, "stopped while waiting for the other founders")
		WantText(t, a.Log.String(), f.Peers(3)[0], "refused")

		peers := a.Config.Peers
		a.Config.Peers = nil
		WantError(t, a.Boot(), "has no cluster yet")
		a.Config.Peers = peers
		first = a.StartAsync(t.Context())
		Must(t, c.Boot())
		Must(t, <-first)
		Must(t, <-second)
		f.AwaitStable()
		a.Send("orders", 0, "a")
		c.WantQueue("orders", 0, "a")
	})
}

func TestFounderThatDisagreesSaysWithWhomAndHow(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		for phrase, differ := range map[string]func(*node.Config){
			"was started with --peers": func(cfg *node.Config) { cfg.Peers = cfg.Peers[:2] },
			"has the cluster name":     func(cfg *node.Config) { cfg.ClusterName = "Other" },
			"has the broker name":      func(cfg *node.Config) { cfg.BrokerName = "broker-b" },
		} {
			c := NewCluster(t)
			a, b := c.Add(1), c.Add(2)
			a.Config.Peers, b.Config.Peers = c.Peers(1, 2, 3), c.Peers(1, 2, 3)
			differ(&b.Config)
			ctx, giveUp := context.WithCancel(t.Context())
			first, second := a.StartAsync(ctx), b.StartAsync(ctx)
			// Whichever sees it first stops, and the other may be left waiting.
			var err error
			other := c.Peers(2)[0]
			select {
			case err = <-first:
				first = second
			case err = <-second:
				other = c.Peers(1)[0]
			}
			giveUp()
			WantError(t, <-first)
			WantError(t, err, other+" "+phrase)
		}
	})
}

func TestBadPeersOrJoinIsNamed(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		f := NewCluster(t)
		m, other := f.Add(1), f.Add(2)
		other.Config.ClusterName = "Other"
		Must(t, other.Boot())
		self := f.Peers(1)[0]
		for _, c := range []struct{ peers, join, phrase string }{
			{peers: self, join: self, phrase: "not both"},
			{peers: self + ",", phrase: "must be a host"},
			{peers: self + "," + self, phrase: "is named twice"},
			{peers: "0.0.0.0", phrase: "must be a host that others can connect to"},
			{peers: f.Host(1) + ":0", phrase: "must be a host"},
			{peers: f.Host(1) + ":port", phrase: "must be a host"},
			{join: "http://" + self, phrase: "must be a host"},
			{join: f.Host(1) + ":65536", phrase: "must be a host"},
			{join: self, phrase: "is this node"},
			{join: other.Internals.PeerAddr, phrase: "has the cluster name Other"},
		} {
			m.Config.Join, m.Config.Peers = c.join, nil
			if c.peers != "" {
				m.Config.Peers = strings.Split(c.peers, ",")
			}
			WantError(t, m.Boot(), c.phrase)
		}

		m.Config.Join = other.Internals.HTTPAddr
		ctx, giveUp := context.WithCancel(t.Context())
		outcome := m.StartAsync(ctx)
		awaitLog(m, "is that its peer port?")
		giveUp()
		WantError(t, <-outcome, "stopped while waiting to join")
	})
}

func TestNodeWithDataTakesInThePeersThatItIsGiven(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		f := NewCluster(t)
		a, b, c := f.Add(1), f.Add(2), f.Add(3)
		Must(t, a.Boot())
		a.Send("orders", 0, "alone")
		for _, n := range f.Nodes {
			n.Config.Peers = f.Peers(1, 2, 3)
			n.Restart()
		}
		f.AwaitStable()
		a.Crash()
		f.Leader()
		b.Send("orders", 0, "together")
		c.WantQueue("orders", 0, "alone", "together")
	})
}

func TestForeignOrEmptiedNodeCannotHarmTheCluster(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		leader := c.Leader()
		leader.Send("orders", 0, "before")
		m := c.Running(leader)[0]
		old, peers := m.Self().ID, m.Config.Peers

		// With an empty disk and no flags it is a cluster of its own, at a member's address.
		m.Stop()
		m.Disk, m.Config.Peers = disktest.New(), nil
		m.Restart()
		m.Send("orders", 0, "foreign", "foreign")
		leader.Send("orders", 0, "beside a stranger")
		nodes := leader.Status().Nodes
		missing := nodes[slices.IndexFunc(nodes, func(n cluster.Node) bool { return n.ID == old })]
		Want(t, "live", missing.Live, false)
		WantText(t, missing.Problem, "not "+old.String())
		m.WantQueue("orders", 0, "foreign", "foreign")

		m.Stop()
		m.Config.Peers = peers
		WantError(t, m.Boot(), "/data is not empty", "a cluster of its own")
		m.Config.Peers, m.Config.Join = nil, leader.Internals.PeerAddr
		WantError(t, m.Boot(), "/data is not empty", "a cluster of its own", leader.Internals.PeerAddr)

		m.Disk, m.Config.Peers, m.Config.Join = disktest.New(), peers, ""
		m.Restart()
		c.AwaitStable()
		WantText(t, leader.Changes(m.Self().ID.String())[0].Message, "in the place of "+old.String())
		c.MakeLeader(m)
		m.WantQueue("orders", 0, "before", "beside a stranger")
	})
}

func TestEmptiedNodeTakesItsOwnPlaceThoughItsLinkIsSlowAtFirst(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := simnode.StartCluster(t, 3, node.Config{})
		leader := c.Leader()
		m := c.Others(leader)[0]
		m.Kill()
		m.Disk, m.Config.Peers, m.Config.Join = disktest.New(), nil, leader.PeerAddr
		c.Net.Delay(m.IP, leader.IP, 1200*time.Millisecond) // longer than a member waits for a report
		time.AfterFunc(10*time.Second, c.Heal)
		m.Start()
		c.Await("the lost member is gone", func() error {
			if nodes := leader.Cluster.Status(t.Context()).Nodes; len(nodes) != 3 {
				return fmt.Errorf("the cluster has %+v", nodes)
			}
			return m.Ready()
		})
	})
}

func TestNodesFindEachOtherAtNewAddressesAndWithoutTheOldOnes(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		c := StartCluster(t)
		n := c.Nodes[0]
		n.Send("orders", 0, "before")
		id := n.Self().ID
		n.Stop()
		n.Config.Listen = c.Host(9)
		n.Restart()
		c.AwaitStable()
		c.MakeLeader(n)
		Want(t, "id", n.Self().ID, id)
		for _, other := range c.Running(n) {
			Eventually(t, "routes have the new address", func() bool { return other.Route("orders").BrokerDatas[0].BrokerAddrs[0] == n.BrokerAddr })
		}

		for _, n := range c.Nodes {
			n.LosePower()
			Must(t, n.Disk.Remove("/data/peers.json"))
		}
		for _, n := range c.Nodes {
			n.Restart()
		}
		c.AwaitStable().WantQueue("orders", 0, "before")
	})
}
