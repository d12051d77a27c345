package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/refusal"
)

// A nameError is the refusal of a name that may be a typo. Its text suggests no other name, since
// most code that refuses does not know who asks. A protocol handler adds the suggestion
// with [Catalog.WithSuggestion].
type nameError struct {
	error
	topic, group string // one of them is set
}

func (e *nameError) Unwrap() error { return e.error }

// NoSuchTopic returns the refusal for a topic that does not exist.
func (c *Catalog) NoSuchTopic(name string) error {
	return c.withTypoHint(name, refusal.NoTopic.Errorf("topic %.127s does not exist", name))
}

// NoSuchGroup returns the refusal for a group that does not exist.
func (c *Catalog) NoSuchGroup(name string) error {
	return &nameError{error: refusal.NoGroup.Errorf("group %s does not exist", name), group: name}
}

// withTypoHint marks a refusal as one for which another topic may be suggested.
func (c *Catalog) withTypoHint(topic string, err error) error {
	return &nameError{error: err, topic: topic}
}

// WithSuggestion adds to the refusal of a name the name that was probably meant, among those the
// viewer may see. It returns any other error as it is.
func (c *Catalog) WithSuggestion(viewer Viewer, err error) error {
	refused, ok := errors.AsType[*nameError](err)
	if !ok {
		return err
	}
	if refused.group != "" {
		var seen []string
		for _, g := range c.UnsortedGroups() {
			if viewer.SeesGroup(g.Name) {
				seen = append(seen, g.Name)
			}
		}
		return fmt.Errorf("%w%s", err, human.DidYouMean(refused.group, slices.Values(seen)))
	}
	meant := c.similarTopicFor(viewer, refused.topic)
	if meant == "" {
		return err
	}
	return fmt.Errorf("%w (did you mean %s?)", err, meant)
}

// SimilarTopic returns the topic that a name is probably a typo of, or ""; see [plan.NameIndex.Similar].
func (c *Catalog) SimilarTopic(name string) string { return c.similarTopicFor(unrestricted{}, name) }

// similarTopicFor returns the topic that a name is probably a typo of, among those that a viewer may see.
func (c *Catalog) similarTopicFor(viewer Viewer, name string) string {
	// The viewer reads the catalog, so it cannot be asked under the lock.
	c.state.mu.RLock()
	candidates := c.state.index.names.Similar(name)
	c.state.mu.RUnlock()
	return firstSeen(viewer, candidates)
}

// firstSeen returns the first of some topics that a viewer may see, or "".
func firstSeen(viewer Viewer, topics []string) string {
	if i := slices.IndexFunc(topics, viewer.SeesTopic); i >= 0 {
		return topics[i]
	}
	return ""
}
