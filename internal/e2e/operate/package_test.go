//go:build linux

package operate

import (
	"os"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
)

func TestPackageConfFolder(t *testing.T) {
	env := plain(t)
	delete(env, "SPARK_CONF_DIR")
	root := t.TempDir()
	write := func(path string) { h.WriteFile(t, root+path, `"spark.app.name" = "named"`) }
	write("/etc/ferro/ferro.toml")
	write("/unused/conf/ferro.toml.template")
	write("/used/conf/ferro.toml")
	h.Run(t, env, "install", "-D", binary, root+"/usr/bin/ferro").Expect(0)
	settings := func(program string, more conf.Env) string {
		return h.Run(t, env.With(more), program, "submit", "--dry-run", "true").Expect(0).Stdout()
	}
	h.Contains(t, settings(root+"/usr/bin/ferro", nil), root+"/etc/ferro/ferro.toml")
	h.Contains(t, settings(root+"/usr/bin/ferro", conf.Env{"SPARK_HOME": root + "/unused"}), root+"/etc/ferro/ferro.toml")
	h.Contains(t, settings(root+"/usr/bin/ferro", conf.Env{"SPARK_HOME": root + "/used"}), root+"/used/conf/ferro.toml")
	lacks(t, settings(root+"/usr/bin/ferro", conf.Env{"SPARK_CONF_DIR": t.TempDir()}), "ferro.toml")
	lacks(t, settings(binary, nil), "ferro.toml")
}

// usersProgram launches itself, as a driver with executors of its own.
const usersProgram = `package main

import (
	"context"
	"fmt"
	"os"

	"github.com/ferro-launch/ferro/driverrt"
	"github.com/ferro-launch/ferro/launcher"
)

var sum = driverrt.Reduce("sum", func(a, b int) int { return a + b })

func main() {
	if len(os.Args) == 2 && os.Args[1] == "launch" {
		job := launcher.Launcher{Master: "local-cluster[2,1,1024]", App: os.Args[0], Stdout: os.Stdout, Stderr: os.Stderr}
		handle, err := job.Start(context.Background())
		if err != nil {
			panic(err)
		}
		fmt.Println("launched:", handle.Wait(context.Background()))
		return
	}
	driverrt.Main(func(ctx context.Context, c *driverrt.Context) error {
		total, err := sum(ctx, driverrt.Parallelize(c, []int{1, 2, 3, 4}, 2))
		fmt.Println("sum:", total)
		return err
	})
}
`

func TestAnotherModuleImportsFerro(t *testing.T) {
	env := plain(t)
	const ferro = "github.com/ferro-launch/ferro"
	dir := t.TempDir()
	h.WriteFile(t, dir+"/main.go", usersProgram)
	h.WriteFile(t, dir+"/go.mod", "module user\ngo 1.26.0\nrequire "+ferro+" v0.0.0\nreplace "+ferro+" => "+h.Path(""))
	h.WriteFile(t, dir+"/go.sum", string(h.Must(os.ReadFile(h.Path("go.sum")))(t)))
	h.Run(t, env, "go", "build", "-C", dir, "-mod=mod", "-ldflags=-s -w", "-o", "user").Expect(0)
	if got := h.Run(t, env, dir+"/user", "launch").Expect(0).Stdout(); strings.TrimSpace(got) != "sum: 10\nlaunched: <nil>" {
		t.Errorf("got %q", got)
	}
	lacks(t, h.Run(t, env, "go", "version", "-m", dir+"/user").Expect(0).Stdout(), "go.etcd.io")
}
