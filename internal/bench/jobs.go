package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/gofrs/flock"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/launcher"
)

var local = [2]string{"local[2]", "local[2]"}

func java(b *bench) []string { return []string{"--class", "Sum", h.Jobs(b)} }

func python(name string) func(*bench) []string {
	return func(*bench) []string { return []string{h.Job(name)} }
}

// jobRows returns the rows that run a job from submit to exit.
func jobRows() (rows []row) {
	for _, cold := range []bool{false, true} {
		for _, job := range []struct {
			name, want string
			args       func(*bench) []string
			warmOnly   bool
		}{
			{name: "Java job", want: h.SumOutput(), args: java},
			{name: "PySpark job", want: h.SumOutput(), args: python("rdd.py")},
			{name: "SQL job in Python", want: h.SumOutput(), args: python("sql.py")},
			{name: "SQL job in Python, unlike the training", want: "visits: 50000", args: python("sessions.py"), warmOnly: true},
			{name: "SQL job in Java, unlike the training", want: "9 rows, 49999 at most", warmOnly: true, args: func(b *bench) []string {
				return []string{"--class", "Orders", h.Jobs(b)}
			}},
		} {
			if cold && job.warmOnly {
				continue
			}
			for _, place := range []string{"`local[2]`", "running cluster"} {
				r := row{name: "Short " + job.name + ", " + place, target: 2, prepare: func(b *bench) []side {
					if cold {
						b.dropCache()
					}
					if place == "running cluster" {
						return b.submits(b.clusters(), job.want, job.args(b)...)
					}
					return b.submits(local, job.want, job.args(b)...)
				}}
				if cold {
					r.name, r.target, r.long = r.name+", no cache yet", 1, true
				}
				rows = append(rows, r)
			}
		}
	}
	return append(rows, otherJobRows...)
}

// dropCache makes every run a first run, by holding the lock of an empty cache's builder.
func (b *bench) dropCache() {
	cache := b.TempDir()
	lock := flock.New(h.WriteFile(b, cache+"/ferro/startup/.lock", ""))
	h.Must(0, lock.Lock())(b)
	b.Cleanup(func() { lock.Close() })
	b.env, b.forgotten = b.env.With(conf.Env{"XDG_CACHE_HOME": cache}), cache+"/ferro/python"
}

var otherJobRows = []row{
	{name: "Java WordCount of 1 GB, running cluster", target: 1, long: true, prepare: func(b *bench) []side {
		path, _, want := wordCount(b)
		return b.submits(b.clusters(), want, "--class", "WordCount", h.Jobs(b), path)
	}},
	{name: "CPU-bound Java job, running cluster", target: 1, long: true, prepare: func(b *bench) []side {
		b.needsNoWarmUp = true
		return b.submits(b.clusters(), "has 986 steps", "--class", "Spin", h.Jobs(b), "800000000")
	}},
	{name: "Go WordCount of 1 GB, running cluster, beside the Java one", target: 5, long: true, prepare: func(b *bench) []side {
		path, counts, want := wordCount(b)
		masters := b.clusters()
		return []side{
			b.submits(masters, want, "--class", "WordCount", h.Jobs(b), path)[0],
			b.submits(masters, fmt.Sprintf("\nword1234\t%d\n", counts["word1234"]), b.built("examples/wordcount"), path)[1],
		}
	}},
	{name: "Short Java job through Java's `SparkLauncher`, `local[2]`", prepare: func(b *bench) []side { return b.homes(h.SumOutput()+"FINISHED", sparkLauncher(b)) }},
	{name: "Short Java job through a Go handle, beside `SparkLauncher`", prepare: func(b *bench) []side {
		var output strings.Builder
		job := launcher.Launcher{Binary: binary, Master: local[0], Class: "Sum", App: h.Jobs(b), Env: b.env, Dir: b.TempDir(), Stdout: &output}
		return []side{b.homes(h.SumOutput()+"FINISHED", sparkLauncher(b))[0], timed("", func() {
			output.Reset()
			if h.Must(0, h.Must(job.Start(context.Background()))(b).Wait(context.Background()))(b); output.String() != h.SumOutput() {
				b.Fatalf("the job printed %q", &output)
			}
		})}
	}},
	{name: "Scala shell, one job", prepare: func(b *bench) []side {
		script := h.WriteFile(b, b.TempDir()+"/job.scala", `println("sum=" + sc.range(0, 9).map(_ * 2).sum); sys.exit(0)`)
		return b.homes("sum=72", func(home string) []string { return []string{home + "/bin/spark-shell", "-I", script} })
	}},
	{name: "SQL shell, one query", prepare: func(b *bench) []side {
		return b.homes("sum=72", func(home string) []string {
			return []string{home + "/bin/spark-sql", "-e", "select concat('sum=', sum(id * 2)) from range(9)"}
		})
	}},
}

func sparkLauncher(b *bench) func(home string) []string {
	return func(home string) []string {
		return []string{"java", "-cp", h.Jobs(b) + ":" + home + "/jars/*", "Launch", local[0], h.Jobs(b), "Sum"}
	}
}

// wordCount returns a file of 1 GB, and what the Java WordCount prints for it.
func wordCount(b *bench) (path string, counts map[string]int, want string) {
	path, counts = h.Words(b, 1_000_000_000)
	words := 0
	for _, count := range counts {
		words += count
	}
	return path, counts, fmt.Sprintf("%d words, %d distinct", words, len(counts))
}
