// Package filter decides which messages a subscription wants.
package filter

import (
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
)

const maxExpressionBytes = 64 << 10

// Tags selects messages by tag. The zero value selects all.
type Tags struct {
	names  []string // sorted
	hashes []uint32 // sorted
}

// ParseTags reads "a || b". An empty expression or a lone "*" selects all; as in
// the clients, a "*" among other tags is just a tag.
func ParseTags(expression string) (Tags, error) {
	var t Tags
	if len(expression) > maxExpressionBytes {
		return t, refusal.Invalid.Errorf("a tag expression of %d bytes is over the limit of %d", len(expression), maxExpressionBytes)
	}
	if trimmed := trim(expression); trimmed == "" || trimmed == "*" {
		return t, nil
	}
	for name := range strings.SplitSeq(expression, "||") {
		if name = trim(name); name != "" {
			t.names = append(t.names, name)
			t.hashes = append(t.hashes, message.HashTag([]byte(name)))
		}
	}
	if t.All() {
		return t, refusal.Invalid.Errorf("the tag expression %q names no tag", expression)
	}
	slices.Sort(t.names)
	slices.Sort(t.hashes)
	t.names = slices.Compact(t.names)
	return t, nil
}

// trim cuts what Java's String.trim cuts. Unicode spaces stay part of a tag.
func trim(s string) string { return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' }) }

// All reports whether every message is selected.
func (t Tags) All() bool { return len(t.names) == 0 }

// Names returns the selected tags in order. The caller must not change them.
func (t Tags) Names() []string { return t.names }

// Equal reports whether both select the same messages.
func (t Tags) Equal(other Tags) bool { return slices.Equal(t.names, other.names) }

// MayMatch reports whether a tag with this [message.HashTag] may be selected.
func (t Tags) MayMatch(hash uint32) bool {
	_, found := slices.BinarySearch(t.hashes, hash)
	return found || t.All()
}

// Match reports whether a message with this tag is selected.
func (t Tags) Match(tag []byte) bool {
	_, found := slices.BinarySearch(t.names, string(tag))
	return found || t.All()
}

func (t Tags) String() string {
	if t.All() {
		return "*"
	}
	return strings.Join(t.names, " || ")
}

// Or returns the filter that selects what either does.
func (t Tags) Or(other Tags) Tags {
	switch {
	case t.Covers(other):
		return t
	case other.Covers(t):
		return other
	}
	union := Tags{slices.Concat(t.names, other.names), slices.Concat(t.hashes, other.hashes)}
	slices.Sort(union.names)
	slices.Sort(union.hashes)
	return Tags{slices.Compact(union.names), slices.Compact(union.hashes)}
}

// Covers reports whether t selects all that other does.
func (t Tags) Covers(other Tags) bool {
	missing := func(name string) bool {
		_, found := slices.BinarySearch(t.names, name)
		return !found
	}
	return t.All() || !other.All() && !slices.ContainsFunc(other.names, missing)
}
