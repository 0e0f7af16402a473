package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

// maxListed keeps a status within one message.
const maxListed = 10_000

var statusCommand = clientCommand(&cli.Command{
	Name: "status", Usage: "show the cluster, or one submission or application and why it waits", ArgsUsage: "[ID]",
	Flags: []cli.Flag{
		jsonFlag,
		&cli.StringFlag{Name: "search", Usage: "List only jobs with `TEXT` in their id, name, user or state."},
		&cli.IntFlag{Name: "limit", Usage: "List at most `N` submissions, and as many applications.", DefaultText: "50, or 10000 with --json"},
		&cli.IntFlag{Name: "skip", Usage: "Leave out the first `N` of each."},
	},
}, 0, func(c *cli.Context, client protocol.Client, id string) error {
	limit := cmp.Or(c.Int("limit"), map[bool]int{false: 50, true: maxListed}[c.Bool("json")])
	if limit < 0 || limit > maxListed || c.Int("skip") < 0 {
		return fmt.Errorf("--limit is from 1 to %d, and --skip from 0: use both to read more", maxListed)
	}
	request := &protocol.GetStatus{Id: id, Search: strings.ToValidUTF8(c.String("search"), ""), Limit: int32(limit), Skip: int32(c.Int("skip"))}
	status, err := protocol.Ask[*protocol.Status](c.Context, client, request)
	starting := errors.Is(err, protocol.ErrNoMaster)
	if starting { // As after `ferro up &`. One that is down should be reported at once.
		client.Patience = min(client.Patience, time.Second)
	}
	if refusal, _ := errors.AsType[*protocol.Refusal](err); starting || refusal.GetRetry() { // Or another master is about to lead.
		status, err = protocol.Insist[*protocol.Status](c.Context, client, stillTrying, request)
	}
	if err != nil {
		return err
	} else if c.Bool("json") {
		return printJSON(os.Stdout, status)
	}
	printStatus(os.Stdout, status, id == "")
	return nil
})

// A report is tables, with a blank line before each but the first, and then the reasons.
type report struct {
	table   *tabwriter.Writer
	begun   bool
	reasons []string
}

func (r *report) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(r.table, strings.Join(texts, "\t"))
}

func (r *report) heading(cells ...any) {
	if r.begun {
		r.row()
	}
	r.begun = true
	r.row(cells...)
}

func (r *report) explain(subject, reason string) {
	if reason != "" {
		r.reasons = append(r.reasons, subject+": "+reason)
	}
}

func (r *report) more(listed int, counts map[string]int32) {
	for _, count := range counts {
		listed -= int(count)
	}
	if listed < 0 {
		r.row(fmt.Sprintf("and %d more: see --limit and --search", -listed))
	}
}

func mib(n int64) conf.Size { return conf.Size(n) * conf.MiB }

func took(startMs, endMs int64) time.Duration {
	return time.UnixMilli(cmp.Or(endMs, time.Now().UnixMilli())).Sub(time.UnixMilli(startMs)).Round(time.Second)
}

func code(exit *int32) string {
	if exit == nil {
		return "-"
	}
	return fmt.Sprint(*exit)
}

func printStatus(out io.Writer, status *protocol.Status, whole bool) {
	r := &report{table: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	if whole {
		r.workers(status.Workers)
	}
	if len(status.Submissions) > 0 {
		r.heading("SUBMISSION", "STATE", "CODE", "TIME", "SPARK", "NAME")
	}
	for _, s := range status.Submissions {
		r.row(s.Id, s.State, code(s.ExitCode), took(s.SubmitUnixMs, s.EndUnixMs), cmp.Or(s.SparkVersion, "-"), s.Name)
		if !whole || !s.State.Final() {
			r.explain(s.Id, s.Reason)
		}
		r.attempts("ATTEMPT", s.Attempts)
	}
	r.more(len(status.Submissions), status.SubmissionCounts)
	for i, a := range status.Applications {
		if i == 0 || !whole {
			r.heading("APPLICATION", "STATE", "CORES", "TIME", "SPARK", "NAME")
		}
		r.row(a.Id, a.State, a.Cores, took(a.StartUnixMs, a.EndUnixMs), cmp.Or(a.SparkVersion, "-"), a.Name)
		if (!whole || a.EndUnixMs == 0) && a.SubmissionId == "" {
			r.explain(a.Id, a.Reason)
		}
		r.attempts("EXECUTOR", a.Executors)
	}
	r.more(len(status.Applications), status.ApplicationCounts)
	r.table.Flush()
	if len(r.reasons) > 0 {
		fmt.Fprintf(out, "\n%s\n", printableLines(strings.Join(r.reasons, "\n")))
	}
}

func (r *report) workers(workers []*protocol.Worker) {
	r.heading("WORKER", "STATE", "CORES", "MEMORY", "SPARK", "RESOURCES")
	for _, w := range workers {
		state, resources := w.State.String(), []string{}
		if w.Draining && w.State == protocol.Worker_ALIVE {
			state = "DRAINING"
		}
		for _, resource := range w.Resources {
			resources = append(resources, fmt.Sprintf("%s:%d/%d", resource.Name, protocol.Count(w.ResourcesUsed)[resource.Name], len(resource.Addresses)))
		}
		r.row(w.Id, state, fmt.Sprint(w.CoresUsed, "/", w.Cores), fmt.Sprintf("%v/%v", mib(w.MemoryUsedMib), mib(w.MemoryMib)),
			cmp.Or(strings.Join(w.SparkVersions, " "), "-"), cmp.Or(strings.Join(resources, " "), "-"))
	}
}

func (r *report) attempts(title string, attempts []*protocol.Attempt) {
	if len(attempts) > 0 {
		r.heading(title, "STATE", "CODE", "CORES", "MEMORY", "WORKER", "FOLDER")
	}
	for _, a := range attempts {
		r.row(a.Id, a.State, code(a.ExitCode), a.Cores, mib(a.MemoryMib), a.WorkerId, a.Folder)
	}
}

// printable keeps a user's text from steering the terminal or breaking the table.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", " "), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}
