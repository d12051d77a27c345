// Package cli is the gantry command: serve, the commands that call a node's HTTP API, and those that work on the
// data directory of a stopped node. Each file holds the commands of one noun.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/cli/mqadmin"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs a command line, given without the program's name, until it is done or
// ctx ends. It returns the exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	err := rejectRepeatedFlags(root, args)
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	if err != nil {
		_, _ = fmt.Fprintln(streams.Err, "gantry:", err)
		return exitStatus(err)
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "gantry",
		Short: "Gantry is a message broker for RocketMQ and Kafka clients",
		Example: `  gantry serve
  gantry topic create orders --queues 8
  gantry send orders hello
  gantry tail orders`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	addGroup(root, "Nodes and clusters",
		serveCommand(), clusterCommand(), retentionCommand(), backupCommand(), restoreCommand(), recoverCommand(), verifyCommand())
	addGroup(root, "Topics and consumer groups", topicCommand(), groupCommand(), planCommand(), applyCommand(), exportCommand())
	addGroup(root, "Messages", sendCommand(), tailCommand(), messageCommand(), dlqCommand())
	addGroup(root, "Users and rules", userCommand(), policyCommand(), auditCommand())
	addGroup(root, "Moving in from Apache RocketMQ", importCommand(), migrateCommand(), mqadmin.Command())
	root.AddCommand(versionCommand())
	root.SetFlagErrorFunc(usageError)
	return root
}

// addGroup adds commands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
