package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/flagvalue"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/transport"
)

// serveOptions is a node's settings, and the flags that concern the process rather than the node.
type serveOptions struct {
	node.Config
	logLevel          string
	adminPasswordFile string
}

func serveCommand() *cobra.Command {
	var opts serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a name server and a broker",
		Long: `Run a name server and a broker in one process, until SIGTERM or Ctrl-C.

Each setting is a flag, a variable such as GANTRY_BROKER_PORT, or a key such as
broker-port in the YAML file named by --config, in that order of rank. A file
whose name ends in .conf or .properties is read as Apache RocketMQ's broker.conf.`,
		Example: `  gantry serve
  gantry serve --data /var/lib/gantry --auto-create-topics=false
  gantry serve -c conf/broker.conf`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("serve takes no argument, but got %q; a switch is set like --auto-create-topics=false", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fillSettings(cmd.Flags(), os.LookupEnv); err != nil {
				return err
			}
			notes, err := fillFromBrokerConf(cmd.Flags())
			if err != nil {
				return err
			}
			return serve(cmd, &opts, notes)
		},
	}
	opts.declare(cmd.Flags())
	return cmd
}

func (o *serveOptions) declare(f *pflag.FlagSet) {
	f.SortFlags = false
	f.StringP(configFlag, "c", "", "YAML `file` of settings, or a broker.conf")
	o.logLevel = "info"
	for _, s := range node.Settings {
		// The process's flags go beside the settings that they belong with.
		switch s.Flag {
		case "tls-cert":
			f.StringVar(&o.adminPasswordFile, "admin-password-file", "",
				"`file` with the password of the user admin, who is created if need be (or set $"+adminPasswordVariable+")")
		case "profiling":
			f.Var(flagvalue.Choice(&o.logLevel, "info", "debug", "warn", "error"), "log-level", "least severe messages to log")
		}
		s.Declare(f, &o.Config)
	}
}

func serve(cmd *cobra.Command, opts *serveOptions, notes []string) error {
	var level slog.Level
	cfg := opts.Config
	cfg.ResolveFlags(cmd.Flags())
	cfg.PeerSecret = os.Getenv(node.PeerSecretVariable)
	err := level.UnmarshalText([]byte(opts.logLevel))
	if err == nil {
		cfg.DataDir, err = resolveDataDir(cfg.DataDir)
	}
	if err != nil {
		return err
	}
	cfg.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	for _, note := range notes {
		cfg.Logger.Warn(note)
	}
	cfg.AdminPassword, err = adminPassword(cmd, opts.adminPasswordFile, func(notes ...string) { cfg.Logger.Warn(notes[0]) })
	if err != nil {
		return err
	}

	cfg.Network = transport.FromContext(cmd.Context())
	resumeCollection := delayCollection(cmd.Context())
	n, err := node.StartContext(cmd.Context(), cfg)
	resumeCollection()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), `Gantry is ready
  name server  %s
  broker       %s (VIP %s)
  kafka        %s
  http         %s://%s
  peers        %s
  data         %s
`, n.NamesrvAddr, n.BrokerAddr, n.VIPAddr, n.KafkaAddr, output.If(cfg.TLSCertFile == "", "http", "https"), n.HTTPAddr, n.PeerAddr, cfg.DataDir)
	if err == nil {
		select {
		case <-cmd.Context().Done():
			cfg.Logger.Info("stopping")
		case <-n.Cluster.Removed():
			err = fmt.Errorf("this node has been removed from its cluster; to add it again, empty %s and start it with --join", cfg.DataDir)
		}
	}
	return errors.Join(err, n.Close())
}
