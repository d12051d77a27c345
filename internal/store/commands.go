package store

import (
	"encoding/json"
	"fmt"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica"
)

// The commands of a broker's log. Each body is described beside the code that
// applies it; the rare ones are JSON.
var (
	recordType             = command.Type{Kind: 1, Version: 1}
	changeTopicsType       = command.Type{Kind: 2, Version: 1}
	commitType             = command.Type{Kind: 3, Version: 1}
	lockType               = command.Type{Kind: 4, Version: 1}
	forgetGroupType        = command.Type{Kind: 5, Version: 1}
	expireType             = command.Type{Kind: 6, Version: 1}
	recordWithOptionsType  = command.Type{Kind: 7, Version: 1}
	rescheduleType         = command.Type{Kind: 8, Version: 1}
	producerBatchType      = command.Type{Kind: 9, Version: 1}
	commitWithMetadataType = command.Type{Kind: 10, Version: 1}

	// The commands below are written only once the cluster is at version 2.
	subscriptionsType       = command.Type{Kind: 11, Version: 1}
	pinnedProducerBatchType = command.Type{Kind: 13, Version: 1}
	broadcastersType        = command.Type{Kind: 14, Version: 1}
	expiryClockType         = command.Type{Kind: 15, Version: 1}
	missedType              = command.Type{Kind: 16, Version: 1}
	skipType                = command.Type{Kind: 17, Version: 1}
	verbatimType            = command.Type{Kind: 18, Version: 1}
	lostType                = command.Type{Kind: 19, Version: 1}
	fillerType              = command.Type{Kind: 20, Version: 1}
	kafkaBatchType          = command.Type{Kind: 21, Version: 1}
)

// A logCommand is one command of an entry that is being applied.
type logCommand struct {
	command.Type
	at     command.Position
	size   int
	body   []byte
	rest   []byte // the commands that follow it in the entry
	origin *Batch // nil unless this replica proposed the entry
}

// end returns the position of the next command.
func (c logCommand) end() command.Position { return c.at + command.Position(c.size) }

// An applier applies a command, and returns the commands that are left. It may take some of those that follow.
type applier func(*Store, logCommand) (rest []byte, _ error)

// appliers has every command that this build knows.
var appliers = map[command.Type]applier{
	recordType:              (*Store).applyRecordCommand,
	recordWithOptionsType:   (*Store).applyRecordCommand,
	kafkaBatchType:          (*Store).applyRecordCommand,
	lostType:                (*Store).applyRecordCommand,
	fillerType:              alone((*Store).applyFiller),
	producerBatchType:       (*Store).applyProducerBatch,
	pinnedProducerBatchType: (*Store).applyProducerBatch,
	skipType:                (*Store).applySkip,
	rescheduleType:          alone((*Store).applyReschedule),
	commitType:              alone((*Store).applyCommits),
	commitWithMetadataType:  alone((*Store).applyCommitsWithMetadata),
	verbatimType:            alone((*Store).applyCommitsWithMetadata),
	lockType:                alone((*Store).applyLocks),
	subscriptionsType:       alone((*Store).applySubscriptions),
	expireType:              alone((*Store).applyExpiries),
	changeTopicsType:        fromJSON((*Store).applyTopicChanges),
	broadcastersType:        fromJSON((*Store).applyBroadcasterChanges),
	forgetGroupType:         fromJSON((*Store).applyForgetGroup),
	expiryClockType:         fromJSON((*Store).applyExpiryClock),
	missedType:              fromJSON((*Store).applyMissed),
}

// alone is for a command that takes none of those that follow.
func alone(apply func(*Store, logCommand) error) applier {
	return func(s *Store, c logCommand) ([]byte, error) { return c.rest, apply(s, c) }
}

// fromJSON is for a command of which only the body matters, and that is JSON.
func fromJSON[Body any](apply func(*Store, Body)) applier {
	return func(s *Store, c logCommand) ([]byte, error) {
		return c.rest, applyJSON(c.body, func(body Body) { apply(s, body) })
	}
}

// machine is the store as its replica sees it, which keeps those methods out of the store's own.
type machine Store

// Apply implements [replica.StateMachine].
func (m *machine) Apply(at command.Position, commands []byte, origin replica.Proposal) error {
	s := (*Store)(m)
	batch, _ := origin.(*Batch)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.openBuffer(at); err != nil {
		return err
	}
	for len(commands) > 0 {
		rest, err := s.applyFirst(at, commands, batch)
		if err != nil {
			return fmt.Errorf("at log position %d: %w", at, err)
		}
		at += command.Position(len(commands) - len(rest))
		commands = rest
	}
	s.applied = at
	return nil
}

func (s *Store) applyFirst(at command.Position, commands []byte, origin *Batch) (rest []byte, _ error) {
	t, body, rest, err := command.Cut(commands)
	if err != nil {
		return nil, err
	}
	c := logCommand{Type: t, at: at, size: len(commands) - len(rest), body: body, rest: rest, origin: origin}
	if t == recordType { // nearly every command is, so it is spared the table
		return s.applyRecordCommand(c)
	}
	apply, known := appliers[t]
	if !known {
		return nil, t.Unknown()
	}
	return apply(s, c)
}

func applyJSON[Body any](encoded []byte, apply func(Body)) error {
	var body Body
	err := json.Unmarshal(encoded, &body)
	if err == nil {
		apply(body)
	}
	return err
}

func (s *Store) commit(t command.Type, body []byte) error {
	return s.replica.Commit(command.Append(nil, t, body))
}

func (s *Store) commitJSON(t command.Type, body any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return s.commit(t, encoded)
}
