package announce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/rocketmq/registry"
	"github.com/gantrymq/gantry/internal/protocol/rocketmq/remoting"
	"github.com/gantrymq/gantry/internal/simtest/simnet"
	"github.com/gantrymq/gantry/internal/testkit"
)

const (
	self    = "127.0.0.1:10911"
	replica = "127.0.0.2:10911"
)

var open = registry.Queues{Read: 8, Write: 8, Perm: 6}

// A standIn has the habits of Apache's name server that matter here: whoever registers has
// the name, no topic is dropped, and one is rewritten only under a new version.
type standIn struct {
	mu      sync.Mutex
	holder  string // of the name gantry-a
	version registry.Version
	topics  map[string]Topics // by broker
	drops   bool              // the topics that a registration omits, after all
}

type session struct {
	*standIn
	conn *remoting.Conn
}

func (session) Flush() {}
func (session) Close() {}

func (s session) Handle(req *remoting.Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resp, body := &remoting.Command{}, map[string]any{}
	var parts []queueData
	var names []string
	for broker, topics := range s.topics {
		if q, has := topics[req.Get("topic")]; has {
			parts = append(parts, queueData{broker, q})
		}
		names = slices.AppendSeq(names, maps.Keys(topics))
		if req.Code == remoting.DeleteTopicInNamesrv {
			delete(topics, req.Get("topic"))
		}
	}
	switch req.Code {
	case remoting.GetClusterInfo:
		if s.holder != "" {
			body["brokerAddrTable"] = map[string]registry.Broker{"gantry-a": {Addresses: map[int64]string{0: s.holder}}}
		}
	case remoting.GetNamesrvConfig:
		resp.Body = fmt.Appendf(nil, "listenPort=9876\ndeleteTopicWithBrokerRegistration=%t\n", s.drops)
		s.conn.Reply(req.Ticket(), resp)
		return
	case remoting.GetAllTopicList:
		body["topicList"] = names
	case remoting.GetRoute:
		body["queueDatas"] = parts
		if parts == nil {
			resp.Code = remoting.TopicNotExist
		}
	case remoting.RegisterBroker:
		r, _ := registry.Read(req)
		if s.drops {
			maps.DeleteFunc(s.topics[r.Broker], func(name string, _ registry.Queues) bool {
				_, named := r.Topics[name]
				return !named
			})
		}
		for name, q := range r.Topics {
			if _, has := s.topics[r.Broker][name]; !has || r.Version != s.version {
				s.topics[r.Broker][name] = q
			}
		}
		s.holder, s.version = r.Address, r.Version
	}
	resp.Body, _ = json.Marshal(body)
	s.conn.Reply(req.Ticket(), resp)
}

func (s *standIn) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *standIn) has(broker string, want Topics) (equal bool) {
	s.edit(func() { equal = maps.Equal(s.topics[broker], want) })
	return equal
}

type fixture struct {
	*standIn
	t      *testing.T
	server *nameServer
}

func newFixture(t *testing.T, holder string, gantrys, apaches Topics) fixture {
	host := simnet.New().Host("127.0.0.1")
	l, err := host.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	testkit.Must(t, err)
	log := slog.New(slog.DiscardHandler)
	s := &standIn{holder: holder, topics: map[string]Topics{"gantry-a": gantrys, "broker-a": apaches}}
	t.Cleanup(remoting.Serve(testkit.Limits(), log, func(c *remoting.Conn) remoting.Session { return session{s, c} }, l).Close)
	server := &nameServer{address: l.Addr().String(), log: log, cfg: &Config{
		NameServers: []string{l.Addr().String()}, Cluster: "Shop", Broker: "gantry-a", Address: self, Logger: log,
		Network:      host,
		VerifyLeader: func() error { return nil },
		Replicas:     func(broker string) []string { return map[string][]string{"gantry-a": {self, replica}}[broker] },
	}}
	t.Cleanup(server.disconnect)
	return fixture{s, t, server}
}

// announces makes one round, and checks what the name server then has of the broker.
func (f fixture) announces(own, want Topics) {
	f.t.Helper()
	f.server.renewedAt = time.Time{}
	testkit.Must(f.t, f.server.update(context.Background(), &listing{own}))
	if !f.has("gantry-a", want) {
		f.t.Fatalf("the name server has %v, want %v", f.topics["gantry-a"], want)
	}
}

