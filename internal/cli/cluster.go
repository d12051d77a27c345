package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
)

const nodeNames = "A node is named by its id, four or more digits that start that, its address, or its host."

func clusterCommand() *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:   "cluster",
		Short: "Show and change the brokers and their nodes",
		Example: `  gantry cluster status
  gantry cluster transfer 10.0.0.2`,
	}, clusterStatusCommand(), clusterRemoveCommand(), clusterTransferCommand(), clusterDrainCommand())
}

func clusterStatusCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "status",
		Short: "List the nodes and brokers, with their roles and any trouble",
		Long: `List the nodes and brokers, with their roles and any trouble. BEHIND is the number
of log entries that a node lacks. A node's latest repairs of its files, and any losses,
are listed too. It exits with 6 if a node is down.`,
		Example: "  gantry cluster status",
		Args:    checkArgs,
	}, func(r *remote, _ []string) error {
		c, err := get[api.Cluster](r, "/cluster", nil)
		if err != nil {
			return err
		}
		led := map[string]bool{}
		nodes := output.NewTable("NODE", "ADDRESS", "BROKER", "ROLE", "IN THE CATALOG", "BEHIND", "STATE")
		for _, n := range c.Nodes {
			behind := output.None
			led[n.Broker] = led[n.Broker] || n.BrokerRole == "leader"
			if n.Behind != nil {
				behind = fmt.Sprint(*n.Behind)
			}
			state := output.JoinNonEmpty(": ", output.If(n.Live, "", "down"), output.If(n.Leaving, "leaving", ""),
				output.If(n.Refilling, "refilling", ""), n.Problem)
			nodes.Add(n.ID, n.Address, n.Broker, n.BrokerRole, n.CatalogRole, behind, cmp.Or(state, "ok"))
		}
		r.Show(c, func() {
			r.Print(nodes)
			if len(c.Brokers) > 1 {
				printBrokers(r.Printer, c.Brokers)
			}
			printDamageEvents(r.Printer, c.Nodes)
		})
		warnLeaderless(r.Printer, c, led)
		r.Warn(c.Warnings...)
		warnOfUpgrade(r.Printer, c)
		return checkAllLive(c.Nodes)
	})
}

func checkAllLive(nodes []api.Node) error {
	var down []string
	for _, n := range nodes {
		if !n.Live {
			down = append(down, cmp.Or(n.Address, n.ID))
		}
	}
	if len(down) == 0 {
		return nil
	}
	verb := output.If(len(down) == 1, "is", "are")
	return exitError{fmt.Errorf("%d of %d nodes %s down: %s", len(down), len(nodes), verb, strings.Join(down, ", ")), ExitNodeDown}
}

func printBrokers(p *output.Printer, all []api.Broker) {
	brokers := output.NewTable("BROKER", "STATE", "SINCE", "")
	for _, b := range all {
		next := "'gantry cluster drain " + b.Name + "' says what it waits for"
		brokers.Add(b.Name, b.State, output.Time(b.Since),
			map[string]string{"diverting": next, "closed": next, api.BrokerDrained: "remove its nodes"}[b.State])
	}
	p.Section(brokers)
}

func printDamageEvents(p *output.Printer, nodes []api.Node) {
	if !slices.ContainsFunc(nodes, func(n api.Node) bool { return len(n.Events) > 0 }) {
		return
	}
	events := output.NewTable("ADDRESS", "TIME", "EVENT", "")
	for _, n := range nodes {
		for _, e := range n.Events {
			events.Add(n.Address, output.Time(e.At), output.If(e.Lost, "loss", "repair"), e.Text)
		}
	}
	p.Section(events)
}

func warnLeaderless(p *output.Printer, c api.Cluster, led map[string]bool) {
	if len(c.Brokers) <= 1 {
		if !slices.Contains(slices.Collect(maps.Values(led)), true) {
			p.Warn("there is no leader, which takes a majority of the voters; this is how one node sees it")
		}
		return
	}
	for _, b := range c.Brokers {
		if !led[b.Name] && b.State != api.BrokerDrained {
			p.Warn(b.Name + " has no leader, which takes a majority of its voters; its queues can be neither written nor read")
		}
	}
	if !slices.ContainsFunc(c.Nodes, func(n api.Node) bool { return n.CatalogRole == "leader" && n.Live }) {
		p.Warn("the catalog has no leader, which takes a majority of its voters; topics, groups and nodes cannot be changed")
	}
}

