package server

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// Floor launches the floor server.
type Floor struct{ binary string }

var floorBanner = regexp.MustCompile(`listening on (\S+) and for Kafka on (\S+)\n`)

// Prepare implements [Launcher].
func (f *Floor) Prepare(ctx context.Context, root, bin string) (string, error) {
	f.binary = filepath.Join(bin, "floor")
	if _, err := output(ctx, root, "go", "build", "-o", f.binary, "./bench/cmd/floor"); err != nil {
		return "", err
	}
	return output(ctx, root, "go", "env", "GOVERSION")
}

// Launch implements [Launcher].
func (f *Floor) Launch(ctx context.Context, s *Server) error {
	p, err := s.spawn("floor", exec.Command(f.binary,
		"-log", filepath.Join(s.Dir, "log"), "-sync="+strconv.FormatBool(s.Flush == Sync)))
	if err != nil {
		return err
	}
	banner, err := p.awaitOutput(ctx, time.Millisecond, floorBanner)
	if err != nil {
		return err
	}
	s.Broker, s.Kafka = banner[1], banner[2]
	return nil
}
