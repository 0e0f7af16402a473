package option

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ line, app, appArgs, forSpark, stray string }{
		{"--master a --master=b --name --verbose x.jar", "x.jar", "", "--master b --name --verbose", ""},
		{"-v --supervise=false -c spark.a=1 --driver-memory 2g --dry-run x.py", "x.py", "", "--supervise --verbose", ""},
		{"x.jar --conf=a=b --help -c --jars j --jars k", "x.jar", "--conf=a=b --help -c --jars j --jars k", "", "--conf --jars"},
		{"--class org.apache.spark.repl.Main -I f --master m --x=y", "spark-shell", "-I f --x=y", "--master m --class org.apache.spark.repl.Main", ""},
	} {
		o, err := Parse(strings.Fields(c.line))
		if err != nil {
			t.Fatal(err)
		}
		join := func(items []string) string { return strings.Join(items, " ") }
		got := []string{o.App, join(o.AppArgs), join(o.ForSpark(func(_, value string) (string, bool) { return value, true })), join(o.Stray())}
		if want := []string{c.app, c.appArgs, c.forSpark, c.stray}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", c.line, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for line, want := range map[string]string{
		"--pasword=hunter2 x":  `unknown option "--pasword": ` + "`ferro submit --help` lists them all",
		"-c=a=b x":             "-c takes its value after a space: write -c VALUE",
		"--properties-file= x": "--properties-file is empty: give it a value, or leave it out",
		"--master":             "--master has no value: write --master URL",
		"--conf spark.a x":     `--conf "spark.a" has no value: write --conf KEY=VALUE`,
	} {
		if _, err := Parse(strings.Fields(line)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
