package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/suggest"
	"github.com/gantrymq/gantry/internal/units"
	"github.com/gantrymq/gantry/internal/yamlfile"
)

func parseNumber(written string) (int32, error) {
	n, err := strconv.ParseInt(written, 10, 32)
	if err != nil || n == unset {
		return 0, fmt.Errorf("%.40q is not a whole number, such as 8", written)
	}
	return int32(n), nil
}

// nodeRetention spells the retention of a topic that has none of its own.
const nodeRetention = "default"

func parseRetention(written string) (time.Duration, error) {
	if strings.EqualFold(written, nodeRetention) {
		return 0, nil
	}
	return units.ParseDuration(written)
}

func formatRetention(d time.Duration) string {
	if d == 0 {
		return nodeRetention
	}
	return units.FormatDuration(d)
}

var permNames = map[string]catalog.Perm{"read-write": defaultPerm, "read": catalog.PermRead, "write": catalog.PermWrite, "none": 0}

func parsePerm(written string) (catalog.Perm, error) {
	if perm, named := permNames[strings.ToLower(written)]; named {
		return perm, nil
	}
	bits, err := parseNumber(written)
	if err != nil {
		err = fmt.Errorf("%.40q is not read-write, read, write, none, or a number as mqadmin's -p takes it%s",
			written, suggest.DidYouMean(written, maps.Keys(permNames)))
	}
	return catalog.Perm(bits), err
}

func formatPerm(perm catalog.Perm) string {
	for name, named := range permNames {
		if named == perm {
			return name
		}
	}
	return strconv.Itoa(int(perm))
}

var (
	plainText = regexp.MustCompile(`^[\pL_][\pL\pN_ .,;/@|%()'+-]*$`)
	// To some YAML readers these are no text.
	yamlWords = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// quote spells a text so that any YAML reader gives it back.
func quote(s string) string {
	if plainText.MatchString(s) && !yamlWords.MatchString(s) && !strings.HasSuffix(s, " ") {
		return s
	}
	return strconv.Quote(s) // YAML has all of Go's escapes
}

func quoteUnlessEmpty(s string) string {
	if s == "" {
		return ""
	}
	return quote(s)
}

// A spelling is how a type of value is written.
type spelling[T comparable] struct {
	parse  func(string) (T, error)
	format func(T) string
}

var (
	number     = spelling[int32]{parseNumber, func(n int32) string { return strconv.Itoa(int(n)) }}
	boolean    = spelling[bool]{yamlfile.ParseBool, strconv.FormatBool}
	text       = spelling[string]{func(s string) (string, error) { return s, nil }, quoteUnlessEmpty}
	duration   = spelling[time.Duration]{parseRetention, formatRetention}
	permission = spelling[catalog.Perm]{parsePerm, formatPerm}
)
