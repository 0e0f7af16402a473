package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

// commandRows are about the launch layer itself, beside Spark's.
var commandRows = []row{
	{name: "Phase one", target: 10, prepare: func(b *bench) []side {
		args := append([]string{"org.apache.spark.deploy.SparkSubmit"}, java(b)...)
		return []side{
			b.command("Spark", b.env.With(conf.Env{"SPARK_SCALA_VERSION": "2.13"}), "Sum\x00",
				append([]string{"java", "-Xmx128m", "-cp", b.home + "/jars/*", "org.apache.spark.launcher.Main"}, args...)...),
			b.command("", b.env, "Sum\x00", append([]string{binary, "class", "--list"}, args...)...),
		}
	}},
	{name: "`--version`", target: 50, prepare: func(b *bench) []side {
		return b.clients([2]string{"version " + h.Latest, "version " + h.Latest}, func(int) []string { return []string{"--version"} })
	}},
	{name: "`--status`", target: 50, prepare: func(b *bench) []side {
		masters, ids := b.restMasters()
		// Spark's client logs the state at a level that it hides.
		return b.clients([2]string{"", "SUBMITTED"}, func(side int) []string { return []string{"--master", masters[side], "--status", ids[side]} })
	}},
	{name: "Cluster submit, which on Ferro is durable", target: 50, prepare: func(b *bench) []side {
		masters, _ := b.restMasters()
		return b.clients([2]string{"driver-", "driver-"}, func(side int) []string { return b.unplaceable(masters[side]) })
	}},
	{name: "Master and worker ready", target: 50, prepare: func(b *bench) []side {
		return b.daemons(func(_ *bench, start time.Time) figure { return since(start) })
	}},
	{name: "Their idle memory (PSS)", target: 10, prepare: func(b *bench) []side {
		return b.daemons(func(b *bench, _ time.Time) figure {
			time.Sleep(5 * time.Second) // They are measured at rest.
			total := figure{isMemory: true}
			for pid := range h.Processes(b.env) {
				total.value += b.memory(pid, "smaps_rollup", "Pss")
			}
			return total
		})
	}},
	{name: "1,000 REST status requests", prepare: func(b *bench) []side {
		masters, ids := b.restMasters()
		return b.requests(func(side int) {
			b.request("SUBMITTED", "GET", "http://"+strings.TrimPrefix(masters[side], "spark://")+"/v1/submissions/status/"+ids[side], "")
		})
	}},
	{name: "Upload of a new 1 GB file, beside `sha256sum`, `cp` and `sync`", long: true, prepare: func(b *bench) []side {
		cluster, dir := h.StartMaster(b, b.env), b.TempDir()
		path, _ := h.Words(b, 1_000_000_000)
		upload := b.command("", b.env, "driver-", binary, "submit", "--master", cluster.URL, "--deploy-mode", "cluster", "--files", path, "true")
		return []side{b.command("Those", b.env, path, "sh", "-c", `sha256sum "$0" && cp "$0" "$1" && sync "$1" && rm "$1"`, path, dir+"/copy"), {"", func() figure {
			file := h.Must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))(b)
			defer file.Close()
			fmt.Fprintln(file)
			return upload.measure()
		}}}
	}},
	{name: "Reading a log of 500 MB through the master", prepare: func(b *bench) []side {
		cluster := b.cluster()
		id := cluster.Queue("head", "-c", "500000000", "/dev/zero")
		cluster.AwaitState(id, protocol.Submission_FINISHED)
		return []side{b.command("", b.env, "500000000", "sh", "-c", `"$0" logs -f --master "$1" "$2" | wc -c`, binary, cluster.URL, id)}
	}},
}

// clients returns both sides of spark-submit with some arguments, and notes the most memory that Ferro's takes.
func (b *bench) clients(want [2]string, args func(side int) []string) []side {
	ferro := append([]string{binary, "submit"}, args(1)...)
	// A child of this process would count this one's memory as its own.
	peak := b.run(b.env, "", append([]string{peer("time"), "-f", "peak %M"}, ferro...)...).Await(`peak (\d+)`)
	b.note = fmt.Sprintf("%.0f MB", h.Must(strconv.ParseFloat(peak, 64))(b)*1024/1e6)
	return []side{b.command("Spark", b.env, want[0], append([]string{b.home + "/bin/spark-submit"}, args(0)...)...), b.command("", b.env, want[1], ferro...)}
}

// unplaceable returns the arguments of a submission that stays queued, so that it does not slow the next.
func (b *bench) unplaceable(master string) []string {
	return append([]string{"--master", master, "--deploy-mode", "cluster", "--driver-cores", "9", "-c", "spark.master.rest.enabled=true"}, java(b)...)
}

var submissionID = regexp.MustCompile(`driver-[\d-]+`)

// restMasters starts both clusters, and returns where their REST APIs are, and a queued submission on each.
func (b *bench) restMasters() (masters, ids [2]string) {
	_, port := h.StartApache(b, b.env, b.home, workerSize...)
	masters = [2]string{"spark://127.0.0.1:" + port, b.cluster().URL}
	for side, master := range masters {
		ids[side] = submissionID.FindString(b.run(b.env, "driver-", append([]string{binary, "submit"}, b.unplaceable(master)...)...).Stdout())
	}
	return masters, ids
}

func (b *bench) requests(request func(side int)) (sides []side) {
	for side, name := range []string{"Spark", ""} {
		sides = append(sides, timed(name, func() {
			for range 1000 {
				request(side)
			}
		}))
	}
	return sides
}

// request sends one over HTTP, and checks that the reply has want.
func (b *bench) request(want, method, url, body string) {
	response := h.Must(http.DefaultClient.Do(h.Must(http.NewRequest(method, url, strings.NewReader(body)))(b)))(b)
	defer response.Body.Close()
	if reply := string(h.Must(io.ReadAll(response.Body))(b)); !strings.Contains(reply, want) {
		b.Fatalf("%s answered %s", url, reply)
	}
}

// daemons returns both sides of starting a master, and then a worker until it has registered.
func (b *bench) daemons(measure func(b *bench, start time.Time) figure) []side {
	return []side{
		{"Spark", b.within(func(b *bench) figure {
			start := time.Now()
			h.StartApache(b, b.env, b.home, workerSize...)
			return measure(b, start)
		})},
		{"", b.within(func(b *bench) figure {
			start := time.Now()
			url := h.Start(b, b.env, binary, "master", "--port", "0").Await(`spark://[\d.:]+`)
			h.Start(b, b.env, slices.Concat([]string{binary, "worker", url}, workerSize)...).Await("worker registered")
			return measure(b, start)
		})},
	}
}
