package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Let a stopped node go on after the loss of a majority",
		Long: `Make a stopped node the only voter of its broker, of the catalog or of both, whichever
has lost its majority for good. The node keeps all that it has. Whatever only the lost
nodes had is gone, and they can never be members again.`,
		Example: `  gantry recover --data /var/lib/gantry --lost 10.0.0.2,10.0.0.3 --dry-run
  gantry recover --data /var/lib/gantry --lost 10.0.0.2 --catalog`,
		Args: checkArgs,
	}
	var opts datadir.RecoverOptions
	cmd.Flags().StringSliceVar(&opts.Lost, "lost", nil, "all `nodes` of the cluster that are gone for good, each by its id, address or host")
	cmd.Flags().BoolVar(&opts.Catalog, "catalog", false, "recover the catalog here, although other nodes survive; use it on one node only")
	yes, dryRun := yesFlag(cmd), dryRunFlag(cmd)
	return offlineCommand(cmd, func(p *output.Printer, dir datadir.Dir, _ []string) error {
		var plan *datadir.RecoveryPlan
		err := datadir.Recover(cmd.Context(), dir, opts, func(planned *datadir.RecoveryPlan) (bool, error) {
			plan = planned
			printRecoveryPlan(p.Commentary(), plan)
			asker := &remote{Printer: p, ctx: cmd.Context(), stdin: cmd.InOrStdin()}
			if *dryRun || *yes || !asker.interactive() {
				return !*dryRun, nil
			}
			return true, asker.confirm("Really give up %s?", output.Count(len(plan.Removed), "node"))
		})
		if err != nil {
			return err
		}
		p.Show(struct {
			Data   string `json:"data"`
			DryRun bool   `json:"dryRun"`
			*datadir.RecoveryPlan
		}{dir.Path, *dryRun, plan}, func() {
			p.Say("%s", output.If(*dryRun, "This was a dry run, and nothing was changed.",
				"Recovered. Start this node as before, and then add new nodes with empty data folders and --join."))
		})
		warnOfRecovery(p, plan)
		return nil
	})
}

func printRecoveryPlan(p *output.Printer, plan *datadir.RecoveryPlan) {
	describe := func(name string, g datadir.GroupRecovery, lacks string) {
		p.Say("%s has lost %d of %s%s", name, g.LostVoters, output.Count(g.Voters, "voter"),
			output.If(g.Recovered, ". This node becomes its only voter.", ", and is left as it is."))
		if g.Recovered {
			p.Say("  This node has it up to term %d, entry %d. %s", g.LastTerm, g.LastEntry, lacks)
		}
	}
	describe(plan.BrokerName, plan.Broker, "Any later messages and offsets are lost, even if they were acknowledged.")
	describe("The catalog", plan.Catalog,
		fmt.Sprintf("Any changes to topics, groups, users or the policy after %s may be lost.", output.Time(plan.CatalogChangedAt)))
	p.Say("These nodes are removed for good:")
	for _, m := range plan.Removed {
		p.Say("  %v%s", m, output.If(m.Lost, "", ", which is not lost and may have more than this node; compare with a dry run there"))
	}
}

func warnOfRecovery(p *output.Printer, plan *datadir.RecoveryPlan) {
	if !plan.Catalog.HasMajority() && !plan.Catalog.Recovered {
		p.Warn("the catalog has no majority either, as far as this node knows. Unless that has been done, " +
			"recover it on exactly one surviving node, with --catalog")
	}
	for _, broker := range plan.LostBrokers {
		p.Warn(fmt.Sprintf("%s has no node left. Give up its messages with gantry cluster drain %[1]s --force, "+
			"and then take its node out with gantry cluster remove", broker))
	}
}
