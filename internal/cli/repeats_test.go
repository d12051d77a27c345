package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// repeatable has every flag that keeps all of its values.
var repeatable = []string{
	"serve --peers", "serve --register-with", "serve --advertise-except", "recover --lost",
	"topic create --broker", "topic create --label", "topic create --attribute",
	"topic update --label", "topic update --attribute", "topic resize --broker",
	"send --header", "dlq resend --offset", "plan --file", "apply --file", "migrate status --ignore",
	"user create --publish", "user create --subscribe", "user create --manage", "user create --groups", "user create --manage-groups",
	"user update --publish", "user update --subscribe", "user update --manage", "user update --groups", "user update --manage-groups",
}

func TestNoCommandDropsARepeatedFlag(t *testing.T) {
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		words := strings.Fields(cmd.CommandPath())[1:]
		check := func(f *pflag.Flag) {
			name := strings.Join(words, " ") + " --" + f.Name
			// With --help, a command line that is let through does nothing.
			status, _, stderr := run(t, slices.Concat(words, []string{"--" + f.Name + "=1", "--" + f.Name + "=0", "--help"})...)
			refused := status == 1 && strings.Contains(stderr, "--"+f.Name) && strings.Contains(stderr, "more than once")
			if refused == slices.Contains(repeatable, name) {
				t.Errorf("%s, given twice: refused is %v: %s", name, refused, stderr)
			}
		}
		cmd.LocalFlags().VisitAll(check)
		cmd.InheritedFlags().VisitAll(check)
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(rootCommand())
}

func TestARepeatIsSeenInEverySpelling(t *testing.T) {
	for line, refused := range map[string]bool{
		"mqadmin deleteTopic -t a --topic b":       true,
		"mqadmin -n a:1 topiclist -n b:1":          true,
		"topics delete a --yes -y=false":           true,
		"topic update a --label x=1 --label x=2":   true,
		"topic update a --label x=1 --label y=2":   false,
		"topic delete a --yes -y":                  false,
		"send a --key k -- --key=is-the-body":      false,
		"send a --tag --key --key the-tag's-value": false,
	} {
		words := strings.Fields(line)
		at := slices.IndexFunc(words, func(word string) bool { return word == "--" })
		if at < 0 {
			at = len(words)
		}
		status, _, stderr := run(t, slices.Insert(words, at, "--help")...)
		if (status == 1) != refused || strings.Contains(stderr, "more than once") != refused {
			t.Errorf("%s: status %d: %s", line, status, stderr)
		}
	}
}
