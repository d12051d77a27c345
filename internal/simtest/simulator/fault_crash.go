package simulator

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/disk/disktest"
)

// crashWait is how long a crash waits for its step.
const crashWait = time.Second

// A crash ends some machines at one instant. A disk takes no virtual time, so between two instants nothing is half
// written. A crash therefore comes before one of the first machine's next steps on its disk: a write, a sync, a
// rename and so on.
type crash struct {
	machines []*machine
	left     []*disktest.FS // what remains of each machine's disk
	happen   func()
	happened context.Context
}

// armCrash sets a crash for one of the next steps. The function leave is given each disk as it is at that instant.
func (f *fault) armCrash(withinSteps int64, leave func(*machine, *disktest.FS) *disktest.FS, machines ...*machine) *crash {
	happened, announce := context.WithCancel(context.Background())
	c := &crash{machines: machines, happened: happened}
	var disks []*disktest.FS
	for _, m := range machines {
		disks = append(disks, m.Disk)
	}
	c.happen = sync.OnceFunc(func() {
		for i, m := range machines {
			c.left = append(c.left, leave(m, disks[i]))
		}
		f.logf("%v crashed", machines)
		announce()
	})
	var steps atomic.Int64
	steps.Store(1 + f.draw.Int64N(withinSteps))
	disks[0].BeforeEachStep(func() {
		if steps.Add(-1) == 0 {
			c.happen()
		}
	})
	return c
}

// wait returns once the machines are down.
func (c *crash) wait() {
	select {
	case <-c.happened.Done():
	case <-time.After(crashWait):
		c.happen()
	}
	for i, m := range c.machines {
		m.killLeaving(c.left[i])
	}
}

// powerLoss returns a way to end a machine that loses none, some or all of the unsynced blocks, which tears writes.
// The other ends of its connections hear nothing until it is back.
func (f *fault) powerLoss() func(*machine, *disktest.FS) *disktest.FS {
	seed, keepPercent := f.draw.Uint64(), pick(f.draw, 0, 0, 50, 50, 100)
	return func(m *machine, d *disktest.FS) *disktest.FS {
		f.sim.Net.Isolate(m.IP)
		m.unplug()
		return d.PowerLoss(seed, keepPercent)
	}
}

// killProcess ends a machine's process. Its connections are reset, and its unsynced writes stay.
func killProcess(m *machine, d *disktest.FS) *disktest.FS {
	m.unplug()
	return d.Kill()
}

// busySteps is about how many steps a node's disk takes in a second.
const busySteps = 24

func (f *fault) outage(leave func(*machine, *disktest.FS) *disktest.FS, machines ...*machine) error {
	f.armCrash(busySteps, leave, machines...).wait()
	f.hold()
	return startAll(machines...)
}

func (f *fault) kill() error { return f.outage(killProcess, f.victim()) }

func (f *fault) losePower() error { return f.outage(f.powerLoss(), f.victim()) }

func (f *fault) losePowerEverywhere() error {
	first := f.victim()
	return f.outage(f.powerLoss(), append([]*machine{first}, f.machinesBut(first)...)...)
}

func (f *fault) losePowerTwice() error {
	m := f.victim()
	f.armCrash(busySteps, f.powerLoss(), m).wait()
	f.hold()
	f.crashWhileStarting(m)
	return m.start()
}

// crashWhileStarting cuts a machine's power while it recovers or catches up.
func (f *fault) crashWhileStarting(m *machine) {
	p := m.newProcess()
	c := f.armCrash(4*busySteps, f.powerLoss(), m)
	_ = m.startAs(c.happened, p) // it may fail for the crash, and any other cause fails the next start too
	c.wait()
}

func (f *fault) restart() error {
	m := f.victim()
	if err := m.stop(); err != nil {
		return err
	}
	f.hold()
	return m.start()
}
