package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/human"
	"github.com/gantrymq/gantry/internal/transport"
	"github.com/gantrymq/gantry/internal/transport/tlsconn"
)

const (
	defaultServer  = "http://127.0.0.1:9880"
	serverVariable = "GANTRY_SERVER"
)

// A remote is one run of a command that talks to a node.
type remote struct {
	*output.Printer
	ctx    context.Context
	stdin  io.Reader
	client *api.Client

	brokerNames []string // nil until they are asked for
}

// remoteCommand completes a command that talks to a node, with the flags that all
// of those take. Call it after declaring the command's own, which then come first.
func remoteCommand(cmd *cobra.Command, run func(r *remote, args []string) error) *cobra.Command {
	cmd.Flags().SortFlags = false
	outputFlag(cmd)
	cmd.Flags().String("server", "", "`URL` of the node, or several with commas between (default $"+serverVariable+", or "+defaultServer+")")
	tlsconn.DeclareCA(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := clientOf(cmd)
		if err != nil {
			return err
		}
		p := newPrinter(cmd)
		err = run(&remote{Printer: p, ctx: cmd.Context(), stdin: cmd.InOrStdin(), client: client}, args)
		err = cmp.Or(err, p.WriteError())
		if err != nil {
			return exitError{explainError(p, err), remoteExitStatus(err)}
		}
		return nil
	}
	return cmd
}

func clientOf(cmd *cobra.Command) (*api.Client, error) {
	servers, trusted, err := serversOf(cmd)
	if err != nil {
		return nil, err
	}
	client, err := api.NewClient(servers, api.ViaCLI)
	if err != nil {
		return nil, err
	}
	client.UseNetwork(transport.FromContext(cmd.Context()))
	if trusted != nil {
		client.UseTLS(trusted)
	}
	return client, signIn(cmd, client)
}

// serversOf returns the nodes' URLs, separated by commas, and a TLS config if the user named a certificate authority.
// Naming one makes https the default.
func serversOf(cmd *cobra.Command) (list string, trusted *tls.Config, err error) {
	list = cmp.Or(cmd.Flag("server").Value.String(), strings.TrimSpace(os.Getenv(serverVariable)), strings.TrimPrefix(defaultServer, "http://"))
	authority := tlsconn.CAFile(cmd.Flags())
	servers, usesTLS := strings.Split(list, ","), false
	for i, server := range servers {
		server = strings.TrimSpace(server)
		plain := strings.HasPrefix(strings.ToLower(server), "http://")
		if plain && cmd.Flag(tlsconn.CAFlag).Changed {
			return "", nil, fmt.Errorf("--%s is for TLS, and %s is plain text; begin it with https://", tlsconn.CAFlag, server)
		}
		if authority != "" && !strings.Contains(server, "://") {
			servers[i] = "https://" + server
		}
		usesTLS = usesTLS || authority != "" && !plain
	}
	if usesTLS {
		trusted, err = tlsconn.Trusting(authority)
	}
	return strings.Join(servers, ","), trusted, err
}

// explainError rewords an error for the terminal, with a line for each of several broken policy rules. With -o
// json, an API error is also printed as the node sent it.
func explainError(p *output.Printer, err error) error {
	if partial, ok := errors.AsType[partialSendError](err); ok {
		return fmt.Errorf("%w\n%s", explainError(p, partial.cause), partial.summary())
	}
	if refused, ok := errors.AsType[*api.Error](err); ok {
		if p.JSON {
			p.PrintJSON(refused)
		}
		text := err.Error()
		for _, f := range refused.Findings {
			if line := f.String(); len(refused.Findings) > 1 {
				text = strings.NewReplacer(": "+line, ":\n  "+line, "; "+line, "\n  "+line).Replace(text)
			}
		}
		if refused.Code == api.CodeUnauthenticated && os.Getenv(tokenVariable)+os.Getenv(api.UserVariable) == "" {
			text += "\n" + howToSignIn
		}
		return errors.New(human.EscapeLines(text))
	}
	switch unverified, _ := errors.AsType[*tls.CertificateVerificationError](err); {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("the node's certificate is refused: %w\nName the authority that signed it with --%s or %s", unverified,
			tlsconn.CAFlag, tlsconn.CAVariable)
	case unverified != nil:
		return fmt.Errorf("the node's certificate is refused: %w", unverified)
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the node does not speak TLS; begin --server with http://")
	case errors.As(err, new(*api.UnknownOutcomeError)):
		return err
	case errors.As(err, new(*api.NoAnswerError)):
		return fmt.Errorf("%w\nStart one with 'gantry serve', or name its HTTP port with --server or %s", err, serverVariable)
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	}
	return err
}
