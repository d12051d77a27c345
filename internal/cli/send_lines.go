package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
)

// A lineInput is a stream that has a message on each line.
type lineInput struct {
	io.Reader
	maxLineBytes int
	isBlank      func(line []byte) bool
	ifEmpty      string // what to tell a user whose input has no message
}

// bodyLines is an input whose every line is a body, even if it has only spaces.
func bodyLines(in io.Reader) lineInput {
	return lineInput{
		Reader: in, maxLineBytes: maxBodyBytes, ifEmpty: "give a body, or lines on standard input",
		isBlank: func(line []byte) bool { return len(line) == 0 },
	}
}

// eachLine visits the lines that are not blank, and stops at the first error. It returns how many it visited without
// one, and the number of the line at which it stopped.
func (r *remote) eachLine(in lineInput, visit func(line []byte) error) (visited, number int, _ error) {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, in.maxLineBytes)
	for number = 1; ; number++ {
		more, err := readInterruptibly(r.ctx, func() (bool, error) { return lines.Scan(), lines.Err() })
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return visited, number, badFileError{fmt.Errorf("line %d has more than %d bytes, which no node accepts", number, in.maxLineBytes)}
		case err != nil: // the scanner may still return the part of a line that it has
			return visited, number, fmt.Errorf("line %d: %w", number, err)
		case !more:
			return visited, number, nil
		case in.isBlank(lines.Bytes()):
			continue
		}
		if err := visit(lines.Bytes()); err != nil {
			return visited, number, fmt.Errorf("line %d: %w", number, err)
		}
		visited++
	}
}

// sendLines sends one line at a time, so the lines that are stored are always the first ones.
func (r *remote) sendLines(in lineInput, send func(line []byte) error) error {
	sent, number, err := r.eachLine(in, send)
	switch {
	case err != nil && sent > 0:
		return partialSendError{cause: err, sent: sent, failedLine: number}
	case err == nil && sent == 0:
		return errors.New("nothing was sent: " + in.ifEmpty)
	}
	return err
}

// noteIfTerminal tells a user why the command waits.
func (r *remote) noteIfTerminal(in io.Reader) {
	if isTerminal(in) {
		r.Note("Each line is a message; Ctrl-D ends.")
	}
}

// A partialSendError means that a send failed after it had stored some lines, so repeating it would store those twice.
type partialSendError struct {
	cause            error
	sent, failedLine int
}

func (e partialSendError) Error() string { return e.cause.Error() + "\n" + e.summary() }

func (e partialSendError) summary() string {
	stored := "Line 1 was stored"
	if e.failedLine > 2 {
		stored = fmt.Sprintf("Lines 1 to %d were stored, as %s", e.failedLine-1, output.Count(e.sent, "message"))
	}
	answer, answered := errors.AsType[*api.Error](e.cause)
	if errors.As(e.cause, new(*api.UnknownOutcomeError)) || answered && answer.Code == api.CodeFailed {
		return fmt.Sprintf("%s. Line %d may have been stored, and no later line was.", stored, e.failedLine)
	}
	return fmt.Sprintf("%s. Nothing from line %d on was stored, so send the rest from that line.", stored, e.failedLine)
}
