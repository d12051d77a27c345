package cli_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/protocol/httpapi"
	"github.com/gantrymq/gantry/internal/simtest/simnode"
	"github.com/gantrymq/gantry/internal/testkit"
)

// through returns the site with another --server.
func (s site) through(servers ...string) site {
	return site{s.T, &simnode.Node{Sim: s.Sim, Node: &node.Node{HTTPAddr: strings.Join(servers, ",")}}}
}

func TestEachOutcomeOfAPlanHasItsOwnStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const plan, file = "plan --detailed-exitcode -f ", "topics: [{name: a, queues: 8, owner: me}]"
		s := startSite(t, node.Config{})
		s.run(0, "plan -f -", file, "1 to create")
		s.run(2, plan+"-", file, "1 to create", "differs from the files by 1 change")
		s.run(0, "apply -f -", file)
		s.run(0, plan+"-", file, "nothing to do")
		s.run(0, "policy apply -", twoRules)
		s.run(3, plan+"-", "topics: [{name: b, queues: 1}]", "REFUSED")
		s.run(4, plan+"-", "topics: [", "stdin")
		s.run(4, plan+filepath.Join(t.TempDir(), "absent.yaml"), "", "absent.yaml")
		stopped := s.through(s.HTTPAddr)
		s.Stop()
		stopped.run(5, plan+"-", file, "no Gantry node answers")
	})
}

func TestACommandGoesOnToTheNextNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := simnode.StartCluster(t, 3, node.Config{})
		leader := c.Leader()
		follower := c.Others(leader)[0]
		down := follower.HTTPAddr
		s := site{t, leader}.through(down, leader.HTTPAddr)
		s.run(0, "cluster status", "")
		follower.Stop()
		s.run(0, "topic create orders --queues 1", "")
		s.run(0, "send orders", "a\nb\n", "offset 0", "offset 1")
		s.run(6, "cluster status", "", "1 of 3 nodes is down: "+follower.IP)
		s.run(3, "topic create orders", "", "exists")
		s.run(0, "backup -", "", "Backed up the catalog and broker-a")
		s.through(down, "").run(1, "topic list", "", "is not a URL")
		s.through(down, down).run(5, "topic list", "", "no Gantry node answers at http://"+down)
	})
}

func TestAChangeThatMayHaveBeenMadeIsNotSentToTheNextNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := startOrders(t)
		listener, err := live.Sim.Client.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
		testkit.Must(t, err)
		silent := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			synctest.Wait() // until the client has noted that the request is written
			panic(http.ErrAbortHandler)
		})}}
		silent.Start()
		defer silent.Close()
		s := live.through(silent.URL, live.HTTPAddr)
		s.run(1, "send orders a", "", "may or may not have been made")
		s.run(0, "tail orders --no-follow", "", "There are no such messages")
		s.run(0, "topic create stock --dry-run", "", "Would create")
	})
}

func TestANodeThatDropsPacketsIsGivenUpOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := startOrders(t)
		const silent = "10.9.9.9"
		live.Sim.Net.Host(silent)
		live.Sim.Net.Isolate(silent)
		began := time.Now()
		live.through(silent+":9880", live.HTTPAddr).run(0, "send orders", "a\nb\n", "offset 0", "offset 1")
		if took := time.Since(began); took < 3*time.Second || took >= 4*time.Second {
			t.Errorf("it took %v, want one wait of 3s", took)
		}
	})
}

func TestPlainTextToATLSPortIsNotBlamedOnTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simnode.New(t)
		listener, err := sim.Client.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
		testkit.Must(t, err)
		defer func() { _ = listener.Close() }()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				httpapi.RefusePlaintext(conn, errors.New("this port takes only TLS"))
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}
		}()
		site{t, &simnode.Node{Sim: sim}}.through(listener.Addr().String()).run(3, "plan -f -", "topics: []", "use https://")
	})
}

func TestAGatewayThatGivesUpLeavesAChangesOutcomeUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := startOrders(t)
		for _, status := range []int{http.StatusBadGateway, http.StatusGatewayTimeout} {
			listener, err := live.Sim.Client.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
			testkit.Must(t, err)
			gateway := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				http.Error(w, "the upstream server did not answer", status)
			})}}
			gateway.Start()
			t.Cleanup(gateway.Close)
			s := live.through(gateway.URL, live.HTTPAddr)
			s.run(1, "send orders a", "", "may or may not have been made", http.StatusText(status))
			s.run(0, "tail orders --no-follow", "", "There are no such messages")
		}
	})
}
