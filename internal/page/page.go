// Package page is the look that Ferro's web pages share, and the frame and script that keep them live.
package page

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"sync"
)

var (
	//go:embed style.css
	style string
	//go:embed frame.html
	frame string
	//go:embed assets
	assets embed.FS
)

// Style returns the style sheet, for a page's own style element.
func Style() template.CSS { return template.CSS(style) }

// ServeAssets adds the routes of the files that a [Site]'s pages load.
func ServeAssets(routes *http.ServeMux) {
	routes.Handle("GET /assets/{name}", http.FileServerFS(assets))
}

// A Site is the pages of one daemon or driver.
type Site struct{ templates func() *template.Template }

// NewSite returns the site of the templates that match a pattern, which are parsed on first use. They must define
// "nav", which is given the request.
func NewSite(files fs.FS, pattern string, funcs template.FuncMap) Site {
	return Site{sync.OnceValue(func() *template.Template {
		return template.Must(template.Must(template.New("").Funcs(formats()).Funcs(funcs).Parse(frame)).ParseFS(files, pattern))
	})}
}

// Show answers with a template, in the frame.
func (s Site) Show(w http.ResponseWriter, r *http.Request, name, title string, data any) {
	s.show(w, r, http.StatusOK, name, title, data)
}

// Fail answers with an error: as a page for a browser, and as a line of text for a program or a script.
func (s Site) Fail(w http.ResponseWriter, r *http.Request, status int, err error) {
	if Wanted(r) {
		s.show(w, r, status, "problem", http.StatusText(status), map[string]string{"Title": http.StatusText(status), "Text": err.Error()})
	} else {
		http.Error(w, err.Error(), status)
	}
}

// Wanted reports whether a request is a browser's, for a page.
func Wanted(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

func (s Site) show(w http.ResponseWriter, r *http.Request, status int, name, title string, data any) {
	var text bytes.Buffer
	part := func(name string, data any) error { return s.templates().ExecuteTemplate(&text, name, data) }
	if err := cmp.Or(part("top", map[string]any{"Title": title, "Request": r}), part(name, data), part("bottom", nil)); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = text.WriteTo(w) // It fails only when the reader has gone.
}
