package replica

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
)

// A replica that needs a repair opens a connection for each request. The answer is any number of answer
// parts, or the parts of a snapshot, and then an end part whose body is the text of any error.
var (
	stateRequest    = command.Type{Kind: 's', Version: 1} // empty; answered with a peerState as JSON
	piecesRequest   = command.Type{Kind: 'p', Version: 1} // a commitlog.Range as JSON; answered with pieces
	entriesRequest  = command.Type{Kind: 'e', Version: 1} // uvarint first index | uvarint last index; answered with a MsgApp
	snapshotRequest = command.Type{Kind: 'n', Version: 1} // empty
	answerPart      = command.Type{Kind: 'a', Version: 1}
)

// repairPartTimeout is short, since another replica may have what a stalled one was to send.
const repairPartTimeout = 10 * time.Second

// ServeRepair answers one request of a replica that needs a repair.
func (r *Replica) ServeRepair(conn net.Conn) error {
	ctx := r.tasks.Context()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &stream{conn: conn, timeout: partTimeout}
	request, body, err := s.read()
	if err != nil {
		return err
	}
	switch request {
	case stateRequest:
		err = r.serveState(s)
	case piecesRequest:
		err = r.servePieces(ctx, s, body)
	case entriesRequest:
		err = r.serveEntries(s, body)
	case snapshotRequest:
		err = r.serveSnapshot(s)
	default:
		err = request.Unknown()
	}
	r.ReportCorruption(err)
	return errors.Join(err, s.writeEnd(err))
}

func (r *Replica) serveState(s *stream) error {
	state, err := r.ownState()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return s.write(answerPart, encoded)
}

func (r *Replica) servePieces(ctx context.Context, s *stream, body []byte) error {
	var want commitlog.Range
	if err := json.Unmarshal(body, &want); err != nil {
		return err
	}
	own, err := r.view()
	if err != nil {
		return err
	}
	var encoded []byte
	return own.log.Pieces(ctx, want, own.applied, func(p *commitlog.Piece) error {
		if p.State == commitlog.Damaged || p.State == commitlog.Missing {
			r.ReportCorruption(own.log.CorruptionAt(p.Position, "another replica asked for it, and it is damaged here too"))
		}
		encoded = appendPiece(encoded[:0], p)
		return s.write(answerPart, encoded)
	})
}

// A piece is sent as
//
//	uvarint state | kind | term | index | next index | position | end | checksum | the rest is its payload
func appendPiece(b []byte, p *commitlog.Piece) []byte {
	for _, n := range []uint64{uint64(p.State), uint64(p.Kind), p.Term, p.Index, p.NextIndex, uint64(p.Position), uint64(p.End), uint64(p.Sum)} {
		b = binary.AppendUvarint(b, n)
	}
	if p.State == commitlog.Missing {
		return append(b, p.Payload[:min(len(p.Payload), 2*maxEntryBytes)]...)
	}
	return append(b, p.Payload...)
}

func decodePiece(body []byte) (*commitlog.Piece, error) {
	d, p := command.NewDecoder(body), new(commitlog.Piece)
	p.State, p.Kind = commitlog.PieceState(d.Uint()), commitlog.Kind(d.Uint())
	p.Term, p.Index, p.NextIndex = d.Uint(), d.Uint(), d.Uint()
	p.Position, p.End, p.Sum = command.Position(d.Uint()), command.Position(d.Uint()), uint32(d.Uint())
	p.Payload = d.Rest()
	whole := p.State == commitlog.Sound || p.State == commitlog.Damaged
	if p.State > commitlog.Dropped || p.End < p.Position || whole && int(p.End-p.Position) != len(p.Payload) {
		return nil, errors.New("a piece of the log is malformed")
	}
	return p, d.Finish()
}

// serveEntries answers as a leader would send them, or with a rejection if they are trimmed.
func (r *Replica) serveEntries(s *stream, body []byte) error {
	d := command.NewDecoder(body)
	first, last := d.Uint(), d.Uint()
	if err := d.Finish(); err != nil {
		return err
	}
	m := &raftpb.Message{Index: new(first - 1)}
	var failure error
	err := r.call(func() {
		store := r.storage
		if first == 0 || first > min(last, store.lastIndex) {
			failure = fmt.Errorf("the log has no entry %d", first)
			return
		}
		var before uint64
		before, failure = store.term(first - 1)
		m.Term, m.LogTerm = new(store.vote.Term), new(before)
		if failure == nil {
			m.Entries, failure = store.read(first, min(last, store.lastIndex)+1, maxEntryBytes)
		}
	})
	if errors.Is(failure, commitlog.ErrTrimmed) {
		m.Reject, failure = new(true), nil
	}
	encoded, marshalErr := proto.Marshal(m)
	if err := errors.Join(err, failure, marshalErr); err != nil {
		return err
	}
	return s.write(answerPart, encoded)
}

func (r *Replica) serveSnapshot(s *stream) error {
	r.backups.Add(1)
	defer r.backups.Add(-1)
	if err := r.call(r.retainLog); err != nil {
		return err
	}
	_, err := r.writeSnapshot(s)
	return err
}

// A peer is another replica, as the source of a repair.
type peer struct {
	transport Transport
	id        uint64
}

func (r *Replica) peer(id uint64) peer { return peer{r.cfg.Transport, id} }

// request sends a request, and calls read with the stream of its answer.
func (p peer) request(ctx context.Context, t command.Type, body []byte, read func(*stream) error) error {
	conn, err := p.transport.Repair(ctx, p.id)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &stream{conn: conn, timeout: repairPartTimeout}
	if err := s.write(t, body); err != nil {
		return err
	}
	return read(s)
}

// call visits the answer parts of a request.
func (p peer) call(ctx context.Context, request command.Type, body []byte, visit func([]byte) error) error {
	return p.request(ctx, request, body, func(s *stream) error {
		for {
			t, body, err := s.read()
			switch {
			case err != nil:
				return err
			case t != answerPart:
				return p.endOf(t, body)
			}
			if err := visit(body); err != nil {
				return err
			}
		}
	})
}

func (p peer) endOf(t command.Type, body []byte) error {
	switch {
	case t != endPart:
		return unexpectedPart(t)
	case len(body) > 0:
		return fmt.Errorf("node %016x: %s", p.id, body)
	}
	return nil
}

func (p peer) state(ctx context.Context) (state peerState, err error) {
	err = p.call(ctx, stateRequest, nil, func(body []byte) error { return json.Unmarshal(body, &state) })
	return state, err
}

// Pieces implements [commitlog.Source].
func (p peer) Pieces(ctx context.Context, want commitlog.Range, visit func(*commitlog.Piece) error) error {
	request, err := json.Marshal(want)
	if err != nil {
		return err
	}
	return p.call(ctx, piecesRequest, request, func(body []byte) error {
		piece, err := decodePiece(body)
		if err != nil {
			return err
		}
		return visit(piece)
	})
}

func (p peer) entries(ctx context.Context, first, last uint64) (*raftpb.Message, error) {
	m := new(raftpb.Message)
	request := binary.AppendUvarint(binary.AppendUvarint(nil, first), last)
	return m, p.call(ctx, entriesRequest, request, func(body []byte) error { return proto.Unmarshal(body, m) })
}
