package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

var errReceiving = errors.New("another snapshot is being received")

// ReceiveSnapshot stages a snapshot that a leader streams, and then replaces this replica's state and log
// with it if Raft still wants it. Until then both are untouched.
func (r *Replica) ReceiveSnapshot(conn net.Conn) error {
	if !r.receiving.TryLock() {
		return errReceiving
	}
	defer r.receiving.Unlock()
	running := r.tasks.Context()
	if running.Err() != nil {
		return ErrClosed
	}
	defer context.AfterFunc(running, func() { _ = conn.Close() })()
	in, dir := &stream{conn: conn, timeout: partTimeout}, filepath.Join(r.cfg.Dir, incomingDir)
	var m *raftpb.Message
	err := stage(&r.cfg, dir, in.read, r.checkRoomToStage, func(t command.Type, end []byte, staged *statedb.DB) (err error) {
		if t != endPart {
			return unexpectedPart(t)
		}
		m, err = decodeSnapshotEnd(end, staged)
		return err
	})
	if err == nil {
		// The loop handles the resulting Ready, which installs the snapshot, before it runs the second
		// call.
		err = errors.Join(r.call(func() {
			r.staged = m.GetSnapshot().GetMetadata().GetIndex()
			if r.raft != nil {
				_ = r.raft.Step(m)
			}
		}), r.call(func() { r.staged = 0 }))
	}
	err = errors.Join(err, r.cfg.FS.RemoveAll(dir))
	return errors.Join(err, in.writeEnd(err))
}

// stage writes a state and a log into a directory from a stream of parts. It passes the first part that
// belongs to neither to end.
func stage(cfg *Config, dir string, read PartReader, checkRoom func() error, end func(command.Type, []byte, *statedb.DB) error) (err error) {
	fsys, logs := cfg.FS, filepath.Join(dir, logDir)
	if err := fsys.RemoveAll(dir); err != nil {
		return err
	}
	if err := checkRoom(); err != nil {
		return err
	}
	if err := disk.MakeDir(fsys, logs); err != nil {
		return err
	}
	state, err := statedb.Open(fsys, filepath.Join(dir, stateDir), 1<<20, cfg.Logger)
	if err != nil {
		return err
	}
	state.StopWaiting()
	var file disk.File
	endFile := func() (err error) {
		if file != nil {
			err = errors.Join(file.Sync(), file.Close())
			file = nil
		}
		return err
	}
	defer func() { err = errors.Join(err, endFile(), state.Close(), disk.SyncDir(fsys, logs)) }()
	for err == nil {
		var t command.Type
		var body []byte
		t, body, err = read()
		if err == nil {
			err = checkRoom()
		}
		switch {
		case err != nil:
		case t == rowsPart:
			err = state.Save(func(b statedb.Batch) error {
				d := command.NewDecoder(body)
				for d.More() {
					b.Set(d.Bytes(), d.Bytes())
				}
				return d.Finish()
			})
		case t == filePart && commitlog.IsSegment(string(body)) && filepath.Base(string(body)) == string(body):
			err = endFile()
			if err == nil {
				file, err = disk.Create(fsys, filepath.Join(logs, string(body)))
			}
		case t == bytesPart && file != nil:
			_, err = file.Write(body)
		default:
			return end(t, body, state)
		}
	}
	return err
}

func unexpectedPart(t command.Type) error {
	return fmt.Errorf("a snapshot cannot have a part of kind %q and version %d here", t.Kind, t.Version)
}

func (r *Replica) checkRoomToStage() error {
	var reserve int64
	if f := r.files.Load(); f != nil {
		reserve = 2 * f.log.SegmentBytes()
	}
	if free := r.Usage().FreeBytes; free < reserve {
		return &disk.FullError{FreeBytes: free, ReserveBytes: reserve}
	}
	return nil
}

// decodeSnapshotEnd returns Raft's message, if it matches the staged state.
func decodeSnapshotEnd(body []byte, staged *statedb.DB) (*raftpb.Message, error) {
	m := new(raftpb.Message)
	saved, err := readAppliedState(staged, nil)
	if err == nil {
		err = proto.Unmarshal(body, m)
	}
	switch {
	case err != nil:
		return nil, err
	case m.GetType() != raftpb.MsgSnap || !proto.Equal(m.GetSnapshot(), saved.snapshot()):
		return nil, errors.New("the snapshot's end does not name its checkpoint")
	// A log that is ahead of the vote's term would not open.
	case saved.Term > m.GetTerm():
		return nil, errors.New("the sender was deposed before it made the snapshot")
	}
	return m, nil
}

// install puts the staged snapshot, which ends at an index, in place.
func (r *Replica) install(index uint64) error {
	if index != r.staged {
		return fmt.Errorf("the one that ends at entry %d was never received", index)
	}
	if err := r.replaceFiles(); err != nil {
		return err
	}
	r.cfg.Logger.Info("refilled from the leader", "entry", index)
	if r.recovering != nil {
		return fmt.Errorf("it was damaged at once: %v", r.recovering.cause) //nolint:errorlint // Raft is in the middle of a Ready
	}
	return nil
}

// replaceFiles puts the staged state and log in place of the replica's own. It cannot be undone, so any
// failure stops the replica.
func (r *Replica) replaceFiles() (err error) {
	defer func() {
		if err != nil {
			err = errors.New("replacing the state and the log: " + err.Error())
		}
	}()
	if old := r.files.Load(); old != nil {
		old.state.StopWaiting()
		// A checkpoint that fails now does not matter, since its files are being replaced.
		_ = r.checkpoints.wait()
		if err := old.close(); err != nil && !IsCorruption(err) {
			return err
		}
	}
	if err := r.cfg.FS.Rename(filepath.Join(r.cfg.Dir, incomingDir), filepath.Join(r.cfg.Dir, installingDir)); err != nil {
		return err
	}
	for _, d := range r.Health().Damage {
		r.endAttempt(d, nil)
	}
	if err := r.openFiles(nil); err != nil || r.machine == nil {
		return err
	}
	return r.machine.Reload()
}

// finishInstall moves a snapshot from the installing directory into place. Each step can be repeated, so a
// crash at any point leaves the rest to the next start.
func finishInstall(fsys disk.FS, dir string) error {
	from := filepath.Join(dir, installingDir)
	if installing, err := disk.Exists(fsys, from); !installing || err != nil {
		return err
	}
	for _, name := range []string{logDir, stateDir} {
		if err := moveIntoPlace(fsys, from, dir, name); err != nil {
			return err
		}
	}
	return errors.Join(fsys.RemoveAll(from), disk.SyncDir(fsys, dir))
}

// moveIntoPlace durably replaces to/name with from/name, unless an earlier attempt has done so.
func moveIntoPlace(fsys disk.FS, from, to, name string) error {
	staged, path := filepath.Join(from, name), filepath.Join(to, name)
	if present, err := disk.Exists(fsys, staged); !present || err != nil {
		return err
	}
	if err := disk.SyncDir(fsys, to); err != nil {
		return err
	}
	if err := fsys.RemoveAll(path); err != nil {
		return err
	}
	if err := fsys.Rename(staged, path); err != nil {
		return err
	}
	if err := disk.SyncDir(fsys, to); err != nil {
		return err
	}
	return disk.SyncDir(fsys, from)
}
