package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/disk"
)

// The vote file is one command, for the sake of its version and checksum, with
// the body
//
//	uvarint term | uvarint node voted for | uvarint an index that is committed, left out if 0
//
// It is kept outside the log, where truncating a deposed leader's entries would remove it too.
const voteFile = "vote"

var voteType = command.Type{Kind: 'V', Version: 1}

type vote struct {
	Term, For, Commit uint64
}

// errVoteLost is in the error for a vote that is damaged.
var errVoteLost = errors.New("the vote is lost")

func readVote(fsys disk.FS, dir string) (vote, error) {
	path := filepath.Join(dir, voteFile)
	data, err := disk.ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return vote{Term: initialTerm}, nil
	}
	if err != nil && !errors.Is(err, syscall.EIO) {
		return vote{}, err
	}
	t, body, _, err := command.Cut(data)
	if err != nil {
		return vote{}, fmt.Errorf("damage in %s at byte 0: %w, so %w", path, err, errVoteLost)
	}
	d := command.NewDecoder(body)
	v := vote{Term: d.Uint(), For: d.Uint()}
	if d.More() {
		v.Commit = d.Uint()
	}
	if t != voteType || d.Finish() != nil {
		return vote{}, fmt.Errorf("%s: %w", path, t.Unknown())
	}
	return v, nil
}

func writeVote(fsys disk.FS, dir string, v vote) error {
	body := binary.AppendUvarint(binary.AppendUvarint(nil, v.Term), v.For)
	if v.Commit != 0 {
		body = binary.AppendUvarint(body, v.Commit)
	}
	return disk.WriteFile(fsys, filepath.Join(dir, voteFile), command.Append(nil, voteType, body))
}
