//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/protocol"
)

func lines(path string) []string {
	data, _ := os.ReadFile(path)
	return strings.Fields(string(data))
}

// Rules S2, C2, C5, W3, W4, W7.
func TestAThousandJobsThroughSIGKILLs(t *testing.T) {
	jobs := 1000
	if testing.Short() {
		jobs = 100
	}
	env, ran := plain(t), t.TempDir()+"/ran"
	cluster := h.StartMasterWith(t, env, h.OwnHost())
	daemons := []*h.Process{cluster.Master}
	for range 2 {
		daemons = append(daemons, cluster.StartWorker("--cores", "4", "--memory", "4g", "--work-dir", t.TempDir()))
	}
	job := func(n int) []string {
		return []string{"sh", "-c", `echo "$1" >>"$0"; echo "out $1"; exit $(($1 % 100))`, ran, fmt.Sprint(n)}
	}
	// Most are submitted from here, and some by processes that wait.
	ids, waiting := make([]string, jobs), map[int]*h.Process{}
	var submitting sync.WaitGroup
	client := cluster.Client()
	submitting.Go(func() {
		for n := range jobs {
			if n%50 == 0 {
				continue
			}
			for n > len(lines(ran))+50 && t.Context().Err() == nil { // That spreads the submits among the kills.
				time.Sleep(5 * time.Millisecond)
			}
			request := &protocol.Submit{Key: fmt.Sprint(n), Job: &protocol.Job{Arguments: job(n), Needs: &protocol.Needs{Driver: &protocol.Size{Cores: 1, MemoryMib: 1}}}}
			status, err := protocol.Insist[*protocol.Status](t.Context(), client, func(error) {}, request)
			if err != nil {
				t.Error(err)
				return
			}
			ids[n] = status.Submissions[0].Id
		}
	})
	random, kills := rand.New(rand.NewPCG(6, 0)), 0
	for next := 0; next < jobs; next += 1 + random.IntN(30) {
		for n := len(waiting) * 50; n < min(next+50, jobs); n += 50 {
			waiting[n] = h.Start(t, env, cluster.Submit(append([]string{"--wait", "-c", "spark.ferro.connectTimeout=5min"}, job(n)...)...)...)
		}
		h.Eventually(t, "more have run", func() bool { return len(lines(ran)) >= next })
		victim := random.IntN(len(daemons))
		daemons[victim] = daemons[victim].Restart(syscall.SIGKILL)
		kills++
	}
	submitting.Wait()
	for n, id := range ids {
		if p := waiting[n]; p != nil {
			h.Equal(t, "output", p.Expect(n%100).Stdout(), fmt.Sprintln("out", n))
		} else {
			status := h.Must(protocol.Follower{Client: client, ID: id}.Follow(t.Context()))(t)
			h.Equal(t, fmt.Sprint(status), int(status.Outcome().ExitCode), n%100)
		}
	}
	all := lines(ran)
	slices.Sort(all)
	h.Equal(t, "runs, distinct runs and submissions", fmt.Sprint(len(all), len(slices.Compact(all)), len(cluster.Status("").Submissions)), fmt.Sprint(jobs, jobs, jobs))
	t.Logf("%d jobs, %d SIGKILLs", jobs, kills)
}

// ridesThrough restarts each daemon under a puppet in client mode that has one executor, of one core. Rule D8.
func ridesThrough(t *testing.T, cluster *h.Cluster, worker, p *h.Process, order string, killExecutor func()) {
	first := p.Ask(order)
	app := cluster.AwaitApp("rider", withExecutors("RUNNING"))
	cluster.RestartMaster(syscall.SIGKILL)
	worker = worker.Restart(syscall.SIGKILL)
	worker.Await("worker registered")
	cluster.RestartMaster(syscall.SIGTERM)
	worker.Restart(syscall.SIGTERM).Await("worker registered")
	h.Equal(t, "who ran the task", p.Ask(order), first)
	killExecutor() // Only a master that has the driver again can replace it.
	cluster.AwaitApp("rider", withExecutors("FAILED RUNNING"))
	h.Equal(t, "another ran the next", p.Ask(order) != first, true)
	p.Input.Close()
	p.Expect(0)
	h.Equal(t, "its state", cluster.Status(app.Id).Applications[0].State, protocol.Application_FINISHED)
}

