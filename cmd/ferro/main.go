// Ferro launches Spark applications and plain commands, and runs the cluster under them.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	_ "github.com/ferro-launch/ferro/cmd/ferro/phaseone"
	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/version"
	"github.com/ferro-launch/ferro/launcher"
	_ "github.com/ferro-launch/ferro/launcher/shim/early" // This program is also the shim.
	"github.com/ferro-launch/ferro/submit"
)

var console = submit.Console{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}

// An exitCode is the error by which a command chooses the process's exit code, with no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	var noHelp error
	app := newApp()
	app.CommandNotFound = func(_ *cli.Context, typed string) { noHelp = unknownCommand(app, typed) }
	err := app.Run(flagsFirst(app, os.Args))
	if noHelp != nil {
		err = noHelp
	}
	if restart, ok := errors.AsType[*launcher.Restart](err); ok {
		err = become(restart.Command, restart.Env)
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	} else if err != nil {
		console.Say("%s", strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

func newApp() *cli.App {
	app := &cli.App{
		Name: "ferro", Usage: "launch Spark applications and plain commands, and run the cluster under them", Version: version.Ferro,
		Commands: []*cli.Command{
			submitCommand, shellCommand, statusCommand, logsCommand, waitCommand, killCommand,
			upCommand, masterCommand, workerCommand, drainCommand,
			doctorCommand, homeCommand, warmCommand, completionCommand, classCommand, envCommand,
		},
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              usageError,
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return cli.ShowAppHelp(c)
			}
			return unknownCommand(c.App, c.Args().First())
		},
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
	}
	return app
}

func unknownCommand(app *cli.App, typed string) error {
	var names []string
	for _, command := range app.VisibleCommands() {
		names = append(names, command.Name)
	}
	return fmt.Errorf("unknown command %q: %s`ferro --help` lists them all", typed, conf.DidYouMean(typed, names))
}

func usageError(c *cli.Context, err error, _ bool) error {
	question := ""
	if typed, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: "); unknown {
		var names []string
		for _, flag := range c.Command.VisibleFlags() {
			names = append(names, "--"+flag.Names()[0])
		}
		question = conf.DidYouMean(typed, names)
	}
	return fmt.Errorf("%w: %ssee `%s --help`", err, question, c.Command.HelpName)
}

// flagsFirst moves a command's flags ahead of its other arguments, since the parser stops at the first
// of those.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 3 {
		return args
	}
	command := app.Command(args[1])
	if command == nil || command.SkipFlagParsing {
		return args
	}
	takesValue := map[string]bool{}
	for _, flag := range command.Flags {
		for _, name := range flag.Names() {
			takesValue[name] = flag.(cli.DocGenerationFlag).TakesValue()
		}
	}
	front, others := append([]string{}, args[:2]...), []string{}
	for i := 2; i < len(args); i++ {
		switch name, isFlag := strings.CutPrefix(args[i], "-"); {
		case !isFlag:
			others = append(others, args[i])
		case !takesValue[strings.TrimPrefix(name, "-")]:
			front = append(front, args[i])
		case i+1 == len(args): // Left last, it draws the parser's own complaint.
			return append(front, args[i])
		default:
			front, i = append(front, args[i], args[i+1]), i+1
		}
	}
	return append(front, others...)
}

// become replaces this process with a command, which also gets the variables in more.
func become(command []string, more conf.Env) error {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, command, conf.Environ().With(more).List())
}

// wantArgs refuses a number of arguments outside a range.
func wantArgs(c *cli.Context, least, most int) error {
	if c.NArg() > most {
		return fmt.Errorf("unexpected argument %q: see `%s --help`", c.Args().Get(most), c.Command.HelpName)
	} else if c.NArg() < least {
		return fmt.Errorf("an argument is missing: write `%s %s`", c.Command.HelpName, c.Command.ArgsUsage)
	}
	return nil
}
