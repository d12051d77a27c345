package node

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/broker/produce"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

// A message and its header must fit in the 16 MiB that clients allow a frame.
const messageCeilingBytes = 15 << 20

var hostPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,252}$`)

// check returns the first fault of the settings. The checks that depend on the address that Listen resolves to,
// or on a file's content, are found by [listen].
func (c *Config) check() error {
	for _, s := range Settings {
		if s.check == nil {
			continue
		}
		if err := s.check(c); err != nil {
			return err
		}
	}
	if c.AdminPassword != "" {
		return auth.CheckAdminPassword(c.AdminPassword)
	}
	return nil
}

func (c *Config) checkDataDir() error {
	if c.DataDir == "" {
		return datadir.ErrNoPath
	}
	return nil
}

func checkPort(name string, port int) error {
	if port < 0 || port > math.MaxUint16 {
		return fmt.Errorf("the %s port must be from 0 to 65535, not %d", name, port)
	}
	return nil
}

func (c *Config) checkBrokerPort() error {
	if 0 < c.BrokerPort && c.BrokerPort <= vipDistance {
		return fmt.Errorf("the broker port %d leaves no room for its VIP port, %d below it", c.BrokerPort, vipDistance)
	}
	return checkPort("broker", c.BrokerPort)
}

func (c *Config) checkSeeds() error {
	if c.Join != "" && len(c.Peers) > 0 {
		return errors.New("a node either founds a cluster with --peers or enters one with --join, not both")
	}
	for i, address := range c.seeds() {
		if !isDialable(address) {
			return fmt.Errorf("the peer %q must be a host that others can connect to, with or without a port", address)
		}
		if slices.Contains(c.seeds()[:i], address) {
			return fmt.Errorf("the peer %s is named twice", address)
		}
	}
	return nil
}

// isDialable reports whether address is a HOST:PORT that names one host and one port.
func isDialable(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0 && isOneHost(host)
}

// isOneHost reports whether host is a name, or an address other than the wildcard.
func isOneHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return !ip.IsUnspecified()
	}
	return hostPattern.MatchString(host)
}

func (c *Config) checkAdvertise() error {
	switch ip, _ := netip.ParseAddr(c.Advertise); {
	case ip.IsUnspecified():
		return fmt.Errorf("clients cannot connect to the advertised host %s; leave it unset to give each the address that it used", c.Advertise)
	case c.Advertise != "" && !isOneHost(c.Advertise):
		return fmt.Errorf("the advertised host %q must be a name or an address, without a port", c.Advertise)
	}
	return nil
}

func (c *Config) checkScrubRate() error {
	if c.ScrubBytesPerSecond < 64<<10 {
		return fmt.Errorf("--scrub-rate must be at least 64KiB, not %d bytes: a slower scrub would never finish", c.ScrubBytesPerSecond)
	}
	return nil
}

func (c *Config) checkMinInSyncReplicas() error {
	if c.MinInSyncReplicas > 1 && !hasPeers(c) {
		return fmt.Errorf("an acknowledgement must stand for %d copies, by --min-insync-replicas or brokerRole=SYNC_MASTER, and this node is alone; "+
			"give it replicas with --peers or --join, or accept one copy with --min-insync-replicas 1", c.MinInSyncReplicas)
	}
	return nil
}

// checkQueueCount passes 0, which is a count that was not set.
func checkQueueCount(what string, count int) error {
	if count < 0 || count > meta.MaxQueues {
		return fmt.Errorf("%s must be from 1 to %d, not %d", what, meta.MaxQueues, count)
	}
	return nil
}

func (c *Config) checkMaxMessageBytes() error {
	if c.MaxMessageBytes < 1 || c.MaxMessageBytes > messageCeilingBytes {
		return fmt.Errorf("the largest message must be from 1 to %d bytes (15 MiB), not %d", messageCeilingBytes, c.MaxMessageBytes)
	}
	return nil
}

func (c *Config) checkResizeSettle() error {
	if c.ResizeSettle < 0 {
		return fmt.Errorf("the time for routes to settle cannot be negative, but is %v", c.ResizeSettle)
	}
	return nil
}

func checkDelays(delays ...time.Duration) error {
	for _, delay := range delays {
		if delay < 0 || delay > produce.MaxDelay {
			return fmt.Errorf("a delay level, or a transaction's timeout or check interval, must be from 0 to 366 days, not %v", delay)
		}
	}
	return nil
}

func (c *Config) checkTransactionChecks() error {
	if c.TransactionChecks < 0 {
		return fmt.Errorf("the number of checks of a transaction must be at least 1, not %d", c.TransactionChecks)
	}
	return nil
}
