package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/replica"
)

// maxBlindGuessBytes bounds a command that is restored by its checksum alone. The longer a command is, the
// more often worse damage passes for one changed byte.
const maxBlindGuessBytes = 4 << 10

// A piece is a command of a damaged entry, or a stretch of it whose content is unknown.
type piece struct {
	bytes     []byte // a part of the entry's payload
	kind      command.Type
	guessed   bool // it was damaged, and is now as [command.GuessOriginal] has it
	unknown   bool
	fromKafka bool // it is a record that a Kafka producer sent
}

// salvage implements [replica.Config.Salvage]. It keeps each command that checks, and puts a lost
// command or a filler in the place of the others.
func salvage(e replica.DamagedEntry) (report replica.Salvaged, _ error) {
	pieces := joinUnknown(splitDamaged(e.Payload))
	if !e.Acknowledged {
		dropTornBatches(pieces)
	}
	var queues []string
	at := e.Position
	for _, p := range joinUnknown(pieces) {
		reach := max(uint64(max(e.LogEnd, at)-at), uint64(len(p.bytes)))
		at += command.Position(len(p.bytes))
		var r recordCommand
		switch {
		case p.unknown:
			report.Unknown += int64(len(p.bytes))
			if !overwrite(p.bytes, fillerType, encodeFiller(reach, e.Acknowledged)) {
				overwrite(p.bytes, fillerType, nil)
			}
		case p.guessed && r.decode(p.kind, p.bytes[command.HeaderBytes:]) == nil:
			lost := lostRecord{reach, QueueID{r.Topic, r.Queue}, r.Options.schedules(), r.Options.Releases, r.Options.LightQueues, int32(r.messages() - 1)}
			if !overwrite(p.bytes, lostType, lost.encode()) {
				return report, errors.New("the log after the damaged record is too long to salvage")
			}
			if lost.releases == 0 { // or its original is delivered in its place
				report.Messages += int(r.messages())
				queues = append(queues, fmt.Sprintf("queue %d of the topic with id %d", r.Queue, r.Topic))
			}
		}
	}
	slices.Sort(queues)
	report.Queues = human.ListSome(slices.Compact(queues))
	return report, nil
}

// overwrite makes one command of all of b, and reports false if the body does not fit.
func overwrite(b []byte, t command.Type, body []byte) bool {
	if command.HeaderBytes+len(body) > len(b) {
		return false
	}
	clear(b)
	copy(b, append(command.Begin(nil, t), body...))
	command.End(b)
	return true
}

// splitDamaged divides a payload into pieces, and restores the commands that can be guessed.
func splitDamaged(payload []byte) (pieces []piece) {
	// What a search finds may be a message's body that holds commands. So from then on only messages
	// are believed: a broker can do without any other command, but not with a false one.
	searched := false
	for len(payload) > 0 {
		p := firstPiece(payload)
		if p.unknown {
			searched = searched || len(payload) < command.HeaderBytes || command.Size(payload) != len(p.bytes)
		} else if isMessage := p.inspect(); searched && !isMessage {
			p.unknown = true
		}
		pieces = append(pieces, p)
		payload = payload[len(p.bytes):]
	}
	return pieces
}

func firstPiece(b []byte) piece {
	if kind, _, rest, err := command.Cut(b); err == nil {
		return piece{bytes: b[:len(b)-len(rest)], kind: kind}
	}
	damaged := command.DamagedBytes(b)
	sizes := []int{damaged}
	if damaged > command.HeaderBytes && command.Size(b) < damaged { // the next command may be damaged too
		sizes = append(sizes, command.Size(b))
	}
	for _, size := range sizes {
		original := command.GuessOriginal(b[:size])
		if kind, body, _, err := command.Cut(original); err == nil && plausible(kind, body) {
			copy(b, original)
			return piece{bytes: b[:size], kind: kind, guessed: true}
		}
	}
	return piece{bytes: b[:damaged], unknown: true}
}

func plausible(kind command.Type, body []byte) bool {
	var r recordCommand
	if err := r.decode(kind, body); !errors.Is(err, errNoRecord) {
		return err == nil
	}
	return appliers[kind] != nil && (len(body) <= maxBlindGuessBytes || json.Valid(body))
}

// inspect fills in fromKafka, and reports whether the command is a record or announces some.
func (p *piece) inspect() (isMessage bool) {
	var r recordCommand
	if r.decode(p.kind, p.bytes[command.HeaderBytes:]) == nil {
		p.fromKafka = r.Unbounded && p.kind != recordWithOptionsType
		return true
	}
	_, announces := p.producerBatch()
	return announces
}

func (p *piece) producerBatch() (_ ProducerBatch, announces bool) {
	if p.unknown || p.kind != producerBatchType && p.kind != pinnedProducerBatchType {
		return ProducerBatch{}, false
	}
	batch, err := decodeProducerBatch(p.kind, p.bytes[command.HeaderBytes:])
	return batch, err == nil
}

// dropTornBatches gives up what is left of the idempotent batches that a torn write has cut into. Their
// producers were not answered and will send them again, which must neither store a record twice nor pass
// for a duplicate.
func dropTornBatches(pieces []piece) {
	for i := 0; i < len(pieces); i++ {
		batch, announces := pieces[i].producerBatch()
		if !announces {
			// A Kafka record that follows damage has lost the command that announced it.
			pieces[i].unknown = pieces[i].unknown || pieces[i].fromKafka && i > 0 && pieces[i-1].unknown
			continue
		}
		end, messages, guessed := i+1, 0, false
		for end < len(pieces) && messages < batch.Count && !pieces[end].unknown && (pieces[end].kind == recordType || pieces[end].kind == kafkaBatchType) {
			messages += messagesIn(pieces[end].kind, nil, batch.Count)
			guessed = guessed || pieces[end].guessed
			end++
		}
		if batch.Producer != 0 && (guessed || messages < batch.Count) {
			for j := i; j < end; j++ {
				pieces[j].unknown = true
			}
		}
		i = end - 1
	}
}

// joinUnknown makes one piece of neighbours that are unknown. A piece that is too short for a command takes
// the one before it.
func joinUnknown(pieces []piece) (joined []piece) {
	for _, p := range pieces {
		last := len(joined) - 1
		if last >= 0 && p.unknown && (joined[last].unknown || len(p.bytes) < command.HeaderBytes) {
			joined[last] = piece{bytes: joined[last].bytes[:len(joined[last].bytes)+len(p.bytes)], unknown: true}
		} else {
			joined = append(joined, p)
		}
	}
	return joined
}
