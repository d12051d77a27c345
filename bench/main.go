// Command bench measures Gantry beside Apache RocketMQ, NATS JetStream or Apache Kafka and the floor,
// a server that only checksums, appends and acknowledges, and prints a Markdown table
// of the figures and their targets. Progress goes to stderr.
//
//	go run ./bench -quick
//	go run ./bench -suite headline -rounds 3
//	go run ./bench
//	go run ./bench -suite soak
//	go run ./bench -suite scale -release FILE
//	go run ./bench -suite delivery
//	go run ./bench -suite cluster
//	go run ./bench -suite kafka
//	go run ./bench -suite stalled
//	go run ./bench -only gantry,floor -phases send -cpuprofile /tmp/profiles
//
// It needs Linux, and for Apache or the Java client a JDK and Maven. A missed target is a
// result, not an error. speed_plan.go says what runs and what the table shows; speed.go says
// how each figure is measured, with cold.go for reads from disk and sizes.go for other sizes of message.
// scale_plan.go and scale.go do the same for the suite that asks what very many topics cost,
// million.go for its largest phase, crowd.go for its idle connections,
// delivery.go for queries, delayed messages and light message queues,
// soak.go for a long even load, cluster.go and follow.go for replicas,
// stalled.go for clients that do not read, and kafka_plan.go and kafka.go
// for Kafka's protocol. headline_plan.go picks the main targets of several suites.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/bench/internal/host"
	"github.com/gantrymq/gantry/bench/internal/report"
)

func main() {
	log.SetFlags(log.Ltime)
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	machine, err := host.Describe()
	if err != nil {
		return err
	}
	if err := opts.checkOpenFiles(machine.OpenFiles); err != nil {
		return err
	}
	if err := host.CheckDisk(opts.scratch, opts.diskGB*1e9); err != nil {
		return fmt.Errorf("%w; see -scratch and -disk", err)
	}
	dir, err := os.MkdirTemp(opts.scratch, "gantry-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	b := newBench(opts, machine, dir)
	start := time.Now()
	err = b.run(ctx)
	b.notef("The run took %v", time.Since(start).Round(time.Second))
	// A run that fails late has still measured something.
	if len(b.figures) > 0 {
		fmt.Printf("\n%s\n", report.Table(opts.suite.rows, b.figures))
		for _, note := range b.notes {
			fmt.Println("-", note)
		}
		if opts.plotPath != "" {
			err = errors.Join(err, os.WriteFile(opts.plotPath, []byte(report.Plot(opts.suite.rows, b.figures)), 0o644))
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
