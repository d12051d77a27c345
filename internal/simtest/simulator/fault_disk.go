package simulator

import (
	"strings"
	"time"
)

const plentyBytes = 1 << 40

// fillDisk leaves a disk with no room, with room for a part of a write, or inside its reserve.
func (f *fault) fillDisk() error {
	d := f.victim().Disk
	d.SetCapacity(d.UsedBytes() + pick[int64](f.draw, 0, 1000, 8<<20))
	f.hold()
	d.SetCapacity(plentyBytes)
	return nil
}

// killOnFullDisk has a node start while its disk is still full.
func (f *fault) killOnFullDisk() error {
	m := f.victim()
	m.Disk.SetCapacity(m.Disk.UsedBytes())
	if err := f.outage(killProcess, m); err != nil {
		return err
	}
	time.Sleep(time.Second)
	m.Disk.SetCapacity(plentyBytes)
	return nil
}

// someFiles returns a choice of the files of a data directory.
func (f *fault) someFiles() func(path string) bool {
	part := pick(f.draw, "/", "/broker/log/", "/broker/log/", "/state/", "/catalog/")
	f.logf("%s hits the paths with %s", f.name, part)
	return func(path string) bool { return strings.Contains(path, part) }
}

// failSyncs ends with the restart that a failed sync needs. The new process finds bytes in the page cache that will
// never reach the disk, and a power loss then shows whether it relied on them.
func (f *fault) failSyncs() error {
	m := f.victim()
	m.Disk.FailSyncs(f.someFiles())
	f.hold()
	m.killLeaving(killProcess(m, m.Disk))
	if err := m.start(); err != nil {
		return err
	}
	time.Sleep(time.Second)
	return f.outage(f.powerLoss(), m)
}

// failReads makes reads fail for a while. A node must get over that by itself, but for two cases in which it is
// documented to stop: it has no other replica and needs its state to apply an entry, or it cannot read the very
// files that it was refilled with.
func (f *fault) failReads() error {
	m, chosen := f.victim(), f.someFiles()
	m.Disk.FailReads(func(path string, _, _ int64) bool { return chosen(path) })
	f.hold()
	m.Disk.FailReads(nil)
	time.Sleep(timeStep)
	if len(f.replicasOf(m.broker)) == 1 && m.stoppedFor(".sst: input/output error") || m.stoppedFor("replacing the state and the log") {
		return f.outage(killProcess, m)
	}
	return nil
}
