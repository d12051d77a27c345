package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/refusal"
)

// An AttributeChange sets or removes one of a topic's attributes.
type AttributeChange struct {
	Name, Value string
	Remove      bool
}

// ParseAttributes reads changes as mqadmin's -a takes them: "+name=value,-name".
func ParseAttributes(text string) ([]AttributeChange, error) {
	var changes []AttributeChange
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, value, hasValue := strings.Cut(item[1:], "=")
		if set, remove := item[0] == '+' && value != "", item[0] == '-' && !hasValue; name == "" || !set && !remove {
			return nil, refusal.Invalid.Errorf("the attribute change %.80q is neither +name=value nor -name", item)
		}
		changes = append(changes, AttributeChange{Name: name, Value: value, Remove: !hasValue})
	}
	return changes, nil
}

type attribute struct {
	fixed bool // once the topic exists
	// apply checks a value and gives it its effect. It gets "" on removal.
	apply func(t *Topic, value string) error
}

var attributes = map[string]attribute{
	// Both queue types behave alike for a client.
	"queue.type":     {fixed: true, apply: oneOf("SimpleCQ", "BatchCQ")},
	"cleanup.policy": {fixed: true, apply: cleanupPolicy},
	"message.type":   {apply: oneOf("NORMAL", "FIFO", "DELAY", "TRANSACTION", "UNSPECIFIED")},
	"reserve.time":   {apply: reserveTime},
}

func oneOf(values ...string) func(*Topic, string) error {
	return func(_ *Topic, value string) error {
		if value != "" && !slices.Contains(values, value) {
			return fmt.Errorf("it must be one of %s", strings.Join(values, ", "))
		}
		return nil
	}
}

func cleanupPolicy(t *Topic, value string) error {
	if value == "COMPACTION" {
		return errors.New("compaction is not supported; the only policy is DELETE")
	}
	return oneOf("DELETE")(t, value)
}

func reserveTime(t *Topic, value string) error {
	const maxHours = 100 * 365 * 24
	hours, err := strconv.ParseInt(value, 10, 64)
	if value != "" && (err != nil || hours < -1 || hours > maxHours) {
		return fmt.Errorf("it must be a number of hours up to %d, or -1 for the node's retention", maxHours)
	}
	t.Retention = time.Duration(max(hours, 0)) * time.Hour
	return nil
}

func (t *Topic) changeAttributes(changes []AttributeChange, isNew bool) error {
	if len(changes) == 0 {
		return nil
	}
	values := make(map[string]string, len(t.Attributes)+len(changes))
	maps.Copy(values, t.Attributes)
	for i, change := range changes {
		rule, known := attributes[change.Name]
		old, present := values[change.Name]
		var err error
		switch {
		case !known:
			err = fmt.Errorf("there is no such attribute; there are %s", strings.Join(slices.Sorted(maps.Keys(attributes)), ", "))
		case slices.ContainsFunc(changes[:i], func(c AttributeChange) bool { return c.Name == change.Name }):
			err = errors.New("it is given twice")
		case change.Remove && !present:
			err = errors.New("it is not set, so it cannot be removed")
		case rule.fixed && !isNew && old != change.Value:
			err = errors.New("it cannot change once the topic exists")
		default:
			err = rule.apply(t, change.Value)
		}
		if err != nil {
			return refusal.Invalid.Errorf("attribute %.80q of topic %s: %v", change.Name, t.Name, err)
		}
		if values[change.Name] = change.Value; change.Remove {
			delete(values, change.Name)
		}
	}
	if t.Attributes = values; len(values) == 0 {
		t.Attributes = nil
	}
	return nil
}
