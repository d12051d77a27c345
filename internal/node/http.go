package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/httpapi"
)

// httpGrace is how long a node that is stopping lets requests finish.
const httpGrace = time.Second

func (n *Node) serveHTTP(cfg *Config, l net.Listener, c *catalog.Catalog, b *broker.Broker, a *admin.Admin) {
	serving, endWaits := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: httpapi.Handler(httpapi.Config{
			Admin: a, Catalog: c, Ready: b.Err, MaxMessageBytes: cfg.MaxMessageBytes,
			Loopback: l.Addr().(*net.TCPAddr).IP.IsLoopback(), Profiling: cfg.Profiling, Logger: cfg.Logger,
		}),
		BaseContext:       func(net.Listener) context.Context { return serving },
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      5 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    256 << 10, // a tail's cursor grows with the topic's queues
		ErrorLog:          slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(l) }()
	n.closers = append(n.closers, func() error {
		endWaits()
		grace, cancel := context.WithTimeout(context.Background(), httpGrace)
		defer cancel()
		err := server.Shutdown(grace)
		if err != nil {
			err = server.Close()
		}
		if stopped := <-served; !errors.Is(stopped, http.ErrServerClosed) {
			return stopped
		}
		return err
	})
}
