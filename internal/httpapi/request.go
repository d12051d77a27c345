package httpapi

import (
	"context"
	"net/http"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/catalog"
)

type originKey struct{}

func withOrigin(r *http.Request) *http.Request {
	by := catalog.Origin{Via: catalog.ViaHTTP, Protocol: "http", Address: r.RemoteAddr}
	if r.Header.Get(api.ViaHeader) == api.ViaCLI {
		by.Via = catalog.ViaCLI
	}
	return r.WithContext(context.WithValue(r.Context(), originKey{}, by))
}

// origin returns who sent the request that a handler was given this context for.
func origin(ctx context.Context) catalog.Origin { return ctx.Value(originKey{}).(catalog.Origin) }

// Change is part of the input of every route that changes something. Like the other
// parts, it is exported because huma sees no others.
type Change struct {
	DryRun bool `query:"dryRun" doc:"Decide the change and answer as usual, but neither make nor record it."`
}

func (c Change) request(ctx context.Context) catalog.Request {
	req := catalog.Request{By: origin(ctx)}
	if c.DryRun {
		req.DryRun = new(catalog.Rehearsal)
	}
	return req
}
