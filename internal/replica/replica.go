// Package replica runs one replica of a Raft group over a commit log: it batches proposals into entries,
// makes them durable on a majority, applies them to a state machine, and checkpoints the state. A single
// node is a group with one voter.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/task"
)

// A StateMachine is the state that a replica builds by applying its log. Its methods are called from one
// goroutine.
type StateMachine interface {
	// Apply applies whole commands that start at a log position. The slice is valid until Apply returns.
	// Origin is their proposal, or nil in a replay and on a follower; Apply may report results to it, but
	// must not let it influence them. An error stops the replica.
	Apply(at command.Position, commands []byte, origin Proposal) error
	// UnsavedBytes estimates the memory that a checkpoint would free.
	UnsavedBytes() int64
	// Capture returns what has changed since the last capture.
	Capture() Checkpoint
	// Reload forgets everything and loads [Replica.State], which a snapshot has replaced.
	Reload() error
}

// A Checkpoint is captured state, which is saved in the background while entries continue to be applied.
// Each checkpoint finishes before the next is captured.
type Checkpoint interface {
	Write(statedb.Batch) error
	// Saved is called once what was written is on disk.
	Saved()
}

// Config describes a replica.
type Config struct {
	FS           disk.FS
	Dir          string
	NodeID       uint64
	SegmentBytes int64
	CacheBytes   int64 // for reading the state
	// Async applies and acknowledges entries once written, and syncs them shortly
	// after, for as long as the group has no other member.
	Async bool
	// ScrubBytesPerSecond bounds how fast the files are read in the search for damage. It is
	// [DefaultScrubBytesPerSecond] if 0.
	ScrubBytesPerSecond int64
	// Salvage turns the payload of a damaged entry into whole commands, in place, when no replica has a
	// sound copy and none can have applied it.
	Salvage func(DamagedEntry) (Salvaged, error)
	Peers
	Logger *slog.Logger
}

// Peers says how a replica entered its Raft group, and how it reaches the other members. The zero value
// starts a group with one member, which cannot grow.
type Peers struct {
	Founders  []uint64 // the initial voters; nil means this node alone
	Joined    bool     // other nodes started the group, so all data comes from its leader
	Transport Transport
	// Restored is set for the first Open after [MakeSoleVoter]. Membership changes that are still to be applied
	// then belong to the former group, and are skipped.
	Restored bool
	// OldFormat says that the cluster is still being upgraded from format 1, and may go back.
	OldFormat bool
	// AcceptLoss lets a sole voter salvage entries whose file is missing or cannot be read.
	AcceptLoss bool
	// Abort, once closed, ends the wait of [Open] or [Replica.Load] for another replica to refill this one.
	Abort <-chan struct{}
}

func (c *Config) founders() []uint64 {
	if c.Founders == nil && !c.Joined {
		return []uint64{c.NodeID}
	}
	return c.Founders
}

// ErrClosed rejects a proposal to a replica that is closing.
var ErrClosed = errors.New("the node is shutting down")

// A Replica is one replica of a Raft group.
type Replica struct {
	cfg            Config
	files          atomic.Pointer[files]
	status         atomic.Pointer[Status]
	desiredMembers atomic.Pointer[DesiredMembers]
	proposals      *proposalQueue
	inbox          chan *raftpb.Message
	calls          chan func() error
	trims          chan trimRequest
	syncNow        chan struct{}
	repairNow      chan struct{}
	health         healthRecord
	started        atomic.Bool  // the loop runs, or has run
	receiving      task.Mutex   // held while a snapshot is received
	backups        atomic.Int32 // how many are open

	tasks    *task.Group   // the loop, the background sync, repairs, the scrub and outgoing snapshots
	loopDone chan struct{} // closed when the loop has returned

	// Only the loop uses the fields below.
	machine      StateMachine
	storage      *storage
	raft         *raft.RawNode // nil while the disk is full, or the replica is recovering
	recovering   *recovery
	full         *disk.FullError
	checkpoints  checkpoints
	closeBy      time.Time
	staged       uint64 // the last index of the received snapshot, while it is offered to Raft
	reads        map[uint64]*pendingRead
	leaderSeenAt time.Time // when a leader was last known
	damagedPeers []uint64  // as they last told a replica that has damage itself

	inFlight inFlight
	syncs    syncs

	leaderState
}

