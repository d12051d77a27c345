package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	nodeCount = 3

	nameServerPort, peerPort, httpPort, brokerPort = 21876, 21877, 21880, 21911
)

// everyNode has the nodes' numbers.
var everyNode = []int{0, 1, 2}

// processes are the nodes of a cluster, which each run `gantry serve` on a loopback address of their own.
type processes struct {
	subnet      string
	binary, dir string
	log         *os.File
	running     [nodeCount]*process
}

type process struct {
	*exec.Cmd
	ended chan error
}

// newProcesses takes a subnet that does not come from the seed, so that runs can share a machine.
func newProcesses(binary, dir string, log *os.File) *processes {
	return &processes{subnet: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256)), binary: binary, dir: dir, log: log}
}

func (c *processes) host(node int) string { return c.subnet + strconv.Itoa(node+1) }

func (c *processes) address(node, port int) string {
	return net.JoinHostPort(c.host(node), strconv.Itoa(port))
}

// start returns when the nodes listen and have their cluster.
func (c *processes) start(nodes ...int) error {
	var starting sync.WaitGroup
	errs := make([]error, len(nodes))
	for i, node := range nodes {
		starting.Go(func() { errs[i] = c.startOne(node) })
	}
	starting.Wait()
	return errors.Join(errs...)
}

func (c *processes) startOne(i int) error {
	var peers []string
	for _, node := range everyNode {
		peers = append(peers, c.address(node, peerPort))
	}
	p := &process{exec.Command(c.binary, "serve", "--peers", strings.Join(peers, ","),
		"--data", filepath.Join(c.dir, "node"+strconv.Itoa(i)), "--listen", c.host(i),
		"--namesrv-port", strconv.Itoa(nameServerPort), "--broker-port", strconv.Itoa(brokerPort),
		"--http-port", strconv.Itoa(httpPort), "--peer-port", strconv.Itoa(peerPort),
		"--max-log-size", "64MiB", // for small segments; it is never reached
	), make(chan error, 1)}
	p.Stdout, p.Stderr = c.log, c.log
	if err := p.Start(); err != nil {
		return err
	}
	go func() { p.ended <- p.Wait() }()
	c.running[i] = p
	for deadline := time.Now().Add(recoveryTimeout); time.Now().Before(deadline); {
		if _, err := c.status(i); err == nil {
			return nil
		}
		select {
		case err := <-p.ended:
			c.running[i] = nil
			return fmt.Errorf("node %d ended as it started: %w", i, err)
		case <-time.After(pollPause):
		}
	}
	return fmt.Errorf("node %d did not start in %v", i, recoveryTimeout)
}

// stop ends a node cleanly.
func (c *processes) stop(i int) error {
	p := c.running[i]
	_ = p.Process.Signal(syscall.SIGTERM) // if it has ended, that is reported below
	select {
	case err := <-p.ended:
		c.running[i] = nil
		return err
	case <-time.After(recoveryTimeout):
		return fmt.Errorf("node %d did not stop in %v", i, recoveryTimeout)
	}
}

// kill ends those of the nodes that run, all at once. It returns why any had already ended.
func (c *processes) kill(nodes ...int) (err error) {
	for _, i := range nodes {
		if p := c.running[i]; p != nil {
			_ = p.Process.Kill()
		}
	}
	for _, i := range nodes {
		if p := c.running[i]; p != nil {
			if ended := <-p.ended; p.ProcessState.Exited() {
				err = errors.Join(err, fmt.Errorf("node %d had ended by itself", i), ended)
			}
			c.running[i] = nil
		}
	}
	return err
}

func (c *processes) signal(i int, s os.Signal) error { return c.running[i].Process.Signal(s) }