// warnOfUpgrade names the nodes that keep the cluster at an older version than some of its nodes can read.
func warnOfUpgrade(p *output.Printer, c api.Cluster) {
	newest := c.Version
	for _, n := range c.Nodes {
		newest = max(newest, n.Reads)
	}
	var older []string
	for _, n := range c.Nodes {
		if n.Reads < newest {
			older = append(older, n.Address)
		}
	}
	if newest > c.Version && len(older) > 0 {
		p.Warn(fmt.Sprintf("the cluster stays at version %d until these nodes run a Gantry that reads version %d: %s",
			c.Version, newest, strings.Join(older, ", ")))
	}
}

func clusterRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NODE",
		Short: "Take a node out of the cluster for good",
		Long: `Take a node out of the cluster for good, whether it is running or not. One that is
running stops. It is refused if the others would be left without a live majority.

` + nodeNames,
		Example: "  gantry cluster remove 10.0.0.3",
		Args:    checkArgs,
	}
	dryRun, yes := dryRunFlag(cmd), yesFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		remove := func(name string, dryRun bool) (api.NodeResult, error) {
			return api.Call[api.NodeResult](r.ctx, r.client, http.MethodDelete, api.NodePath(name), api.DryRun(dryRun), nil)
		}
		name := args[0]
		if !*dryRun && !*yes && r.interactive() {
			preview, err := remove(name, true)
			name = preview.Node.ID
			if err == nil {
				err = r.confirm("Really remove %s?", nodeText(preview.Node))
			}
			if err != nil {
				return err
			}
		}
		result, err := remove(name, *dryRun)
		if err == nil {
			r.Warn(result.Warnings...)
			r.Show(result, func() { r.SayDone(result.Result, "remove", "%s", nodeText(result.Node)) })
		}
		return err
	})
}

func clusterTransferCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transfer [NODE]",
		Short: "Make another node its broker's leader",
		Long: `Make a node its broker's leader, or with none named, the one that is furthest on.
The leader first answers the requests that it has read, and closes its connections.

` + nodeNames,
		Example: `  gantry cluster transfer 10.0.0.2
  gantry cluster transfer --broker broker-b`,
		Args: checkArgs,
	}
	var to api.Transfer
	brokerFlag(cmd, &to.Broker, "in place of a node, the broker to find another leader for (default: that of --server)")
	dryRun := dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		to.To = cmp.Or(args...)
		if to.To != "" && to.Broker != "" {
			return usageError(cmd, errors.New("name either a node or --broker"))
		}
		result, err := api.Call[api.NodeResult](r.ctx, r.client, http.MethodPost, "/cluster/transfer", api.DryRun(*dryRun), to)
		if err == nil {
			r.Show(result, func() {
				if result.Changed {
					r.SayDone(result.Result, "transfer", "the lead%s to %s", r.ifNamesBrokers(" of "+result.Node.Broker), nodeText(result.Node))
				} else {
					r.Say("The leader is already %s", nodeText(result.Node))
				}
			})
		}
		return err
	})
}

func nodeText(n api.Node) string { return "node " + n.ID + " at " + n.Address }

func clusterDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain BROKER",
		Short: "Empty a broker, so that its nodes can be removed",
		Long: `Empty a broker, and follow that until it is done. Nothing is copied: producers are
sent to the other brokers, and consumers finish what is there, including delayed
messages and retries. The broker carries it out, so it goes on after Ctrl-C and
after a restart.

If a drain is under way, it follows that.`,
		Example: `  gantry cluster drain broker-b
  gantry cluster drain broker-b --no-wait
  gantry cluster drain broker-b --force --dry-run
  gantry cluster drain broker-b --cancel`,
		Args: checkArgs, ValidArgsFunction: completeBrokers,
	}
	var req api.DrainRequest
	noWait := cmd.Flags().Bool("no-wait", false, "show the status once, and do not follow it")
	cmd.Flags().BoolVar(&req.Cancel, "cancel", false, "make the broker active again")
	cmd.Flags().BoolVar(&req.Force, "force", false, "give up all that it still holds, whether or not it can be reached")
	cmd.Flags().BoolVar(&req.DropPartitions, "drop-partitions", false, "go ahead although Kafka clients use partitions that it holds")
	cmd.Flags().BoolVar(&req.AcceptReorder, "accept-reorder", false, "go ahead although the keys of ordered topics move")
	dryRun, yes := dryRunFlag(cmd), yesFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		name := args[0]
		drain := func(query url.Values) (api.DrainResult, error) {
			result, err := api.Call[api.DrainResult](r.ctx, r.client, http.MethodPost, api.BrokerPath(name)+"/drain", query, req)
			r.Warn(result.Warnings...)
			return result, err
		}
		query := api.DryRun(*dryRun)
		if req.Force && !*dryRun && !*yes && r.interactive() {
			preview, err := drain(api.DryRun(true))
			if err == nil && preview.Changed {
				query, err = r.confirmDryRun(preview.Result, "Really give up all that %s still holds?", name)
			}
			if err != nil {
				return err
			}
		}
		result, err := drain(query)
		if err != nil {
			return err
		}
		sayDrain(r.Commentary(), req, result)
		switch {
		case *dryRun || req.Cancel:
		case result.Broker.State == api.BrokerDrained:
			r.adviseRemoval(name)
		case *noWait:
			r.Note("To follow it: gantry cluster drain %s", name)
		default:
			result.Broker, err = r.followDrain(result.Broker)
			if err != nil {
				return err
			}
			r.adviseRemoval(name)
		}
		r.ShowJSON(result)
		return nil
	})
}

