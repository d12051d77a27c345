// Command mutate shows that the simulator's checkers can fail. It builds the simulator with each of some deliberate
// bugs in turn, and fails unless every one is caught. Run it from the root of the repository:
//
//	go run ./internal/simtest/simulator/mutate [NAME...]
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func main() {
	rounds := flag.Int("rounds", 500, "how many seeds may pass before a bug counts as missed")
	flag.Parse()
	if err := run(*rounds, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(rounds int, names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "gantry-mutate-")
	if err != nil {
		return err
	}
	for _, m := range chosen {
		seed, missed := m.try(dir, rounds)
		if missed != nil {
			fmt.Printf("%s: %v\n", m.name, missed)
			err = errors.New("not every bug was caught")
			continue
		}
		fmt.Printf("%s: caught by seed %d as %q\n", m.name, seed, m.caughtAs)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// choose returns the named mutations, or with no names all.
func choose(names []string) (chosen []mutation, _ error) {
	if len(names) == 0 {
		return mutations, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(mutations, func(m mutation) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("mutations.go has no mutation %q", name)
		}
		chosen = append(chosen, mutations[i])
	}
	return chosen, nil
}

// apply returns the mutated source of the file.
func (m mutation) apply(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return nil, err
	}
	if count := strings.Count(string(source), m.old); count != 1 {
		return nil, fmt.Errorf("%s has %q %d times, and must have it once", m.file, m.old, count)
	}
	return []byte(strings.Replace(string(source), m.old, m.new, 1)), nil
}

// writeOverlay returns the path of a file for the go command's -overlay.
func (m mutation) writeOverlay(dir string) (string, error) {
	source, err := m.apply(".")
	if err != nil {
		return "", err
	}
	mutated, overlay := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	config, err := json.Marshal(map[string]any{"Replace": map[string]string{m.file: mutated}})
	return overlay, errors.Join(err, os.WriteFile(mutated, source, 0o600), os.WriteFile(overlay, config, 0o600))
}

var failedRound = regexp.MustCompile(`--- FAIL: TestRounds/seed-(\d+)`)

// try returns the first seed whose round fails as the mutation should make it. A bug may show in several ways, so a
// round that fails in another is passed over.
func (m mutation) try(dir string, rounds int) (seed int, _ error) {
	overlay, err := m.writeOverlay(dir)
	if err != nil {
		return 0, err
	}
	var output []byte
	for seed < rounds {
		output, err = exec.Command("go", "test", "-overlay", overlay, "-vet=off", "./internal/simtest/simulator", "-run", "TestRounds", "-failfast",
			"-first", fmt.Sprint(seed+1), "-rounds", fmt.Sprint(rounds-seed), "-faults", m.faults, "-keep", dir).CombinedOutput()
		// The plan comes after the failure, and its names must not be taken for a part of that.
		failure, _, _ := strings.Cut(string(output), "workloads:")
		failed := failedRound.FindStringSubmatch(failure)
		if err == nil || failed == nil {
			break
		}
		seed, _ = strconv.Atoi(failed[1]) // it matched digits
		if strings.Contains(failure, string(m.caughtAs)) {
			return seed, nil
		}
	}
	return 0, fmt.Errorf("none of %d rounds caught it as %q. The last run printed:\n%s", rounds, m.caughtAs, output)
}
