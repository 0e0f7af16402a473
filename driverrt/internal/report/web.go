package report

import (
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"time"

	"github.com/ferro-launch/ferro/driverrt/status"
	"github.com/ferro-launch/ferro/internal/page"
)

//go:embed page.html
var templates embed.FS

// Pages serves the driver's page and its metrics.
func Pages(bus *Bus) http.Handler {
	site := page.NewSite(templates, "page.html", template.FuncMap{
		"time": func(d time.Duration) time.Duration { return d.Round(time.Millisecond) },
		"size": func(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) },
	})
	routes := http.NewServeMux()
	page.ServeAssets(routes)
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		snapshot := bus.Snapshot()
		site.Show(w, r, "driver", snapshot.Name, snapshot)
	})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) { writeMetrics(w, bus.Snapshot()) })
	return routes
}

// writeMetrics uses Prometheus's text format. Its client library is too heavy for every user's program.
func writeMetrics(w http.ResponseWriter, s status.Snapshot) {
	var executors, executorMemory int64
	for _, e := range s.Executors {
		if e.Running() {
			executors, executorMemory = executors+1, executorMemory+e.Now
		}
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	metric := func(kind, name string, value any) {
		fmt.Fprintf(w, "# TYPE ferro_%s %s\nferro_%[1]s %[3]d\n", name, kind, value)
	}
	metric("counter", "jobs_succeeded_total", s.JobsSucceeded)
	metric("counter", "jobs_failed_total", s.JobsFailed)
	metric("counter", "tasks_succeeded_total", s.TasksSucceeded)
	metric("counter", "tasks_failed_total", s.TasksFailed)
	metric("counter", "input_bytes_total", s.Totals.InputBytes)
	metric("counter", "shuffle_read_bytes_total", s.Totals.ShuffleReadBytes)
	metric("counter", "shuffle_write_bytes_total", s.Totals.ShuffleWriteBytes)
	metric("counter", "spill_bytes_total", s.Totals.SpillBytes)
	metric("gauge", "executors", executors)
	metric("gauge", "executor_memory_bytes", executorMemory)
	metric("gauge", "driver_memory_bytes", s.DriverMemory.Now)
}
