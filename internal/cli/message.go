package cli

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/human"
)

func messageCommand() *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "message",
		Aliases: []string{"messages"},
		Short:   "Find a message, and see what each group has made of it",
		Example: `  gantry message find orders --key 1042
  gantry message show A48E335BEEC6195E23E8BCC8FB844336`,
	}, messageFindCommand(), messageShowCommand())
}

func messageFindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "find [TOPIC]",
		SuggestFor: []string{"search", "query", "list", "ls"},
		Short:      "Find messages by key, id, tag, text or time",
		Long: `Find the messages with a key or a unique id, newest first, including delayed and
half messages that still wait. Without a topic it looks in all, and so also finds
retries and dead letters. By tag, text or time alone it goes through a topic's
messages, oldest first unless --newest-first is given.

Each line has the time, the topic, QUEUE@OFFSET, the id, the tag, the key and the
body; with -o json, each is an object that has everything. With several brokers
the place is BROKER/QUEUE@OFFSET.

A time is ` + timeForms + `.`,
		Example: `  gantry message find orders --key 1042 --since 24h
  gantry message find orders --tag paid --text "invoice 1042" --newest-first
  gantry message find --id A48E335BEEC6195E23E8BCC8FB844336
  gantry message find orders --since "2030-01-31 09:00" --until "2030-01-31 09:05" --limit 0 -o json`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/topics"),
	}
	var key, id, tag, text, since, until *string
	cmd.Flags().VarP(optional(&key, "key", parseNonEmpty), "key", "k", "only messages with this key")
	cmd.Flags().Var(optional(&id, "id", parseNonEmpty), "id", "only messages with this unique id")
	cmd.Flags().Var(optional(&tag, "tag", parseNonEmpty), "tag", "only messages with this tag")
	cmd.Flags().Var(optional(&text, "text", parseNonEmpty), "text", "only messages whose body contains this, ignoring ASCII case")
	cmd.Flags().Var(optional(&since, "time", parseTime), "since", "only those stored from this time on")
	cmd.Flags().Var(optional(&until, "time", parseTime), "until", "only those stored up to this time")
	newestFirst := cmd.Flags().Bool("newest-first", false, "go through the topic from its end")
	var broker string
	brokerFlag(cmd, &broker, "look on this broker only")
	limit := limitFlag(cmd, 50)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		query := onBroker(broker)
		query["topic"] = args
		for name, value := range map[string]*string{"key": key, "id": id, "tag": tag, "text": text, "since": since, "until": until} {
			if value != nil {
				query.Set(name, *value)
			}
		}
		if *newestFirst {
			query.Set("newestFirst", "true")
		}
		switch {
		case key != nil && id != nil:
			return usageError(cmd, errors.New("give either --key or --id"))
		case key == nil && id == nil && (len(args) == 0 || cmp.Or(tag, text, since, until) == nil && !*newestFirst):
			return usageError(cmd, errors.New("give --key, --id, or a topic with --tag, --text, --since, --until or --newest-first"))
		}
		return r.find(query, *limit)
	})
}

// parseNonEmpty refuses an empty value, which would widen a search to everything.
func parseNonEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

func (r *remote) sayMessage(m api.Message) {
	r.ShowLine(exportOf(m), "%s", output.JoinNonEmpty("  ", exactTimeText(m.StoredAt), m.Topic, r.locationText(m.Receipt, m.Position),
		output.JoinNonEmpty(" ", labelled("id", m.ID), labelsText(m)), bodyText(m)))
}

// find goes on past the pages that are partial, so it ends only with the limit or the messages.
func (r *remote) find(query url.Values, limit uint) error {
	if limit == 0 {
		limit = math.MaxUint
	}
	for shown := uint(0); r.WriteError() == nil; {
		query.Set("limit", fmt.Sprint(min(limit-shown, api.MaxLimit)))
		found, err := get[api.Found](r, "/messages", query)
		if err != nil {
			return err
		}
		for _, m := range found.Items {
			r.sayMessage(m)
		}
		shown += uint(len(found.Items))
		switch {
		case found.Next == "" && shown == 0:
			r.Note("There are no such messages.")
			return nil
		case found.Next == "":
			return nil
		case shown == limit:
			r.Note("Showing %d; --limit 0 shows all.", shown)
			return nil
		}
		query.Set("cursor", found.Next)
	}
	return nil
}

func messageShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "show [ID|TOPIC]",
		SuggestFor: []string{"describe", "get", "info", "status"},
		Short:      "Show a message whole, with its state in each group",
		Long: `Show a message whole, what it is waiting for, and its state in each group. Name it
by the unique id or the offset id that a client printed, by its topic with --queue
and --offset, or by its --position in the log.

A retried message keeps its id. That names the first message that has it, and the
retries and dead letters are listed as its copies.`,
		Example: `  gantry message show A48E335BEEC6195E23E8BCC8FB844336
  gantry message show orders --queue 5 --offset 0
  gantry message show --position 4711 -o json`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/topics"),
	}
	var (
		queue            *int32
		offset, position *int64
		broker           string
	)
	cmd.Flags().Var(optionalNumber(&queue), "queue", "the topic's queue that it is in")
	cmd.Flags().Var(optionalNumber(&offset), "offset", "its offset in that queue")
	cmd.Flags().Var(optionalNumber(&position), "position", "its position in the log, which even a waiting message has")
	brokerFlag(cmd, &broker, "the broker of that queue or position, if there are several")
	return remoteCommand(cmd, func(r *remote, args []string) error {
		var path string
		switch named, inQueue := len(args) > 0 && args[0] != "", queue != nil || offset != nil; {
		case position != nil && len(args) == 0 && !inQueue:
			path = api.PositionPath(*position)
		case position == nil && named && !inQueue && broker != "":
			return usageError(cmd, errors.New("an id is looked for on every broker; --broker goes with --queue or --position"))
		case position == nil && named && !inQueue:
			path = api.MessagePath(args[0])
		case position == nil && named && queue != nil && offset != nil:
			path = api.OffsetPath(args[0], *queue, *offset)
		default:
			return usageError(cmd, errors.New("give an id, or a topic with both --queue and --offset, or --position"))
		}
		m, err := get[api.MessageDetail](r, path, onBroker(broker))
		if err == nil {
			r.Show(m, func() { r.printMessage(m) })
		}
		return err
	})
}

func (r *remote) printMessage(m api.MessageDetail) {
	fields := output.NewTable()
	fields.AddField("Id", m.ID)
	fields.AddField("Topic", m.Topic)
	fields.AddField("Broker", r.ifNamesBrokers(m.Broker))
	fields.AddField("Queue", fmt.Sprint(m.Queue))
	fields.AddField("Offset", output.If(m.Waiting == nil, fmt.Sprint(m.Offset), ""))
	fields.AddField("Position", fmt.Sprint(m.Position))
	fields.AddField("Waiting", waitingText(m.Waiting))
	fields.AddField("Stored", exactTimeText(m.StoredAt))
	fields.AddField("Produced", output.JoinNonEmpty(" ", exactTimeText(m.ProducedAt), output.If(m.Producer != "", "from "+m.Producer, "")))
	fields.AddField("Failures", output.If(m.Failures != 0, fmt.Sprint(m.Failures), ""))
	fields.AddField("Tag", m.Tag)
	fields.AddField("Key", textOf(m.Key, m.KeyBase64))
	fields.AddField("Flag", output.If(m.Flag != 0, fmt.Sprint(m.Flag), ""))
	for _, h := range m.Headers {
		fields.AddField("Header", headerText(h))
	}
	r.Print(fields)

	groups := output.NewTable("GROUP", "STATE", "FAILURES", "")
	for _, g := range m.Groups {
		notes := output.JoinNonEmpty(", ", output.If(g.RetryAt.IsZero(), "", "next try at "+output.Time(g.RetryAt)),
			output.If(g.Online, "", "offline"))
		groups.Add(g.Group, g.State, g.Failures, notes)
	}
	r.Section(groups)

	copies := output.NewTable("COPY IN", "AT", "STORED", "FAILURES")
	for _, c := range m.Copies {
		copies.Add(c.Topic, r.locationText(c.Receipt, c.Position), exactTimeText(c.StoredAt), c.Failures)
	}
	r.Section(copies)
	if m.TotalCopies > len(m.Copies) {
		r.Note("Showing the newest %d of %d copies; 'gantry message find --id' lists all.", len(m.Copies), m.TotalCopies)
	}
	// Indented, so that no line of a body can pass for one of the fields above.
	r.Write("\nBody:\n  " + strings.ReplaceAll(human.EscapeLines(strings.TrimSuffix(bodyText(m.Message), "\n")), "\n", "\n  ") + "\n")
}

func exactTimeText(at time.Time) string {
	return output.If(at.IsZero(), "", at.Local().Format(time.DateTime+".000"))
}

// locationText says where a message is, with all that 'gantry message show' needs beside the topic.
func (r *remote) locationText(m api.Receipt, position int64) string {
	if m.Waiting != nil {
		return fmt.Sprintf("%sposition %d (waits %s)", r.ifNamesBrokers(m.Broker+" "), position, waitingText(m.Waiting))
	}
	return fmt.Sprintf("%s%d@%d", r.ifNamesBrokers(m.Broker+"/"), m.Queue, m.Offset)
}

func waitingText(w *api.Waiting) string {
	switch {
	case w == nil:
		return ""
	case w.For == api.ForDecision && w.Checks != nil:
		return fmt.Sprintf("for its transaction: %s so far, the next at %s", output.Count(*w.Checks, "check"), output.Time(w.Until))
	}
	return "until " + output.Time(w.Until)
}

func labelled(name, value string) string { return output.If(value != "", name+"="+value, "") }

func labelsText(m api.Message) string {
	return output.JoinNonEmpty(" ", labelled("tag", m.Tag), labelled("key", textOf(m.Key, m.KeyBase64)))
}

func headerText(h api.Header) string {
	return textOf(&h.Name, h.NameBase64) + "=" + textOf(h.Value, h.ValueBase64)
}

func bodyText(m api.Message) string {
	if m.Compression != "" {
		return fmt.Sprintf("(%s of %s; %s)", output.Count(len(api.Bytes(m.Body, m.BodyBase64)), "byte"), m.Compression, m.BodyError)
	}
	return textOf(m.Body, m.BodyBase64)
}

func textOf(text *string, binary []byte) string {
	if binary != nil {
		return "base64:" + base64.StdEncoding.EncodeToString(binary)
	}
	return string(api.Bytes(text, nil))
}
