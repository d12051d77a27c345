package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

// repairFlags are the flags of gantry verify that repair.
type repairFlags struct {
	repair bool
	datadir.RepairOptions
}

func (f *repairFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.repair, "repair", false, "repair the damage, and go on without what has no sound copy")
	cmd.Flags().StringVar(&f.Backup, "backup", "", "with --repair, the `path` of a backup to take lost data from")
	cmd.Flags().BoolVar(&f.DryRun, "dry-run", false, "with --repair, say what would be repaired and lost, and change nothing")
}

func (f *repairFlags) check(cmd *cobra.Command) error {
	switch named := cmd.Flags().Changed("backup"); {
	case !f.repair && (named || f.DryRun):
		return usageError(cmd, errors.New("--backup and --dry-run need --repair"))
	case named && f.Backup == "":
		return usageError(cmd, errors.New("--backup needs the path of a backup"))
	}
	return nil
}

func runRepair(cmd *cobra.Command, p *output.Printer, dir datadir.Dir, opts datadir.RepairOptions) error {
	r, err := datadir.Repair(cmd.Context(), dir, opts)
	if err != nil {
		return err
	}
	p.Show(r, func() { printRepair(p, r) })
	if r.Left > 0 {
		return fmt.Errorf("the repair leaves %s damaged in %s", r.Data, output.Count(r.Left, "place"))
	}
	return nil
}

func printRepair(p *output.Printer, r *datadir.RepairReport) {
	if !r.DryRun && len(r.Done)+len(r.Warnings)+len(r.Lost) == 0 {
		printReport(p, r.After)
		return
	}
	for _, d := range r.Found {
		p.Say("%s", placeAndCause(d))
	}
	for _, text := range r.Done {
		p.Say("Repair of %s", text)
	}
	var lost int64
	for _, l := range r.Lost {
		p.Say("Lost from %s", l)
		lost += l.Messages
	}
	for _, n := range r.Renumbered {
		p.Say("Renumbered in %s", n)
	}
	for _, text := range r.Warnings {
		p.Say("Warning for %s", text)
	}
	outcome := output.Count(lost, "message") + " lost" + output.If(len(r.Warnings) > 0, ", and see the warnings", "")
	switch {
	case r.DryRun:
		p.Say("That was a dry run, and changed nothing: %s", outcome)
	case r.Left > 0:
		p.Say("This is left:")
		printReport(p, r.After)
	default:
		p.Say("The folder is repaired: %s", outcome)
	}
}
