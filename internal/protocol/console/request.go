package console

import (
	"bytes"
	"context"
	"net/http"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/protocol/httpapi"
)

// A request is one HTTP request to the console, with its user and that user's preferences.
type request struct {
	*Config
	preferences
	ctx      context.Context
	w        http.ResponseWriter
	r        *http.Request
	by       meta.Origin
	caller   *auth.Caller
	operator *admin.Operator
}

func newRequest(cfg *Config, w http.ResponseWriter, r *http.Request) *request {
	caller := callerOf(cfg.Authenticator, r)
	return &request{
		Config: cfg, preferences: preferencesOf(r), ctx: r.Context(), w: w, r: r,
		by: caller.Origin, caller: &caller, operator: cfg.Admin.As(&caller),
	}
}

func (rq *request) posted() bool { return rq.r.Method == http.MethodPost }

// dryRun reports whether the user only wants to know what would happen.
func (rq *request) dryRun() bool { return !rq.posted() || rq.asksForPreview() }

// options returns the options of the form's action. The dry runs that a form makes as it is filled in stay
// out of the audit log.
func (rq *request) options() admin.Options {
	if rq.dryRun() {
		return previewOptions()
	}
	return admin.Options{}
}

func previewOptions() admin.Options {
	opts := admin.DryRun()
	opts.Unaudited = true
	return opts
}

// A page is what the layout is given.
type page struct {
	Template    string // the name of its file
	Section     string // of the menu
	Title       string
	Breadcrumbs []link // the pages above it
	Status      int    // 0 is 200
	// Live has the script reload the page, from Follow if that is set, and swap in the elements that are marked
	// data-live.
	Live     bool
	Follow   string
	Warnings []string
	Data     any

	// These are filled in by show.
	Notice          *notice
	Language, Theme string
	Zone            zone
	ClusterName     string
	User            string
	Anonymous       bool // the user has yet to sign in
}

type link struct{ Text, URL string }

// show renders a page in the layout. It writes nothing if that fails, so an error page can follow.
func (rq *request) show(p page) error {
	p.Notice = rq.takeNotice()
	p.Language = rq.language
	p.Theme = rq.theme
	p.Zone = rq.zone
	p.ClusterName = rq.Catalog.ClusterName()
	p.User = rq.by.User
	p.Anonymous = rq.by.User == "" && rq.Authenticator.Enabled()
	t, release, err := templateOf(p.Template)
	if err != nil {
		return err
	}
	defer release()
	var html bytes.Buffer
	if err := t.Funcs(rq.funcs()).ExecuteTemplate(&html, "layout", p); err != nil {
		return err
	}
	rq.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	rq.w.WriteHeader(max(p.Status, http.StatusOK))
	_, _ = html.WriteTo(rq.w) // if it fails, the browser is gone
	return nil
}

func (rq *request) showError(status int, cause string) error {
	title := rq.t("That did not work")
	if status == http.StatusNotFound {
		title = rq.t("Not found")
	}
	return rq.show(page{Template: "error", Title: title, Status: status, Data: cause})
}

// statusOf returns the HTTP status of an error, and logs the error if it is an internal one.
func (rq *request) statusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	status := httpapi.StatusOf(err)
	if status == http.StatusInternalServerError && rq.ctx.Err() == nil {
		rq.Logger.Error("a request to the console failed", "route", rq.r.Pattern, "error", err)
	}
	return status
}

// formStatus is statusOf for a page that shows a form's result. A dry run that is refused still has the
// status 200.
func (rq *request) formStatus(err error) int {
	status := rq.statusOf(err)
	if rq.dryRun() {
		return http.StatusOK
	}
	return status
}

// attach makes the answer a download, which no browser shows as a page.
func (rq *request) attach(name, contentType string) {
	rq.w.Header().Set("Content-Type", contentType)
	rq.w.Header().Set("Content-Disposition", `attachment; filename="`+fileName(name)+`"`)
}

// fileName replaces with _ every byte but ASCII letters, digits, dots and hyphens.
func fileName(name string) string {
	safe := []byte(name)
	for i, c := range safe {
		if c != '.' && c != '-' && (c < '0' || c > '9') && (c|' ' < 'a' || c|' ' > 'z') {
			safe[i] = '_'
		}
	}
	return string(safe)
}