func TestASparkJobRidesThroughRestarts(t *testing.T) {
	for name, settings := range map[string]func(*testing.T) []string{
		"3.5.5 plain": func(*testing.T) []string { return nil },
		"4.0.1 crypto": func(*testing.T) []string {
			return []string{"spark.authenticate.secret " + canary, "spark.network.crypto.enabled true", "spark.network.crypto.saslFallback false"}
		},
		"4.1.2 TLS": func(t *testing.T) []string {
			return append(keyStores(t, "JKS"), "spark.authenticate.secret "+canary, "spark.ssl.rpc.enabled true")
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := withSpark(t)
			env["SPARK_HOME"] = warmSpark(t, env, strings.Fields(name)[0])
			h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-defaults.conf", strings.Join(settings(t), "\n"))
			cluster, worker := ready(t, env, settings(t)...)
			p := puppet(t, env, submit("--master", cluster.URL, "--name", "rider", "--num-executors", "1")...)
			ridesThrough(t, cluster, worker, p, "run 1", func() {
				noCanary(t, env, "what Spark was given")
				h.Must(0, syscall.Kill(h.Running(env, h.ExecutorClass)[0], syscall.SIGKILL))(t)
			})
			h.Contains(t, p.Stderr(), "Master has changed")
			noCanary(t, env, p.Stderr())
		})
	}
}

func TestAGoJobRidesThroughRestarts(t *testing.T) {
	env := withGo(t)
	cluster, worker := ready(t, env)
	ridesThrough(t, cluster, worker, goPuppet(t, env, "--master", cluster.URL, "--name", "rider", "--num-executors", "1"), "pid", func() {
		h.Must(0, syscall.Kill(h.Running(env, "--ferro-executor")[0], syscall.SIGKILL))(t)
	})
}

// Rule W8.
func TestWorkOutlivesAMasterAndNotItsWorker(t *testing.T) {
	env := plain(t)
	cluster, worker := ready(t, env, "spark.ferro.awayLimit 4s", "spark.ferro.superviseLease 6s")
	job, open := gate(t)
	id := cluster.Queue(job...)
	supervised := cluster.Queue("--supervise", "sleep", "998")
	cluster.AwaitState(id, protocol.Submission_RUNNING)
	cluster.AwaitState(supervised, protocol.Submission_RUNNING)

	// With the master down, only the supervised driver stops. So by then the other's bound has passed too.
	cluster.Master.Signal(syscall.SIGKILL)
	h.Eventually(t, "the lease has lapsed", func() bool { return len(h.Running(env, "998")) == 0 })
	open(0)
	cluster.RestartMaster(syscall.SIGKILL)
	cluster.AwaitState(id, protocol.Submission_FINISHED)
	h.Eventually(t, "it runs again", func() bool { return len(h.Running(env, "998")) == 1 })

	id = cluster.Queue("sh", "-c", "setsid sleep 997 & sleep 997")
	h.Eventually(t, "it has its children", func() bool { return len(h.Running(env, "997")) == 2 })
	worker.Signal(syscall.SIGKILL)
	h.Contains(t, cluster.Run("wait", id).Expect(1).Stderr(), "its worker was away for more than 4s")
	h.Eventually(t, "only the master runs", func() bool { return len(h.Processes(env)) == 1 })
}

func TestAKilledShimLeavesNothing(t *testing.T) {
	env := plain(t)
	cluster, worker := ready(t, env)
	job := []string{"sh", "-c", `setsid sleep 996 & echo "shim $PPID."; wait`}
	killShim := func(p *h.Process) {
		shim := h.Must(strconv.Atoi(p.Await(`shim (\d+)\.`)))(t)
		h.Eventually(t, "it has its child", func() bool { return len(h.Running(env, "996")) == 1 })
		h.Must(0, syscall.Kill(shim, syscall.SIGKILL))(t)
	}
	for _, command := range [][]string{append([]string{h.Ferro, "submit"}, job...), cluster.Submit(append([]string{"--wait"}, job...)...)} {
		p := h.Start(t, env, command...)
		killShim(p)
		h.Equal(t, "it has failed", p.Wait() > 0, true)
		h.Equal(t, "orphans", len(h.Running(env, "996")), 0)
	}

	p := h.Start(t, env, cluster.Submit(append([]string{"--wait"}, job...)...)...)
	p.Await("shim ")
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	killShim(p)
	worker.Restart(syscall.SIGKILL)
	p.Expect(1)
	h.Equal(t, "orphans", len(h.Running(env, "996")), 0)
}

