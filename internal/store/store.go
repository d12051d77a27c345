// Package store is the state that applying a broker's log builds: its topics, an index of each queue
// and one of keys, its delayed and half messages, and its groups' offsets and queue locks. Every change
// is a command in the log, and applying a command reads nothing but this state.
//
// The index's format stays inside: queues are read through a [QueueReader] or a [MergedReader].
package store

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/task"
)

// Config describes a store.
type Config struct {
	FS           disk.FS
	Dir          string
	NodeID       uint64
	Peers        replica.Peers
	SegmentBytes int64
	// See [replica.Config] for these two.
	Async               bool
	ScrubBytesPerSecond int64
	Logger              *slog.Logger
}

// A Store is safe for concurrent use. Its methods that change something return
// once the change is applied, and so durable unless the store is asynchronous.
type Store struct {
	replica       *replica.Replica
	dir           string
	recordReaders sync.Pool // of *recordReader
	opened        *openedBatches
	index         indexSource
	queueReaders  sync.Pool // of *QueueReader
	waiters       sync.Pool // of *Waiter

	lowWatermarks atomic.Pointer[lowWatermarks] // of the last pass of expiry
	unshrinkable  map[command.Position]bool     // segments, by start; only the goroutine that rewrites uses it
	lightQueues   atomic.Int64
	sizeMeter     sizeMeter
	repaired      *Repaired // nil unless a repair is replaying the log

	// namesMu guards names. It is apart from mu so that looking up where to send
	// never waits for messages being applied, and is taken after mu.
	namesMu sync.RWMutex
	names   map[string]*Topic

	growingMetadata task.Mutex // is held from the check of a commit that adds metadata until it is stored

	mu            sync.RWMutex // guards the fields below and all that they point to
	meta          meta
	topics        map[message.TopicID]*topic
	groups        map[string]map[message.TopicID]*groupOffsets
	deletedTopics map[string]*deletedTopic
	applied       command.Position // nothing that is applied later lies before it
	unsaved       unsaved
	rows          *statedb.Overlay // the tables that are keyed by position or time
	due           scheduleCursors
	// buffers are the index buffers that no finished checkpoint has, in order. The last is
	// also buffer while it is being added to.
	buffers  []*indexBuffer
	buffer   *indexBuffer
	prunedTo command.Position // the rows about the log before here are gone
	sweptTo  int64            // the producers of the periods before this one are gone
	record   recordCommand    // scratch for applying
}

// meta is the store's one row of counters.
type meta struct {
	CatalogRevision      uint64 `json:"catalogRevision"`
	LocalTopics          uint64 `json:"localTopics"`
	DeletedTopicsSweptAt int64  `json:"ghostsSweptAt"`            // Unix milliseconds
	Orphans              int64  `json:"orphans,omitempty"`        // scheduled records whose topics are gone
	ProducerPeriod       int64  `json:"producerPeriod,omitempty"` // the latest; see [ProducerMemory]
	Closed               bool   `json:"closed,omitempty"`         // see [TopicChanges]

	Expiry ExpiryClock `json:"expiry,omitzero"`

	// Skip adds up the offsets that fillers have made every queue skip. A queue catches up at its next message.
	Skip    int64        `json:"skip,omitempty"`
	Salvage salvageState `json:"salvage,omitzero"`
}

// Create prepares the directory of a new store.
func Create(fsys disk.FS, dir string) error { return replica.Create(fsys, dir) }

// Open loads the last checkpoint and replays the log after it. It also returns the store's replica,
// for the node to run. Users of the store cannot get at it, and closing the store closes it.
func Open(cfg Config) (*Store, *replica.Replica, error) {
	r, err := replica.Open(cfg.replicaConfig())
	if err != nil {
		return nil, nil, err
	}
	s := newStore(cfg, r)
	err = r.Load((*machine)(s).Reload)
	if err == nil {
		err = r.Start((*machine)(s))
	}
	if err != nil {
		_ = r.Close() // it would only repeat err
		return nil, nil, err
	}
	return s, r, nil
}

func (cfg Config) replicaConfig() replica.Config {
	return replica.Config{
		FS: cfg.FS, Dir: cfg.Dir, NodeID: cfg.NodeID, Peers: cfg.Peers, SegmentBytes: cfg.SegmentBytes,
		CacheBytes: 8 << 20, Async: cfg.Async, ScrubBytesPerSecond: cfg.ScrubBytesPerSecond, Salvage: salvage, Logger: cfg.Logger,
	}
}

