// Package httpapi serves a node's HTTP port.
package httpapi

import (
	"fmt"
	"net/http"
	"net/http/pprof"
)

// Config is what the HTTP port serves.
type Config struct {
	// Ready returns why a send would be refused now, or nil.
	Ready     func() error
	Profiling bool // serve Go's profiles under /debug/pprof/
}

// Handler returns the port's routes.
func Handler(cfg Config) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := cfg.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	if cfg.Profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}
