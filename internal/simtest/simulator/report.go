package simulator

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gantrymq/gantry/internal/simtest/history"
)

// A roundLog is what a round leaves behind: the lines of the nodes and the simulator, and the history. It is safe
// for concurrent use, also from outside the round's bubble.
type roundLog struct {
	mu    sync.Mutex
	lines bytes.Buffer
	seen  *history.History
}

func (l *roundLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(line)
}

func (l *roundLog) attach(seen *history.History) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = seen
}

// keep writes a failure, the plan, the log and the history to a new file in dir, and returns its path.
func (r *round) keep(dir string, failure error) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, fmt.Sprintf("seed-%d-*.txt", r.seed))
	if err != nil {
		return "", err
	}
	l, w := &r.log, bufio.NewWriter(file)
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err = fmt.Fprintf(w, "%v\n\n%v\n\n%s\n", r.roundPlan, failure, l.lines.Bytes())
	if l.seen != nil {
		err = errors.Join(err, l.seen.Print(w))
	}
	return file.Name(), errors.Join(err, w.Flush(), file.Close())
}
