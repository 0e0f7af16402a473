package monitor

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics are the gauges of one scrape.
type Metrics []prometheus.Metric

// Add adds a gauge, whose name is given the prefix ferro_.
func (m *Metrics) Add(name, help string, value int64) { m.add(name, help, value, nil) }

// AddStates adds a gauge with a series for each state of a protocol's enum, even one that nothing is in.
func (m *Metrics) AddStates(name, help string, states map[int32]string, counts map[string]int32) {
	for number, state := range states {
		if number != 0 {
			m.add(name, help, int64(counts[state]), prometheus.Labels{"state": state})
		}
	}
}

// AddFlag adds a gauge that is 1 or 0.
func (m *Metrics) AddFlag(name, help string, set bool) {
	m.Add(name, help, map[bool]int64{true: 1}[set])
}

func (m *Metrics) add(name, help string, value int64, labels prometheus.Labels) {
	*m = append(*m, prometheus.MustNewConstMetric(prometheus.NewDesc("ferro_"+name, help, nil, labels), prometheus.GaugeValue, float64(value)))
}

// ServeMetrics adds /metrics, which has the gauges that read adds, and those of the process and of Go's runtime.
func ServeMetrics(routes *http.ServeMux, release string, read func(*http.Request, *Metrics) error) {
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		var metrics Metrics
		metrics.add("build_info", "Ferro's release.", 1, prometheus.Labels{"version": release})
		if err := read(r, &metrics); err != nil {
			unavailable(w, err)
			return
		}
		scrape := prometheus.NewRegistry()
		scrape.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			for _, metric := range metrics {
				out <- metric
			}
		}))
		promhttp.HandlerFor(prometheus.Gatherers{scrape, prometheus.DefaultGatherer}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}
