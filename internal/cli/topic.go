package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/human"
)

func topicCommand() *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "topic",
		Aliases: []string{"topics"},
		Short:   "Create, inspect, resize and delete topics",
		Example: `  gantry topic create orders --queues 8 --owner checkout
  gantry topic list`,
	}, topicCreateCommand(), topicListCommand(), topicDescribeCommand(), topicUpdateCommand(), topicResizeCommand(),
		topicPurgeCommand(), topicDeleteCommand(), topicUnknownCommand())
}

func topicCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a topic",
		Example: `  gantry topic create orders --queues 8
  gantry topic create payments --queues 16 --ordered --owner billing --label tier=1 --retention 30d
  gantry topic create audit --broker broker-a --broker broker-b`,
		Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	var topic api.NewTopic
	counts := countFlags(cmd, &topic.WantedCounts, "number of queues on each broker (default 8)")
	brokersFlag(cmd, &topic.Brokers, "place it on this broker; repeat for more (default: all that are active)")
	topicFlags(cmd, &topic.TopicSettings)
	dryRun := dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		if err := counts.resolve(r); err != nil {
			return err
		}
		topic.Name = args[0]
		result, err := r.changeTopic(http.MethodPost, "/topics", *dryRun, topic)
		if err == nil {
			r.Show(result, func() {
				r.SayDone(result.Result, "create", "topic %s with %s", topic.Name, r.layoutText(result.After))
			})
		}
		return err
	})
}

func topicUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a topic's settings",
		Long: `Change the settings that are named, and leave the others. An empty value unsets
one. To change the number of queues, use 'gantry topic resize'.

A shorter retention that drops messages is also judged as a purge, and on a
terminal it asks first.`,
		Example: `  gantry topic update orders --owner checkout --retention 7d
  gantry topic update orders --label tier= --permission r --dry-run`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/topics"),
	}
	var settings api.TopicSettings
	topicFlags(cmd, &settings)
	for _, name := range []string{"queues", "partitions"} {
		cmd.Flags().Var(parsedFlag{"N", func(string) error { return errors.New("use 'gantry topic resize' for that") }}, name, "")
		cmd.Flag(name).Hidden = true
	}
	yes, dryRun := yesFlag(cmd), dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		if reflect.ValueOf(settings).IsZero() {
			return usageError(cmd, errors.New("name a setting to change, such as --owner"))
		}
		query := api.DryRun(*dryRun)
		mayShorten := settings.Retention != nil || settings.Attributes != nil
		if mayShorten && !*yes && !*dryRun && r.interactive() {
			dropped, err := r.confirmUpdate(args[0], settings)
			if err != nil {
				return err
			}
			query = url.Values{"maxDropped": {fmt.Sprint(dropped)}}
		}
		result, err := r.callTopic(http.MethodPatch, api.TopicPath(args[0]), query, settings)
		if err == nil {
			lines := func() []string {
				return output.Differences(output.TopicFields(result.Before), output.TopicFields(result.After))
			}
			r.Show(result, func() { r.SayUpdated(result.Result, "topic "+args[0], lines) })
		}
		return err
	})
}

// confirmUpdate asks before an update that drops messages, and returns how many it has shown.
func (r *remote) confirmUpdate(name string, settings api.TopicSettings) (dropped int64, err error) {
	preview, err := api.Call[api.TopicResult](r.ctx, r.client, http.MethodPatch, api.TopicPath(name), api.DryRun(true), settings)
	if err != nil || preview.Dropped == 0 {
		return 0, err
	}
	r.warnOf(preview)
	return preview.Dropped, r.confirm("Really update topic %s, giving up %s?", name, output.Count(preview.Dropped, "message"))
}

func topicPurgeCommand() *cobra.Command {
	return destructiveCommand("purge", http.MethodPost, "/purge", &cobra.Command{
		Use:   "purge NAME",
		Short: "Drop all of a topic's messages",
		Long: `Drop all the messages in a topic's queues, read or not. The topic stays, with its
delayed and half messages, and offsets go on from where they were.
The policy judges this as a delete.`,
		Example: `  gantry topic purge orders --dry-run
  gantry topic purge %DLQ%billing --yes`,
	})
}

