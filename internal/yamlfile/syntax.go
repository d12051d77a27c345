package yamlfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// A lookalike is a wide colon, or a wide or non-breaking space, around a key.
	// The parser takes it for text, and stumbles on some later line.
	lookalike = regexp.MustCompile(`^[ -]*(?:[\w-]+:?)?([\x{A0}\x{3000}\x{FF1A}])`)
	// A value that starts with one of these is not text to YAML.
	oddStart = regexp.MustCompile(`^[ -]*[\w.-]+:\s+([!%@]|\{\{)`)
)

func needsQuotes(start string) string {
	return "a value that starts with " + start + " must be in quotes"
}

// syntaxError words the parser's error so that it shows what is wrong with which line.
func syntaxError(name string, text []byte, err error) error {
	lines := strings.Split(string(text), "\n")
	number := 1
	if found := yamlErrorPrefix.FindStringSubmatch(err.Error()); found != nil && found[1] != "" {
		number, _ = strconv.Atoi(found[1])
		number = min(max(number, 1), len(lines))
	}
	for i, line := range lines[:min(number+1, len(lines))] {
		if found := lookalike.FindStringSubmatch(line); found != nil {
			return fmt.Errorf("%s:%d: %+q only looks like a space or a colon; type a plain one", name, i+1, found[1])
		}
	}
	if strings.HasPrefix(strings.TrimLeft(lines[number-1], " "), "\t") {
		return fmt.Errorf("%s:%d: indent with spaces, not tabs", name, number)
	}
	if found := oddStart.FindStringSubmatch(lines[number-1]); found != nil {
		return fmt.Errorf("%s:%d: %s", name, number, needsQuotes(found[1]))
	}
	return fmt.Errorf("%s:%d: %s, near %.60q", name, number, yamlErrorPrefix.ReplaceAllString(err.Error(), ""), lines[number-1])
}
