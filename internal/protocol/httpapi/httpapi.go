// Package httpapi serves a node's HTTP port. Its routes translate between the JSON of package api and the methods of
// [admin.Operator], which holds the rules.
package httpapi

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
)

// Config is what the HTTP port serves.
type Config struct {
	Admin         *admin.Admin
	Authenticator Authenticator
	// WithSuggestion adds to a refusal the name that the caller probably meant.
	WithSuggestion func(catalog.Viewer, error) error
	// Ready returns why the node should get no clients, or nil.
	Ready   func() error
	Metrics http.Handler
	Console Console
	// ToLeader connects to the broker's leader for a client, or returns no connection
	// if that is this node.
	ToLeader        func(ctx context.Context, client string, overTLS bool) (net.Conn, error)
	MaxMessageBytes int64
	Loopback        bool // the port is open to this machine only
	Profiling       bool // serve Go's profiles under /debug/pprof/
	Logger          *slog.Logger
}

// An Authenticator is the part of an [auth.Authorizer] that turns credentials into a caller.
type Authenticator interface {
	Enabled() bool
	Anonymous(from meta.Origin) auth.Caller
	ByPassword(ctx context.Context, from meta.Origin, user, password string) (auth.Caller, error)
	ByToken(from meta.Origin, token string) (auth.Caller, error)
}

// A Console serves every path that no other route has.
type Console interface {
	http.Handler
	// ServeLeaderless answers for a node that cannot reach a leader.
	ServeLeaderless(w http.ResponseWriter, r *http.Request, why error)
}

// AssetPrefix begins the paths of the console's files, which each node serves itself.
const AssetPrefix = "/static/"

// Handler returns the port's routes.
func Handler(cfg Config) http.Handler {
	// The API is built on first use, since many nodes never get a request and need not pay for its schemas.
	routes := sync.OnceValue(func() http.Handler { return newServer(cfg) })
	guarded := http.NewServeMux()
	// The API and the console make their own checks.
	checked := checkedMux{guarded, cfg.Authenticator}
	checked.HandleFunc("GET /metrics", cfg.Metrics.ServeHTTP)
	local := func(w http.ResponseWriter, r *http.Request) { routes().ServeHTTP(w, r) }
	guarded.Handle("/api/", strictQuery(cfg.viaLeader(local, leaderTimeout, func(w http.ResponseWriter, _ *http.Request, why error) {
		newError(http.StatusServiceUnavailable, api.CodeBusy, "%v", why).write(w)
	})))
	guarded.Handle("/", cfg.viaLeader(cfg.Console.ServeHTTP, leaderTimeout, cfg.Console.ServeLeaderless))
	// A node that has no leader can still say how it sees the cluster.
	localAnyway := func(w http.ResponseWriter, r *http.Request, _ error) { local(w, r) }
	guarded.Handle("GET "+api.Prefix+"/cluster", cfg.viaLeader(local, time.Second, localAnyway))
	guarded.Handle("GET /cluster", cfg.viaLeader(cfg.Console.ServeHTTP, time.Second, cfg.Console.ServeLeaderless))
	// Any node takes a backup, leader or not.
	guarded.HandleFunc("GET "+api.Prefix+api.BackupPath, local)
	guarded.Handle("POST "+api.Prefix+api.BackupPath, strictQuery(http.HandlerFunc(local)))
	guarded.Handle(AssetPrefix, cfg.Console)
	if cfg.Profiling {
		checked.HandleFunc("GET /debug/pprof/", pprof.Index)
		checked.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		checked.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}

	mux := http.NewServeMux()
	mux.Handle("/", refuseForeignRequests(guarded, cfg.Loopback))
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := cfg.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	return mux
}
