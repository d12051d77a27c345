package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/disk"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/node/backup"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore PATH",
		Short: "Make a broker's data folder of a backup",
		Long: `Make a broker's data folder of a backup. PATH is a file, - for standard input, a folder
of backups for its newest, or a manifest in such a folder. The data folder must be empty
or new, and belongs to a new cluster. If the backup has several brokers, the command
restores the first, and prints how to restore and start the others.`,
		Example: `  gantry restore /backups/gantry --data /var/lib/gantry
  gantry restore gantry.bak --broker broker-b --data /var/lib/gantry`,
		Args: checkArgs,
	}
	var opts datadir.RestoreOptions
	cmd.Flags().StringVar(&opts.Broker, "broker", "", "the `name` of the broker to restore (default: the backup's first)")
	cmd.Flags().BoolVar(&opts.Alone, "alone", false, "make a cluster of this broker only, without the others' messages")
	return offlineCommand(cmd, func(p *output.Printer, dir datadir.Dir, args []string) error {
		if args[0] == "-" && isTerminal(cmd.InOrStdin()) {
			return usageError(cmd, errors.New("a backup cannot be typed; name a file, or redirect the input"))
		}
		source, err := openBackup(cmd, args[0])
		if err != nil {
			return fmt.Errorf("nothing was restored: %w", err)
		}
		defer source.Close()
		r, err := datadir.Restore(dir, source, opts)
		if err != nil {
			return fmt.Errorf("nothing was restored: %w", err)
		}
		p.Show(struct {
			Data string `json:"data"`
			datadir.Restored
		}{dir.Path, r}, func() { printRestored(p, r, dir.Path, cmp.Or(source.Path, "-")) })
		if opts.Alone {
			r.OtherBrokers = source.OtherBrokers // the rest were left out on purpose
		}
		warnOfBackup(p, r.Header)
		if len(r.Emptied) > 0 {
			p.Warn("these topics were on other brokers only, and are back with no messages: " + human.ListSome(r.Emptied))
		}
		return nil
	})
}

// openBackup opens the backup at a path that the user typed, or with - the one on standard input.
func openBackup(cmd *cobra.Command, path string) (*backup.Reader, error) {
	if path == "-" {
		return backup.OpenStream(cmd.Context(), cmd.InOrStdin())
	}
	return backup.Open(cmd.Context(), disk.OS, path)
}

func printRestored(p *output.Printer, r datadir.Restored, data, source string) {
	first := cmp.Or(r.Joins, r.BrokerName)
	serve := func(broker string) string {
		return output.JoinNonEmpty(" ", "gantry serve --data", quoteForShell(data),
			output.If(r.ClusterName == node.DefaultClusterName, "", "--cluster-name "+r.ClusterName),
			output.If(broker == node.DefaultBrokerName, "", "--broker-name "+broker),
			output.If(r.Retention == "" || r.Retention == human.FormatDuration(node.DefaultRetention), "", "--retention "+r.Retention),
			output.If(r.Joins == "" && len(r.Awaited) == 0, "", "--listen "+hostPlaceholder(broker)+" --peer-secret-file SECRET_FILE"),
			output.If(broker == first, "", "--join "+hostPlaceholder(first)))
	}
	p.Say("Restored %s as it was at %s. Start it with:", r.BrokerName, output.Time(r.TakenAt))
	p.Say("  %s", serve(r.BrokerName))
	for _, broker := range r.Awaited {
		p.Say("Restore and start %s on its own machine with:", broker)
		p.Say("  gantry restore %s --broker %s --data %s", quoteForShell(source), broker, quoteForShell(data))
		p.Say("  %s", serve(broker))
	}
	if r.Joins != "" {
		p.Note("It waits for %s, which has the catalog and must be restored from the same backup.", r.Joins)
	}
	p.Note("A backup has no settings, TLS files or peer secret. Add the flags that the node had, such as --listen and " +
		"--peer-secret-file, but not its old --peers or --join.")
	p.Note("Expiry pauses for 24 hours from the start, so that consumers can catch up.")
	p.Note("Any users, passwords and tokens are those of the time of the backup.")
}

// hostPlaceholder stands for the address of a broker's machine, such as BROKER_A_HOST.
func hostPlaceholder(broker string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(broker)) + "_HOST"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./\\-]+$`)

// quoteForShell quotes a path if a shell would split or expand it.
func quoteForShell(path string) string {
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
