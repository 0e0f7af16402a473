//go:build linux

package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

const markup = `<img src=x onerror="alert(1)"><b>'bold'</b>`

func TestFollowingAJob(t *testing.T) {
	t.Parallel()
	c, b, gate := startCluster(t), startBrowser(t), t.TempDir()+"/open"
	id := c.submit(markup, fmt.Sprintf(`echo '<b>one</b>'; echo warned >&2; printf 'caf\303'; until [ -e %s ]; do sleep 0.02; done; printf '\251\n'`, gate))

	b.visit(c.web)
	b.sees("#"+id, "submitted")
	b.sees("#"+id, c.Status(id).Submissions[0].Reason)
	b.sees("#"+id, markup)
	h.Equal(t, "elements from a name in a list", b.count("img, b"), "0")

	b.press("#" + id + " a")
	b.sees("h1", markup)
	b.sees("#reason", "worker")
	c.startWorker(1)
	b.sees(".heading .state", "running")
	b.sees("#timeline", "Driver 0")
	h.Equal(t, "elements from a name on its page", b.count("img, b, #reason"), "0")

	b.press("#timeline .actions a")
	b.sees("#stdout", "<b>one</b>\ncaf")
	b.sees("#stderr", "warned")
	b.focus("#live")
	b.keys(" ")
	b.sees("#log-note", "Paused")
	h.WriteFile(t, gate, "")
	b.keys(" ")
	b.sees("#log-note", "The log has ended")
	b.sees(".heading .state", "exited")
	h.Equal(t, "the log", b.evaluate("stdout.textContent"), "<b>one</b>\ncafé\n")
	h.Equal(t, "elements from a log", b.count("b"), "0")
	h.Equal(t, "the whole of stdout", get(t, c.web+"/logs/"+id+"/0/stdout"), "<b>one</b>\ncafé\n")
	h.Equal(t, "the whole of stderr", get(t, c.web+"/logs/"+id+"/0/stderr"), "warned\n")

	b.press("h1 a")
	b.sees(".heading .state", "finished")

	failed := c.submit("fails", "echo '<b>no input</b>' >&2; exit 3")
	b.visit(c.web + "/submissions/" + failed)
	b.sees(".heading .state", "failed")
	b.sees("#reason", "<b>no input</b>")

	c.Master.Signal(syscall.SIGKILL)
	b.sees("#stale", "out of date")
}

func TestAFloodInALog(t *testing.T) {
	t.Parallel()
	c, b, gate := startCluster(t), startBrowser(t), t.TempDir()+"/open"
	c.startWorker(1)
	id := c.submit("flood", fmt.Sprintf("echo first; until [ -e %s ]; do sleep 0.02; done; seq 5000000; echo last", gate))
	c.await(id, protocol.Submission_RUNNING)
	b.visit(c.web + "/logs/" + id + "/0")
	b.sees("#stdout", "first")
	h.WriteFile(t, gate, "")
	b.sees("#log-note", "The log has ended")
	b.sees("#stdout.cut", "5000000\nlast")
	h.Equal(t, "the page keeps only the end", b.evaluate("stdout.textContent.length <= 1 << 20"), "true")
}

func TestKillAndDrain(t *testing.T) {
	t.Parallel()
	c, b := startCluster(t), startBrowser(t)
	worker, workerWeb := c.startWorker(2)
	first, second := c.submit("first", "sleep 600"), c.submit(markup, "sleep 600")
	c.await(second, protocol.Submission_RUNNING)
	b.visit(workerWeb)
	b.sees("table", second+"/0")

	b.visit(c.web)
	b.sees(".tiles", "2 of 2")
	b.press("#" + second + " button")
	b.sees("dialog[open]", markup)
	b.keys(kb.Escape)
	b.until("document.querySelector('dialog').open", "false")

	// The row above it moves, and the focus stays on the same job's button.
	b.focus("#" + second + " button")
	ask[*protocol.KillAccepted](c, &protocol.Kill{Id: first})
	b.sees("#"+first, "killed")
	b.sees("#"+second, "running")
	b.keys(kb.Enter)
	b.sees("dialog[open]", second)
	b.keys(kb.Tab + kb.Enter)
	b.sees("#"+second, "killed")
	h.Equal(t, "its state", c.Status(second).Submissions[0].State, protocol.Submission_KILLED)

	row := fmt.Sprintf("[id=%q]", worker)
	b.press(row + " button")
	b.sees(row, "draining")
	queued := c.submit("queued", "true")
	b.sees("#"+queued, "submitted")
	b.press(row + " button")
	b.sees("#"+queued, "finished")
}

