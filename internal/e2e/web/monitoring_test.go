//go:build linux

package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

func decode[V any](t *testing.T, text string) (value V) {
	t.Helper()
	h.Must(0, json.Unmarshal([]byte(text), &value))(t)
	return value
}

func sample(t *testing.T, name string) string {
	return string(h.Must(os.ReadFile("testdata/" + name))(t))
}

// hasShape checks that a JSON value has every field of a sample, with the same type.
func hasShape(t *testing.T, path string, got, sample any) {
	t.Helper()
	if reflect.TypeOf(got) != reflect.TypeOf(sample) {
		t.Errorf("%s: got %#v, want the like of %#v", path, got, sample)
		return
	}
	switch sample := sample.(type) {
	case map[string]any:
		for name, field := range sample {
			hasShape(t, path+"."+name, got.(map[string]any)[name], field)
		}
	case []any:
		if items := got.([]any); len(items) < len(sample) {
			t.Errorf("%s: got %d items, want %d", path, len(items), len(sample))
		} else if len(sample) > 0 {
			hasShape(t, path+"[0]", items[0], sample[0])
		}
	}
}

func TestWhatMonitoringReads(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	h.Contains(t, get(t, c.web+"/json"), `"workers" : []`, `"status" : "ALIVE"`)
	_, worker := c.startWorker(4)
	c.await(c.submit("runs", "sleep 600"), protocol.Submission_RUNNING)
	c.startGoDriver()

	for name, web := range map[string]string{"master": c.web, "worker": worker} {
		hasShape(t, name, decode[any](t, get(t, web+"/json/")), decode[any](t, sample(t, name+".json")))
		h.Equal(t, name+"'s health", get(t, web+"/healthz")+get(t, web+"/readyz"), "ok\nok\n")
		h.Contains(t, get(t, web+"/metrics"), "ferro_"+name+"_cores 4\n", "ferro_"+name+"_cores_used 2\n", "process_cpu_seconds_total")
	}
	h.Equal(t, "one field", fmt.Sprint(decode[any](t, get(t, c.web+"/json/coresused"))), "map[coresused:2]")
	h.Contains(t, get(t, c.web+"/json/activedrivers"), `"state":"RUNNING"`)
	for _, path := range []string{"/json/clusterutilization", "/json/clusterutilization/"} {
		h.Contains(t, get(t, c.web+path), `"coresutilization" : 50`, `"waitingDrivers" : 0`)
	}
	h.Contains(t, get(t, c.web+"/metrics"), `ferro_master_submissions{state="RUNNING"} 1`, `ferro_master_submissions{state="FAILED"} 0`)

	h.Contains(t, get(t, c.web+"/metrics/master/prometheus/"), strings.Fields(sample(t, "master.series"))...)
	h.Contains(t, get(t, c.web+"/metrics/master/prometheus"), `metrics_master_aliveWorkers_Value{type="gauges"} 1`)
	h.Contains(t, get(t, c.web+"/metrics/master/json"), `"master.apps":{"value":1}`)
	h.Contains(t, get(t, worker+"/metrics/prometheus"), strings.Fields(sample(t, "worker.series"))...)
	h.Contains(t, get(t, worker+"/metrics/json/"), `"worker.coresFree":{"value":2}`, `"worker.executors":{"value":1}`)

	c.Master.Signal(syscall.SIGKILL)
	h.Eventually(t, "the worker misses its master", func() bool { return strings.Contains(get(t, worker+"/metrics"), "ferro_worker_registered 0") })
	request(t, http.DefaultClient, http.MethodGet, worker+"/readyz", http.StatusServiceUnavailable)
	get(t, worker+"/healthz")
}

