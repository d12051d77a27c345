package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/flagvalue"
)

// maxBodyBytes is above what any node takes.
const maxBodyBytes = 16 << 20

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "send TOPIC [BODY]",
		Aliases: []string{"produce"},
		Short:   "Send messages to a topic",
		Long: `Send a message to a topic that exists. With neither a body nor --file, each line
of standard input that is not empty is a message.

A key picks the queue. With --partitioner rocketmq it does so as RocketMQ's
SelectMessageQueueByHash does for a string, and with --partitioner kafka as Kafka's
Java producer does, by murmur2. The default is rocketmq, except for a topic whose
name only Kafka clients can use, such as orders.v1.

With --input json, each line of standard input or of --file is a message as
'gantry tail -o json' prints it, and is sent with its key, tag, headers and body.

If a line fails after others were stored, the command says which lines were stored,
and exits with 7.`,
		Example: `  gantry send orders '{"id": 1042}' --key 1042 --tag paid --header source=cli
  gantry send reminders pay-1042 --delay 30m
  gantry send orders --file order.bin
  gantry send orders < orders.jsonl
  gantry send orders paid --key 1042 --partitioner kafka
  gantry send orders --input json --file exported.jsonl`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/topics"),
	}
	var m api.NewMessage
	cmd.Flags().StringVarP(&m.Key, "key", "k", "", "the message's `key`")
	cmd.Flags().Var(flagvalue.Choice(&m.Partitioner, "rocketmq", "kafka"), "partitioner", "whose clients to agree with about a key's queue")
	completeFlag(cmd, "partitioner", completeWords("rocketmq", "kafka"))
	cmd.Flags().StringVarP(&m.Tag, "tag", "t", "", "the `tag` that consumers filter by")
	cmd.Flags().VarP(pairs(func(name, value string) error {
		h := api.Header{Name: name}
		h.Value, h.ValueBase64 = api.Text([]byte(value))
		m.Headers = append(m.Headers, h)
		return nil
	}), "header", "H", "add a header; repeat for more")
	cmd.Flags().Var(optionalNumber(&m.Queue), "queue", "send to this queue (default: by the key, or any)")
	brokerFlag(cmd, &m.Broker, "send to this broker; on a topic that has several, --queue needs it")
	cmd.Flags().Var(flagvalue.Duration((*time.Duration)(&m.Delay)), "delay", "keep it from consumers this long, such as 30s or 2h")
	file := cmd.Flags().StringP("file", "f", "", "send a whole `file` as one message; - is standard input")
	input := "text"
	cmd.Flags().Var(flagvalue.Choice(&input, "text", "json"), "input", "what a line is: a body, or a message from 'gantry tail -o json'")
	completeFlag(cmd, "input", completeWords("text", "json"))
	sameQueues := cmd.Flags().Bool("same-queues", false, "with --input json, send each message to the broker and queue that it came from")
	return remoteCommand(cmd, func(r *remote, args []string) error {
		send := func(body []byte) error { return r.send(args[0], withBody(m, body)) }
		switch {
		case m.Partitioner != "" && (m.Queue != nil || *sameQueues):
			return usageError(cmd, errors.New("--partitioner has nothing to pick when the queue is given"))
		case *sameQueues && (input != "json" || m.Queue != nil):
			return usageError(cmd, errors.New("--same-queues needs --input json, and cannot go with --queue"))
		case input == "json" && (len(args) > 1 || m.Key != "" || m.Tag != ""):
			return usageError(cmd, errors.New("with --input json, the body, the key and the tag come from each line"))
		case input == "json":
			return r.sendExported(args[0], m, *file, *sameQueues)
		case m.Partitioner != "" && m.Key == "":
			return usageError(cmd, errors.New("--partitioner needs a --key"))
		case !utf8.ValidString(m.Key) || !utf8.ValidString(m.Tag):
			return errors.New("a key and a tag must be UTF-8 text")
		case len(args) > 1 && *file != "":
			return usageError(cmd, errors.New("give either a body or --file"))
		case len(args) > 1:
			return send([]byte(args[1]))
		case *file != "":
			return r.withInput(*file, func(in io.Reader) error { return r.sendFile(*file, in, send) })
		}
		r.noteIfTerminal(r.stdin)
		return r.sendLines(bodyLines(r.stdin), r.warnIfExported(send))
	})
}

func withBody(m api.NewMessage, body []byte) api.NewMessage {
	// As JSON text, a body of control characters would grow sixfold.
	m.BodyBase64 = body
	if len(body) == 0 {
		m.Body = new("")
	}
	return m
}

func (r *remote) send(topic string, m api.NewMessage) error {
	receipt, err := api.Call[api.Receipt](r.ctx, r.client, http.MethodPost, api.TopicPath(topic)+"/messages", nil, m)
	if unknown, ok := errors.AsType[*api.UnknownOutcomeError](err); ok {
		unknown.CheckWith = "gantry tail " + topic // the audit log has no sends
	}
	if err == nil {
		place := output.If(receipt.Waiting == nil, fmt.Sprint("offset ", receipt.Offset), "waiting "+waitingText(receipt.Waiting))
		r.ShowLine(receipt, "Sent to %s, queue %d, %s, with id %s", topic+r.ifNamesBrokers(" on "+receipt.Broker), receipt.Queue, place, receipt.ID)
	}
	return err
}

// withInput calls read with a file, or for "-" with standard input.
func (r *remote) withInput(path string, read func(io.Reader) error) error {
	if path == "-" {
		return read(r.stdin)
	}
	f, err := os.Open(path)
	if err != nil {
		return badFileError{err}
	}
	defer func() { _ = f.Close() }() // it is only read
	return read(f)
}

func (r *remote) sendFile(path string, in io.Reader, send func([]byte) error) error {
	body, err := readInterruptibly(r.ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(in, maxBodyBytes+1)) })
	if err != nil {
		return err
	}
	if len(body) > maxBodyBytes {
		return badFileError{fmt.Errorf("%s has more than %d bytes, which no node accepts", path, maxBodyBytes)}
	}
	return send(body)
}
