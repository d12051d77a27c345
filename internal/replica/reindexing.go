package replica

import (
	"context"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica/commitlog"
	"github.com/gantrymq/gantry/internal/replica/statedb"
)

// A Reindexing is the making of a state from the rows of another, and a log that cannot be replayed from its start.
type Reindexing struct {
	// Replica is not running, and is good only for its log and its state, which is empty.
	Replica *Replica
	Found   *statedb.DB
	Doubts  *statedb.Doubts // about Found
	// End is how much of the log the new state is to cover. If Checkpointed is set, Found was saved there.
	// Otherwise End is the log's end, and any row may be out of date.
	End          command.Position
	Checkpointed bool

	applied appliedState
}

// EachRun visits the log before End in order. Commands is whole and sound, or nil for a stretch that is damaged.
func (x *Reindexing) EachRun(ctx context.Context, visit func(at, end command.Position, commands []byte) error) error {
	log := x.Replica.Log()
	want := commitlog.Range{From: log.Bounds().Start, To: x.End, Committed: commitlog.Everything}
	return log.Pieces(ctx, want, commitlog.Everything, func(p *commitlog.Piece) error {
		return p.EachRun(func(run *commitlog.Piece) error {
			if run.Position >= x.End || run.State == commitlog.Dropped {
				return nil
			}
			return visit(run.Position, min(run.End, x.End), run.Payload)
		})
	})
}

// Save stores what a machine has built so far. Unless it is the last, it waits until that is worth a checkpoint.
func (x *Reindexing) Save(machine StateMachine, last bool) error {
	if !last && machine.UnsavedBytes() < checkpointUnsavedBytes {
		return nil
	}
	return x.Replica.files.Load().save(x.applied, machine.Capture())
}