func TestOutcomesInJSON(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	_, unwatched := c.register("unwatched", "", "")
	unwatched.Close()
	for name, code := range map[string]int32{"good": 0, "bad": 3} {
		launch, _ := c.open(&protocol.WatchLaunch{Id: name})
		_, driver := c.register(name, "", name)
		driver.Close()
		c.AwaitApp(name, func(a *protocol.Application) bool { return a.State == protocol.Application_STOPPING })
		h.Contains(t, get(t, c.web+"/json/activeapps"), `"state":"RUNNING"`)
		h.Must(0, launch.Send(&protocol.LaunchEnded{ExitCode: code}))(t)
		h.Must(launch.Recv())(t)
	}
	c.AwaitApp("unwatched", func(a *protocol.Application) bool { return a.State.Final() })
	c.startWorker(1)
	c.await(c.submit("fails", "exit 3"), protocol.Submission_FAILED)

	state, outcomes := decode[struct{ CompletedApps, CompletedDrivers []map[string]any }](t, get(t, c.web+"/json/")), map[any]string{}
	for _, app := range state.CompletedApps {
		outcomes[app["name"]] = fmt.Sprint(app["state"], " ", app["outcomeknown"])
	}
	h.Equal(t, "applications", fmt.Sprint(outcomes), "map[bad:FAILED true good:FINISHED true unwatched:FINISHED false]")
	h.Equal(t, "the submission", state.CompletedDrivers[0]["state"], "FAILED")
}

func TestAnApplicationsLinkAndSeries(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	link := regexp.MustCompile(`<a [^>]*href="([^"]*)">Application Detail UI</a>`)
	for page, linked := range map[string]bool{
		"http://127.0.0.1:4040": true, "https://127.0.0.1/ui": true,
		"": false, "javascript://x/%0aalert(1)": false, "mailto:a@b": false, "/kill": false, "http:kill": false,
	} {
		id, _ := c.register("Application Detail UI", page, "")
		links := link.FindAllStringSubmatch(get(t, c.web+"/app/?appId="+id), -1)
		if linked != (len(links) > 0) || linked && (len(links) != 1 || links[0][1] != page) {
			t.Errorf("for %q, the links are %q", page, links)
		}
	}
	series := regexp.MustCompile(`(?m)^metrics_application_Application_Detail_UI_\d+_(cores|runtime_ms)_Value\{type="gauges"\} \d+$`)
	h.Equal(t, "series", len(series.FindAllString(get(t, c.web+"/metrics/applications/prometheus"), -1)), 14)
	h.Contains(t, get(t, c.web+"/metrics/applications/json"), `.status":{"value":"WAITING"}`)
}

// A4
func TestAMonitor(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	t.Parallel()
	c := startCluster(t, "spark.ferro.monitorNetworks=127.0.0.0/8")
	worker, _ := c.startWorker(1)
	id := c.submit("runs", "sleep 600")
	c.await(id, protocol.Submission_RUNNING)
	// Its sockets belong to another user.
	monitor := &http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_ = syscall.Setfsuid(65534)
		defer func() { _ = syscall.Setfsuid(0) }()
		return net.Dial(network, address)
	}}}
	for _, path := range []string{"/", "/json/", "/metrics", "/readyz", "/submissions/" + id} {
		h.Equal(t, path+" has a drain button", strings.Contains(request(t, monitor, http.MethodGet, c.web+path, http.StatusOK), "/drain"), false)
	}
	for _, path := range []string{"", "/events", "/stdout", "/stderr"} {
		request(t, monitor, http.MethodGet, c.web+"/logs/"+id+"/0"+path, http.StatusForbidden)
	}
	request(t, monitor, http.MethodPost, c.web+"/drain?id="+worker, http.StatusForbidden)
	request(t, monitor, http.MethodPost, c.web+"/kill?id="+id, http.StatusOK)
	c.await(id, protocol.Submission_KILLED)
}

func TestAStandby(t *testing.T) {
	t.Parallel()
	settings := []string{"spark.ferro.master.etcd=" + h.StartEtcd(t), "spark.ferro.master.artifactDir=" + t.TempDir()}
	leader := startCluster(t, settings...)
	leader.Master.Await("master leads")
	standby := startCluster(t, settings...).web
	leader.startWorker(1)
	id := leader.submit("runs", "echo hello; sleep 600")
	leader.await(id, protocol.Submission_RUNNING)

	h.Contains(t, get(t, standby), "stands by", id)
	h.Contains(t, get(t, standby+"/json/"), `"status" : "STANDBY"`, id)
	h.Contains(t, get(t, standby+"/metrics"), "ferro_master_leader 0", "ferro_master_cores 0")
	request(t, http.DefaultClient, http.MethodGet, standby+"/readyz", http.StatusServiceUnavailable)
	h.Eventually(t, "the log comes by way of the standby", func() bool { return get(t, standby+"/logs/"+id+"/0/stdout") == "hello\n" })
	request(t, http.DefaultClient, http.MethodPost, standby+"/kill?id="+id, http.StatusOK)
	leader.await(id, protocol.Submission_KILLED)
}
