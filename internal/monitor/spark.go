package monitor

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// An Object is one of JSON.
type Object = map[string]any

// WriteJSON answers as Spark does: with its content type, and with a space on both sides of the top level's colons,
// since scripts search for such lines as `"status" : "ALIVE"`.
func WriteJSON(w http.ResponseWriter, object Object) {
	w.Header().Set("Content-Type", "text/json;charset=utf-8")
	separator := "{"
	for _, key := range slices.Sorted(maps.Keys(object)) {
		name, _ := json.Marshal(key)
		value, _ := json.Marshal(object[key]) // It is plain data.
		fmt.Fprintf(w, "%s\n  %s : %s", separator, name, value)
		separator = ","
	}
	fmt.Fprint(w, "\n}\n")
}

// A Resource is some of a worker's devices of one kind.
type Resource interface {
	GetName() string
	GetAddresses() []string
}

// Resources returns devices in Spark's shape, but for those that are taken. A kind may be listed more than once.
func Resources[R Resource](resources []R, taken ...R) Object {
	addresses := map[string][]string{}
	for _, r := range resources {
		addresses[r.GetName()] = append(addresses[r.GetName()], r.GetAddresses()...)
	}
	for _, r := range taken {
		addresses[r.GetName()] = slices.DeleteFunc(addresses[r.GetName()], func(address string) bool { return slices.Contains(r.GetAddresses(), address) })
	}
	object := Object{}
	for name, list := range addresses {
		object[name] = Object{"name": name, "addresses": append([]string{}, list...)}
	}
	return object
}

// Gauges are Spark's metrics, by their dotted names. Each is an integer or a string.
type Gauges map[string]any

// ServeGauges adds Spark's two servlets, PREFIX/json and PREFIX/prometheus.
func ServeGauges(routes *http.ServeMux, prefix string, read func(*http.Request) (Gauges, error)) {
	for format, write := range map[string]func(Gauges, http.ResponseWriter){"/json": Gauges.writeJSON, "/prometheus": Gauges.writePrometheus} {
		serve := func(w http.ResponseWriter, r *http.Request) {
			if gauges, err := read(r); err != nil {
				unavailable(w, err)
			} else {
				write(gauges, w)
			}
		}
		routes.HandleFunc("GET "+prefix+format, serve)
		routes.HandleFunc("GET "+prefix+format+"/{$}", serve)
	}
}

func (g Gauges) writeJSON(w http.ResponseWriter) {
	gauges := Object{}
	for name, value := range g {
		gauges[name] = Object{"value": value}
	}
	WriteJSON(w, Object{"version": "4.0.0", "gauges": gauges, "counters": Object{}, "histograms": Object{}, "meters": Object{}, "timers": Object{}})
}

func (g Gauges) writePrometheus(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain;charset=utf-8")
	for _, name := range slices.Sorted(maps.Keys(g)) {
		if _, text := g[name].(string); !text {
			fmt.Fprintf(w, "metrics_%s_Number{type=\"gauges\"} %d\nmetrics_%[1]s_Value{type=\"gauges\"} %[2]d\n", strings.Map(seriesRune, name), g[name])
		}
	}
}

func seriesRune(r rune) rune {
	if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return r
	}
	return '_'
}
