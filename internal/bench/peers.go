package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

const (
	emptyTasks = 10_000
	manyJobs   = 100
)

// peerRows are beside Dask, Ray and Nomad.
var peerRows = []row{
	{name: "From nothing to a first result on two workers", target: 5, prepare: func(b *bench) []side {
		first := func(name string, command ...string) side {
			return side{name, b.within(func(b *bench) figure {
				start := time.Now()
				b.emptyTasks(h.Start(b, b.env, command...), 1)
				return since(start)
			})}
		}
		return []side{first("Dask", peer("python"), h.Job("peer.py"), "dask"), first("", binary, "submit", "--master", "local-cluster[2,1,1024]", b.built("internal/harness/gojob"), "puppet")}
	}},
	{name: "10,000 empty tasks on warm executor processes", target: 25, long: true, prepare: func(b *bench) []side {
		masters := b.clusters()
		warm := func(name string, command ...string) side {
			puppet := h.Start(b, b.env, command...)
			puppet.Await("ready")
			return timed(name, func() { b.emptyTasks(puppet, emptyTasks) })
		}
		b.keepsExecutors = true
		return []side{
			// Spark's default logging would cost it more than its scheduling does.
			warm("Spark", b.home+"/bin/spark-submit", "--master", masters[0], "-c", "spark.log.level=WARN", "--class", "Puppet", h.Jobs(b)),
			warm("Ray", peer("python"), h.Job("peer.py"), "ray"), warm("Dask", peer("python"), h.Job("peer.py"), "dask"),
			warm("", binary, "submit", "--master", masters[1], b.built("internal/harness/gojob"), "puppet"),
		}
	}},
	{name: "Submit a command until it runs, by command line", target: 5, prepare: func(b *bench) []side {
		b.startNomad()
		cluster := b.cluster()
		return []side{
			b.marking("Nomad", 1, func(id string, command []string) {
				h.Start(b, b.env, peer("nomad"), "job", "run", "-detach", "-json", h.WriteFile(b, b.TempDir()+"/job", nomadJob(id, command)))
			}),
			b.marking("", 1, func(_ string, command []string) {
				h.Start(b, b.env, append([]string{binary, "submit", "--master", cluster.URL, "--deploy-mode", "cluster"}, command...)...)
			}),
		}
	}},
	{name: "100 such jobs, by API", target: 10, long: true, prepare: func(b *bench) []side {
		b.startNomad()
		session := h.Must(b.cluster().Client().Connect(context.Background()))(b)
		b.Cleanup(func() { session.Close() })
		return []side{
			b.marking("Nomad", manyJobs, func(id string, command []string) {
				b.request("EvalID", "POST", nomadURL+"/v1/jobs", nomadJob(id, command))
			}),
			b.marking("", manyJobs, func(id string, command []string) { b.submit(session, id, command...) }),
		}
	}},
}

// peer returns the path of a program that bin/bench has installed.
func peer(name string) string { return os.Getenv("FERRO_BENCH_PEERS") + "/bin/" + name }

func (b *bench) emptyTasks(puppet *h.Process, count int) {
	if puppet.Ask(fmt.Sprint("empty ", count)) != fmt.Sprint(count) {
		b.Fatalf("%q gave a wrong count", puppet.Args)
	}
}

// submit queues a command of one core.
func (b *bench) submit(session *protocol.Session, key string, command ...string) {
	job := &protocol.Job{Name: key, Arguments: command, Needs: &protocol.Needs{Driver: &protocol.Size{Cores: 1, MemoryMib: 16}}}
	h.Must(protocol.Exchange[*protocol.Status](session, &protocol.Submit{Key: key, Job: job}))(b)
}

// marking returns a side that submits jobs which each make a file, and ends when all the files are there.
func (b *bench) marking(name string, count int, submit func(id string, command []string)) side {
	touch, rounds := h.Must(exec.LookPath("touch"))(b), 0
	return side{name, func() figure {
		dir, start := b.TempDir(), time.Now()
		rounds++
		for n := range count {
			submit(fmt.Sprintf("job-%d-%d", rounds, n), []string{touch, fmt.Sprint(dir, "/", n)})
		}
		h.Eventually(b, "all have run", func() bool { return len(h.Must(os.ReadDir(dir))(b)) == count })
		defer time.Sleep(time.Second + time.Duration(count)*30*time.Millisecond) // Its clearing up must not slow the other side.
		return since(start)
	}}
}

const nomadURL = "http://127.0.0.1:4646"

// startNomad starts an agent in development mode, which keeps its state only in memory.
func (b *bench) startNomad() {
	config := h.WriteFile(b, b.TempDir()+"/agent.hcl", `log_level = "INFO"
disable_update_check = true
client {
  cpu_total_compute = 4000
  options = { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault" }
}`)
	h.Start(b, b.env, peer("nomad"), "agent", "-dev", "-config", config).Await("node registration complete")
}

func nomadJob(id string, command []string) string {
	type object = map[string]any
	task := object{"Name": "t", "Driver": "raw_exec", "Config": object{"command": command[0], "args": command[1:]}, "Resources": object{"CPU": 1, "MemoryMB": 16}}
	group := object{"Name": "g", "Tasks": []object{task}, "EphemeralDisk": object{"SizeMB": 110}}
	text, _ := json.Marshal(object{"Job": object{"ID": id, "Type": "batch", "TaskGroups": []object{group}}})
	return string(text)
}