func TestWorkOutlivesAPausedMaster(t *testing.T) {
	env := plain(t)
	cluster, _ := ready(t, env, "spark.ferro.awayLimit 25s", "spark.ferro.superviseLease 30s", "spark.worker.timeout 4s")
	job, open := gate(t)
	id := cluster.Queue(job...)
	cluster.AwaitState(id, protocol.Submission_RUNNING)
	cluster.AwaitState(cluster.Queue("--supervise", "sleep", "995"), protocol.Submission_RUNNING)
	cluster.Master.Pause()
	h.Eventually(t, "the longer lease has lapsed", func() bool { return len(h.Running(env, "995")) == 0 })
	cluster.Master.Signal(syscall.SIGCONT)
	open(0)
	cluster.Run("wait", id).Expect(0)
}

func TestDamageToAWorkersFolder(t *testing.T) {
	env, dir := plain(t), t.TempDir()+"/work"
	cluster, worker := ready(t, env, "spark.ferro.superviseLease 3s", "spark.worker.timeout 4s", "spark.ferro.worker.workDir "+dir)
	job, open := gate(t)
	id := cluster.Queue(job...)
	cluster.AwaitState(id, protocol.Submission_RUNNING)
	record := dir + "/attempts/" + id + ".0"
	whole := h.Must(os.ReadFile(record))(t)
	h.WriteFile(t, record, "")
	worker = worker.Restart(syscall.SIGKILL)
	h.Contains(t, worker.Expect(1).Stderr(), record+" is damaged, and its job is running")

	// With no word of how it ended, the job must not be taken for one that never began.
	open(0)
	shim.Attach(record + ".shim").Wait()
	h.WriteFile(t, record, string(whole))
	h.WriteFile(t, record+".shim", "")
	worker = worker.Restart(syscall.SIGKILL)
	cluster.AwaitState(id, protocol.Submission_ERROR)

	// A new worker at the same path must not keep the old one's driver alive.
	cluster.AwaitState(cluster.Queue("--supervise", "sleep", "994"), protocol.Submission_RUNNING)
	h.Eventually(t, "it runs", func() bool { return len(h.Running(env, "994")) == 1 })
	first := h.Running(env, "994")[0]
	worker.Pause()
	h.Must(0, os.RemoveAll(dir))(t)
	worker.Restart(syscall.SIGKILL)
	h.Eventually(t, "another copy runs", func() bool {
		return slices.ContainsFunc(h.Running(env, "994"), func(pid int) bool { return pid != first })
	})
	h.Equal(t, "copies", len(h.Running(env, "994")), 1)
}

func TestAJobThatOnlyItsWorkerKnowsCanBeKilled(t *testing.T) {
	env, dir := plain(t), t.TempDir()+"/state"
	cluster, _ := ready(t, env, "spark.ferro.master.stateDir "+dir)
	id := cluster.Queue("sleep", "993")
	cluster.AwaitState(id, protocol.Submission_RUNNING)
	h.Must(0, os.RemoveAll(dir))(t)
	cluster.RestartMaster(syscall.SIGKILL)
	cluster.Master.Await("worker ALIVE")
	cluster.Run("kill", id).Expect(0)
	h.Eventually(t, "it has ended", func() bool { return len(h.Running(env, "993")) == 0 })
}

