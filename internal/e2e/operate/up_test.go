//go:build linux

package operate

import (
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

var submissionID = regexp.MustCompile(`driver-[\d-]+`)

func TestUpEndsItsJobs(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			env := plain(t)
			cluster, url := up(t, env)
			id := submissionID.FindString(h.Run(t, env, binary, "submit", "--master", url, "--deploy-mode", "cluster", "sh", "-c", "echo began; sleep 6000").Expect(0).Stdout())
			h.Eventually(t, "the job runs", func() bool { return len(h.Running(env, "6000")) > 0 })

			cluster.Signal(signal)
			h.Eventually(t, "no process is left", func() bool { return len(h.Processes(env)) == 0 })
			if signal != syscall.SIGKILL {
				// With no worker to report it, a master knows the job's end only if it outlasted the last one.
				cluster.Expect(0)
				master := h.Start(t, env, binary, "master")
				h.Contains(t, h.Run(t, env, binary, "status", "--master", master.Await(`spark://[\d.:]+`), id).Expect(0).Stdout(), "ERROR")
				master.Signal(syscall.SIGTERM)
				master.Wait()
			}
			_, url = up(t, env)
			h.Contains(t, h.Run(t, env, binary, "wait", "--master", url, id).Expect(1).Stderr(), "was stopped")
			h.Equal(t, "its log", h.Run(t, env, binary, "logs", "--master", url, id).Expect(0).Stdout(), "began\n")
			h.Equal(t, "workers", strings.Count(h.Run(t, env, binary, "status", "--master", url).Stdout(), "\nworker-"), 1)
		})
	}
}

func TestNoWorkerTakesAnotherClustersJobs(t *testing.T) {
	env := plain(t)
	first := h.StartMaster(t, env)
	worker, id := first.StartWorker(), first.Queue("sleep", "6000")
	first.AwaitState(id, protocol.Submission_RUNNING)
	worker.Signal(syscall.SIGTERM)
	worker.Wait()

	local, _ := up(t, env)
	for _, other := range []*h.Process{local, h.StartMaster(t, env).StartWorker()} {
		other.Signal(syscall.SIGINT)
		other.Expect(0)
	}
	first.StartWorker()
	h.Equal(t, "its processes", len(h.Running(env, "6000")), 1)
	first.Run("kill", id).Expect(0)
	first.Run("wait", id).Expect(143)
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
	long := strings.Repeat("x", 100_000)
	h.Contains(t, client("true", long, long, long).Expect(1).Stderr(), "over 256 KiB")
	h.Contains(t, client("no-such-program").Expect(1).Stderr(), "is not on the worker's PATH")
}
