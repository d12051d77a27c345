package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
)

func groupCommand() *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "group",
		Aliases: []string{"groups"},
		Short:   "Inspect, reset and set up consumer groups",
		Example: `  gantry group list
  gantry group reset billing --topic orders --to earliest`,
	}, groupCreateCommand(), groupListCommand(), groupDescribeCommand(), groupUpdateCommand(), groupPauseCommand(), groupResumeCommand(),
		groupResetCommand(), groupSkipCommand(), groupRetireCommand(), groupAcknowledgeCommand(), groupDeleteCommand())
}

func groupCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a group",
		Example: `  gantry group create billing
  gantry group create billing --max-retries 5 --broadcast=false`,
		Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	var group api.NewGroup
	groupFlags(cmd, &group.GroupSettings)
	dryRun := dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		group.Name = args[0]
		result, err := r.changeGroup(http.MethodPost, "/groups", api.DryRun(*dryRun), group)
		if err == nil {
			r.Show(result, func() { r.SayDone(result.Result, "create", "group %s", group.Name) })
		}
		return err
	})
}

func groupUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a group's settings",
		Example: `  gantry group update billing --max-retries 5
  gantry group update billing --skip-conflicts`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/groups"),
	}
	var settings api.GroupSettings
	groupFlags(cmd, &settings)
	dryRun := dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		if settings == (api.GroupSettings{}) {
			return usageError(cmd, errors.New("name a setting to change, such as --max-retries"))
		}
		result, err := r.changeGroup(http.MethodPatch, api.GroupPath(args[0]), api.DryRun(*dryRun), settings)
		if err == nil {
			lines := func() []string {
				return output.Differences(output.GroupFields(result.Before), output.GroupFields(result.After))
			}
			r.Show(result, func() { r.SayUpdated(result.Result, "group "+args[0], lines) })
		}
		return err
	})
}

func groupPauseCommand() *cobra.Command {
	return consumeSwitchCommand(false, &cobra.Command{
		Use:   "pause NAME",
		Short: "Stop giving messages to a group",
		Long: `Stop giving messages to a group until 'gantry group resume'. Its consumers can
keep running, and its offsets stay where they are. The command returns once the
group's Kafka consumers have given up their partitions, which takes a few seconds.`,
		Example: "  gantry group pause billing",
	})
}

func groupResumeCommand() *cobra.Command {
	return consumeSwitchCommand(true, &cobra.Command{
		Use:        "resume NAME",
		SuggestFor: []string{"unpause"},
		Short:      "Let a paused group read again",
		Example:    "  gantry group resume billing",
	})
}

// consumeSwitchCommand completes a command that sets whether a group may consume.
func consumeSwitchCommand(consume bool, cmd *cobra.Command) *cobra.Command {
	cmd.Args = checkArgs
	cmd.ValidArgsFunction = completeFirst("/groups")
	dryRun := dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		result, err := r.changeGroup(http.MethodPatch, api.GroupPath(args[0]), api.DryRun(*dryRun), api.GroupSettings{Consume: &consume})
		if err != nil {
			return err
		}
		r.Show(result, func() {
			if result.Changed {
				r.SayDone(result.Result, cmd.Name(), "group %s", args[0])
			} else {
				r.Say("Nothing to do: group %s is %s", args[0], output.If(consume, "not paused", "paused already"))
			}
		})
		return nil
	})
}

func groupDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "delete NAME",
		SuggestFor: []string{"rm", "remove", "drop"},
		Short:      "Delete a group with its offsets",
		Long: `Delete a group with its offsets, and its retry and dead-letter topics if they are
empty and no retry is waiting. Its consumers must be stopped first.`,
		Example: "  gantry group delete billing --yes",
		Args:    checkArgs, ValidArgsFunction: completeFirst("/groups"),
	}
	yes, dryRun := yesFlag(cmd), dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) (err error) {
		name, query := args[0], api.DryRun(*dryRun)
		if !*yes && !*dryRun && r.interactive() {
			query, err = r.askToDeleteGroup(name)
			if err != nil {
				return err
			}
		}
		result, err := r.changeGroup(http.MethodDelete, api.GroupPath(name), query, nil)
		if err == nil {
			r.Show(result, func() { r.SayDone(result.Result, "delete", "group %s with its offsets", name) })
		}
		return err
	})
}

// askToDeleteGroup makes its dry run first, so that the confirmation token covers no more than the prompt shows.
func (r *remote) askToDeleteGroup(name string) (url.Values, error) {
	path := api.GroupPath(name)
	preview, err := api.Call[api.GroupResult](r.ctx, r.client, http.MethodDelete, path, api.DryRun(true), nil)
	if err != nil {
		return nil, err
	}
	group, err := get[api.GroupDetail](r, path, nil)
	if err != nil {
		return nil, err
	}
	return r.confirmDryRun(preview.Result, "Really delete group %s, with its offsets in %s?", name, readText(group.GroupSummary))
}

// changeGroup asks for a change, and prints the warnings that come with it.
func (r *remote) changeGroup(method, path string, query url.Values, body any) (api.GroupResult, error) {
	result, err := api.Call[api.GroupResult](r.ctx, r.client, method, path, query, body)
	r.Warn(result.Warnings...)
	return result, err
}

