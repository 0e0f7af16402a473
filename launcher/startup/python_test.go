package startup

import (
	"archive/zip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/conf"
)

func TestPythonSeesNoDifference(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	spark, own := t.TempDir(), t.TempDir()
	library := func(answer string) {
		var data strings.Builder
		archive := zip.NewWriter(&data)
		file, _ := archive.Create("library.py")
		_, err := file.Write([]byte("def answer(): return " + answer))
		check(t, err, archive.Close())
		write(t, spark+"/python/lib/library.zip", data.String())
	}
	write(t, own+"/sitecustomize.py", "print('mine')")
	const script = `import library, os, sitecustomize, sys
print(library.answer(), library.__file__, library.answer.__code__.co_filename, sitecustomize.__file__, sys.path, os.environ["PYTHONPATH"])`
	linked := t.TempDir() // as a home is
	check(t, os.Symlink(spark+"/python", linked+"/python"))
	plain := conf.Env{"SPARK_HOME": linked, "PYTHONPATH": spark + "/python/lib/library.zip:" + own, "PATH": os.Getenv("PATH"), "HOME": os.Getenv("HOME")}
	fast := plain.With(nil)
	UsePython(&conf.Conf{}, fast)
	run := func(env conf.Env) string {
		python := exec.Command("python3", "-c", script)
		python.Env = env.List()
		output, err := python.CombinedOutput()
		check(t, err)
		return string(output)
	}
	compare := func(step string, wantKept int) []string {
		t.Helper()
		got, want := run(fast), run(plain)
		kept, _ := filepath.Glob(os.Getenv("XDG_CACHE_HOME") + "/ferro/python/*/[0-9a-f]*")
		if got != want || !strings.HasPrefix(got, "mine\n") || len(kept) != wantKept {
			t.Fatalf("%s: got %s with %q kept, want %s", step, got, kept, want)
		}
		return kept
	}
	library("1")
	compare("at first", 1)
	kept := compare("with the bytecode kept", 1)
	check(t, os.Truncate(kept[0], 20))
	compare("with that cut short", 1)
	library("2")
	compare("with a new source", 2)

	check(t, os.Rename(spark+"/python/lib/library.zip", linked+"/library.zip"))
	for _, env := range []conf.Env{plain, fast} {
		env["PYTHONPATH"] += ":" + linked + "/library.zip"
	}
	compare("with a user's archive in Spark's home", 2)
}
