//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
)

// A network is three test hosts, at 10.77.0.1 to 10.77.0.3, joined by a bridge in the first. Nothing leads out of it.
type network struct {
	t    *testing.T
	env  conf.Env
	name string
}

const networkMaster = "spark://10.77.0.1:7077"

var networks atomic.Int32

func newNetwork(t *testing.T, env conf.Env) network {
	asRoot(t)
	n := network{t, env, fmt.Sprintf("ferro-%d-%d-", os.Getpid(), networks.Add(1))}
	for host := 1; host <= 3; host++ {
		h.Run(t, env, "ip", "netns", "add", fmt.Sprint(n.name, host)).Expect(0)
		t.Cleanup(func() { _ = exec.Command("ip", "netns", "delete", fmt.Sprint(n.name, host)).Run() })
		if n.ip(host, "link set lo up"); host == 1 {
			n.ip(1, "link add eth0 type bridge")
		} else {
			n.ip(1, fmt.Sprintf("link add to%d master eth0 up type veth peer name eth0 netns %s%[1]d", host, n.name))
		}
		n.ip(host, fmt.Sprintf("address add 10.77.0.%d/24 dev eth0", host))
		n.ip(host, "link set eth0 up")
	}
	return n
}

func (n network) ip(host int, command string) {
	h.Run(n.t, n.env, append([]string{"ip", "-n", fmt.Sprint(n.name, host)}, strings.Fields(command)...)...).Expect(0)
}

// ferro starts one of its commands on a host.
func (n network) ferro(host int, args ...string) *h.Process {
	return h.Start(n.t, n.env, slices.Concat([]string{"ip", "netns", "exec", fmt.Sprint(n.name, host), binary}, args)...)
}

// startCluster starts a master on the first host, and a worker on each of the others.
func (n network) startCluster(cores string, settings ...string) {
	n.ferro(1, "master", "--host", "0.0.0.0", "--properties-file", h.WriteFile(n.t, n.t.TempDir()+"/master.conf", strings.Join(settings, "\n"))).Await("master ready")
	for host := 2; host <= 3; host++ {
		n.ferro(host, "worker", networkMaster, "--cores", cores, "--memory", "2g", "--work-dir", n.t.TempDir()).Await("worker registered")
	}
}

func TestShufflesCrossHosts(t *testing.T) {
	env := withSpark(t).With(conf.Env{"FERRO_SECRET": canary})
	n := newNetwork(t, env)
	n.startCluster("2")
	job := h.WriteFile(t, t.TempDir()+"/hosts.py", `import os, pyspark, sys, time
marks = sys.argv[1]
def host(number):
    open(f"{marks}/{number}", "w").close()
    while len(os.listdir(marks)) < 2: time.sleep(0.02)
    return [(os.environ["SPARK_LOCAL_IP"], 1), ("all", 1)]
print(sorted(pyspark.SparkContext().parallelize([0, 1], 2).flatMap(host).reduceByKey(lambda a, b: a + b).collect()))`)
	for _, mode := range []string{"client", "cluster"} {
		marks := t.TempDir()
		n.env = env.With(conf.Env{"MARKS": marks})
		options := []string{"submit", "--master", networkMaster, "--deploy-mode", mode, "--wait", "--num-executors", "2", "-c", "spark.ferro.driverEnv.MARKS=" + marks}
		// The driver's memory is such that the second executor fits only on the other host.
		options = append(options, "--driver-memory", "600m", "--executor-memory", "1200m")
		p := n.ferro(1, append(options, h.Must(builtGojob())(t), "shuffle")...)
		h.Equal(t, "Go in "+mode+" mode", p.Expect(0).Stdout(), "[{10.77.0.2 1} {10.77.0.3 1} {all 2}]\n")
		p = n.ferro(1, append(options, job, t.TempDir())...)
		h.Equal(t, "Spark in "+mode+" mode", p.Expect(0).Stdout(), "[('10.77.0.2', 1), ('10.77.0.3', 1), ('all', 2)]\n")
		h.Contains(t, p.Stderr(), "authentication enabled")
		noCanary(t, env, p.Stderr())
	}
	n.env = env.With(conf.Env{"FERRO_SECRET": ""})
	refused(t, n.ferro(2, "status", "--master", networkMaster), "10.77.0.2 is not on loopback or in spark.ferro.trustedNetworks")
}

// Rules W2, W8, C5.
func TestASupervisedDriverIsNeverDoubledByAPartition(t *testing.T) {
	env, dir := plain(t).With(conf.Env{"FERRO_SECRET": canary}), t.TempDir()
	n := newNetwork(t, env)
	n.startCluster("1", "spark.ferro.superviseLease 5s")
	// Each copy holds a lock for as long as it lives, and will not stop when it is asked to.
	id := n.ferro(1, "submit", "--master", networkMaster, "--deploy-mode", "cluster", "--supervise", "-c", "spark.ferro.stopGrace=1ms", "sh", "-c",
		`trap '' TERM; exec 3>"$0/lock"; flock -n 3 || echo doubled >>"$0/copies"; echo "$SPARK_LOCAL_IP" >>"$0/copies"; sleep 995`, dir).Await(`driver-\S+`)
	for copies := 1; copies <= 2; copies++ {
		h.Eventually(t, "a copy runs", func() bool { return len(lines(dir+"/copies")) >= copies })
		address := lines(dir + "/copies")[copies-1]
		link := "link set to" + address[len(address)-1:]
		n.ip(1, link+" down")
		h.Eventually(t, "another runs", func() bool { return len(lines(dir+"/copies")) > copies })
		n.ip(1, link+" up")
		h.Equal(t, "it moved", lines(dir + "/copies")[copies] != address, true)
	}
	n.ferro(1, "kill", "--master", networkMaster, id).Expect(0)
	n.ferro(1, "wait", "--master", networkMaster, id).Wait()
	h.Equal(t, "a doubled copy", slices.Contains(lines(dir+"/copies"), "doubled"), false)
}

func TestTrustedNetworksNeedNoSecret(t *testing.T) {
	env := plain(t).With(conf.Env{"FERRO_TRUSTED_NETWORKS": "10.77.0.0/24"})
	n := newNetwork(t, env)
	n.startCluster("2")
	p := n.ferro(2, "submit", "--master", networkMaster, "--deploy-mode", "cluster", "--wait", "--num-executors", "2", "--executor-memory", "1200m", "--driver-memory", "600m",
		"-c", "spark.ferro.driverEnv.MARKS="+t.TempDir(), h.Must(builtGojob())(t), "shuffle")
	h.Equal(t, "output", p.Expect(0).Stdout(), "[{10.77.0.2 1} {10.77.0.3 1} {all 2}]\n")
}