func groupFlags(cmd *cobra.Command, s *api.GroupSettings) {
	f := cmd.Flags()
	optionalSwitch(f, &s.Consume, "consume", "let the group read, as 'gantry group pause' and 'resume' do")
	optionalSwitch(f, &s.Broadcast, "broadcast", "let it read in broadcast mode")
	optionalSwitch(f, &s.Notify, "notify", "tell members when others come and go")
	optionalSwitch(f, &s.SkipConflicts, "skip-conflicts", "skip messages that only another member wants, instead of holding the queue")
	f.Var(optionalNumber(&s.MaxRetries), "max-retries", "how often a failed message is tried again")
	f.Var(optionalNumber(&s.RetryQueues), "retry-queues", "number of queues in its retry topic")
}

func groupListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [TEXT]",
		Aliases: []string{"ls"},
		Short:   "List the groups with their lag, or those whose name contains a text",
		Example: `  gantry group list
  gantry group list billing -o json`,
		Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	limit := limitFlag(cmd, 0)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		query, whenEmpty := searchOf(args, "There are no groups yet. Start a consumer, or create one with: gantry group create NAME")
		groups, err := list[api.GroupSummary](r, "/groups", query, *limit)
		if err == nil {
			showList(r, groups, output.NewTable("NAME", "MEMBERS", "LAG", "OLDEST", "TOPICS", "NOTES"), groupRow, whenEmpty)
		}
		return err
	})
}

func groupRow(g api.GroupSummary) []any {
	const mostTopics = 3
	topics := strings.Join(g.Topics[:min(len(g.Topics), mostTopics)], ",")
	if len(g.Topics) > mostTopics {
		topics += fmt.Sprintf(",+%d", len(g.Topics)-mostTopics)
	}
	notes := []string{output.If(g.Consume, "", "paused"), output.If(g.LightQueues > 0, output.Count(g.LightQueues, "light queue"), "")}
	for _, p := range g.Problems {
		if !slices.Contains(notes, p.Kind) {
			notes = append(notes, p.Kind)
		}
	}
	return []any{g.Name, g.Online, g.Lag, output.Age(g.OldestAt), cmp.Or(topics, output.None), output.JoinNonEmpty(", ", notes...)}
}

// readText says how much a group has committed offsets in.
func readText(g api.GroupSummary) string {
	return output.Count(len(g.Topics), "topic") + output.If(g.LightQueues > 0, " and "+output.Count(g.LightQueues, "light queue"), "")
}

func groupDescribeCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:        "describe NAME",
		SuggestFor: []string{"show", "get", "info", "status", "lag"},
		Short:      "Show a group's settings, members, problems, retries and lag by queue",
		Example:    "  gantry group describe billing",
		Args:       checkArgs, ValidArgsFunction: completeFirst("/groups"),
	}, func(r *remote, args []string) error {
		group, err := get[api.GroupDetail](r, api.GroupPath(args[0]), nil)
		if err == nil {
			r.Show(group, func() { r.printGroup(group) })
			warnPartial(r.Printer, group.Partial)
		}
		return err
	})
}

func (r *remote) printGroup(g api.GroupDetail) {
	fields := output.NewTable()
	fields.AddField("Name", g.Name)
	for _, s := range output.GroupFields(&g.Group) {
		fields.AddField(s.Name, s.Value)
	}
	fields.AddField("Created", output.Stamp(g.CreatedAt, g.CreatedBy))
	fields.AddField("Members", fmt.Sprint(g.Online))
	fields.AddField("Lag", fmt.Sprint(g.Lag)+output.If(g.Lag > 0, " (the oldest is "+output.Age(g.OldestAt)+" old)", ""))
	fields.AddField("Light queues", output.If(g.LightQueues > 0, fmt.Sprint(g.LightQueues, " (those that lag most are below)"), ""))
	fields.AddField("Retries", fmt.Sprint(g.Retries))
	fields.AddField("Dead letters", fmt.Sprint(g.DeadLetters))
	for _, problem := range g.Problems {
		fields.AddField("Problem", problem.Message)
	}
	r.Print(fields)

	members := output.NewTable("MEMBER", "ADDRESS", "LANGUAGE", "MODE", "SUBSCRIPTIONS")
	for _, m := range g.Members {
		var subscriptions []string
		for _, s := range m.Subscriptions {
			filter := cmp.Or(s.Filter, "*")
			if s.FilterType != "TAG" {
				filter = output.JoinNonEmpty(": ", s.FilterType, s.Filter)
			}
			subscriptions = append(subscriptions, fmt.Sprintf("%s (%s)", s.Topic, output.JoinNonEmpty(": ", filter, s.Error)))
		}
		mode := output.If(m.Protocol == "kafka", "kafka", output.If(m.Broadcast, "broadcast", "shared"))
		members.Add(m.ClientID, m.Address, cmp.Or(m.Language, output.None), mode, strings.Join(subscriptions, ", "))
	}
	r.Section(members)
	r.Section(absentTable(g.AbsentSubscriptions))

	queues := r.brokerTable("TOPIC", "BROKER", "QUEUE", "OFFSET", "NEXT OFFSET", "LAG", "OLDEST", "READER", "")
	for _, q := range g.Offsets {
		notes := output.JoinNonEmpty(", ", output.If(q.Locked, "locked", ""), output.If(q.Held != "", "held: "+q.Held, ""))
		queues.Add(q.Topic, q.Broker, q.Queue, q.Offset, q.NextOffset, q.Lag, output.Age(q.OldestAt), cmp.Or(q.Holder, output.None), notes)
	}
	r.Section(queues)
}
