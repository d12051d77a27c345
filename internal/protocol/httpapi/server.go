package httpapi

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/gantrymq/gantry/internal/api"
)

const openAPIPath = api.Prefix + "/openapi.json"

// A server is the routes under [api.Prefix].
type server struct {
	Config
	mux checkedMux
	// described is set only on the server that [describe] makes, which answers no request.
	described huma.API
}

func newServer(cfg Config) *server {
	s := &server{Config: cfg, mux: checkedMux{http.NewServeMux(), cfg.Authenticator}}
	s.addRoutes()
	document := sync.OnceValue(func() *huma.OpenAPI { return describe(cfg) })
	route(s, "GET /openapi.json", huma.Operation{Hidden: true}, func(context.Context, *struct{}) (any, error) {
		return document(), nil
	})
	return s
}

// describe returns the OpenAPI document of all routes.
func describe(cfg Config) *huma.OpenAPI {
	s := &server{Config: cfg, described: newAPI(http.NewServeMux())}
	s.addRoutes()
	return s.described.OpenAPI()
}

func newAPI(mux *http.ServeMux) huma.API {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[api.Error]())
	return humago.NewWithPrefix(mux, api.Prefix, huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info: &huma.Info{Title: "Gantry", Version: "1"},
			Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
				"token": {Type: "http", Scheme: "bearer"}, "password": {Type: "http", Scheme: "basic"},
			}},
			Security: []map[string][]string{{"token": {}}, {"password": {}}, {}},
		},
		Formats:                      huma.DefaultFormats,
		RejectUnknownQueryParameters: true,
		Transformers:                 []huma.Transformer{convertHumaError},
	})
}

func (s *server) addRoutes() {
	s.topicRoutes()
	s.messageRoutes()
	s.lookupRoutes()
	s.groupRoutes()
	s.skipRoutes()
	s.deadLetterRoutes()
	s.auditRoutes()
	s.policyRoutes()
	s.clusterRoutes()
	s.retentionRoutes()
	s.backupRoutes()
	s.userRoutes()
	s.planRoutes()
}

// route serves a pattern such as "GET /topics/{topic}". What the handler returns is
// the answer's body, or an error of the core.
func route[In, Out any](s *server, pattern string, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	type answer struct{ Body Out }
	op.Method, op.Path, _ = strings.Cut(pattern, " ")
	if op.Tags == nil {
		op.Tags = []string{strings.Split(op.Path, "/")[1]}
	}
	serve := func(ctx context.Context, in *In) (*answer, error) {
		out, err := handle(ctx, in)
		if err == nil {
			return &answer{out}, nil
		}
		e := errorOf(s.WithSuggestion(callerOf(ctx), err))
		if e.Code == api.CodeFailed && ctx.Err() == nil {
			s.Logger.Error("an HTTP request failed", "route", pattern, "error", err)
		}
		return nil, e
	}
	s.add(op.Method+" "+api.Prefix+op.Path, func(to huma.API) { huma.Register(to, op, serve) })
}

// add registers a route at its first request, since its schemas take long to build and most routes are never called.
// Each route has an API of its own, because an API's schemas must not change while a request reads them.
func (s *server) add(pattern string, register func(huma.API)) {
	if s.described != nil {
		register(s.described)
		return
	}
	handler := sync.OnceValue(func() http.Handler {
		mux := http.NewServeMux()
		register(newAPI(mux))
		return mux
	})
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) })
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.serves(r.Method, r) {
		s.mux.ServeHTTP(w, r)
		return
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if s.serves(method, r) {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		newError(http.StatusNotFound, api.CodeNoRoute, "there is no route %.300s; %s lists them", r.URL.Path, openAPIPath).write(w)
		return
	}
	methods := strings.Join(allowed, ", ")
	w.Header().Set("Allow", methods)
	newError(http.StatusMethodNotAllowed, api.CodeNoRoute, "%.300s takes %s, not %.20s", r.URL.Path, methods, r.Method).write(w)
}

func (s *server) serves(method string, r *http.Request) bool {
	_, pattern := s.mux.mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL})
	return pattern != ""
}

// convertAll converts each item of a list. The result is never nil, which JSON would show as null.
func convertAll[From, To any](list []From, translate func(From) To) []To {
	translated := make([]To, len(list))
	for i, item := range list {
		translated[i] = translate(item)
	}
	return translated
}
