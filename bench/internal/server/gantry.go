package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/internal/api"
)

// Gantry launches the Gantry of this checkout, with its default settings.
type Gantry struct {
	Binary    string // if set, it is launched instead
	Profiling bool   // allows [Server.CPUProfile]

	binary string
}

var (
	gantryKafka  = regexp.MustCompile(`(?m)^ +kafka +(\S+)\n`)
	gantryBanner = regexp.MustCompile(`(?ms)^Gantry is ready$.*?^ +name server +(\S+).*?^ +broker +(\S+).*?^ +http +(\S+)\n`)
)

// Prepare implements [Launcher].
func (g *Gantry) Prepare(ctx context.Context, root, bin string) (string, error) {
	if g.Binary != "" {
		g.binary = g.Binary
		version, err := output(ctx, root, g.binary, "version")
		firstLine, _, _ := strings.Cut(version, "\n")
		return g.binary + ", " + firstLine, err
	}
	g.binary = filepath.Join(bin, "gantry")
	if _, err := output(ctx, root, "go", "build", "-o", g.binary, "./cmd/gantry"); err != nil {
		return "", err
	}
	commit, err := output(ctx, root, "git", "describe", "--tags", "--always", "--dirty")
	if err != nil {
		commit = "unknown commit" // a source archive has no history
	}
	goVersion, err := output(ctx, root, "go", "env", "GOVERSION")
	return commit + ", " + goVersion, err
}

// Launch implements [Launcher].
func (g *Gantry) Launch(ctx context.Context, s *Server) error {
	p, err := s.spawn("gantry", exec.Command(g.binary, append(g.args(filepath.Join(s.Dir, "data"), s.Flush), "--peer-port", "0")...))
	if err != nil {
		return err
	}
	at, err := awaitReady(ctx, p)
	if err != nil {
		return err
	}
	kafka, err := p.awaitOutput(ctx, time.Millisecond, gantryKafka)
	if err != nil {
		return err
	}
	s.NameServers, s.Broker, s.Kafka, s.HTTP = []string{at.nameServer}, at.broker, kafka[1], at.url
	return nil
}

func (g *Gantry) args(dir string, flush Flush) []string {
	args := []string{"serve", "--data", dir, "--flush", string(flush), "--namesrv-port", "0", "--broker-port", "0", "--kafka-port", "0", "--http-port", "0"}
	if g.Profiling {
		args = append(args, "--profiling")
	}
	return args
}

// addresses are where a Gantry listens.
type addresses struct{ nameServer, broker, url string }

func (a addresses) ready(ctx context.Context) error {
	_, err := get(ctx, a.url+"/readyz")
	return err
}

// awaitReady returns a Gantry's addresses once it would take a send.
func awaitReady(ctx context.Context, p *process) (addresses, error) {
	banner, err := p.awaitOutput(ctx, time.Millisecond, gantryBanner)
	if err != nil {
		return addresses{}, err
	}
	at := addresses{banner[1], banner[2], banner[3]}
	return at, p.await(ctx, time.Millisecond, func() error { return at.ready(ctx) })
}

// StopAndMeasure stops a single Gantry cleanly, and returns the disk space that its data folder takes.
// That leaves out the file reserve, which has one size whatever is stored.
func (s *Server) StopAndMeasure() (int64, error) {
	if err := s.Stop(); err != nil {
		return 0, err
	}
	if ended := s.processes[0].cmd.ProcessState; !ended.Success() {
		return 0, fmt.Errorf("it did not stop cleanly: %v", ended)
	}
	data := filepath.Join(s.Dir, "data")
	return host.DiskBytes(data, filepath.Join(data, "reserve"))
}

// CPUProfile saves a profile of the server's next span, in whole seconds, at path.
func (s *Server) CPUProfile(ctx context.Context, span time.Duration, path string) error {
	profile, err := get(ctx, fmt.Sprintf("%s/debug/pprof/profile?seconds=%d", s.HTTP, max(span/time.Second, 1)))
	if err != nil {
		return fmt.Errorf("fetch a CPU profile: %w", err)
	}
	return os.WriteFile(path, profile, 0o644)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return body, errors.Join(err, response.Body.Close())
}

// Get returns what Gantry's HTTP port answers at a path.
func (s *Server) Get(ctx context.Context, path string) ([]byte, error) { return get(ctx, s.HTTP+path) }

// ApplyPolicy puts a policy in force on Gantry.
func (s *Server) ApplyPolicy(ctx context.Context, rules string) error {
	client, err := api.NewClient(s.HTTP, "")
	if err == nil {
		_, err = api.Call[api.PolicyResult](ctx, client, http.MethodPut, "/policy", nil, api.TextFile{Name: "bench.yaml", Content: rules})
	}
	return err
}

// SetRetention gives one of Gantry's topics a retention of its own.
func (s *Server) SetRetention(ctx context.Context, topic string, retention time.Duration) error {
	client, err := api.NewClient(s.HTTP, "")
	if err == nil {
		_, err = api.Call[struct{}](ctx, client, http.MethodPatch, "/topics/"+topic, nil, map[string]string{"retention": retention.String()})
	}
	return err
}
