package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/protocol/httpapi"
)

//go:embed templates static *.json
var files embed.FS

// idleTemplates has a [*sync.Pool] for each page, by name. A request gives its template functions that know its
// language and zone, so it needs one to itself. Parsing and escaping a template cost far more than running it.
var idleTemplates sync.Map

// templateOf returns a page's template, which is the caller's alone until it calls release.
func templateOf(name string) (t *template.Template, release func(), err error) {
	entry, _ := idleTemplates.LoadOrStore(name, new(sync.Pool))
	pool := entry.(*sync.Pool)
	t, found := pool.Get().(*template.Template)
	if !found {
		t, err = template.New(name).Funcs(new(request).funcs()).
			ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/"+name+".html")
	}
	return t, func() { pool.Put(t) }, err
}

// assetVersion changes with any of the static files, so a browser can keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		data, _ := files.ReadFile(name)
		sum.Write(data)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func assetURL(name string) string { return httpapi.AssetPrefix + name + "?v=" + assetVersion() }

// assetTypes stands in for the system's table of MIME types, in which some Windows machines call a script
// plain text.
var assetTypes = map[string]string{
	"console.css": "text/css; charset=utf-8", "console.js": "text/javascript; charset=utf-8", "icon.svg": "image/svg+xml",
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	data, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", assetTypes[name])
	if r.FormValue("v") == assetVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
