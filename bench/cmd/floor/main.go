// Command floor runs the benchmark's floor server on two free loopback ports, one for RocketMQ's
// sends and one for Kafka's batches. It is a process of its own so that its CPU time can be read.
// It prints its addresses.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/bench/internal/floor"
)

func main() {
	path := flag.String("log", "floor.log", "the `file` to create and append to")
	durable := flag.Bool("sync", false, "sync before each batch of acknowledgements")
	flag.Parse()
	if err := run(*path, *durable); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

func run(path string, durable bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	log, err := floor.CreateLog(path, durable)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	kafka, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return errors.Join(err, ln.Close())
	}
	fmt.Println("listening on", ln.Addr(), "and for Kafka on", kafka.Addr())
	ports, ctx := errgroup.WithContext(ctx)
	ports.Go(func() error { return floor.Serve(ctx, ln, log, floor.RocketMQ) })
	ports.Go(func() error { return floor.Serve(ctx, kafka, log, floor.Kafka(kafka.Addr().(*net.TCPAddr).AddrPort())) })
	return ports.Wait()
}
