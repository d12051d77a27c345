package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A snapshot is a checkpoint and the segments up to it, as a stream of commands:
//
//	rows*  (file  bytes*)*  end
//
// The receiver replies with an end part, whose body is its error text, or empty on success. A backup has
// the same parts; see backup.go.
var (
	rowsPart  = command.Type{Kind: 'R', Version: 1} // (bytes key | bytes value)*
	filePart  = command.Type{Kind: 'F', Version: 1} // the name of a segment
	bytesPart = command.Type{Kind: 'B', Version: 1} // more of that segment
	endPart   = command.Type{Kind: 'E', Version: 1} // Raft's message, which names the checkpoint
)

const (
	partBytes = 2 << 20
	// A row is a few megabytes at most, and is never split.
	maxPartBytes = 64 << 20
	// A stream fails if one part takes this long.
	partTimeout        = time.Minute
	snapshotRetryDelay = time.Second
)

// A PartWriter takes the next part of a snapshot, and must not retain the body.
type PartWriter func(t command.Type, body []byte) error

// A PartReader returns the next part of a snapshot, which is valid until the next call.
type PartReader func() (t command.Type, body []byte, err error)

type stream struct {
	conn    net.Conn
	timeout time.Duration // for each part
	buffer  []byte
}

func (s *stream) write(t command.Type, body []byte) error {
	s.buffer = command.Append(s.buffer[:0], t, body)
	_ = s.conn.SetDeadline(time.Now().Add(s.timeout)) // if it is closed, the write says so
	_, err := s.conn.Write(s.buffer)
	return err
}

// writeEnd writes an end part with the text of an error, if there is one.
func (s *stream) writeEnd(failure error) error {
	if failure == nil {
		return s.write(endPart, nil)
	}
	return s.write(endPart, []byte(failure.Error()))
}

// read returns a body that is valid until the next call.
func (s *stream) read() (t command.Type, body []byte, err error) {
	_ = s.conn.SetDeadline(time.Now().Add(s.timeout))
	return command.Read(s.conn, &s.buffer, maxPartBytes)
}

// beginSnapshot starts to stream the snapshot that a MsgSnap asks for, unless its receiver is already
// being sent one.
func (r *Replica) beginSnapshot(m *raftpb.Message) {
	to := m.GetTo()
	if r.snapshotCancels[to] != nil {
		return
	}
	ctx, cancel := context.WithCancel(r.tasks.Context())
	r.snapshotCancels[to] = cancel
	r.retainLog()
	r.tasks.Go(func(running context.Context) {
		defer cancel()
		began, outcome := time.Now(), raft.SnapshotFinish
		if err := r.sendSnapshot(ctx, m); err == nil {
			r.cfg.Logger.Info("refilled a replica", "node", fmt.Sprintf("%016x", to), "took", time.Since(began).Round(time.Millisecond))
		} else {
			r.cfg.Logger.Warn("could not refill a replica", "node", fmt.Sprintf("%016x", to), "error", err)
			outcome = raft.SnapshotFailure
			r.ReportCorruption(err)
			select {
			case <-time.After(snapshotRetryDelay):
			case <-running.Done():
			}
		}
		_ = r.call(func() {
			delete(r.snapshotCancels, to)
			if r.raft != nil {
				r.raft.ReportSnapshot(to, outcome)
			}
		})
	})
}

// endStaleSnapshots cancels the snapshots that a former leader is streaming. The receiver would ignore
// them in the end, and reject the new leader's until then.
func (r *Replica) endStaleSnapshots() {
	if r.raft == nil || r.raft.BasicStatus().RaftState != raft.StateLeader {
		for _, cancel := range r.snapshotCancels {
			cancel()
		}
	}
}

func (r *Replica) sendSnapshot(ctx context.Context, m *raftpb.Message) error {
	conn, err := r.cfg.Transport.Stream(ctx, m.GetTo())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	out := &stream{conn: conn, timeout: partTimeout}
	saved, err := r.writeSnapshot(out)
	if err != nil {
		return err
	}
	m.Snapshot = saved.snapshot()
	end, err := proto.Marshal(m)
	if err == nil {
		err = out.write(endPart, end)
	}
	if err != nil {
		return err
	}
	_, answer, err := out.read()
	if len(answer) > 0 {
		return errors.New(string(answer))
	}
	return err
}

// writeSnapshot writes all but the end of a snapshot, and returns what its checkpoint has applied.
func (r *Replica) writeSnapshot(out *stream) (saved appliedState, err error) {
	// The checkpoint must list the receiver, who may have just joined.
	if err := r.Checkpoint(); err != nil {
		return saved, err
	}
	f := r.files.Load()
	start := f.log.Bounds().Start // the rows may refer to anything from here on
	rows, err := f.state.View()
	if err != nil {
		return saved, err
	}
	saved, err = readAppliedState(rows, nil)
	err = errors.Join(err, writeRows(rows, out.write), rows.Close())
	if err != nil {
		return saved, err
	}
	files, err := f.log.Extract(start, saved.Index)
	if err != nil {
		return saved, err
	}
	var corruptThrough uint64
	if may, damaged := r.maySnapshot(); may && damaged {
		corruptThrough = saved.Index
	}
	return saved, writeFiles(files, corruptThrough, out.write)
}

func writeRows(state *statedb.View, write PartWriter) error {
	var rows []byte
	err := state.Each(func(key, value []byte) error {
		rows = command.AppendBytes(command.AppendBytes(rows, key), value)
		if len(rows) < partBytes {
			return nil
		}
		defer func() { rows = rows[:0] }()
		return write(rowsPart, rows)
	})
	if err != nil {
		return err
	}
	return write(rowsPart, rows)
}

func writeFiles(files commitlog.Extract, corruptThrough uint64, write PartWriter) error {
	chunk := make([]byte, partBytes)
	return files.Visit(corruptThrough, func(name string, content io.Reader) error {
		err := write(filePart, []byte(name))
		for err == nil {
			var n int
			n, err = content.Read(chunk)
			if n > 0 {
				err = write(bytesPart, chunk[:n])
			} else if errors.Is(err, io.EOF) {
				return nil
			}
		}
		return err
	})
}
