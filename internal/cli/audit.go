package cli

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [SUBJECT]",
		Short: "Show who changed what, and what was refused",
		Long: `Show the changes and refusals, newest first, or only those of one topic or group.

A time is ` + timeForms + `.`,
		Example: `  gantry audit orders
  gantry audit --refused --since 24h
  gantry audit --action topic.delete -o json`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/topics"),
	}
	var (
		refused *bool
		since   *string
	)
	action := cmd.Flags().String("action", "", "only this `action`, such as topic.create, or a kind of them, such as group")
	optionalSwitch(cmd.Flags(), &refused, "refused", "only refusals; --refused=false is only changes")
	cmd.Flags().Var(optional(&since, "time", parseTime), "since", "only from this time on")
	completeFlag(cmd, "action", completeWords("topic", "group", "policy", "setting", "broker", "node", "user", "access"))
	limit := limitFlag(cmd, 50)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		query := url.Values{"subject": args, "action": {*action}}
		if refused != nil {
			query.Set("refused", fmt.Sprint(*refused))
		}
		if since != nil {
			query.Set("since", *since)
		}
		events, err := list[api.Event](r, "/audit", query, *limit)
		if err == nil {
			showList(r, events, output.NewTable("TIME", "ACTION", "SUBJECT", "BY", "DETAILS"), r.eventRow, "The audit log has no such event.")
		}
		return err
	})
}

func (r *remote) eventRow(e api.Event) []any {
	details := output.JoinNonEmpty("; ", append(r.changesIn(e), e.Message)...)
	if e.Refusals > 0 {
		details = "REFUSED" + output.If(e.Refusals > 1, fmt.Sprintf(" %d times since %s", e.Refusals, output.Time(e.FirstAt)), "") + ": " + e.Message
	}
	return []any{output.Time(e.At), e.Action, e.Subject, output.Origin(e.By), details}
}

func (r *remote) changesIn(e api.Event) []string {
	switch {
	case e.After == nil:
	case e.Before == nil && e.After.Topic != nil:
		t := e.After.Topic
		return []string{output.JoinNonEmpty(", ", r.layoutText(t), output.If(t.Owner != "", "owner "+t.Owner, ""))}
	case e.Before == nil:
	case e.After.Topic != nil:
		return output.Differences(output.TopicFields(e.Before.Topic), output.TopicFields(e.After.Topic))
	case e.After.Group != nil:
		return output.Differences(output.GroupFields(e.Before.Group), output.GroupFields(e.After.Group))
	}
	return nil
}
