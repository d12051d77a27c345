package yamlfile

import (
	"testing"

	"github.com/gantrymq/gantry/internal/testkit"
)

func readName(content string) (name string, err error) {
	file, err := Parse("f.yaml", []byte(content))
	if err == nil {
		err = file.Read(Fields{
			"other": func(Value) error { return nil },
			"name": func(v Value) (err error) {
				name, err = v.Text()
				return err
			},
		})
	}
	return name, err
}

func TestFilesAreReadAsEditorsSaveThem(t *testing.T) {
	for content, want := range map[string]string{
		"":                          "",
		"# only a comment\n":        "",
		"name: 007":                 "007",
		"name: ' a '  # why\n":      "a",
		"\xEF\xBB\xBFname: é\r\n":   "é",
		"other: 1\rname: a\r":       "a",
		"---\nname: a\n---\n":       "a",
		"other: &x a\nname: *x\n":   "a",
		`{"name": "a", "other": 1}`: "a",
		"\xFF\xFEn\x00a\x00m\x00e\x00:\x00 \x00\xE9\x00": "é",
		"\xFE\xFF\x00n\x00a\x00m\x00e\x00:\x00 \x00\xE9": "é",
	} {
		if got, err := readName(content); got != want || err != nil {
			t.Errorf("%q gives %q (%v), want %q", content, got, err, want)
		}
	}
}

func TestErrorsNameTheFileAndTheLine(t *testing.T) {
	for content, want := range map[string]string{
		"other: 1\nnime: a":      `f.yaml:2: unknown key "nime"; did you mean name?`,
		"name: a\n\nname: b":     "f.yaml:3: name is already set on line 1",
		"other: 1\nname: [a]":    "f.yaml:2: a single value is needed",
		"name:":                  "f.yaml:1: a single value is needed",
		"```yaml\nname: a":       "f.yaml:1: found character that cannot start any token, near \"```yaml\"",
		"name:\u00A0a\nother: 1": `f.yaml:1: "\u00a0" only looks like a space`,
		"other: 1\nname：a\n":     `f.yaml:2: "\uff1a" only looks like a space or a colon`,
		"name=a":                 "f.yaml:1: expected lines of the form key: value",
		"name: a\n---\nname: b":  "f.yaml:3: a second document",
		"other: 1\nname: a: b":   "f.yaml:2: mapping values are not allowed",
		"other: 1\nname: \xE9\n": "f.yaml:2: this is not UTF-8",
	} {
		_, err := readName(content)
		testkit.WantError(t, err, want)
	}
}

func TestSwitchesAreReadInEverySpelling(t *testing.T) {
	for text, want := range map[string]bool{"TRUE": true, "yes": true, "On": true, "1": true, "false": false, "No": false, "off": false, "0": false} {
		if got, err := ParseBool(text); got != want || err != nil {
			t.Errorf("%q is %v (%v)", text, got, err)
		}
	}
	_, err := ParseBool("maybe")
	testkit.WantError(t, err, `"maybe" is neither`)
}
