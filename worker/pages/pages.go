// Package pages is what a worker serves to browsers and to monitoring.
package pages

import (
	"embed"
	"errors"
	"net/http"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/monitor"
	"github.com/ferro-launch/ferro/internal/page"
	"github.com/ferro-launch/ferro/internal/version"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/worker"
)

//go:embed page.html
var templates embed.FS

// New returns the pages of a worker, given its status and its masters' addresses.
func New(status func() worker.Status, masters []string) http.Handler {
	read := func() view { return newView(status(), masters) }
	routes, site := http.NewServeMux(), page.NewSite(templates, "page.html", nil)
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { site.Show(w, r, "worker", "Worker", read()) })
	for _, pattern := range []string{"GET /json", "GET /json/{$}"} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { monitor.WriteJSON(w, read().describe()) })
	}
	page.ServeAssets(routes)
	monitor.ServeHealth(routes, func() error {
		if !status().Registered {
			return errors.New("this worker is not registered with a master: see its log")
		}
		return nil
	})
	monitor.ServeMetrics(routes, version.Ferro, func(_ *http.Request, m *monitor.Metrics) error {
		read().measure(m)
		return nil
	})
	monitor.ServeGauges(routes, "/metrics", func(*http.Request) (monitor.Gauges, error) { return read().gauges(), nil })
	return routes
}

// A view is a worker's status, with the sums of its live attempts.
type view struct {
	worker.Status
	MasterURL, MasterPage string
	CoresUsed             int32
	MemoryUsedMib         int64
	ResourcesUsed         []*protocol.Resource
	Drivers, Executors    int64
}

func newView(status worker.Status, masters []string) view {
	// Every port of every master serves the pages, whether it leads or not.
	v := view{Status: status, MasterURL: conf.StandaloneURL(strings.Join(masters, ",")), MasterPage: "http://" + masters[0]}
	for _, a := range status.Attempts {
		if a.State.Final() {
			continue
		}
		v.CoresUsed, v.MemoryUsedMib, v.ResourcesUsed = v.CoresUsed+a.Cores, v.MemoryUsedMib+a.MemoryMib, append(v.ResourcesUsed, a.Resources...)
		if isExecutor(a) {
			v.Executors++
		} else {
			v.Drivers++
		}
	}
	return v
}

func isExecutor(a *protocol.Attempt) bool { return strings.HasPrefix(a.Owner, "app-") }
