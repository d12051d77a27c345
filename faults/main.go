// Command faults kills, stops and pauses real processes of a cluster under load, and checks that the cluster kept
// its promises. Run it from the repository: go run ./faults -rounds 10
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
)

func main() {
	first := flag.Uint64("seed", 1, "the first round's seed; each later round takes the next")
	rounds := flag.Int("rounds", 10, "how many clusters to run, one after another")
	faults := flag.Int("faults", 10, "how many faults each cluster suffers")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *first, *rounds, *faults)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, first uint64, rounds, faults int) error {
	switch {
	case pauseSignal == nil:
		return errors.New("these faults need Unix's signals")
	case rounds < 1 || faults < 1:
		return errors.New("-rounds and -faults must be at least 1")
	}
	dir, err := os.MkdirTemp("", "gantry-faults-")
	if err != nil {
		return err
	}
	binary := filepath.Join(dir, "gantry")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/gantrymq/gantry/cmd/gantry").CombinedOutput(); err != nil {
		return fmt.Errorf("building gantry: %w\n%s", err, out)
	}
	passed, failed := 0, 0
	for seed := first; passed+failed < rounds; seed++ {
		err := runRound(ctx, seed, faults, binary, filepath.Join(dir, fmt.Sprint("seed-", seed)))
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			fmt.Printf("seed %d FAILED: %v\n", seed, err)
			failed++
		} else {
			passed++
		}
	}
	fmt.Printf("%d rounds of %d faults passed, and %d failed\n", passed, faults, failed)
	if failed > 0 {
		return fmt.Errorf("the logs and data of those that failed are in %s", dir)
	}
	return errors.Join(ctx.Err(), os.RemoveAll(dir))
}

func runRound(ctx context.Context, seed uint64, faults int, binary, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	r := newRound(ctx, newProcesses(binary, dir, log), seed)
	err = r.run(faults)
	fmt.Printf("seed %d: %s\n", seed, r.summary())
	if err != nil {
		return errors.Join(err, r.seen.Print(log), log.Close())
	}
	return errors.Join(log.Close(), os.RemoveAll(dir))
}
