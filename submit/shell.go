package submit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/home"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/launcher/startup"
)

// Shell opens one of Spark's shells. args are a language, which is Scala if it is left out, and then submit's
// options and the shell's own. The error may be a [launcher.Restart].
func Shell(ctx context.Context, env conf.Env, args []string, console Console) (int, error) {
	language := "scala"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		language, args = args[0], args[1:]
	}
	submitArgs, known := map[string][]string{
		"scala":  append([]string{"--class", "org.apache.spark.repl.Main", "--name", "Spark shell"}, args...),
		"sql":    append([]string{"--class", "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver"}, args...),
		"python": slices.Concat([]string{"--name", "PySparkShell"}, args, []string{"pyspark-shell"}),
	}[language]
	if !known {
		return 0, fmt.Errorf("there is no %q shell: choose scala, python or sql", language)
	}
	s, err := launcher.Resolve(ctx, env, submitArgs, console.Say)
	if restart, ok := errors.AsType[*launcher.Restart](err); ok { // It must come back here, and not to submit.
		script := restart.Command[:len(restart.Command)-len(submitArgs)-2]
		restart.Command = slices.Concat(script, []string{self.Path(), "shell", language}, args)
	}
	if err != nil {
		return 0, err
	}
	if s.Action != launcher.Submit || s.Options.Has(option.DryRun) {
		return Run(ctx, s, console)
	} else if language == "python" {
		return 0, pythonShell(ctx, s, submitArgs, console)
	}
	if language == "scala" && conf.Remote.IsSet(s.Conf) && !strings.HasPrefix(s.Spark.Version, "3.") {
		if s.Options, err = option.Parse(append(submitArgs, "--class", "org.apache.spark.sql.application.ConnectRepl")); err != nil {
			return 0, err
		}
	}
	// The shells' line editors leave the terminal raw if they are killed.
	if state, err := term.GetState(int(console.Stdin.Fd())); err == nil {
		defer term.Restore(int(console.Stdin.Fd()), state) //nolint:errcheck // The terminal may have gone.
	}
	return Run(ctx, s, console)
}

// pythonShell asks for this process to become Python, which then starts submit for its JVM, as any PySpark
// program does: through SPARK_HOME.
func pythonShell(ctx context.Context, s *launcher.Submission, submitArgs []string, console Console) error {
	if !s.IsGateway() || len(s.Options.AppArgs) > 0 {
		return fmt.Errorf("the Python shell takes only options, and got %q: run a script with `ferro submit`", s.Options.App)
	}
	if err := errors.Join(s.Prepare(ctx, console.Say), s.PreparePython(ctx, console.Say)); err != nil {
		return err
	}
	sparkHome, err := home.For(s.Spark)
	if err != nil {
		return err
	}
	python, executors := s.Pythons()
	options, err := conf.SplitOptions(s.Env["PYSPARK_DRIVER_PYTHON_OPTS"])
	if err != nil {
		return fmt.Errorf("cannot read the options in PYSPARK_DRIVER_PYTHON_OPTS: %w", err)
	}
	env := conf.Env{
		"SPARK_HOME": sparkHome, "SPARK_CONF_DIR": s.ConfDir(s.Spark), "PYSPARK_PYTHON": executors, "PYTHONHASHSEED": s.Env["PYTHONHASHSEED"],
		"PYTHONPATH":          strings.Join(append(s.Spark.PythonPath(), filepath.SplitList(s.Env["PYTHONPATH"])...), ":"),
		"OLD_PYTHONSTARTUP":   s.Env["PYTHONSTARTUP"],
		"PYTHONSTARTUP":       filepath.Join(s.Spark.Home, "python", "pyspark", "shell.py"),
		"PYSPARK_SUBMIT_ARGS": conf.JoinOptions(submitArgs), // Python's shlex reads the same quoting.
	}
	if conf.Remote.IsSet(s.Conf) {
		env["SPARK_REMOTE"], env["SPARK_CONNECT_MODE_ENABLED"] = conf.Remote.Get(s.Conf), "1"
	}
	startup.UsePython(s.Conf, env)
	return &launcher.Restart{Command: append([]string{python}, options...), Env: env}
}
