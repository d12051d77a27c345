package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

var errDeclined = errors.New("nothing was changed")

// A printer is how a command talks to its user: results on standard output, and
// all else on standard error. Whatever it prints is made harmless first.
type printer struct {
	Streams
	json   bool  // -o json
	failed error // the first failure to write a result
}

// show prints an answer as JSON if that was asked for, and otherwise calls text.
func (p *printer) show(answer any, text func()) {
	if p.json {
		p.printJSON(answer)
	} else {
		text()
	}
}

func (p *printer) printJSON(v any) { p.encode(v, "  ") }

func (p *printer) encode(v any, indent string) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	p.failed = cmp.Or(p.failed, encoder.Encode(v))
	p.write(harmlessJSON(text.String()))
}

func (p *printer) write(text string) {
	_, err := io.WriteString(p.Out, text)
	p.failed = cmp.Or(p.failed, err)
}

// say prints one line of a result.
func (p *printer) say(format string, args ...any) {
	p.write(harmless(fmt.Sprintf(format, args...)) + "\n")
}

// note prints one line that is not part of the result.
func (p *printer) note(format string, args ...any) {
	_, _ = fmt.Fprintln(p.Err, harmless(fmt.Sprintf(format, args...))) // there is nowhere left to report that
}

func (p *printer) warn(warnings ...string) {
	for _, w := range warnings {
		p.note("warning: %s", w)
	}
}

// interactive reports whether there is a person to answer questions.
func (p *printer) interactive() bool { return isTerminal(p.In) && isTerminal(p.Err) }

func isTerminal(stream any) bool {
	f, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}

// confirm asks a question, and returns an error unless the answer is yes.
func (r *remote) confirm(format string, args ...any) error {
	_, _ = fmt.Fprint(r.Err, harmless(fmt.Sprintf(format, args...)), " [y/N] ")
	// A read cannot be interrupted, so after Ctrl-C this one ends with the process.
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(r.In).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-r.ctx.Done():
		r.note("")
	}
	return errDeclined
}
