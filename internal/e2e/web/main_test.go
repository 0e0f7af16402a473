//go:build linux

// Package web tests the daemons' pages in a real browser, and what monitoring reads of them. The files in testdata
// are what a master and a worker of Apache Spark 4.1.2 answered.
package web

import (
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

// binary is the ferro under test.
var binary = h.Path(".build/ferro-under-web-test")

func TestMain(m *testing.M) { h.Main(m, binary) }

// A cluster is a master, and the address of its pages.
type cluster struct {
	*h.Cluster
	t   testing.TB
	env conf.Env
	web string
}

func startCluster(t testing.TB, settings ...string) *cluster {
	env := h.Env(t)
	c := &cluster{Cluster: h.StartMaster(t, env, settings...), t: t, env: env}
	c.web = c.Master.Await(`"web":"(.*?)"`)
	return c
}

// startWorker returns the id of a new worker, and the address of its pages. Its jobs end with the test.
func (c *cluster) startWorker(cores int) (id, web string) {
	worker := c.StartWorker("--cores", fmt.Sprint(cores), "--memory", "8g", "--webui-port", "0")
	c.t.Cleanup(func() {
		worker.Signal(syscall.SIGINT)
		worker.Wait()
	})
	return worker.Await(`"worker":"(.*?)"`), worker.Await(`"web":"(.*?)"`)
}

func ask[Answer proto.Message](c *cluster, request proto.Message) Answer {
	c.t.Helper()
	return h.Must(protocol.Ask[Answer](c.t.Context(), protocol.Client{Addresses: []string{c.Address()}}, request))(c.t)
}

// submit queues a shell script that takes one core, and returns its id.
func (c *cluster) submit(name, script string) string {
	job := &protocol.Job{Name: name, User: "etl", Arguments: []string{"sh", "-c", script}, Needs: &protocol.Needs{Driver: &protocol.Size{Cores: 1, MemoryMib: 512}}}
	return ask[*protocol.Status](c, &protocol.Submit{Job: job}).Submissions[0].Id
}

func (c *cluster) await(id string, state protocol.Submission_State) {
	c.t.Helper()
	h.Eventually(c.t, id+" is "+state.String(), func() bool { return c.Status(id).Submissions[0].State == state })
}

// open opens a stream, which lasts until the test ends or it is closed, and returns it with its first answer.
func (c *cluster) open(first proto.Message) (*protocol.Stream, proto.Message) {
	session := h.Must(protocol.Client{Addresses: []string{c.Address()}}.Connect(c.t.Context()))(c.t)
	c.t.Cleanup(func() { session.Close() })
	stream := h.Must(session.Request(first))(c.t)
	return stream, h.Must(stream.Recv())(c.t)
}

// register registers an application as a Spark driver would. With no worker, it waits until its stream is closed.
func (c *cluster) register(name, page, launch string) (id string, stream *protocol.Stream) {
	stream, answer := c.open(&protocol.RegisterApplication{
		Name: name, UiUrl: page, LaunchId: launch, SparkVersion: h.Latest,
		Command: &protocol.Command{MainClass: h.ExecutorClass}, Profile: &protocol.Profile{MemoryMib: 512, TaskCores: 1},
	})
	return answer.(*protocol.ApplicationRegistered).AppId, stream
}

// startGoDriver starts a Go application with one executor, and returns its id once that has run tasks.
func (c *cluster) startGoDriver() (string, *h.Process) {
	driver := h.Start(c.t, c.env, binary, "submit", "--master", c.URL, "--total-executor-cores", "1", "-c", "spark.ui.port=0", h.Path("internal/harness/gojob"), "puppet")
	driver.Await(`(?m)^ready$`)
	driver.Ask("empty 7")
	return c.Status("").Applications[0].Id, driver
}

// request returns the body of an answer, which must have that status.
func request(t testing.TB, client *http.Client, method, url string, status int) string {
	t.Helper()
	answer := h.Must(client.Do(h.Must(http.NewRequest(method, url, nil))(t)))(t)
	defer answer.Body.Close()
	body := string(h.Must(io.ReadAll(answer.Body))(t))
	if answer.StatusCode != status {
		t.Fatalf("%s %s: got %s, want %d: %.500s", method, url, answer.Status, status, body)
	}
	return body
}

func get(t testing.TB, url string) string {
	t.Helper()
	return request(t, http.DefaultClient, http.MethodGet, url, http.StatusOK)
}