func topicDeleteCommand() *cobra.Command {
	return destructiveCommand("delete", http.MethodDelete, "", &cobra.Command{
		Use:        "delete NAME",
		SuggestFor: []string{"rm", "remove", "drop"},
		Short:      "Delete a topic with its messages and offsets",
		Example: `  gantry topic delete order_topc --dry-run
  gantry topic delete order_topc --yes`,
	})
}

// destructiveCommand completes a command that drops a topic's messages.
func destructiveCommand(verb, method, suffix string, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = checkArgs, completeFirst("/topics")
	yes, dryRun := yesFlag(cmd), dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		name, path := args[0], api.TopicPath(args[0])+suffix
		query := api.DryRun(*dryRun)
		if !*yes && !*dryRun && r.interactive() {
			preview, err := api.Call[api.TopicResult](r.ctx, r.client, method, path, api.DryRun(true), nil)
			if err == nil {
				query, err = r.confirmDryRun(preview.Result, "Really %s topic %s, giving up %s?", verb, name,
					output.Count(preview.Dropped, "message"))
			}
			if err != nil {
				return err
			}
		}
		result, err := r.callTopic(method, path, query, nil)
		if err == nil {
			r.Show(result, func() {
				r.SayDone(result.Result, verb, "topic %s, giving up %s", name, output.Count(result.Dropped, "message"))
			})
		}
		return err
	})
}

// changeTopic asks for a change, and prints the warnings that come with it.
func (r *remote) changeTopic(method, path string, dryRun bool, body any) (api.TopicResult, error) {
	return r.callTopic(method, path, api.DryRun(dryRun), body)
}

func (r *remote) callTopic(method, path string, query url.Values, body any) (api.TopicResult, error) {
	result, err := api.Call[api.TopicResult](r.ctx, r.client, method, path, query, body)
	r.warnOf(result)
	return result, err
}

func (r *remote) warnOf(result api.TopicResult) {
	for _, f := range result.Findings {
		r.Warn(f.String())
	}
	r.Warn(result.Warnings...)
}

// queueCounts is the flags that set a topic's number of queues.
type queueCounts struct {
	wanted     *api.WantedCounts
	partitions *int32
}

func countFlags(cmd *cobra.Command, counts *api.WantedCounts, usage string) *queueCounts {
	c := &queueCounts{wanted: counts}
	cmd.Flags().Var(optionalNumber(&counts.Queues), "queues", usage)
	cmd.Flags().Var(optionalNumber(&c.partitions), "partitions", "Kafka's word for --queues, in a cluster of one broker")
	cmd.Flags().Var(optionalNumber(&counts.ReadQueues), "read-queues", "number that consumers read, if it is to differ")
	return c
}

// resolve turns --partitions into --queues. Kafka counts partitions over all brokers, and --queues counts on each
// broker, so the two mean the same only in a cluster of one broker.
func (c *queueCounts) resolve(r *remote) error {
	if c.partitions == nil {
		return nil
	}
	if c.wanted.Queues != nil {
		return errors.New("give either --queues or --partitions")
	}
	if brokers := len(r.brokers()); brokers > 1 {
		each := max(1, (int(*c.partitions)+brokers-1)/brokers)
		return fmt.Errorf("with several brokers, give the count for each broker: --queues %d on %d brokers makes %d partitions",
			each, brokers, each*brokers)
	}
	c.wanted.Queues = c.partitions
	return nil
}

func topicFlags(cmd *cobra.Command, s *api.TopicSettings) {
	f := cmd.Flags()
	f.Var(optionalText(&s.Owner), "owner", "who answers for the topic")
	f.Var(optionalText(&s.Description), "description", "what it is for")
	f.Var(pairsInto(&s.Labels), "label", "set a label; repeat for more")
	f.Var(optional(&s.Retention, "duration", parseRetention), "retention",
		"how long messages are kept, such as 72h or 30d; 'default' is the cluster's")
	optionalSwitch(f, &s.Ordered, "ordered", "keep each key's order across a resize")
	f.Var(optional(&s.Permission, "rw|r|w|none", human.ParsePermission), "permission", "whether consumers may read and producers write")
	f.Var(pairsInto(&s.Attributes), "attribute", "set an attribute, such as message.type=FIFO; repeat for more")
	completeFlag(cmd, "permission", completeWords("rw", "r", "w", "none"))
}

