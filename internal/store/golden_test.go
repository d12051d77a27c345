package store

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta/rowformat/rowtest"
	"github.com/gantrymq/gantry/internal/testkit/golden"
)

// The tests in format_test.go pin the bytes of some values. This one pins every field.
func TestCommandsAndRowsKeepTheirKindsAndFields(t *testing.T) {
	lines := slices.Concat(
		golden.FieldsOf[meta](t, "row(meta)"),
		golden.FieldsOf[topic](t, "row(topic)"),
		rowtest.Fields(t, "binary(topic)", reflect.TypeFor[topic]()),
		golden.FieldsOf[deletedTopic](t, "row(deleted topic)"),
		golden.FieldsOf[groupOffsets](t, "row(offsets)"),
		golden.FieldsOf[TopicChanges](t, "command(topics)"),
		golden.FieldsOf[lockChange](t, "command(locks)"),
		golden.FieldsOf[SubscriptionSet](t, "row(subscriptions)"),
		golden.FieldsOf[[]BroadcasterChange](t, "command(broadcasters)"),
		golden.FieldsOf[ExpiryClock](t, "command(expiry clock)"),
		golden.FieldsOf[missedChange](t, "command(expired unread)"),
	)
	for _, kind := range slices.SortedFunc(maps.Keys(appliers), func(a, b command.Type) int { return int(a.Kind) - int(b.Kind) }) {
		lines = append(lines, fmt.Sprintf("kind %02d version %d", kind.Kind, kind.Version))
	}
	golden.Check(t, "format", lines)
}
