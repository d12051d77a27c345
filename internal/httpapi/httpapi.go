// Package httpapi serves a node's HTTP port. Its routes translate between the JSON
// of package api and the operations of package admin, and hold no rules.
package httpapi

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"sync"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/catalog"
)

// Config is what the HTTP port serves.
type Config struct {
	Admin   *admin.Admin
	Catalog *catalog.Catalog
	// Ready returns why a send would be refused now, or nil.
	Ready           func() error
	MaxMessageBytes int64
	Loopback        bool // the port is open to this machine only
	Profiling       bool // serve Go's profiles under /debug/pprof/
	Logger          *slog.Logger
}

// Handler returns the port's routes.
func Handler(cfg Config) http.Handler {
	// Many nodes are never asked, and need not pay for the API's schemas.
	routes := sync.OnceValue(func() http.Handler { return newServer(cfg) })
	guarded := http.NewServeMux()
	guarded.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { routes().ServeHTTP(w, r) })
	if cfg.Profiling {
		guarded.HandleFunc("GET /debug/pprof/", pprof.Index)
		guarded.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		guarded.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}

	mux := http.NewServeMux()
	mux.Handle("/", guard(guarded, cfg.Loopback))
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := cfg.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	return mux
}
