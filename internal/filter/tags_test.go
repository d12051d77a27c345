package filter

import (
	"slices"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/testkit"
)

func TestTagsSelectExactlyWhatTheyName(t *testing.T) {
	tags := []string{"", "a", "A", "b", "*", "a|b", "\u3000a"}
	for _, c := range []struct {
		expression, canonical string
		selected              []string
	}{
		{"", "*", tags},
		{" * ", "*", tags},
		{"a", "a", []string{"a"}},
		{"b||\ta || b ||", "a || b", []string{"a", "b"}},
		{"a || *", "* || a", []string{"a", "*"}},
		{"a|b", "a|b", []string{"a|b"}},
		{"\u3000a", "\u3000a", []string{"\u3000a"}},
	} {
		filter, err := ParseTags(c.expression)
		testkit.Must(t, err)
		if filter.String() != c.canonical {
			t.Errorf("%q reads as %q, want %q", c.expression, filter, c.canonical)
		}
		for _, tag := range tags {
			want := slices.Contains(c.selected, tag)
			if filter.Match([]byte(tag)) != want || filter.MayMatch(message.HashTag([]byte(tag))) != want {
				t.Errorf("%q selecting %q should be %v", c.expression, tag, want)
			}
		}
	}
}

func TestTagWithTheSameHashIsNotSelected(t *testing.T) {
	filter, err := ParseTags("costarring")
	testkit.Must(t, err)
	if twin := []byte("liquid"); !filter.MayMatch(message.HashTag(twin)) || filter.Match(twin) {
		t.Error("want a tag that passes by its hash and fails by its name")
	}
}

func TestExpressionWithoutATagOrTooLongIsRefused(t *testing.T) {
	for _, expression := range []string{"||", " || || ", strings.Repeat("a", maxExpressionBytes+1)} {
		if _, err := ParseTags(expression); refusal.ReasonOf(err) != refusal.Invalid {
			t.Errorf("%.20q: got %v", expression, err)
		}
	}
}
