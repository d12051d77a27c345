package catalog

import (
	"maps"
	"slices"
)

// UnsortedTopics is [Catalog.Topics] without the sorting, which is most of its cost.
func (c *Catalog) UnsortedTopics() []*Topic { return unsorted(c.state, c.state.topics) }

// UnsortedGroups is [Catalog.Groups] without the sorting.
func (c *Catalog) UnsortedGroups() []*Group { return unsorted(c.state, c.state.groups) }

func unsorted[Row any](s *state, t *table[Row]) []*Row {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.AppendSeq(make([]*Row, 0, len(t.rows)), maps.Values(t.rows))
}