// leaderState is what a replica tracks for the times when it is the leader.
type leaderState struct {
	ledTerm         uint64               // Raft's term when it last led
	lastHeard       map[uint64]time.Time // by member
	snapshotCancels map[uint64]func()    // by member, while it is being sent a snapshot
	ticks           int
	earlierCommit   uint64    // the commit index of up to half a second ago
	confChangeIndex uint64    // of the last membership change that it proposed
	stepDownAt      time.Time // when it last tried to give up the leadership
}

// Open recovers a replica's files. If they are too damaged to open, it waits until another replica has
// refilled this one. The caller then calls [Replica.Load] and [Replica.Start].
func Open(cfg Config) (*Replica, error) {
	cfg.Logger = cfg.Logger.With("replica", filepath.Base(cfg.Dir))
	r := &Replica{
		cfg:          cfg,
		proposals:    newProposalQueue(),
		inbox:        make(chan *raftpb.Message, 16),
		calls:        make(chan func() error),
		trims:        make(chan trimRequest),
		syncNow:      make(chan struct{}, 1),
		repairNow:    make(chan struct{}, 1),
		health:       healthRecord{Health: ReadHealth(cfg.FS, cfg.Dir)},
		loopDone:     make(chan struct{}),
		storage:      new(storage),
		reads:        map[uint64]*pendingRead{},
		leaderSeenAt: time.Now(),
		leaderState:  leaderState{lastHeard: map[uint64]time.Time{}, snapshotCancels: map[uint64]func(){}},
	}
	r.storage.owner = r
	r.status.Store(newStatus(Status{}))
	r.desiredMembers.Store(new(DesiredMembers))
	if err := r.openDir(); err != nil {
		if f := r.files.Load(); f != nil {
			_ = f.close() // it would only repeat err
		}
		return nil, err
	}
	r.tasks = task.NewGroup(context.Background())
	return r, nil
}

// Start begins to take part in the Raft group. A sole voter replays the log from the last checkpoint and
// becomes leader before Start returns, unless it must first ask its learners about damage. Any other
// replica replays once a leader tells it the commit index.
func (r *Replica) Start(machine StateMachine) error {
	r.machine = machine
	err := r.firstStart()
	if err == nil && r.cfg.Transport == nil && !r.isLeader() {
		err = fmt.Errorf("node %x is not the only voter of %x, and cannot reach the others", r.cfg.NodeID, r.storage.applied.Voters)
	}
	if err != nil {
		r.proposals.stop(err)
		return err
	}
	r.publishStatus()
	r.started.Store(true)
	r.tasks.Go(r.run)
	r.tasks.Go(r.repair)
	r.tasks.Go(r.scrub)
	if r.cfg.Async {
		r.tasks.Repeat(r.cfg.Logger, r.backgroundSync())
	}
	return nil
}

// firstStart starts Raft, unless the replica must recover first. One that is alone has nobody to wait
// for, and recovers at once.
func (r *Replica) firstStart() error {
	if r.recovering == nil {
		// Damage in a sealed segment shows only when the replay reaches it.
		err := r.startRaft()
		if !errors.As(err, new(*commitlog.CorruptionError)) {
			return err
		}
		r.leaveGroup(err)
	}
	own, err := r.view()
	if err != nil || !own.alone() {
		return err
	}
	return r.recoverOnce(r.tasks.Context(), own, nil)
}

// Err returns why a proposal would be rejected now, or nil.
func (r *Replica) Err() error { return r.proposals.err() }

// Close finishes the proposals that were accepted, checkpoints, and closes the
// files. It returns the error that stopped the replica, if one did.
func (r *Replica) Close() error {
	r.proposals.stop(ErrClosed)
	r.State().StopWaiting()
	r.tasks.Stop()
	r.receiving.Lock()
	defer r.receiving.Unlock()

	err := r.checkpoints.wait()
	if stopped := r.proposals.err(); !errors.Is(stopped, ErrClosed) {
		err = stopped
	}
	// On a full disk the checkpoint is left out, which only makes the next start longer.
	if err == nil && r.machine != nil && !r.stateBroken() && r.Usage().FreeBytes > r.machine.UnsavedBytes()+checkpointSlackBytes {
		r.beginCheckpoint(nil)
		err = r.checkpoints.wait()
	}
	_ = r.saveHealth() // the scrub would find the damage again
	if closeErr := r.files.Load().close(); err == nil {
		err = closeErr
	}
	return err
}
