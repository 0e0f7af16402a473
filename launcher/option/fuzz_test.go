package option

import (
	"slices"
	"strings"
	"testing"
)

// The input is a command line, with NUL between its arguments.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"--master a --master=b --name --verbose x.jar --jars j",
		"-v --supervise=false -c spark.a=1 --driver-memory 2g --dry-run x.py",
		"--class org.apache.spark.repl.Main -I f --master m --x=y",
		"--properties-file= -c=a=b",
		"--conf a --kill",
	} {
		f.Add(strings.ReplaceAll(seed, " ", "\x00"))
	}
	keep := func(_, value string) (string, bool) { return value, true }
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, "\x00")
		o, err := Parse(args)
		if strings.Join(args, "\x00") != line {
			t.Fatalf("the arguments were changed to %q", args)
		} else if err != nil {
			return
		}
		rest := args
		for _, arg := range o.AppArgs {
			at := slices.Index(rest, arg)
			if at < 0 {
				t.Fatalf("the application's arguments %q are not as they were given", o.AppArgs)
			}
			rest = rest[at+1:]
		}
		for _, name := range o.Stray() {
			if !slices.ContainsFunc(o.AppArgs, func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") }) {
				t.Errorf("%s is not among %q", name, o.AppArgs)
			}
		}
		forSpark := o.ForSpark(keep)
		if again, err := Parse(forSpark); err != nil || len(again.AppArgs) > 0 || !slices.Equal(again.ForSpark(keep), forSpark) {
			t.Errorf("%q came back as %+v, %v", forSpark, again, err)
		}
	})
}
