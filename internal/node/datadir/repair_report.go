package datadir

import (
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/store"
)

// A RepairReport is what [Repair] did, or in a dry run would do. Its JSON is a public promise.
type RepairReport struct {
	Data   string       `json:"data"`
	DryRun bool         `json:"dryRun,omitempty"`
	Found  []Corruption `json:"found"`
	Done   []string     `json:"done,omitempty"`
	// Lost has the messages that are gone. No other message gets their offsets.
	Lost       []Loss        `json:"lost,omitempty"`
	Renumbered []Renumbering `json:"renumbered,omitempty"`
	// Warnings says what else is lost, or may be.
	Warnings []string `json:"warnings,omitempty"`
	// Left counts the places that are still damaged.
	Left int `json:"left"`
	// After is a check of the repaired directory. A dry run has none.
	After *Report `json:"after,omitempty"`
}

// A Renumbering is the messages of a queue from some offset on, whose offsets could not be proved. They are all kept, at
// offsets that no message has had.
type Renumbering struct {
	Topic      string `json:"topic"`
	Queue      int32  `json:"queue"`
	Messages   int64  `json:"messages"`
	FromOffset int64  `json:"fromOffset"`
	NewOffset  int64  `json:"newOffset"`
}

func (n Renumbering) String() string {
	return fmt.Sprintf("%s: the messages of queue %d from offset %d on, %d in all, now start at offset %d", n.Topic, n.Queue, n.FromOffset, n.Messages, n.NewOffset)
}

// addMessages adds what the broker's repair could not make as it was, and returns the same as texts for the node to remember.
func (r *RepairReport) addMessages(repaired *store.Repaired, facts *catalog.Facts) (texts []string) {
	// The broker may know only a topic's id. If the catalog does not, the topic was deleted.
	nameOf := func(name string, id message.TopicID) string {
		if !strings.HasPrefix(name, store.NamelessPrefix) || facts == nil {
			return name
		}
		return facts.TopicNames[id]
	}
	var lost, renumbered, warnings []string
	for _, l := range repaired.Losses() {
		if l.Topic = nameOf(l.Topic, l.TopicID); l.Topic != "" {
			r.Lost, lost = append(r.Lost, lossOf(l)), append(lost, lossOf(l).String())
		}
	}
	for _, n := range repaired.Renumbered {
		if moved := (Renumbering{nameOf(n.Topic, n.TopicID), n.Queue, n.Messages, n.From, n.To}); moved.Topic != "" {
			r.Renumbered, renumbered = append(r.Renumbered, moved), append(renumbered, moved.String())
		}
	}
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
			r.Warnings = append(r.Warnings, brokerDir+": "+warnings[len(warnings)-1])
		}
	}
	warn(repaired.SkipsTo != 0, "where the queues start and end is in doubt, so new messages get offsets from %d on, and some that had expired "+
		"or were purged may be back", repaired.SkipsTo)
	warn(repaired.RenumberedTail, "the messages after the last checkpoint have new offsets too, so consumers read them again")
	warn(repaired.UnknownBytes > 0, "%d bytes of the log are lost, and may have held messages that no index names", repaired.UnknownBytes)
	warn(repaired.Offsets, "some groups' offsets may be older than their last commits, or missing; check them with gantry group describe")
	warn(repaired.Schedule, "some delayed messages may be delivered again, and some transactions checked again")
	warn(repaired.Topics, "some topics were made again from the catalog; retries and dead letters whose group is unknown are in topics named %%DLQ%%salvaged-N")
	if len(lost) > 0 {
		texts = append(texts, "lost from "+human.ListSome(lost))
	}
	if len(renumbered) > 0 {
		texts = append(texts, "renumbered in "+human.ListSome(renumbered))
	}
	return append(warnings, texts...)
}