func parseRetention(text string) (d api.Duration, err error) {
	if text != "default" {
		err = d.UnmarshalText([]byte(text))
	}
	return d, err
}

func topicListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [TEXT]",
		Aliases: []string{"ls"},
		Short:   "List the topics, or those whose name contains a text",
		Example: `  gantry topic list
  gantry topic list DLQ --all
  gantry topic list --all --sort size --limit 10`,
		Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().BoolP("all", "a", false, "also list system, retry and dead-letter topics")
	order := cmd.Flags().String("sort", "name", "the `order`: name, or size or messages with the largest first")
	limit := limitFlag(cmd, 0)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		figure, known := topicOrders[*order]
		if !known {
			return usageError(cmd, fmt.Errorf("--sort takes name, size or messages, not %q", *order))
		}
		query, whenEmpty := searchOf(args, "There are no topics yet. Create one with: gantry topic create NAME --queues 8")
		query.Set("all", fmt.Sprint(*all))
		topics, err := listTopicsBy(r, figure, query, *limit)
		if err == nil {
			showList(r, topics, r.brokerTable("NAME", "BROKERS", "QUEUES", "MESSAGES", "SIZE", "OWNER", "NOTES"), r.topicRow, whenEmpty)
			if figure != nil && *limit > 0 && uint(topics.Total) > *limit {
				r.Note("Showing %d of %d; --limit 0 shows all.", len(topics.Items), topics.Total)
			}
		}
		return err
	})
}

func (r *remote) topicRow(t api.TopicSummary) []any {
	reading, alike := output.PerBroker(&t.Topic, func(p api.Placement) string { return output.Count(p.ReadQueues, "read queue") })
	switch {
	case t.Resize != nil:
		reading = "resizing" + output.If(len(t.Placements) == 1, fmt.Sprint(" from ", max(t.Resize.From.Queues, t.Resize.From.ReadQueues)), "") +
			" to " + layoutText(&t.Topic, false)
	case !slices.ContainsFunc(t.Placements, func(p api.Placement) bool { return p.ReadQueues != p.Queues }):
		reading = ""
	case alike && len(t.Placements) > 1:
		reading += " on each"
	}
	notes := output.JoinNonEmpty(", ",
		output.If(t.Kind != api.KindUser, t.Kind, ""), output.If(t.LikelyTypoOf != "", "likely typo of "+t.LikelyTypoOf, ""), reading,
		output.If(t.Ordered, "ordered", ""), output.If(t.KafkaOnly, "Kafka only", ""), restrictionsText(&t.Topic))
	brokers := output.BrokersOf(&t.Topic)
	if r.namesBrokers() && slices.Equal(brokers, r.brokers()) {
		brokers = []string{"all"}
	}
	return []any{t.Name, strings.Join(brokers, ","), r.queuesCell(t.Placements), t.Messages, topicSize(t.Bytes), cmp.Or(t.Owner, output.None), notes}
}

// queuesCell is like 8 on one broker, 3x8 on three that are alike, and otherwise 8+8+4.
func (r *remote) queuesCell(parts []api.Placement) any {
	var counts []string
	for _, p := range parts {
		counts = append(counts, fmt.Sprint(p.Queues))
	}
	switch {
	case len(parts) == 1 && !r.namesBrokers():
		return parts[0].Queues
	case len(parts) > 1 && len(slices.Compact(slices.Clone(counts))) == 1:
		return fmt.Sprint(len(parts), "x", counts[0])
	}
	return strings.Join(counts, "+")
}

func restrictionsText(t *api.Topic) string {
	restriction := func(p api.Placement) string {
		return map[string]string{"r": "read-only", "w": "write-only", "none": "closed"}[human.FormatPermission(p.Permission&^1)]
	}
	if text, alike := output.PerBroker(t, restriction); alike {
		return text
	}
	var texts []string
	for _, p := range t.Placements {
		texts = append(texts, output.If(restriction(p) != "", restriction(p)+" on "+p.Broker, ""))
	}
	return output.JoinNonEmpty(", ", texts...)
}

func topicDescribeCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:        "describe NAME",
		SuggestFor: []string{"show", "get", "info", "status"},
		Short:      "Show a topic's settings, queues and groups",
		Example:    "  gantry topic describe orders",
		Args:       checkArgs, ValidArgsFunction: completeFirst("/topics"),
	}, func(r *remote, args []string) error {
		topic, err := get[api.TopicDetail](r, api.TopicPath(args[0]), nil)
		if err == nil {
			r.Show(topic, func() { r.printTopic(topic) })
			warnPartial(r.Printer, topic.Partial)
		}
		return err
	})
}

func (r *remote) printTopic(t api.TopicDetail) {
	fields := output.NewTable()
	fields.AddField("Name", t.Name+output.If(t.Kind != api.KindUser, " (a "+t.Kind+output.If(t.Kind == api.KindLight, " queue)", " topic)"), ""))
	fields.AddField("Parents", strings.Join(t.Parents, ", "))
	inherited := t.KeptFor.String() + output.If(len(t.Parents) > 0, " (its parent's)", " (the cluster's)")
	for _, s := range output.TopicFields(&t.Topic) {
		if s.Name != "Brokers" || r.namesBrokers() {
			fields.AddField(s.Name, output.If(s.Name == "Retention" && s.Value == "", inherited, s.Value))
		}
	}
	fields.AddField("Kafka", output.If(t.KafkaOnly, "only its clients can use this name", output.If(t.Kafka, "its clients use it", "")))
	var configs []string
	for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
		configs = append(configs, name+"="+t.Configs[name])
	}
	fields.AddField("Configs", strings.Join(configs, ", "))
	fields.AddField("Created", output.Stamp(t.CreatedAt, t.CreatedBy))
	fields.AddField("Messages", fmt.Sprint(t.Messages))
	fields.AddField("Size", topicSize(t.Bytes))
	fields.AddField("Waiting", output.JoinNonEmpty(", ",
		output.If(t.Timers > 0, output.Count(t.Timers, "delayed message"), ""),
		output.If(t.HalfMessages > 0, output.Count(t.HalfMessages, "half message"), "")))
	if t.Resize != nil {
		fields.AddField("Resize", "started "+output.Stamp(t.Resize.StartedAt, t.Resize.StartedBy)+"; "+waitText(t.ResizeStatus))
	}
	r.Print(fields)

	parts := map[string]api.Placement{}
	for _, p := range t.Placements {
		parts[p.Broker] = p
	}
	queues := r.brokerTable("BROKER", "QUEUE", "MESSAGES", "MIN OFFSET", "NEXT OFFSET", "LAST STORED", "")
	for _, q := range t.QueueStates {
		use := output.If(q.Queue >= parts[q.Broker].Queues, "takes no sends", output.If(q.Queue >= parts[q.Broker].ReadQueues, "not read", ""))
		if q.Partition != nil && r.namesBrokers() {
			use = output.JoinNonEmpty(", ", fmt.Sprint("partition ", *q.Partition), use)
		}
		queues.Add(q.Broker, q.Queue, q.NextOffset-q.MinOffset-q.EmptyOffsets, q.MinOffset, q.NextOffset, output.Time(q.LastStoredAt), use)
	}
	r.Section(queues)

	groups := output.NewTable("GROUP", "UNREAD", "STATE")
	for _, g := range t.Groups {
		groups.Add(g.Group, g.Unread, output.If(g.Broadcast, "broadcasting", output.If(g.Online, "online", "offline")))
	}
	r.Section(groups)
}

func topicUnknownCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "unknown",
		Short: "List the names that clients have looked up in vain",
		Long: `List the names that clients have asked the route of since the node started, and
that no topic has. A consumer's typo shows nowhere else.`,
		Example: "  gantry topic unknown",
		Args:    checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}, func(r *remote, _ []string) error {
		query, whenEmpty := searchOf(nil, "No client has looked up a topic that does not exist.")
		unknown, err := list[api.UnknownTopic](r, "/unknown-topics", query, 0)
		if err != nil {
			return err
		}
		slices.SortStableFunc(unknown.Items, func(a, b api.UnknownTopic) int { return b.LastAt.Compare(a.LastAt) })
		showList(r, unknown, output.NewTable("NAME", "LOOKUPS", "LAST AT", "LAST FROM", "DID YOU MEAN"), func(t api.UnknownTopic) []any {
			return []any{t.Name, t.Lookups, output.Time(t.LastAt), t.LastHost, t.DidYouMean}
		}, whenEmpty)
		return nil
	})
}