func newStore(cfg Config, r *replica.Replica) *Store {
	s := &Store{replica: r, dir: cfg.Dir, opened: newOpenedBatches(), due: newScheduleCursors(), unshrinkable: map[command.Position]bool{}}
	s.index = &chunkIndex{store: s}
	s.sizeMeter.tasks = task.NewGroup(context.Background())
	s.sizeMeter.log = cmp.Or(cfg.Logger, slog.Default())
	return s
}

// Reload implements [replica.StateMachine].
func (m *machine) Reload() error {
	s := (*Store)(m)
	if err := s.reset(); err != nil {
		return err
	}
	return s.checkLogStart()
}

func (s *Store) reset() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.namesMu.Lock()
	defer s.namesMu.Unlock()
	for _, t := range s.topics {
		t.watches.wakeAll()
	}
	s.names, s.topics = map[string]*Topic{}, map[message.TopicID]*topic{}
	s.groups = map[string]map[message.TopicID]*groupOffsets{}
	s.deletedTopics = map[string]*deletedTopic{}
	s.meta = meta{}
	s.applied = s.replica.SavedPosition()
	s.unsaved = newUnsaved()
	s.rows = statedb.NewOverlay(s.replica.State())
	s.buffers, s.buffer = nil, nil
	s.prunedTo, s.sweptTo = 0, 0
	s.due.rewind()
	s.lowWatermarks.Store(nil)
	s.lightQueues.Store(0)
	return s.load()
}

// checkLogStart tells the log where the oldest message is, so that it notices if its oldest segments were lost.
func (s *Store) checkLogStart() error {
	log := s.replica.Log()
	start := log.Bounds().Start
	oldest := start
	for _, t := range s.Topics() {
		for id, q := range s.liveQueues(t) {
			if t.Light() || q.HeadPosition >= start {
				continue
			}
			head, found, err := s.FirstFrom(id, q.Min)
			if err != nil {
				return err
			}
			if found {
				oldest = min(oldest, head.position)
			}
		}
	}
	err := s.eachRow(scheduledTable, 0, start, func(at command.Position, _ []byte) error {
		oldest = min(oldest, at)
		return nil
	})
	if missing := log.ExpectFrom(oldest); missing != nil {
		s.ReportCorruption(missing)
	}
	return err
}

// LeaderEpoch returns this node's leader epoch, or 0 unless it leads.
func (s *Store) LeaderEpoch() uint64 { return s.replica.Status().LeaderEpoch }

// HasLeader reports whether this node knows which replica leads.
func (s *Store) HasLeader() bool { return s.replica.Status().Leader != 0 }

// Voters counts the replicas that vote.
func (s *Store) Voters() int { return len(s.replica.Status().Voters) }

// VerifyLeader confirms with a majority that this node still leads in an epoch.
func (s *Store) VerifyLeader(epoch uint64) error { return s.replica.VerifyLeader(epoch) }

// ReportCorruption tells the replica if an error is about corrupt data, so that it is repaired.
func (s *Store) ReportCorruption(err error) {
	s.replica.ReportCorruption(err)
}

// Close checkpoints the store and closes its files.
func (s *Store) Close() error {
	s.sizeMeter.stop()
	return s.replica.Close()
}

// Err returns why nothing could be written now, or nil.
func (s *Store) Err() error { return s.replica.Err() }

// Usage measures the volume that the store is on.
func (s *Store) Usage() disk.Usage { return s.replica.Usage() }

// ShedIdleMemory lets go of what is kept for readers, if none has used it during a number of calls.
func (s *Store) ShedIdleMemory(calls int32) {
	s.replica.Log().ShedIdleMappings(calls)
	s.opened.shedIfIdle(calls)
}

// SetSegmentBytes is [commitlog.Log.SetSegmentBytes]. It lasts until a snapshot replaces the log.
func (s *Store) SetSegmentBytes(bytes int64) { s.replica.Log().SetSegmentBytes(bytes) }

// LogEnd returns how far the log has been applied.
func (s *Store) LogEnd() command.Position { return s.appliedPosition() }

// LogSpan returns the positions that the log holds, and its size on disk.
func (s *Store) LogSpan() (start, end command.Position, bytes int64) {
	bounds := s.replica.Log().Bounds()
	return bounds.Start, bounds.End, s.replica.Log().Bytes()
}
