package catalog

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/meta"
)

// A catalog that goes on from one replica may lack changes that a broker has followed. If their revisions were
// used again, that broker would skip the new changes, and take a new topic for a lost one that had the same id. So
// the catalog skips lostRevisions, and each broker gives back the topics that it has from among them.
const lostRevisions = 1 << 24

// lostAfterKey names the row that lists, with spaces between, the revisions after which some were skipped.
const lostAfterKey = "lost-after"

// SkipLostChanges is for a catalog that is open with no other member. Its log cannot be replayed across the skip,
// so the caller must checkpoint it, and then call [replica.RestartLog].
func (c *Catalog) SkipLostChanges() error {
	s := c.state
	s.mu.Lock()
	known := s.revision
	s.revision += lostRevisions
	s.recent, s.recentFrom = nil, s.revision
	s.mu.Unlock()
	list := strings.Join(append(c.lostAfter(), strconv.FormatUint(known, 10)), " ")
	return c.change(func(uint64) ([]write, error) { return []write{s.loaded.put(lostAfterKey, &list)}, nil })
}

func (c *Catalog) lostAfter() []string {
	if list := lookup(c.state, c.state.loaded, lostAfterKey); list != nil {
		return strings.Fields(*list)
	}
	return nil
}

// Skips counts the times that the catalog has gone on without changes that it may have had.
func (c *Catalog) Skips() int { return len(c.lostAfter()) }

// A BrokerTopic is a topic as a broker last copied it from the catalog.
type BrokerTopic struct {
	Name           string
	Revision       uint64
	Retention      time.Duration
	meta.Placement // with the broker's id for it
}

// AdoptLostTopics stores the topics that a broker has from changes which the catalog has lost. Following the
// catalog without them would delete their messages. The broker has followed up to a revision, and held, which is
// seldom called, lists its topics.
func (c *Catalog) AdoptLostTopics(followed uint64, held func() []BrokerTopic) error {
	var changes []func(revision uint64) []write
	for _, text := range c.lostAfter() {
		known, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return err
		}
		if followed > known+lostRevisions {
			continue
		}
		isKnown := func(h BrokerTopic) bool { return h.Revision <= known || h.Revision > known+lostRevisions }
		for _, h := range slices.DeleteFunc(held(), isKnown) {
			changes = append(changes, func(revision uint64) []write { return c.adoptionWrites(revision, h, known) })
		}
	}
	if len(changes) == 0 {
		return nil // without waiting for a majority of the catalog
	}
	return c.changeEach(changes)
}

func (c *Catalog) adoptionWrites(revision uint64, h BrokerTopic, known uint64) []write {
	before := c.Topic(h.Name)
	t := before
	if t == nil {
		t = &meta.Topic{ID: h.ID, Name: h.Name, CreatedAt: c.now(), CreatedBy: meta.Origin{Via: meta.ViaSystem}}
	}
	t = t.WithPlacement(h.Placement)
	if t.Revision <= known { // or else its retention may have been set since
		t.Retention = h.Retention
	}
	return c.topicWrites(revision, h.Name, &Outcome{Action: UpdateTopic, Before: before, After: t})
}
