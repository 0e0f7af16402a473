// Package monitor serves what programs read of a master or a worker: health checks, Ferro's metrics, and Spark's.
// It links the Prometheus client, so only the daemons' pages import it.
package monitor

import (
	"fmt"
	"net/http"
)

// ServeHealth adds /healthz, which passes while the daemon serves, and /readyz, which passes while ready returns nil.
func ServeHealth(routes *http.ServeMux, ready func() error) {
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			unavailable(w, err)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
}

func unavailable(w http.ResponseWriter, err error) {
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
}
