package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the data folder of a node that is stopped",
		Long: `Check the data folder of a node that is stopped, and change nothing. It says what is
damaged, which messages that costs, and what can be rebuilt. Any damage makes it fail.`,
		Example: `  gantry verify --data /var/lib/gantry
  gantry verify -o json`,
		Args: checkArgs,
	}
	return offlineCommand(cmd, func(p *output.Printer, dir datadir.Dir, _ []string) error {
		report, err := datadir.Verify(cmd.Context(), dir)
		if err != nil {
			return err
		}
		p.Show(report, func() { printReport(p, report) })
		if len(report.Corruptions) > 0 {
			return fmt.Errorf("%s is damaged in %s", report.Data, output.Count(len(report.Corruptions), "place"))
		}
		return nil
	})
}

func printReport(p *output.Printer, r *datadir.Report) {
	for _, d := range r.Corruptions {
		if d.Byte == nil {
			p.Say("%s: %s", d.File, d.Cause)
		} else {
			p.Say("%s, byte %d (log position %d): %s", d.File, *d.Byte, *d.Position, d.Cause)
		}
		for _, l := range d.Losses {
			switch {
			case l.Queue == nil:
				p.Say("  Lost from %s: %s waiting for a time or a transaction", l.Topic, output.Count(l.Messages, "message"))
			case l.Messages == 1:
				p.Say("  Lost from %s: the message at offset %d of queue %d", l.Topic, *l.FirstOffset, *l.Queue)
			default:
				p.Say("  Lost from %s: %d messages at offsets %d to %d of queue %d", l.Topic, l.Messages, *l.FirstOffset, *l.LastOffset, *l.Queue)
			}
		}
		p.Say("  %s.", d.Advice)
	}
	for _, note := range r.Notes {
		p.Say("Note: %s", note)
	}
	p.Say("Checked %s, %s%s", output.Count(r.Files, "file"), output.Size(r.Bytes), output.If(len(r.Corruptions) == 0, ": no damage", ""))
}
