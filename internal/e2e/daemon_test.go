//go:build linux

package e2e

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

func awaitWorker(t *testing.T, cluster *h.Cluster, state protocol.Worker_State) (worker *protocol.Worker) {
	t.Helper()
	h.Eventually(t, "the worker is "+state.String(), func() bool {
		workers := cluster.Status("").Workers
		if len(workers) != 1 {
			return false
		}
		worker = workers[0]
		return worker.State == state
	})
	return worker
}

// Rules W2, W3.
func TestAWorkerRidesThroughFaults(t *testing.T) {
	env := plain(t)
	cluster := h.StartMasterWith(t, env, h.OwnHost(), "spark.worker.timeout 2s")
	worker := cluster.StartWorker("--cores", "3", "--memory=2g")
	id := awaitWorker(t, cluster, protocol.Worker_ALIVE).Id

	worker.Pause()
	h.Contains(t, awaitWorker(t, cluster, protocol.Worker_LOST).Reason, "no heartbeat for")
	worker.Signal(syscall.SIGCONT)
	h.Equal(t, "its id after a pause", awaitWorker(t, cluster, protocol.Worker_ALIVE).Id, id)

	cluster.Master.Signal(syscall.SIGKILL)
	worker.Await("no master is listening")
	cluster.RestartMaster(syscall.SIGKILL)
	h.Equal(t, "its id with a new master", awaitWorker(t, cluster, protocol.Worker_ALIVE).Id, id)

	h.Eventually(t, "status shows it", func() bool { // With so short a timeout, a stall may drop it for a while.
		var status struct{ Workers []map[string]any }
		h.Must(0, json.Unmarshal([]byte(cluster.Run("status", "--json").Expect(0).Stdout()), &status))(t)
		h.Equal(t, "memory", status.Workers[0]["memory_mib"], any(2048.0))
		table := h.Run(t, env.With(conf.Env{"MASTER": cluster.URL}), binary, "status").Expect(0).Stdout()
		return status.Workers[0]["state"] == "ALIVE" && strings.Contains(table, id+"  ALIVE  0/3    0/2g")
	})

	worker.Signal(syscall.SIGTERM)
	worker.Expect(0)
	awaitWorker(t, cluster, protocol.Worker_LOST)
}

// Rule B1.
func TestGarbageOnThePort(t *testing.T) {
	cluster := h.StartMaster(t, plain(t))
	worker := cluster.StartWorker()
	captured := h.Must(os.ReadFile(h.Path("protocol/spark/testdata/4.1.2/app.to-master.bin")))(t)
	random := rand.NewChaCha8([32]byte{})
	for i := range 200 {
		noise := make([]byte, 300)
		_, _ = random.Read(noise)
		prefixes := []string{"", "GET / HTTP/1.1\r\n", protocol.Magic, protocol.Magic + "\x04\x08\x01\x10\x01", "\x00\x00\x00\x00\x00\x00\x01\x00\x09", string(captured[:i*25])}
		conn := h.Must(net.Dial("tcp", cluster.Address()))(t).(*net.TCPConn)
		_, _ = conn.Write(append([]byte(prefixes[i%len(prefixes)]), noise...))
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
	}
	awaitWorker(t, cluster, protocol.Worker_ALIVE)
	h.Equal(t, "registrations", strings.Count(worker.Stderr(), "worker registered"), 1)
}

func TestBadDaemons(t *testing.T) {
	env, dir := plain(t), t.TempDir()
	master := h.Start(t, env.With(conf.Env{"SPARK_MASTER_PORT": "tcp://10.0.0.1:7077"}), binary, "master", "--port=0", "--state-dir", dir, "--webui-port", "0")
	port := master.Await(`spark://127.0.0.1:(\d+)`)
	h.Contains(t, master.Stderr(), "warning: ignoring SPARK_MASTER_PORT=tcp://")
	for want, args := range map[string][]string{
		"0.0.0.0 is not a loopback address":   {"master", "--host", "0.0.0.0"},
		"192.0.2.1 is not a loopback address": {"worker", "spark://127.0.0.1:1", "--host", "192.0.2.1"},
		"see --etcd":                          {"master", "--properties-file", h.WriteFile(t, t.TempDir()+"/zk", "spark.deploy.recoveryMode ZOOKEEPER")},
		"as --artifact-dir":                   {"master", "--port", "0", "--etcd", "http://127.0.0.1:1"},
		"state.db":                            {"master", "--port", "0", "--state-dir", filepath.Dir(h.WriteFile(t, t.TempDir()+"/state.db", strings.Repeat("damage", 9999)))},
		"has format 99":                       {"worker", "spark://127.0.0.1:1", "--work-dir", filepath.Dir(h.WriteFile(t, t.TempDir()+"/worker.json", `{"Format": 99}`))},
		"is in use":                           {"master", "--port", port},
		"another daemon is using it":          {"master", "--port", "0", "--state-dir", dir},
		`is "many" (from --cores)`:            {"worker", "--cores", "many", "spark://127.0.0.1:1"},
		"1 to 65536 cores":                    {"worker", "--cores", "99999", "spark://127.0.0.1:" + port},
		"is not a Spark installation":         {"worker", "--spark-home", dir, "spark://127.0.0.1:1"},
		"an argument is missing":              {"worker"},
		"not a master's URL":                  {"worker", "http://x"},
		"flag needs an argument":              {"status", "id", "--master"},
		"not defined: -bogus":                 {"master", "--bogus"},
		"unknown command":                     {"mastre"},
		"no master is listening":              {"status", "--master", "spark://127.0.0.1:1"},
		`or application "app-1"`:              {"status", "app-1", "--master", "spark://127.0.0.1:" + port},
	} {
		refused(t, h.Run(t, env, append([]string{binary}, args...)...), want)
	}
}
