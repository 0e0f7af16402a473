// Package pages is the master's front door for browsers and for monitoring.
package pages

import (
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/monitor"
	"github.com/ferro-launch/ferro/internal/page"
	"github.com/ferro-launch/ferro/internal/version"
	"github.com/ferro-launch/ferro/master/hub"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/web"
)

//go:embed templates
var templates embed.FS

// A handler answers a request, unless it returns an error.
type handler func(http.ResponseWriter, *http.Request) error

type door struct {
	hub  *hub.Hub
	url  string // the master's, as spark://HOST:PORT
	site page.Site

	kills bool // whether its pages may kill
}

// New returns the pages of the master at an address. They must be served by a [web.Server].
func New(h *hub.Hub, address string, c *conf.Conf) http.Handler {
	kills := conf.KillEnabled.Get(c)
	d := door{h, conf.StandaloneURL(address), page.NewSite(templates, "templates/*.html", template.FuncMap{
		"jobPath": jobPath, "logPath": logPath, "workerURL": workerURL, "driverURL": driverURL,
		"workerState": workerState, "count": protocol.Count, "kills": func() bool { return kills },
	}), kills}
	routes := http.NewServeMux()
	for pattern, serve := range map[string]handler{
		"GET /{$}":              d.overview,
		"GET /submissions":      d.list,
		"GET /applications":     d.list,
		"GET /workers":          d.list,
		"GET /submissions/{id}": func(w http.ResponseWriter, r *http.Request) error { return d.job(w, r, r.PathValue("id")) },
		"GET /app/{$}":          func(w http.ResponseWriter, r *http.Request) error { return d.job(w, r, r.FormValue("appId")) },

		"GET /logs/{owner}/{attempt}":        d.forLogs(d.logPage),
		"GET /logs/{owner}/{attempt}/events": d.forLogs(d.logEvents),
		"GET /logs/{owner}/{attempt}/stdout": d.forLogs(d.logFile),
		"GET /logs/{owner}/{attempt}/stderr": d.forLogs(d.logFile),

		"POST /kill":  d.kill,
		"POST /drain": d.drain,
		// Scripts post Spark's own forms.
		"POST /app/kill/{$}":    d.kill,
		"POST /driver/kill/{$}": d.kill,

		"GET /json":                        d.state,
		"GET /json/{field...}":             d.state,
		"GET /json/clusterutilization":     d.utilization,
		"GET /json/clusterutilization/{$}": d.utilization,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				d.fail(w, r, err)
			}
		})
	}
	page.ServeAssets(routes)
	monitor.ServeHealth(routes, h.Leading)
	monitor.ServeMetrics(routes, version.Ferro, d.metrics)
	monitor.ServeGauges(routes, "/metrics/master", d.masterGauges)
	monitor.ServeGauges(routes, "/metrics/applications", d.applicationGauges)
	return routes
}

// fail answers with an error. The core refuses these requests for good only when it does not know what they name.
func (d door) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusNotFound
	if protocol.Temporary(err) {
		status = http.StatusServiceUnavailable
	}
	d.site.Fail(w, r, status, err)
}

// admits reports whether a request has full access, and otherwise answers it.
func (d door) admits(w http.ResponseWriter, r *http.Request) bool {
	err := web.Access(r).NeedFull()
	if err != nil && page.Wanted(r) {
		web.AskToSignIn(w, r, err.Error())
	} else if err != nil {
		d.site.Fail(w, r, http.StatusForbidden, err)
	}
	return err == nil
}

// status asks whichever master leads.
func (d door) status(r *http.Request, request *protocol.GetStatus) (*protocol.Status, error) {
	request.Id, request.Search, request.State = valid(request.Id), valid(request.Search), valid(request.State)
	return hub.Insist[*protocol.Status](r.Context(), d.hub, web.Access(r), request)
}

// valid makes text fit for a message.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (d door) kill(w http.ResponseWriter, r *http.Request) error {
	if !d.kills {
		d.site.Fail(w, r, http.StatusForbidden, fmt.Errorf("%s is false: use `ferro kill`", conf.KillEnabled.Key))
		return nil
	}
	id := valid(r.FormValue("id"))
	_, err := hub.Insist[*protocol.KillAccepted](r.Context(), d.hub, web.Access(r), &protocol.Kill{Id: id})
	if err == nil {
		http.Redirect(w, r, jobPath(id), http.StatusSeeOther)
	}
	return err
}

func (d door) drain(w http.ResponseWriter, r *http.Request) error {
	if !d.admits(w, r) {
		return nil
	}
	_, err := hub.Insist[*protocol.Ack](r.Context(), d.hub, web.Access(r), &protocol.Drain{WorkerId: valid(r.FormValue("id")), Undo: r.FormValue("undo") == "true"})
	if err == nil {
		http.Redirect(w, r, "/workers", http.StatusSeeOther)
	}
	return err
}