func TestAFullDiskRefusesNewWorkAndLosesNone(t *testing.T) {
	asRoot(t)
	env, disk := plain(t), t.TempDir()
	h.Must(0, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=64m"))(t)
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	cluster := h.StartMasterWith(t, env, append(h.OwnHost(), "--state-dir", disk))
	cluster.StartWorker("--cores", "1")
	job, open := gate(t)
	running, queued := cluster.Queue(job...), cluster.Queue("sh", "-c", "exit 9")
	cluster.AwaitState(running, protocol.Submission_RUNNING)
	h.Run(t, env, "cp", "/dev/zero", disk+"/filler").Expect(1)

	refused(t, h.Run(t, env, cluster.Submit("true")...), disk)
	refused(t, h.Run(t, env, cluster.Submit("--files", binary, "true")...), "too full")
	open(3)
	cluster.Run("wait", running).Expect(3)
	cluster.RestartMaster(syscall.SIGKILL)
	cluster.Run("wait", queued).Expect(9)
	h.Must(0, os.Remove(disk+"/filler"))(t)
	h.Eventually(t, "it takes work again", func() bool { return h.Run(t, env, cluster.Submit("--wait", "true")...).Wait() == 0 })
}

// startMasters starts three on one etcd. It returns them with the leader first.
func startMasters(t *testing.T, env conf.Env) (*h.Cluster, []*h.Process) {
	shared := []string{"--etcd", h.StartEtcd(t), "--artifact-dir", t.TempDir()}
	cluster := h.StartMasterWith(t, env, append(h.OwnHost(), shared...))
	cluster.Master.Await("master leads")
	masters := []*h.Process{cluster.Master}
	for range 2 {
		other := h.StartMasterWith(t, env, append(h.OwnHost(), shared...))
		cluster.URL, masters = cluster.URL+","+other.Address(), append(masters, other.Master)
	}
	return cluster, masters
}

// Rules S2, B9, W9.
func TestFailover(t *testing.T) {
	env := withGo(t)
	cluster, masters := startMasters(t, env)
	cluster.StartWorker("--cores", "4", "--memory", "4g")
	leader := func() (found *h.Process) {
		h.Eventually(t, "one leads", func() bool {
			at := slices.IndexFunc(masters, func(p *h.Process) bool {
				return strings.Count(p.Stderr(), "master leads") > strings.Count(p.Stderr(), "no longer leads")
			})
			if at >= 0 {
				found = masters[at]
				masters = slices.Delete(masters, at, at+1)
			}
			return at >= 0
		})
		return found
	}
	job, open := gate(t)
	waiting := h.Start(t, env, cluster.Submit(append([]string{"--wait"}, job...)...)...)
	waiting.Await("(?m)^waiting$")
	driver := goPuppet(t, env, "--master", cluster.URL, "--name", "rider", "--num-executors", "1")
	executor := driver.Ask("pid")
	uploaded := cluster.Queue("--driver-cores", "3", h.WriteFile(t, t.TempDir()+"/job", "#!/bin/sh\nexit 8"))
	_, text := rest(t, "GET", "http://"+cluster.Client().Addresses[2]+"/v1/submissions/status/"+uploaded, "")
	h.Equal(t, "what one that stands by tells Airflow", airflowState(text), "SUBMITTED")

	leader().Signal(syscall.SIGKILL)
	killed := time.Now()
	h.Run(t, env, cluster.Submit("--wait", "-c", "spark.ferro.connectTimeout=5min", "true")...).Expect(0)
	t.Logf("new work had run %v after the SIGKILL", time.Since(killed))

	// A request waits in the paused leader's socket, and must not be taken when that wakes.
	paused := leader()
	old := protocol.Client{Addresses: []string{paused.Await(`spark://([\d.:]+)`)}}
	session := h.Must(old.Connect(t.Context()))(t)
	defer session.Close()
	paused.Pause()
	stale := h.Must(session.Request(&protocol.Kill{All: true}))(t)
	h.Run(t, env, cluster.Submit("--wait", "-c", "spark.ferro.connectTimeout=5min", "true")...).Expect(0)
	paused.Signal(syscall.SIGCONT)
	answer, _ := stale.Recv()
	h.Equal(t, "its answer", answer, nil)
	paused.Await("no longer leads")

	h.Equal(t, "the Go driver's executor", driver.Ask("pid"), executor)
	h.Must(0, syscall.Kill(h.Running(env, "--ferro-executor")[0], syscall.SIGKILL))(t)
	h.Equal(t, "it was replaced", driver.Ask("pid") != executor, true)
	driver.Input.Close()
	driver.Expect(0)
	open(6)
	h.Equal(t, "output", waiting.Expect(6).Stdout(), "waiting\nopened\n")
	cluster.Run("wait", uploaded).Expect(8)
}
