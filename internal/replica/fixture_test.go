package replica

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk/disktest"
	"github.com/gantrymq/gantry/internal/replica/statedb"
	"github.com/gantrymq/gantry/internal/testkit"
)

const testDir = "/group"

var (
	must     = testkit.Must
	wordType = command.Type{Kind: 1, Version: 1}
	wordsKey = []byte("words")
)

// keptPercents are the shares of unsynced data that survive the power losses tried at each disk step.
var keptPercents = testkit.Rounds([]int{0, 50}, []int{0, 50, 100})

func word(text string) []byte { return command.Append(nil, wordType, []byte(text)) }

// A testReplica is a replica whose state is the list of the words committed to it.
type testReplica struct {
	*Replica
	fs *disktest.FS

	mu       sync.Mutex // guards the fields below
	saved    wordList
	replayed int
	unsaved  int64
	onApply  func(word string)
}

type wordList struct {
	Words []string
	End   command.Position
}

func (s wordList) Write(b statedb.Batch) error {
	row, err := json.Marshal(s)
	b.Set(wordsKey, row)
	return err
}

func (wordList) Saved() {}

func (rep *testReplica) Apply(at command.Position, commands []byte, origin Proposal) error {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	// A membership change takes up positions too.
	if at < rep.saved.End {
		return fmt.Errorf("applying at position %d, after a command that ended at %d", at, rep.saved.End)
	}
	rep.saved.End = at + command.Position(len(commands))
	if len(commands) > 0 {
		r := rep.Log().NewReader()
		defer r.Close()
		if stored, err := r.Read(at, len(commands), 0); !bytes.Equal(stored, commands) {
			return fmt.Errorf("applying %q at position %d, where the log has %q (%w)", commands, at, stored, err)
		}
	}
	for len(commands) > 0 {
		t, body, rest, err := command.Cut(commands)
		if err != nil {
			return err
		}
		if t != wordType {
			return t.Unknown()
		}
		if origin == nil {
			rep.replayed++
		}
		if rep.onApply != nil {
			rep.onApply(string(body))
		}
		rep.saved.Words, commands = append(rep.saved.Words, string(body)), rest
	}
	return nil
}

func (rep *testReplica) UnsavedBytes() int64 {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	return rep.unsaved
}

func (rep *testReplica) Capture() Checkpoint {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	rep.unsaved = 0
	return rep.saved
}

func (rep *testReplica) Reload() error {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	rep.saved = wordList{}
	row, err := rep.State().Get(wordsKey)
	if row != nil {
		err = json.Unmarshal(row, &rep.saved)
	}
	return err
}

func (rep *testReplica) whenApplying(f func(word string)) {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	rep.onApply = f
}

func (rep *testReplica) words() []string {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	return slices.Clone(rep.saved.Words)
}

// salvageWords turns each stretch of damage into a word of question marks.
func salvageWords(e DamagedEntry) (lost Salvaged, _ error) {
	for rest := e.Payload; len(rest) > 0; {
		_, _, after, err := command.Cut(rest)
		if err != nil {
			size := command.DamagedBytes(rest)
			copy(rest, word(strings.Repeat("?", size-command.HeaderBytes)))
			after = rest[size:]
			lost.Messages++
		}
		rest = after
	}
	return lost, nil
}

func openSoleVoter(fs *disktest.FS, async bool) (*testReplica, error) {
	return openReplica(fs, 7, async, Peers{})
}

func openReplica(fs *disktest.FS, id uint64, async bool, peers Peers) (*testReplica, error) {
	g, err := Open(Config{
		FS: fs, Dir: testDir, NodeID: id, SegmentBytes: 200, CacheBytes: 1 << 20, Async: async, Peers: peers, Logger: slog.New(slog.DiscardHandler),
		Salvage: salvageWords,
	})
	if err != nil {
		return nil, err
	}
	rep := &testReplica{Replica: g, fs: fs}
	err = g.Load(rep.Reload)
	if err == nil {
		err = g.Start(rep)
	}
	if err != nil {
		_ = g.Close()
		return nil, err
	}
	return rep, nil
}

func newTestReplica(t *testing.T, async bool) *testReplica {
	t.Helper()
	fs := disktest.New()
	must(t, Create(fs, testDir))
	rep, err := openSoleVoter(fs, async)
	must(t, err)
	return rep
}

// recovered opens and closes the testReplica that is on a disk.
func recovered(t *testing.T, fs *disktest.FS) *testReplica {
	t.Helper()
	rep, err := openSoleVoter(fs, false)
	must(t, err)
	must(t, rep.Close())
	return rep
}

func (rep *testReplica) add(t *testing.T, words string) {
	t.Helper()
	for text := range strings.FieldsSeq(words) {
		must(t, rep.Commit(word(text)))
	}
}

func (rep *testReplica) want(t *testing.T, words string) {
	t.Helper()
	if got := strings.Join(rep.words(), " "); got != words {
		t.Fatalf("the replica has %q, want %q", got, words)
	}
}

func isSegment(path string) bool { return strings.HasPrefix(path, testDir+"/log/") }
