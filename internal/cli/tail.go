package cli

import (
	"errors"
	"fmt"
	"math"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
)

const tailWaitSeconds = "20"

func tailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tail TOPIC",
		Aliases: []string{"consume"},
		Short:   "Print a topic's latest messages, and new ones as they come",
		Long: `Print a topic's latest messages, and new ones as they come until Ctrl-C. It moves
no group. Each line has the time, QUEUE@OFFSET, the tag, the key and the body;
with -o json, each is an object that has everything. With several brokers the
place is BROKER/QUEUE@OFFSET. Messages come from all queues in the order of
storing. A compressed body is decompressed, and a body that is not UTF-8 is shown
as base64. 'gantry send --input json' loads what -o json prints.

A time is ` + timeForms + `.`,
		Example: `  gantry tail orders
  gantry tail orders --from earliest --no-follow -o json
  gantry tail orders --from latest --count 1 --headers`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/topics"),
	}
	var (
		from   *string
		broker string
		queue  *int32
		t      tail
	)
	last := cmd.Flags().UintP("last", "n", 10, "start `N` messages before the end, up to 1000")
	cmd.Flags().Var(optional(&from, "place", parseTimeOrEnd), "from", "start at earliest, latest, or a time")
	cmd.Flags().Var(optionalNumber(&queue), "queue", "read this queue only")
	brokerFlag(cmd, &broker, "read this broker only")
	cmd.Flags().UintVar(&t.count, "count", 0, "stop after `N` messages")
	cmd.Flags().BoolVar(&t.stopAtEnd, "no-follow", false, "stop at the end of the topic")
	cmd.Flags().BoolVar(&t.headers, "headers", false, "also print ids and headers")
	completeFlag(cmd, "from", completeWords(api.Earliest, api.Latest))
	return remoteCommand(cmd, func(r *remote, args []string) error {
		query := onBroker(broker)
		if t.count == 0 {
			t.count = math.MaxUint
		}
		switch {
		case from != nil && cmd.Flag("last").Changed:
			return usageError(cmd, errors.New("start with either --from or --last"))
		case *last > api.MaxLimit:
			return fmt.Errorf("--last goes back %d messages at most; for more, use --from", api.MaxLimit)
		case from != nil:
			query.Set("from", *from)
		case *last == 0:
			query.Set("from", api.Latest)
		case t.stopAtEnd: // even if a producer keeps moving the end
			t.count = min(t.count, *last)
			fallthrough
		default:
			query.Set("last", fmt.Sprint(*last))
		}
		if queue != nil {
			query.Set("queue", fmt.Sprint(*queue))
		}
		return t.run(r, args[0], query)
	})
}

type tail struct {
	count     uint // still to be printed
	stopAtEnd bool
	headers   bool
}

func (t *tail) run(r *remote, topic string, query url.Values) error {
	for first := true; t.count > 0 && r.WriteError() == nil; first = false {
		query.Set("limit", fmt.Sprint(min(t.count, api.MaxLimit)))
		read, err := get[api.Messages](r, api.TopicPath(topic)+"/messages", query)
		if r.ctx.Err() != nil && !t.stopAtEnd {
			return nil // that is how following ends
		} else if err != nil {
			return err
		}
		for _, m := range read.Items {
			r.ShowLine(exportOf(m), "%s", t.line(m, r.locationText(m.Receipt, m.Position)))
		}
		if len(read.Items) == 0 && first {
			r.Note("%s", output.If(t.stopAtEnd, "There are no such messages.", "Waiting for messages; Ctrl-C stops."))
		}
		t.count -= uint(len(read.Items))
		if !t.stopAtEnd {
			query.Set("wait", tailWaitSeconds)
		} else if len(read.Items) == 0 {
			break
		}
		query.Set("cursor", read.Next)
	}
	return nil
}

func (t *tail) line(m api.Message, place string) string {
	notes := []string{labelsText(m)}
	if t.headers {
		notes = append(notes, labelled("id", m.ID))
		for _, h := range m.Headers {
			notes = append(notes, headerText(h))
		}
	}
	return output.JoinNonEmpty("  ", exactTimeText(m.StoredAt), place, output.JoinNonEmpty(" ", notes...), bodyText(m))
}
