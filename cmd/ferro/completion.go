package main

import (
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"

	"github.com/ferro-launch/ferro/launcher/option"
)

// completions has a template for each shell. The scripts are static, so Tab never runs Ferro.
//
//go:embed completions
var completions embed.FS

var shells = []string{"bash", "zsh", "fish"}

var completionCommand = &cli.Command{
	Name: "completion", Usage: "print a shell's completion script", ArgsUsage: strings.Join(shells, "|"),
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 1, 1); err != nil {
			return err
		}
		shell := c.Args().First()
		if !slices.Contains(shells, shell) {
			return fmt.Errorf("there is no completion for %q: choose bash, zsh or fish", shell)
		}
		script, err := template.New(shell).Funcs(template.FuncMap{"join": strings.Join}).ParseFS(completions, "completions/"+shell)
		if err != nil {
			return err
		}
		return script.Execute(os.Stdout, completable(c.App))
	},
}

// A word is a command or a flag, as the templates see it.
type word struct {
	Name, Hint string
	Flags      []word   // a command's
	TakesValue bool     // a flag's
	Choices    []string // for what follows; without them, any file
}

var choices = map[string][]string{"completion": shells, "shell": {"scala", "python", "sql"}, option.DeployMode.Name: {"client", "cluster"}}

// unquotable replaces what some shell would act on, within single quotes or in a hint.
var unquotable = strings.NewReplacer("'", "’", "`", "", `\`, "", "[", "(", "]", ")")

func newWord(name, doc string, takesValue bool) word {
	sentence, _, _ := strings.Cut(doc+" ", ". ")
	return word{Name: name, Hint: unquotable.Replace(strings.TrimSpace(sentence)), TakesValue: takesValue, Choices: choices[name]}
}

func completable(app *cli.App) (commands []word) {
	for _, command := range app.VisibleCommands() {
		w := newWord(command.Name, command.Usage, false)
		if command.SkipFlagParsing { // It takes submit's options.
			for _, o := range option.Listed() {
				w.Flags = append(w.Flags, newWord(o.Name, o.Doc, o.Arg != ""))
			}
		} else {
			for _, flag := range append(command.VisibleFlags(), cli.HelpFlag) {
				doc := flag.(cli.DocGenerationFlag)
				w.Flags = append(w.Flags, newWord("--"+flag.Names()[0], doc.GetUsage(), doc.TakesValue()))
			}
			w.Flags = slices.CompactFunc(w.Flags, func(a, b word) bool { return a.Name == b.Name }) // The running command has --help already.
		}
		commands = append(commands, w)
	}
	return commands
}
