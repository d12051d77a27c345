package node

import (
	"net"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/testkit"
)

// boundTo is a listener that only has an address.
type boundTo struct {
	net.Listener
	port int
}

func (b boundTo) Addr() net.Addr { return &net.TCPAddr{Port: b.port} }

func configFromFlags(t *testing.T, args ...string) *Config {
	t.Helper()
	cfg, flags := new(Config), pflag.NewFlagSet("serve", pflag.ContinueOnError)
	for _, s := range Settings {
		s.Declare(flags, cfg)
	}
	testkit.Must(t, flags.Parse(args))
	cfg.ResolveFlags(flags)
	return cfg
}

func TestFlagsAndZeroFieldsHaveTheSameDefaultsOnTheSettingsPage(t *testing.T) {
	const want = "cluster-name=DefaultCluster broker-name=broker-a data=d flush=sync min-insync-replicas=1 scrub-rate=8388608 " +
		"listen=127.0.0.1 insecure=false tls-cert= tls-key= tls-permissive=false peer-secret-file= " +
		"namesrv-port=1 broker-port=2 kafka-port=3 http-port=4 peer-port=5 " +
		"advertise= advertise-broker-port= advertise-kafka-port= advertise-except= peers= join= register-with= " +
		"max-message-size=4194304 auto-create-topics=true auto-create-groups=true template-queues= kafka-partitions=1 " +
		"policy= topics= resize-settle=1m order-conf-routes=false " +
		"transaction-timeout=6s transaction-check-interval=30s transaction-checks=15 profiling=false " +
		"delay-levels=1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h"
	bound := listeners{
		nameServer: boundTo{port: 1}, broker: boundTo{port: 2}, kafka: boundTo{port: 3}, http: boundTo{port: 4}, peer: boundTo{port: 5},
	}
	for name, cfg := range map[string]*Config{"flags": configFromFlags(t, "--data=d"), "zero fields": {DataDir: "d"}} {
		cfg.fillDefaults()
		testkit.Must(t, cfg.check())
		var page []string
		for _, s := range cfg.settingsPage(bound) {
			page = append(page, s.Name+"="+s.Value)
		}
		if got := strings.Join(page, " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestAFlagThatNamesItsDefaultDiffersFromAnAbsentOne(t *testing.T) {
	absent := configFromFlags(t)
	if absent.Retention != 0 || absent.MaxLogBytes != 0 || !absent.PeerPortMayMove || !absent.KafkaPortMayMove {
		t.Errorf("with no flags: %+v", absent)
	}
	named := configFromFlags(t, "--retention=72h", "--max-log-size=0", "--peer-port=9877", "--kafka-port=9092")
	if named.Retention != DefaultRetention || named.MaxLogBytes != catalog.NoLogCap || named.PeerPortMayMove || named.KafkaPortMayMove {
		t.Errorf("with the defaults named: %+v", named)
	}
}
