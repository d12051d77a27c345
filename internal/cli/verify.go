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
		Short: "Check or repair the data folder of a node that is stopped",
		Long: `Check the data folder of a node that is stopped, and change nothing. It says what is
damaged, which messages that costs, and what to do. Any damage makes it fail.

With --repair it rebuilds the indexes from the log, takes what it can from a backup, goes
on without the rest, and names what is lost. That is for a broker without replicas. One
with replicas repairs itself from them when its node is started.`,
		Example: `  gantry verify --data /var/lib/gantry
  gantry verify -o json
  gantry verify --repair --dry-run
  gantry verify --repair --backup /backups/gantry`,
		Args: checkArgs,
	}
	var flags repairFlags
	flags.addTo(cmd)
	return offlineCommand(cmd, func(p *output.Printer, dir datadir.Dir, _ []string) error {
		if err := flags.check(cmd); err != nil {
			return err
		}
		if flags.repair {
			return runRepair(cmd, p, dir, flags.RepairOptions)
		}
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

func placeAndCause(d datadir.Corruption) string {
	if d.Byte == nil {
		return d.File + ": " + d.Cause
	}
	return fmt.Sprintf("%s, byte %d (log position %d): %s", d.File, *d.Byte, *d.Position, d.Cause)
}

func printReport(p *output.Printer, r *datadir.Report) {
	for _, d := range r.Corruptions {
		p.Say("%s", placeAndCause(d))
		for _, l := range d.Losses {
			p.Say("  %s %s", output.If(d.Remedy == datadir.Refill, "Unreadable on this node in", "Lost from"), l)
		}
		p.Say("  %s.", d.Advice)
	}
	for _, doubt := range r.Doubts {
		p.Say("In doubt: %s.", doubt)
	}
	for _, l := range r.EarlierLosses {
		p.Say("Recorded at %s: %s", output.Time(l.At), l.Text)
	}
	for _, note := range r.Notes {
		p.Say("Note: %s", note)
	}
	verdict := ": no damage"
	switch {
	case len(r.Corruptions) > 0:
		verdict = ""
	case len(r.Doubts) > 0:
		verdict = ": they are sound up to the last write"
	case r.EarlierLossCount > 0:
		verdict = ": they are sound now, but earlier damage has cost data"
	}
	p.Say("Checked %s, %s%s", output.Count(r.Files, "file"), output.Size(r.Bytes), verdict)
}
