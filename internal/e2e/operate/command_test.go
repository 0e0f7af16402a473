//go:build linux

package operate

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/internal/golden"
	h "github.com/ferro-launch/ferro/internal/harness"
)

func TestCommandReferenceIsCurrent(t *testing.T) {
	env := plain(t)
	help := func(args ...string) string {
		return h.Run(t, env, slices.Concat([]string{binary}, args, []string{"--help"})...).Expect(0).Stdout()
	}
	var index, sections strings.Builder
	index.WriteString("| Command | Use it to |\n|---|---|\n")
	for _, row := range regexp.MustCompile(`(?m)^   (\w+)  +(.+)$`).FindAllStringSubmatch(help(), -1) {
		fmt.Fprintf(&index, "| [`%s`](#ferro-%[1]s) | %s |\n", row[1], row[2])
		text := help(row[1])
		if row[1] == "shell" { // Its --help is submit's.
			text = h.Run(t, env, binary, "help", "shell").Expect(0).Stdout()
		}
		fmt.Fprintf(&sections, "\n## ferro %s\n\n```text\n%s\n```\n", row[1], strings.TrimSpace(text))
	}
	golden.CheckSection(t, h.Path("docs/commands.md"), index.String()+sections.String())
}

func TestDidYouMean(t *testing.T) {
	env := plain(t)
	for line, want := range map[string]string{
		"stauts":                                       "status",
		"help stauts":                                  "status",
		"submit -c spark.fero.stopGrace=1 true":        "spark.ferro.stopGrace",
		"--vesion":                                     "--version",
		"worker --work-dri x":                          "--work-dir",
		"logs ID --folow":                              "--follow",
		"submit --mastr local true":                    "--master",
		"submit -master local true":                    "--master",
		"submit --executor-mem=1g true":                "--executor-memory",
		"submit -c spark.ferro.stopgrace=1 true":       "spark.ferro.stopGrace",
		"submit -c spark.ferro.driverEnvs.TZ=UTC true": "spark.ferro.driverEnv.TZ",
		// Nothing is near these, or only something hidden.
		"frobnicate": "", "classs": "", "up --bogus": "", "submit --usage-eror": "", "submit -c spark.ferro.turbo=1 true": "",
	} {
		stderr := h.Run(t, env, append([]string{binary}, strings.Fields(line)...)...).Stderr()
		_, got, _ := strings.Cut(stderr, "did you mean ")
		if got, _, _ = strings.Cut(got, "?"); got != want || strings.Count(stderr, "\n") != 1 {
			t.Errorf("ferro %s: want one line that suggests %q, got %q", line, want, stderr)
		}
	}
}

// Each driver prints what its shell offers, given the script and a command line.
var completionDrivers = map[string]string{
	"bash": `source "$0"; read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ferro; printf '%s\n' "${COMPREPLY[@]}"`,
	"fish": `source $argv[1]; complete -C $argv[2] | cut -f1`,
	// Zsh completes only on a terminal, where a function named ferro prints the last word.
	"zsh": `zmodload zsh/zpty; zpty z zsh -fi
		zpty -w z "autoload compinit; compinit -uD; source $0; ferro() { print -l BEGIN\$? \${@[-1]} END\$? }"
		zpty -w z "$1"$'\t'; zpty -r z output '*END0*'; zpty -d z; output=${output##*BEGIN0}; print ${=output%END0*}`,
}

func TestCompletion(t *testing.T) {
	env := plain(t)
	for shell, driver := range completionDrivers {
		script := h.WriteFile(t, t.TempDir()+"/script", h.Run(t, env, binary, "completion", shell).Expect(0).Stdout())
		h.Contains(t, h.Run(t, env, "cat", script).Stdout(), "total-executor-cores", "work-dir")
		if _, err := exec.LookPath(shell); err != nil {
			t.Logf("%s is not installed, so its script was not run", shell)
			continue
		}
		for line, want := range map[string]string{
			"ferro doc":                      "doctor",
			"ferro submit --total":           "--total-executor-cores",
			"ferro submit --deploy-mode clu": "cluster",
			"ferro shell py":                 "python",
			"ferro logs ID --fo":             "--follow",
			"ferro completion --h":           "--help",
		} {
			p := h.Run(t, env.With(map[string]string{"HOME": t.TempDir()}), shell, "-c", driver, script, line).Expect(0)
			if got := strings.TrimSpace(p.Stdout()); got != want {
				t.Errorf("%s completes %q with %q, want %q", shell, line, got, want)
			}
		}
		if shell == "bash" { // It splits words at "=".
			h.Equal(t, "after =", h.Run(t, env, shell, "-c", driver, script, "ferro submit --deploy-mode = clu").Expect(0).Stdout(), "cluster\n")
		}
	}
	h.Contains(t, h.Run(t, env, binary, "completion", "csh").Expect(1).Stderr(), "choose bash, zsh or fish")
}