func TestSearchAndPaging(t *testing.T) {
	t.Parallel()
	c, b := startCluster(t), startBrowser(t)
	c.submit("other", "true")
	for i := range 53 {
		c.submit(fmt.Sprint("R&D ", i), "true")
	}
	b.visit(c.web + "/submissions")
	b.keys("/" + kb.Backspace + "r&d" + kb.Enter) // chromedp types even a key that the page has taken.
	b.sees("main .heading", "53 submitted")
	h.Equal(t, "rows of the first page", b.count("tr[id]"), "50")
	b.press("#next")
	b.sees(".pager", "Page 2 of 2")
	b.sees("tr[id]", "R&D 50")
	h.Equal(t, "rows of the last page", b.count("tr[id], #next"), "3")

	h.Contains(t, get(t, c.web+"/submissions?page=9"), "Page 2 of 2")

	killed := c.submit("submitted R&D", "true")
	request(t, http.DefaultClient, http.MethodPost, c.web+"/driver/kill/?terminate=true&id="+killed, http.StatusOK)
	b.visit(c.web + "/submissions?q=submitted+r")
	b.press("#submissions-KILLED")
	b.sees("[aria-current=true]", "1 killed")
	h.Equal(t, "a name that is a state", strings.Contains(get(t, c.web+"/submissions?state=submitted&page=2"), killed), false)

	for _, path := range []string{"/submissions?state=%ff", "/workers?page=99999999999999999999", "/applications?page=-1", "/?q=%ff"} {
		h.Contains(t, get(t, c.web+path), "None")
	}
	for _, path := range []string{"/app/", "/app/?appId=%ff", "/submissions/nothing", "/logs/" + c.submit("", "true") + "/0"} {
		request(t, http.DefaultClient, http.MethodGet, c.web+path, http.StatusNotFound)
	}
}

// A6
func TestSigningInAndOtherOrigins(t *testing.T) {
	t.Parallel()
	const secret = "open-sesame"
	const create = `{"action":"CreateSubmissionRequest","appResource":"file:/a.jar","mainClass":"A","appArgs":[],"sparkProperties":{},"environmentVariables":{}}`
	c, b := startCluster(t, "spark.authenticate.secret="+secret), startBrowser(t)
	id := c.submit("precious", "true")
	// By a name that the master does not know, even its own user needs the secret.
	named := func(url string) string { return strings.Replace(url, "127.0.0.1", "cluster.localhost", 1) }

	b.visit(named(c.web) + "/submissions/" + id)
	b.focus("#secret")
	b.keys("wrong" + kb.Enter)
	b.sees("[role=alert]", "not this cluster's secret")
	b.focus("#secret")
	b.keys(secret + kb.Enter)
	b.sees("h1", "precious")

	attack := func(web string) {
		b.evaluate(fmt.Sprintf(`Promise.all(["/v1/submissions/create", "/v1/submissions/kill/%s", "/kill?id=%[1]s"].map(path =>
			fetch(%q + path, {method: "POST", mode: "no-cors", credentials: "include", body: %q}))).then(() => true)`, id, web, create))
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/kill?id=%s"><button>Win</button></form>`, named(c.web), id)
	}))
	defer other.Close()
	b.visit(named(other.URL)) // It is of the same site, so the cookie goes with its requests.
	attack(named(c.web))
	attack(c.web)
	b.press("button")
	b.sees("body", "a page of another site")
	h.Equal(t, "submissions", fmt.Sprint(c.Status("").SubmissionCounts), "map[SUBMITTED:1]")

	b.visit(named(c.web))
	attack(named(c.web))
	h.Equal(t, "submissions after the same from its own page", fmt.Sprint(c.Status("").SubmissionCounts), "map[KILLED:1 SUBMITTED:1]")
}

func TestSparksSwitchesForKillingAndREST(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "spark.ui.killEnabled false", "spark.master.rest.enabled false")
	id := c.submit("job", "true")
	h.Equal(t, "a button", strings.Contains(get(t, c.web)+get(t, c.web+"/submissions/"+id), "/kill?"), false)
	for _, path := range []string{"/kill?id=", "/driver/kill/?id=", "/v1/submissions/kill/"} {
		h.Contains(t, request(t, http.DefaultClient, http.MethodPost, c.web+path+id, http.StatusForbidden), "spark.")
	}
	h.Equal(t, "its state", c.Status(id).Submissions[0].State, protocol.Submission_SUBMITTED)
	c.Run("kill", id).Expect(0)
}

func TestSparksLinksToLogsWork(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.startWorker(1)
	id := c.submit("job", "printf %s $SPARK_DRIVER_LOG_URL_STDERR; echo mine >&2")
	c.await(id, protocol.Submission_FINISHED)
	h.Equal(t, "its stderr", get(t, c.Run("logs", id).Expect(0).Stdout()), "mine\n")
}

func TestAGoDriversPage(t *testing.T) {
	t.Parallel()
	c, b := startCluster(t), startBrowser(t)
	c.startWorker(1)
	id, driver := c.startGoDriver()
	b.visit(c.web + "/applications")
	b.press("#" + id + " a")
	b.sees("#timeline", "Executor 0")
	b.sees(".heading .button", "Application Detail UI")
	look := b.evaluate("document.querySelector('style').textContent")
	b.press(".heading .button")
	b.sees("#stages + div", "7/7")
	b.sees(".facts", id)
	driver.Ask("empty 9")
	b.sees("#stages + div", "9/9")
	h.Equal(t, "it has the master's look", b.evaluate("document.querySelector('style').textContent") == look, true)
}
