package simulator

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/simtest/history"
	"github.com/gantrymq/gantry/internal/simtest/rawclient"
	"github.com/gantrymq/gantry/internal/simtest/simnode"
)

// badReplica is the same machine throughout a round, since nothing could repair a state that is damaged on all.
func (f *fault) badReplica() *machine {
	if !slices.Contains(f.machines(), f.badDisk) {
		f.badDisk = f.replica()
	}
	return f.badDisk
}

// withSomeFile calls use with any file of a machine's Raft groups.
func (f *fault) withSomeFile(m *machine, use func(file) error) error {
	files, err := m.readFiles(pick(f.draw, "broker/log", "broker/log", "broker/state", "broker/state", "broker", "catalog/log", "catalog/state", "catalog"))
	if err != nil || len(files) == 0 {
		return err
	}
	return use(pick(f.draw, files...))
}

// someOffset favours the end of a file, since the last write is the hardest to judge.
func (f *fault) someOffset(in file) int {
	size := len(in.data)
	return size - 1 - f.draw.IntN(pick(f.draw, size, size, min(size, 200)))
}

func (f *fault) flipAnywhere() error {
	m := f.badReplica()
	return f.damage(m, func() error {
		return f.withSomeFile(m, func(chosen file) error { return f.flip(m, chosen.path, f.someOffset(chosen)) })
	})
}

// cutFile cuts a file short, or removes it, while its node is down.
func (f *fault) cutFile() error {
	m := f.badReplica()
	f.armCrash(busySteps, killProcess, m).wait()
	err := f.withSomeFile(m, func(chosen file) error {
		if f.draw.IntN(2) == 0 {
			f.logf("removing %s on %v", chosen.path, m)
			return errors.Join(m.Disk.Remove(chosen.path), disk.SyncDir(m.Disk, path.Dir(chosen.path)))
		}
		size := f.someOffset(chosen)
		f.logf("cutting %s on %v from %d to %d bytes", chosen.path, m, len(chosen.data), size)
		return m.Disk.Truncate(chosen.path, int64(size))
	})
	f.hold()
	return errors.Join(err, m.start())
}

// flipInEveryReplica damages another message on each replica, so that none has a sound log.
func (f *fault) flipInEveryReplica() error {
	for _, m := range f.replicasOf(f.shape.brokers()[0]) {
		if err := f.flipMessage(m, func(history.Message) {}); err != nil {
			return err
		}
	}
	f.hold()
	return nil
}

// flipOnlyCopy damages a message of a broker that has one node. That message may be lost, and no other.
func (f *fault) flipOnlyCopy() error {
	m := f.replicasOf(f.shape.brokers()[len(f.shape.replicas)-1])[0]
	return f.damage(m, func() error {
		return f.flipMessage(m, func(lost history.Message) {
			m.lostMessage = true
			history.Add(f.seen, &f.seen.Destroyed, lost)
		})
	})
}

// damage calls flip while a node runs, or after it was stopped, was killed or lost its power.
func (f *fault) damage(m *machine, flip func() error) error {
	switch f.draw.IntN(5) {
	case 0:
		if err := m.stop(); err != nil {
			return err
		}
	case 1:
		f.armCrash(busySteps, killProcess, m).wait()
	case 2:
		f.armCrash(busySteps, f.powerLoss(), m).wait()
	}
	if err := flip(); err != nil {
		return err
	}
	f.hold()
	if m.IsRunning() {
		return nil
	}
	return m.start()
}

// flipMessage changes a byte in the body of an acknowledged message that has not been chosen before. It calls
// chosen first.
func (f *fault) flipMessage(m *machine, chosen func(history.Message)) error {
	segments, err := m.readFiles("broker/log")
	sends := slices.DeleteFunc(history.Copy(f.seen, &f.seen.Sends), func(s history.Send) bool {
		return s.Outcome != history.Acknowledged || s.Place.Queue.Topic != ledgerTopic || s.Place.Queue.Broker != m.broker ||
			slices.Contains(f.flipped, s.ID)
	})
	if err != nil || len(sends) == 0 {
		return err
	}
	s := pick(f.draw, sends[len(sends)-1], pick(f.draw, sends...))
	body := []byte(rawclient.Body(s.ID))
	for _, segment := range segments {
		if at := bytes.Index(segment.data, body); at >= 0 {
			f.flipped = append(f.flipped, s.ID)
			chosen(history.Message{Place: s.Place, ID: s.ID})
			return f.flip(m, segment.path, at+f.draw.IntN(len(body)))
		}
	}
	return nil // the replica is behind
}

func (f *fault) flip(m *machine, path string, offset int) error {
	err := m.Disk.Flip(path, int64(offset))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EINVAL) {
		return nil // the node has replaced the file meanwhile
	}
	f.logf("flipped byte %d of %s on %v", offset, path, m)
	return err
}

type file struct {
	path string
	data []byte
}

// readFiles returns the files of a part of the data directory that are not empty.
func (m *machine) readFiles(dir string) (files []file, _ error) {
	still := m.Disk.Kill() // a copy, which the node does not change
	dir = path.Join(simnode.DataDir, dir)
	names, err := still.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // a snapshot is being installed
	}
	for _, name := range names {
		// A directory cannot be read.
		if data, err := disk.ReadFile(still, path.Join(dir, name)); err == nil && len(data) > 0 {
			files = append(files, file{path.Join(dir, name), data})
		}
	}
	return files, err
}
