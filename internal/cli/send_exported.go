package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/message"
)

// maxExportedLineBytes has room for a body whose every byte is escaped, as in \u0000.
const maxExportedLineBytes = 6*maxBodyBytes + 1<<20

// exportOf returns a message as it is printed on a line of JSON. A tombstone gets an explicit "body": null, so that
// it differs from a line whose body was left out by mistake.
func exportOf(m api.Message) any {
	if m.Body != nil || m.BodyBase64 != nil {
		return m
	}
	return struct {
		api.Message
		Body *string `json:"body"`
	}{Message: m}
}

// sendExported sends the lines that "gantry tail -o json" printed, in order, and stops at the first that fails. The
// flags of the command are in common.
func (r *remote) sendExported(topic string, common api.NewMessage, path string, sameQueues bool) error {
	withMessage := func(use func(api.NewMessage) error) func([]byte) error {
		return func(line []byte) error {
			exported, err := parseExported(line, sameQueues)
			if err != nil {
				return badFileError{err}
			}
			m := resendable(exported, common)
			if sameQueues {
				m.Broker, m.Queue = cmp.Or(m.Broker, exported.Broker), &exported.Queue
			}
			return use(m)
		}
	}
	return r.withInput(cmp.Or(path, "-"), func(in io.Reader) error {
		if err := r.checkExportedFile(in, withMessage(func(api.NewMessage) error { return nil })); err != nil {
			return err
		}
		r.noteIfTerminal(in)
		return r.sendLines(exportedLines(in), withMessage(func(m api.NewMessage) error { return r.send(topic, m) }))
	})
}

// exportedLines honours a byte order mark, which Windows PowerShell writes when it redirects output.
func exportedLines(in io.Reader) lineInput {
	text := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	return lineInput{
		Reader: text, maxLineBytes: maxExportedLineBytes, ifEmpty: "the input is empty",
		isBlank: func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 },
	}
}

// checkExportedFile checks every line of an input that can be read twice, so that a bad line leaves nothing half loaded.
func (r *remote) checkExportedFile(in io.Reader, check func(line []byte) error) error {
	file, ok := in.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if _, _, err := r.eachLine(exportedLines(io.NewSectionReader(file, start, info.Size()-start)), check); err != nil {
		return fmt.Errorf("%w\nNothing was sent", err)
	}
	return nil
}

// An exportedLine tells a field that is absent from one that is null or zero.
type exportedLine struct {
	api.Message
	Body  json.RawMessage `json:"body"`
	Queue json.RawMessage `json:"queue"`

	// A copy takes none of these, so it does not matter how another tool has rewritten their numbers and times.
	Offset     json.RawMessage `json:"offset"`
	Position   json.RawMessage `json:"position"`
	Failures   json.RawMessage `json:"failures"`
	Flag       json.RawMessage `json:"flag"`
	StoredAt   json.RawMessage `json:"storedAt"`
	ProducedAt json.RawMessage `json:"producedAt"`
	Waiting    json.RawMessage `json:"waiting"`
}

// parseExported is strict, so that a file of other JSON is not sent as empty messages or as tombstones.
func parseExported(line []byte, needsQueue bool) (m api.Message, _ error) {
	parsed, err := decodeExported(line)
	if err != nil {
		return m, err
	}
	m = parsed.Message
	if parsed.Body != nil && json.Unmarshal(parsed.Body, &m.Body) != nil {
		return m, errors.New("its body is not a string; to send JSON as the body, put it in a string")
	}
	switch {
	case m.Body != nil && m.BodyBase64 != nil:
		return m, errors.New("it has both body and bodyBase64")
	case m.Key != nil && m.KeyBase64 != nil:
		return m, errors.New("it has both key and keyBase64")
	case parsed.Body == nil && m.BodyBase64 == nil:
		return m, errors.New(`it has neither body nor bodyBase64; for a tombstone, write "body": null`)
	case m.Compression != "":
		return m, fmt.Errorf("its body is still compressed with %s: %s", m.Compression, m.BodyError)
	case needsQueue && (parsed.Queue == nil || string(parsed.Queue) == "null"):
		return m, errors.New("it has no queue, which --same-queues needs")
	case needsQueue && json.Unmarshal(parsed.Queue, &m.Queue) != nil:
		return m, fmt.Errorf("its queue is %.40s; write it as a plain whole number, such as 3", parsed.Queue)
	}
	return m, checkExportedHeaders(m.Headers)
}

// checkExportedHeaders finds what the node would refuse, before any line of a file is sent.
func checkExportedHeaders(headers []api.Header) error {
	for i, h := range headers {
		switch {
		case h.Name == "" && len(h.NameBase64) == 0:
			return fmt.Errorf("its header %d has no name", i+1)
		case (h.Value == nil) == (h.ValueBase64 == nil) && !message.IsReservedHeader(h.Name):
			return fmt.Errorf("its header %.80q needs either a value or a valueBase64", h.Name)
		}
	}
	return nil
}

func decodeExported(line []byte) (parsed exportedLine, _ error) {
	if !utf8.Valid(line) {
		return parsed, errors.New("it is not UTF-8; binary data goes in bodyBase64, keyBase64 or valueBase64")
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&parsed)
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")):
		return parsed, errors.New("it starts an array; put each message on its own line, as jq -c '.[]' does")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return parsed, errors.New("it ends in the middle of a message; put each message whole on one line, as jq -c does")
	case mistyped != nil && mistyped.Field != "":
		name := mistyped.Field[strings.LastIndex(mistyped.Field, ".")+1:]
		return parsed, fmt.Errorf("its field %q cannot be a JSON %s; see what 'gantry tail -o json' prints", name, mistyped.Value)
	case err != nil:
		return parsed, fmt.Errorf("it is not a message as 'gantry tail -o json' prints it: %w", err)
	case len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0:
		return parsed, errors.New("there is more after the message; put each message on its own line")
	}
	return parsed, nil
}

// resendable returns a request for a copy of a message. The copy lacks the headers that are reserved for the broker
// and its clients, such as a delay that has passed.
func resendable(exported api.Message, m api.NewMessage) api.NewMessage {
	if body := api.Bytes(exported.Body, exported.BodyBase64); body != nil {
		m = withBody(m, body)
	} else {
		m.Tombstone = true
	}
	if key := api.Bytes(exported.Key, exported.KeyBase64); len(key) > 0 && utf8.Valid(key) {
		m.Key = string(key)
	} else {
		m.KeyBase64 = key
	}
	m.Tag = exported.Tag
	own := slices.DeleteFunc(exported.Headers, func(h api.Header) bool { return message.IsReservedHeader(h.Name) })
	m.Headers = append(own, m.Headers...)
	return m
}

// warnIfExported returns send with a warning for a user who pipes in an export and forgets --input json.
func (r *remote) warnIfExported(send func([]byte) error) func([]byte) error {
	first := true
	return func(line []byte) error {
		if first {
			if parsed, err := decodeExported(line); err == nil && parsed.StoredAt != nil {
				r.Warn("each line is sent whole as a body; to load what 'gantry tail -o json' printed, add --input json")
			}
		}
		first = false
		return send(line)
	}
}