func TestAStrangerKeepsItsName(t *testing.T) {
	f := newFixture(t, "127.0.0.3:10911", Topics{"theirs": open}, nil)
	testkit.WantError(t, f.server.update(context.Background(), &listing{Topics{"orders": open}}), "held there by 127.0.0.3:10911", "--broker-name")
	if !f.has("gantry-a", Topics{"theirs": open}) {
		t.Errorf("the stranger's topics became %v", f.topics)
	}
}

func TestADeposedLeaderLeavesItsSuccessorAlone(t *testing.T) {
	f := newFixture(t, replica, Topics{"newer": open}, nil)
	f.server.cfg.VerifyLeader = func() error { return errors.New("deposed") }
	testkit.WantError(t, f.server.update(context.Background(), &listing{Topics{"orders": open}}), "deposed")
	if !f.has("gantry-a", Topics{"newer": open}) {
		t.Errorf("the heir's topics became %v", f.topics)
	}
}

func TestANewLeaderTakesOverAndWithdrawsWhatIsGoneWithoutHarmToApache(t *testing.T) {
	f := newFixture(t, replica, Topics{"orders": {Read: 1}, "ours": open, "shared": open}, Topics{"shared": open, "theirs": open})
	own := Topics{"orders": open}
	f.announces(own, Topics{"orders": open, "shared": {}})
	if !f.has("broker-a", Topics{"shared": open, "theirs": open}) {
		t.Errorf("Apache's topics became %v", f.topics["broker-a"])
	}
	f.edit(func() { delete(f.topics["broker-a"], "shared") })
	f.announces(own, own)
}

func TestWipedWritePermissionOutlastsRenewalsAndOtherTopicsChanges(t *testing.T) {
	f, wiped := newFixture(t, "", Topics{}, nil), registry.Queues{Read: 8, Write: 8, Perm: 4}
	f.announces(Topics{"orders": open}, Topics{"orders": open})
	f.edit(func() { f.topics["gantry-a"]["orders"] = wiped })
	f.announces(Topics{"orders": open, "mail": open}, Topics{"orders": wiped, "mail": open})
}

func TestANameServerThatDropsOmittedTopicsKeepsThemAll(t *testing.T) {
	f := newFixture(t, "", Topics{}, nil)
	f.edit(func() { f.drops = true })
	for _, own := range []Topics{{"orders": open}, {"orders": open, "mail": open}, {"orders": open, "mail": open}} {
		f.announces(own, own)
	}
}

func TestTheTemplateIsOfferedOnlyWhileApacheOffersIt(t *testing.T) {
	template := registry.Queues{Read: 8, Write: 8, Perm: 7}
	f, own := newFixture(t, "", Topics{}, Topics{}), Topics{"TBW102": template, "orders": open}
	f.announces(own, Topics{"orders": open})
	f.edit(func() { f.topics["broker-a"]["TBW102"] = template })
	f.announces(own, own)
	readOnly := registry.Queues{Read: 8, Write: 8, Perm: 4}
	f.edit(func() { f.topics["broker-a"]["TBW102"] = readOnly })
	f.announces(own, own)
	// As with autoCreateTopicEnable=false, and then after wipeWritePerm.
	for _, off := range []registry.Queues{open, readOnly} {
		f.edit(func() { f.topics["broker-a"]["TBW102"] = off })
		f.announces(own, Topics{"TBW102": {}, "orders": open})
	}
}

func TestOnlyTheLeaderAnnouncesAndAForgetfulNameServerIsToldAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, own := newFixture(t, "", Topics{}, nil), Topics{"orders": open}
		var leading atomic.Bool
		var looks atomic.Int32
		cfg := *f.server.cfg
		cfg.Topics = func() Topics { return own }
		cfg.Leading = func() bool { looks.Add(1); return leading.Load() }
		cfg.HasSuccessor = func() bool { return false }
		a := Start(cfg)
		defer func() { testkit.Must(t, a.Close()) }()
		testkit.Eventually(t, "it has looked twice", func() bool { return looks.Load() > 2 })
		if !f.has("gantry-a", Topics{}) {
			t.Fatal("a follower registered")
		}
		leading.Store(true)
		testkit.Eventually(t, "it registers", func() bool { return f.has("gantry-a", own) })
		f.edit(func() { f.holder, f.topics["gantry-a"] = "", Topics{} })
		testkit.Eventually(t, "it registers again", func() bool { return f.has("gantry-a", own) })
	})
}