func sayDrain(p *output.Printer, req api.DrainRequest, result api.DrainResult) {
	switch b := result.Broker; {
	case req.Cancel:
		p.SayDone(result.Result, "cancel", "the drain of %s", b.Name)
	case b.State == api.BrokerDrained && !result.Changed:
		p.Say("Nothing to do: %s is drained", b.Name)
	case b.State == api.BrokerDrained || req.Force:
		p.SayDone(result.Result, "drain", "%s%s", b.Name, output.If(req.Force, " by force", ""))
	case result.Changed:
		p.SayDone(result.Result, "start", "%s", output.JoinNonEmpty(": ", "draining "+b.Name, b.Waiting))
	default:
		p.Say("%s is being drained: %s", b.Name, b.Waiting)
	}
}

// blockerCount matches the counts in the text of what a drain waits for.
var blockerCount = regexp.MustCompile(`\b\d+ `)

// followDrain reports on a drain until it is over, and fails if it is cancelled.
func (r *remote) followDrain(b api.Broker) (api.Broker, error) {
	r.Note("Following it; Ctrl-C leaves it running.")
	cause := func(b api.Broker) string { return b.State + blockerCount.ReplaceAllString(b.Waiting, "") }
	for shown, shownAt := b, time.Now(); ; {
		select {
		case <-time.After(followInterval):
		case <-r.ctx.Done():
		}
		now, err := get[api.Broker](r, api.BrokerPath(b.Name), nil)
		switch {
		case r.ctx.Err() != nil:
			return now, errors.New("the drain goes on. Follow it with 'gantry cluster drain " + b.Name + "', or add --cancel or --force")
		case err != nil:
			return now, fmt.Errorf("the drain goes on, but cannot be followed: %w", err)
		case now.State == api.BrokerDrained:
			r.Commentary().Say("Drained %s", b.Name)
			return now, nil
		case now.Waiting == "":
			return now, fmt.Errorf("the drain was cancelled: %s is %s", b.Name, now.State)
		case cause(now) != cause(shown) || now.Waiting != shown.Waiting && time.Since(shownAt) >= reportInterval:
			r.Note("  %s: %s", now.State, now.Waiting)
			shown, shownAt = now, time.Now()
		}
	}
}

// adviseRemoval lists the nodes of a drained broker. Those that are down come first, since each removal needs
// a live majority of the catalog's remaining voters.
func (r *remote) adviseRemoval(broker string) {
	c, err := get[api.Cluster](r, "/cluster", nil)
	var down, live []string
	for _, n := range c.Nodes {
		line := fmt.Sprintf("gantry cluster remove %s    # %s", n.ID, n.Address)
		switch {
		case n.Broker != broker || n.Leaving:
		case n.Live:
			live = append(live, line)
		default:
			down = append(down, line+", which is down")
		}
	}
	r.Note("Take its nodes out of the clients' name server lists, and remove them%s:",
		output.If(len(live) > 0 && len(down) == 0, " while they still run", ""))
	if err != nil {
		r.Note("  gantry cluster remove NODE")
	}
	for _, line := range slices.Concat(down, live) {
		r.Note("  %s", line)
	}
}
