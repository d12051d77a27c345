package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/node/datadir"
)

const dataVariable = "GANTRY_DATA"

// offlineCommand completes a command that works on the data directory of a node that is not running.
func offlineCommand(cmd *cobra.Command, run func(p *output.Printer, dir datadir.Dir, args []string) error) *cobra.Command {
	cmd.Flags().SortFlags = false
	typed := cmd.Flags().String("data", "", "the node's `folder` (default $"+dataVariable+", or "+node.DefaultDataDir+")")
	outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("data") {
			*typed = cmp.Or(strings.TrimSpace(os.Getenv(dataVariable)), node.DefaultDataDir)
		}
		path, err := resolveDataDir(*typed)
		if err != nil {
			return err
		}
		p := newPrinter(cmd)
		dir := datadir.Dir{Path: path, Logger: slog.New(slog.NewTextHandler(p.Err, &slog.HandlerOptions{Level: slog.LevelWarn}))}
		err = run(p, dir, args)
		return explainError(p, cmp.Or(err, p.WriteError()))
	}
	return cmd
}

// resolveDataDir returns the absolute path of a data directory that the user typed.
func resolveDataDir(dir string) (string, error) {
	switch {
	case dir == "":
		return "", datadir.ErrNoPath
	// Only a shell expands ~, and not after --data=; here it would name a new directory.
	case strings.HasPrefix(dir, "~"):
		return "", fmt.Errorf("the data folder %q starts with ~, which is not expanded; write the path in full", dir)
	}
	return filepath.Abs(dir)
}
