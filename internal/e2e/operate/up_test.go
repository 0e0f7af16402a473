//go:build linux

package operate

import (
	"net/http"
	"regexp"
	"syscall"
	"testing"

	h "github.com/ferro-launch/ferro/internal/harness"
)

var submissionID = regexp.MustCompile(`driver-[\d-]+`)

func TestUpEndsItsJobs(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			env := plain(t)
			cluster, url := up(t, env)
			submit := h.Run(t, env, binary, "submit", "--master", url, "--deploy-mode", "cluster", "sleep", "6000").Expect(0)
			h.Eventually(t, "the job runs", func() bool { return len(h.Running(env, "6000")) > 0 })

			cluster.Signal(signal)
			h.Eventually(t, "no process is left", func() bool { return len(h.Processes(env)) == 0 })
			if signal == syscall.SIGKILL {
				return
			}
			cluster.Expect(0)
			// With no worker to report it, a master knows the job's end only if it outlasted the last one.
			master := h.Start(t, env, binary, "master")
			status := h.Run(t, env, binary, "status", "--master", master.Await(`spark://[\d.:]+`), submissionID.FindString(submit.Stdout()+submit.Stderr()))
			h.Contains(t, status.Expect(0).Stdout(), "SUBMISSION")
			lacks(t, status.Stdout(), "RUNNING")
			lacks(t, status.Stdout(), "LAUNCHING")
		})
	}
}

func TestUpPrintsItsAddresses(t *testing.T) {
	env := plain(t)
	cluster, url := up(t, env)
	h.Contains(t, h.Run(t, env, binary, "status", "--master", url).Expect(0).Stdout(), "ALIVE", "0/2")
	response := h.Must(http.Get(cluster.Await(`The web page is at (\S+)\n`) + "/v1/submissions/status/driver-0"))(t)
	defer response.Body.Close()
	h.Contains(t, response.Header.Get("Content-Type"), "json")
}

func TestUpStopsIfItsWorkerCannotStart(t *testing.T) {
	env := plain(t)
	p := h.Run(t, env, binary, "up", "--spark-home", t.TempDir()).Expect(1)
	h.Contains(t, p.Stderr(), "is not a Spark installation")
	lacks(t, p.Stdout(), "Submit with")
}

// examples/client.py is a second implementation of the protocol.
func TestPythonClient(t *testing.T) {
	env := plain(t)
	_, url := up(t, env)
	client := func(command ...string) *h.Process {
		return h.Run(t, env, append([]string{"python3", h.Path("examples/client.py"), url}, command...)...)
	}
	id := submissionID.FindString(client("sh", "-c", "echo héllo; exit 3").Expect(3).Stdout())
	h.Contains(t, h.Run(t, env, binary, "logs", "--master", url, id).Expect(0).Stdout(), "héllo\n")
	client("true").Expect(0)
	h.Contains(t, client("no-such-program").Expect(1).Stderr(), "is not on the worker's PATH")
}
