package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/bench/internal/load"
	"github.com/gantrymq/gantry/bench/internal/report"
	"github.com/gantrymq/gantry/bench/internal/server"
)

// bench takes the servers through the rounds, one server at a time.
type bench struct {
	opts      options
	machine   host.Machine
	dir       string // for binaries and the running server's files
	launchers map[string]server.Launcher

	figures report.Figures
	notes   []string // what a reader of the table must know
}

func newBench(opts options, machine host.Machine, dir string) *bench {
	// Apache ships with 8 GiB. On a small machine that would starve the page
	// cache, which it depends on more.
	heapMiB := cmp.Or(opts.apacheHeapMiB, int(min(machine.MemoryBytes/3/mebibyte, 8192)))
	node := server.Gantry{Binary: opts.gantryPath, Profiling: opts.profileDir != ""}
	b := &bench{
		opts: opts, machine: machine, dir: dir, figures: report.Figures{},
		launchers: map[string]server.Launcher{
			gantry:        new(node),
			release:       &server.Gantry{Binary: opts.releasePath},
			cluster:       &server.Cluster{Gantry: node},
			apache:        &server.Apache{HeapMiB: heapMiB, Settings: opts.apacheSettings},
			balanced:      &server.Cluster{Gantry: server.Gantry{Binary: opts.gantryPath}, Balanced: true},
			apacheCluster: &server.ApacheCluster{Apache: server.Apache{HeapMiB: heapMiB / 3, Settings: opts.apacheSettings}},
			kafka:         &server.Kafka{HeapMiB: opts.apacheHeapMiB, Settings: opts.apacheSettings},
			nats:          &server.NATS{},
			floor:         &server.Floor{},
		},
	}
	b.notef("Machine: %s, %d cores shared with the load generator, %.1f GiB, Linux %s",
		machine.CPU, machine.Cores, float64(machine.MemoryBytes)/(1<<30), machine.Kernel)
	clients := cmp.Or(opts.suite.clients, fmt.Sprintf("%d connections with %d in flight", connections, inFlight))
	b.notef("Load: %d-byte messages unless a row says otherwise, %s, for %v; %s; rounds: %d",
		load.BodyBytes, clients, opts.duration, opts.suite.sizes(opts), opts.rounds)
	b.notef("The time after a rate is the server's CPU for each message")
	if opts.quick {
		b.notes = append(b.notes, quickNotes(opts)...)
	}
	if opts.releasePath == "" && slices.ContainsFunc(opts.suite.rows, func(r report.Row) bool { return r.Target.Of == report.Release }) {
		b.notef("Restarts are judged only with -release")
	}
	if opts.profileDir != "" {
		b.notef("Gantry was being profiled, which slows it")
	}
	return b
}

func (b *bench) notef(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

func (b *bench) run(ctx context.Context) error {
	if err := b.prepare(ctx); err != nil {
		return err
	}
	// Whole rounds repeat, so that a noisy minute cannot hit all of one server's runs.
	for n := range b.opts.rounds {
		for _, s := range b.opts.steps() {
			log.Printf("round %d of %d: starting %v", n+1, b.opts.rounds, s.setup)
			if err := b.runStep(ctx, s); err != nil {
				return fmt.Errorf("%v: %w", s.setup, err)
			}
		}
	}
	return nil
}

// prepare builds every server first, so that no compiler runs beside a measurement.
func (b *bench) prepare(ctx context.Context) error {
	root, err := server.Root(ctx)
	if err != nil {
		return err
	}
	for _, name := range b.opts.servers {
		if !slices.ContainsFunc(b.opts.steps(), func(s step) bool { return s.setup.server == name }) {
			continue
		}
		log.Printf("preparing %s", name)
		version, err := b.launchers[name].Prepare(ctx, root, b.dir)
		if err != nil {
			return fmt.Errorf("prepare %s: %w", name, err)
		}
		b.notef("%s: %s", name, version)
	}
	if b.opts.profileDir == "" {
		return nil
	}
	return os.MkdirAll(b.opts.profileDir, 0o755)
}

// runStep leaves no process and no file behind.
func (b *bench) runStep(ctx context.Context, s step) (err error) {
	dir := filepath.Join(b.dir, s.setup.String())
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	// This server must not pay for deleting the last one's files.
	if err := host.FlushDisk(dir); err != nil {
		return err
	}
	srv, err := server.Start(ctx, b.launchers[s.setup.server], dir, s.setup.flush)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srv.Stop()) }()

	t := newTrial(b, s.setup, srv)
	for _, p := range s.phases {
		if err := p.run(ctx, t); err != nil {
			return fmt.Errorf("%s: %w%s", p.name, err, srv.OutputTail())
		}
	}
	return nil
}
