package datadir

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/store"
)

// A Report is what [Verify] found. Its JSON is a public promise.
type Report struct {
	Data        string       `json:"data"`
	Format      int          `json:"format,omitempty"`
	Files       int          `json:"files"`
	Bytes       int64        `json:"bytes"`
	Corruptions []Corruption `json:"damage"`
	// Doubts is about bad bytes in a last write, which may be damage or may never have been acknowledged.
	Doubts []string `json:"doubts,omitempty"`
	// EarlierLosses has the latest losses that the node or a repair has recorded, of EarlierLossCount in all.
	EarlierLosses    []EarlierLoss `json:"earlierLosses,omitempty"`
	EarlierLossCount uint64        `json:"earlierLossCount,omitempty"`
	Notes            []string      `json:"notes,omitempty"` // about what is not corruption
}

// An EarlierLoss is something that was lost, or may have been, to damage that is gone by now.
type EarlierLoss struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// A Corruption is one corrupt place.
type Corruption struct {
	File     string  `json:"file"`
	Byte     *int64  `json:"byte,omitempty"`
	Position *uint64 `json:"position,omitempty"` // in the log
	Cause    string  `json:"cause"`
	Losses   []Loss  `json:"losses,omitempty"`
	Remedy   Remedy  `json:"remedy"`
	Advice   string  `json:"advice"`
}

// A Loss is the messages of one queue that cannot be read. With no queue, they are delayed messages and half
// messages.
type Loss struct {
	Topic       string `json:"topic"`
	Messages    int64  `json:"messages"`
	Queue       *int32 `json:"queue,omitempty"`
	FirstOffset *int64 `json:"firstOffset,omitempty"`
	LastOffset  *int64 `json:"lastOffset,omitempty"`
}

func lossOf(l store.Loss) Loss {
	loss := Loss{Topic: l.Topic, Messages: l.Messages}
	if !l.Scheduled {
		loss.Queue, loss.FirstOffset, loss.LastOffset = new(l.Queue), new(l.First), new(l.Last)
	}
	return loss
}

// String returns the topic and the messages, as in "orders: the message at offset 3 of queue 0".
func (l Loss) String() string {
	switch {
	case l.Queue == nil && l.Messages == 1:
		return l.Topic + ": 1 message waiting for a time or a transaction"
	case l.Queue == nil:
		return fmt.Sprintf("%s: %d messages waiting for a time or a transaction", l.Topic, l.Messages)
	case *l.FirstOffset == *l.LastOffset:
		return fmt.Sprintf("%s: the message at offset %d of queue %d", l.Topic, *l.FirstOffset, *l.Queue)
	case l.Messages == 1:
		return fmt.Sprintf("%s: 1 message at offsets %d to %d of queue %d", l.Topic, *l.FirstOffset, *l.LastOffset, *l.Queue)
	}
	return fmt.Sprintf("%s: %d messages at offsets %d to %d of queue %d", l.Topic, l.Messages, *l.FirstOffset, *l.LastOffset, *l.Queue)
}

// A Remedy says where the corrupt data can be recovered from.
type Remedy string

// The remedies.
const (
	NoRemedyNeeded Remedy = "none"    // nothing that is needed was lost
	Rebuild        Remedy = "rebuild" // from the rest of the directory
	Refill         Remedy = "refill"  // from another replica
	RestoreBackup  Remedy = "restore" // from nothing but a backup
)

func (r *Report) add(d Corruption, cause error, remedy Remedy, advice string) {
	d.Cause, d.Remedy, d.Advice = cause.Error(), remedy, advice
	if _, rest, namesFile := strings.Cut(d.Cause, " in "+d.File); namesFile {
		d.Cause = strings.TrimLeft(rest, ": ")
	}
	r.Corruptions = append(r.Corruptions, d)
}

const (
	restoreAdvice = "It cannot be rebuilt. Restore a backup into an empty folder"
	// An emptied node forgets its votes and what it has acknowledged, so that is the last resort.
	replaceAdvice = "The node cannot start. Keep this folder, and check with gantry cluster status that the other nodes have their " +
		"leaders without it. Only then move it aside, and start the node with --join"
	memberAdvice = "Start the node with its folder as it is, and it repairs itself from the other replicas. Do not empty the folder: " +
		"the others may need its vote, or what is sound in it"
	backupAdvice = "Run gantry verify --repair --backup PATH to take what is lost from a backup. Without --backup, it goes on without that"
)

func (r *Report) addGroup(g inspectedGroup, losses map[int][]store.Loss) {
	if g.TornBytes > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("the %s's log ends in %d bytes of a write that a crash interrupted, which the next start trims", g.name, g.TornBytes))
	}
	r.EarlierLossCount += g.Health.Losses
	for _, e := range g.Health.Events {
		if e.Lost {
			r.EarlierLosses = append(r.EarlierLosses, EarlierLoss{e.At, e.Text})
		}
	}
	for i, f := range g.Faults {
		d := Corruption{File: f.Path}
		if f.Offset >= 0 {
			d.Byte, d.Position = new(f.Offset), new(uint64(f.Position))
		}
		if g.Log != nil && f.Offset >= 0 && !f.Synced && !f.FileMissing && !f.Unreadable {
			r.Doubts = append(r.Doubts, fmt.Sprintf("%s, byte %d: %s. That is in the last write, which a crash may have interrupted before "+
				"it was acknowledged. The next start keeps what is sound of it", f.Path, f.Offset, f.Reason))
			continue
		}
		for _, l := range losses[i] {
			d.Losses = append(d.Losses, lossOf(l))
		}
		remedy, advice := g.remedyFor(f, len(d.Losses) > 0)
		r.add(d, errors.New(f.Reason), remedy, advice)
	}
}

func (g inspectedGroup) remedyFor(f replica.Fault, losesMessages bool) (_ Remedy, advice string) {
	switch {
	case f.Part == replica.HealthPart:
		return Rebuild, "Delete " + f.Path + ". It only records earlier repairs and losses"
	case !g.alone:
		return Refill, memberAdvice
	case g.Log == nil:
		return RestoreBackup, restoreAdvice
	case f.Part == replica.VotePart:
		return Rebuild, "The next start writes it again, and so does gantry verify --repair"
	case f.Part == replica.StatePart:
		return Rebuild, "Run gantry verify --repair, which rebuilds it. Give it a backup with --backup if you have one"
	case f.Whole:
		return NoRemedyNeeded, "Nothing is lost. The node mends it when it runs, and so does gantry verify --repair"
	case f.Fatal || losesMessages || g.Has(replica.StatePart):
		return RestoreBackup, backupAdvice
	}
	return NoRemedyNeeded, "Nothing that is needed lies there, and the node starts. gantry verify --repair removes it"
}
